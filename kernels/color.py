"""Colour conversions of a tile, in place."""

from typing import Any

import numpy as np

from fcmseg.kernels.jit import Array, step
from fcmseg.kernels.powers import power

F = np.float32
LUMINANCE = (0.2126, 0.7152, 0.0722)  # Rec. 709
_SRGB_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
# Linear sRGB to XYZ, over the D65 white.
TO_XYZ = (_SRGB_TO_XYZ / np.array([[0.95047], [1.0], [1.08883]])).astype(F)


@step
def to_gray(tile: Array, n: int) -> None:
    red, green, blue = tile[1], tile[2], tile[3]
    for k in range(n):
        red[k] = F(LUMINANCE[0]) * red[k] + F(LUMINANCE[1]) * green[k] + F(LUMINANCE[2]) * blue[k]


@step
def _cube_root(x: Any) -> Any:
    """Newton's method on the inverse root, which needs no division, from a guess in the bits."""
    guess = np.int32(F(1.41992e9) - F(F(x).view(np.int32)) * F(1 / 3)).view(F)
    third = x * F(1 / 3)
    for _ in range(3):
        guess *= F(4 / 3) - third * guess * guess * guess
    return x * guess * guess


@step
def to_lab(tile: Array, n: int) -> None:
    """From sRGB in 0..1 to CIE L*a*b*."""
    for channel in range(1, 4):
        row = tile[channel]
        for k in range(n):
            curved = power(row[k] * F(1 / 1.055) + F(0.055 / 1.055), F(2.4))
            row[k] = curved if row[k] > F(0.04045) else row[k] * F(1 / 12.92)
    first, second, third = tile[1], tile[2], tile[3]
    for k in range(n):
        red, green, blue = first[k], second[k], third[k]
        x = _lab_curve(TO_XYZ[0, 0] * red + TO_XYZ[0, 1] * green + TO_XYZ[0, 2] * blue)
        y = _lab_curve(TO_XYZ[1, 0] * red + TO_XYZ[1, 1] * green + TO_XYZ[1, 2] * blue)
        z = _lab_curve(TO_XYZ[2, 0] * red + TO_XYZ[2, 1] * green + TO_XYZ[2, 2] * blue)
        first[k], second[k], third[k] = F(116) * y - F(16), F(500) * (x - y), F(200) * (y - z)


@step
def _lab_curve(x: Any) -> Any:
    root = _cube_root(x)
    return root if x > F(0.008856) else F(7.787) * x + F(16 / 116)


@step
def grey_to_lab(tile: Array, n: int) -> None:
    grey, green, blue = tile[1], tile[2], tile[3]
    for k in range(n):
        green[k] = blue[k] = grey[k]
    to_lab(tile, n)
