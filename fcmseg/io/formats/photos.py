"""The formats that Pillow recognises, read as a viewer shows them."""

import io
import logging
import threading
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image, ImageSequence, UnidentifiedImageError

from fcmseg.errors import FileError
from fcmseg.io.formats.handler import Handler
from fcmseg.io.geometry import Geometry
from fcmseg.io.raster import ORIENTATION, Array, Raster, check_size, decoding, upright

_HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
# Not all that Pillow knows: its EPS reader, for one, runs another program on the file.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "AVIF", "JPEG2000", "TGA")
_ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")  # other formats' further frames are previews
_AS_STORED = ("L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L")
_PIXELS_IN_A_BYTE = 1024  # a JPEG spends at least a bit on each 64 pixels

_opening = threading.Lock()
# libpng remarks on harmless things, such as interlacing.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


class Photo(Handler):
    def read(self, path: Path, max_pixels: int, channel_axis: Any) -> Raster:
        with path.open("rb") as file, opened(file, path) as image:
            n_frames = getattr(image, "n_frames", 1) if image.format in _ANIMATED else 1
            check_size(path, (n_frames,) * (n_frames > 1) + image.size[::-1], 1, max_pixels)
            if n_frames > 1:
                frames = ImageSequence.Iterator(image)
                values = np.stack([np.asarray(frame.convert("RGBA")) for frame in frames])
            else:
                values = _decode(image, file)
            return _finished(values, _orientation(image), str(path))


def from_pillow(image: Image.Image) -> Raster:
    name = str(getattr(image, "filename", "") or "the image")
    with decoding(Path(name)):
        return _finished(_with_pillow(image), image.getexif().get(ORIENTATION), name)


def encode_jpeg(rgb: Array) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(rgb, level=80))


def opened(file: io.BufferedReader, path: Path) -> Image.Image:
    formats: tuple[str, ...] = _FORMATS
    head = file.read(12)
    if head[4:8] == b"ftyp" and head[8:] in _HEIF_BRANDS:
        try:
            import pillow_heif
        except ImportError:
            raise FileError(f"cannot read {path}: HEIC needs `pip install pillow-heif`") from None
        pillow_heif.register_heif_opener()
        formats = ("HEIF", *formats)
    # Pillow's own limit, a global, would come before ours.
    with _opening:
        theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(file, formats=formats)
        except UnidentifiedImageError:
            raise FileError(f"cannot read {path}: it is damaged, or not an image") from None
        finally:
            Image.MAX_IMAGE_PIXELS = theirs


def _decode(image: Any, file: io.BufferedReader) -> Array:
    jpeg = image.format in ("JPEG", "MPO")
    if not jpeg and image.format not in ("PNG", "JPEG2000", "PPM"):
        return _with_pillow(image)
    file.seek(0)
    data = file.read()
    if image.format == "PNG":  # Pillow drops the low byte of 16-bit colour
        return np.asarray(imagecodecs.png_decode(data))
    if image.format == "JPEG2000" and image.mode in ("RGB", "RGBA"):  # here too
        return np.asarray(imagecodecs.jpeg2k_decode(data))
    if jpeg and len(data) * _PIXELS_IN_A_BYTE < image.width * image.height:
        raise ValueError(f"it is too short for the {image.height}x{image.width} that it declares")
    # imagecodecs is thrice as quick, but accepts a cut file; so it gets those that end properly.
    if jpeg and image.mode in ("L", "RGB") and data.endswith(b"\xff\xd9"):
        return np.asarray(imagecodecs.jpeg8_decode(data))
    if (
        image.format == "PPM"
        and data.startswith(b"P6")
        and (tile := image.tile[0]).codec_name == "ppm"
        and tile.args[-1] > 255
    ):
        deep = np.frombuffer(data, ">u2", 3 * image.width * image.height, tile.offset)
        return deep.reshape(image.height, image.width, 3)
    values = _with_pillow(image)
    return values.astype(np.uint16) if image.format == "PPM" and image.mode == "I" else values


def _with_pillow(image: Image.Image) -> Array:
    if image.mode not in _AS_STORED or "transparency" in image.info:
        plain = "L" if image.mode == "1" else "RGB"
        image = image.convert("RGBA" if image.has_transparency_data else plain)
    return np.asarray(image)


def _orientation(image: Image.Image) -> Any:
    if image.format == "PNG" and "exif" not in image.info:
        return None  # asking would decode the image again
    return image.getexif().get(ORIENTATION)


def _finished(values: Array, orientation: Any, name: str) -> Raster:
    values = upright(np.atleast_3d(values), orientation)
    geometry = Geometry("TYX"[-(values.ndim - 1) :])
    if values.shape[-1] not in (2, 4):
        return Raster(values, None, geometry, name)
    return Raster(values[..., :-1], values[..., -1] > 0, geometry, name, values[..., -1])
