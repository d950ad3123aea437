"""Neighbourhood filters on float32 arrays. Beyond an edge, the edge repeats."""

from typing import Any

import numpy as np

from fcmseg.kernels.jit import Array, jit, step
from fcmseg.kernels.powers import exp2

F = np.float32
STRETCH = 1024
SHORT_STEP = 32


@step
def _add_tap(before: Array, after: Array, weight: Any, out: Array) -> None:
    for k in range(len(out)):
        out[k] += weight * (before[k] + after[k])


@step
def _center_tap(source: Array, weight: Any, out: Array) -> None:
    for k in range(len(out)):
        out[k] = weight * source[k]


@jit
def blur_axis(source: Array, length: int, inner: int, taps: Array, out: Array) -> None:
    """Convolve the middle axis of flat (any, length, inner) with `taps`, the centre one first."""
    span, radius = length * inner, len(taps) - 1
    margin = radius * inner
    padded = np.empty(span + 2 * margin if inner < SHORT_STEP else 0, F)
    for first in range(0, len(source), span):
        line, target = source[first : first + span], out[first : first + span]
        if inner < SHORT_STEP:  # along a row: shift a padded copy against itself
            for k in range(margin):
                padded[k], padded[margin + span + k] = (
                    line[k % inner],
                    line[span - inner + k % inner],
                )
            _center_tap(line, F(1), padded[margin : margin + span])
            _center_tap(line, taps[0], target)
            for tap in range(1, radius + 1):
                _add_tap(
                    padded[margin - tap * inner :],
                    padded[margin + tap * inner :],
                    taps[tap],
                    target,
                )
            continue
        for column in range(0, inner, STRETCH):
            for row in range(length):
                part = target[row * inner + column : row * inner + min(column + STRETCH, inner)]
                _center_tap(line[row * inner + column :], taps[0], part)
                for tap in range(1, radius + 1):
                    above, below = max(row - tap, 0), min(row + tap, length - 1)
                    _add_tap(
                        line[above * inner + column :],
                        line[below * inner + column :],
                        taps[tap],
                        part,
                    )


@step
def _middle(a: Any, b: Any, c: Any) -> Any:
    return max(min(a, b), min(max(a, b), c))


@jit
def despeckle(padded: Array, original: Array, low: float, high: float, out: Array) -> None:
    """Give values at `low` or `high` the median of their 3x3 neighbours in `padded`.

    Arrays are (frames, rows, columns * channels); `padded` has one more pixel on each side.
    """
    width = out.shape[2]
    channels = (padded.shape[2] - width) // 2
    columns = np.empty((3, padded.shape[2]), F)
    lows, middles, highs = columns[0], columns[1], columns[2]
    for frame in range(out.shape[0]):
        for row in range(out.shape[1]):
            a, b, c = padded[frame, row], padded[frame, row + 1], padded[frame, row + 2]
            for k in range(len(a)):
                lows[k], highs[k] = min(a[k], b[k], c[k]), max(a[k], b[k], c[k])
                middles[k] = _middle(a[k], b[k], c[k])
            target, source = out[frame, row], original[frame, row]
            for k in range(width):
                j, i = np.uint64(k + channels), np.uint64(k + 2 * channels)
                median = _middle(
                    max(lows[k], lows[j], lows[i]),
                    _middle(middles[k], middles[j], middles[i]),
                    min(highs[k], highs[j], highs[i]),
                )
                value = source[k]
                target[k] = median if (value <= F(low)) | (value >= F(high)) else value


@jit
def to_evidence(distances: Array, softness: float) -> None:
    """Turn planar squared distances into (least / distance)^2, both softened by the noise."""
    least, soft = np.empty(STRETCH, F), F(softness)
    for first in range(0, distances.shape[1], STRETCH):
        for i in range(len(distances)):
            row = distances[i, first : first + STRETCH]
            for k in range(len(row)):
                least[k] = min(least[k], row[k]) if i else row[k]
        for i in range(len(distances)):
            row = distances[i, first : first + STRETCH]
            for k in range(len(row)):
                ratio = (least[k] + soft) / (row[k] + soft)
                row[k] = ratio * ratio


@jit
def vote(evidence: Array, votes: Array, strength: float, keep: Array, out: Array) -> None:
    """One mean-field step: out = evidence * exp(strength * votes), scaled to sum to 1 if kept."""
    total, gain = np.empty(STRETCH, F), F(strength / np.log(2))
    for first in range(0, out.shape[1], STRETCH):
        count = min(STRETCH, out.shape[1] - first)
        for i in range(len(out)):
            own, theirs, row = evidence[i, first:], votes[i, first:], out[i, first:]
            for k in range(count):
                weight = own[k] * exp2(gain * theirs[k])
                row[k] = weight
                total[k] = total[k] + weight if i else weight
        for k in range(count):
            total[k] = F(1) / total[k]
        if len(keep):
            kept = keep[first:]
            for k in range(count):
                total[k] *= F(kept[k])
        for i in range(len(out)):
            row = out[i, first:]
            for k in range(count):
                row[k] *= total[k]


@jit
def gradient(planes: Array, out: Array) -> None:
    """The size of the gradient of (channels, rows, columns), by central differences."""
    channels, rows, columns = planes.shape
    for y in range(rows):
        target = out[y]
        for x in range(columns):
            target[x] = F(0)
        for channel in range(channels):
            above, below = planes[channel, max(y - 1, 0)], planes[channel, min(y + 1, rows - 1)]
            for x in range(columns):
                target[x] += (below[x] - above[x]) * (below[x] - above[x])
            left, right, inside = planes[channel, y], planes[channel, y, 2:], target[1:]
            for x in range(columns - 2):
                inside[x] += (right[x] - left[x]) * (right[x] - left[x])
        for x in range(columns):
            target[x] = F(0.5) * np.sqrt(target[x])


@jit
def barrier(edges: Array, out: Array) -> None:
    """The strongest edge on the easiest way to each pixel from the top: down, sideways, then up."""
    rows, columns = edges.shape
    for y in range(rows):
        edge, row, above = edges[y], out[y], out[y - 1] if y else edges[0]
        for x in range(columns):
            row[x] = max(edge[x], above[x])
        left = right = F(np.inf)
        for x in range(columns):  # both ways at once, as each waits on its last step
            left = min(row[x], max(edge[x], left))
            row[x] = left
            back = np.uint64(columns - 1 - x)
            right = min(row[back], max(edge[back], right))
            row[back] = right
    for y in range(rows - 2, -1, -1):
        edge, row, below = edges[y], out[y], out[y + 1]
        for x in range(columns):
            row[x] = min(row[x], max(edge[x], below[x]))
