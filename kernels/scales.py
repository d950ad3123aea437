"""Blurs and derivatives of flat, padded float32 arrays, where an axis is an `offset` in numbers.

What runs over the end of a row spoils only the padding. Derivatives are taken along runs: `length`
numbers from each of `starts`. So they serve whole rows, and single places too.
"""

from typing import Any

import numpy as np

from fcmseg.kernels.arithmetic import maximum, minimum, polynomial
from fcmseg.kernels.compiler import inline, kernel
from fcmseg.kernels.views import View

F = np.float32
# cos(2/3 * acos(s)) from 0 to 1, within 2e-4: the largest root of a cubic, without trigonometry
_ROOT = tuple(F(c) for c in (0.01954, -0.09338, 0.57371, 0.50013))


@kernel
def binomial(source: View, offset: int, out: View) -> None:
    """Blur by 1 4 6 4 1, with taps that are `offset` apart."""
    a, b, c = source, source[offset:], source[2 * offset :]
    d, e, target = source[3 * offset :], source[4 * offset :], out[2 * offset :]
    for k in range(len(e)):
        target[k] = F(0.0625) * (a[k] + e[k]) + F(0.25) * (b[k] + d[k]) + F(0.375) * c[k]
    end = out[len(out) - 2 * offset :]
    for k in range(2 * offset):
        out[k] = end[k] = 0


@kernel
def copy_runs(plane: View, starts: View, length: int, out: View) -> None:
    for run in range(len(starts)):
        source, target = plane[starts[run] :], out[run * length :]
        for k in range(length):
            target[k] = source[k]


@kernel
def subtract_runs(plane: View, other: View, starts: View, length: int, out: View) -> None:
    for run in range(len(starts)):
        source, less, target = plane[starts[run] :], other[starts[run] :], out[run * length :]
        for k in range(length):
            target[k] = source[k] - less[k]


@kernel
def slope(plane: View, starts: View, length: int, offsets: View, gains: View, out: View) -> None:
    """The size of the gradient. `gains` make up for the unequal spacing of the axes."""
    for run in range(len(starts)):
        start, target = starts[run], out[run * length :]
        for axis in range(len(offsets)):
            before, after = plane[start - offsets[axis] :], plane[start + offsets[axis] :]
            gain = F(0.5) * gains[axis]
            for k in range(length):
                change = gain * (after[k] - before[k])
                target[k] = target[k] + change * change if axis else change * change
    for k in range(len(out)):
        out[k] = np.sqrt(out[k])


@inline
def _bend(plane: View, at: int, offset: int) -> Any:
    return (plane[at - offset] - plane[at]) + (plane[at + offset] - plane[at])


@inline
def _twist(plane: View, at: int, one: int, other: int) -> Any:
    ahead = plane[at + one + other] - plane[at + one - other]
    return F(0.25) * (ahead - (plane[at - one + other] - plane[at - one - other]))


@kernel
def curvatures_2d(
    plane: View, starts: View, length: int, offsets: View, gains: View, out: View
) -> None:
    """The two eigenvalues of the Hessian, the higher first."""
    y, x, gain_y, gain_x = offsets[0], offsets[1], gains[0], gains[1]
    for run in range(len(starts)):
        start, highest, lowest = starts[run], out[0][run * length :], out[1][run * length :]
        for k in range(length):
            yy = gain_y * gain_y * _bend(plane, start + k, y)
            xx = gain_x * gain_x * _bend(plane, start + k, x)
            xy = gain_y * gain_x * _twist(plane, start + k, y, x)
            mean, half = F(0.5) * (yy + xx), F(0.5) * (yy - xx)
            spread = np.sqrt(half * half + xy * xy)
            highest[k], lowest[k] = mean + spread, mean - spread


@kernel
def curvatures_3d(
    plane: View, starts: View, length: int, offsets: View, gains: View, out: View
) -> None:
    """The highest and the lowest eigenvalue of the Hessian, by Smith's closed form (1961)."""
    z, y, x = offsets[0], offsets[1], offsets[2]
    gain_z, gain_y, gain_x = gains[0], gains[1], gains[2]
    for run in range(len(starts)):
        start, highest, lowest = starts[run], out[0][run * length :], out[1][run * length :]
        for k in range(length):
            zz = gain_z * gain_z * _bend(plane, start + k, z)
            yy = gain_y * gain_y * _bend(plane, start + k, y)
            xx = gain_x * gain_x * _bend(plane, start + k, x)
            zy = gain_z * gain_y * _twist(plane, start + k, z, y)
            zx = gain_z * gain_x * _twist(plane, start + k, z, x)
            yx = gain_y * gain_x * _twist(plane, start + k, y, x)
            mean = F(1 / 3) * (zz + yy + xx)
            zz, yy, xx = zz - mean, yy - mean, xx - mean
            squares = zz * zz + yy * yy + xx * xx + F(2) * (zy * zy + zx * zx + yx * yx)
            spread = np.sqrt(F(1 / 6) * squares)
            determinant = (
                zz * (yy * xx - yx * yx) - zy * (zy * xx - yx * zx) + zx * (zy * yx - yy * zx)
            )
            skew = determinant / (F(4) * spread * spread * spread + F(1e-30))
            skew = minimum(maximum(skew, F(-0.5)), F(0.5))
            highest[k] = mean + F(2) * spread * polynomial(np.sqrt(F(0.5) + skew), _ROOT)
            lowest[k] = mean - F(2) * spread * polynomial(np.sqrt(F(0.5) - skew), _ROOT)


@kernel
def to_hue_and_chroma(a: View, b: View, chroma: View) -> None:
    """Lab's a and b become the direction of the hue, which fades near grey."""
    for k in range(len(chroma)):
        chroma[k] = np.sqrt(a[k] * a[k] + b[k] * b[k])
        a[k], b[k] = a[k] / (chroma[k] + F(10)), b[k] / (chroma[k] + F(10))


@kernel
def compress(values: View, knee: float) -> None:
    """Keep what is far below the `knee`, and take about the root of what is far above."""
    for k in range(len(values)):
        values[k] /= np.sqrt(F(1) + np.abs(values[k]) * F(1 / knee))
