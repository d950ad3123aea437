"""Count samples in bins: a dense grid for up to three channels, a hash table for any number."""

import numpy as np

from fcmseg.kernels.arithmetic import maximum, minimum
from fcmseg.kernels.compiler import inline, kernel
from fcmseg.kernels.passes import run_steps
from fcmseg.kernels.tiles import Tile
from fcmseg.kernels.views import View, address_of, on_stack, view_at

FINE_BITS = 5  # of a pixel's place within its bin
FINE = (1 << FINE_BITS) - 1
# A bin is one word: three sums of places, then the count. It is spilled before any overflows.
SPILL_BITS = 11
FIELD_BITS = FINE_BITS + SPILL_BITS
FIELD = (1 << FIELD_BITS) - 1
TURNS = 8  # neighbours in one bin would wait for each other, so parts of a tile take turns
STRETCH = 2048  # pixels that are worked on together, within the L1 cache
MIX = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, for Fibonacci hashing


@kernel
def count_grid(tile: Tile, start: int, stop: int, side_bits: int, grid: View, spills: View) -> int:
    """Add pixels to `grid`. The tile loads three channels, in units of 1 / 2^FINE_BITS of a bin.

    Full bins move to `spills`, as (bin, word); their number is returned. Integers add in any
    order to the same bits, and far sooner than floats when neighbours share a bin.
    """
    bins, words, spilled = on_stack(np.uint32, tile.length), on_stack(np.int64, tile.length), 0
    halves = view_at(address_of(words), np.int32, (2 * tile.length,))  # twice as many to a vector
    xs, ys, zs = tile.coordinates[0], tile.coordinates[1], tile.coordinates[2]
    weight, bits = tile.weight, side_bits & 15
    half, top = np.float32(0.5), np.float32((1 << bits + FINE_BITS) - 1)
    for first in range(start, stop, tile.length):
        run_steps(tile, first, stop)
        n = tile.n
        for k in range(n):
            x = np.int32(minimum(xs[k] + half, top))
            y = np.int32(minimum(ys[k] + half, top))
            z = np.int32(minimum(zs[k] + half, top))
            upper = np.int32(y >> FINE_BITS | np.int32(z >> FINE_BITS << bits))
            bins[k] = x >> FINE_BITS | np.int32(upper << bits)
            halves[2 * k] = x & FINE | (y & FINE) << FIELD_BITS
            halves[2 * k + 1] = z & FINE | np.int32(weight[k]) << FIELD_BITS
        for turn in range(n // TURNS):
            for part in range(TURNS):
                at = turn + part * (n // TURNS)
                index = bins[at]
                word = grid[index] + words[at]
                if word >> 3 * FIELD_BITS + SPILL_BITS:
                    spills[spilled, 0], spills[spilled, 1] = index, word
                    word, spilled = 0, spilled + 1
                grid[index] = word
    return spilled


@kernel
def read_grids(grids: View, bits: int, spills: View, means: View, counts: View) -> int:
    """Write the mean, in bins, and the count of each occupied bin; return their number.

    `spills` are in the order of their bins. `means` and `counts` have a row to spare.
    """
    found, spill, size = 0, 0, grids.shape[1]
    occupied = on_stack(np.uint8, STRETCH)
    words = view_at(address_of(occupied), np.uint64, (STRETCH // 8,))
    for first in range(0, size, STRETCH):
        for part in range(len(grids)):
            own = grids[part][first:]
            for k in range(STRETCH):
                occupied[k] = (own[k] != 0) | (occupied[k] if part else 0)
        for row in range(spill, len(spills)):
            if spills[row, 0] >= first + STRETCH:
                break
            occupied[spills[row, 0] - first] = 1
        for word in range(len(words)):
            for index in range(first + 8 * word, first + 8 * word + (8 if words[word] else 0)):
                if occupied[index - first]:
                    spill = _read_bin(
                        grids, spills, spill, index, bits, means[found], counts[found:]
                    )
                    found += counts[found] > 0
    return found


@inline
def _read_bin(
    grids: View, spills: View, spill: int, index: int, bits: int, mean: View, counts: View
) -> int:
    """Return the first spill of the later bins."""
    x = y = z = count = part = 0
    while part < len(grids) or (spill < len(spills) and spills[spill, 0] == index):
        if part < len(grids):
            word, part = grids[part, index], part + 1
        else:
            word, spill = spills[spill, 1], spill + 1
        x, y = x + (word & FIELD), y + (word >> FIELD_BITS & FIELD)
        z, count = z + (word >> 2 * FIELD_BITS & FIELD), count + (word >> 3 * FIELD_BITS)
    for channel in range(len(mean)):
        corner = index >> bits * channel & (1 << bits) - 1
        mean[channel] = corner + (x, y, z)[channel] / (count << FINE_BITS)
    counts[0] = count
    return spill


@kernel
def gather(
    tile: Tile, start: int, stop: int, width: float, slots: View, keys: View, bins: View, found: int
) -> tuple[int, int]:
    """Add samples to bins of `width`, or to their distinct values if that is 0.

    A row of `bins` is a weight, then the weighted sums, or the distinct value itself. Bins are
    told apart by a 64-bit hash. Stops when `bins` is full, and returns the sample that it reached
    and the bins in use.
    """
    values, channels, wrap = tile.coordinates, tile.dims, np.uint64(len(slots) - 1)
    hashes, corners = on_stack(np.uint64, tile.length), tile.spare[0]
    corner_bits = view_at(address_of(corners), np.uint64, (tile.length,))
    weights, per_width = tile.weight, 1 / width
    for first in range(start, stop, tile.length):
        run_steps(tile, first, stop)
        for channel in range(channels):
            xs = values[channel]
            for k in range(tile.n):
                corners[k] = np.floor(xs[k] * per_width) if width else xs[k]
            for k in range(tile.n):
                mixed = corner_bits[k] if corners[k] else np.uint64(0)  # -0 is 0
                mixed ^= hashes[k] if channel else MIX
                mixed = (mixed ^ mixed >> np.uint64(32)) * MIX
                mixed = (mixed ^ mixed >> np.uint64(29)) * MIX
                hashes[k] = mixed ^ mixed >> np.uint64(32)
        for k in range(tile.count):
            weight, key = weights[k], hashes[k]
            if weight == 0:
                continue
            slot = key & wrap
            while slots[slot] and keys[slots[slot] - 1] != key:
                slot = (slot + np.uint64(1)) & wrap
            if slots[slot] == 0:
                if found == len(bins):
                    return first + k, found
                keys[found], bins[found, 0] = key, 0.0
                for channel in range(channels):
                    bins[found, 1 + channel] = 0.0 if width else values[channel, k]
                found += 1
                slots[slot] = found
            row = bins[slots[slot] - 1]
            row[0] += weight
            for channel in range(channels if width else 0):
                row[1 + channel] += weight * values[channel, k]
    return stop, found


@inline
def _spaced(byte: int) -> int:
    """Spread pairs of bits six apart. Interleaved so, like colours share a cache line."""
    halves = (byte | byte << 8) & 0x00F00F
    return (halves | halves << 4) & 0x0C30C3


@kernel
def count_colors(
    pixels: View, weights: View, start: int, stop: int, table: View, spills: View
) -> tuple[int, int]:
    """Add flat uint8 RGB pixels to a table with a byte for each of the 2^24 colours.

    A full byte keeps 1 and passes the rest to `spills`, as (colour, count). Stops when those
    are full, and returns the pixel that it reached and the spills in use.
    """
    colors, amounts, spilled = on_stack(np.uint32, STRETCH), on_stack(np.uint32, STRETCH), 0
    for k in range(STRETCH):
        amounts[k] = 1
    for first in range(start, stop, STRETCH):
        if spilled + STRETCH > len(spills):
            return first, spilled
        source, shares, count = pixels[3 * first :], weights[first:], minimum(STRETCH, stop - first)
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


@kernel
def read_colors(table: View, words: View, colors: View, means: View, counts: View) -> None:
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


@kernel
def range_between(values: View, keep: View, below: float, above: float) -> tuple[float, float]:
    """Clear `keep` for rows with a value that is not between `below` and `above`, or is NaN.

    Return the range of the rows that remain.
    """
    low, high = np.inf, -np.inf
    for k in range(len(values)):
        for channel in range(values.shape[1]):
            if not below < np.float64(values[k, channel]) < above:
                keep[k] = 0
        if keep[k]:
            for channel in range(values.shape[1]):
                low, high = minimum(low, values[k, channel]), maximum(high, values[k, channel])
    return low, high


@kernel
def thin(
    values: View, keep: View, step: int, start: int, stop: int, rows: View, kept: View
) -> None:
    """Copy one of every `step` rows, at a place that no pattern of the image can follow."""
    channels = values.shape[1]
    for index in range(start, stop):
        mixed = np.uint64(index + 1) * MIX
        chance = (mixed ^ mixed >> np.uint64(32)) * MIX >> np.uint64(32)
        place = index * step + np.int64(chance * np.uint64(step) >> np.uint64(32))
        source, row = values[place], rows[index]
        if channels == 3:
            row[0], row[1], row[2] = source[0], source[1], source[2]
        else:
            for channel in range(channels):
                row[channel] = source[channel]
        if len(keep):
            kept[index] = keep[place]
