"""Load a few hundred samples into a tile: planar floats that stay in the L1 cache.

Row 0 of a tile holds the weights, and each further row one channel. A loader copies `count`
samples from `first` on, as (value - frame[0]) * frame[1]. Empty `weights` mean 1 for all.
"""

import functools
from typing import Any

import numpy as np

from fcmseg.kernels.jit import Array, Step, allocating_step, jit, step

LANES = 64  # tiles are padded to a multiple, so that no sample takes a scalar tail loop
LINE = 64  # bytes in a cache line
TILE_BYTES = 20000


@allocating_step
def workspace(rows: int, busy_rows: int, real: Any) -> tuple[Array, int]:
    """Return zeroed rows aligned to cache lines, and the number of samples that each takes."""
    size = np.empty(0, real).itemsize
    fitting = TILE_BYTES // (busy_rows * size * LANES)
    # If even short rows overflow L1, longer ones in L2 at least spread each loop's fixed cost.
    length = (min(16, fitting) if fitting >= 2 else 4) * LANES
    stride = length + LINE // size  # rows 4 KB apart would compete for the same cache sets
    memory = np.zeros(rows * stride + LINE, real)
    skip = (LINE - np.int64(memory.ctypes.data) % LINE) // size
    return memory[skip : skip + rows * stride].reshape((rows, stride)), length


@step
def load_rgb(data: Array, frame: Array, first: int, count: int, tile: Array) -> None:
    source, wide = data[3 * first :], frame.dtype.type
    red, green, blue = tile[1], tile[2], tile[3]
    red_0, green_0, blue_0 = frame[0, 0], frame[0, 1], frame[0, 2]
    red_scale, green_scale, blue_scale = frame[1, 0], frame[1, 1], frame[1, 2]
    for k in range(count):
        red[k] = (wide(source[3 * k]) - red_0) * red_scale
        green[k] = (wide(source[3 * k + 1]) - green_0) * green_scale
        blue[k] = (wide(source[3 * k + 2]) - blue_0) * blue_scale


@step
def load_grey(data: Array, frame: Array, first: int, count: int, tile: Array) -> None:
    source, wide, grey = data[first:], frame.dtype.type, tile[1]
    origin, scale = frame[0, 0], frame[1, 0]
    for k in range(count):
        grey[k] = (wide(source[k]) - origin) * scale


@step
def load_bands(data: Array, frame: Array, first: int, count: int, tile: Array) -> None:
    channels, wide = frame.shape[1], frame.dtype.type
    for channel in range(channels):
        source, row = data[channels * first + channel :], tile[1 + channel]
        origin, scale = frame[0, channel], frame[1, channel]
        for k in range(count):
            row[k] = (wide(source[np.uint64(channels * k)]) - origin) * scale


@step
def load_planes(data: Array, frame: Array, first: int, count: int, tile: Array) -> None:
    """Copy samples that `packer` has already made planar."""
    channels = frame.shape[1]
    for channel in range(channels):
        source, row = data[channel * (len(data) // channels) + first :], tile[1 + channel]
        for k in range(count):
            row[k] = source[k]


@step
def unchanged(tile: Array, n: int) -> None:
    """The conversion for samples that are clustered as they are."""


@step
def fill(
    load: Step, convert: Step, data: Array, weights: Array, frame: Array,
    first: int, count: int, tile: Array,
) -> int:  # fmt: skip
    """Load, weigh, pad and convert one tile; return its padded length."""
    real, weight = tile.dtype.type, tile[0]
    n = (count + LANES - 1) // LANES * LANES
    load(data, frame, first, count, tile)
    if len(weights):
        source = weights[first:]
        for k in range(count):
            weight[k] = real(source[k])
        if weights.itemsize == 1:  # a mask, which may hide NaN
            for channel in range(frame.shape[1]):
                row = tile[1 + channel]
                for k in range(count):
                    row[k] = row[k] if weight[k] > real(0) else real(0)
    elif weight[count - 1] != real(1):
        for k in range(count):
            weight[k] = real(1)
    for channel in range(1 + frame.shape[1]):
        for k in range(count, n):
            tile[channel, k] = real(0)
    convert(tile, n)
    return n


@step
def tile_rows(frame: Array, dims: int) -> int:
    return int(1 + max(frame.shape[1], dims))


@functools.cache
def packer(load: Step, convert: Step) -> Step:
    @jit
    def pack(data: Array, weights: Array, frame: Array, start: int, stop: int, out: Array) -> None:
        """Write the coordinates of samples start to stop into the planes `out`."""
        rows = tile_rows(frame, len(out))
        tile, length = workspace(rows, rows, out.dtype)
        for first in range(start, stop, length):
            count = min(length, stop - first)
            fill(load, convert, data, weights, frame, first, count, tile)
            for channel in range(len(out)):
                source, plane = tile[1 + channel], out[channel, first:]
                for k in range(count):
                    plane[k] = source[k]

    return pack
