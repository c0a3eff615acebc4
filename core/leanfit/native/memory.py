"""Memory as vector instructions want it: aligned, padded, and reached through bare pointers in plain loops."""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from leanfit.arrays import Floats
from leanfit.native.instructions import INDEX, Code, declare, define, instruction
from leanfit.native.simd import LANES

_ALIGNMENT = 64


def padded(count: int) -> int:
    """Room for `count` floats and a vector more. It is an odd number of vectors, so rows spread over the cache."""
    return (-(-count // LANES) + 1 | 1) * LANES


def zeros(*shape: int, kind: Any = np.float64) -> Any:
    """A C array that starts on a vector's boundary."""
    size = math.prod(shape)
    memory = np.zeros(size + _ALIGNMENT, kind)
    start = -memory.ctypes.data % _ALIGNMENT // memory.itemsize
    return memory[start : start + size].reshape(shape)


def workspace(rows: int, columns: int) -> Floats:
    """Aligned zeros of at least that shape."""
    room: Floats = zeros(rows, padded(columns))
    return room


class MatrixType(types.Type):  # type: ignore[misc]
    """A borrowed matrix: `matrix[row]` is a pointer."""


class FewType(types.SimpleIteratorType):  # type: ignore[misc]
    """Points to the next index and to the stop."""


_FEW, _MATRIX, _POINTER = FewType("Few", types.int64), MatrixType("Matrix"), types.CPointer(types.float64)
register_model(FewType)(lambda manager, kind: models.PrimitiveModel(manager, kind, INDEX.as_pointer()))
register_model(MatrixType)(
    lambda manager, kind: models.StructModel(manager, kind, [("data", _POINTER), ("stride", types.int64)])
)


@instruction(_FEW)
def few(code: Code, *bounds: Code) -> Code:
    """`range`, with a step of one, in a loop that is neither unrolled nor vectorised.

    Both take time to compile, and add branches that a short loop would mispredict.
    """
    state = cgutils.alloca_once(code, INDEX, size=2)
    code.store(bounds[0] if len(bounds) == 2 else INDEX(0), state)
    code.store(bounds[-1], code.gep(state, [INDEX(1)]))
    return state


def _next_of_few(_: Any, code: Code, __: Any, values: Any, result: Any) -> None:
    index, hide = code.load(values[0]), ir.InlineAsm(ir.FunctionType(INDEX, [INDEX]), "", "=r,0")
    result.set_valid(code.icmp_signed("<", index, code.load(code.gep(values[0], [INDEX(1)]))))
    result.yield_(index)
    # The compiler cannot see through the empty instruction, and so cannot count the turns.
    code.store(code.call(hide, [code.add(index, INDEX(1))], attrs=("readnone", "nounwind")), values[0])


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


lower_builtin("iternext", FewType)(iternext_impl(RefType.UNTRACKED)(_next_of_few))
declare(borrow, lambda record: types.BaseTuple.from_types([*map(_borrowed, record)], record.instance_class))
lower_builtin(borrow, types.BaseNamedTuple)(_borrow)
declare(operator.getitem, lambda kind, _: _POINTER if kind == _MATRIX else None)
define(operator.getitem, _row, MatrixType, types.Integer)
