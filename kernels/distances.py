"""Squared distances from a tile's samples to each class.

A row of `classes` is a centre of `dims` numbers, then what the method keeps beside it: a scale
(η), or the `dims` x `dims` matrix that makes the class round.
"""

from typing import Any

from fcmseg.kernels.jit import Array, step


@step
def euclidean(tile: Array, n: int, classes: Array, dims: int, out: Array, spare: Array) -> None:
    real = tile.dtype.type
    unrolled = dims - dims % 3
    for channel in range(0, unrolled, 3):
        xs, ys, zs = tile[1 + channel], tile[2 + channel], tile[3 + channel]
        for i in range(len(classes)):
            center, row = classes[i, channel:], out[i]
            x, y, z = real(center[0]), real(center[1]), real(center[2])
            for k in range(n):
                dx, dy, dz = xs[k] - x, ys[k] - y, zs[k] - z
                square = dx * dx + dy * dy + dz * dz
                row[k] = row[k] + square if channel else square
    for channel in range(unrolled, dims):
        xs = tile[1 + channel]
        for i in range(len(classes)):
            x, row = real(classes[i, channel]), out[i]
            for k in range(n):
                dx = xs[k] - x
                row[k] = row[k] + dx * dx if channel else dx * dx


@step
def relative(tile: Array, n: int, classes: Array, dims: int, out: Array, spare: Array) -> None:
    """Euclidean, over each class's scale."""
    euclidean(tile, n, classes, dims, out, spare)
    for i in range(len(classes)):
        factor, row = tile.dtype.type(1 / classes[i, dims]), out[i]
        for k in range(n):
            row[k] *= factor


@step
def shaped(tile: Array, n: int, classes: Array, dims: int, out: Array, spare: Array) -> None:
    """Gustafson and Kessel's: Euclidean after each class's own linear map."""
    real, mapped = tile.dtype.type, spare[0]
    for i in range(len(classes)):
        row = out[i]
        for axis in range(dims):
            for channel in range(dims):
                xs, x = tile[1 + channel], real(classes[i, channel])
                factor = real(classes[i, dims * (1 + axis) + channel])
                for k in range(n):
                    term = factor * (xs[k] - x)
                    mapped[k] = mapped[k] + term if channel else term
            for k in range(n):
                square = mapped[k] * mapped[k]
                row[k] = row[k] + square if axis else square


@step
def _closer(best: Any, index: Any, distance: Any, other: Any) -> tuple[Any, Any]:
    return distance if distance < best else best, other if distance < best else index


@step
def nearest(distances: Array, n: int, least: Array, which: Array) -> None:
    """Find each sample's smallest distance, and the first class that has it."""
    real, last = distances.dtype.type, len(distances) - 1
    for i in range(0, max(last, 1), 3):  # three classes a pass; past the last, it repeats
        first = distances[0]
        a, b, c = (
            distances[min(i + 1, last)],
            distances[min(i + 2, last)],
            distances[min(i + 3, last)],
        )
        for k in range(n):
            best, index = (least[k], which[k]) if i else (first[k], real(0))
            best, index = _closer(best, index, a[k], real(i + 1))
            best, index = _closer(best, index, b[k], real(i + 2))
            least[k], which[k] = _closer(best, index, c[k], real(i + 3))
