"""When a file is read by blocks, and how a large layer is written in parts."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg.errors import InputError
from fcmseg.io.raster import Array, Request, counted_pixels

LARGE_FROM = 1 << 26  # pixels; below this, loading the file is quicker than reading it five times
LARGEST_PIECE = 1 << 24  # pixels in a tile or strip that can still serve as a block
TILE = 512  # the side of those that are written
BAND_PIXELS = 1 << 28  # the most that are held while a large file is written


def suit_blocks(shape: tuple[int, ...], piece: tuple[int, ...], bands: int) -> bool:
    is_large = counted_pixels(shape, bands) > LARGE_FROM
    return is_large and counted_pixels(piece, bands) <= LARGEST_PIECE


def check_channel_axis(path: Path, request: Request) -> None:
    """A flat image that is read by blocks has its bands where the file says."""
    if request.channel_axis not in ("auto", -1, 2, None):
        raise InputError(
            f"channel_axis is {request.channel_axis}, but {path} is read by blocks, "
            "with its bands last; leave the option out"
        )


def bands_of_rows(array: Any) -> Iterator[tuple[int, Array]]:
    """Compute an array, which may be lazy, some tiles' height at a time. Yield each top row too."""
    rows, columns = array.shape[:2]
    usual = getattr(array, "chunksize", array.shape)[0]
    height = TILE * max(1, min(usual, BAND_PIXELS // columns) // TILE)
    for top in range(0, rows, height):
        yield top, np.asarray(array[top : top + height])
