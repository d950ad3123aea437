"""Connected regions, by the runs of one label along each row; and absorbing the small ones.

A run is known by its start in the flat labels, and ends at the next one's.
"""

from typing import Any

import numpy as np

from fcmseg.kernels.arithmetic import maximum, minimum
from fcmseg.kernels.compiler import inline, kernel
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.kernels.views import View


@inline
def _root(parents: View, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@kernel
def number_runs(
    starts: View,
    classes: View,
    first_runs: View,
    depth: int,
    rows: int,
    columns: int,
    by_corners: bool,
    numbers: View,
) -> int:
    """Give each run its region's number, from 1 or 0 if it is left out. Return the count.

    `first_runs` has each row's first. Slices are joined within each `depth` of them.
    """
    parents, inset = numbers, 0 if by_corners else 1  # `numbers` serve as parents until the end
    for run in range(len(classes)):
        parents[run] = run
    for row in range(len(first_runs) - 1):
        y, z = row % rows, row // rows % depth
        for side in range(4 if z else 1):  # the row above, then three of the slice before
            other_y = y + side - 2 if side else y - 1
            if not 0 <= other_y < rows or (side % 2 and not by_corners):
                continue
            other = row - y + other_y - (rows if side else 0)
            shift, first, end = (row - other) * columns, first_runs[other], first_runs[other + 1]
            for run in range(first_runs[row], first_runs[row + 1]):
                left, right = starts[run] - shift + inset, starts[run + 1] - shift - inset
                while starts[first + 1] < left:
                    first += 1
                touching = first
                while touching < end and starts[touching] <= right:
                    if classes[touching] == classes[run]:
                        own, theirs = _root(parents, run), _root(parents, touching)
                        parents[maximum(own, theirs)] = minimum(own, theirs)
                    touching += 1
    count = 0
    for run in range(len(classes)):  # a parent comes before its children, so it has its number
        is_new = parents[run] == run and classes[run] != LEFT_OUT
        count += is_new
        numbers[run] = count if is_new else 0 if parents[run] == run else numbers[parents[run]]
    return count


@kernel
def measure(
    starts: View, numbers: View, first_runs: View, rows: int, columns: int,
    areas: View, sums: View, boxes: View,
) -> None:  # fmt: skip
    """Fill a row for each region, with its places as (slice, row, column)."""
    for row in range(len(first_runs) - 1):
        z, y = row // rows, row % rows
        for run in range(first_runs[row], first_runs[row + 1]):
            region, length = numbers[run], starts[run + 1] - starts[run]
            x = starts[run] - row * columns
            total, box = sums[region], boxes[region]
            if not areas[region]:
                box[0], box[1], box[2] = z, y, x
            areas[region] += length
            total[0] += z * length
            total[1] += y * length
            total[2] += (x + (length - 1) / 2) * length
            box[1], box[2] = minimum(box[1], y), minimum(box[2], x)
            box[3], box[4], box[5] = z + 1, maximum(box[4], y + 1), maximum(box[5], x + length)


@kernel
def mark_runs(starts: View, chosen: View, pixels: View) -> None:
    for index in range(len(chosen)):
        for pixel in range(starts[chosen[index]], starts[chosen[index] + 1]):
            pixels[pixel] = True


@kernel
def absorb(labels: View, waiting: View, across: bool, queue: View, tail: int) -> None:
    """Grow the labels of the first `tail` pixels of `queue` into the `waiting` ones, in place.

    They grow from slice to slice if `across`. `queue` has room for each waiting pixel too.
    """
    depth, rows, columns = labels.shape
    flat, todo, head = labels[0, 0], waiting[0, 0], 0  # a view's row runs on
    while head < tail:
        source, head = queue[head], head + 1
        line = source // columns
        z, x = line // rows if depth > 1 else 0, source - line * columns
        y, left, right = line - z * rows, maximum(0, x - 1), minimum(columns - 1, x + 1)
        for k in range(maximum(0, z - across), minimum(depth, z + across + 1)):
            for j in range(maximum(0, y - 1), minimum(rows, y + 2)):
                first = (k * rows + j) * columns
                if not (todo[first + left] | todo[first + x] | todo[first + right]):
                    continue
                for target in range(first + left, first + right + 1):
                    if todo[target]:
                        flat[target], todo[target] = flat[source], False
                        queue[tail] = target
                        tail += 1


@kernel
def add_runs(starts: View, numbers: View, values: View, sums: View) -> None:
    """Add up the rows of `values`, (pixels, channels), for each region."""
    for run in range(len(numbers)):
        for channel in range(values.shape[1] if numbers[run] else 0):
            total = 0.0
            for pixel in range(starts[run], starts[run + 1]):
                total += values[pixel, channel]
            sums[numbers[run], channel] += total


@kernel
def count_pairs(
    starts: View, numbers: View, first_runs: View, rows: int, columns: int, steps: View, pairs: View
) -> None:
    """For each region and step (slices, rows, columns): its pairs of pixels that far apart."""
    n_rows = len(first_runs) - 1
    for row in range(n_rows):
        for step in range(len(steps)):
            other = row + steps[step, 0] * rows + steps[step, 1]
            if not (0 <= row % rows + steps[step, 1] < rows and 0 <= other < n_rows):
                continue
            shift = (other - row) * columns + steps[step, 2]
            own, theirs = first_runs[row], first_runs[other]
            while own < first_runs[row + 1] and theirs < first_runs[other + 1]:
                end, their_end = starts[own + 1] + shift, starts[theirs + 1]
                if numbers[own] == numbers[theirs]:
                    begin = maximum(starts[own] + shift, starts[theirs])
                    pairs[numbers[own], step] += maximum(0, minimum(end, their_end) - begin)
                own, theirs = own + (end <= their_end), theirs + (end > their_end)


@kernel
def flood(
    order: View, heights: View, needed: View, neighbours: View, basins: View, parents: View
) -> None:
    """A watershed from the peaks down. Pixels are flat, have a border, and come highest first.

    `basins` gets each one's peak, by its place in `order` from 1. A peak that stands less than it
    `needed` above the way to a higher one joins that. `parents` is room for one more than `order`.
    """
    for place in range(1, len(order) + 1):
        pixel, highest = order[place - 1], place
        for k in range(len(neighbours)):
            earlier = basins[pixel + neighbours[k]]
            if 0 < earlier < highest:
                highest = earlier
        basins[pixel], parents[place] = place, highest
        for k in range(len(neighbours)):
            other: Any = np.int64(basins[pixel + neighbours[k]])
            if other:
                own, theirs = _root(parents, place), _root(parents, other)
                lower = maximum(own, theirs)
                if heights[lower - 1] - heights[place - 1] < needed[lower - 1]:
                    parents[lower] = minimum(own, theirs)
    for place in range(1, len(order) + 1):
        basins[order[place - 1]] = _root(parents, place)
