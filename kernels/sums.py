"""Steps that add a tile's pulls to the float64 sums, and turn finished sums into new centres.

A row of `sums` holds the objective, Σ pull, Σ pull * x, then a number for each of the method's
numbers of state.
"""

import numpy as np

from fcmseg.kernels.arithmetic import maximum
from fcmseg.kernels.compiler import inline
from fcmseg.kernels.tiles import Step, Tile, state_step, step
from fcmseg.kernels.views import View

OBJECTIVE, MASS, MOMENT = range(3)


@step
def add_three_channels(tile: Tile) -> None:
    real, gain = tile.real, tile.gain
    for channel in range(0, tile.dims - 2, 3):
        xs, ys = tile.coordinates[channel], tile.coordinates[channel + 1]
        zs = tile.coordinates[channel + 2]
        for i in range(len(tile.rows)):
            pull, mass, x, y, z = tile.rows[i], real(0), real(0), real(0), real(0)
            for k in range(tile.n):
                mass += pull[k]
                x += pull[k] * xs[k]
                y += pull[k] * ys[k]
                z += pull[k] * zs[k]
            moment = tile.sums[i][MOMENT + channel :]
            moment[0] += gain * x
            moment[1] += gain * y
            moment[2] += gain * z
            if channel == 0:
                tile.sums[i, MASS] += gain * mass


@step
def add_other_channels(tile: Tile) -> None:
    real, gain = tile.real, tile.gain
    for channel in range(tile.dims - tile.dims % 3, tile.dims):
        xs = tile.coordinates[channel]
        for i in range(len(tile.rows)):
            pull, mass, x = tile.rows[i], real(0), real(0)
            for k in range(tile.n):
                mass += pull[k]
                x += pull[k] * xs[k]
            tile.sums[i, MOMENT + channel] += gain * x
            if channel == 0:
                tile.sums[i, MASS] += gain * mass


def add_means(dims: int) -> tuple[Step, ...]:
    return (add_three_channels,) * (dims >= 3) + (add_other_channels,) * (dims % 3 > 0)


@inline
def move_center(prototype: View, sums: View, dims: int) -> float:
    """Move a centre to the mean that its sums give, and return how far that is."""
    square = 0.0
    for channel in range(dims):
        mean = sums[MOMENT + channel] / sums[MASS]
        square += (mean - prototype[channel]) * (mean - prototype[channel])
        prototype[channel] = mean
    return np.sqrt(square)


@state_step
def update_centers(tile: Tile) -> None:
    """Like every update, it leaves an empty class where it is, and raises the tile's `shift`."""
    for i in range(len(tile.prototypes)):
        if tile.sums[i, MASS] > 0:
            tile.shift = maximum(
                tile.shift, move_center(tile.prototypes[i], tile.sums[i], tile.dims)
            )
