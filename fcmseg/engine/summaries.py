"""Summaries of samples: the weight and mean of each occupied bin.

Bins are as wide as a power of two, and anchored at 0, so summaries can be added. A summary has the
narrowest bins that fit its limit, and so is the same however the samples were cut into parts.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fcmseg import threads
from fcmseg.kernels import histograms, loading
from fcmseg.kernels.passes import Pass
from fcmseg.kernels.views import Array
from fcmseg.threads import SPAN

GRID_CHANNELS = 3
GRID_BITS = 15  # 256 KB of bins, which stay in the L2 cache
FINE_GRID_BITS = 18
SPILLS = 1 << 16
MOST_VALUES = 1 << 23  # in one summary, whatever its limit on bins: 64 MB


class Bounds(NamedTuple):
    low: float
    high: float
    whole: bool  # the values are integers

    def width_for(self, n_bins: int) -> float:
        """The narrowest of which this many cover the range."""
        high = self.high + self.whole
        width = max(1.0 if self.whole else 2.0**-100, power_of_two((high - self.low) / n_bins))
        fits = math.ceil(high / width) - math.floor(self.low / width) <= n_bins
        return width if fits else 2 * width


@dataclass(frozen=True, eq=False)
class Summary:
    means: Array  # (bins, channels), in the samples' own units
    weights: Array
    width: float  # 0: each bin is one distinct value, and nothing was lost
    # A power of two for each channel, by which it is multiplied before it is put in bins
    stretch: Array | float = 1.0

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def exact(self) -> bool:
        return self.width == 0

    def within(self, limit: int) -> "Summary":
        """Return the narrowest bins of which at most `limit` are occupied."""
        if len(self) <= limit:
            return self
        summary = self.at_width(2 * self.width or _likely_width(self.means * self.stretch, limit))
        if self.exact and len(summary) <= limit:  # the guess may have been too wide
            while (
                summary.width > 1e-300 and len(finer := self.at_width(summary.width / 2)) <= limit
            ):
                summary = finer
        # Once bins are wider than the values, only their signs still part them.
        largest = np.abs(summary.means).max() * np.max(self.stretch)
        while len(summary) > limit and summary.width / 4 <= largest:
            summary = summary.at_width(2 * summary.width)
        return summary

    def at_width(self, width: float) -> "Summary":
        return _Bins(len(self), self.means.shape[1], width, self.stretch).filled_from(self)

    def in_order(self) -> "Summary":
        """Sort the bins by their places, so that the same random draws pick the same."""
        corners = np.floor(self.means * (self.stretch / self.width)) if self.width else self.means
        if corners.shape[1] <= GRID_CHANNELS:
            order = np.lexsort(corners.T)  # as the dense grid has them
        else:  # along one oblique direction, which is far quicker than by each channel
            order = np.argsort(np.einsum("kc,c->k", corners, _oblique(corners.shape[1])))
        return replace(self, means=self.means.take(order, axis=0), weights=self.weights[order])


@functools.cache
def _oblique(channels: int) -> Array:
    return np.random.default_rng(0).uniform(1, 2, channels)


def concatenated(summaries: Sequence[Summary]) -> Summary:
    """One after the other: a bin may then appear more than once."""
    if len(summaries) == 1:
        return summaries[0]
    means = np.concatenate([summary.means for summary in summaries], dtype=float)
    weights = np.concatenate([summary.weights for summary in summaries], dtype=float)
    return Summary(
        means, weights, max(summary.width for summary in summaries), summaries[0].stretch
    )


def total(summaries: Sequence[Summary], limit: int) -> Summary:
    whole = concatenated(summaries)
    merged = whole if len(summaries) == 1 else whole.at_width(whole.width)
    return merged.within(bins_allowed(limit, whole.means.shape[1]))


def sketch(values: Array, keep: Array, bounds: Bounds, fine: bool = False) -> Summary:
    """Count rows of up to three channels on a dense grid."""
    n, channels = values.shape
    bits = (FINE_GRID_BITS if fine and channels > 1 else GRID_BITS) // channels
    low, size, width = bounds.low, 1 << bits * channels, bounds.width_for(1 << bits)
    exact = bounds.whole and width == 1
    if len(keep) and keep.dtype != np.uint8:  # weights, which the dense grid cannot hold
        exact = exact and np.array_equal(values, np.rint(values))
        bins = _Bins(min(n, 2 * size), channels, 0.0 if exact else width)
        return bins.filled_from(Summary(values, keep, 0.0)).in_order()
    origin, scale = math.floor(low / width) * width, (1 << histograms.FINE_BITS) / width
    reading = loading.of_rows(values, keep, origin, scale, GRID_CHANNELS, np.float32)
    # Integer sums do not depend on how they are split, so each thread takes one grid.
    parts = threads.spans(n, min(1 << 24, max(SPAN, n // threads.count())))
    grids = np.empty((len(parts), size), np.int64)

    def count_part(part: int) -> Array:
        (start, stop), tiles = parts[part], Pass(reading)
        grids[part] = 0  # a page from `np.zeros` would fault twice: when read, and when written
        spills = np.empty((stop - start >> histograms.SPILL_BITS, 2), np.int64)
        return spills[: histograms.count_grid(tiles.tile, start, stop, bits, grids[part], spills)]

    spills = np.concatenate(threads.each(count_part, range(len(parts))))
    room = np.count_nonzero(grids) + len(spills) + 1
    means, counts = np.empty((room, channels)), np.empty(room)
    found = histograms.read_grids(grids, bits, spills[np.argsort(spills[:, 0])], means, counts)
    return Summary(origin + means[:found] * width, counts[:found], 0.0 if exact else width)


def summarise(values: Array, weights: Array, limit: int, stretch: Array | float = 1.0) -> Summary:
    """Return the distinct rows if there are at most `limit`, or else bins as narrow as fit."""
    n, channels = values.shape
    limit = bins_allowed(limit, channels)
    if ColorCounts.suits(values):
        return replace(_color_counts(values, weights).summary(), stretch=stretch).within(limit)

    def summarise_span(start: int, stop: int) -> Summary:
        room = (
            limit + limit // 4
        )  # more than the limit, so that a full table proves them too narrow
        bins = _Bins(min(stop - start, room), channels, 0.0, stretch)
        while (start := bins.add(values, weights, start, stop)) < stop:
            kept = bins.summary().within(limit)
            bins = _Bins(max(room, len(kept) + room // 2), channels, kept.width, stretch)
            bins.add(kept.means, kept.weights, 0, len(kept))
        return bins.summary()

    return total(threads.over(n, summarise_span, max(4 * SPAN, n // 8)), limit)


def bins_allowed(limit: int, channels: int) -> int:
    return max(1024, min(limit, MOST_VALUES // channels))


def distinct(values: Array, weights: Array, most: int) -> Summary | None:
    """Return the distinct rows if there are at most `most`."""
    if ColorCounts.suits(values):
        colors = _color_counts(values, weights)
        return colors.summary() if len(colors) <= most else None
    bins = _Bins(min(most, len(values)), values.shape[1], 0.0)
    return bins.summary() if bins.add(values, weights, 0, len(values)) == len(values) else None


def power_of_two(at_least: float) -> float:
    return 2.0 ** math.ceil(math.log2(max(at_least, 1e-300)))


def _likely_width(means: Array, limit: int) -> float:
    """A guess on the narrow side, from the bulk of the values, which an outlier cannot stretch."""
    some = np.sort(means[:: max(1, len(means) // 256)], axis=0)
    bulk = float((some[-1 - len(some) // 8] - some[len(some) // 8]).max() or np.ptp(means))
    width = power_of_two(bulk / limit ** (1 / min(3, means.shape[1])) / 4)
    return max(width, 1.0) if np.array_equal(some, np.rint(some)) else width


class ColorCounts:
    """The exact count of every uint8 RGB colour, in a table small enough for the cache."""

    def __init__(self) -> None:
        self.table = np.zeros(1 << 24, np.uint8)
        self.spills, self.spilled = np.empty((SPILLS, 2), np.int64), 0
        self.rest: Array | None = None  # where the spills go, once they are many

    @staticmethod
    def suits(values: Array) -> bool:
        return values.dtype == np.uint8 and values.shape[1] == 3 and len(values) >= SPAN

    def __len__(self) -> int:
        return int(np.count_nonzero(self.table))

    def add(self, values: Array, weights: Array) -> None:
        start, pixels = 0, values.reshape(-1)
        while start < len(values):
            stop, room = min(len(values), start + 16 * SPAN), self.spills[self.spilled :]
            start, more = histograms.count_colors(pixels, weights, start, stop, self.table, room)
            self.spilled += more
            if start < stop:
                self.rest = np.zeros(1 << 24, np.int64) if self.rest is None else self.rest
                np.add.at(self.rest, *self.spills[: self.spilled].T)
                self.spilled = 0

    def summary(self) -> Summary:
        n, spills = len(self), self.spills[: self.spilled]
        colors, means, counts = np.empty(n, np.int64), np.empty((n, 3)), np.empty(n)
        histograms.read_colors(self.table, self.table.view(np.uint64), colors, means, counts)
        np.add.at(counts, np.searchsorted(colors, spills[:, 0]), spills[:, 1].astype(float))
        return Summary(means, counts if self.rest is None else counts + self.rest[colors], 0.0)


def _color_counts(values: Array, weights: Array) -> ColorCounts:
    colors = ColorCounts()
    colors.add(values, weights)
    return colors


class _Bins:
    """A hash table of bins of one width."""

    def __init__(
        self, room: int, channels: int, width: float, stretch: Array | float = 1.0
    ) -> None:
        self.width, self.stretch, self.found = float(width), stretch, 0
        self.slots = np.zeros(int(power_of_two(2 * room + 2)), np.int32)
        self.keys, self.rows = np.empty(room, np.uint64), np.empty((room, 1 + channels))

    def add(self, values: Array, weights: Array, start: int, stop: int) -> int:
        """Add rows until the table is full; return the row that was reached."""
        channels = values.shape[1]
        tiles = Pass(loading.of_rows(values, weights, 0.0, self.stretch, channels, np.float64))
        while start < stop:
            end = min(stop, start + 8 * SPAN)
            start, self.found = histograms.gather(
                tiles.tile, start, end, self.width, self.slots, self.keys, self.rows, self.found
            )
            if start < end:
                break
        return start

    def filled_from(self, summary: Summary) -> Summary:
        self.add(summary.means, summary.weights, 0, len(summary))
        return self.summary()

    def summary(self) -> Summary:
        weights, sums = self.rows[: self.found, 0].copy(), self.rows[: self.found, 1:]
        means = sums / weights[:, None] if self.width else sums.copy()
        if np.ndim(self.stretch):
            means /= self.stretch
        return Summary(means, weights, self.width, self.stretch)
