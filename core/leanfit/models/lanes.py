"""Vectors of 16 *lanes* of float32, or of 16 *words* of int32, for the trees' kernels.

LLVM maps a vector to whatever registers the processor has, with the same rounding on all. Lanes take `+ - * /`,
and compare to a mask, which takes `&`. Words take `+ -`. All of this can be used only inside a kernel.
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
_MASK, _FOUR = ir.VectorType(ir.IntType(1), WIDTH), ir.VectorType(ir.IntType(32), 4)


class Vector(types.Type):  # type: ignore[misc]
    """The Numba type of lanes, of words, and of a mask."""


LANES, WORDS, MASK = Vector("leanfit_lanes"), Vector("leanfit_words"), Vector("leanfit_mask")
_MACHINE = {LANES: _FLOATS, WORDS: _WORDS, MASK: _MASK}
_VECTOR_OF = {types.float32: LANES, types.int32: WORDS}
register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _MACHINE[kind]))


def _operator(symbol: Any, result: Vector | None, emitters: dict[Vector, Callable[..., Any]]) -> None:
    """With no `result`, it is of the operands' kind."""

    def generate(_: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emitters[signature.args[0]](builder, *values)

    type_callable(symbol)(lambda _: lambda left, right: result or left if left == right and left in emitters else None)
    lower_builtin(symbol, Vector, Vector)(generate)


_operator(operator.add, None, {LANES: ir.IRBuilder.fadd, WORDS: ir.IRBuilder.add})
_operator(operator.sub, None, {LANES: ir.IRBuilder.fsub, WORDS: ir.IRBuilder.sub})
_operator(operator.mul, None, {LANES: ir.IRBuilder.fmul})
_operator(operator.truediv, None, {LANES: ir.IRBuilder.fdiv})
_operator(operator.lt, MASK, {LANES: lambda builder, left, right: builder.fcmp_ordered("<", left, right)})
_operator(operator.le, MASK, {LANES: lambda builder, left, right: builder.fcmp_ordered("<=", left, right)})
_operator(operator.and_, None, {MASK: ir.IRBuilder.and_})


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
def no_words(_: Any) -> Any:
    """Zero in every word."""
    return WORDS(), _emitting(lambda _: _WORDS(None))


def _address(builder: Any, start: Any, at: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(start, [at]), kind.as_pointer())


@_primitive
def load(_: Any, pointer: Any, offset: Any) -> Any:
    """The 16 values from `pointer[offset]` on."""
    kind = _VECTOR_OF[pointer.dtype]

    def emit(builder: Any, start: Any, at: Any) -> Any:
        return builder.load(_address(builder, start, at, _MACHINE[kind]), align=4)

    return kind(pointer, types.int64), _emitting(emit)


@_primitive
def store(_: Any, pointer: Any, offset: Any, vector: Any) -> Any:
    def emit(builder: Any, start: Any, at: Any, values: Any) -> None:
        builder.store(values, _address(builder, start, at, values.type), align=4)

    return types.void(pointer, types.int64, _VECTOR_OF[pointer.dtype]), _emitting(emit)


@_primitive
def as_lanes(_: Any, words: Any) -> Any:
    return LANES(WORDS), _emitting(lambda builder, values: builder.sitofp(values, _FLOATS))


@_primitive
def sums_before(_: Any, words: Any) -> Any:
    """For each word, the sum of those before it. Most steps stay within fours, where shuffles are quickest."""

    def emit(builder: Any, values: Any) -> Any:
        steps = [[at - step if at % 4 >= step else WIDTH for at in range(WIDTH)] for step in (1, 2)]
        steps += [[at // step * step - 1 if at & step else WIDTH for at in range(WIDTH)] for step in (4, 8)]
        sums = values
        for sources in steps:
            sums = builder.add(sums, builder.shuffle_vector(sums, _WORDS(None), _WORDS(sources)))
        return builder.sub(sums, values)

    return WORDS(WORDS), _emitting(emit)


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
    def emit(builder: Any, value: Any) -> Any:  # a cast would set the lanes one by one
        own = builder.and_(_spread(builder, value), _WORDS([1 << at for at in range(WIDTH)]))
        return builder.icmp_unsigned("!=", own, _WORDS(None))

    return MASK(types.int32), _emitting(emit)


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
        total, term = (_address(builder, values[at], values[at + 1], _FOUR) for at in (0, 2))
        builder.store(builder.add(builder.load(total, align=4), builder.load(term, align=4)), total, align=4)

    words = types.CPointer(types.int32)
    return types.void(words, types.int64, words, types.int64), _emitting(emit)


@_primitive
def transposed(_: Any, fours: Any, offset: Any, stride: Any) -> Any:
    """Of 16 fours of int32, each `stride` after the last: all their first words, their second, and their third."""

    def emit(builder: Any, start: Any, at: Any, step: Any) -> Any:
        def mixed(first: Any, second: Any, pattern: tuple[int, ...]) -> Any:
            places = [four + place % 4 + place // 4 * WIDTH for four in range(0, WIDTH, 4) for place in pattern]
            return builder.shuffle_vector(first, second, _WORDS(places))

        def joined(parts: list[Any]) -> Any:
            if len(parts) == 1:
                return parts[0]
            first, second = joined(parts[: len(parts) // 2]), joined(parts[len(parts) // 2 :])
            both = ir.VectorType(_WORDS.element, 2 * first.type.count)
            return builder.shuffle_vector(first, second, both(list(range(both.count))))

        offsets = [builder.add(at, builder.mul(step, step.type(place))) for place in range(WIDTH)]
        loaded = [builder.load(_address(builder, start, offset, _FOUR), align=4) for offset in offsets]
        a, b, c, d = (joined(loaded[place::4]) for place in range(4))
        low, high = ((mixed(a, b, half), mixed(c, d, half)) for half in ((0, 4, 1, 5), (2, 6, 3, 7)))
        words = mixed(*low, (0, 1, 4, 5)), mixed(*low, (2, 3, 6, 7)), mixed(*high, (0, 1, 4, 5))
        return cgutils.pack_array(builder, words)

    return types.UniTuple(WORDS, 3)(fours, types.int64, types.int64), _emitting(emit)
