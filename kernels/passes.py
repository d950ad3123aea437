"""A pass runs a list of steps on one tile of samples after another."""

import functools
from typing import Any, NamedTuple

import numpy as np

from fcmseg.kernels.arithmetic import minimum
from fcmseg.kernels.compiler import inline, kernel
from fcmseg.kernels.tiles import HEADER_BYTES, LANES, SPARE_ROWS, Step, Tile, call
from fcmseg.kernels.views import Array, View, address_of, view_at

LINE = 64  # bytes in a cache line
# With 4 classes, the rows in use then fill 28 KB of the L1 cache. With many they spill into L2,
# which costs less than shorter loops would: half this length took 5 to 12% longer, up to 64.
ROW_BYTES = 3072

_BYTE = np.dtype(np.uint8)
NO_ROWS = np.empty((0, 0))
NO_OWNERS = np.empty(0, np.int64)


class Reading(NamedTuple):
    """Samples, and the steps that bring them into a tile: see `Tile` for the fields."""

    steps: tuple[Step, ...]
    n_samples: int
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
        load, n_samples, values, weights, scaling, dims, self.real = reading
        size, layout = _layout(
            load + steps, self.real, values.dtype, weights.dtype, out.dtype,
            min(n_samples, ROW_BYTES) // LANES, max(scaling.shape[1], dims), dims, len(prototypes),
        )  # fmt: skip
        self.memory = np.empty(size, _BYTE)
        bare, sums = sums is None, np.zeros((len(prototypes), 1)) if sums is None else sums
        self._arrays = reading, layout, prototypes, sums, owners, out
        _set_fields(
            self.untyped_tile, layout, values.view(_BYTE), weights.view(_BYTE), out.view(_BYTE),
            values.shape[1], len(weights), out.shape[1],
            scaling, prototypes, owners, m, floor, bare, sums,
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


@functools.lru_cache(4096)
def _layout(
    steps: tuple[Step, ...], real: Any, values: np.dtype, weights: np.dtype, out: np.dtype,
    full_lanes: int, channels: int, dims: int, n_prototypes: int,
) -> tuple[int, Array]:  # fmt: skip
    """Return a tile's size in bytes; and the numbers that `_set_fields` needs, then the steps."""
    own, size = {None: None, "values": values, "weights": weights, "out": out}, real(0).itemsize
    length = min(ROW_BYTES // size, (full_lanes + 1) * LANES)
    stride = length + LINE // size  # rows 4 KB apart would compete for the same cache sets
    n_rows = 1 + channels + 2 * n_prototypes + SPARE_ROWS
    addresses = [one.compiled(real, own[one.typed_by]).address for one in steps]
    layout = np.array([length, stride, stride * size, channels, dims, *addresses], np.int64)
    return HEADER_BYTES + LINE + n_rows * stride * size, layout


@functools.cache
def address_of_step(state_step: Step) -> int:
    return state_step.compiled(np.float64).address


@kernel
def _set_fields(
    tile: Tile, layout: View, values: View, weights: View, out: View,
    values_width: int, n_weights: int, out_width: int,
    scaling: View, prototypes: View, owners: View, m: float, floor: float, bare: bool, sums: View,
) -> None:  # fmt: skip
    """`values`, `weights` and `out` come as bytes, so that this compiles once for all dtypes."""
    stride, row_bytes, channels = layout[1], layout[2], layout[3]
    tile.length, tile.dims, tile.steps, tile.scaling = layout[0], layout[4], layout[5:], scaling
    tile.values = view_at(address_of(values), np.uint8, (len(values), values_width))
    tile.weights = view_at(address_of(weights), np.uint8, (n_weights,))
    tile.out = view_at(address_of(out), np.uint8, (len(out), out_width))
    tile.prototypes, tile.owners, tile.sums = prototypes, owners, sums
    tile.m, tile.floor, tile.bare, tile.gain, tile.error = m, floor, bare, 1.0, 0.0
    count, place = len(prototypes), (address_of(tile) + HEADER_BYTES + LINE - 1) // LINE * LINE
    loaded = view_at(place, np.uint8, ((1 + channels) * row_bytes,))
    for k in range(len(loaded)):
        loaded[k] = 0
    tile.weight = view_at(place, np.uint8, (stride,))
    tile.coordinates = view_at(place + row_bytes, np.uint8, (channels, stride))
    place += len(loaded)
    tile.rows = view_at(place, np.uint8, (count, stride))
    tile.spare = view_at(place + count * row_bytes, np.uint8, (SPARE_ROWS + count, stride))


@inline
def run_steps(tile: Tile, first: int, stop: int) -> None:
    """Run the steps on the tile that begins at sample `first`."""
    steps, count = tile.steps, minimum(tile.length, stop - first)
    tile.first, tile.count, tile.n = first, count, (count + LANES - 1) // LANES * LANES
    for index in range(len(steps)):
        call(steps[index], tile)


@kernel
def _run(tile: Tile, start: int, stop: int) -> float:
    for first in range(start, stop, tile.length):
        run_steps(tile, first, stop)
    return tile.error
