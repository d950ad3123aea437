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

_PNG_HEADER_END = 33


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


def with_palette(grey_png: bytes, palette: Array) -> bytes:
    """Make the values of an 8-bit grey PNG indices into 256 colours, the last one transparent.

    Pillow writes palettes too, but holds the GIL, and would compress again for each palette.
    """
    header = grey_png[16:25] + b"\3" + grey_png[26:29]
    chunks = [
        b"IHDR" + header,
        b"PLTE" + palette.tobytes(),
        b"tRNS" + b"\xff" * 255 + b"\0",
        b"tEXtSoftware\0fcmseg",
    ]
    framed = [struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks]
    return b"".join([grey_png[:8], *framed, grey_png[_PNG_HEADER_END:]])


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
