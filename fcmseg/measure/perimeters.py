"""Perimeters and surfaces, from how often lines of several directions cross a region's edge.

This is Crofton's formula. Its weights are fitted to the pixel's sides, so that a straight edge of
any direction measures about right, and one along an axis just right.
"""

import functools
import itertools
import math

import numpy as np

from fcmseg.forking import imported
from fcmseg.kernels import components
from fcmseg.kernels.views import Array
from fcmseg.measure.regions import Runs

NORMALS = 2000  # of the edges that the weights are fitted on
LONGEST_STEP = 8  # pixels


def perimeters(runs: Runs, areas: Array, sides: tuple[float, ...]) -> Array:
    """`areas` are in pixels, and `sides` are a pixel's along two axes or three. Holes count."""
    steps, weights = _weights(tuple(side / min(sides) for side in sides))
    pairs = np.zeros((runs.n_regions + 1, len(steps)), np.int64)
    rows, columns = runs.shape[-2:]
    components.count_pairs(runs.starts, runs.numbers, runs.first_runs, rows, columns, steps, pairs)
    crossings = 2 * (areas[:, None] - pairs[1:])
    return np.asarray(crossings @ weights * min(sides) ** (len(sides) - 1))


@functools.lru_cache(16)
def _weights(sides: tuple[float, ...]) -> tuple[Array, Array]:
    """Return steps, as (slices, rows, columns), and the weight of a crossing by each."""
    n_axes, reach = len(sides), 2 if len(sides) == 2 else 1
    near = np.array(list(itertools.product(range(-reach, reach + 1), repeat=n_axes)))
    # With long pixels, only longer steps give the diagonals.
    stretched = near * np.rint(max(sides) / np.array(sides)).clip(1, LONGEST_STEP).astype(int)
    steps = np.vstack([near, stretched])
    steps = np.unique(steps // np.maximum(np.gcd.reduce(steps, axis=1), 1)[:, None], axis=0)
    steps = steps[len(steps) // 2 + 1 :]  # one of each opposite pair
    normals = np.random.default_rng(0).normal(size=(NORMALS, n_axes))
    normals = np.vstack(
        [normals / np.linalg.norm(normals, axis=1)[:, None], NORMALS * np.eye(n_axes)]
    )
    crossings = np.abs(normals @ (steps * sides).T) / math.prod(sides)
    weights = imported("scipy.optimize:nnls")(crossings, np.linalg.norm(normals, axis=1))[0]
    return np.pad(steps[weights > 0], [(0, 0), (3 - n_axes, 0)]), weights[weights > 0]
