"""Logarithms and powers as polynomials, because Numba's own do not vectorise."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from fcmseg.kernels.arithmetic import polynomial, reinterpret
from fcmseg.kernels.compiler import INLINED, inline

# For each float: its integer twin, and the terms that bring each series to its precision.
_FORMATS: dict[Any, tuple[Any, Any, int, int]] = {
    types.float32: (np.float32, np.int32, 4, 7),
    types.float64: (np.float64, np.int64, 10, 13),
}


def log2(x: Any) -> Any:
    """Base-2 logarithm of x > 0. Compiled, it gives about the lowest exponent for 0."""
    return np.log2(x)


def exp2(x: Any) -> Any:
    """Two to the power x. Compiled, it is always finite, and 0 below the normal floats."""
    return np.exp2(x)


@inline
def power(x: Any, exponent: Any) -> Any:
    return exp2(exponent * log2(x))


@overload(log2, jit_options=INLINED)
def _compiled_log2(x):  # type: ignore[no-untyped-def]  # Numba wants both signatures bare
    real, integer, terms, _ = _FORMATS[x]
    digits = np.finfo(real).nmant
    root_half, one = real(math.sqrt(0.5)).view(integer), real(1)
    atanh = tuple(real(2 / math.log(2) / (2 * n + 1)) for n in reversed(range(terms)))

    def compiled(x):  # type: ignore[no-untyped-def]
        bits = reinterpret(real(x), integer)
        exponent = integer(integer(bits - root_half) >> digits)
        mantissa = reinterpret(integer(bits - (exponent << digits)), real)  # from 0.707 to 1.414
        ratio = (mantissa - one) / (mantissa + one)
        return real(exponent) + ratio * polynomial(ratio * ratio, atanh)

    return compiled


@overload(exp2, jit_options=INLINED)
def _compiled_exp2(x):  # type: ignore[no-untyped-def]
    real, integer, _, terms = _FORMATS[x]
    digits, bias = np.finfo(real).nmant, np.finfo(real).maxexp - 1
    lowest, highest = real(-bias), real(bias - 1)
    taylor = tuple(real(math.log(2) ** n / math.factorial(n)) for n in reversed(range(terms)))

    def compiled(x):  # type: ignore[no-untyped-def]
        x = x if x > lowest else lowest
        x = x if x < highest else highest
        whole = np.rint(x)
        scale = reinterpret(integer((integer(whole) + bias) << digits), real)
        return scale * polynomial(x - whole, taylor)

    return compiled
