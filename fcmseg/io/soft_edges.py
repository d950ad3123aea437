"""Tell the blends at the edges of paint from values that are meant."""

import numpy as np

from fcmseg.forking import imported
from fcmseg.io.raster import Array

DARK, LIGHT = 48, 208  # the greys between are neither black nor white


def inside(values: Array) -> Array:
    """The pixels that equal those to their right and below, and so are no blend at an edge."""
    found = np.zeros(values.shape, bool)
    corner = values[..., :-1, :-1]
    found[..., :-1, :-1] = (
        (corner == values[..., 1:, :-1])
        & (corner == values[..., :-1, 1:])
        & (corner == values[..., 1:, 1:])
    )
    return found


def nearby(kind: str, values: Array, side: int) -> Array:
    size = (1,) * (values.ndim - 2) + (side, side)
    return np.asarray(imported(f"scipy.ndimage:{kind}_filter")(values, size))


def is_soft_black_and_white(grey: Array, lossy: bool) -> bool:
    """Whether the 8-bit greys between black and white are only the slopes of edges."""
    some = grey.flat[:: grey.size >> 16 | 1]
    if not lossy and not ((some > 0) & (some < 255)).any():  # which spares most masks the rest
        return False
    counts = np.bincount(grey.ravel(), minlength=256)
    if not lossy and (np.count_nonzero(counts[1:255]) < 3 or not counts[129:255].any()):
        return False
    middle = (grey > DARK) & (grey < LIGHT)
    on_slopes = (nearby("minimum", grey, 3) < grey) & (nearby("maximum", grey, 3) > grey)
    is_flat = middle & (inside(grey) | ~on_slopes)
    few_flat = is_flat.sum() <= 0.2 * middle.sum() + 0.002 * grey.size * lossy
    return bool(few_flat and middle.mean() < 1 / 3 and (lossy or counts[: DARK + 1].any()))
