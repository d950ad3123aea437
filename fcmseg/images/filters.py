"""Gaussian blur, and work in overlapping tiles that stay in the cache."""

import functools
import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fcmseg.kernels import filters
from fcmseg.kernels.jit import Array

TILE_PIXELS = 1 << 16


def radius(sigma: float) -> int:
    return math.ceil(2.5 * sigma)


@functools.lru_cache(64)
def _taps(sigma: float) -> Array:
    taps = np.exp(-0.5 * (np.arange(radius(sigma) + 1) / sigma) ** 2)
    return np.asarray(taps / (2 * taps.sum() - 1), np.float32)


def blur(
    values: Array, sigma: float, axes: Iterable[int] = (-2, -1), spare: Array | None = None
) -> Array:
    """Blur contiguous float32 `values` along `axes`. Given a `spare` array, it overwrites both."""
    for axis in axes if sigma else ():
        out = np.empty_like(values) if spare is None else spare
        inner = math.prod(values.shape[axis:][1:])
        filters.blur_axis(
            values.reshape(-1), values.shape[axis], inner, _taps(sigma), out.reshape(-1)
        )
        values, spare = out, None if spare is None else values
    return values


def gradient(planes: Array) -> Array:
    out = np.empty(planes.shape[1:], np.float32)
    filters.gradient(planes, out)
    return out


class Tile(NamedTuple):
    read: tuple[slice, ...]  # of the image, with the margin
    write: tuple[slice, ...]  # of the image
    core: tuple[slice, ...]  # of what was read


def tiles(shape: tuple[int, ...], n_axes: int, margin: int) -> list[Tile]:
    """Cut an image whose last `n_axes` are space; frames before them are taken one by one."""
    side = max(8 * margin, round(TILE_PIXELS ** (1 / n_axes)))
    cuts = []
    for axis, length in enumerate(shape):
        spatial = axis >= len(shape) - n_axes
        count = (
            max(1, round(length / side / (2 if axis == len(shape) - 1 else 1)))
            if spatial
            else length
        )
        pieces = []
        for part in range(count):
            start, stop = length * part // count, length * (part + 1) // count
            first, last = max(0, start - margin * spatial), min(length, stop + margin * spatial)
            pieces.append(
                (slice(first, last), slice(start, stop), slice(start - first, stop - first))
            )
        cuts.append(pieces)
    return [Tile(*zip(*pieces, strict=True)) for pieces in itertools.product(*cuts)]
