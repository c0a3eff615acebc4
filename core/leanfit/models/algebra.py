"""Kernels that several families call. An edit here recompiles every kernel.

Without fastmath the compiler may neither fuse nor reorder sums, so the inner loops are written in explicit vectors.
Matrices are in C order and may be larger than the part in use, which is named by ranges. Nothing checks bounds, and
only `workspace` is meant to be called from Python.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, types
from numba.extending import intrinsic

from leanfit.arrays import Floats, Ints
from leanfit.compiled import kernel
from leanfit.data.folds import Folds

LANES = 8
_FEATURES = codegen.get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
TILE_ROWS, TILE_COLUMNS = (8, 16) if "+avx512f" in _FEATURES else (4, 8)
"""The sums that fit in the registers. Each is added up in order, so the tile's size never changes a result."""
PANEL, SLAB = 8, 64
"""A factorisation updates this many rows at a time: for the registers, and for the cache."""

# NumPy integers, because Numba compiles a kernel again for each literal that it is called with.
FULL, UPPER, LOWER_RIGHT = np.arange(3)
"""Shapes of a product: all of it; at least its upper triangle; all of it, where `right` is lower triangular."""

_INDEX, _LANE = ir.IntType(64), ir.IntType(32)
_VECTOR, _INDEXES = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(_INDEX, LANES)


class _Vectors:
    """Writes the LLVM instructions for vectors of `LANES` numbers. A mask of None means every lane."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, values, strict=True)
        ]

    def call(self, name: str, result: Any, *values: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), values)

    def spread(self, value: Any) -> Any:
        if isinstance(value, float):
            return _VECTOR([value] * LANES)
        empty = ir.VectorType(value.type, LANES)(None)
        first = self.builder.insert_element(empty, value, _LANE(0))
        return self.builder.shuffle_vector(first, empty, ir.VectorType(_LANE, LANES)(None))

    def fma(self, a: Any, b: Any, c: Any) -> Any:
        return self.call(f"llvm.fmuladd.v{LANES}f64", _VECTOR, a, b, c)

    def mask(self, count: Any, first: int = 0) -> Any:
        return self.builder.icmp_signed("<", _INDEXES(list(range(first, first + LANES))), self.spread(count))

    def cell(self, matrix: Any, row: Any, column: Any) -> Any:
        width = self.builder.extract_value(matrix.shape, 1)
        return self.builder.gep(matrix.data, [self.builder.add(self.builder.mul(row, width), column)])

    def load(self, pointer: Any, offset: Any, mask: Any) -> Any:
        address = self.builder.bitcast(self.builder.gep(pointer, [offset]), _VECTOR.as_pointer())
        if mask is None:
            return self.builder.load(address, align=8)
        return self.call(f"llvm.masked.load.v{LANES}f64.p0", _VECTOR, address, _LANE(8), mask, self.spread(0.0))

    def store(self, value: Any, pointer: Any, offset: Any, mask: Any) -> None:
        address = self.builder.bitcast(self.builder.gep(pointer, [offset]), _VECTOR.as_pointer())
        if mask is None:
            self.builder.store(value, address, align=8)
        else:
            self.call(f"llvm.masked.store.v{LANES}f64.p0", ir.VoidType(), value, address, _LANE(8), mask)

    def sweep(self, count: Any, step: Callable[[Any, Any], None], width: int = LANES) -> None:
        """`step(offset, None)` for each whole `width` of `count`, then `step(offset, rest)` if some are left."""
        builder = self.builder
        whole = builder.and_(count, _INDEX(-width))
        with cgutils.for_range_slice(builder, _INDEX(0), whole, _INDEX(width)) as (offset, _):
            step(offset, None)
        with builder.if_then(builder.icmp_signed("<", whole, count)):
            step(whole, builder.sub(count, whole))

    def exp(self, x: Any) -> Any:
        """2^k exp(r), with k whole and |r| at most ln(2)/2, where 13 terms of the series are exact to rounding."""
        builder, spread = self.builder, self.spread
        x = builder.select(builder.fcmp_ordered(">", x, spread(700.0)), spread(700.0), x)
        shift = spread(1.5 * 2.0**52 + 1023)  # adding it rounds, and leaves the biased exponent in the low bits
        shifted = self.fma(x, spread(1 / math.log(2)), shift)
        k = builder.fsub(shifted, shift)
        r = self.fma(k, spread(-1.9082149292705877e-10), self.fma(k, spread(-0.6931471803691238), x))
        series = spread(1 / math.factorial(12))
        for order in reversed(range(12)):
            series = self.fma(series, r, spread(1 / math.factorial(order)))
        power = builder.bitcast(builder.shl(builder.bitcast(shifted, _INDEXES), _INDEXES([52] * LANES)), _VECTOR)
        return builder.select(builder.fcmp_ordered("<", x, spread(-200.0)), spread(0.0), builder.fmul(series, power))


_ROW, _MATRIX, _REAL, _WHOLE = types.float64[::1], types.float64[:, ::1], types.float64, types.int64


def _instructions(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes `write(vectors, *arguments)` a function of `arguments` that kernels can call."""

    def define(write: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            vectors = _Vectors(context, builder, signature, cgutils.unpack_tuple(builder, values[0]))
            return write(vectors, *vectors.arguments)

        def declare(_: Any, *given: Any) -> Any:
            pairs = zip(given, signature.args, strict=True)
            if all(kind == wanted or not isinstance(wanted, types.Array) for kind, wanted in pairs):
                return signature.return_type(types.StarArgTuple.from_types(signature.args)), generate
            raise TypeError(f"{write.__name__} takes {signature.args}, not {given}")

        return intrinsic(declare)

    return define


@_instructions(_REAL(_ROW, _ROW))
def dot(v: _Vectors, a: Any, b: Any) -> Any:
    """`a @ b[:len(a)]`, for contiguous vectors."""
    total = cgutils.alloca_once_value(v.builder, v.spread(0.0))

    def step(at: Any, rest: Any) -> None:
        mask = rest and v.mask(rest)
        v.builder.store(v.fma(v.load(a.data, at, mask), v.load(b.data, at, mask), v.builder.load(total)), total)

    v.sweep(a.nitems, step)
    sums = [v.builder.extract_element(v.builder.load(total), _LANE(lane)) for lane in range(LANES)]
    while half := len(sums) // 2:
        sums = [v.builder.fadd(low, high) for low, high in zip(sums[:half], sums[half:], strict=True)]
    return sums[0]


@_instructions(types.void(_ROW, _REAL, _ROW))
def axpy(v: _Vectors, out: Any, scale: Any, values: Any) -> None:
    """`out += scale * values[:len(out)]`, for contiguous vectors."""

    def step(at: Any, rest: Any) -> None:
        mask = rest and v.mask(rest)
        v.store(v.fma(v.spread(scale), v.load(values.data, at, mask), v.load(out.data, at, mask)), out.data, at, mask)

    v.sweep(out.nitems, step)


@_instructions(types.void(_ROW, _REAL))
def exponentiate(v: _Vectors, values: Any, scale: Any) -> None:
    """`values[:] = exp(scale * values)`. It gives 0 below exp(-200), as subnormals are slow, and at most exp(700)."""

    def step(at: Any, rest: Any) -> None:
        mask = rest and v.mask(rest)
        v.store(v.exp(v.builder.fmul(v.spread(scale), v.load(values.data, at, mask))), values.data, at, mask)

    v.sweep(values.nitems, step)


def _tiles(height: int, squared: bool) -> Any:
    """`multiply` for the rows from `top`, at most `height` of them. With `squared`, of squared differences."""

    def write(v: _Vectors, out: Any, keep: Any, scale: Any, left: Any, right: Any, *bounds: Any) -> None:
        builder, (top, bottom, first, last, start, stop) = v.builder, bounds
        # Rows past the bottom repeat the last one, so that no branch is needed.
        lowest = builder.sub(bottom, _INDEX(1))
        rows = [v.call("llvm.smin.i64", _INDEX, builder.add(top, _INDEX(row)), lowest) for row in range(height)]

        def step(at: Any, rest: Any) -> None:
            column = builder.add(first, at)
            parts = [(_INDEX(lane), rest and v.mask(rest, lane)) for lane in range(0, TILE_COLUMNS, LANES)]
            sums = [[cgutils.alloca_once_value(builder, v.spread(0.0)) for _ in parts] for _ in rows]
            with cgutils.for_range_slice(builder, start, stop, _INDEX(1)) as (term, _):
                others = [v.load(v.cell(right, term, column), *part) for part in parts]
                for row, totals in zip(rows, sums, strict=True):
                    own = v.spread(builder.load(v.cell(left, term, row)))
                    for other, total in zip(others, totals, strict=True):
                        factors = [builder.fsub(other, own)] * 2 if squared else [other, own]
                        builder.store(v.fma(factors[0], factors[1], builder.load(total)), total)
            keeping, results = builder.fcmp_ordered("!=", keep, keep.type(0)), []
            for row, totals in zip(rows, sums, strict=True):
                for part, total in zip(parts, totals, strict=True):
                    cell = v.cell(out, row, column)
                    kept = builder.select(keeping, builder.fmul(v.spread(keep), v.load(cell, *part)), v.spread(0.0))
                    results.append((v.fma(v.spread(scale), builder.load(total), kept), cell, *part))
            for result in results:
                v.store(*result)

        v.sweep(builder.sub(last, first), step, TILE_COLUMNS)

    return _instructions(types.void(_MATRIX, _REAL, _REAL, _MATRIX, _MATRIX, *[_WHOLE] * 6))(write)


_product_tiles, _distance_tiles, _product_row = _tiles(TILE_ROWS, False), _tiles(TILE_ROWS, True), _tiles(1, False)


def workspace(rows: int, columns: int) -> Floats:
    """Zeros of at least that shape, whose rows start on cache lines and spread evenly over the cache."""
    width = (-(-columns // LANES) | 1) * LANES
    cells = np.zeros(rows * width + LANES)
    first = -cells.ctypes.data // 8 % LANES
    return cells[first : first + rows * width].reshape(rows, width)


@kernel
def multiply(
    out: Floats,
    keep: float,
    scale: float,
    left: Floats,
    right: Floats,
    rows: range,
    columns: range,
    terms: range,
    shape: np.int64,
) -> None:
    """`out[i, j] = keep * out[i, j] + scale * sum(left[k, i] * right[k, j] for k in terms)`; `keep` 0 overwrites."""
    for first in range(columns.start, columns.stop, TILE_COLUMNS):
        last = min(first + TILE_COLUMNS, columns.stop)
        start = max(terms.start, first) if shape == LOWER_RIGHT else terms.start
        for top in range(rows.start, min(rows.stop, last) if shape == UPPER else rows.stop, TILE_ROWS):
            _product_tiles(out, keep, scale, left, right, top, rows.stop, first, last, start, terms.stop)


@kernel
def squared_distances(
    out: Floats, left: Floats, right: Floats, rows: range, columns: range, terms: range, shape: np.int64
) -> None:
    """`out[i, j] = sum((left[k, i] - right[k, j]) ** 2 for k in terms)`. `exponentiate` makes RBF rows of them."""
    for top in range(rows.start, rows.stop, TILE_ROWS):
        first = max(columns.start, top) if shape == UPPER else columns.start
        _distance_tiles(out, 0.0, 1.0, left, right, top, rows.stop, first, columns.stop, terms.start, terms.stop)


@kernel
def cholesky(matrix: Floats, size: int, width: int) -> bool:
    """Overwrite the upper triangle of `matrix[:size, :size]` with U, where U.T @ U is the matrix.

    What lies below the diagonal is ignored and spoilt. Columns B from `size` to `width` become `inv(U.T) @ B`.
    False if the matrix is not positive definite.
    """
    for row in range(size):
        top, slab = row & -PANEL, row & -SLAB
        if row and row == top:
            bottom, start = (row + SLAB, 0) if row == slab else (row + PANEL, slab)
            rows = range(row, min(bottom, size))
            multiply(matrix, 1.0, -1.0, matrix, matrix, rows, range(row, width), range(start, row), UPPER)
        pivot = matrix[row, row]
        for term in range(top, row):
            pivot -= matrix[term, row] * matrix[term, row]
        if not pivot > 0.0:
            return False
        scale = 1.0 / math.sqrt(pivot)
        _product_row(matrix, scale, -scale, matrix, matrix, row, row + 1, top, width, top, row)
        matrix[row, row] = pivot * scale
    return True


@kernel
def divide_left(factor: Floats, size: int, matrix: Floats, width: int, shape: np.int64) -> None:
    """`matrix[:size, :width] = inv(U.T) @ matrix[:size, :width]`. LOWER_RIGHT says that it is lower triangular."""
    for row in range(size):
        top, slab = row & -PANEL, row & -SLAB
        if row and row == top:
            bottom, start = (row + SLAB, 0) if row == slab else (row + PANEL, slab)
            columns = range(row if shape == LOWER_RIGHT else width)
            multiply(
                matrix, 1.0, -1.0, factor, matrix, range(row, min(bottom, size)), columns, range(start, row), shape
            )
        scale, last = 1.0 / factor[row, row], min(top + PANEL, width) if shape == LOWER_RIGHT else width
        _product_row(matrix, scale, -scale, factor, matrix, row, row + 1, 0, last, top, row)


@kernel
def back_substitute(factor: Floats, size: int, vector: Floats) -> None:
    """`vector[:size] = inv(U) @ vector[:size]`. It finishes a solve whose right side `cholesky` took as a column."""
    for row in range(size - 1, -1, -1):
        # The newest value is added last and alone, so that the next row's sum need not wait for it.
        total = vector[row]
        near = min(row + 1 + 2 * LANES, size)
        if near < size:
            total -= dot(factor[row, near:size], vector[near:size])
        for column in range(near - 1, row, -1):
            total -= factor[row, column] * vector[column]
        vector[row] = total * (1.0 / factor[row, row])


@kernel
def solve(factor: Floats, size: int, vector: Floats) -> None:
    """`vector[:size] = inv(U.T @ U) @ vector[:size]`, with U from `cholesky`."""
    for row in range(size):
        vector[row] /= factor[row, row]
        axpy(vector[row + 1 : size], -vector[row], factor[row, row + 1 : size])
    back_substitute(factor, size, vector)


@kernel
def training_rows(folds: Folds, fold: int) -> Ints:
    """`Folds.train`, for kernels."""
    block_of, block = folds.block_of[fold // folds.blocks], fold % folds.blocks
    rows = np.empty(len(block_of), np.int64)
    count = 0
    for row in range(len(block_of)):
        rows[count] = row
        count += block_of[row] < block if folds.forward else block_of[row] != block
    return rows[:count]


@kernel
def gather(x: Floats, inputs: Ints, rows: Ints) -> Floats:
    """`x[inputs][:, rows]` in C order."""
    part = np.empty((len(inputs), len(rows)))
    for i in range(len(inputs)):
        for j in range(len(rows)):
            part[i, j] = x[inputs[i], rows[j]]
    return part
