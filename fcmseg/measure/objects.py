"""From labels to the regions that are to be measured."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fcmseg import pictures
from fcmseg.io.image import Pixels
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.kernels.views import Array
from fcmseg.measure import regions, splitting
from fcmseg.measure.regions import Runs


class Picking(NamedTuple):
    classes: Sequence[int] | None = None  # None for all
    split: bool = False
    fill_holes: bool = False
    largest: int | None = None  # of each class, in each frame


def picked(labels: Array, pixels: Pixels, picking: Picking) -> Runs:
    is_volume, own = pixels.n_space_axes == 3, labels
    if picking.classes is not None:
        own = pictures.only(labels, list(picking.classes))
    if picking.fill_holes:
        holes = regions.holes_in(own != LEFT_OUT, is_volume) & (labels != LEFT_OUT)
        own = regions.grown_into(own, holes, is_volume)
    runs = _split(own, pixels) if picking.split else Runs.of(own, is_volume)
    return _largest(runs, picking.largest, pixels.n_space_axes) if picking.largest else runs


def _split(labels: Array, pixels: Pixels) -> Runs:
    numbers, taken = np.zeros(labels.shape, np.int64), 0
    sides = pixels.geometry.steps(pixels.n_space_axes)
    for frame in np.ndindex(labels.shape[: -len(sides)]):
        for number in np.flatnonzero(np.bincount(labels[frame].ravel())[:LEFT_OUT]):
            mask = labels[frame] == number
            outside = ~mask if pixels.kept is None else ~mask & (pixels.kept[frame] > 0)
            found = splitting.split(mask, pixels.array[frame], outside, sides)
            numbers[frame][found > 0] = taken + found[found > 0].astype(np.int64)
            taken += int(found.max())
    return Runs.of_numbers(numbers, labels)


def _largest(runs: Runs, count: int, n_axes: int) -> Runs:
    firsts = runs.firsts[1:]
    frames = runs.starts[firsts] // np.prod(runs.shape[-n_axes:])
    groups = 256 * frames + runs.classes[firsts]
    order = np.lexsort((-runs.areas[1:], groups))
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return runs.only(1 + order[ranks < count])
