"""Squared distances from a tile's samples to each class.

A row of `classes` is a centre of `dims` numbers, then what the method keeps beside it: a scale
(η), or the `dims` x `dims` matrix that makes the class round.
"""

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
def nearest(distances: Array, n: int, least: Array, which: Array) -> None:
    """Find each sample's smallest distance, and the first class that has it."""
    real, row = distances.dtype.type, distances[0]
    for k in range(n):
        least[k], which[k] = row[k], real(0)
    for i in range(1, len(distances)):
        row, index = distances[i], real(i)
        for k in range(n):
            distance, so_far, before = row[k], least[k], which[k]
            # A later class has a higher index, so `max` picks it without a masked store.
            which[k] = max(before, index if distance < so_far else real(0))
            least[k] = min(so_far, distance)
