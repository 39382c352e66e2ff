"""Sixteen float64 values at a time, which LLVM maps onto whatever vector registers the machine has.

The rows of a network are so short that an ordinary loop spends longer starting than working. Rows are named by address,
so nothing here is checked: `buffer` leaves room for a last vector that overhangs the row.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from gnnx.graphs.graph import Floats
from gnnx.jit import inlined

LANES = 16
LINE = 8  # values in a cache line
_DOUBLE = ir.DoubleType()
_LLVM = ir.VectorType(_DOUBLE, LANES)

Vector = Any


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _LLVM)


_VECTOR, _INT = _VectorType(), types.int64


def padded(width: int, multiple: int = LANES) -> int:
    return -(-width // multiple) * multiple


def buffer(*shape: int) -> Floats:
    """Zeros that start on a cache line, with spare room behind them."""
    count = int(np.prod(shape))
    block = np.zeros(count + LINE + 2 * LANES)
    start = -(block.ctypes.data // block.itemsize) % LINE
    return block[start : start + count].reshape(shape)


def _pointer(builder: Any, args: Any, kind: Any) -> Any:
    return builder.inttoptr(builder.add(args[0], builder.shl(args[1], args[1].type(3))), kind.as_pointer())


def _reader(result: Any, kind: Any) -> Any:
    def read(context: Any, address: Any, column: Any) -> Any:
        return result(_INT, _INT), lambda _, builder, __, args: builder.load(_pointer(builder, args, kind), align=8)

    return intrinsic(read)


def _writer(given: Any, kind: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        builder.store(args[2], _pointer(builder, args, kind), align=8)
        return context.get_dummy_value()

    def write(context: Any, address: Any, column: Any, value: Any) -> Any:
        return types.none(_INT, _INT, given), emit

    return intrinsic(write)


load, store = _reader(_VECTOR, _LLVM), _writer(_VECTOR, _LLVM)
get, put = _reader(types.float64, _DOUBLE), _writer(types.float64, _DOUBLE)


@intrinsic
def splat(context: Any, value: Any) -> Any:
    """One number in every lane."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        first = builder.insert_element(_LLVM(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _VECTOR(types.float64), emit


@intrinsic
def add(context: Any, first: Any, second: Any) -> Any:
    return _VECTOR(_VECTOR, _VECTOR), lambda _, builder, __, args: builder.fadd(*args)


@intrinsic
def multiply(context: Any, first: Any, second: Any) -> Any:
    return _VECTOR(_VECTOR, _VECTOR), lambda _, builder, __, args: builder.fmul(*args)


@intrinsic
def larger(context: Any, first: Any, second: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return _VECTOR(_VECTOR, _VECTOR), emit


@intrinsic
def add_product(context: Any, first: Any, second: Any, start: Any) -> Any:
    """`first * second + start`."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        form = ir.FunctionType(_LLVM, [_LLVM] * 3)
        return builder.call(cgutils.get_or_insert_function(builder.module, form, f"llvm.fmuladd.v{LANES}f64"), args)

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), emit


@inlined
def rectify(x: Vector, slope: float) -> Vector:
    """ReLU at slope 0, leaky ReLU above it, and the identity at 1."""
    return larger(x, multiply(x, splat(slope)))


def packed(weight: Floats) -> Floats:
    """A matrix as `affine` reads it: sixteen columns at a time, over an even number of rows."""
    inputs, width = weight.shape
    blocks = buffer(padded(width) // LANES, padded(inputs, 2), LANES)
    for block, first in zip(blocks, range(0, width, LANES), strict=True):
        part = weight[:, first : first + LANES]
        block[:inputs, : part.shape[1]] = part
    return blocks


@inlined
def affine(out: int, start: int, x: int, weight: int, inputs: int, width: int, slope: float) -> None:
    """`out = rectify(start + x @ weight)`, in two sums so that neither waits for the other."""
    column = at = 0
    while column < width:
        even, odd = load(start, column), splat(0.0)
        row = 0
        while row < inputs:
            even = add_product(splat(get(x, row)), load(weight, at), even)
            odd = add_product(splat(get(x, row + 1)), load(weight, at + LANES), odd)
            row += 2
            at += 2 * LANES
        store(out, column, rectify(add(even, odd), slope))
        column += LANES
