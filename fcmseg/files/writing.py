"""Write files whole or not at all."""

import contextlib
import io
import os
import shutil
import struct
import uuid
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np

from fcmseg.files.raster import NODATA, Array


def partial_name(path: Path) -> str:
    return f".fcmseg-partial-{uuid.uuid4().hex[:12]}{path.suffix[-8:]}"


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(path: Path, folder: Path | None = None) -> Iterator[Path]:
    """Yield a path in `folder`, or else beside `path`, that takes its place if all goes well."""
    partial = (folder or path.parent) / partial_name(path)
    try:
        yield partial
        os.replace(partial, path)
    except BaseException as error:
        remove(partial)
        if isinstance(error, OSError) and error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def write_bytes(path: Path, data: bytes, folder: Path | None = None) -> None:
    with replacing(path, folder) as partial:
        partial.write_bytes(data)


def encode_png(values: Array) -> bytes:
    """Quick settings: masks are long runs of one value."""
    png = imagecodecs.PNG
    way = png.FILTER.NONE if values.ndim == 2 else png.FILTER.SUB
    values = np.ascontiguousarray(values)
    return bytes(imagecodecs.png_encode(values, level=1, strategy=png.STRATEGY.RLE, filter=way))


class IndexedPng:
    """Labels, compressed once, to be given any palette. Index 255 is transparent.

    Pillow writes palettes too, but holds the GIL, and takes five times as long.
    """

    def __init__(self, labels: Array) -> None:
        self.height, self.width = labels.shape
        top = int(labels.max())
        self.bits = 2 if top < 4 else 4 if top < 16 else 8
        packed = _packed(labels, self.bits)
        rows = np.empty((self.height, 1 + packed.shape[1]), np.uint8)
        rows[:, 0], rows[:, 1:] = 0, packed  # each row begins with its filter: none
        self.data = bytes(imagecodecs.zlibng_encode(rows.tobytes(), level=1))

    def under(self, palette: Array) -> bytes:
        chunks = [
            b"IHDR" + struct.pack(">IIBBBBB", self.width, self.height, self.bits, 3, 0, 0, 0),
            b"PLTE" + palette[: 1 << self.bits].tobytes(),
            *[b"tRNS" + b"\xff" * 255 + b"\0"] * (self.bits == 8),
            b"tEXtSoftware\0fcmseg",
            b"IDAT" + self.data,
            b"IEND",
        ]
        framed = [
            struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
        ]
        return b"".join([b"\x89PNG\r\n\x1a\n", *framed])


def _packed(labels: Array, bits: int) -> Array:
    """One multiplication gathers a word's bytes into its top one, the first label highest."""
    count = 8 // bits
    if count == 1:
        return labels
    if spare := -labels.shape[1] % count:
        labels = np.pad(labels, ((0, 0), (0, spare)))
    words = np.ascontiguousarray(labels).view(f"<u{count}")
    gathered = words * words.dtype.type(sum(1 << (8 + bits) * i for i in range(count)))
    gathered >>= 8 * (count - 1)
    return gathered.astype(np.uint8)


def encode_jpeg(rgb: Array) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(rgb, level=80))


def encode_tiff(values: Array, axes: str, placement: Mapping[str, Any]) -> bytes:
    file = io.BytesIO()
    _write_tiff(file, values, axes, placement, {})
    return file.getvalue()


def write_tiff(
    path: Path, values: Any, axes: str, placement: Mapping[str, Any], **more: Any
) -> None:
    with replacing(path) as partial:
        _write_tiff(partial, values, axes, placement, more)


def _write_tiff(
    target: Any, values: Any, axes: str, placement: Mapping[str, Any], more: dict[str, Any]
) -> None:
    """`axes` are of Z or T, C, Y, X, and S for RGB."""
    import tifffile

    arguments = {"photometric": "rgb" if "S" in axes else "minisblack", **placement, **more}
    if axes == "CYX" and len(values) > 1 and not {"imagej", "ome"} & set(placement):
        arguments["planarconfig"], axes = "separate", "SYX"  # bands of one page, as a GIS expects
    # OME would otherwise get a new UUID, and so other bytes, each time.
    fixed = {"UUID": str(uuid.UUID(int=0))} if placement.get("ome") else {}
    arguments["metadata"] = {**placement.get("metadata", {}), **fixed, "axes": axes}
    tifffile.imwrite(target, values, compression="zlib", compressionargs={"level": 1}, **arguments)


def for_pictures(placement: Mapping[str, Any]) -> dict[str, Any]:
    """A placement without the nodata value, as 255 means "left out" in labels alone."""
    tags = [tag for tag in placement.get("extratags", ()) if tag[0] != NODATA]
    return {**placement, "extratags": tags}
