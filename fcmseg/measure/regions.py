"""Connected regions of a label image. Pixels that touch at a corner are connected."""

import itertools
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
        (starts, first_runs), shape = _cut(labels), _in_time(labels, is_volume).shape[1:]
        classes, numbers = labels.take(starts[:-1]), np.empty(len(starts) - 1, np.intp)
        depth, rows, columns = shape
        count = components.number_runs(
            starts, classes, first_runs, depth, rows, columns, by_corners, numbers
        )
        return cls(starts, classes, first_runs, numbers, count, labels.shape)

    @classmethod
    def of_numbers(cls, numbers: Array, labels: Array) -> "Runs":
        """The regions that any numbers above 0 mark. They are numbered anew, as they begin."""
        starts, first_runs = _cut(numbers)
        used, own = np.unique(np.append(0, numbers.take(starts[:-1])), return_inverse=True)
        runs = cls(
            starts, labels.take(starts[:-1]), first_runs, own[1:], len(used) - 1, labels.shape
        )
        return runs.only(1 + np.argsort(runs.firsts[1:]))

    @classmethod
    def of_mask(cls, mask: Array, is_volume: bool = False) -> "Runs":
        """The regions where it is True."""
        return cls.of(mask.view(np.uint8) - np.uint8(1), is_volume)  # False wraps to LEFT_OUT

    def only(self, kept: Array) -> "Runs":
        """The regions of these numbers, in this order."""
        anew = np.zeros(self.n_regions + 1, np.intp)
        anew[kept] = np.arange(1, len(kept) + 1)
        return self._replace(numbers=anew[self.numbers], n_regions=len(kept))

    def extents(self) -> tuple[Array, Array, Array]:
        """Return each region's area, centroid and box."""
        count, ndim, (rows, columns) = self.n_regions + 1, len(self.shape), self.shape[-2:]
        areas, boxes = np.zeros(count, np.int64), np.zeros((count, 6), np.int64)
        sums = np.zeros((count, 3))
        components.measure(
            self.starts, self.numbers, self.first_runs, rows, columns, areas, sums, boxes
        )
        centroids, boxes = sums[1:] / areas[1:, None], boxes[1:]
        if ndim == 2:
            centroids, boxes = centroids[:, 1:], boxes[:, [1, 2, 4, 5]]
        elif ndim == 4:  # the kernel has counted slices on through time
            time = boxes[:, :1] // self.shape[1]
            before = time * self.shape[1] * np.array([1, 0, 0])
            centroids = np.hstack([time, centroids - before])
            boxes = np.hstack([time, boxes[:, :3] - before, time + 1, boxes[:, 3:] - before])
        return areas[1:], centroids, boxes

    def moments(self, centroids: Array) -> Array:
        """For each region, the sums of products of its pixels' offsets along the last axes."""
        own, n_axes = np.flatnonzero(self.numbers), centroids.shape[1]
        rows, lengths = self.numbers[own] - 1, np.diff(self.starts)[own].astype(float)
        offsets = np.unravel_index(self.starts[own], self.shape)[-n_axes:] - centroids[rows].T
        offsets[-1] += (lengths - 1) / 2
        out = np.empty((self.n_regions, n_axes, n_axes))
        for i, j in itertools.combinations_with_replacement(range(n_axes), 2):
            within = (lengths**2 - 1) / 12 if i == n_axes - 1 else 0
            products = lengths * (offsets[i] * offsets[j] + within)
            out[:, i, j] = out[:, j, i] = np.bincount(rows, products, self.n_regions)
        return out

    # These give, or take, a value for each region by its number. The one at 0 means nothing.

    @property
    def areas(self) -> Array:
        return self.by_region(np.diff(self.starts))

    @property
    def firsts(self) -> Array:
        """The index of its first run."""
        firsts = np.full(self.n_regions + 1, len(self.numbers))
        np.minimum.at(firsts, self.numbers, np.arange(len(self.numbers)))
        return firsts

    def sums_of_rows(self, values: Array) -> Array:
        sums = np.zeros((self.n_regions + 1, values.shape[1]))
        components.add_runs(self.starts, self.numbers, values, sums)
        return sums

    def sums_of(self, mask: Array) -> Array:
        return self.sums_of_rows(mask.reshape(-1, 1).view(np.uint8))[:, 0]

    def means_at_ends(self, values: Array) -> Array:
        """Of the first and the last pixel of each run."""
        ends = values.take(self.starts[:-1]) + values.take(self.starts[1:] - 1)
        return np.asarray(self.by_region(ends) / np.maximum(2 * self.by_region(None), 1))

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

    def by_region(self, of_runs: Array | None) -> Array:
        return np.bincount(self.numbers, of_runs, self.n_regions + 1)


def _in_time(labels: Array, is_volume: bool) -> Array:
    """As (time, depth, rows, columns)."""
    return labels.reshape(-1, labels.shape[-3] if is_volume else 1, *labels.shape[-2:])


def _cut(labels: Array) -> tuple[Array, Array]:
    """Return the runs' starts, and each row's first run."""
    flat, columns = labels.reshape(-1), labels.shape[-1]
    begins = np.empty(flat.size + 1, bool)
    np.not_equal(flat[1:], flat[:-1], out=begins[1:-1])
    begins[::columns] = True
    starts = np.flatnonzero(begins)
    return starts, starts.searchsorted(np.arange(0, len(begins), columns))


def holes_in(mask: Array, is_volume: bool = False) -> Array:
    """Where it is False, and cut off from the border. The way there cannot pass a corner."""
    runs = Runs.of(mask * np.uint8(LEFT_OUT), is_volume, by_corners=False)
    return runs.pixels_of(~runs.at_border(is_volume))


def without_small(labels: Array, min_size: int, is_volume: bool) -> Array:
    """Give the pixels of smaller regions to the nearest region of at least `min_size`."""
    runs = Runs.of(labels, is_volume)
    return grown_into(labels, runs.pixels_of(runs.areas < min_size), is_volume)


def grown_into(labels: Array, waiting: Array, is_volume: bool) -> Array:
    """With the nearest label in place of those that are `waiting`, which it clears."""
    cleaned, settled = labels.copy(), (labels != LEFT_OUT) & ~waiting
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
