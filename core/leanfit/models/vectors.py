"""Explicit vector instructions for kernels whose loops are too short for the compiler to vectorise well.

A `Vector` is eight floats on every CPU: LLVM splits it where registers are narrower, so sums keep one order.
Wherever a vector is expected, a float stands for eight of itself. These functions exist only inside kernels;
their bodies here write LLVM code. Nothing checks an index.
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

LANES = 8
TAG_BITS = 20
_ALIGNMENT = 64

Vector: TypeAlias = Any
Code: TypeAlias = Any
"""An LLVM value, or the builder that makes them."""

_INDEX, _LANE = ir.IntType(64), ir.IntType(32)
_FLOATS, _BITS = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(_INDEX, LANES)


def padded(count: int) -> int:
    """Room for `count` floats and a vector more. It is an odd number of vectors, so rows spread over the cache."""
    return (-(-count // LANES) + 1 | 1) * LANES


def zeros(*shape: int, kind: Any = np.float64) -> Any:
    """A C array that starts on a vector's boundary."""
    size = math.prod(shape)
    memory = np.zeros(size + _ALIGNMENT, kind)
    start = -memory.ctypes.data % _ALIGNMENT // memory.itemsize
    return memory[start : start + size].reshape(shape)


class VectorType(types.Type):  # type: ignore[misc]
    pass


class MatrixType(types.Type):  # type: ignore[misc]
    """A borrowed matrix: `matrix[row]` is a pointer."""


class FewType(types.SimpleIteratorType):  # type: ignore[misc]
    """Points to the next index and to the stop."""


_FEW = FewType("Few", types.int64)
register_model(FewType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _INDEX.as_pointer()))
_VECTOR, _MATRIX, _POINTER = VectorType("Vector"), MatrixType("Matrix"), types.CPointer(types.float64)
register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))
register_model(MatrixType)(
    lambda manager, kind: models.StructModel(manager, kind, [("data", _POINTER), ("stride", types.int64)])
)


def _declare(function: Any, result_of: Callable[..., Any]) -> None:
    """Tell Numba the type of a call from the types of its arguments; None leaves the call to others."""

    def generic(_: Any, arguments: Any, __: Any) -> Any:
        result = result_of(*arguments)
        return None if result is None else result(*map(types.unliteral, arguments))

    infer_global(function, types.Function(type("Template", (AbstractTemplate,), {"key": function, "generic": generic})))


def _define(function: Any, emit: Callable[..., Code], *kinds: Any) -> None:
    lower_builtin(function, *kinds)(lambda _, code, __, values: emit(code, *values))


def _instruction(result: Any) -> Callable[[Callable[..., Code]], Callable[..., Any]]:
    def register(emit: Callable[..., Code]) -> Callable[..., Any]:
        _declare(emit, lambda *_: result)
        _define(emit, emit, types.VarArg(types.Any))
        return emit

    return register


def _shuffle(code: Code, first: Code, second: Code, lanes: list[int]) -> Code:
    return code.shuffle_vector(first, second, ir.Constant(ir.VectorType(_LANE, LANES), lanes))


@_instruction(_VECTOR)
def spread(code: Code, value: Code) -> Code:
    if isinstance(value, float):
        return ir.Constant(_FLOATS, [value] * LANES)
    if isinstance(value.type, ir.VectorType):
        return value
    empty = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    return _shuffle(code, code.insert_element(empty, value, _LANE(0)), empty, [0] * LANES)


@_instruction(_VECTOR)
def load(code: Code, pointer: Code, at: Code) -> Code:
    return code.load(code.bitcast(code.gep(pointer, [at]), _FLOATS.as_pointer()), align=8)


@_instruction(types.none)
def store(code: Code, pointer: Code, at: Code, value: Code) -> None:
    code.store(spread(code, value), code.bitcast(code.gep(pointer, [at]), _FLOATS.as_pointer()), align=8)


@_instruction(_VECTOR)
def fma(code: Code, *terms: Code) -> Code:
    """a * b + c, rounded once where the CPU can."""
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
    function = cgutils.get_or_insert_function(code.module, kind, f"llvm.fmuladd.v{LANES}f64")
    return code.call(function, [spread(code, term) for term in terms])


def _either(code: Code, comparison: str, first: Code, second: Code) -> Code:
    first, second = spread(code, first), spread(code, second)
    return code.select(code.fcmp_ordered(comparison, first, second), first, second)


@_instruction(_VECTOR)
def maximum(code: Code, first: Code, second: Code) -> Code:
    """The second, if either is NaN."""
    return _either(code, ">", first, second)


@_instruction(_VECTOR)
def minimum(code: Code, first: Code, second: Code) -> Code:
    """The second, if either is NaN."""
    return _either(code, "<", first, second)


@_instruction(_VECTOR)
def if_at_most(code: Code, *values: Code) -> Code:
    """`c if a <= b else d`, lane by lane."""
    a, b, c, d = (spread(code, value) for value in values)
    return code.select(code.fcmp_ordered("<=", a, b), c, d)


@_instruction(types.boolean)
def any_at_most(code: Code, first: Code, second: Code) -> Code:
    bits = code.bitcast(code.fcmp_ordered("<=", first, second), ir.IntType(LANES))
    return code.icmp_unsigned("!=", bits, bits.type(0))


@_instruction(_VECTOR)
def root(code: Code, vector: Code) -> Code:
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    return code.call(cgutils.get_or_insert_function(code.module, kind, f"llvm.sqrt.v{LANES}f64"), [vector])


def _across(code: Code, vector: Code, combine: Callable[[Code, Code], Code]) -> Code:
    for distance in (4, 2, 1):
        vector = combine(vector, _shuffle(code, vector, vector, [lane ^ distance for lane in range(LANES)]))
    return code.extract_element(vector, _LANE(0))


@_instruction(types.float64)
def total(code: Code, vector: Code) -> Code:
    return _across(code, vector, code.fadd)


@_instruction(types.float64)
def largest(code: Code, vector: Code) -> Code:
    return _across(code, vector, lambda first, second: maximum(code, first, second))


@_instruction(_VECTOR)
def tagged(code: Code, vector: Code, at: Code) -> Code:
    """The values with their positions, from `at` on, in their last bits: the largest then tells where it was."""
    kept = code.and_(code.bitcast(vector, _BITS), ir.Constant(_BITS, [-1 << TAG_BITS] * LANES))
    positions = code.or_(spread(code, at), ir.Constant(_BITS, list(range(LANES))))
    return code.bitcast(code.or_(kept, positions), _FLOATS)


@_instruction(types.int64)
def tag(code: Code, value: Code) -> Code:
    return code.and_(code.bitcast(value, _INDEX), _INDEX((1 << TAG_BITS) - 1))


@_instruction(_VECTOR)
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


@_instruction(types.CPointer(_VECTOR))
def tile(code: Code) -> Code:
    """Eight vectors of zeros. They stay in registers if only loops over `range(LANES)` index them."""
    vectors = cgutils.alloca_once(code, _FLOATS, size=LANES)
    for row in range(LANES):
        code.store(spread(code, 0.0), code.gep(vectors, [_INDEX(row)]))
    return vectors


@_instruction(_VECTOR)
def totals(code: Code, vectors: Code) -> Code:
    """The total of each vector of a tile."""
    level = [code.load(code.gep(vectors, [_INDEX(row)])) for row in range(LANES)]
    for distance in (1, 2, 4):
        own = [lane + LANES * bool(lane & distance) for lane in range(LANES)]
        level = [
            code.fadd(_shuffle(code, a, b, own), _shuffle(code, a, b, [lane ^ distance for lane in own]))
            for a, b in zip(level[::2], level[1::2], strict=True)
        ]
    return level[0]


@_instruction(_FEW)
def few(code: Code, *bounds: Code) -> Code:
    """`range`, with a step of one, in a loop that is neither unrolled nor vectorised.

    Both take time to compile, and add branches that a short loop would mispredict.
    """
    state = cgutils.alloca_once(code, _INDEX, size=2)
    code.store(bounds[0] if len(bounds) == 2 else _INDEX(0), state)
    code.store(bounds[-1], code.gep(state, [_INDEX(1)]))
    return state


def _next_of_few(_: Any, code: Code, __: Any, values: Any, result: Any) -> None:
    index, hide = code.load(values[0]), ir.InlineAsm(ir.FunctionType(_INDEX, [_INDEX]), "", "=r,0")
    result.set_valid(code.icmp_signed("<", index, code.load(code.gep(values[0], [_INDEX(1)]))))
    result.yield_(index)
    # The compiler cannot see through the empty instruction, and so cannot count the turns.
    code.store(code.call(hide, [code.add(index, _INDEX(1))], attrs=("readnone", "nounwind")), values[0])


def borrow(record: Any) -> Any:
    """A named tuple with its C arrays as bare pointers, which are one word each and never index from the end.

    Floats in two dimensions become a matrix; any other array is indexed flat. An array of records stays as it is, as
    Numba cannot point to a record. The arrays must be the kernel's arguments, so that Python keeps them alive.
    """
    raise NotImplementedError("borrow exists only inside kernels")


def _borrowed(kind: Any) -> Any:
    if not isinstance(kind, types.Array) or isinstance(kind.dtype, types.Record):
        return kind
    return _MATRIX if (kind.dtype, kind.ndim) == (types.float64, 2) else types.CPointer(kind.dtype)


def _borrow(context: Any, code: Code, signature: Any, values: Any) -> Code:
    members = cgutils.unpack_tuple(code, values[0])
    for at, (given, kind) in enumerate(zip(signature.args[0], signature.return_type, strict=True)):
        if isinstance(given, types.Array):
            array = context.make_array(given)(context, code, members[at])
            if kind == given:
                array.meminfo = cgutils.get_null_value(array.meminfo.type)
                members[at] = array._getvalue()
            elif kind == _MATRIX:
                members[at] = cgutils.pack_struct(code, [array.data, code.extract_value(array.shape, 1)])
            else:
                members[at] = array.data
    return context.make_tuple(code, signature.return_type, members)


def _row(code: Code, matrix: Code, row: Code) -> Code:
    return code.gep(code.extract_value(matrix, 0), [code.mul(row, code.extract_value(matrix, 1))])


def _arithmetic(name: str, opcode: str) -> None:
    def emit(code: Code, first: Code, second: Code) -> Code:
        return getattr(code, opcode)(spread(code, first), spread(code, second))

    for function in (getattr(operator, name), getattr(operator, f"i{name}")):
        _declare(function, lambda *kinds: _VECTOR if _VECTOR in kinds else None)
        for kinds in ((VectorType, VectorType), (VectorType, types.float64), (types.float64, VectorType)):
            _define(function, emit, *kinds)


lower_builtin("iternext", FewType)(iternext_impl(RefType.UNTRACKED)(_next_of_few))
_declare(borrow, lambda record: types.BaseTuple.from_types([*map(_borrowed, record)], record.instance_class))
lower_builtin(borrow, types.BaseNamedTuple)(_borrow)
_declare(operator.getitem, lambda kind, _: {_MATRIX: _POINTER, _VECTOR: types.float64}.get(kind))
_define(operator.getitem, _row, MatrixType, types.Integer)
_define(operator.getitem, ir.IRBuilder.extract_element, VectorType, types.Integer)
for _name, _opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _arithmetic(_name, _opcode)
