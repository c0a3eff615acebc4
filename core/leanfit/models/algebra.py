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
from leanfit.compiled import kernel, subroutine
from leanfit.data.folds import Folds
from leanfit.models.vectors import LANES, Code, exp, fma, load, padded, spread, store, total, zeros
from leanfit.polling import stopped

_FEATURES = codegen.get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
TILE_ROWS, TILE_COLUMNS = (8, 16) if "+avx512f" in _FEATURES else (4, 8)
"""The sums that fit in the registers. Each is added up in order, so the tile's size never changes a result."""
PANEL, SLAB = 8, 64
"""A factorisation updates this many rows at a time: for the registers, and for the cache."""

DEPTH, BAND = 128, 128
"""A product adds this many terms at a time, to this many rows, so that its factors stay in the cache."""
WIDE = 256
"""Longer rows of a matrix crowd each other out of the cache, so a product then works on copies of its parts."""

# NumPy integers, because Numba compiles a kernel again for each literal that it is called with.
FULL, UPPER, LOWER_RIGHT = np.arange(3)
"""Shapes of a product: all of it; at least its upper triangle; all of it, where `right` is lower triangular."""

_INDEX, _VECTOR = ir.IntType(64), ir.VectorType(ir.DoubleType(), LANES)
_ROW, _MATRIX, _REAL, _WHOLE = types.float64[::1], types.float64[:, ::1], types.float64, types.int64
_STRIPS = types.CPointer(_REAL)


def _instructions(signature: Any) -> Callable[[Callable[..., Code]], Any]:
    """Makes `write(code, *arguments)` a function of `arguments` that kernels call. It compiles in almost no time."""

    def define(write: Callable[..., Code]) -> Any:
        def generate(context: Any, code: Code, _: Any, packed: Any) -> Code:
            values = cgutils.unpack_tuple(code, packed[0])
            for at, kind in enumerate(signature.args):
                if isinstance(kind, types.Array):
                    values[at] = context.make_array(kind)(context, code, values[at])
            return write(code, *values)

        def declare(_: Any, *given: Any) -> Any:
            pairs = zip(given, signature.args, strict=True)
            if all(kind == wanted or not isinstance(wanted, types.Array) for kind, wanted in pairs):
                return signature.return_type(types.StarArgTuple.from_types(signature.args)), generate
            raise TypeError(f"{write.__name__} takes {signature.args}, not {given}")

        return intrinsic(declare)

    return define


def _call(code: Code, name: str, result: Any, *values: Code) -> Code:
    kind = ir.FunctionType(result, [value.type for value in values])
    return code.call(cgutils.get_or_insert_function(code.module, kind, name), values)


def _masked(code: Code, pointer: Code, at: Code, rest: Code) -> tuple[Code, Code, Code]:
    """The address, alignment and mask of the first `rest` lanes."""
    mask = code.icmp_signed("<", ir.VectorType(_INDEX, LANES)(list(range(LANES))), spread(code, rest))
    return code.bitcast(code.gep(pointer, [at]), _VECTOR.as_pointer()), ir.IntType(32)(8), mask


def _load(code: Code, pointer: Code, at: Code, rest: Code) -> Code:
    if rest is None:
        return load(code, pointer, at)
    return _call(code, f"llvm.masked.load.v{LANES}f64.p0", _VECTOR, *_masked(code, pointer, at, rest), _VECTOR(None))


def _store(code: Code, value: Code, pointer: Code, at: Code, rest: Code) -> None:
    if rest is None:
        store(code, pointer, at, value)
    else:
        _call(code, f"llvm.masked.store.v{LANES}f64.p0", ir.VoidType(), value, *_masked(code, pointer, at, rest))


def _sweep(code: Code, count: Code, step: Callable[[Code, Code], None], width: int = LANES) -> None:
    """`step(at, None)` for each whole `width` of `count`, then `step(at, rest)` if some are left."""
    whole = code.and_(count, _INDEX(-width))
    with cgutils.for_range_slice(code, _INDEX(0), whole, _INDEX(width)) as (at, _):
        step(at, None)
    with code.if_then(code.icmp_signed("<", whole, count)):
        step(whole, code.sub(count, whole))


@_instructions(_REAL(_ROW, _ROW))
def dot(code: Code, a: Code, b: Code) -> Code:
    """`a @ b[:len(a)]`, for contiguous vectors."""
    sums = cgutils.alloca_once_value(code, spread(code, 0.0))

    def step(*part: Code) -> None:
        code.store(fma(code, _load(code, a.data, *part), _load(code, b.data, *part), code.load(sums)), sums)

    _sweep(code, a.nitems, step)
    return total(code, code.load(sums))


@_instructions(types.void(_ROW, _REAL, _ROW))
def axpy(code: Code, out: Code, scale: Code, values: Code) -> None:
    """`out += scale * values[:len(out)]`, for contiguous vectors."""

    def step(*part: Code) -> None:
        _store(code, fma(code, scale, _load(code, values.data, *part), _load(code, out.data, *part)), out.data, *part)

    _sweep(code, out.nitems, step)


@_instructions(types.void(_ROW, _REAL))
def exponentiate(code: Code, values: Code, scale: Code) -> None:
    """`values[:] = exp(scale * values)`, for a contiguous vector."""

    def step(*part: Code) -> None:
        _store(code, exp(code, code.fmul(spread(code, scale), _load(code, values.data, *part))), values.data, *part)

    _sweep(code, values.nitems, step)


def _cell(code: Code, matrix: Code, row: Code, column: Code) -> Code:
    return code.gep(matrix.data, [code.add(code.mul(row, code.extract_value(matrix.shape, 1)), column)])


def _tiles(height: int, squared: bool) -> Any:
    """`multiply` for the rows from `top`, at most `height` of them. With `squared`, of squared differences."""

    def write(code: Code, out: Code, keep: Code, scale: Code, left: Code, right: Code, *bounds: Code) -> None:
        top, bottom, first, last, start, stop = bounds
        # Rows past the bottom repeat the last one, so that no branch is needed.
        lowest, zero = code.sub(bottom, _INDEX(1)), spread(code, 0.0)
        rows = [_call(code, "llvm.smin.i64", _INDEX, code.add(top, _INDEX(row)), lowest) for row in range(height)]

        def step(at: Code, rest: Code) -> None:
            column, lanes = code.add(first, at), map(_INDEX, range(0, TILE_COLUMNS, LANES))
            parts = [(lane, rest and code.sub(rest, lane)) for lane in lanes]
            tile = [[cgutils.alloca_once_value(code, zero) for _ in parts] for _ in rows]
            with cgutils.for_range_slice(code, start, stop, _INDEX(1)) as (term, _):
                others = [_load(code, _cell(code, right, term, column), *part) for part in parts]
                for row, line in zip(rows, tile, strict=True):
                    own = spread(code, code.load(_cell(code, left, term, row)))
                    for other, sums in zip(others, line, strict=True):
                        factors = [code.fsub(other, own)] * 2 if squared else [other, own]
                        code.store(fma(code, *factors, code.load(sums)), sums)
            keeping, results = code.fcmp_ordered("!=", keep, keep.type(0)), []
            for row, line in zip(rows, tile, strict=True):
                for part, sums in zip(parts, line, strict=True):
                    cell = _cell(code, out, row, column)
                    kept = code.select(keeping, code.fmul(spread(code, keep), _load(code, cell, *part)), zero)
                    results.append((fma(code, scale, code.load(sums), kept), cell, *part))
            for result in results:
                _store(code, *result)

        _sweep(code, code.sub(last, first), step, TILE_COLUMNS)

    return _instructions(types.void(_MATRIX, _REAL, _REAL, _MATRIX, _MATRIX, *[_WHOLE] * 6))(write)


_product_tiles, _distance_tiles, _product_row = _tiles(TILE_ROWS, False), _tiles(TILE_ROWS, True), _tiles(1, False)


@_instructions(_STRIPS())
def _strips(code: Code) -> Code:
    """Room on the stack for a band of one factor and a strip of the other. A strip is `TILE_COLUMNS` wide."""
    room = cgutils.alloca_once(code, _VECTOR, DEPTH * (BAND + TILE_COLUMNS) // LANES)
    return code.bitcast(room, ir.DoubleType().as_pointer())


@_instructions(types.void(_STRIPS, _WHOLE, _MATRIX, *[_WHOLE] * 4))
def _copy_strip(
    code: Code, strips: Code, place: Code, matrix: Code, start: Code, stop: Code, first: Code, last: Code
) -> None:
    """Puts `matrix[start:stop, first:last]` in the strip at `place`, as far as it fits."""
    with cgutils.for_range(code, code.sub(stop, start)) as loop:
        line = _cell(code, matrix, code.add(start, loop.index), first)
        copy = code.gep(strips, [code.mul(code.add(code.mul(place, _INDEX(DEPTH)), loop.index), _INDEX(TILE_COLUMNS))])
        for lane in map(_INDEX, range(0, TILE_COLUMNS, LANES)):
            store(code, copy, lane, _load(code, line, lane, code.sub(code.sub(last, first), lane)))


@_instructions(_MATRIX(_STRIPS, _WHOLE, _MATRIX, _WHOLE, _WHOLE))
def _strip(code: Code, strips: Code, place: Code, matrix: Code, start: Code, first: Code) -> Code:
    """The copy at `place`, under the indexes that it has in the matrix."""
    corner = code.sub(code.mul(code.sub(code.mul(place, _INDEX(DEPTH)), start), _INDEX(TILE_COLUMNS)), first)
    matrix.data = code.gep(strips, [corner])
    matrix.shape = code.insert_value(matrix.shape, _INDEX(TILE_COLUMNS), 1)
    matrix.meminfo = cgutils.get_null_value(matrix.meminfo.type)
    return matrix._getvalue()


def workspace(rows: int, columns: int) -> Floats:
    """Aligned zeros of at least that shape."""
    room: Floats = zeros(rows, padded(columns))
    return room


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
    strips = _strips()
    for least in range(terms.start, max(terms.stop, terms.start + 1), DEPTH):
        stop, kept = min(least + DEPTH, terms.stop), keep if least == terms.start else 1.0
        for band in range(rows.start, rows.stop, BAND):
            if (least > terms.start or band > rows.start) and stopped():
                return
            bottom = min(band + BAND, rows.stop)
            copied = right.shape[1] > WIDE and min(bottom - band, columns.stop - columns.start) > 2 * PANEL
            for top in range(band, bottom if copied else band, TILE_COLUMNS):
                _copy_strip(strips, 1 + (top - band) // TILE_COLUMNS, left, least, stop, top, bottom)
            for first in range(columns.start, columns.stop, TILE_COLUMNS):
                last = min(first + TILE_COLUMNS, columns.stop)
                start = max(least, first) if shape == LOWER_RIGHT else least
                end = min(bottom, last) if shape == UPPER else bottom
                if band < end and (start < stop or kept != 1.0):
                    if not copied:
                        for top in range(band, end, TILE_ROWS):
                            _product_tiles(out, kept, scale, left, right, top, bottom, first, last, start, stop)
                        continue
                    _copy_strip(strips, 0, right, start, stop, first, last)
                    other = _strip(strips, 0, right, start, first)
                    for top in range(band, end, TILE_ROWS):
                        place = (top - band) // TILE_COLUMNS
                        own = _strip(strips, 1 + place, left, least, band + place * TILE_COLUMNS)
                        _product_tiles(out, kept, scale, own, other, top, bottom, first, last, start, stop)


@kernel
def squared_distances(
    out: Floats, left: Floats, right: Floats, rows: range, columns: range, terms: range, shape: np.int64
) -> None:
    """`out[i, j] = sum((left[k, i] - right[k, j]) ** 2 for k in terms)`. `exponentiate` makes RBF rows of them."""
    for start in range(terms.start, max(terms.stop, terms.start + 1), DEPTH):
        stop, keep = min(start + DEPTH, terms.stop), 0.0 if start == terms.start else 1.0
        for band in range(columns.start, columns.stop, WIDE):
            if (start > terms.start or band > columns.start) and stopped():
                return
            last = min(band + WIDE, columns.stop)
            for top in range(rows.start, min(rows.stop, last) if shape == UPPER else rows.stop, TILE_ROWS):
                first = max(band, top) if shape == UPPER else band
                _distance_tiles(out, keep, 1.0, left, right, top, rows.stop, first, last, start, stop)


@subroutine
def cholesky(matrix: Floats, size: int, width: int) -> bool:
    """Overwrite the upper triangle of `matrix[:size, :size]` with U, where U.T @ U is the matrix.

    What lies below the diagonal is ignored and spoilt. Columns B from `size` to `width` become `inv(U.T) @ B`.
    False if the matrix is not positive definite, or if it was stopped.
    """
    return cholesky_between(matrix, np.int64(0), size, width)


@kernel
def cholesky_between(matrix: Floats, first: int | np.int64, size: int, width: int) -> bool:
    """`cholesky` of what lies from row and column `first` on."""
    for row in range(first, size):
        top, slab = max(row & -PANEL, first), max(row & -SLAB, first)
        if first < row == slab and stopped():
            return False
        if first < row == top:
            bottom, start = (row + SLAB, first) if row == slab else (row + PANEL, slab)
            rows = range(row, min(bottom, size))
            multiply(matrix, 1.0, -1.0, matrix, matrix, rows, range(row, width), range(start, row), UPPER)
        pivot = matrix[row, row]
        for term in range(top, row):
            pivot -= matrix[term, row] * matrix[term, row]
        if not pivot > 0.0:
            return False
        scale = 1.0 / math.sqrt(pivot)
        _product_row(matrix, scale, -scale, matrix, matrix, row, row + 1, row & -PANEL, width, top, row)
        matrix[row, row] = pivot * scale
    return True


@kernel
def divide_left(factor: Floats, size: int, matrix: Floats, width: int, shape: np.int64) -> None:
    """`matrix[:size, :width] = inv(U.T) @ matrix[:size, :width]`. LOWER_RIGHT says that it is lower triangular."""
    for row in range(size):
        top, slab = row & -PANEL, row & -SLAB
        if row and row == slab and stopped():
            return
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
        rest = vector[row]
        near = min(row + 1 + 2 * LANES, size)
        if near < size:
            rest -= dot(factor[row, near:size], vector[near:size])
        for column in range(near - 1, row, -1):
            rest -= factor[row, column] * vector[column]
        vector[row] = rest * (1.0 / factor[row, row])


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
