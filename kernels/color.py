"""Steps that change a tile's colour space."""

from typing import Any

import numpy as np

from fcmseg.kernels.arithmetic import polynomial, reinterpret
from fcmseg.kernels.compiler import inline
from fcmseg.kernels.tiles import Tile, step

F = np.float32
ONE_BITS = (127 - 0.045) * 2**23  # those of 1.0, less a little that centres the error
LUMINANCE = (0.2126, 0.7152, 0.0722)  # Rec. 709
_SRGB_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
# Linear sRGB to XYZ, over the D65 white.
TO_XYZ = (_SRGB_TO_XYZ / np.array([[0.95047], [1.0], [1.08883]])).astype(F)


@step
def to_gray(tile: Tile) -> None:
    red, green, blue = tile.coordinates[0], tile.coordinates[1], tile.coordinates[2]
    for k in range(tile.n):
        red[k] = F(LUMINANCE[0]) * red[k] + F(LUMINANCE[1]) * green[k] + F(LUMINANCE[2]) * blue[k]


def _series(exponent: float) -> tuple[Any, ...]:
    """The coefficients of (1 - e)^-exponent, highest first."""
    terms = np.cumprod([1, *((exponent + n) / (n + 1) for n in range(5))])
    return tuple(terms[::-1].astype(F))


_MEND_CUBE, _MEND_FIFTH = _series(2 / 3), _series(3 / 5)


@inline
def _rough_inverse_root(x: Any, degree: int) -> Any:
    """x^(-1/degree) within 4%: a float's bits are nearly its logarithm."""
    bits = F(reinterpret(F(x), np.int32))
    return reinterpret(np.int32(F(ONE_BITS * (1 + 1 / degree)) - bits * F(1 / degree)), F)


@inline
def _cube_root(x: Any) -> Any:
    guess = _rough_inverse_root(x, 3)
    root = x * guess * guess
    return root * polynomial(F(1) - root * guess, _MEND_CUBE)


@inline
def _gamma(x: Any) -> Any:
    """x^2.4"""
    guess = _rough_inverse_root(x, 5)
    square = guess * guess
    part = x * guess * square  # about x^0.4
    return x * x * part * polynomial(F(1) - part * square, _MEND_FIFTH)


@step
def to_lab(tile: Tile) -> None:
    """From sRGB in 0..1 to CIE L*a*b*."""
    n = tile.n
    for channel in range(3):
        row = tile.coordinates[channel]
        for k in range(n):
            curved = _gamma(row[k] * F(1 / 1.055) + F(0.055 / 1.055))
            row[k] = curved if row[k] > F(0.04045) else row[k] * F(1 / 12.92)
    first, second, third = tile.coordinates[0], tile.coordinates[1], tile.coordinates[2]
    for k in range(n):
        red, green, blue = first[k], second[k], third[k]
        x = _lab_curve(TO_XYZ[0, 0] * red + TO_XYZ[0, 1] * green + TO_XYZ[0, 2] * blue)
        y = _lab_curve(TO_XYZ[1, 0] * red + TO_XYZ[1, 1] * green + TO_XYZ[1, 2] * blue)
        z = _lab_curve(TO_XYZ[2, 0] * red + TO_XYZ[2, 1] * green + TO_XYZ[2, 2] * blue)
        first[k], second[k], third[k] = F(116) * y - F(16), F(500) * (x - y), F(200) * (y - z)


@inline
def _lab_curve(x: Any) -> Any:
    root = _cube_root(x)
    return root if x > F(0.008856) else F(7.787) * x + F(16 / 116)


@step
def grey_to_rgb(tile: Tile) -> None:
    grey, green, blue = tile.coordinates[0], tile.coordinates[1], tile.coordinates[2]
    for k in range(tile.n):
        green[k] = blue[k] = grey[k]
