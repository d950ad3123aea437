"""k-means++ (Arthur and Vassilvitskii, 2007) on weighted, planar samples."""

import numpy as np

from fcmseg.kernels.arithmetic import maximum, minimum
from fcmseg.kernels.compiler import kernel
from fcmseg.kernels.views import View

STRETCH = 64  # chances that are added up at a time, in vector registers


@kernel
def seed(planes: View, weights: View, draws: View, given: int, work: View, starts: View) -> None:
    """Fill each start's centres from `given` on, by `draws` of shape (starts, classes, trials).

    Greedy trials find clear groups, and plain draws find more kinds of optimum. So the starts
    take turns, from the most trials down to one. `work` is room for four planes.
    """
    (dims, n), whole = planes.shape, 0.0
    for k in range(n):
        whole += weights[k]
    for run in range(len(starts)):
        # A sample's chance is its weight times its least squared distance to the centres so far.
        chances, tried, best, candidate, total = work[0], work[1], work[2], work[3], whole
        for i in range(starts.shape[1]):
            source, lowest = chances if i else weights, np.inf
            trials = draws.shape[2] - run % draws.shape[2] if i >= maximum(given, 1) else 1
            for trial in range(trials):
                target, pick = draws[run, i, trial] * total, 0
                while pick + STRETCH < n:
                    stretch = 0.0
                    for k in range(STRETCH):
                        stretch += source[pick + k]
                    if stretch > target:
                        break
                    pick, target = pick + STRETCH, target - stretch
                while pick < n - 1 and source[pick] <= target:
                    pick, target = pick + 1, target - source[pick]
                for channel in range(dims):
                    candidate[channel] = (
                        starts[run, i, channel] if i < given else planes[channel, pick]
                    )
                    xs, x = planes[channel], candidate[channel]
                    for k in range(n):
                        square = (xs[k] - x) * (xs[k] - x)
                        tried[k] = tried[k] + square if channel else square
                left = 0.0
                for k in range(n):
                    tried[k] = (
                        minimum(chances[k], tried[k] * weights[k]) if i else tried[k] * weights[k]
                    )
                    left += tried[k]
                if left < lowest or trial == 0:
                    lowest, best, tried = left, tried, best
                    for channel in range(dims if i >= given else 0):
                        starts[run, i, channel] = candidate[channel]
            chances, best, total = best, chances, lowest
