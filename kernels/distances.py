"""Steps that write the squared distance from each sample to each prototype into a tile's `rows`."""

from typing import Any

from fcmseg.kernels.arithmetic import maximum, minimum
from fcmseg.kernels.compiler import inline
from fcmseg.kernels.tiles import SPARE_ROWS, Step, Tile, step

LEAST, WHICH = 0, SPARE_ROWS - 1  # the spare rows that `nearest` fills


@inline
def _square(dx: Any, dy: Any, dz: Any) -> Any:
    return dx * dx + dy * dy + dz * dz


@step
def three_channels(tile: Tile) -> None:
    """Euclidean, over as many channels as go in threes."""
    real, n = tile.real, tile.n
    for channel in range(0, tile.dims - 2, 3):
        xs, ys = tile.coordinates[channel], tile.coordinates[channel + 1]
        zs = tile.coordinates[channel + 2]
        last = len(tile.rows) - 1
        for i in range(0, last + 1, 2):  # two at a time, so that the samples are loaded once
            j = minimum(i + 1, last)
            one, other = tile.prototypes[i][channel:], tile.prototypes[j][channel:]
            row, next_row = tile.rows[i], tile.rows[j] if j > i else tile.spare[0]
            x, y, z = real(one[0]), real(one[1]), real(one[2])
            u, v, w = real(other[0]), real(other[1]), real(other[2])
            for k in range(n):
                first = _square(xs[k] - x, ys[k] - y, zs[k] - z)
                second = _square(xs[k] - u, ys[k] - v, zs[k] - w)
                row[k] = row[k] + first if channel else first
                next_row[k] = next_row[k] + second if channel else second


@step
def other_channels(tile: Tile) -> None:
    """Euclidean, over the one or two channels that remain."""
    real, n = tile.real, tile.n
    for channel in range(tile.dims - tile.dims % 3, tile.dims):
        xs = tile.coordinates[channel]
        for i in range(len(tile.rows)):
            x, row = real(tile.prototypes[i, channel]), tile.rows[i]
            for k in range(n):
                dx = xs[k] - x
                row[k] = row[k] + dx * dx if channel else dx * dx


def euclidean(dims: int) -> tuple[Step, ...]:
    return (three_channels,) * (dims >= 3) + (other_channels,) * (dims % 3 > 0)


@inline
def _closer(best: Any, index: Any, distance: Any, other: Any) -> tuple[Any, Any]:
    return distance if distance < best else best, other if distance < best else index


@step
def nearest(tile: Tile) -> None:
    """Find each sample's least distance, and the first prototype that has it."""
    real, rows, least, which = tile.real, tile.rows, tile.spare[LEAST], tile.spare[WHICH]
    first, last = rows[0], len(rows) - 1
    for i in range(0, maximum(last, 1), 3):  # three prototypes at a time; past the last, it repeats
        a, b, c = rows[minimum(i + 1, last)], rows[minimum(i + 2, last)], rows[minimum(i + 3, last)]
        for k in range(tile.n):
            best, index = (least[k], which[k]) if i else (first[k], real(0))
            best, index = _closer(best, index, a[k], real(i + 1))
            best, index = _closer(best, index, b[k], real(i + 2))
            least[k], which[k] = _closer(best, index, c[k], real(i + 3))
