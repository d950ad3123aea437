"""What a kernel sees of a contiguous array: where it lies and its shape, and nothing else.

A view reads like an array: `view[i]`, `view[i, j]`, `row[start:stop]`, `len(view)` and
`view.shape`. It has no negative indices, strides or reference counts, so indexing is one addition,
and a kernel compiles in a fraction of the time that it takes with Numba's own arrays.
"""

import operator
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core.typing import templates
from numpy.typing import NDArray

Array = NDArray[Any]
View = NDArray[Any]  # an array that has been passed to a kernel

WORD = ir.IntType(64)
AttributeTemplate: Any = templates.AttributeTemplate  # its stub does not let it be subclassed


class ViewType(types.Type):
    def __init__(self, dtype: Any, ndim: int) -> None:
        self.dtype, self.ndim = dtype, ndim
        self.shape = types.UniTuple(types.int64, ndim)
        super().__init__(f"view({dtype}, {ndim}d)")


@extending.register_model(ViewType)
class _ViewModel(extending.models.StructModel):
    def __init__(self, manager: Any, view: ViewType) -> None:
        members = [("data", types.CPointer(view.dtype)), ("shape", view.shape)]
        super().__init__(manager, view, members)


def _make(context: Any, builder: Any, kind: ViewType, data: Any, shape: Sequence[Any]) -> Any:
    view = ir.Constant(context.get_value_type(kind), ir.Undefined)
    view = builder.insert_value(view, data, 0)
    for axis, length in enumerate(shape):
        view = builder.insert_value(view, length, [1, axis])
    return view


def _parts(builder: Any, kind: ViewType, view: Any) -> tuple[Any, list[Any]]:
    shape = [builder.extract_value(view, [1, axis]) for axis in range(kind.ndim)]
    return builder.extract_value(view, 0), shape


def unboxed(dtype: Any, ndim: int, argument: Any, c: Any) -> tuple[Any, list[Any], Any]:
    """Return the pointer and shape of a NumPy array from Python, and whether that failed."""
    kind = types.Array(dtype, ndim, "C")
    native = c.unbox(kind, argument)
    array = c.context.make_array(kind)(c.context, c.builder, native.value)
    c.context.nrt.decref(c.builder, kind, native.value)  # the caller keeps it alive
    shape = [c.builder.extract_value(array.shape, axis) for axis in range(ndim)]
    return array.data, shape, native.is_error


@extending.unbox(ViewType)
def _unbox(kind: ViewType, argument: Any, c: Any) -> Any:
    data, shape, failed = unboxed(kind.dtype, kind.ndim, argument, c)
    return extending.NativeValue(_make(c.context, c.builder, kind, data, shape), failed)


@extending.infer_getattr
class _Attributes(AttributeTemplate):
    key = ViewType

    def generic_resolve(self, view: ViewType, name: str) -> Any:
        return {"shape": view.shape, "dtype": types.NumberClass(view.dtype)}.get(name)


@extending.lower_getattr_generic(ViewType)
def _attribute(context: Any, builder: Any, kind: ViewType, view: Any, name: str) -> Any:
    return builder.extract_value(view, 1) if name == "shape" else context.get_dummy_value()


@extending.type_callable(len)
def _type_len(context: Any) -> Any:
    return lambda view: types.int64 if isinstance(view, ViewType) else None


@extending.lower_builtin(len, ViewType)
def _len(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], [1, 0])


@extending.type_callable(operator.getitem)
def _type_getitem(context: Any) -> Any:
    def result(view: Any, index: Any) -> Any:
        if not isinstance(view, ViewType):
            return None
        if isinstance(index, types.SliceType):
            return view if view.ndim == 1 else None
        left = view.ndim - (len(index) if isinstance(index, types.BaseTuple) else 1)
        return ViewType(view.dtype, left) if left else view.dtype

    return result


@extending.type_callable(operator.setitem)
def _type_setitem(context: Any) -> Any:
    return lambda view, index, value: types.none if isinstance(view, ViewType) else None


def _indexed(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, list[Any]]:
    """Return the pointer to `view[index]`, and the lengths of the axes that remain."""
    data, shape = _parts(builder, signature.args[0], arguments[0])
    index_type: Any = signature.args[1]
    kinds, indices = [index_type], [arguments[1]]
    if isinstance(signature.args[1], types.BaseTuple):
        kinds = list(index_type)
        indices = [builder.extract_value(arguments[1], i) for i in range(len(kinds))]
    offset = WORD(0)
    for axis, length in enumerate(shape):
        offset = builder.mul(offset, length, flags=["nsw"])
        if axis < len(indices):
            index = context.cast(builder, indices[axis], kinds[axis], types.int64)
            offset = builder.add(offset, index, flags=["nsw"])
    return builder.gep(data, [offset], inbounds=True), shape[len(indices) :]


@extending.lower_builtin(operator.getitem, ViewType, types.Integer)
@extending.lower_builtin(operator.getitem, ViewType, types.BaseTuple)
def _getitem(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer, shape = _indexed(context, builder, signature, arguments)
    if shape:
        return _make(context, builder, signature.return_type, pointer, shape)
    return context.unpack_value(builder, signature.return_type, pointer)


@extending.lower_builtin(operator.getitem, ViewType, types.SliceType)
def _slice(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data, (length,) = _parts(builder, signature.args[0], arguments[0])
    part = context.make_helper(builder, signature.args[1], arguments[1])
    stop = builder.select(builder.icmp_signed("<", part.stop, length), part.stop, length)
    first = builder.gep(data, [part.start])
    return _make(context, builder, signature.return_type, first, [builder.sub(stop, part.start)])


@extending.lower_builtin(operator.setitem, ViewType, types.Any, types.Any)
def _setitem(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    dtype = signature.args[0].dtype
    value = context.cast(builder, arguments[2], signature.args[2], dtype)
    context.pack_value(builder, dtype, value, _indexed(context, builder, signature, arguments)[0])
    return context.get_dummy_value()


def intrinsic(function: Any) -> Any:
    """Numba's `intrinsic`. The function's own signature is not that of its calls."""
    return extending.intrinsic(function)


@intrinsic
def address_of(typing: Any, view: Any) -> Any:
    """Where a view's first number lies; or a tile, which is a bare pointer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_view = isinstance(view, ViewType)
        return builder.ptrtoint(
            builder.extract_value(arguments[0], 0) if is_view else arguments[0], WORD
        )

    return types.int64(view), generate


@intrinsic
def view_at(typing: Any, address: Any, dtype: Any, shape: Any) -> Any:
    """`view_at(address, np.float32, (rows, columns))`"""
    kind = ViewType(dtype.instance_type, len(shape))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = builder.inttoptr(arguments[0], context.get_data_type(kind.dtype).as_pointer())
        lengths = [builder.extract_value(arguments[2], axis) for axis in range(kind.ndim)]
        return _make(context, builder, kind, data, lengths)

    return kind(types.int64, dtype, kind.shape), generate


@intrinsic
def on_stack(typing: Any, dtype: Any, length: Any) -> Any:
    """`on_stack(np.float32, length)`: a short row that lasts for the call. Not in a loop."""
    kind = ViewType(dtype.instance_type, 1)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = builder.alloca(context.get_data_type(kind.dtype), arguments[1])
        data.align = 64
        return _make(context, builder, kind, data, [arguments[1]])

    return kind(dtype, types.int64), generate
