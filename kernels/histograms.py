"""Count samples in cells: a dense grid for up to three channels, a hash table for any number."""

import functools

import numpy as np

from fcmseg.kernels.jit import Array, Step, jit
from fcmseg.kernels.tiles import fill, unchanged, workspace

GRID_BITS = 15
FINE_BITS = 8  # of a pixel's place within its cell; so one grid holds 2^24 pixels
FINE = (1 << FINE_BITS) - 1
LOW_HALF = (1 << 32) - 1
MIX = np.uint64(0x9E3779B97F4A7C15)


@functools.cache
def grid_counter(load: Step) -> Step:
    @jit
    def count_grid(
        data: Array, keep: Array, frame: Array, start: int, stop: int, grid: Array
    ) -> None:
        """Add pixels to `grid`; `frame` brings them to units of 1 / 2^FINE_BITS of a cell.

        A cell is two words: the count, and three sums of places. Integers add in any order to
        the same bits, and far sooner than floats when neighbours fall in the same cell.
        """
        tile, length = workspace(4, 9, np.float32)
        cells, words = np.empty(length, np.uint32), np.empty((2, length), np.int64)
        weight, xs, ys, zs, low, high = tile[0], tile[1], tile[2], tile[3], words[0], words[1]
        bits = GRID_BITS // frame.shape[1]
        half, top = np.float32(0.5), np.float32((1 << bits + FINE_BITS) - 1)
        for first in range(start, stop, length):
            count = min(length, stop - first)
            for k in range(fill(load, unchanged, data, keep, frame, first, count, tile)):
                x = np.int32(min(xs[k] + half, top))
                y = np.int32(min(ys[k] + half, top))
                z = np.int32(min(zs[k] + half, top))
                cell = x >> FINE_BITS | (y >> FINE_BITS | z >> FINE_BITS << bits) << bits
                cells[k] = 2 * cell
                low[k] = np.int32(weight[k]) | (x & FINE) << 32
                high[k] = y & FINE | (z & FINE) << 32
            for k in range(count):
                place = np.uint64(cells[k])
                grid[place] += low[k]
                grid[place + np.uint64(1)] += high[k]

    return count_grid


@jit
def read_grids(grids: Array, means: Array, counts: Array) -> int:
    """Write the mean, in cells, and the count of each occupied cell; return their number."""
    channels, found = means.shape[1], 0
    bits = GRID_BITS // channels
    for cell in range(1 << GRID_BITS):
        count = x = y = z = 0
        for part in range(len(grids)):
            count += grids[part, 2 * cell] & LOW_HALF
        if count == 0:
            continue
        for part in range(len(grids)):
            x += grids[part, 2 * cell] >> 32 & LOW_HALF
            y += grids[part, 2 * cell + 1] & LOW_HALF
            z += grids[part, 2 * cell + 1] >> 32 & LOW_HALF
        for channel in range(channels):
            corner = cell >> bits * channel & (1 << bits) - 1
            means[found, channel] = corner + (x, y, z)[channel] / (count << FINE_BITS)
        counts[found] = count
        found += 1
    return found


@functools.cache
def gatherer(load: Step) -> Step:
    @jit
    def gather(
        data: Array, weights: Array, frame: Array, start: int, stop: int, width: float,
        slots: Array, keys: Array, cells: Array, found: int,
    ) -> tuple[int, int]:  # fmt: skip
        """Add samples to cells of `width`, or to their distinct values if that is 0.

        A row of `cells` is a weight, then the weighted sums, or the distinct value itself.
        Cells are told apart by a 64-bit hash. Stops when `cells` is full, and returns the
        sample that it reached and the cells in use.
        """
        channels, wrap = frame.shape[1], np.uint64(len(slots) - 1)
        tile, length = workspace(1 + channels, 2 + channels, np.float64)
        hashes, per_width = np.empty(length, np.uint64), 1 / width
        for first in range(start, stop, length):
            count = min(length, stop - first)
            fill(load, unchanged, data, weights, frame, first, count, tile)
            for channel in range(channels):
                xs = tile[1 + channel]
                for k in range(count):
                    corner = np.floor(xs[k] * per_width) if width else xs[k]
                    mixed = np.float64(corner).view(np.uint64) if corner else np.uint64(0)
                    mixed ^= hashes[k] if channel else MIX
                    mixed = (mixed ^ mixed >> np.uint64(32)) * MIX
                    mixed = (mixed ^ mixed >> np.uint64(29)) * MIX
                    hashes[k] = mixed ^ mixed >> np.uint64(32)
            for k in range(count):
                weight, key = tile[0, k], hashes[k]
                if weight == 0:
                    continue
                slot = key & wrap
                while slots[slot] and keys[slots[slot] - 1] != key:
                    slot = (slot + np.uint64(1)) & wrap
                if slots[slot] == 0:
                    if found == len(cells):
                        return first + k, found
                    keys[found], cells[found, 0] = key, 0.0
                    for channel in range(1, 1 + channels):
                        cells[found, channel] = 0.0 if width else tile[channel, k]
                    found += 1
                    slots[slot] = found
                cell = np.uint64(slots[slot] - 1)
                cells[cell, 0] += weight
                if width:
                    for channel in range(1, 1 + channels):
                        cells[cell, channel] += weight * tile[channel, k]
        return stop, found

    return gather


@jit
def count_colors(pixels: Array, keep: Array, table: Array) -> None:
    """Add flat uint8 RGB pixels to a table of all 2^24 colours."""
    for k in range(len(pixels) // 3):
        color = pixels[3 * k] | pixels[3 * k + 1] << 8 | pixels[3 * k + 2] << 16
        table[np.uint64(color)] += keep[k] if len(keep) else 1


@jit
def finite_range(values: Array, keep: Array, largest: float) -> tuple[float, float]:
    """Clear `keep` for rows with a value that is NaN or not below `largest` in size.

    Return the range of the rows that remain.
    """
    low, high = np.inf, -np.inf
    for k in range(len(values)):
        for channel in range(values.shape[1]):
            if not abs(np.float64(values[k, channel])) < largest:
                keep[k] = 0
        if keep[k]:
            for channel in range(values.shape[1]):
                low, high = min(low, values[k, channel]), max(high, values[k, channel])
    return low, high
