"""Read a box of a large TIFF from the tiles or strips that it touches.

tifffile's `aszarr` does this too, but on one thread for all readers, and not with Zarr 3.5.
"""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from fcmseg.io.raster import Array, Box


def piece_shape(page: Any) -> tuple[int, int]:
    if page.is_tiled:
        return page.tilelength, page.tilewidth
    return page.rowsperstrip, page.imagewidth


@functools.lru_cache(4)
def _page(path: Path, version: tuple[int, int], number: int) -> tuple[Any, Any]:
    """The page and its decoder. Its table of pieces is long, so a process parses it once."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages[number].aspage()
        return page, functools.partial(page.decode, jpegtables=page.jpegtables)


def read(path: Path, version: tuple[int, int], number: int, box: Box, nodata: float) -> Array:
    """Return (rows, columns, bands) of one page. `version` changes whenever the file does."""
    page, decode = _page(path, version, number)
    (rows, columns), (tall, wide) = box, piece_shape(page)
    grid = page.shaped[0], -(-page.imagelength // tall), -(-page.imagewidth // wide)
    down = range(rows.start // tall, -(-rows.stop // tall))
    across = range(columns.start // wide, -(-columns.stop // wide))
    top, left = down.start * tall, across.start * wide
    pieces = np.empty((len(down) * tall, len(across) * wide, page.samplesperpixel), page.dtype)
    with path.open("rb") as file:
        for index in np.ravel_multi_index(np.ix_(range(grid[0]), down, across), grid).flat:
            file.seek(page.dataoffsets[index])
            data = file.read(page.databytecounts[index]) or None  # a sparse file has gaps
            piece, (band, _, y, x, _), (_, height, width, bands) = decode(data, int(index))
            place = pieces[y - top :, x - left :, band:][:height, :width, :bands]
            place[...] = nodata if piece is None else piece[0]
    return pieces[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]
