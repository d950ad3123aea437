"""Each method's rule, written once for any precision and dimension.

A rule overwrites the squared distances in `rows` with each sample's pull on each centre,
w * u^m, or with the memberships u themselves if `bare`. It adds the tile's share of the objective
to `sums[:, OBJECTIVE]`, and returns the factor that undoes any scaling of the pulls.
`scales` is the first column after the centres, and `spare` has SPARE_ROWS plus a row a class.
"""

import numpy as np

from fcmseg.kernels.distances import nearest
from fcmseg.kernels.jit import Array, step
from fcmseg.kernels.powers import exp2, log2, power

OBJECTIVE = 0
FUZZINESS, FLOOR = 0, 1  # of `tuning`: m, and the least distance in Lee's rule
SPARE_ROWS = 3
TINY = 1e-30  # keeps 1 / d finite for a sample on a centre
STRONGEST = 60  # log2 of a pull that outweighs all others, and whose sums are still finite


@step
def hcm(
    rows: Array, weights: Array, n: int, scales: Array, tuning: Array,
    spare: Array, sums: Array, bare: bool,
) -> float:  # fmt: skip
    real, least, which = rows.dtype.type, spare[0], spare[1]
    nearest(rows, n, least, which)
    objective = real(0)
    for k in range(n):
        objective += weights[k] * least[k]
    sums[0, OBJECTIVE] += objective
    for i in range(len(rows)):
        row, index = rows[i], real(i)
        for k in range(n):
            u = real(1) if which[k] == index else real(0)
            row[k] = u if bare else u * weights[k]
    return 1.0


@step
def fcm_square(
    rows: Array, weights: Array, n: int, scales: Array, tuning: Array,
    spare: Array, sums: Array, bare: bool,
) -> float:  # fmt: skip
    """FCM at m = 2, where no power is needed."""
    real, total = rows.dtype.type, spare[0]
    for i in range(len(rows)):
        row = rows[i]
        for k in range(n):
            closeness = real(1) / (row[k] + real(TINY))
            row[k] = closeness
            total[k] = total[k] + closeness if i else closeness
    objective = real(0)
    for k in range(n):
        inverse = real(1) / total[k]
        total[k] = inverse
        objective += weights[k] * inverse
    sums[0, OBJECTIVE] += objective
    for i in range(len(rows)):
        row = rows[i]
        for k in range(n):
            u = row[k] * total[k]
            row[k] = u if bare else u * u * weights[k]
    return 1.0


@step
def fcm(
    rows: Array, weights: Array, n: int, scales: Array, tuning: Array,
    spare: Array, sums: Array, bare: bool,
) -> float:  # fmt: skip
    """FCM at any m.

    Distances are divided by each sample's least, so that m near 1 cannot overflow, and the pulls
    are multiplied by c^m, so that a large m cannot underflow.
    """
    real, least, total = rows.dtype.type, spare[0], spare[1]
    m, exponent = real(tuning[FUZZINESS]), real(1 / (tuning[FUZZINESS] - 1))
    row = rows[0]
    for k in range(n):
        least[k], total[k] = row[k], real(0)
    for i in range(1, len(rows)):
        row = rows[i]
        for k in range(n):
            least[k] = min(least[k], row[k])
    for i in range(len(rows)):
        row = rows[i]
        for k in range(n):
            ratio = least[k] / row[k] if row[k] > least[k] else real(1)
            closeness = power(ratio, exponent)
            closeness = closeness if ratio > real(0) else real(0)
            total[k] += closeness
            row[k] = closeness if bare else closeness * ratio  # which is closeness^m
    objective, per_class = real(0), real(1 / len(rows))
    for k in range(n):
        pull = weights[k] * exp2(min(-m * log2(total[k] * per_class), real(STRONGEST)))
        objective += pull * total[k] * least[k]
        total[k] = real(1) / total[k] if bare else pull
    for i in range(len(rows)):
        row = rows[i]
        for k in range(n):
            row[k] *= total[k]
    gain = float(len(rows)) ** -tuning[FUZZINESS]
    sums[0, OBJECTIVE] += objective * gain
    return float(gain)


@step
def pcm(
    rows: Array, weights: Array, n: int, scales: Array, tuning: Array,
    spare: Array, sums: Array, bare: bool,
) -> float:  # fmt: skip
    """Krishnapuram and Keller's rule, on distances already divided by η."""
    real = rows.dtype.type
    m, exponent = real(tuning[FUZZINESS]), real(1 / (tuning[FUZZINESS] - 1))
    for i in range(len(rows)):
        row, objective = rows[i], real(0)
        for k in range(n):
            ratio = row[k]
            odds = power(ratio, exponent)
            odds = odds if ratio > real(0) else real(0)
            u = real(1) / (real(1) + odds)
            # u^(m-1), by a route that stays exact where the odds overflow
            far = ratio > real(1)
            part = power(odds * u if far else u, m - real(1)) / (ratio if far else real(1))
            objective += weights[k] * part * ratio
            row[k] = u if bare else weights[k] * part * u
        sums[i, OBJECTIVE] += objective * scales[i]
    return 1.0


@step
def pfcm(
    rows: Array, weights: Array, n: int, scales: Array, tuning: Array,
    spare: Array, sums: Array, bare: bool,
) -> float:  # fmt: skip
    """FCM's memberships, and pulls that add the squared typicality."""
    real = rows.dtype.type
    for i in range(len(rows)):
        row, extra, objective = rows[i], spare[SPARE_ROWS + i], real(0)
        per_eta = real(1 / scales[i])
        for k in range(n):
            typicality = real(1) / (real(1) + row[k] * per_eta)
            objective += weights[k] * typicality * row[k]
            extra[k] = weights[k] * typicality * typicality
        sums[i, OBJECTIVE] += objective
    gain = real(fcm(rows, weights, n, scales, tuning, spare, sums, bare))
    if not bare:
        for i in range(len(rows)):
            row, extra = rows[i], spare[SPARE_ROWS + i]
            for k in range(n):
                row[k] = row[k] * gain + extra[k]
    return 1.0


@step
def lee(
    rows: Array, weights: Array, n: int, scales: Array, tuning: Array,
    spare: Array, sums: Array, bare: bool,
) -> float:  # fmt: skip
    """Lee's rule and PCM1: u = (scale / d)^(1/(m-1)). The objective column gets Σ w u."""
    real = rows.dtype.type
    exponent, floor = real(1 / (tuning[FUZZINESS] - 1)), real(tuning[FLOOR])
    for i in range(len(rows)):
        row, scale, total = rows[i], real(scales[i]), real(0)
        for k in range(n):
            ratio = scale / max(row[k], floor)
            ratio = ratio if weights[k] > real(0) else real(1)
            u = power(ratio, exponent)
            total += weights[k] * u
            row[k] = u if bare else weights[k] * u * ratio
        sums[i, OBJECTIVE] += total
    return 1.0


@step
def closest_sample(
    rows: Array, weights: Array, n: int, scales: Array, tuning: Array,
    spare: Array, sums: Array, bare: bool,
) -> float:  # fmt: skip
    """Not a method: keeps 1 / d of each class's closest sample in the objective column."""
    real, closeness, floor = rows.dtype.type, spare[0], rows.dtype.type(tuning[FLOOR])
    for i in range(len(rows)):
        row = rows[i]
        for k in range(n):
            closeness[k] = real(1) / max(row[k], floor) if weights[k] > real(0) else real(0)
        half = n
        while half % 2 == 0:  # folding vectorises; a running maximum of floats does not
            half //= 2
            upper = closeness[half:]
            for k in range(half):
                closeness[k] = max(closeness[k], upper[k])
        for k in range(half):
            sums[i, OBJECTIVE] = max(sums[i, OBJECTIVE], np.float64(closeness[k]))
    return 0.0
