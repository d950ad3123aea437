"""Count samples in cells: a dense grid for up to three channels, a hash table for any number."""

import functools

import numpy as np

from fcmseg.kernels.jit import Array, Step, jit, step
from fcmseg.kernels.tiles import fill, unchanged, workspace

GRID_BITS = 15
FINE_BITS = 5  # of a pixel's place within its cell
FINE = (1 << FINE_BITS) - 1
# A cell is one word: three sums of places, then the count. It is spilled before any overflows.
SPILL_BITS = 11
FIELD_BITS = FINE_BITS + SPILL_BITS
FIELD = (1 << FIELD_BITS) - 1
TURNS = 8
STRETCH = 2048
MIX = np.uint64(0x9E3779B97F4A7C15)


@functools.cache
def grid_counter(load: Step) -> Step:
    @jit
    def count_grid(
        data: Array, keep: Array, frame: Array, start: int, stop: int, grid: Array, spills: Array
    ) -> int:
        """Add pixels to `grid`; `frame` brings them to units of 1 / 2^FINE_BITS of a cell.

        Full cells move to `spills`, as (cell, word); their number is returned. Integers add in
        any order to the same bits, and far sooner than floats when neighbours share a cell.
        """
        tile, length = workspace(4, 7, np.float32)
        cells, words, spilled = np.empty(length, np.uint32), np.empty(length, np.int64), 0
        halves = words.view(np.int32)  # twice as many fit in a vector
        weight, xs, ys, zs = tile[0], tile[1], tile[2], tile[3]
        bits = GRID_BITS // frame.shape[1] & 15
        half, top = np.float32(0.5), np.float32((1 << bits + FINE_BITS) - 1)
        for first in range(start, stop, length):
            n = fill(load, unchanged, data, keep, frame, first, min(length, stop - first), tile)
            for k in range(n):
                x = np.int32(min(xs[k] + half, top))
                y = np.int32(min(ys[k] + half, top))
                z = np.int32(min(zs[k] + half, top))
                upper = np.int32(y >> FINE_BITS | np.int32(z >> FINE_BITS << bits))
                cells[k] = x >> FINE_BITS | np.int32(upper << bits)
                halves[2 * k] = x & FINE | (y & FINE) << FIELD_BITS
                halves[2 * k + 1] = z & FINE | np.int32(weight[k]) << FIELD_BITS
            # Neighbours in one cell would wait for each other, so parts of the tile take turns.
            for turn in range(n // TURNS):
                for part in range(TURNS):
                    at = np.uint64(turn + part * (n // TURNS))
                    cell = np.uint64(cells[at])
                    word = grid[cell] + words[at]
                    if word >> 3 * FIELD_BITS + SPILL_BITS:
                        spills[spilled, 0], spills[spilled, 1] = cell, word
                        word, spilled = 0, spilled + 1
                    grid[cell] = word
        return spilled

    return count_grid


@step
def _unpack(word: int, sums: Array) -> None:
    for field in range(4):
        sums[field] += word >> field * FIELD_BITS & FIELD


@jit
def read_grids(grids: Array, spills: Array, means: Array, counts: Array) -> int:
    """Write the mean, in cells, and the count of each occupied cell; return their number.

    `spills` are in the order of their cells.
    """
    channels, found, spill = means.shape[1], 0, 0
    bits, sums = GRID_BITS // channels, np.zeros(4, np.int64)
    for cell in range(1 << GRID_BITS):
        for part in range(len(grids)):
            if grids[part, cell]:
                _unpack(grids[part, cell], sums)
        while spill < len(spills) and spills[spill, 0] == cell:
            _unpack(spills[spill, 1], sums)
            spill += 1
        if sums[3]:
            for channel in range(channels):
                corner = cell >> bits * channel & (1 << bits) - 1
                means[found, channel] = corner + sums[channel] / (sums[3] << FINE_BITS)
            counts[found], found = sums[3], found + 1
            for field in range(4):
                sums[field] = 0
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


@step
def _spaced(byte: int) -> int:
    """Spread pairs of bits six apart. Interleaved so, like colours share a cache line."""
    halves = (byte | byte << 8) & 0x00F00F
    return (halves | halves << 4) & 0x0C30C3


@jit
def count_colors(
    pixels: Array, weights: Array, start: int, stop: int, table: Array, spills: Array
) -> tuple[int, int]:
    """Add flat uint8 RGB pixels to a table with a byte for each of the 2^24 colours.

    A full byte keeps 1 and passes the rest to `spills`, as (colour, count). Stops when those
    are full, and returns the pixel that it reached and the spills in use.
    """
    colors, amounts, spilled = np.empty(STRETCH, np.uint32), np.ones(STRETCH, np.uint32), 0
    for first in range(start, stop, STRETCH):
        if spilled + STRETCH > len(spills):
            return first, spilled
        source, shares, count = pixels[3 * first :], weights[first:], min(STRETCH, stop - first)
        for k in range(count):
            red, green, blue = source[3 * k], source[3 * k + 1], source[3 * k + 2]
            colors[k] = _spaced(red) | _spaced(green) << 2 | _spaced(blue) << 4
        for k in range(count if len(weights) else 0):
            amounts[k] = shares[k]
        for k in range(count, STRETCH):
            colors[k] = amounts[k] = 0
        for turn in range(STRETCH // TURNS):
            for part in range(TURNS):
                at = turn + part * (STRETCH // TURNS)
                color = colors[at]
                total = np.int64(table[color]) + amounts[at]
                if total > 255:
                    spills[spilled, 0], spills[spilled, 1] = color, total - 1
                    total, spilled = np.int64(1), spilled + 1
                table[color] = total
    return stop, spilled


@jit
def read_colors(table: Array, words: Array, colors: Array, means: Array, counts: Array) -> None:
    """List the colours in use; `words` is the table seen eight bytes at a time."""
    found = 0
    for word in range(len(words)):
        if words[word]:
            for color in range(8 * word, 8 * word + 8):
                if table[color]:
                    colors[found], counts[found] = color, table[color]
                    for channel in range(3):
                        bits = color >> 2 * channel
                        means[found, channel] = (
                            bits & 3 | bits >> 4 & 12 | bits >> 8 & 48 | bits >> 12 & 192
                        )
                    found += 1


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
