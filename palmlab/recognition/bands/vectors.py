"""Thirty-two 16-bit integers as one value inside the search's kernels.

Its loops are too short for Numba to vectorise. These are LLVM's portable vectors, which give the same
results on any processor. Offsets count elements of a C-contiguous int16 array, and are not checked.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

WIDTH = 32

_intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic  # Callers do not pass the first argument.
_SHORT = ir.IntType(16)
_VECTOR = ir.VectorType(_SHORT, WIDTH)


class _Shorts(types.Type):
    pass


@extending.register_model(_Shorts)
class _ShortsModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, shorts: _Shorts) -> None:
        super().__init__(manager, shorts, _VECTOR)  # type: ignore[no-untyped-call]


_SHORTS = _Shorts("Shorts")


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    start = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(start, [values[1]]), _VECTOR.as_pointer())


def _repeated(builder: Any, number: Any) -> Any:
    one = builder.insert_element(_VECTOR(None), builder.trunc(number, _SHORT), ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), WIDTH)(None))


@_intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """Read the values that start at `offset`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=1, typ=_VECTOR)

    return _SHORTS(array, types.intp), build


@_intrinsic
def store(_: Any, array: Any, offset: Any, shorts: Any) -> Any:
    """Write the values from `offset` on."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=1)

    return types.void(array, types.intp, _SHORTS), build


@_intrinsic
def repeat(_: Any, number: Any) -> Any:
    """Put one number in every place."""
    return _SHORTS(types.int64), lambda context, builder, signature, values: _repeated(builder, *values)


@_intrinsic
def plus(_: Any, left: Any, right: Any) -> Any:
    """Add in each place."""
    return _SHORTS(left, right), lambda context, builder, signature, values: builder.add(*values)


@_intrinsic
def minus(_: Any, left: Any, right: Any) -> Any:
    """Subtract in each place."""
    return _SHORTS(left, right), lambda context, builder, signature, values: builder.sub(*values)


@_intrinsic
def minimum(_: Any, left: Any, right: Any) -> Any:
    """Take the smaller value in each place."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.icmp_signed("<", *values), *values)

    return _SHORTS(left, right), build


@_intrinsic
def first(_: Any, count: Any, chosen: Any, others: Any) -> Any:
    """Take the first `count` places from `chosen`, and the rest from `others`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        early = builder.icmp_signed("<", _VECTOR(list(range(WIDTH))), _repeated(builder, values[0]))
        return builder.select(early, *values[1:])

    return _SHORTS(types.int64, chosen, others), build


@_intrinsic
def below(_: Any, left: Any, right: Any) -> Any:
    """Return a number with a bit set for each place in which `left` is the smaller."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.icmp_signed("<", *values), ir.IntType(WIDTH))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(left, right), build


def _llvm(name: str, *flags: Any) -> Callable[..., Any]:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [*values, *flags]
        kind = ir.FunctionType(context.get_value_type(signature.return_type), [one.type for one in arguments])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), arguments)

    return build


@_intrinsic
def least(_: Any, shorts: Any) -> Any:
    """Return the smallest of the values."""
    return types.int16(shorts), _llvm(f"vector.reduce.smin.v{WIDTH}i16")


@_intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the place of the lowest set bit, or 64 if there is none."""
    return types.int64(types.int64), _llvm("cttz.i64", ir.IntType(1)(0))


@_intrinsic
def bit_count(_: Any, bits: Any) -> Any:
    """Count the set bits."""
    return types.int64(types.int64), _llvm("ctpop.i64")
