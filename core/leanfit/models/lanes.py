"""Machine operations that Numba has no word for: vectors of 16 float32 *lanes*, and bare pointers.

LLVM maps a vector to whatever registers the processor has, with the same rounding on all. Lanes take `+ - * /`,
and compare to a mask, which takes `&`. All of this can be used only inside a kernel.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
_FLOATS, _WORDS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)
_MASK = ir.VectorType(ir.IntType(1), WIDTH)


class Vector(types.Type):  # type: ignore[misc]
    """The Numba type of lanes, and of a mask."""


LANES, MASK = Vector("leanfit_lanes"), Vector("leanfit_mask")
register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS if kind == LANES else _MASK))


def _operator(symbol: Any, operands: Vector, result: Vector, emit: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda _: lambda left, right: result if left == right == operands else None)
    lower_builtin(symbol, operands, operands)(lambda _, builder, __, values: emit(builder, *values))


_operator(operator.add, LANES, LANES, ir.IRBuilder.fadd)
_operator(operator.sub, LANES, LANES, ir.IRBuilder.fsub)
_operator(operator.mul, LANES, LANES, ir.IRBuilder.fmul)
_operator(operator.truediv, LANES, LANES, ir.IRBuilder.fdiv)
_operator(operator.lt, LANES, MASK, lambda builder, left, right: builder.fcmp_ordered("<", left, right))
_operator(operator.le, LANES, MASK, lambda builder, left, right: builder.fcmp_ordered("<=", left, right))
_operator(operator.and_, MASK, MASK, ir.IRBuilder.and_)


def _primitive(declare: Callable[..., Any]) -> Callable[..., Any]:
    primitive: Callable[..., Any] = intrinsic(declare)
    return primitive


def _emitting(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _, builder, __, values: emit(builder, *values)


def _spread(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, WIDTH)(ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, value, ir.IntType(32)(0)), empty, _WORDS(None))


@_primitive
def fill(_: Any, value: Any) -> Any:
    """The value in every lane."""
    return LANES(types.float32), _emitting(_spread)


@_primitive
def load(_: Any, pointer: Any, offset: Any) -> Any:
    """The 16 values, float32 or int32, from `pointer[offset]` on."""
    kind = {types.float32: _FLOATS, types.int32: _WORDS}[pointer.dtype]

    def emit(builder: Any, start: Any, at: Any) -> Any:
        values = builder.load(builder.bitcast(builder.gep(start, [at]), kind.as_pointer()), align=4)
        return values if kind is _FLOATS else builder.sitofp(values, _FLOATS)

    return LANES(pointer, types.int64), _emitting(emit)


@_primitive
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return LANES(MASK, LANES, LANES), _emitting(ir.IRBuilder.select)


@_primitive
def lane(_: Any, lanes: Any, index: Any) -> Any:
    return types.float32(LANES, types.int64), _emitting(ir.IRBuilder.extract_element)


@_primitive
def largest(_: Any, lanes: Any) -> Any:
    """The largest lane. None may be NaN."""

    def emit(builder: Any, values: Any) -> Any:
        for step in (8, 4, 2, 1):
            swapped = builder.shuffle_vector(values, values, _WORDS([at ^ step for at in range(WIDTH)]))
            values = builder.select(builder.fcmp_ordered("<", swapped, values), values, swapped)
        return builder.extract_element(values, ir.IntType(32)(0))

    return types.float32(LANES), _emitting(emit)


@_primitive
def as_bits(_: Any, mask: Any) -> Any:
    return types.uint16(MASK), _emitting(lambda builder, value: builder.bitcast(value, ir.IntType(WIDTH)))


@_primitive
def as_mask(_: Any, bits: Any) -> Any:
    return MASK(types.uint16), _emitting(lambda builder, value: builder.bitcast(value, _MASK))


@_primitive
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""
    return types.int64(types.int64), _emitting(lambda builder, value: builder.cttz(value, ir.IntType(1)(0)))


@_primitive
def uniform(_: Any, seed: Any) -> Any:
    """16 draws from [0, 1): MurmurHash3's finaliser of the seed, offset by lane."""

    def emit(builder: Any, word: Any) -> Any:
        words = builder.add(_spread(builder, word), _WORDS([at * 0x9E3779B9 % 2**32 for at in range(WIDTH)]))
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
            words = builder.xor(words, builder.lshr(words, _WORDS([shift] * WIDTH)))
            words = builder.mul(words, _WORDS([factor] * WIDTH))
        whole = builder.sitofp(builder.lshr(words, _WORDS([8] * WIDTH)), _FLOATS)
        return builder.fmul(whole, _FLOATS([2.0**-24] * WIDTH))

    return LANES(types.uint32), _emitting(emit)


@_primitive
def add_four(_: Any, totals: Any, total_at: Any, terms: Any, term_at: Any) -> Any:
    """`totals[total_at:][:4] += terms[term_at:][:4]` in one instruction, for two pointers to int32."""

    def emit(builder: Any, *values: Any) -> Any:
        four = ir.VectorType(ir.IntType(32), 4).as_pointer()
        total, term = (builder.bitcast(builder.gep(values[at], [values[at + 1]]), four) for at in (0, 2))
        builder.store(builder.add(builder.load(total, align=4), builder.load(term, align=4)), total, align=4)

    words = types.CPointer(types.int32)
    return types.void(words, types.int64, words, types.int64), _emitting(emit)


@_primitive
def pointers(_: Any, record: Any) -> Any:
    """A named tuple with each C-ordered array as a bare pointer, indexed flat. The caller keeps the arrays alive.

    An array costs two atomic reference counts and seven words each time it is handed on; a pointer, one word.
    An array of records stays one, as Numba cannot point to a record, but is no longer counted.
    """

    def bare(kind: Any) -> Any:
        plain = isinstance(kind, types.Array) and not isinstance(kind.dtype, types.Record)
        return types.CPointer(kind.dtype) if plain else kind

    def stripped(context: Any, builder: Any, kind: Any, member: Any) -> Any:
        if not isinstance(kind, types.Array):
            return member
        array = context.make_array(kind)(context, builder, member)
        array.meminfo = cgutils.get_null_value(array.meminfo.type)
        return array._getvalue() if bare(kind) == kind else array.data

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        members = zip(record, cgutils.unpack_tuple(builder, values[0]), strict=True)
        return context.make_tuple(builder, signature.return_type, [stripped(context, builder, *m) for m in members])

    return types.BaseTuple.from_types([bare(kind) for kind in record], record.instance_class)(record), generate
