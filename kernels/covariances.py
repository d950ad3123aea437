"""The steps of classes that have a shape: after its centre, a prototype has a whitening matrix.

That is a symmetric `dims` x `dims` map under which the class is round.
"""

import llvmlite.binding
import numpy as np
from numba import types
from numba.extending import get_cython_function_address

from fcmseg.kernels.arithmetic import maximum
from fcmseg.kernels.compiler import inline
from fcmseg.kernels.rules import TINY
from fcmseg.kernels.sums import MASS, MOMENT, move_center
from fcmseg.kernels.tiles import Tile, state_step, step
from fcmseg.kernels.views import View, address_of, on_stack

WORST_CONDITION = 1e6  # float32 distances keep three digits along the narrowest axis

# LAPACK itself, since Numba's np.linalg.eigh takes seconds to compile.
llvmlite.binding.add_symbol(
    "fcmseg_dsyev", get_cython_function_address("scipy.linalg.cython_lapack", "dsyev")
)
_dsyev = types.ExternalFunction("fcmseg_dsyev", types.void(*[types.int64] * 9))
_WITH_VECTORS, _UPPER = ord("V"), ord("U")  # Fortran's upper triangle is our lower one


@step
def whitened(tile: Tile) -> None:
    """The squared Euclidean distance, after each prototype's whitening."""
    real, n, dims, mapped = tile.real, tile.n, tile.dims, tile.spare[0]
    for i in range(len(tile.rows)):
        row, prototype = tile.rows[i], tile.prototypes[i]
        for axis in range(dims):
            for channel in range(dims):
                xs, x = tile.coordinates[channel], real(prototype[channel])
                factor = real(prototype[dims * (1 + axis) + channel])
                for k in range(n):
                    term = factor * (xs[k] - x)
                    mapped[k] = mapped[k] + term if channel else term
            for k in range(n):
                square = mapped[k] * mapped[k]
                row[k] = row[k] + square if axis else square


@step
def add_scatters(tile: Tile) -> None:
    """Add the lower triangle of each class's scatter about its present centre."""
    real, dims = tile.real, tile.dims
    for i in range(len(tile.rows)):
        pull, center = tile.rows[i], tile.prototypes[i]
        for a in range(dims):
            for b in range(a + 1):
                xs, ys = tile.coordinates[a], tile.coordinates[b]
                x, y, total = real(center[a]), real(center[b]), real(0)
                for k in range(tile.n):
                    total += pull[k] * (xs[k] - x) * (ys[k] - y)
                tile.sums[i, MOMENT + dims * (1 + a) + b] += tile.gain * total


@inline
def principal_variances(prototype: View, sums: View, dims: int, scratch: View) -> View:
    """Return the variances of a class about its new centre, rising. `scratch` keeps their axes."""
    for a in range(dims):
        for b in range(a + 1):
            moved_a = sums[MOMENT + a] / sums[MASS] - prototype[a]
            moved_b = sums[MOMENT + b] / sums[MASS] - prototype[b]
            scatter = sums[MOMENT + dims * (1 + a) + b] / sums[MASS]
            scratch[dims * a + b] = scatter - moved_a * moved_b
    variances, work = scratch[dims * dims : dims * (dims + 1)], scratch[dims * (dims + 1) :]
    letters, numbers = on_stack(np.uint8, 2), on_stack(np.int32, 3)
    letters[0], letters[1], numbers[0], numbers[1] = _WITH_VECTORS, _UPPER, dims, len(work)
    size, matrix = address_of(numbers), address_of(scratch)
    _dsyev(
        address_of(letters), address_of(letters[1:]), size, matrix, size, address_of(variances),
        address_of(work), address_of(numbers[1:]), address_of(numbers[2:]),
    )  # fmt: skip
    return variances


@inline
def set_whitening(prototype: View, stretches: View, dims: int, axes: View) -> float:
    """Stretch by a factor along each of the `axes`; return the matrix's relative change."""
    change = size = 0.0
    for a in range(dims):
        for b in range(dims):
            entry = 0.0
            for axis in range(dims):
                entry += axes[dims * axis + a] * stretches[axis] * axes[dims * axis + b]
            before = prototype[dims * (1 + a) + b]
            change += (entry - before) * (entry - before)
            size += entry * entry
            prototype[dims * (1 + a) + b] = entry
    return np.sqrt(change / size)


@state_step
def update_shapes(tile: Tile) -> None:
    """Gustafson and Kessel's update, in which every whitening keeps volumes."""
    dims = tile.dims
    for i in range(len(tile.prototypes)):
        prototype, sums = tile.prototypes[i], tile.sums[i]
        if not sums[MASS] > 0:
            continue
        variances = principal_variances(prototype, sums, dims, tile.scratch)
        narrowest, log_variance = maximum(variances[dims - 1], TINY) / WORST_CONDITION, 0.0
        for axis in range(dims):
            variances[axis] = maximum(variances[axis], narrowest)
            log_variance += np.log(variances[axis]) / dims
        radius = np.exp(log_variance / 2)
        for axis in range(dims):
            variances[axis] = radius / np.sqrt(variances[axis])
        change = radius * set_whitening(prototype, variances, dims, tile.scratch)
        tile.shift = maximum(maximum(tile.shift, change), move_center(prototype, sums, dims))
