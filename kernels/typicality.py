"""The steps of the possibilistic methods. Each prototype's state is one number, η or a scale."""

import numpy as np

from fcmseg.kernels.arithmetic import maximum, minimum
from fcmseg.kernels.powers import power
from fcmseg.kernels.sums import MASS, MOMENT, OBJECTIVE, move_center
from fcmseg.kernels.tiles import SPARE_ROWS, Tile, state_step, step

LEAST_ETA = 1e-8  # a class can shrink onto one sample; below this, rounding would keep it moving
LARGEST_RATIO = 1e18  # of a distance to η; beyond it, the square of a typicality would underflow


@step
def divide_by_eta(tile: Tile) -> None:
    for i in range(len(tile.rows)):
        factor, row = tile.real(1 / tile.prototypes[i, tile.dims]), tile.rows[i]
        for k in range(tile.n):
            row[k] *= factor


@step
def possibilistic(tile: Tile) -> None:
    """Krishnapuram and Keller's rule, on distances already divided by η."""
    real, bare, weight = tile.real, tile.bare, tile.weight
    m, exponent = real(tile.m), real(1 / (tile.m - 1))
    for i in range(len(tile.rows)):
        row, objective = tile.rows[i], real(0)
        for k in range(tile.n):
            ratio = row[k]
            odds = power(ratio, exponent)
            odds = odds if ratio > real(0) else real(0)
            u = real(1) / (real(1) + odds)
            # u^(m-1), by a route that stays exact where the odds overflow
            far = ratio > real(1)
            part = power(odds * u if far else u, m - real(1)) / (ratio if far else real(1))
            objective += weight[k] * part * ratio
            row[k] = u if bare else weight[k] * part * u
        tile.sums[i, OBJECTIVE] += objective * tile.prototypes[i, tile.dims]


@step
def possibilistic_at_2(tile: Tile) -> None:
    """The same at m = 2, where no power is needed."""
    real, bare, weight = tile.real, tile.bare, tile.weight
    for i in range(len(tile.rows)):
        row, objective = tile.rows[i], real(0)
        for k in range(tile.n):
            ratio = minimum(row[k], real(LARGEST_RATIO))
            u = real(1) / (real(1) + ratio)
            objective += weight[k] * u * ratio
            row[k] = u if bare else weight[k] * u * u
        tile.sums[i, OBJECTIVE] += objective * tile.prototypes[i, tile.dims]


@step
def add_spreads(tile: Tile) -> None:
    """Add Σ pull * d, from which η follows."""
    real, dims = tile.real, tile.dims
    for i in range(len(tile.rows)):
        pull = tile.rows[i]
        for channel in range(dims):
            xs, x, total = tile.coordinates[channel], real(tile.prototypes[i, channel]), real(0)
            for k in range(tile.n):
                total += pull[k] * (xs[k] - x) * (xs[k] - x)
            tile.sums[i, MOMENT + dims] += tile.gain * total


@state_step
def update_centers_and_eta(tile: Tile) -> None:
    dims = tile.dims
    for i in range(len(tile.prototypes)):
        prototype, sums = tile.prototypes[i], tile.sums[i]
        if sums[MASS] > 0:
            eta = maximum(sums[MOMENT + dims] / sums[MASS], LEAST_ETA)
            change = abs(np.sqrt(eta) - np.sqrt(prototype[dims]))
            prototype[dims] = eta
            tile.shift = maximum(maximum(tile.shift, change), move_center(prototype, sums, dims))


@step
def keep_typicalities(tile: Tile) -> None:
    """PFCM, before FCM's rule: put the pulls of the squared typicalities aside."""
    real, weight = tile.real, tile.weight
    for i in range(len(tile.rows)):
        row, aside, objective = tile.rows[i], tile.spare[SPARE_ROWS + i], real(0)
        per_eta = real(1 / tile.prototypes[i, tile.dims])
        for k in range(tile.n):
            typicality = real(1) / (real(1) + row[k] * per_eta)
            objective += weight[k] * typicality * row[k]
            aside[k] = weight[k] * typicality * typicality
        tile.sums[i, OBJECTIVE] += objective


@step
def add_typicalities(tile: Tile) -> None:
    """PFCM, after FCM's rule: add those pulls to FCM's."""
    gain = tile.real(tile.gain)
    for i in range(0 if tile.bare else len(tile.rows)):
        row, aside = tile.rows[i], tile.spare[SPARE_ROWS + i]
        for k in range(tile.n):
            row[k] = row[k] * gain + aside[k]
    tile.gain = 1.0


@step
def inverse_power(tile: Tile) -> None:
    """Lee's rule and PCM1: u = (scale / d)^(1/(m-1)). The objective's column gets Σ w u."""
    real, bare, weight = tile.real, tile.bare, tile.weight
    exponent, floor = real(1 / (tile.m - 1)), real(tile.floor)
    for i in range(len(tile.rows)):
        row, scale, total = tile.rows[i], real(tile.prototypes[i, tile.dims]), real(0)
        for k in range(tile.n):
            ratio = scale / maximum(row[k], floor)
            ratio = ratio if weight[k] > real(0) else real(1)
            u = power(ratio, exponent)
            total += weight[k] * u
            row[k] = u if bare else weight[k] * u * ratio
        tile.sums[i, OBJECTIVE] += total


@step
def closest_sample(tile: Tile) -> None:
    """Keep 1 / d of each prototype's closest sample in the objective's column."""
    real, weight, closeness, floor = tile.real, tile.weight, tile.spare[0], tile.real(tile.floor)
    for i in range(len(tile.rows)):
        row, half = tile.rows[i], tile.n
        for k in range(half):
            closeness[k] = real(1) / maximum(row[k], floor) if weight[k] > real(0) else real(0)
        while half % 2 == 0:  # folding vectorises; a running maximum of floats does not
            half //= 2
            upper = closeness[half:]
            for k in range(half):
                closeness[k] = maximum(closeness[k], upper[k])
        for k in range(half):
            tile.sums[i, OBJECTIVE] = maximum(tile.sums[i, OBJECTIVE], np.float64(closeness[k]))
