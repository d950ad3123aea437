"""Connected regions of a label image. Pixels that touch at a corner are connected."""

from typing import NamedTuple

import numpy as np

from fcmseg.kernels import components
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.kernels.views import Array


class Runs(NamedTuple):
    """The stretches of one label along the rows. A photo has a tenth as many as pixels."""

    starts: Array  # in the flat labels, and then their end
    classes: Array
    first_runs: Array  # of each row, and then their count
    numbers: Array  # of their regions, from 1; 0 if left out
    n_regions: int
    shape: tuple[int, ...]

    @classmethod
    def of(cls, labels: Array, is_volume: bool, by_corners: bool = True) -> "Runs":
        """Frames in time are not joined."""
        flat, (depth, rows, columns) = labels.reshape(-1), _in_time(labels, is_volume).shape[1:]
        begins = np.empty(flat.size + 1, bool)
        np.not_equal(flat[1:], flat[:-1], out=begins[1:-1])
        begins[::columns] = True
        starts = np.flatnonzero(begins)
        classes = flat.take(starts[:-1])
        first_runs = starts.searchsorted(np.arange(0, len(begins), columns))
        numbers = np.empty(len(classes), np.intp)
        count = components.number_runs(
            starts, classes, first_runs, depth, rows, columns, by_corners, numbers
        )
        return cls(starts, classes, first_runs, numbers, count, labels.shape)

    @classmethod
    def of_mask(cls, mask: Array, is_volume: bool = False) -> "Runs":
        """The regions where it is True."""
        return cls.of(mask.view(np.uint8) - np.uint8(1), is_volume)  # False wraps to LEFT_OUT

    # These give, or take, a value for each region by its number. The one at 0 means nothing.

    @property
    def areas(self) -> Array:
        return self._by_region(np.diff(self.starts))

    def sums_of(self, values: Array) -> Array:
        return self._by_region(np.add.reduceat(values.reshape(-1), self.starts[:-1], dtype=float))

    def means_at_ends(self, values: Array) -> Array:
        """Of the first and the last pixel of each run."""
        ends = values.take(self.starts[:-1]) + values.take(self.starts[1:] - 1)
        return np.asarray(self._by_region(ends) / np.maximum(2 * self._by_region(None), 1))

    def at_border(self, is_volume: bool) -> Array:
        found, firsts = np.zeros(self.n_regions + 1, bool), self.first_runs
        found[self.numbers[firsts[:-1]]] = found[self.numbers[firsts[1:] - 1]] = True
        is_outer = np.ones(len(firsts) - 1, bool).reshape(
            -1, *self.shape[-3 if is_volume else -2 : -1]
        )
        is_outer[:, *[slice(1, -1)] * (is_outer.ndim - 1)] = False
        found[self.numbers[np.repeat(is_outer.ravel(), np.diff(firsts))]] = True
        return found

    def pixels_of(self, is_chosen: Array) -> Array:
        chosen = np.flatnonzero(is_chosen.take(self.numbers) & (self.numbers > 0))
        components.mark_runs(self.starts, chosen, pixels := np.zeros(self.starts[-1], bool))
        return pixels.reshape(self.shape)

    def _by_region(self, of_runs: Array | None) -> Array:
        return np.bincount(self.numbers, of_runs, self.n_regions + 1)


def _in_time(labels: Array, is_volume: bool) -> Array:
    """As (time, depth, rows, columns)."""
    return labels.reshape(-1, labels.shape[-3] if is_volume else 1, *labels.shape[-2:])


def numbered(labels: Array, is_volume: bool) -> tuple[Array, int]:
    """Number the regions from 1."""
    runs = Runs.of(labels, is_volume)
    return np.repeat(runs.numbers, np.diff(runs.starts)).reshape(labels.shape), runs.n_regions


def table(labels: Array, is_volume: bool) -> dict[str, Array]:
    runs = Runs.of(labels, is_volume)
    count = runs.n_regions + 1
    classes, areas = np.zeros(count, np.uint8), np.zeros(count, np.int64)
    sums, boxes = np.zeros((count, 3)), np.zeros((count, 6), np.int64)
    classes[runs.numbers] = runs.classes
    rows, columns = labels.shape[-2:]
    components.measure(
        runs.starts, runs.numbers, runs.first_runs, rows, columns, areas, sums, boxes
    )
    centroids, boxes = sums[1:] / areas[1:, None], boxes[1:]
    if labels.ndim == 2:
        centroids, boxes = centroids[:, 1:], boxes[:, [1, 2, 4, 5]]
    elif labels.ndim == 4:  # the kernel has counted slices on through time
        time = boxes[:, :1] // labels.shape[1]
        before = time * labels.shape[1] * np.array([1, 0, 0])
        centroids = np.hstack([time, centroids - before])
        boxes = np.hstack([time, boxes[:, :3] - before, time + 1, boxes[:, 3:] - before])
    return {"class": classes[1:], "area": areas[1:], "centroid": centroids, "box": boxes}


def holes_in(mask: Array, is_volume: bool = False) -> Array:
    """Where it is False, and cut off from the border. The way there cannot pass a corner."""
    runs = Runs.of(mask * np.uint8(LEFT_OUT), is_volume, by_corners=False)
    return runs.pixels_of(~runs.at_border(is_volume))


def without_small(labels: Array, min_size: int, is_volume: bool) -> Array:
    """Give the pixels of smaller regions to the nearest region of at least `min_size`."""
    runs = Runs.of(labels, is_volume)
    cleaned, waiting = labels.copy(), runs.pixels_of(runs.areas < min_size)
    settled = (labels != LEFT_OUT) & ~waiting
    stacks = [_in_time(array, is_volume) for array in (cleaned, settled, waiting)]
    for own_labels, own_settled, own_waiting in zip(*stacks, strict=True):
        absorb(own_labels, own_settled, own_waiting, is_volume)
    return cleaned


def absorb(labels: Array, settled: Array, waiting: Array, is_volume: bool) -> None:
    """Grow the `settled` pixels' labels into the `waiting` ones, nearest first, in place.

    The arrays are (depth, rows, columns).
    """
    depth, rows, columns = labels.shape
    near = waiting.reshape(-1)
    for step in (1, columns, rows * columns)[: 2 + (is_volume and depth > 1)]:
        wider = near.copy()  # it wraps round the edges, which only adds sources that do nothing
        wider[step:] |= near[:-step]
        wider[:-step] |= near[step:]
        near = wider
    near &= settled.reshape(-1)
    sources = np.flatnonzero(near)
    queue = np.empty(len(sources) + np.count_nonzero(waiting), np.int64)
    queue[: len(sources)] = sources
    components.absorb(labels, waiting, is_volume, queue, len(sources))
