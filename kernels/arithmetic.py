"""Small operations that are written straight into a kernel.

Numba has its own `min`, `max` and `.view`, but compiles each as a function, for each type. That
takes as long as a small step.
"""

from typing import Any

from numba import types

from fcmseg.kernels.views import intrinsic


def _choice(comparison: str) -> Any:
    """As Python's: the first, unless the second beats it. So a second that is NaN never does."""

    def choose(typing: Any, first: Any, second: Any) -> Any:
        kind = typing.unify_types(types.unliteral(first), types.unliteral(second))

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            compare = (
                builder.icmp_signed if getattr(kind, "signed", False) else builder.icmp_unsigned
            )
            compare = builder.fcmp_ordered if isinstance(kind, types.Float) else compare
            return builder.select(compare(comparison, *arguments[::-1]), *arguments[::-1])

        return kind(kind, kind), generate

    return intrinsic(choose)


minimum, maximum = _choice("<"), _choice(">")


@intrinsic
def reinterpret(typing: Any, value: Any, dtype: Any) -> Any:
    """`reinterpret(x, np.int32)`: the same bits, as another type of their size."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(dtype.instance_type))

    return dtype.instance_type(value, dtype), generate


@intrinsic
def polynomial(typing: Any, x: Any, coefficients: Any) -> Any:
    """`polynomial(x, coefficients)` by Horner's rule, for a tuple of x's type, highest first."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = builder.extract_value(arguments[1], 0)
        for index in range(1, len(coefficients)):
            total = builder.fmul(total, arguments[0])
            total = builder.fadd(total, builder.extract_value(arguments[1], index))
        return total

    return x(x, types.UniTuple(x, len(coefficients))), generate
