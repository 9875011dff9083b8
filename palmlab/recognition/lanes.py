"""Sixteen 32-bit numbers, or thirty-two of 16 bits, as one value inside Numba kernels.

Numba does not vectorise short loops by itself. These are LLVM's portable vectors: AVX-512,
AVX2 or NEON where the processor has them, and plain arithmetic elsewhere, with the same results.
Offsets count elements of a C-contiguous array and are not checked.
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from palmlab.core.arrays import Array

LANES, SHORT_LANES = 16, 32

_intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic  # Callers do not pass the first argument.


def aligned(dtype: type[np.generic], *shapes: tuple[int, ...]) -> list[Array]:
    """Return unfilled 32-bit arrays that each start a cache line. Lanes across two load half as fast."""
    sizes = [math.prod(shape) for shape in shapes]
    block, arrays = np.empty(sum(sizes) + LANES * len(sizes), dtype), []
    start = -block.ctypes.data // 4 % LANES
    for shape, size in zip(shapes, sizes, strict=True):
        arrays.append(block[start : start + size].reshape(shape))
        start += size + -size % LANES
    return arrays


class _Lanes(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        number = ir.FloatType() if element == types.float32 else ir.IntType(element.bitwidth)
        self.vector = ir.VectorType(number, 32 * LANES // element.bitwidth)
        super().__init__(f"Lanes({element})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)  # type: ignore[no-untyped-call]


def _llvm(name: str, *flags: Any) -> Callable[..., Any]:
    """Return the builder of a call to one of LLVM's intrinsics."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments, first = [*values, *flags], values[0].type
        kind = ir.FunctionType(context.get_value_type(signature.return_type), [one.type for one in arguments])
        on = f"v{first.count}{first.element.intrinsic_name}" if isinstance(first, ir.VectorType) else first
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{on}"), arguments
        )

    return build


def _address(context: Any, builder: Any, signature: Any, values: Any, lanes: _Lanes) -> Any:
    start = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(start, [values[1]]), lanes.vector.as_pointer())


@_intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """Read the lanes that start at `offset`."""
    lanes = _Lanes(array.dtype)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, lanes), align=1, typ=lanes.vector)

    return lanes(array, types.intp), build


@_intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write the lanes from `offset` on."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, lanes), align=1)

    return types.void(array, types.intp, _Lanes(array.dtype)), build


@_intrinsic
def repeat(_: Any, number: Any) -> Any:
    """Put one number in every lane."""
    lanes = _Lanes(number)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(lanes.vector(None), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes.vector.count)(None))

    return lanes(number), build


@_intrinsic
def tally(_: Any, tallies: Any, lanes: Any) -> Any:
    """Add the set bits of each byte of `lanes` to that byte of `tallies`, which holds 31 such counts.

    Bytes are what AVX2 and NEON count. Widening them costs as much again, so `widen` does it once.
    """

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        octets = ir.VectorType(ir.IntType(8), 4 * LANES)
        kind, name = ir.FunctionType(octets, [octets]), f"llvm.ctpop.v{octets.count}i8"
        so_far, bits = (builder.bitcast(value, octets) for value in values)
        counts = builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [bits])
        return builder.bitcast(builder.add(so_far, counts), lanes.vector)

    return lanes(lanes, lanes), build


@_intrinsic
def widen(_: Any, tallies: Any) -> Any:
    """Add up the four bytes of each 32-bit lane."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        for bits in (8, 16):
            wide = ir.VectorType(ir.IntType(2 * bits), LANES * 16 // bits)
            pairs = builder.bitcast(sums, wide)
            low = builder.and_(pairs, wide([2**bits - 1] * wide.count))
            sums = builder.add(low, builder.lshr(pairs, wide([bits] * wide.count)))
        return sums

    return tallies(tallies), build


@_intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """Return `left * right + addend` for lanes of floats."""
    return left(left, left, left), _llvm("fmuladd")


@_intrinsic
def minimum(_: Any, left: Any, right: Any) -> Any:
    """Take the smaller value in each lane."""
    return left(left, left), _llvm("smin" if left.element.signed else "umin")


@_intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    """Take the greater value in each lane of floats."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values), *values)

    return left(left, left), build


@_intrinsic
def least(_: Any, lanes: Any) -> Any:
    """Return the smallest of the lanes."""
    return lanes.element(lanes), _llvm("vector.reduce.smin" if lanes.element.signed else "vector.reduce.umin")


@_intrinsic
def total(_: Any, lanes: Any) -> Any:
    """Return the sum of the lanes."""

    def add_floats(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        numbers = (builder.extract_element(*values, ir.IntType(32)(lane)) for lane in range(LANES))
        return reduce(builder.fadd, numbers)

    return lanes.element(lanes), add_floats if lanes.element == types.float32 else _llvm("vector.reduce.add")


@_intrinsic
def leading(_: Any, count: Any, chosen: Any, others: Any) -> Any:
    """Take the first `count` lanes from `chosen`, and the rest from `others`. `count` is in every lane."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = chosen.vector(list(range(chosen.vector.count)))
        return builder.select(builder.icmp_signed("<", places, values[0]), *values[1:])

    return chosen(chosen, chosen, chosen), build


@_intrinsic
def below(_: Any, left: Any, right: Any) -> Any:
    """Return a number with a bit set for each signed lane in which `left` is the smaller."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.icmp_signed("<", *values), ir.IntType(left.vector.count))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(left, left), build


@_intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the place of a number's lowest set bit, or 64 if there is none."""
    return types.int64(types.int64), _llvm("cttz", ir.IntType(1)(0))


@_intrinsic
def bit_count(_: Any, bits: Any) -> Any:
    """Count a number's set bits."""
    return types.int64(types.int64), _llvm("ctpop")


def _define(symbol: Any, instruction: str) -> None:
    @type_callable(symbol)
    def _(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, _Lanes) and left == right else None

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, "f" * (signature.return_type.element == types.float32) + instruction)(*values)

    lower_builtin(symbol, _Lanes, _Lanes)(build)


_define(operator.add, "add")
_define(operator.sub, "sub")
_define(operator.mul, "mul")
_define(operator.xor, "xor")
