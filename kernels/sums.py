"""Add a tile's pulls to the float64 sums, and turn finished sums into new classes.

A row of `sums` holds the objective, Σ pull, Σ pull * x, then what the method adds.
"""

import numpy as np

from fcmseg.kernels.jit import Array, allocating_step, step
from fcmseg.kernels.rules import TINY

MASS, MOMENT = 1, 2
WORST_CONDITION = 1e6
LEAST_ETA = 1e-8  # a class can shrink onto one sample; below this, rounding would keep it moving


@step
def add_means(
    tile: Array, pulls: Array, n: int, gain: float, classes: Array, dims: int, sums: Array
) -> None:
    real = tile.dtype.type
    unrolled = dims - dims % 3
    for channel in range(0, unrolled, 3):
        xs, ys, zs = tile[1 + channel], tile[2 + channel], tile[3 + channel]
        for i in range(len(pulls)):
            pull, mass, x, y, z = pulls[i], real(0), real(0), real(0), real(0)
            for k in range(n):
                mass += pull[k]
                x += pull[k] * xs[k]
                y += pull[k] * ys[k]
                z += pull[k] * zs[k]
            moment = sums[i, MOMENT + channel :]
            moment[0] += gain * x
            moment[1] += gain * y
            moment[2] += gain * z
            if channel == 0:
                sums[i, MASS] += gain * mass
    for channel in range(unrolled, dims):
        xs = tile[1 + channel]
        for i in range(len(pulls)):
            pull, mass, x = pulls[i], real(0), real(0)
            for k in range(n):
                mass += pull[k]
                x += pull[k] * xs[k]
            sums[i, MOMENT + channel] += gain * x
            if channel == 0:
                sums[i, MASS] += gain * mass


@step
def _product(tile: Array, pull: Array, n: int, center: Array, a: int, b: int) -> float:
    real, xs, ys = tile.dtype.type, tile[1 + a], tile[1 + b]
    x, y, total = real(center[a]), real(center[b]), real(0)
    for k in range(n):
        total += pull[k] * (xs[k] - x) * (ys[k] - y)
    return float(total)


@step
def add_spreads(
    tile: Array, pulls: Array, n: int, gain: float, classes: Array, dims: int, sums: Array
) -> None:
    """The means, and Σ pull * d."""
    add_means(tile, pulls, n, gain, classes, dims, sums)
    for i in range(len(pulls)):
        for a in range(dims):
            sums[i, MOMENT + dims] += gain * _product(tile, pulls[i], n, classes[i], a, a)


@step
def add_scatters(
    tile: Array, pulls: Array, n: int, gain: float, classes: Array, dims: int, sums: Array
) -> None:
    """The means, and the lower triangle of each class's scatter about its present centre."""
    add_means(tile, pulls, n, gain, classes, dims, sums)
    for i in range(len(pulls)):
        for a in range(dims):
            for b in range(a + 1):
                product = _product(tile, pulls[i], n, classes[i], a, b)
                sums[i, MOMENT + dims * (1 + a) + b] += gain * product


# Each update rewrites one class from its sums, and returns how far that moved it.


@step
def update_center(state: Array, sums: Array, dims: int) -> float:
    shift = 0.0
    for channel in range(dims):
        mean = sums[MOMENT + channel] / sums[MASS]
        shift += (mean - state[channel]) * (mean - state[channel])
        state[channel] = mean
    return float(np.sqrt(shift))


@step
def update_scale(state: Array, sums: Array, dims: int) -> float:
    eta = max(sums[MOMENT + dims] / sums[MASS], LEAST_ETA)
    shift = abs(np.sqrt(eta) - np.sqrt(state[dims]))
    state[dims] = eta
    return float(max(shift, update_center(state, sums, dims)))


@allocating_step
def update_shape(state: Array, sums: Array, dims: int) -> float:
    covariance = np.empty((dims, dims))
    for a in range(dims):
        for b in range(a + 1):
            moved = (sums[MOMENT + a] / sums[MASS] - state[a]) * (
                sums[MOMENT + b] / sums[MASS] - state[b]
            )
            scatter = sums[MOMENT + dims * (1 + a) + b] / sums[MASS]
            covariance[a, b] = covariance[b, a] = scatter - moved
    variances, axes = np.linalg.eigh(covariance)
    widest, log_volume = max(variances[-1], TINY), 0.0
    for axis in range(dims):
        variances[axis] = max(variances[axis], widest / WORST_CONDITION)
        log_volume += np.log(variances[axis]) / dims
    for axis in range(dims):
        variances[axis] = np.sqrt(np.exp(log_volume) / variances[axis])
    change = size = 0.0
    for a in range(dims):
        for b in range(dims):
            entry = 0.0
            for axis in range(dims):
                entry += axes[a, axis] * variances[axis] * axes[b, axis]
            change += (entry - state[dims * (1 + a) + b]) ** 2
            size += entry**2
            state[dims * (1 + a) + b] = entry
    return float(max(np.sqrt(np.exp(log_volume) * change / size), update_center(state, sums, dims)))
