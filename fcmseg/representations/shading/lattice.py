"""An image's pixels at evenly spaced places, read in one pass over its blocks."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fcmseg.image_space import ImageSpace
from fcmseg.io.image import Image, Pixels
from fcmseg.io.raster import Box
from fcmseg.kernels.views import Array

POINTS = {2: 6000, 3: 40_000}  # by the axes of space. Much of a volume's box is often empty
FRAMES = 3  # of a series in time


class Lattice(NamedTuple):
    places: list[Array]  # along each axis
    values: Array  # (*lattice, channels); 0 where no pixel is used
    used: Array


def places_in(box: Box, steps: Sequence[float], widest_gap: float) -> list[Array]:
    """`steps` are the spacings of the axes of space, in whose unit the gap is."""
    lengths = [side.stop - side.start for side in box]
    size = math.prod(lengths[-len(steps) :]) * math.prod(steps)
    gap = min(widest_gap, (size / POINTS[len(steps)]) ** (1 / len(steps)))
    counts = [FRAMES] * (len(box) - len(steps))
    counts += [
        math.ceil(n * step / gap) for n, step in zip(lengths[len(counts) :], steps, strict=True)
    ]
    return [
        side.start + (2 * np.arange(count) + 1) * length // (2 * count)
        for side, length, count in zip(box, lengths, map(min, counts, lengths), strict=True)
    ]


def read(image: Image, places: list[Array], space: ImageSpace, reach: int) -> Lattice:
    """Each value is the median within that reach, and in the channels that `space` takes."""
    parts = image.blocks(reach).map(functools.partial(_in_block, places, space, reach))
    indices, rows = parts.reduce(_joined)
    shape = tuple(map(len, places))
    values, used = np.zeros((*shape, rows.shape[1]), np.float32), np.zeros(shape, bool)
    values.reshape(-1, rows.shape[1])[indices], used.reshape(-1)[indices] = rows, True
    return Lattice(places, values, used)


def _in_block(
    places: list[Array], space: ImageSpace, reach: int, block: Pixels
) -> tuple[Array, Array]:
    """Return the flat indices of the lattice's points in use here, and their values."""
    block, sides = space.admit(block)[0], list(zip(places, block.box, block.core, strict=True))
    inside = [np.flatnonzero((own >= box.start) & (own < box.stop)) for own, box, _ in sides]
    at = np.ix_(
        *(
            own[i] - box.start + core.start
            for (own, box, core), i in zip(sides, inside, strict=True)
        )
    )
    indices = np.ravel_multi_index(np.ix_(*inside), tuple(map(len, places))).ravel()
    ranges = [range(1)] * (len(at) - block.n_space_axes)
    ranges += [range(-reach, reach + 1)] * block.n_space_axes
    moved = (
        [own + step for own, step in zip(at, move, strict=True)]
        for move in itertools.product(*ranges)
    )
    pixels = np.array([np.ravel_multi_index(own, block.shape, "clip").ravel() for own in moved])
    middle = len(pixels) // 2
    if len(block.keep):
        is_kept = block.keep[pixels] > 0
        pixels = np.where(is_kept, pixels, pixels[middle])[:, is_kept[middle]]
        indices = indices[is_kept[middle]]
    values = block.values.take(pixels, axis=0)
    return indices, np.partition(values, middle, axis=0)[middle] if reach else values[0]


def _joined(parts: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    indices, rows = zip(*parts, strict=True)
    return np.concatenate(indices), np.concatenate(rows)
