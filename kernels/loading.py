"""Steps that bring samples into a tile, as (value - offset) * scale, and out of it again."""

from typing import Any

import numpy as np

from fcmseg.kernels.arithmetic import minimum
from fcmseg.kernels.passes import Reading
from fcmseg.kernels.tiles import Step, Tile, step, typed_by
from fcmseg.kernels.views import Array, on_stack

ALL = np.empty(0, np.uint8)  # as weights or as a mask: every sample counts once


def of_rows(
    values: Array, weights: Array, offset: Array | float, scale: Array | float,
    dims: int, real: Any, convert: tuple[Step, ...] = (),
) -> Reading:  # fmt: skip
    """How to read (samples, channels). Weights of uint8 are a mask."""
    channels = values.shape[1]
    scaling = np.empty((2, channels))
    scaling[0], scaling[1] = offset, scale
    steps: tuple[Step, ...] = ({1: load_grey, 3: load_rgb}.get(channels, load_bands),)
    if len(weights):
        steps += (load_weights, hide_masked) if weights.dtype == np.uint8 else (load_weights,)
    return Reading((*steps, pad, *convert), len(values), values, weights, scaling, dims, real)


def of_planes(planes: Array, weights: Array) -> Reading:
    """How to read coordinates of (dims, samples)."""
    steps = (load_planes, load_weights, pad) if len(weights) else (load_planes, pad)
    scaling = np.empty((2, len(planes)))
    return Reading(steps, planes.shape[1], planes, weights, scaling, len(planes), planes.dtype.type)


@typed_by("values")
def load_rgb(tile: Tile) -> None:
    source, scaling, wide = tile.values[tile.first], tile.scaling, tile.wide
    red, green, blue = tile.coordinates[0], tile.coordinates[1], tile.coordinates[2]
    red_0, green_0, blue_0 = wide(scaling[0, 0]), wide(scaling[0, 1]), wide(scaling[0, 2])
    red_1, green_1, blue_1 = wide(scaling[1, 0]), wide(scaling[1, 1]), wide(scaling[1, 2])
    for k in range(tile.count):
        red[k] = (wide(source[3 * k]) - red_0) * red_1
        green[k] = (wide(source[3 * k + 1]) - green_0) * green_1
        blue[k] = (wide(source[3 * k + 2]) - blue_0) * blue_1


@typed_by("values")
def load_grey(tile: Tile) -> None:
    source, grey, wide = tile.values[tile.first], tile.coordinates[0], tile.wide
    offset, scale = wide(tile.scaling[0, 0]), wide(tile.scaling[1, 0])
    for k in range(tile.count):
        grey[k] = (wide(source[k]) - offset) * scale


@typed_by("values")
def load_bands(tile: Tile) -> None:
    """Only a constant stride vectorises, so bands are first copied into a row, two at a time."""
    channels, wide, source = tile.values.shape[1], tile.wide, tile.values[tile.first]
    pairs = on_stack(source.dtype, 2 * tile.length)
    for pair in range(0, channels, 2):
        first = minimum(pair, channels - 2)
        own, scaling = source[first:], tile.scaling
        for k in range(tile.count):
            pairs[2 * k], pairs[2 * k + 1] = own[channels * k], own[channels * k + 1]
        xs, ys = tile.coordinates[first], tile.coordinates[first + 1]
        x_0, y_0 = wide(scaling[0, first]), wide(scaling[0, first + 1])
        x_1, y_1 = wide(scaling[1, first]), wide(scaling[1, first + 1])
        for k in range(tile.count):
            xs[k], ys[k] = (wide(pairs[2 * k]) - x_0) * x_1, (wide(pairs[2 * k + 1]) - y_0) * y_1


@typed_by("values")
def load_planes(tile: Tile) -> None:
    """Copy coordinates that `write_planes` has worked out."""
    for channel in range(len(tile.values)):
        source, row = tile.values[channel][tile.first :], tile.coordinates[channel]
        for k in range(tile.count):
            row[k] = source[k]


@typed_by("weights")
def load_weights(tile: Tile) -> None:
    source, weight = tile.weights[tile.first :], tile.weight
    for k in range(tile.count):
        weight[k] = source[k]


@step
def hide_masked(tile: Tile) -> None:
    """A masked value may be NaN, or lie outside a histogram; a weight of 0 cancels neither."""
    real, weight = tile.real, tile.weight
    for channel in range(tile.scaling.shape[1]):
        row = tile.coordinates[channel]
        for k in range(tile.count):
            row[k] = row[k] if weight[k] > real(0) else real(0)


@step
def pad(tile: Tile) -> None:
    """Weigh the samples alike if they have no weights, and fill up with weightless ones."""
    weight, count, n = tile.weight, tile.count, tile.n
    if len(tile.weights) == 0 and weight[count - 1] != 1:  # else they are there from the last tile
        for k in range(count):
            weight[k] = 1
    for k in range(count, n):
        weight[k] = 0
    for channel in range(len(tile.coordinates)):
        row = tile.coordinates[channel]
        for k in range(count, n):
            row[k] = 0


@typed_by("out")
def write_planes(tile: Tile) -> None:
    for channel in range(len(tile.out)):
        source, plane = tile.coordinates[channel], tile.out[channel][tile.first :]
        for k in range(tile.count):
            plane[k] = source[k]
