"""Explicit vector instructions for kernels whose loops are too short for the compiler to vectorise well.

A vector is 64 bytes on every CPU: LLVM splits it where registers are narrower, so sums keep one order. The operators,
`load`, `store` and `largest` take vectors of any kind. The rest are for eight float64, where a float stands for eight
of itself. These functions exist only inside kernels. Nothing checks an index.
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from leanfit.native.instructions import INDEX, LANE, Code, call, declare, define, instruction

LANES = 8
TAG_BITS = 20
Vector: TypeAlias = Any


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, scalar: Any, element: Any, count: int) -> None:
        super().__init__(f"{count} x {scalar}")
        self.scalar, self.machine = scalar, ir.VectorType(element, count)


register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.machine))
F64, F32 = VectorType(types.float64, ir.DoubleType(), LANES), VectorType(types.float32, ir.FloatType(), 2 * LANES)
I32, MASK = VectorType(types.int32, LANE, 2 * LANES), VectorType(types.boolean, ir.IntType(1), 2 * LANES)
_VECTOR_OF = {kind.scalar: kind for kind in (F64, F32, I32)}
_FLOATS, _BITS = F64.machine, ir.VectorType(INDEX, LANES)


def shuffle(code: Code, first: Code, second: Code, lanes: list[int]) -> Code:
    return code.shuffle_vector(first, second, ir.Constant(ir.VectorType(LANE, len(lanes)), lanes))


@instruction(F64)
def spread(code: Code, value: Code, count: int = LANES) -> Code:
    if isinstance(value, float):
        return ir.Constant(_FLOATS, [value] * LANES)
    if isinstance(value.type, ir.VectorType):
        return value
    empty = ir.Constant(ir.VectorType(value.type, count), ir.Undefined)
    return shuffle(code, code.insert_element(empty, value, LANE(0)), empty, [0] * count)


def address(code: Code, pointer: Code, at: Code, count: int) -> Code:
    return code.bitcast(code.gep(pointer, [at]), ir.VectorType(pointer.type.pointee, count).as_pointer())


@instruction(lambda pointer, _: _VECTOR_OF[pointer.dtype], None, types.int64)
def load(code: Code, pointer: Code, at: Code) -> Code:
    count = LANES if pointer.type.pointee == _FLOATS.element else 2 * LANES
    return code.load(address(code, pointer, at, count), align=64 // count)


@instruction(types.none, None, types.int64)
def store(code: Code, pointer: Code, at: Code, value: Code) -> None:
    vector = spread(code, value)
    code.store(vector, address(code, pointer, at, vector.type.count), align=64 // vector.type.count)


@instruction(F64)
def fma(code: Code, *terms: Code) -> Code:
    """a * b + c, rounded once where the CPU can."""
    return call(code, f"llvm.fmuladd.v{LANES}f64", _FLOATS, *(spread(code, term) for term in terms))


def _either(code: Code, comparison: str, first: Code, second: Code) -> Code:
    first, second = spread(code, first), spread(code, second)
    return code.select(code.fcmp_ordered(comparison, first, second), first, second)


@instruction(F64)
def maximum(code: Code, first: Code, second: Code) -> Code:
    """The second, if either is NaN."""
    return _either(code, ">", first, second)


@instruction(F64)
def minimum(code: Code, first: Code, second: Code) -> Code:
    """The second, if either is NaN."""
    return _either(code, "<", first, second)


@instruction(F64)
def if_at_most(code: Code, *values: Code) -> Code:
    """`c if a <= b else d`, lane by lane."""
    a, b, c, d = (spread(code, value) for value in values)
    return code.select(code.fcmp_ordered("<=", a, b), c, d)


@instruction(types.boolean)
def any_at_most(code: Code, first: Code, second: Code) -> Code:
    bits = code.bitcast(code.fcmp_ordered("<=", first, second), ir.IntType(LANES))
    return code.icmp_unsigned("!=", bits, bits.type(0))


@instruction(types.int64, types.int64)
def lowest_bit(code: Code, bits: Code) -> Code:
    """The position of the lowest bit that is set."""
    return code.cttz(bits, ir.IntType(1)(0))


@instruction(F64)
def root(code: Code, vector: Code) -> Code:
    return call(code, f"llvm.sqrt.v{LANES}f64", _FLOATS, vector)


def _across(code: Code, vector: Code, combine: Callable[[Code, Code], Code]) -> Code:
    lanes = range(vector.type.count)
    for distance in (8, 4, 2, 1)[len(lanes) == LANES :]:
        vector = combine(vector, shuffle(code, vector, vector, [lane ^ distance for lane in lanes]))
    return code.extract_element(vector, LANE(0))


@instruction(types.float64)
def total(code: Code, vector: Code) -> Code:
    return _across(code, vector, code.fadd)


@instruction(lambda vector: vector.scalar)
def largest(code: Code, vector: Code) -> Code:
    return _across(code, vector, lambda first, second: maximum(code, first, second))


@instruction(F64)
def tagged(code: Code, vector: Code, at: Code) -> Code:
    """The values with their positions, from `at` on, in their last bits: the largest then tells where it was."""
    kept = code.and_(code.bitcast(vector, _BITS), ir.Constant(_BITS, [-1 << TAG_BITS] * LANES))
    positions = code.or_(spread(code, at), ir.Constant(_BITS, list(range(LANES))))
    return code.bitcast(code.or_(kept, positions), _FLOATS)


@instruction(types.int64)
def tag(code: Code, value: Code) -> Code:
    return code.and_(code.bitcast(value, INDEX), INDEX((1 << TAG_BITS) - 1))


@instruction(F64)
def exp(code: Code, x: Code) -> Code:
    """To 13 digits, as 2^k times a Taylor series. Beyond ±100 it is constant, so no product turns subnormal."""
    x = minimum(code, 100.0, maximum(code, -100.0, x))
    shift = 1.5 * 2**52 + 1023  # adding it leaves k, rounded and biased, in the last bits
    shifted = fma(code, x, 1 / math.log(2), shift)
    rest = fma(code, code.fsub(shifted, spread(code, shift)), -math.log(2), x)
    square = code.fmul(rest, rest)
    odd, even = (
        reduce(lambda series, term: fma(code, series, square, term), [1 / math.factorial(n) for n in orders])
        for orders in (range(11, 0, -2), range(10, -1, -2))
    )
    power = code.shl(code.bitcast(shifted, _BITS), ir.Constant(_BITS, [52] * LANES))
    return code.fmul(fma(code, odd, rest, even), code.bitcast(power, _FLOATS))


@instruction(types.CPointer(F64))
def tile(code: Code) -> Code:
    """Eight vectors of zeros. They stay in registers if only loops over `range(LANES)` index them."""
    vectors = cgutils.alloca_once(code, _FLOATS, size=LANES)
    for row in range(LANES):
        code.store(spread(code, 0.0), code.gep(vectors, [INDEX(row)]))
    return vectors


@instruction(F64)
def totals(code: Code, vectors: Code) -> Code:
    """The total of each vector of a tile."""
    level = [code.load(code.gep(vectors, [INDEX(row)])) for row in range(LANES)]
    for distance in (1, 2, 4):
        own = [lane + LANES * bool(lane & distance) for lane in range(LANES)]
        level = [
            code.fadd(shuffle(code, a, b, own), shuffle(code, a, b, [lane ^ distance for lane in own]))
            for a, b in zip(level[::2], level[1::2], strict=True)
        ]
    return level[0]


def _operator(function: Any, on_floats: Callable[..., Code], on_others: Any = None, result: Any = None) -> None:
    """With no `result`, it is of the operands' kind."""

    def emit(code: Code, first: Code, second: Code) -> Code:
        first, second = spread(code, first), spread(code, second)
        return (on_others if isinstance(first.type.element, ir.IntType) else on_floats)(code, first, second)

    declare(function, lambda *kinds: next((result or kind for kind in kinds if isinstance(kind, VectorType)), None))
    for kinds in ((VectorType, VectorType), (VectorType, types.float64), (types.float64, VectorType)):
        define(function, emit, *kinds)


for _name in ("{}", "i{}"):
    _operator(getattr(operator, _name.format("add")), ir.IRBuilder.fadd, ir.IRBuilder.add)
    _operator(getattr(operator, _name.format("sub")), ir.IRBuilder.fsub, ir.IRBuilder.sub)
    _operator(getattr(operator, _name.format("mul")), ir.IRBuilder.fmul, ir.IRBuilder.mul)
    _operator(getattr(operator, _name.format("truediv")), ir.IRBuilder.fdiv)
_operator(operator.lt, lambda code, first, second: code.fcmp_ordered("<", first, second), result=MASK)
_operator(operator.le, lambda code, first, second: code.fcmp_ordered("<=", first, second), result=MASK)
_operator(operator.and_, ir.IRBuilder.and_, ir.IRBuilder.and_)
declare(operator.getitem, lambda kind, _: kind.scalar if isinstance(kind, VectorType) else None)
define(operator.getitem, ir.IRBuilder.extract_element, VectorType, types.Integer)
