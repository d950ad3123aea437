"""Split roundish objects that touch, by a watershed on the distance from their edge."""

import itertools
from typing import Any

import numpy as np

from fcmseg import filters
from fcmseg.forking import imported
from fcmseg.kernels import components
from fcmseg.kernels.views import Array
from fcmseg.measure.regions import Runs

SPECK = 5  # pixels; a smaller region is no object
# These are shares of the objects' usual radius.
SMOOTHING, BLOB = 1 / 9, 1 / 4  # the blurs of the distance and of the image
BY_CONTRAST = 0.45  # what a seam adds to a neck, for each unit of its log contrast
NECK = 0.006  # how much narrower than both sides it must be
AVERAGED = 100_000  # pixels, about, for a mean colour
WIDEST = 18  # pixels of that radius, beyond which the blurs do not grow


def split(mask: Array, values: Array, outside: Array, sides: tuple[float, ...]) -> Array:
    """Give each object of one frame or volume a number above 0.

    `values` have channels last, and `outside` is the pixels in use that are not of the mask.
    """
    ndimage, steps = imported("scipy.ndimage"), np.divide(sides, min(sides))
    runs = Runs.of_mask(mask, mask.ndim == 3)
    mask = runs.pixels_of(runs.areas >= SPECK)
    if mask.all() or not mask.any():
        return mask.astype(np.int32)
    distances = ndimage.distance_transform_edt(mask, steps).astype(np.float32)
    # Within a disc, the median distance is 0.29 of the radius; within a ball, 0.21.
    radius = max(2.0, (float(np.median(distances[mask])) - 0.4) / (1 - 0.5 ** (1 / mask.ndim)))

    def blurred(plane: Array, share: float) -> Any:
        sigmas = max(1.0, share * min(radius, WIDEST)) / steps
        return filters.blur(plane, tuple(sigmas.tolist()), range(mask.ndim))

    contrast = np.log(np.maximum(blurred(_contrast(mask, values, outside), 0), 0.15))
    seams = blurred(contrast, BLOB) - blurred(contrast, 3 * BLOB)
    heights = blurred(distances, SMOOTHING) + BY_CONTRAST * min(radius, WIDEST) * seams
    return _flooded(mask, heights, NECK * np.maximum(distances, radius))


def _contrast(mask: Array, values: Array, outside: Array) -> Array:
    """0 at the mean colour outside, and 1 at that within the mask."""
    if not outside.any():
        return mask.astype(np.float32)
    rows = values.reshape(mask.size, -1)
    offsets = np.empty(values.shape, np.float32)
    np.subtract(values, _mean(rows, outside), out=offsets, casting="same_kind")
    offsets[~(mask | outside)] = 0
    inside = _mean(offsets.reshape(rows.shape), mask)
    return np.asarray(offsets @ (inside / (inside @ inside or 1)).astype(np.float32))


def _mean(rows: Array, where: Array) -> Array:
    places = np.flatnonzero(where)
    return np.asarray(rows[places[:: 1 + len(places) // AVERAGED]].mean(axis=0, dtype=float))


def _flooded(mask: Array, heights: Array, needed: Array) -> Array:
    basins, inside = np.pad(np.zeros(mask.shape, np.int32), 1), heights[mask]
    ranks = np.argsort(-inside, kind="stable")
    moves = np.array(list(itertools.product((-1, 0, 1), repeat=mask.ndim)))
    neighbours = moves[moves.any(axis=1)] @ (np.array(basins.strides) // basins.itemsize)
    components.flood(
        np.flatnonzero(np.pad(mask, 1))[ranks], inside[ranks], needed[mask][ranks], neighbours,
        basins.reshape(-1), np.empty(len(ranks) + 1, np.int64),
    )  # fmt: skip
    return basins[(slice(1, -1),) * mask.ndim]
