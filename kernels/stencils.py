"""Neighbourhood filters on float32 arrays. Beyond an edge, the edge repeats."""

from typing import Any

import numpy as np

from fcmseg.kernels.arithmetic import maximum, minimum
from fcmseg.kernels.compiler import inline, kernel
from fcmseg.kernels.powers import exp2
from fcmseg.kernels.views import View, on_stack

F = np.float32
STRETCH = 1024  # numbers of a row that are worked on together, within the L1 cache


@inline
def _add_tap(before: View, after: View, weight: Any, out: View) -> None:
    for k in range(len(out)):
        out[k] += weight * (before[k] + after[k])


@inline
def _center_tap(source: View, weight: Any, out: View) -> None:
    for k in range(len(out)):
        out[k] = weight * source[k]


@kernel
def blur_along_rows(source: View, inner: int, taps: View, padded: View, out: View) -> None:
    """Convolve rows whose pixels are `inner` numbers apart with `taps`, the centre one first.

    `padded` is room for a row, with the taps' reach on either side.
    """
    span, margin = source.shape[1], (len(taps) - 1) * inner
    for row in range(len(source)):
        line, target = source[row], out[row]
        for k in range(margin):
            padded[k] = line[k % inner]
            padded[margin + span + k] = line[span - inner + k % inner]
        _center_tap(line, F(1), padded[margin : margin + span])
        _center_tap(line, taps[0], target)
        for tap in range(1, len(taps)):
            before, after = padded[margin - tap * inner :], padded[margin + tap * inner :]
            _add_tap(before, after, taps[tap], target)


@kernel
def blur_across_rows(source: View, taps: View, out: View) -> None:
    """Convolve the middle one of three axes with `taps`, the centre one first."""
    planes, rows, columns = source.shape
    for index in range(planes):
        plane = source[index]
        for left in range(0, columns, STRETCH):
            for row in range(rows):
                part = out[index, row][left : left + STRETCH]
                _center_tap(plane[row][left:], taps[0], part)
                for tap in range(1, len(taps)):
                    above, below = plane[maximum(row - tap, 0)], plane[minimum(row + tap, rows - 1)]
                    _add_tap(above[left:], below[left:], taps[tap], part)


@inline
def _middle(a: Any, b: Any, c: Any) -> Any:
    return maximum(minimum(a, b), minimum(maximum(a, b), c))


@kernel
def despeckle(padded: View, original: View, low: float, high: float, work: View, out: View) -> None:
    """Give values at `low` or `high` the median of their 3x3 neighbours in `padded`.

    Arrays are (frames, rows, columns * channels); `padded` has one more pixel on each side.
    `work` is room for three of its rows.
    """
    width = out.shape[2]
    channels = (padded.shape[2] - width) // 2
    lows, middles, highs = work[0], work[1], work[2]
    for frame in range(out.shape[0]):
        for row in range(out.shape[1]):
            a, b, c = padded[frame, row], padded[frame, row + 1], padded[frame, row + 2]
            for k in range(len(a)):
                lows[k], highs[k] = (
                    minimum(minimum(a[k], b[k]), c[k]),
                    maximum(maximum(a[k], b[k]), c[k]),
                )
                middles[k] = _middle(a[k], b[k], c[k])
            target, source = out[frame, row], original[frame, row]
            for k in range(width):
                j, i = k + channels, k + 2 * channels
                median = _middle(
                    maximum(maximum(lows[k], lows[j]), lows[i]),
                    _middle(middles[k], middles[j], middles[i]),
                    minimum(minimum(highs[k], highs[j]), highs[i]),
                )
                value = source[k]
                target[k] = median if (value <= F(low)) | (value >= F(high)) else value


@kernel
def to_evidence(distances: View, softness: float) -> None:
    """Turn planar squared distances into (least / distance)^2, both softened by the noise."""
    least, soft = on_stack(F, STRETCH), F(softness)
    for first in range(0, distances.shape[1], STRETCH):
        for i in range(len(distances)):
            row = distances[i][first : first + STRETCH]
            for k in range(len(row)):
                least[k] = minimum(least[k], row[k]) if i else row[k]
        for i in range(len(distances)):
            row = distances[i][first : first + STRETCH]
            for k in range(len(row)):
                ratio = (least[k] + soft) / (row[k] + soft)
                row[k] = ratio * ratio


@kernel
def vote(evidence: View, votes: View, strength: float, keep: View, out: View) -> None:
    """One mean-field step: out = evidence * exp(strength * votes), scaled to sum to 1 if kept."""
    total, gain = on_stack(F, STRETCH), F(strength / np.log(2))
    for first in range(0, out.shape[1], STRETCH):
        count = minimum(STRETCH, out.shape[1] - first)
        for i in range(len(out)):
            own, theirs, row = evidence[i][first:], votes[i][first:], out[i][first:]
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
            row = out[i][first:]
            for k in range(count):
                row[k] *= total[k]


@kernel
def gradient(planes: View, out: View) -> None:
    """The size of the gradient of (channels, rows, columns), by central differences."""
    channels, rows, columns = planes.shape
    for y in range(rows):
        target = out[y]
        for x in range(columns):
            target[x] = F(0)
        for channel in range(channels):
            above, below = (
                planes[channel, maximum(y - 1, 0)],
                planes[channel, minimum(y + 1, rows - 1)],
            )
            for x in range(columns):
                target[x] += (below[x] - above[x]) * (below[x] - above[x])
            left, right, inside = planes[channel, y], planes[channel, y][2:], target[1:]
            for x in range(columns - 2):
                inside[x] += (right[x] - left[x]) * (right[x] - left[x])
        for x in range(columns):
            target[x] = F(0.5) * np.sqrt(target[x])


@kernel
def barrier(edges: View, out: View) -> None:
    """The strongest edge on the easiest way to each pixel from the top: down, sideways, then up."""
    rows, columns = edges.shape
    for y in range(rows):
        edge, row, above = edges[y], out[y], out[y - 1] if y else edges[0]
        for x in range(columns):
            row[x] = maximum(edge[x], above[x])
        left = right = F(np.inf)
        for x in range(columns):  # both ways at once, as each waits on its last step
            left = minimum(row[x], maximum(edge[x], left))
            row[x] = left
            back = columns - 1 - x
            right = minimum(row[back], maximum(edge[back], right))
            row[back] = right
    for y in range(rows - 2, -1, -1):
        edge, row, below = edges[y], out[y], out[y + 1]
        for x in range(columns):
            row[x] = minimum(row[x], maximum(edge[x], below[x]))
