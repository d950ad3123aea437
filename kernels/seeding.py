"""k-means++ (Arthur and Vassilvitskii, 2007) on weighted, planar samples."""

import numpy as np

from fcmseg.kernels.jit import Array, jit, step

STRETCH = 64


@step
def _draw(chances: Array, target: float) -> int:
    """Return the sample at which the running sum of `chances` passes `target`."""
    first = 0
    while first + STRETCH < len(chances):  # whole stretches add up in vector registers
        stretch, total = chances[first:], 0.0
        for k in range(STRETCH):
            total += stretch[k]
        if total > target:
            break
        first, target = first + STRETCH, target - total
    for k in range(first, len(chances)):
        target -= chances[k]
        if target < 0:
            return k
    return len(chances) - 1


@step
def _try_center(planes: Array, weights: Array, center: Array, chances: Array, out: Array) -> float:
    """Write each sample's chance once `center` is added, and return their sum."""
    real, total = planes.dtype.type, 0.0
    for channel in range(len(planes)):
        xs, x = planes[channel], real(center[channel])
        for k in range(len(out)):
            square = (xs[k] - x) * (xs[k] - x)
            out[k] = out[k] + square if channel else square
    for k in range(len(out)):
        out[k] = min(chances[k], out[k] * weights[k])
        total += out[k]
    return total


@jit
def seed(planes: Array, weights: Array, draws: Array, given: int, starts: Array) -> None:
    """Fill each start's centres from `given` on, by `draws` of shape (starts, classes, trials).

    Greedy trials find clear groups, and plain draws find more kinds of optimum. So the starts
    take turns, from the most trials down to one.
    """
    rows = np.empty((2, len(weights)), planes.dtype)
    chances, tried, whole = rows[0], rows[1], 0.0
    for k in range(len(weights)):
        whole += weights[k]
    for run in range(len(starts)):
        total = whole
        for k in range(len(weights)):
            chances[k] = np.inf
        for i in range(starts.shape[1]):
            center = starts[run, i]
            if i >= given:
                trials = draws.shape[2] - run % draws.shape[2] if i else 1
                best, lowest = 0, np.inf
                for trial in range(trials):
                    pick = _draw(chances if i else weights, draws[run, i, trial] * total)
                    for channel in range(len(planes)):
                        center[channel] = planes[channel, pick]
                    left = _try_center(planes, weights, center, chances, tried) if trials > 1 else 0
                    if left < lowest:
                        best, lowest = pick, left
                for channel in range(len(planes)):
                    center[channel] = planes[channel, best]
            total = _try_center(planes, weights, center, chances, tried)
            chances, tried = tried, chances
