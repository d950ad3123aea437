"""PNG. Labels are written as the indices of a palette."""

import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np

from fcmseg.io.formats.photos import Photo
from fcmseg.io.layer import Layer
from fcmseg.io.raster import Array

SOFTWARE = "fcmseg"
_HEAD = 33  # bytes of the signature and the first chunk


class Png(Photo):
    def __init__(self) -> None:
        self._last: tuple[Array, _Indices] | None = None  # so that two palettes share the work

    def can_hold(self, layer: Layer) -> bool:
        return layer.in_memory and len(layer.geometry.axes) == 2 and layer.bands != "floats"

    def keeps(self, layer: Layer) -> bool:
        return self.can_hold(layer) and layer.geometry.is_bare

    def write(self, path: Path, layer: Layer) -> None:
        path.write_bytes(self.encode(layer, path.suffix))

    def encode(self, layer: Layer, suffix: str) -> bytes:
        data, dpi = self._without_dpi(layer), layer.geometry.dpi
        if dpi is None:
            return data
        in_a_metre = struct.pack(">IIB", *(round(dots / 0.0254) for dots in dpi), 1)
        return data[:_HEAD] + _framed(b"pHYs" + in_a_metre) + data[_HEAD:]

    def _without_dpi(self, layer: Layer) -> bytes:
        if layer.indexed is None:
            return encode_png(layer.values())
        labels, palette = layer.indexed
        if self._last is None or self._last[0] is not labels:
            self._last = labels, _Indices(labels)
        return self._last[1].under(palette)


def encode_png(values: Array) -> bytes:
    """Quick settings: masks are long runs of one value."""
    png = imagecodecs.PNG
    way = png.FILTER.NONE if values.ndim == 2 else png.FILTER.SUB
    values = np.ascontiguousarray(values)
    return bytes(imagecodecs.png_encode(values, level=1, strategy=png.STRATEGY.RLE, filter=way))


class _Indices:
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
            b"tEXtSoftware\0" + SOFTWARE.encode(),
            b"IDAT" + self.data,
            b"IEND",
        ]
        return b"".join([b"\x89PNG\r\n\x1a\n", *map(_framed, chunks)])


def _framed(chunk: bytes) -> bytes:
    return struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))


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
