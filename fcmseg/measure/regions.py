"""Connected regions of a label image. Pixels that touch at a corner are connected."""

from typing import NamedTuple

import numpy as np

from fcmseg.kernels import components
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.kernels.views import Array


class _Runs(NamedTuple):
    """The stretches of one label along the rows. A photo has a tenth as many as pixels."""

    starts: Array  # in the flat labels, and then their end
    classes: Array
    first_runs: Array  # of each row, and then their count
    numbers: Array  # of their regions, from 1; 0 if left out
    n_regions: int

    @classmethod
    def of(cls, labels: Array, is_volume: bool) -> "_Runs":
        """Frames in time are not joined."""
        flat, (depth, rows, columns) = labels.reshape(-1), _in_time(labels, is_volume).shape[1:]
        begins = np.empty(flat.size + 1, bool)
        np.not_equal(flat[1:], flat[:-1], out=begins[1:-1])
        begins[::columns] = True
        starts = np.flatnonzero(begins)
        classes = flat.take(starts[:-1])
        first_runs = starts.searchsorted(np.arange(0, len(begins), columns))
        numbers = np.empty(len(classes), np.intp)
        count = components.number_runs(starts, classes, first_runs, depth, rows, columns, numbers)
        return cls(starts, classes, first_runs, numbers, count)


def _in_time(labels: Array, is_volume: bool) -> Array:
    """As (time, depth, rows, columns)."""
    return labels.reshape(-1, labels.shape[-3] if is_volume else 1, *labels.shape[-2:])


def numbered(labels: Array, is_volume: bool) -> tuple[Array, int]:
    """Number the regions from 1."""
    runs = _Runs.of(labels, is_volume)
    return np.repeat(runs.numbers, np.diff(runs.starts)).reshape(labels.shape), runs.n_regions


def table(labels: Array, is_volume: bool) -> dict[str, Array]:
    runs = _Runs.of(labels, is_volume)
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


def without_small(labels: Array, min_size: int, is_volume: bool) -> Array:
    """Give the pixels of smaller regions to the nearest region of at least `min_size`."""
    runs = _Runs.of(labels, is_volume)
    cleaned, waiting = labels.copy(), np.zeros(labels.shape, bool)
    is_small = np.bincount(runs.numbers, np.diff(runs.starts)) < min_size
    is_small[0] = False
    components.mark_runs(
        runs.starts, np.flatnonzero(is_small.take(runs.numbers)), waiting.reshape(-1)
    )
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
