"""What numba lacks for scanning text quickly: work on 32 bytes at once.

A mask has one bit for each byte of a block, and the block's first byte is its lowest bit. The
instructions are LLVM's portable ones, which become AVX2, SSE2 or NEON.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as untyped_intrinsic
from numpy.typing import NDArray

from streamlearn.jit import inlined_step, step

Bytes = NDArray[np.uint8]

BLOCK = 32

_BYTE, _WORD = ir.IntType(8), ir.IntType(64)
_VECTOR = ir.VectorType(_BYTE, BLOCK)

# Makes a function for kernels out of one that gives its signature and writes its instructions.
intrinsic: Callable[[Any], Any] = untyped_intrinsic


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [at])


def _repeated(builder: Any, value: Any) -> Any:
    zeros = ir.Constant(ir.VectorType(ir.IntType(32), BLOCK), None)
    first = builder.insert_element(_VECTOR(None), builder.trunc(value, _BYTE), _WORD(0))
    return builder.shuffle_vector(first, first, zeros)


@intrinsic
def _compare(_: Any, data: Any, at: Any, low: Any, high: Any, bits: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, data, *arguments[:2])
        block = builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=1)
        lows, highs, set_bits = (_repeated(builder, value) for value in arguments[2:])
        above = builder.sub(builder.or_(block, set_bits), lows)
        inside = builder.icmp_unsigned("<=", above, builder.sub(highs, lows))
        return builder.zext(builder.bitcast(inside, ir.IntType(BLOCK)), _WORD)

    return types.int64(data, *[types.int64] * 4), write


@intrinsic
def move(_: Any, source: Any, at: Any, out: Any, n: Any, length: Any) -> Any:
    """Copy `length` bytes from `source[at]` to `out[n]`. The two may overlap."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        origin = _address(context, builder, source, *arguments[:2])
        target = _address(context, builder, out, *arguments[2:4])
        cgutils.raw_memmove(builder, target, origin, arguments[4], 1)

    return types.void(source, types.int64, out, types.int64, types.int64), write


@intrinsic
def prefetch(_: Any, data: Any, at: Any) -> Any:
    """Have the processor start to load `data[at]`, which may lie past the end."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, number = _address(context, builder, data, *arguments), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, number(0), number(3), number(1)])  # read, keep, data

    return types.void(data, types.int64), write


@intrinsic
def first_bit(_: Any, mask: Any) -> Any:
    """The place of a mask's lowest bit, or 64 if it has none."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), write


@intrinsic
def count_bits(_: Any, mask: Any) -> Any:
    """The number of bits in a mask."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), write


@intrinsic
def seldom(_: Any) -> Any:
    """Mark the calling helper as rarely needed, so that it is not compiled into its callers."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.function.attributes.add("noinline")
        builder.function.attributes.add("cold")

    return types.void(), write


@step
def mask_with_bits(data: Bytes, at: int, low: int, high: int, bits: int) -> int:
    """The mask of the bytes from `at` on that lie from `low` to `high` once `bits` are set in them.

    Nothing outside `data` is read, and `at` may be up to a block past its end.
    """
    if at + BLOCK <= len(data):
        return int(_compare(data, at, low, high, bits))
    return _mask_near_end(data, at, low, high, bits)


@step
def _mask_near_end(data: Bytes, at: int, low: int, high: int, bits: int) -> int:
    seldom()
    start = len(data) - BLOCK
    if start >= 0:
        return int(_compare(data, start, low, high, bits) >> at - start)
    mask = 0
    for place in range(at, len(data)):
        mask |= (low <= data[np.uint64(place)] | bits <= high) << place - at
    return mask


@step
def mask_between(data: Bytes, at: int, low: int, high: int) -> int:
    """The mask of the bytes from `at` on that lie from `low` to `high`."""
    return mask_with_bits(data, at, low, high, 0)


@step
def mask_of(data: Bytes, at: int, byte: int) -> int:
    """The mask of the bytes from `at` on that equal `byte`."""
    return mask_with_bits(data, at, byte, byte, 0)


@inlined_step
def mask_of_three(
    data: Bytes, at: int, first: int, second: int, last: int, distance: int, bits: int
) -> int:
    """The mask of the places where `first` has `second` after it, and `last` at a `distance`.

    As in `mask_with_bits`, `bits` are set in the bytes before they are compared.
    """
    if at + distance + BLOCK <= len(data):
        mask = _compare(data, at, first, first, bits) & _compare(data, at + 1, second, second, bits)
        return int(mask & _compare(data, at + distance, last, last, bits))
    mask = mask_with_bits(data, at + distance, last, last, bits)
    if mask:
        mask &= mask_with_bits(data, at, first, first, bits)
        mask &= mask_with_bits(data, at + 1, second, second, bits)
    return int(mask)


@step
def length_before(mask: int, most: int) -> int:
    """The number of bytes before a mask's first: at most `most`, and at most a block."""
    return min(first_bit(mask | 1 << BLOCK), most)


@step
def copy_ahead(source: Bytes, at: int, out: Bytes, n: int) -> None:
    """Copy a block to `out[n]`, or what both have room for. The caller keeps the part it wants."""
    room = min(len(source) - at, len(out) - n)
    if room >= BLOCK:
        move(source, at, out, n, BLOCK)
    else:
        move(source, at, out, n, room)
