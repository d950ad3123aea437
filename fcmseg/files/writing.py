"""Write files whole or not at all."""

import contextlib
import os
import struct
import uuid
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np

from fcmseg.files.raster import Array

PARTIAL = ".fcmseg-partial-"
_PNG_HEADER_END = 33


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path beside `path`, which takes its place if the block succeeds."""
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:12]}{path.suffix[-8:]}")
    try:
        yield partial
        os.replace(partial, path)
    except BaseException as error:
        partial.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as partial:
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


def write_tiff(
    path: Path, values: Any, axes: str, placement: Mapping[str, Any], **more: Any
) -> None:
    """Write `values`, whose `axes` are of Z or T, C, Y, X and S (for RGB)."""
    import tifffile

    arguments = {"photometric": "rgb" if "S" in axes else "minisblack", **placement, **more}
    arguments["metadata"] = {**placement.get("metadata", {}), "axes": axes}
    with replacing(path) as partial:
        tifffile.imwrite(
            partial, values, compression="zlib", compressionargs={"level": 1}, **arguments
        )
