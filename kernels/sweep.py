"""One fused pass over samples: load, distances, the method's rule, weighted sums."""

import functools
from typing import Any

from fcmseg.kernels.jit import Array, Step, allocating_step, jit, step
from fcmseg.kernels.rules import SPARE_ROWS
from fcmseg.kernels.tiles import fill, tile_rows, workspace


@allocating_step
def sweep_space(
    frame: Array, dims: int, n_classes: int, real: Any
) -> tuple[Array, Array, Array, int]:
    """Return a tile, a row for each class, spare rows, and the samples that they take."""
    rows = tile_rows(frame, dims)
    memory, length = workspace(rows + 2 * n_classes + SPARE_ROWS, rows + n_classes + 1, real)
    return memory[:rows], memory[rows : rows + n_classes], memory[rows + n_classes :], length


@step
def sweep_span(
    load: Step, convert: Step, measure: Step, rule: Step, add: Step,
    data: Array, weights: Array, frame: Array, start: int, stop: int,
    classes: Array, dims: int, tuning: Array, space: tuple[Array, Array, Array, int], sums: Array,
) -> None:  # fmt: skip
    tile, rows, spare, length = space
    for first in range(start, stop, length):
        n = fill(load, convert, data, weights, frame, first, min(length, stop - first), tile)
        measure(tile, n, classes, dims, rows, spare)
        gain = rule(rows, tile[0], n, classes[:, dims], tuning, spare, sums, False)
        add(tile, rows, n, gain, classes, dims, sums)


@functools.cache
def sweeper(load: Step, convert: Step, measure: Step, rule: Step, add: Step, real: Any) -> Step:
    @jit
    def sweep(
        data: Array, weights: Array, frame: Array, start: int, stop: int,
        classes: Array, dims: int, tuning: Array, sums: Array,
    ) -> None:  # fmt: skip
        space = sweep_space(frame, dims, len(classes), real)
        sweep_span(
            load, convert, measure, rule, add,
            data, weights, frame, start, stop, classes, dims, tuning, space, sums,
        )  # fmt: skip

    return sweep
