"""Gaussian blur, and work in overlapping windows that stay in the cache."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fcmseg.io.image import Pixels
from fcmseg.io.raster import Box
from fcmseg.kernels import stencils
from fcmseg.kernels.views import Array

WINDOW_PIXELS = 1 << 16  # a few planes of this many floats fit in the L2 cache
SHORT_STEP = 32  # numbers between neighbours, below which a step is too short to vectorise

Sigma = float | tuple[float, ...]  # in pixels: one for all axes, or one for each


def by_axis(sigma: float, pixels: Pixels) -> tuple[float, ...]:
    """A blur that is as wide in every direction of space. `sigma` is along the finest axis."""
    return tuple(sigma / step for step in pixels.geometry.steps(pixels.n_space_axes))


def radius(sigma: float) -> int:
    return math.ceil(2.5 * sigma)


@functools.lru_cache(64)
def _taps(sigma: float) -> Array:
    taps = np.exp(-0.5 * (np.arange(radius(sigma) + 1) / sigma) ** 2)
    return np.asarray(taps / (2 * taps.sum() - 1), np.float32)


def blur(
    values: Array, sigma: Sigma, axes: Sequence[int] = (-2, -1), spare: Array | None = None
) -> Array:
    """Blur contiguous float32 `values` along `axes`. Given a `spare` array, it overwrites both."""
    sigmas = sigma if isinstance(sigma, tuple) else (sigma,) * len(axes)
    for axis, own in zip(axes, sigmas, strict=True) if any(sigmas) else ():
        out = np.empty_like(values) if spare is None else spare
        taps, length, inner = _taps(own), values.shape[axis], math.prod(values.shape[axis:][1:])
        if inner < SHORT_STEP:
            shape, padded = (
                (-1, length * inner),
                np.empty((length + 2 * len(taps)) * inner, np.float32),
            )
            stencils.blur_along_rows(values.reshape(shape), inner, taps, padded, out.reshape(shape))
        else:
            stack = -1, length, inner
            stencils.blur_across_rows(values.reshape(stack), taps, out.reshape(stack))
        values, spare = out, None if spare is None else values
    return values


def gradient(planes: Array) -> Array:
    out = np.empty(planes.shape[1:], np.float32)
    stencils.gradient(planes, out)
    return out


class Window(NamedTuple):
    read: Box  # of the pixels, with the window's margin
    core: Box  # of what was read
    write: Box  # of the box that the windows cover


def windows(pixels: Pixels, box: Box, margin: int) -> list[Window]:
    """Cut a box of the pixels into windows that stay in the cache."""
    n_axes = pixels.n_space_axes
    side = max(8 * margin, round(WINDOW_PIXELS ** (1 / n_axes)))  # so that margins cost little
    wanted = [side] * (n_axes - 1) + [2 * side]  # long rows vectorise best
    counts = [
        max(1, round((span.stop - span.start) / own))
        for span, own in zip(box[-n_axes:], wanted, strict=True)
    ]
    return cut(pixels, box, counts, margin)


def cut(pixels: Pixels, box: Box, counts: Sequence[int], margin: int) -> list[Window]:
    """Cut the last axes into `counts` parts. Along the others, frames are taken one by one."""
    cuts = []
    for axis, (span, length) in enumerate(zip(box, pixels.shape, strict=True), -len(box)):
        size = span.stop - span.start
        count, reach = (counts[axis], margin) if axis >= -len(counts) else (size, 0)
        pieces = []
        for part in range(count):
            start, stop = (span.start + size * i // count for i in (part, part + 1))
            first, end = max(0, start - reach), min(length, stop + reach)
            core, write = (slice(start - zero, stop - zero) for zero in (first, span.start))
            pieces.append((slice(first, end), core, write))
        cuts.append(pieces)
    return [Window(*zip(*pieces, strict=True)) for pieces in itertools.product(*cuts)]
