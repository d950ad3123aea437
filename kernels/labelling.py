"""From samples and finished classes to labels and memberships.

`owners` gives the class that each row of `classes` belongs to; several rows may share one.
"""

import functools
from typing import Any

import numpy as np

from fcmseg.kernels.distances import nearest
from fcmseg.kernels.jit import Array, Step, jit, step
from fcmseg.kernels.rules import SPARE_ROWS, TINY
from fcmseg.kernels.sweep import sweep_space
from fcmseg.kernels.tiles import fill, workspace

LEFT_OUT = 255


@step
def unused(
    rows: Array, weights: Array, n: int, scales: Array, tuning: Array,
    spare: Array, sums: Array, bare: bool,
) -> float:  # fmt: skip
    """The rule for `pick_max`: the largest membership is always that of the least distance."""
    return 1.0


@step
def pick_max(u: Array, n: int, which: Array, spare: Array) -> None:
    """`which` already holds the nearest class."""


@step
def _add_rows(u: Array, n: int, total: Array) -> None:
    for i in range(len(u)):
        row = u[i]
        for k in range(n):
            total[k] = total[k] + row[k] if i else row[k]


@step
def pick_median(u: Array, n: int, which: Array, spare: Array) -> None:
    real, total, running = u.dtype.type, spare[0], spare[1]
    _add_rows(u, n, total)
    for k in range(n):
        running[k] = real(0)
        which[k] = real(0) if total[k] > real(0) else which[k]
    for i in range(len(u) - 1):
        row = u[i]
        for k in range(n):
            running[k] += row[k]
            which[k] += real(1) if running[k] < real(0.5) * total[k] else real(0)


@step
def pick_mean(u: Array, n: int, which: Array, spare: Array) -> None:
    real, total, mean = u.dtype.type, spare[0], spare[1]
    _add_rows(u, n, total)
    for i in range(len(u)):
        row = u[i]
        for k in range(n):
            mean[k] = mean[k] + real(i) * (row[k] / total[k]) if i else real(0)
    for k in range(n):
        which[k] = np.rint(mean[k]) if total[k] > real(0) else which[k]


@functools.cache
def labeller(load: Step, convert: Step, measure: Step, rule: Step, pick: Step, real: Any) -> Step:
    @jit
    def label(
        data: Array, weights: Array, frame: Array, start: int, stop: int,
        classes: Array, dims: int, tuning: Array, owners: Array, labels: Array,
    ) -> float:  # fmt: skip
        """Write labels, and return Σ w * least distance."""
        tile, rows, spare, length = sweep_space(frame, dims, len(classes), real)
        weight, least, which = tile[0], spare[0], spare[SPARE_ROWS - 1]
        ignored = np.zeros((len(classes), 1))
        renamed, total = False, 0.0
        for i in range(len(owners)):
            renamed |= owners[i] != i
        for first in range(start, stop, length):
            count = min(length, stop - first)
            n = fill(load, convert, data, weights, frame, first, count, tile)
            measure(tile, n, classes, dims, rows, spare)
            nearest(rows, n, least, which)
            error = real(0)
            for k in range(n):
                error += weight[k] * least[k]
            total += error
            rule(rows, weight, n, classes[:, dims], tuning, spare, ignored, True)
            pick(rows, n, which, spare)
            if renamed:
                for k in range(count):
                    which[k] = owners[np.uint32(which[k])]
            out = labels[first:]
            for k in range(count):
                chosen = which[k]
                out[k] = np.int32(chosen if weight[k] > real(0) else real(LEFT_OUT))
        return total

    return label


@step
def _merge(u: Array, n: int, owners: Array, merged: Array, before: Array, after: Array) -> None:
    """Give each class the largest membership of its rows (their fuzzy union), keeping the sum."""
    real = u.dtype.type
    for i in range(len(merged)):
        row = merged[i]
        for k in range(n):
            row[k] = real(0)
    for i in range(len(u)):
        source, row = u[i], merged[owners[i]]
        for k in range(n):
            row[k] = max(row[k], source[k])
    _add_rows(u, n, before)
    _add_rows(merged, n, after)
    for k in range(n):
        after[k] = min(before[k], real(1)) / (after[k] + real(TINY))
    for i in range(len(merged)):
        row = merged[i]
        for k in range(n):
            row[k] *= max(after[k], real(1))


@step
def interleave(rows: Array, count: int, stride: int, out: Array) -> None:
    """Write planar `rows` as samples of `stride` numbers. Constant strides vectorise."""
    if len(rows) == stride == 2:
        for k in range(count):
            out[2 * k], out[2 * k + 1] = rows[0, k], rows[1, k]
    elif len(rows) == stride == 3:
        for k in range(count):
            out[3 * k], out[3 * k + 1], out[3 * k + 2] = rows[0, k], rows[1, k], rows[2, k]
    elif len(rows) == stride == 4:
        for k in range(count):
            out[4 * k], out[4 * k + 1] = rows[0, k], rows[1, k]
            out[4 * k + 2], out[4 * k + 3] = rows[2, k], rows[3, k]
    else:
        for i in range(len(rows)):
            row, column = rows[i], out[i:]
            for k in range(count):
                column[np.uint64(stride * k)] = row[k]


@functools.cache
def grader(load: Step, convert: Step, measure: Step, rule: Step, real: Any) -> Step:
    @jit
    def grade(
        data: Array, weights: Array, frame: Array, start: int, stop: int,
        classes: Array, dims: int, tuning: Array, owners: Array, stride: int, out: Array,
    ) -> None:  # fmt: skip
        """Write memberships to the flat, zeroed `out`, `stride` numbers for each sample."""
        tile, rows, spare, length = sweep_space(frame, dims, len(classes), real)
        weight, ignored = tile[0], np.zeros((len(classes), 1))
        renamed, n_owners = False, 0
        for i in range(len(owners)):
            renamed, n_owners = renamed | (owners[i] != i), max(n_owners, owners[i] + 1)
        result = spare[SPARE_ROWS : SPARE_ROWS + n_owners] if renamed else rows
        for first in range(start, stop, length):
            count = min(length, stop - first)
            n = fill(load, convert, data, weights, frame, first, count, tile)
            measure(tile, n, classes, dims, rows, spare)
            rule(rows, weight, n, classes[:, dims], tuning, spare, ignored, True)
            if renamed:
                _merge(rows, n, owners, result, spare[0], spare[1])
            if len(weights):
                for i in range(len(result)):
                    row = result[i]
                    for k in range(n):
                        row[k] = row[k] if weight[k] > real(0) else real(0)
            interleave(result, count, stride, out[stride * first :])

    return grade


@step
def least_of(row: Array, count: int, out: Array) -> None:
    for k in range(count):
        out[k] = min(out[k], row[k])


@step
def sum_of(row: Array, count: int, out: Array) -> None:
    for k in range(count):
        out[k] += row[k]


@functools.cache
def pooler(load: Step, convert: Step, measure: Step, rule: Step, fold: Step) -> Step:
    @jit
    def pool(
        data: Array, weights: Array, frame: Array, start: int, stop: int,
        classes: Array, dims: int, tuning: Array, owners: Array, closest: Array, out: Array,
    ) -> None:  # fmt: skip
        """Fold each row's distances, or its memberships, into its owner's plane of `out`.

        `closest` gets each sample's least distance.
        """
        tile, rows, spare, length = sweep_space(frame, dims, len(classes), np.float32)
        ignored = np.zeros((len(classes), 1))
        for first in range(start, stop, length):
            count = min(length, stop - first)
            n = fill(load, convert, data, weights, frame, first, count, tile)
            measure(tile, n, classes, dims, rows, spare)
            least = closest[first:]
            for k in range(count):
                least[k] = np.inf
            for i in range(len(classes)):
                least_of(rows[i], count, least)
            rule(rows, tile[0], n, classes[:, dims], tuning, spare, ignored, True)
            for i in range(len(classes)):
                fold(rows[i], count, out[owners[i], first:])

    return pool


@functools.cache
def picker(pick: Step) -> Step:
    @jit
    def pick_labels(u: Array, labels: Array) -> None:
        """Label samples by their planar memberships; those that have none are left out."""
        memory, length = workspace(len(u) + SPARE_ROWS, len(u) + SPARE_ROWS, np.float32)
        rows, spare = memory[: len(u)], memory[len(u) :]
        least, which = spare[0], spare[SPARE_ROWS - 1]
        for first in range(0, len(labels), length):
            count, out = min(length, len(labels) - first), labels[first:]
            for i in range(len(u)):
                source, row = u[i, first:], rows[i]
                for k in range(count):
                    row[k] = -source[k]
            nearest(rows, count, least, which)
            for k in range(count):
                out[k] = 0 if least[k] < 0 else LEFT_OUT
            for i in range(len(u)):
                row = rows[i]
                for k in range(count):
                    row[k] = -row[k]
            pick(rows, count, which, spare)
            for k in range(count):
                out[k] |= np.int32(which[k])

    return pick_labels


@jit
def count_labels(labels: Array, areas: Array) -> None:
    for first in range(0, len(labels), 8192):
        part = labels[first : first + 8192]
        for i in range(len(areas)):
            area, label = np.uint16(0), np.uint8(i)
            for k in range(len(part)):
                area = np.uint16(area + (part[k] == label))
            areas[i] += area


@jit
def doubt(u: Array, start: int, stop: int, out: Array) -> None:
    """Write the second largest membership of each sample over its largest; 0 if it has none."""
    for k in range(start, stop):
        largest = second = np.float32(0)
        for i in range(u.shape[1]):
            second, largest = max(second, min(largest, u[k, i])), max(largest, u[k, i])
        out[k] = second / largest if largest > 0 else 0
