"""TIFF, with its ImageJ, OME and GeoTIFF kinds."""

import contextlib
import functools
import io
import logging
import math
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from fcmseg.io.formats import tiff_geometry, tiff_pieces
from fcmseg.io.formats.handler import Handler
from fcmseg.io.formats.tiff_samples import Meaning
from fcmseg.io.layer import Layer
from fcmseg.io.raster import Array, Box, Raster, StoredRaster, check_size, decoding, upright

LARGE_FROM = 1 << 26  # pixels; below this, loading the file is quicker than reading it five times
LARGEST_PIECE = 1 << 24  # pixels in a tile or strip that can still serve as a block
TILE = 512  # the side of those that are written
BAND_PIXELS = 1 << 28  # the most that are held while a large file is written


class Tiff(Handler):
    def read(self, path: Path, max_pixels: int, channel_axis: Any) -> Raster:
        with _opened(path) as tiff:
            parts = _main_series(tiff)
            meaning = Meaning.of(parts[0])
            *shape, bands = meaning.arranged(np.broadcast_to(0, parts[0].shape)).shape
            check_size(path, (len(parts),) * (len(parts) > 1) + tuple(shape), bands, max_pixels)
            for part in parts:
                _check_complete(tiff, part)
            arrays = [meaning.arranged(part.asarray()) for part in parts]
            raw = arrays[0] if len(arrays) == 1 else np.stack(arrays)
            values, keep = meaning.colors(upright(raw, meaning.orientation))
            is_volume = len(parts) == 1 and not set(meaning.axes) & set("TI")
            axes = ("ZYX" if is_volume else "TYX")[-(values.ndim - 1) :]
            geometry = tiff_geometry.read(tiff, path, axes, meaning.orientation > 4)
            return Raster(values, keep, geometry, str(path))

    def is_large(self, path: Path) -> bool:
        with _opened(path) as tiff:
            series, *appended = _main_series(tiff)
            page = series.keyframe
            if page.imagelength * page.imagewidth <= LARGE_FROM:
                return False
            one_plane = len(series) == 1 and page.imagedepth == 1 and not appended
            # A file that is nearly all gaps only declares its size; the usual limit then holds.
            filled = 100 * sum(map(bool, page.databytecounts)) > len(page.databytecounts)
            small_pieces = math.prod(tiff_pieces.piece_shape(page)) <= LARGEST_PIECE
            return one_plane and filled and small_pieces and Meaning.of(series).orientation == 1

    def open_large(self, path: Path, channel_axis: Any) -> StoredRaster:
        with _opened(path) as tiff:
            series, page = tiff.series[0], tiff.series[0].keyframe
            _check_complete(tiff, series)
            stat = path.stat()
            version = stat.st_mtime_ns, stat.st_ctime_ns
            return StoredRaster(
                functools.partial(_read_box, path.absolute(), version, Meaning.of(series)),
                (page.imagelength, page.imagewidth),
                tiff_pieces.piece_shape(page),
                tiff_geometry.read(tiff, path, "YX", False),
                str(path),
            )

    def can_hold(self, layer: Layer) -> bool:
        return layer.in_memory or len(layer.geometry.axes) == 2

    def write(self, path: Path, layer: Layer) -> None:
        _write(path, layer)
        if layer.geometry.is_on_a_map:
            from fcmseg.io.formats import georeferencing

            georeferencing.write(path, layer.geometry, layer.nodata)

    def encode(self, layer: Layer, suffix: str) -> bytes:
        if layer.geometry.is_on_a_map:
            return super().encode(layer, suffix)
        _write(file := io.BytesIO(), layer)
        return file.getvalue()


class _Damage(logging.Handler):
    """tifffile logs a broken chain of pages, and carries on with those before it."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.local = threading.local()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno >= logging.ERROR or "missing" in message or "failed to read" in message:
            getattr(self.local, "found", []).append(message.partition("> ")[2] or message)


_damage = _Damage()
logging.getLogger("tifffile").addHandler(_damage)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tifffile.TiffFile]:
    found: list[str] = []
    _damage.local.found = found
    # An OME file's metadata could pull in other files; tifffile has only this private switch.
    with tifffile.TiffFile(path, _multifile=False) as tiff:
        yield tiff
    if found:
        raise ValueError(f"it is cut short or damaged ({found[0]})")


def _main_series(tiff: tifffile.TiffFile) -> list[Any]:
    """The first series, with those like it: pages that were appended one by one are frames."""
    first = tiff.series[0]
    alike = [s for s in tiff.series if (s.shape, s.dtype) == (first.shape, first.dtype)]
    parts = alike if first.kind == "shaped" and len(first) == 1 else [first]
    for other in tiff.series if first.kind in ("generic", "shaped", "ome") else ():
        page, main = other.keyframe, first.keyframe
        small = 2 * page.imagewidth <= main.imagewidth and 2 * page.imagelength <= main.imagelength
        if not (any(other is part for part in parts) or small or page.is_reduced or page.is_mask):
            raise ValueError(
                f"it holds separate images ({first.dtype} {first.shape} and "
                f"{other.dtype} {other.shape}), not frames of one; save them apart"
            )
    return parts


def _check_complete(tiff: tifffile.TiffFile, series: Any) -> None:
    for page in series.pages:
        ends = [] if page is None else np.add(page.dataoffsets, page.databytecounts)
        if page is None or max(ends, default=0) > tiff.filehandle.size:
            raise ValueError("it is cut short")
        if len(ends) < math.prod(page.keyframe.chunked):
            raise ValueError(f"it holds too little for the {page.shape} that it declares")


def _read_box(path: Path, version: tuple[int, int], meaning: Meaning, box: Box) -> Raster:
    with decoding(path):
        return Raster(*meaning.colors(tiff_pieces.read(path, version, box)))


def _write(target: Path | io.BytesIO, layer: Layer) -> None:
    values, axes = layer.values(), layer.geometry.axes + "S" * bool(layer.bands)
    arguments = tiff_geometry.arguments(layer.geometry, tiled=not layer.in_memory)
    arguments["photometric"] = "rgb" if layer.bands == "rgb" else "minisblack"
    if not layer.in_memory:
        size = math.prod(values.shape) * values.dtype.itemsize
        arguments |= {"shape": values.shape, "dtype": values.dtype, "tile": (TILE, TILE)}
        arguments |= {"bigtiff": size > 1 << 31, "buffersize": 1 << 25}
        arguments["planarconfig"] = "contig" if layer.bands else None
        values = _tiles(values)
    elif layer.bands == "floats":
        values, axes = np.moveaxis(values, -1, -3), axes[:-3] + "CYX"
        if axes == "CYX" and len(values) > 1 and not {"imagej", "ome"} & set(arguments):
            arguments["planarconfig"], axes = "separate", "SYX"  # one page, as a GIS expects
    arguments["metadata"]["axes"] = axes
    tifffile.imwrite(target, values, compression="zlib", compressionargs={"level": 1}, **arguments)


def _tiles(array: Any) -> Iterator[Array]:
    """Compute a lazy array a band of rows at a time."""
    rows, columns = array.shape[:2]
    height = TILE * max(1, min(array.chunksize[0], BAND_PIXELS // columns) // TILE)
    for top in range(0, rows, height):
        band = np.asarray(array[top : top + height])
        for y in range(0, len(band), TILE):
            for x in range(0, columns, TILE):
                yield band[y : y + TILE, x : x + TILE].copy()
