"""The steps of Gath and Geva's method, in which each class is a Gaussian with a prior.

After its centre and its whitening, a prototype has its prior α and its log_volume, log √det F.
The method's distance d = √det F / α * exp(q / 2) would overflow. So the tile's rows hold
scale * 2 * (log d - least), where `least` and `scale` are the same for all classes: that is a
squared length, and ranks the classes as d does.
"""

import numpy as np

from fcmseg.kernels.arithmetic import maximum, minimum
from fcmseg.kernels.compiler import inline
from fcmseg.kernels.covariances import principal_variances, set_whitening
from fcmseg.kernels.powers import exp2, log2
from fcmseg.kernels.rules import STRONGEST
from fcmseg.kernels.sums import MASS, MOMENT, OBJECTIVE, move_center
from fcmseg.kernels.tiles import Tile, state_step, step
from fcmseg.kernels.views import View

LEAST_PRIOR = 1e-12  # keeps the logarithm finite for a class that is nearly empty
LOG2_E = float(1 / np.log(2))


@inline
def _least_and_usual(prototypes: View) -> tuple[float, float]:
    """The least log d that any class can give, and the mean log_volume, which sets the scale."""
    least, log_volume, priors, last = np.inf, 0.0, 0.0, prototypes.shape[1] - 1
    for i in range(len(prototypes)):
        prior = prototypes[i, last - 1]
        least = minimum(least, prototypes[i, last] - np.log(prior))
        log_volume, priors = log_volume + prior * prototypes[i, last], priors + prior
    return least, log_volume / priors


@step
def add_volumes_and_priors(tile: Tile) -> None:
    """It follows `covariances.whitened`, which gives q."""
    (least, log_volume), last = _least_and_usual(tile.prototypes), tile.prototypes.shape[1] - 1
    scale = tile.real(np.exp(2 * log_volume / tile.dims))
    for i in range(len(tile.rows)):
        row, prototype = tile.rows[i], tile.prototypes[i]
        offset = tile.real(2 * (prototype[last] - np.log(prototype[last - 1]) - least))
        for k in range(tile.n):
            row[k] = scale * (row[k] + offset)


@step
def exponential(tile: Tile) -> None:
    """FCM's rule on d, in logarithms. As there, the pulls are multiplied by c^m."""
    real, n, bare, weight, rows = tile.real, tile.n, tile.bare, tile.weight, tile.rows
    nearest, total, (least, log_volume) = (
        tile.spare[0],
        tile.spare[1],
        _least_and_usual(tile.prototypes),
    )
    to_log2 = LOG2_E / 2 / np.exp(2 * log_volume / tile.dims)
    m, rate, log_count = real(tile.m), real(to_log2 / (tile.m - 1)), real(np.log2(len(rows)))
    for i in range(len(rows)):
        row = rows[i]
        for k in range(n):
            nearest[k] = minimum(nearest[k], row[k]) if i else row[k]
    for i in range(len(rows)):
        row = rows[i]
        for k in range(n):
            row[k] = (nearest[k] - row[k]) * rate
            total[k] = exp2(row[k]) + (total[k] if i else real(0))
    objective = 0.0
    for k in range(n):
        total[k] = log2(total[k])
        objective += weight[k] * exp2(LOG2_E * least + to_log2 * nearest[k] + (1 - m) * total[k])
    tile.sums[0, OBJECTIVE] += objective
    for i in range(len(rows)):
        row, size = rows[i], real(0)
        for k in range(n):
            log_u = row[k] - total[k]
            u = exp2(log_u)
            size += weight[k] * u
            row[k] = (
                u if bare else weight[k] * exp2(minimum(m * (log_u + log_count), real(STRONGEST)))
            )
        if not bare:
            tile.sums[i, MOMENT + tile.dims * (1 + tile.dims)] += size
    tile.gain = np.float64(len(rows)) ** -tile.m


@state_step
def update_gaussians(tile: Tile) -> None:
    """No variance falls below the tile's `floor`. The sums have Σ w u in the prior's column."""
    dims, at_prior, total = tile.dims, tile.dims * (1 + tile.dims), 0.0
    for i in range(len(tile.sums)):
        total += tile.sums[i, MOMENT + at_prior]
    for i in range(len(tile.prototypes)):
        prototype, sums = tile.prototypes[i], tile.sums[i]
        if not sums[MASS] > 0:
            continue
        variances, log_volume = principal_variances(prototype, sums, dims, tile.scratch), 0.0
        for axis in range(dims):
            deviation = np.sqrt(maximum(variances[axis], tile.floor))
            variances[axis], log_volume = 1 / deviation, log_volume + np.log(deviation)
        prior = maximum(sums[MOMENT + at_prior] / total, LEAST_PRIOR)
        change = maximum(
            set_whitening(prototype, variances, dims, tile.scratch),
            np.abs(prior - prototype[at_prior]) / prior,
        )
        prototype[at_prior], prototype[at_prior + 1] = prior, log_volume
        moved = move_center(prototype, sums, dims)
        tile.shift = maximum(tile.shift, maximum(moved, change * np.exp(log_volume / dims)))


@step
def logarithm(tile: Tile) -> None:
    """Put Euclidean distances in this form. For round classes, the rule is then FCM's own."""
    factor = tile.real(2 / LOG2_E)
    for i in range(len(tile.rows)):
        row = tile.rows[i]
        for k in range(tile.n):
            row[k] = factor * log2(row[k])
