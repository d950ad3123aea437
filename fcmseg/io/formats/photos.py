"""The formats that Pillow recognises, read as a viewer shows them."""

import io
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image, ImageSequence

from fcmseg.errors import FileError
from fcmseg.forking import imported
from fcmseg.io.axes import AxisLayout
from fcmseg.io.formats.handler import Handler
from fcmseg.io.raster import ORIENTATION, Array, Raster, Request, check_size, decoding, upright

_HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
# Not all that Pillow knows: its EPS reader, for one, runs another program on the file.
_PLUGINS = ("Jpeg", "Png", "Bmp", "Gif", "Ppm", "WebP", "Avif", "Tga")
_ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")  # other formats' further frames are previews
_LOSSY = ("JPEG", "MPO", "WEBP", "AVIF", "HEIF")
_AS_STORED = ("L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L")
_PIXELS_IN_A_BYTE = 1024  # a JPEG spends at least a bit on each 64 pixels
_HOLE = bytes(256)  # in a JPEG's scan; a flat picture can give such a run too
_PNG_DEPTH = 24  # the place of that byte
_PNG_ORIENTATION_HOLDERS = (b"eXIf", b"XML:com.adobe.xmp", b"Raw profile type")


class Photo(Handler):
    def read(self, path: Path, request: Request) -> Raster:
        with path.open("rb") as file, _opened(file, path) as image:
            n_frames = getattr(image, "n_frames", 1) if image.format in _ANIMATED else 1
            shape = (n_frames,) * (n_frames > 1) + image.size[::-1]
            check_size(path, shape, 1, request.max_pixels)
            file.seek(0)
            data = file.read()
            if request.indices and image.mode == "P" and n_frames == 1:
                return _indices(image, str(path))
            values = _frames(image, data) if n_frames > 1 else _decode(image, data, path)
            orientation = _orientation(image, data)
            raster = _finished(values, orientation, request.channel_axis, str(path))
            lossy = image.format in _LOSSY and b"VP8L" not in data[:1024]
            geometry = replace(raster.geometry, dpi=_dpi(image, orientation))
            return replace(raster, lossy=lossy, geometry=geometry)


def from_pillow(image: Image.Image, request: Request) -> Raster:
    name = str(getattr(image, "filename", "") or "the image")
    check_size(name, image.size[::-1], 1, request.max_pixels)
    with decoding(Path(name)):
        if request.indices and image.mode == "P":
            return _indices(image, name)
        values = _with_pillow(image)
        raster = _finished(values, image.getexif().get(ORIENTATION), request.channel_axis, name)
        return replace(raster, lossy=image.format in ("JPEG", "MPO"))


def encode_jpeg(rgb: Array) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(rgb, level=75))


def _opened(file: io.BufferedReader, path: Path) -> Image.Image:
    """As `Image.open`, but without its limit on pixels, which is the whole process's."""
    head = file.read(16)
    file.seek(0)
    if head[4:8] == b"ftyp" and head[8:12] in _HEIF_BRANDS:
        try:
            return imported("pillow_heif:HeifImageFile")(file)
        except ImportError:
            raise FileError(f"cannot read {path}: HEIC needs `pip install pillow-heif`") from None
    for plugin in _PLUGINS:
        imported(f"PIL.{plugin}ImagePlugin")
        factory, accepts = Image.OPEN[plugin.upper()]
        if accepts is None or accepts(head) is True:
            try:
                return factory(file, "")
            except (SyntaxError, IndexError, TypeError, struct.error):  # its ways to say "not mine"
                break
    raise FileError(f"cannot read {path}: it is damaged, or not an image")


def _frames(image: Any, data: bytes) -> Array:
    if image.format == "PNG" and data[_PNG_DEPTH] == 16:  # Pillow would keep 8 bits
        frames = np.asarray(imagecodecs.apng_decode(data))
        return frames.reshape(*frames.shape[:3], -1)
    return np.stack([np.asarray(frame.convert("RGBA")) for frame in ImageSequence.Iterator(image)])


def _decode(image: Any, data: bytes, path: Path) -> Array:
    if image.format == "PNG":  # Pillow drops the low byte of 16-bit colour
        return np.asarray(imagecodecs.png_decode(data))
    if image.format in ("JPEG", "MPO"):
        return _jpeg(image, data, path)
    if image.format == "PPM" and image.mode in ("L", "I", "RGB"):
        return _netpbm(image, data)
    return _with_pillow(image)


def _jpeg(image: Any, data: bytes, path: Path) -> Array:
    if len(data) * _PIXELS_IN_A_BYTE < image.width * image.height:
        raise ValueError(f"it is too short for the {image.height}x{image.width} that it declares")
    # imagecodecs is thrice as quick, but accepts a cut file; so it gets those that end properly.
    quick = image.mode in ("L", "RGB") and data.endswith(b"\xff\xd9")
    values = np.asarray(imagecodecs.jpeg8_decode(data)) if quick else _with_pillow(image)
    # Both accept a hole, and where data are missing they end in flat grey.
    if (values[-1, -1] == 128).all() or _has_run_of_zeros(image, data):
        imported("fcmseg.io.formats.gdal").check_jpeg(path)
    return values


def _has_run_of_zeros(image: Any, data: bytes) -> bool:
    """In a JPEG's scans: between its metadata, which are often padded with zeros, and its end."""
    start = data.find(b"\xff\xda", sum(4 + len(content) for _, content in image.applist))
    hole = data.find(_HOLE, start)
    return hole >= 0 and data.find(b"\xff\xd9", start, hole) < 0


def _netpbm(image: Any, data: bytes) -> Array:
    """The numbers as they are stored. Pillow would scale them to 8 or 16 bits."""
    tile, shape = image.tile[0], (image.height, image.width, len(image.getbands()))
    if tile.codec_name == "raw":
        return _with_pillow(image).astype(np.uint16 if image.mode == "I" else np.uint8, copy=False)
    dtype, count = np.dtype(">u2" if tile.args[-1] > 255 else "u1"), int(np.prod(shape))
    if tile.codec_name == "ppm":
        return np.frombuffer(data, dtype, count, tile.offset).reshape(shape)
    lines = (line.partition(b"#")[0] for line in data[tile.offset :].splitlines())
    return np.fromiter(
        (int(word) for line in lines for word in line.split()), dtype, count
    ).reshape(shape)


def _with_pillow(image: Image.Image) -> Array:
    if image.mode not in _AS_STORED or "transparency" in image.info:
        plain = "L" if image.mode == "1" else "RGB"
        image = image.convert("RGBA" if image.has_transparency_data else plain)
    return np.asarray(image)


def _indices(image: Image.Image, name: str) -> Raster:
    layers = [np.asarray(image)]
    if image.has_transparency_data:
        layers.append(np.asarray(image.convert("RGBA"))[..., 3])
    raster = _finished(np.dstack(layers), image.getexif().get(ORIENTATION), "auto", name)
    palette = np.zeros((256, 3), np.uint8)
    colors = np.reshape(image.getpalette() or [], (-1, 3))
    palette[: len(colors)] = colors
    return replace(raster, palette=palette)


def _orientation(image: Image.Image, data: bytes) -> Any:
    if image.format == "PNG" and not any(word in data for word in _PNG_ORIENTATION_HOLDERS):
        return None  # asking would decode the image again
    return image.getexif().get(ORIENTATION)


def _dpi(image: Image.Image, orientation: Any) -> tuple[float, float] | None:
    across, down = map(float, image.info.get("dpi", (0, 0)))
    if not (1 <= across < 1e6 and 1 <= down < 1e6):
        return None
    return (down, across) if orientation in (5, 6, 7, 8) else (across, down)


def _finished(values: Array, orientation: Any, channel_axis: Any, name: str) -> Raster:
    values = upright(np.atleast_3d(values), orientation)
    letters, alpha = "TYXC"[-values.ndim :], None
    if values.shape[-1] in (2, 4) and channel_axis == "auto":
        values, alpha = values[..., :-1], values[..., -1]
    elif values.shape[-1] == 1:
        values, letters = values[..., 0], letters[:-1]
    raster = Raster.of(values, AxisLayout.of(values.shape, channel_axis, letters), name=name)
    return raster if alpha is None else replace(raster, keep=alpha > 0, alpha=alpha)
