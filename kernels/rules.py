"""The rules of hard and fuzzy c-means, as steps for any precision and dimension.

A rule overwrites the squared distances in a tile's `rows`. It writes the memberships u if the tile
is `bare`, and otherwise each sample's pull on each centre, w * u^m, divided by the tile's `gain`.
It adds the tile's share of the objective to `sums[:, OBJECTIVE]`.
"""

import numpy as np

from fcmseg.kernels.arithmetic import minimum
from fcmseg.kernels.distances import LEAST, WHICH
from fcmseg.kernels.powers import exp2, log2, power
from fcmseg.kernels.sums import OBJECTIVE
from fcmseg.kernels.tiles import Step, Tile, step

TINY = 1e-30  # keeps 1 / d finite for a sample on a centre
STRONGEST = 60  # log2 of a pull that outweighs all others, and whose sums are still finite


@step
def hard(tile: Tile) -> None:
    """It follows `distances.nearest`."""
    real, n, bare = tile.real, tile.n, tile.bare
    weight, least, which = tile.weight, tile.spare[LEAST], tile.spare[WHICH]
    objective = real(0)
    for k in range(n):
        objective += weight[k] * least[k]
    tile.sums[0, OBJECTIVE] += objective
    for i in range(len(tile.rows)):
        row, index = tile.rows[i], real(i)
        for k in range(n):
            u = real(1) if which[k] == index else real(0)
            row[k] = u if bare else u * weight[k]


@step
def fuzzy_at_2(tile: Tile) -> None:
    """FCM at m = 2, where no power is needed."""
    real, n, bare, weight, total = tile.real, tile.n, tile.bare, tile.weight, tile.spare[0]
    for i in range(len(tile.rows)):
        row = tile.rows[i]
        for k in range(n):
            closeness = real(1) / (row[k] + real(TINY))
            row[k] = closeness
            total[k] = total[k] + closeness if i else closeness
    objective = real(0)
    for k in range(n):
        inverse = real(1) / total[k]
        total[k] = inverse
        objective += weight[k] * inverse
    tile.sums[0, OBJECTIVE] += objective
    for i in range(len(tile.rows)):
        row = tile.rows[i]
        for k in range(n):
            u = row[k] * total[k]
            row[k] = u if bare else u * u * weight[k]
    tile.gain = 1.0


@step
def fuzzy_at_any_m(tile: Tile) -> None:
    """FCM at any m.

    Distances are divided by each sample's least, so that m near 1 cannot overflow, and the pulls
    are multiplied by c^m, so that a large m cannot underflow.
    """
    real, n, bare, weight, rows = tile.real, tile.n, tile.bare, tile.weight, tile.rows
    least, total = tile.spare[0], tile.spare[1]
    m, exponent = real(tile.m), real(1 / (tile.m - 1))
    row = rows[0]
    for k in range(n):
        least[k], total[k] = row[k], real(0)
    for i in range(1, len(rows)):
        row = rows[i]
        for k in range(n):
            least[k] = minimum(least[k], row[k])
    for i in range(len(rows)):
        row = rows[i]
        for k in range(n):
            ratio = least[k] / row[k] if row[k] > least[k] else real(1)
            closeness = ratio * ratio * ratio if exponent == 3 else power(ratio, exponent)
            closeness = closeness if ratio > real(0) else real(0)
            total[k] += closeness
            row[k] = closeness if bare else closeness * ratio  # which is closeness^m
    objective, per_class = real(0), real(1 / len(rows))
    for k in range(n):
        pull = weight[k] * exp2(minimum(-m * log2(total[k] * per_class), real(STRONGEST)))
        objective += pull * total[k] * least[k]
        total[k] = real(1) / total[k] if bare else pull
    for i in range(len(rows)):
        row = rows[i]
        for k in range(n):
            row[k] *= total[k]
    tile.gain = np.float64(len(rows)) ** -tile.m
    tile.sums[0, OBJECTIVE] += objective * tile.gain


def fuzzy(m: float) -> Step:
    return fuzzy_at_2 if m == 2 else fuzzy_at_any_m
