"""Summaries of samples: the weight and mean of each occupied cell.

Cell widths are powers of two anchored at 0, so summaries can be added: the sum takes the wider.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fcmseg.engine.threads import CHUNK, Crew, spans
from fcmseg.kernels import histograms, tiles
from fcmseg.kernels.jit import Array, Step

GRID_CHANNELS = 3
ALL = np.empty(0, np.uint8)  # as weights: every sample counts once
SPILLS = 1 << 16
MOST_VALUES = 1 << 23  # in one summary, whatever its limit on cells


class Bounds(NamedTuple):
    low: float
    high: float
    whole: bool  # the values are integers


@dataclass(frozen=True, eq=False)
class Summary:
    means: Array  # (cells, channels), in the samples' own units
    weights: Array
    width: float  # 0: each cell is one distinct value, and nothing was lost

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def exact(self) -> bool:
        return self.width == 0

    def within(self, limit: int) -> "Summary":
        """Widen the cells until at most `limit` are occupied."""
        summary = self
        while len(summary) > limit:
            width = 2 * summary.width or _first_width(summary.means)
            if width / 8 > np.abs(summary.means).max():  # only the signs still part them
                break
            summary = summary.at_width(width)
        return summary

    def at_width(self, width: float) -> "Summary":
        return _Cells(len(self), self.means.shape[1], width).filled_from(self)

    def in_order(self) -> "Summary":
        """Sort the cells as the dense grid has them, so that the same draws pick the same."""
        corners = np.floor(self.means / self.width) if self.width else self.means
        order = np.lexsort(corners.T)
        return Summary(self.means[order], self.weights[order], self.width)


def joined(summaries: Sequence[Summary]) -> Summary:
    """One after the other: a cell may then appear more than once."""
    if len(summaries) == 1:
        return summaries[0]
    means = np.concatenate([summary.means for summary in summaries], dtype=float)
    weights = np.concatenate([summary.weights for summary in summaries], dtype=float)
    return Summary(means, weights, max(summary.width for summary in summaries))


def total(summaries: Sequence[Summary], limit: int) -> Summary:
    if len(summaries) == 1:
        return summaries[0].within(limit)
    whole = joined(summaries)
    return whole.at_width(whole.width).within(limit)


def loader(channels: int) -> Step:
    return {1: tiles.load_grey, 3: tiles.load_rgb}.get(channels, tiles.load_bands)


def flat(values: Array) -> Array:
    """One form for the kernels, which would compile again for a read-only array."""
    view = values.reshape(-1).view()
    view.flags.writeable = False
    return view


def frame_for(dtype: np.dtype, offset: Array | float, scale: Array | float, channels: int) -> Array:
    frame = np.empty((2, channels), np.float64 if dtype == np.float64 else np.float32)
    frame[0], frame[1] = offset, scale
    return frame


def sketch(values: Array, keep: Array, bounds: Bounds, crew: Crew) -> Summary:
    """Count rows of up to three channels on a grid of 2^15 cells."""
    n, channels = values.shape
    low, high, whole = bounds
    side = 1 << histograms.GRID_BITS // channels
    high += whole
    width = max(1.0 if whole else 2.0**-100, power_of_two((high - low) / side))
    if math.ceil(high / width) - math.floor(low / width) > side:
        width *= 2
    if len(keep) and keep.dtype != np.uint8:  # weights, which the dense grid cannot hold
        cells = _Cells(
            min(n, 2 << histograms.GRID_BITS),
            channels,
            0.0 if whole and width == 1 and np.array_equal(values, np.rint(values)) else width,
        )
        return cells.filled_from(Summary(values, keep, 0.0)).in_order()
    origin = math.floor(low / width) * width
    frame = frame_for(values.dtype, origin, (1 << histograms.FINE_BITS) / width, channels)
    count, data = histograms.grid_counter(loader(channels)), flat(values)
    # Integer sums do not depend on how they are split, so each thread takes one grid.
    parts = spans(n, min(1 << 24, max(CHUNK, n // crew.size)))
    grids = np.zeros((len(parts), 1 << histograms.GRID_BITS), np.int64)

    def count_part(part: int) -> Array:
        start, stop = parts[part]
        spills = np.empty((stop - start >> histograms.SPILL_BITS, 2), np.int64)
        return spills[: count(data, keep, frame, start, stop, grids[part], spills)]

    spills = np.concatenate(crew.map(count_part, range(len(parts))))
    room = min(n, 1 << histograms.GRID_BITS)
    means, counts = np.empty((room, channels)), np.empty(room)
    found = histograms.read_grids(grids, spills[np.argsort(spills[:, 0])], means, counts)
    exact = whole and width == 1
    return Summary(origin + means[:found] * width, counts[:found], 0.0 if exact else width)


def summarise(values: Array, weights: Array, limit: int, crew: Crew) -> Summary:
    """Return the distinct rows if there are at most `limit`, or else cells as fine as fit."""
    n, channels = values.shape
    limit = cells_allowed(limit, channels)
    if ColorCounts.suits(values) and (colors := distinct(values, weights, limit)) is not None:
        return colors

    def summarise_span(start: int, stop: int) -> Summary:
        cells = _Cells(min(stop - start, limit), channels, 0.0)
        while (start := cells.add(values, weights, start, stop)) < stop:
            kept = cells.summary().within(limit // 2)
            cells = _Cells(max(limit, 2 * len(kept)), channels, kept.width)
            cells.filled_from(kept)
        return cells.summary()

    return total(crew.over(n, summarise_span, max(4 * CHUNK, n // 8)), limit)


def cells_allowed(limit: int, channels: int) -> int:
    return max(1024, min(limit, MOST_VALUES // channels))


def distinct(values: Array, weights: Array, most: int) -> Summary | None:
    """Return the distinct rows if there are at most `most`."""
    if ColorCounts.suits(values):
        colors = ColorCounts()
        colors.add(values, weights)
        return colors.summary() if len(colors) <= most else None
    cells = _Cells(min(most, len(values)), values.shape[1], 0.0)
    return cells.summary() if cells.add(values, weights, 0, len(values)) == len(values) else None


def power_of_two(at_least: float) -> float:
    return 2.0 ** math.ceil(math.log2(max(at_least, 1e-300)))


def _first_width(means: Array) -> float:
    """A width on the fine side, from the bulk of the values, which an outlier cannot stretch."""
    some = np.sort(means[:: max(1, len(means) // 256)], axis=0)
    bulk = (some[-1 - len(some) // 8] - some[len(some) // 8]).max()
    fine = power_of_two(
        float(bulk or np.ptp(means)) / len(means) ** (1 / min(3, means.shape[1])) / 4
    )
    return max(fine, 2.0) if np.array_equal(some, np.rint(some)) else fine


@functools.cache
def _unit_frame(channels: int) -> Array:
    return frame_for(np.dtype(float), 0.0, 1.0, channels)


class ColorCounts:
    """The exact count of every uint8 RGB colour, in a table small enough for the cache."""

    def __init__(self) -> None:
        self.table = np.zeros(1 << 24, np.uint8)
        self.spills, self.spilled = np.empty((SPILLS, 2), np.int64), 0
        self.rest: Array | None = None  # where the spills go, once they are many

    @staticmethod
    def suits(values: Array) -> bool:
        return values.dtype == np.uint8 and values.shape[1] == 3 and len(values) >= CHUNK

    def __len__(self) -> int:
        return int(np.count_nonzero(self.table))

    def add(self, values: Array, weights: Array) -> None:
        start, pixels = 0, flat(values)
        while start < len(values):
            stop, room = min(len(values), start + 16 * CHUNK), self.spills[self.spilled :]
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


class _Cells:
    """A hash table of cells of one width."""

    def __init__(self, room: int, channels: int, width: float) -> None:
        self.width, self.found = float(width), 0
        self.slots = np.zeros(int(power_of_two(2 * room + 2)), np.int32)
        self.keys, self.rows = np.empty(room, np.uint64), np.empty((room, 1 + channels))

    def add(self, values: Array, weights: Array, start: int, stop: int) -> int:
        """Add rows until the table is full; return the row that was reached."""
        channels, data = values.shape[1], flat(values)
        gather, frame = histograms.gatherer(loader(channels)), _unit_frame(channels)
        while start < stop:
            end = min(stop, start + 8 * CHUNK)
            start, self.found = gather(
                data, weights, frame, start, end, self.width,
                self.slots, self.keys, self.rows, self.found,
            )  # fmt: skip
            if start < end:
                break
        return start

    def filled_from(self, summary: Summary) -> Summary:
        self.add(summary.means, summary.weights, 0, len(summary))
        return self.summary()

    def summary(self) -> Summary:
        weights, sums = self.rows[: self.found, 0].copy(), self.rows[: self.found, 1:]
        return Summary(sums / weights[:, None] if self.width else sums.copy(), weights, self.width)
