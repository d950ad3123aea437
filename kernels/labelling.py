"""Steps from distances or memberships to labels, and from memberships to arrays of them."""

import numpy as np

from fcmseg.kernels.arithmetic import maximum, minimum
from fcmseg.kernels.compiler import inline, kernel
from fcmseg.kernels.distances import LEAST, WHICH
from fcmseg.kernels.rules import TINY
from fcmseg.kernels.tiles import SPARE_ROWS, Tile, step, typed_by
from fcmseg.kernels.views import View

LEFT_OUT = 255


@step
def add_error(tile: Tile) -> None:
    """It follows `distances.nearest`."""
    weight, least, error = tile.weight, tile.spare[LEAST], tile.real(0)
    for k in range(tile.n):
        error += weight[k] * least[k]
    tile.error += error


@step
def largest(tile: Tile) -> None:
    """Take the coordinates for memberships, and pick the largest. A sample with none is out."""
    real, best, which = tile.real, tile.weight, tile.spare[WHICH]
    for i in range(len(tile.rows)):
        source, row, index = tile.coordinates[i], tile.rows[i], real(i)
        for k in range(tile.n):
            u = source[k]
            before, chosen = (best[k], which[k]) if i else (real(0), real(0))
            row[k], best[k], which[k] = (
                u,
                u if u > before else before,
                index if u > before else chosen,
            )


@inline
def _add_rows(rows: View, count: int, n: int, total: View) -> None:
    for i in range(count):
        row = rows[i]
        for k in range(n):
            total[k] = total[k] + row[k] if i else row[k]


@step
def pick_median(tile: Tile) -> None:
    """Like `pick_mean`, it keeps the earlier pick where all memberships are 0."""
    real, n, u = tile.real, tile.n, tile.rows
    total, running, which = tile.spare[0], tile.spare[1], tile.spare[WHICH]
    _add_rows(u, len(u), n, total)
    for k in range(n):
        running[k] = real(0)
        which[k] = real(0) if total[k] > real(0) else which[k]
    for i in range(len(u) - 1):
        row = u[i]
        for k in range(n):
            running[k] += row[k]
            which[k] += real(1) if running[k] < real(0.5) * total[k] else real(0)


@step
def pick_mean(tile: Tile) -> None:
    real, n, u = tile.real, tile.n, tile.rows
    total, mean, which = tile.spare[0], tile.spare[1], tile.spare[WHICH]
    _add_rows(u, len(u), n, total)
    for i in range(len(u)):
        row = u[i]
        for k in range(n):
            mean[k] = mean[k] + real(i) * (row[k] / total[k]) if i else real(0)
    for k in range(n):
        which[k] = np.rint(mean[k]) if total[k] > real(0) else which[k]


@step
def pick_owner(tile: Tile) -> None:
    which, owners = tile.spare[WHICH], tile.owners
    for k in range(tile.count):
        which[k] = owners[np.int32(which[k])]


@typed_by("out")
def write_labels(tile: Tile) -> None:
    real, weight, which, out = tile.real, tile.weight, tile.spare[WHICH], tile.out[0][tile.first :]
    for k in range(tile.count):
        chosen = which[k]
        out[k] = np.int32(chosen if weight[k] > real(0) else real(LEFT_OUT))


@typed_by("out")
def write_near_ties(tile: Tile) -> None:
    """Mark the samples whose label could change if each centre moved by the tile's `floor`.

    It follows `distances.nearest`, and keeps what that has found.
    """
    real, n, limit, count = tile.real, tile.n, tile.spare[1], tile.spare[SPARE_ROWS]
    least = tile.spare[LEAST]
    weight, gap, out = tile.weight, real(2 * tile.floor), tile.out[0][tile.first :]
    for k in range(n):
        distance = np.sqrt(least[k]) + gap
        limit[k], count[k] = distance * distance if weight[k] > real(0) else real(0), real(0)
    for i in range(len(tile.rows)):
        row = tile.rows[i]
        for k in range(n):
            count[k] += real(1) if row[k] < limit[k] else real(0)
    for k in range(tile.count):
        out[k] = count[k] > real(1)


@step
def merge_owners(tile: Tile) -> None:
    """Give each class its prototypes' largest membership (their fuzzy union), keeping the sum."""
    real, n, u, before, after = tile.real, tile.n, tile.rows, tile.spare[0], tile.spare[1]
    _add_rows(u, len(u), n, before)
    for i in range(len(u)):
        row, aside = u[i], tile.spare[SPARE_ROWS + i]
        for k in range(n):
            aside[k], row[k] = row[k], real(0)
    for i in range(len(u)):
        row, aside = u[tile.owners[i]], tile.spare[SPARE_ROWS + i]
        for k in range(n):
            row[k] = maximum(row[k], aside[k])
    _add_rows(u, len(u), n, after)
    for k in range(n):
        after[k] = maximum(minimum(before[k], real(1)) / (after[k] + real(TINY)), real(1))
    for i in range(len(u)):
        row = u[i]
        for k in range(n):
            row[k] *= after[k]


@step
def clear_left_out(tile: Tile) -> None:
    real, weight = tile.real, tile.weight
    for i in range(len(tile.rows)):
        row = tile.rows[i]
        for k in range(tile.n):
            row[k] = row[k] if weight[k] > real(0) else real(0)


@typed_by("out")
def write_memberships(tile: Tile) -> None:
    """Write to (samples, classes). Constant strides vectorise, so the usual ones have loops."""
    u, count, out, stride = tile.rows, tile.count, tile.out[tile.first], tile.out.shape[1]
    filled = minimum(len(u), stride)
    if filled == stride == 2:
        for k in range(count):
            out[2 * k], out[2 * k + 1] = u[0, k], u[1, k]
    elif filled == stride == 3:
        for k in range(count):
            out[3 * k], out[3 * k + 1], out[3 * k + 2] = u[0, k], u[1, k], u[2, k]
    elif filled == stride == 4:
        for k in range(count):
            out[4 * k], out[4 * k + 1] = u[0, k], u[1, k]
            out[4 * k + 2], out[4 * k + 3] = u[2, k], u[3, k]
    else:
        for i in range(filled):
            for k in range(count):
                out[stride * k + i] = u[i, k]


@typed_by("out")
def write_least(tile: Tile) -> None:
    """Write each sample's least distance to the last plane of `out`."""
    least = tile.out[len(tile.out) - 1][tile.first :]
    for i in range(len(tile.rows)):
        row = tile.rows[i]
        for k in range(tile.count):
            least[k] = minimum(least[k], row[k]) if i else row[k]


@typed_by("out")
def keep_owners_least(tile: Tile) -> None:
    for i in range(len(tile.rows)):
        row, plane = tile.rows[i], tile.out[tile.owners[i]][tile.first :]
        for k in range(tile.count):
            plane[k] = minimum(plane[k], row[k])


@typed_by("out")
def add_to_owners(tile: Tile) -> None:
    for i in range(len(tile.rows)):
        row, plane = tile.rows[i], tile.out[tile.owners[i]][tile.first :]
        for k in range(tile.count):
            plane[k] += row[k]


@kernel
def count_labels(labels: View, areas: View) -> None:
    for first in range(0, len(labels), 8192):  # few enough for a count of 16 bits
        part = labels[first : first + 8192]
        for i in range(len(areas)):
            area, label = np.uint16(0), np.uint8(i)
            for k in range(len(part)):
                area = np.uint16(area + (part[k] == label))
            areas[i] += area


@kernel
def runner_up_ratio(u: View, start: int, stop: int, out: View) -> None:
    """Write the second largest membership of each sample over its largest; 0 if it has none."""
    for k in range(start, stop):
        first = second = np.float32(0)
        for i in range(u.shape[1]):
            second, first = maximum(second, minimum(first, u[k, i])), maximum(first, u[k, i])
        out[k] = second / first if first > 0 else 0
