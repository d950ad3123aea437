"""A tile is a few hundred samples in planar floats, small enough to stay in the L1 cache.

A step is a function of one tile. It is compiled alone, once, and called by its address; a call
costs nothing beside a tile's work. `passes.py` runs a list of steps over all samples.
"""

import functools
from collections.abc import Callable
from typing import Annotated, Any, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types

from fcmseg.kernels.compiler import c_function
from fcmseg.kernels.views import WORD, AttributeTemplate, View, ViewType, intrinsic, unboxed

LANES = 64  # `n` is a multiple of this: four of the widest vectors of float32
SPARE_ROWS = 3
FIELD_BYTES = 24  # room for a view of two axes: a pointer and two lengths


class Tile:
    """The fields that a step can read and set.

    A view's annotation gives its dtype and number of axes. "real" is the precision of the pass.
    "own" is the dtype that the array came in, and only a step made `typed_by` it can index it.
    """

    real: Any  # np.float32 or np.float64
    wide: Any  # np.float64 if the step's own array is, and otherwise np.float32

    steps: Annotated[View, types.int64, 1]  # their addresses
    length: int  # the most samples in a tile
    first: int  # the tile's first sample
    count: int  # its samples
    n: int  # the same, padded with samples of weight 0 so that no loop has a scalar tail

    # What is read
    values: Annotated[View, "own", 2]  # (samples, channels), or planes of (channels, samples)
    weights: Annotated[View, "own", 1]  # empty if all are 1
    scaling: Annotated[View, types.float64, 2]  # each channel's offset, and its scale
    dims: int  # of the coordinates, after any change of colour space

    # The tile itself: rows of at least `length` numbers
    weight: Annotated[View, "real", 1]
    coordinates: Annotated[View, "real", 2]
    rows: Annotated[View, "real", 2]  # for each prototype: distances, then what the rule makes
    spare: Annotated[View, "real", 2]  # SPARE_ROWS, then one for each prototype

    # The method
    prototypes: Annotated[View, types.float64, 2]  # each a centre, then the method's state
    owners: Annotated[View, types.int64, 1]  # the class of each prototype
    m: float
    floor: float  # the least squared distance, for rules that need one
    bare: bool  # the rule is to give memberships, and not the weights of the centres' means
    gain: float  # undoes a rule's scaling of those weights

    # What is written
    sums: Annotated[View, types.float64, 2]  # see sums.py
    error: float  # Σ weight * least squared distance
    out: Annotated[View, "own", 2]

    # An iteration's progress: see iterating.py
    update: int  # the address of the step that turns `sums` into new `prototypes`
    shift: float  # how far that step moved them
    log: Annotated[View, types.float64, 1]
    trail: Annotated[View, types.float64, 2]
    scratch: Annotated[View, types.float64, 1]  # for the update: dims * (dims + 8) numbers

    @staticmethod
    def numba_type(real: Any) -> "TileType":
        """A kernel gets a tile as its memory, viewed as the precision that the kernel needs."""
        return TileType(real)


_FIELDS = get_type_hints(Tile, include_extras=True)
HEADER_BYTES = FIELD_BYTES * len(_FIELDS)


class TileType(types.Type):
    """A pointer to the fields, whose layout is the same for every dtype."""

    def __init__(self, real: Any, typed_by: str | None = None, own: Any = None) -> None:
        self.real, self.typed_by, self.own = real, typed_by, own
        super().__init__(f"tile({real}, {typed_by}: {own})")

    def field(self, name: str) -> Any:
        if name in ("real", "wide"):
            wide = types.float64 if self.own == types.float64 else types.float32
            return types.NumberClass(self.real if name == "real" else wide)
        plain = {int: types.int64, float: types.float64, bool: types.boolean}
        if _FIELDS[name] in plain:
            return plain[_FIELDS[name]]
        dtype, ndim = _FIELDS[name].__metadata__
        own = self.own if name == self.typed_by else types.uint8
        return ViewType({"real": self.real, "own": own}.get(dtype, dtype), ndim)


extending.register_model(TileType)(extending.models.OpaqueModel)


@extending.infer_getattr
class _Attributes(AttributeTemplate):
    key = TileType

    def generic_resolve(self, tile: TileType, name: str) -> Any:
        return tile.field(name) if name in _FIELDS else None


def _field_pointer(context: Any, builder: Any, kind: TileType, tile: Any, name: str) -> Any:
    place = builder.gep(tile, [WORD(FIELD_BYTES * list(_FIELDS).index(name))])
    return builder.bitcast(place, context.get_data_type(kind.field(name)).as_pointer())


@extending.lower_getattr_generic(TileType)
def _get(context: Any, builder: Any, kind: TileType, tile: Any, name: str) -> Any:
    pointer = _field_pointer(context, builder, kind, tile, name)
    value = context.unpack_value(builder, kind.field(name), pointer)
    # This changes no value. It shows the compiler that a loop over `n` needs no scalar tail.
    return builder.and_(value, WORD(-LANES)) if name == "n" else value


@extending.lower_setattr_generic(TileType)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    pointer = _field_pointer(context, builder, signature.args[0], arguments[0], name)
    context.pack_value(builder, signature.args[1], arguments[1], pointer)


@extending.unbox(TileType)
def _unbox(kind: TileType, memory: Any, c: Any) -> Any:
    data, _, failed = unboxed(kind.real, 1, memory, c)
    return extending.NativeValue(c.builder.bitcast(data, c.context.get_value_type(kind)), failed)


@intrinsic
def call(typing: Any, address: Any, tile: Any) -> Any:
    """`call(address, tile)` runs a step."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(context.get_value_type(types.none), [arguments[1].type])
        return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), [arguments[1]])

    return types.none(types.int64, tile), generate


class Step:
    """A function of one tile. It compiles once for each precision, and each dtype of its own."""

    def __init__(self, function: Callable[[Tile], None], typed_by: str | None, real: Any) -> None:
        self.function, self.typed_by, self.real = function, typed_by, real
        functools.update_wrapper(self, function)  # type: ignore[arg-type]

    def compiled(self, real: Any, own: np.dtype | None = None) -> Any:
        precision = numba.from_dtype(np.dtype(self.real or real))
        own_type = None if own is None else numba.from_dtype(own)
        return c_function(self.function, TileType(precision, self.typed_by, own_type))

    def __reduce__(self) -> str:
        return self.function.__name__  # so it travels to a Dask worker by name


def step(function: Callable[[Tile], None]) -> Step:
    return Step(function, None, None)


def typed_by(field: str) -> Callable[[Callable[[Tile], None]], Step]:
    """Make a step that indexes `values`, `weights` or `out`."""
    return lambda function: Step(function, field, None)


def state_step(function: Callable[[Tile], None]) -> Step:
    """Make a step that touches no samples, so that it serves both precisions."""
    return Step(function, None, np.float64)
