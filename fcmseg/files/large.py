"""Read and write images that are too large to load: tiled TIFF and Zarr, by chunks."""

import functools
import importlib.util
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg.errors import FileError
from fcmseg.files import tiff, writing
from fcmseg.files.folders import is_zarr
from fcmseg.files.raster import Array, Raster, reading

STREAMED_FROM = 1 << 26  # pixels
MOST_PIXELS = 10**11
CHUNK_PIXELS = 1 << 22
TILE = 512


def can_stream(path: Path) -> bool:
    """Whether the file is large, and stored in pieces that can be read apart."""
    if importlib.util.find_spec("dask") is None:
        return False
    with reading(path), tiff.opened(path) as file:
        series, *appended = tiff.main_series(file)
        page = series.keyframe
        whole = (
            len(series) == 1 and page.imagedepth == 1 and tiff.Meaning.of(series).orientation == 1
        )
        whole = whole and not appended
        # A file that is nearly all gaps only declares its size; the usual limit then holds.
        whole = whole and 100 * sum(map(bool, page.databytecounts)) > len(page.databytecounts)
        small_pieces = math.prod(page.chunks[:2]) <= 4 * CHUNK_PIXELS
        return bool(whole and small_pieces and page.imagelength * page.imagewidth > STREAMED_FROM)


def open_large(path: Path) -> Any:
    """Return a Dask array for Zarr, or a Raster of Dask arrays for TIFF."""
    if not all(importlib.util.find_spec(name) for name in ("dask", "zarr")):
        raise FileError(f'cannot read {path} by chunks without `pip install "dask[array]" zarr`')
    with reading(path):
        return _open_zarr(path) if is_zarr(path) else _open_tiff(path)


def _check_size(path: Path, count: int) -> None:
    if count > MOST_PIXELS:
        raise FileError(f"{path} has {count:,} pixels, over the limit of {MOST_PIXELS:,} by chunks")


def _open_zarr(path: Path) -> Any:
    import dask.array as da
    import zarr

    array = zarr.open(path, mode="r")
    if not isinstance(array, zarr.Array):
        raise ValueError(
            f"it is a group; name one of its arrays ({', '.join(sorted(array.keys()))})"
        )
    _check_size(path, array.size // 4)
    chunks = da.core.normalize_chunks(
        "auto", array.shape, 3 * CHUNK_PIXELS, array.dtype, array.chunks
    )
    return da.from_zarr(array, chunks=chunks)


def _open_tiff(path: Path) -> Raster:
    import dask.array as da

    with tiff.opened(path) as file:
        series = file.series[0]
        page, meaning = series.keyframe, tiff.Meaning.of(series)
        _check_size(path, page.imagelength * page.imagewidth)
        tiff.check_complete(file, series)
        placement = tiff.placement(file, meaning)
    tall, wide = _piece_shape(page)
    down = tall * max(1, min(1024, CHUNK_PIXELS // wide) // tall)
    across = wide * max(1, CHUNK_PIXELS // (down * wide))
    shape = page.imagelength, page.imagewidth, page.samplesperpixel
    chunks = da.core.normalize_chunks((down, across, -1), shape)
    read = functools.partial(_read_block, path.absolute(), path.stat().st_mtime_ns)
    raw = da.map_blocks(read, chunks=chunks, meta=np.empty((0, 0, 0), page.dtype))
    sample, has_holes = meaning.colours(np.zeros((1, 1, shape[2]), page.dtype))
    values = raw.map_blocks(
        lambda block: meaning.colours(block)[0],
        chunks=(*chunks[:2], sample.shape[2:]),
        meta=sample[:0],
    )
    keep = None
    if has_holes is not None:
        keep = raw.map_blocks(
            lambda block: meaning.colours(block)[1], drop_axis=2, meta=has_holes[:0]
        )
    return Raster(values, keep, False, *placement, name=str(path))


def _piece_shape(page: Any) -> tuple[int, int]:
    return (
        (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, page.imagewidth)
    )


@functools.lru_cache(4)
def _page(path: Path, modified: int) -> Any:
    """The table of a file's pieces, which is long, so each process parses it once."""
    with tiff.opened(path) as file:
        page = file.series[0].keyframe
        return page, page.decode


def _read_block(path: Path, modified: int, block_info: Any = None) -> Array:
    (top, bottom), (left, right), (_, samples) = block_info[None]["array-location"]
    with reading(path), path.open("rb") as file:
        page, decode = _page(path, modified)
        tall, wide = _piece_shape(page)
        down, across = -(-page.imagelength // tall), -(-page.imagewidth // wide)
        block = np.full((bottom - top, right - left, samples), page.nodata, page.dtype)
        for plane in range(page.shaped[0]):
            for y in range(top, bottom, tall):
                for x in range(left, right, wide):
                    index = (plane * down + y // tall) * across + x // wide
                    file.seek(page.dataoffsets[index])
                    if data := file.read(page.databytecounts[index]):  # a sparse file has gaps
                        piece = decode(data, index, jpegtables=page.jpegtables)[0][
                            0, : bottom - y, : right - x
                        ]
                        rows, columns, bands = piece.shape
                        block[y - top :, x - left :, plane:][:rows, :columns, :bands] = piece
    return block


def write_tiff(path: Path, array: Any, placement: Mapping[str, Any], rgb: bool = False) -> None:
    """Write a flat Dask array, with or without samples, a band of rows at a time."""
    rows, columns = array.shape[:2]
    height = TILE * max(1, min(array.chunksize[0] // TILE, 64 * CHUNK_PIXELS // (TILE * columns)))

    def tiles() -> Iterator[Array]:
        for top in range(0, rows, height):
            band = array[top : top + height].compute()
            for y in range(0, len(band), TILE):
                for x in range(0, columns, TILE):
                    yield band[y : y + TILE, x : x + TILE].copy()

    # ImageJ's own format holds neither tiles nor this much.
    kept = {key: value for key, value in placement.items() if key != "imagej"}
    more = (
        {"planarconfig": "contig", "photometric": "rgb" if rgb else "minisblack"}
        if array.ndim == 3
        else {}
    )
    writing.write_tiff(
        path, tiles(), "YXS"[: array.ndim], kept, shape=array.shape, dtype=array.dtype,
        tile=(TILE, TILE), bigtiff=array.nbytes > 1 << 31, buffersize=1 << 25, **more,
    )  # fmt: skip


def write_zarr(path: Path, array: Any) -> None:
    """Write a Dask array to a folder that does not exist yet."""
    import dask.array as da
    import zarr

    if path.exists():
        raise FileExistsError(f"{path} exists; a Zarr array is never written over")
    with writing.replacing(path) as partial:
        target: Any = zarr.create_array(
            partial, shape=array.shape, chunks=array.chunksize, dtype=array.dtype
        )
        da.store(array.rechunk(array.chunksize), target, lock=False)
