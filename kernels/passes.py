"""A pass runs a list of steps on one tile of samples after another."""

import functools
from typing import Any, NamedTuple

import numpy as np

from fcmseg.kernels.compiler import inline, kernel
from fcmseg.kernels.tiles import HEADER_BYTES, SPARE_ROWS, Step, Tile, call
from fcmseg.kernels.views import Array, View, address_of, view_at

LANES = 64  # tiles are padded to a multiple of this many samples
LINE = 64  # bytes in a cache line
TILE_BYTES = 20000  # of the rows in use: a good part of a 32 KB L1 cache

NO_ROWS = np.empty((0, 0))
NO_OWNERS = np.empty(0, np.int64)


class Reading(NamedTuple):
    """Samples, and the steps that bring them into a tile: see `Tile` for the fields."""

    steps: tuple[Step, ...]
    values: Array
    weights: Array
    scaling: Array
    dims: int
    real: Any


class Pass:
    """One thread's tile, with the arrays that its fields point to."""

    def __init__(
        self,
        reading: Reading,
        steps: tuple[Step, ...] = (),
        prototypes: Array = NO_ROWS,
        m: float = 2.0,
        floor: float = 0.0,
        *,
        sums: Array | None = None,
        owners: Array = NO_OWNERS,
        out: Array = NO_ROWS,
    ) -> None:
        """With `sums`, a rule gives the weights of the centres' means; without, memberships."""
        values, weights, scaling = reading.values, reading.weights, reading.scaling
        addresses = _addresses(
            reading.steps + steps, reading.real, values.dtype, weights.dtype, out.dtype
        )
        channels, count = max(scaling.shape[1], reading.dims), len(prototypes)
        length, stride, row_bytes = _row_sizes(channels + count + 2, reading.real)
        size = HEADER_BYTES + LINE + row_bytes * (1 + channels + 2 * count + SPARE_ROWS)
        self.memory, self.real = np.zeros(size, np.uint8), reading.real
        bare, sums = sums is None, np.zeros((count, 1)) if sums is None else sums
        self._arrays = reading, prototypes, sums, owners, out
        _set_fields(
            self.untyped_tile, self.memory, addresses, length, stride, row_bytes, channels,
            values.view(np.uint8), weights.view(np.uint8), out.view(np.uint8),
            values.shape[1], len(weights), out.shape[1],
            scaling, reading.dims, prototypes, owners, m, floor, bare, sums,
        )  # fmt: skip

    @property
    def tile(self) -> Any:
        """The tile, for a kernel that reads its rows."""
        return self.memory.view(self.real)

    @property
    def untyped_tile(self) -> Any:
        """The tile, for a kernel that only runs steps, and so serves both precisions."""
        return self.memory

    def run(self, start: int, stop: int) -> float:
        """Run the steps on these samples, and return the tile's `error`."""
        return _run(self.untyped_tile, start, stop)


@functools.cache
def _addresses(
    steps: tuple[Step, ...], real: Any, values: np.dtype, weights: np.dtype, out: np.dtype
) -> Array:
    own = {None: None, "values": values, "weights": weights, "out": out}
    return np.array([one.compiled(real, own[one.typed_by]).address for one in steps], np.int64)


@functools.cache
def address_of_step(state_step: Step) -> int:
    return state_step.compiled(np.float64).address


@functools.cache
def _row_sizes(busy_rows: int, real: Any) -> tuple[int, int, int]:
    """Return the samples in a row, and the numbers and bytes from one row to the next."""
    size = np.dtype(real).itemsize
    fitting = TILE_BYTES // (busy_rows * size * LANES)
    # If even short rows overflow L1, longer ones in L2 at least spread each loop's fixed cost.
    length = (min(16, fitting) if fitting >= 2 else 4) * LANES
    stride = length + LINE // size  # rows 4 KB apart would compete for the same cache sets
    return length, stride, stride * size


@kernel
def _set_fields(
    tile: Tile, memory: View, steps: View, length: int, stride: int, row_bytes: int, channels: int,
    values: View, weights: View, out: View, values_width: int, n_weights: int, out_width: int,
    scaling: View, dims: int, prototypes: View, owners: View, m: float, floor: float, bare: bool,
    sums: View,
) -> None:  # fmt: skip
    """`values`, `weights` and `out` come as bytes, so that this compiles once for all dtypes."""
    tile.steps, tile.length, tile.scaling, tile.dims = steps, length, scaling, dims
    tile.values = view_at(address_of(values), np.uint8, (len(values), values_width))
    tile.weights = view_at(address_of(weights), np.uint8, (n_weights,))
    tile.out = view_at(address_of(out), np.uint8, (len(out), out_width))
    tile.prototypes, tile.owners, tile.sums = prototypes, owners, sums
    tile.m, tile.floor, tile.bare, tile.gain = m, floor, bare, 1.0
    count, place = len(prototypes), (address_of(memory) + HEADER_BYTES + LINE - 1) // LINE * LINE
    tile.weight = view_at(place, np.uint8, (stride,))
    tile.coordinates = view_at(place + row_bytes, np.uint8, (channels, stride))
    place += (1 + channels) * row_bytes
    tile.rows = view_at(place, np.uint8, (count, stride))
    tile.spare = view_at(place + count * row_bytes, np.uint8, (SPARE_ROWS + count, stride))


@inline
def run_steps(tile: Tile, first: int, stop: int) -> None:
    """Run the steps on the tile that begins at sample `first`."""
    steps, count = tile.steps, min(tile.length, stop - first)
    tile.first, tile.count, tile.n = first, count, (count + LANES - 1) // LANES * LANES
    for index in range(len(steps)):
        call(steps[index], tile)


@kernel
def _run(tile: Tile, start: int, stop: int) -> float:
    for first in range(start, stop, tile.length):
        run_steps(tile, first, stop)
    return tile.error
