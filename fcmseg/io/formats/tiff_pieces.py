"""The tiles or strips of a large TIFF, as a Zarr array. Apart, since Zarr is slow to import."""

import functools
from pathlib import Path
from typing import Any

import tifffile
import zarr
from zarr.storage import WrapperStore


class _WithRanges(WrapperStore[Any]):
    """Zarr 3.5 asks for a range of a piece's bytes, and tifffile gives only whole pieces."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        piece = await super().get(key, prototype)
        if piece is None or byte_range is None:
            return piece
        return piece[byte_range.start : byte_range.end]


@functools.lru_cache(4)
def first_page(path: Path, version: tuple[int, int]) -> tuple[Any, str]:
    """The page and its axes. Its table of pieces is long, so a process parses it once."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        return zarr.open_array(_WithRanges(page.aszarr()), mode="r"), page.axes
