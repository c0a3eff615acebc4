"""Products of vectors and of matrices.

Without fastmath the compiler may neither fuse nor reorder sums, so the inner loops are written in explicit vectors.
Matrices are in C order and may be larger than the part in use, which is named by ranges. Nothing checks bounds.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, types

from leanfit.arrays import Floats
from leanfit.native.compiling import kernel
from leanfit.native.instructions import INDEX, LANE, Code, call, instruction
from leanfit.native.polling import stopped
from leanfit.native.simd import F64, LANES, address, exp, fma, load, spread, store, total

_FEATURES = codegen.get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
TILE_ROWS, TILE_COLUMNS = (8, 16) if "+avx512f" in _FEATURES else (4, 8)
"""The sums that fit in the registers. Each is added up in order, so the tile's size never changes a result."""
DEPTH, BAND = 128, 128
"""A product adds this many terms at a time, to this many rows, so that its factors stay in the cache."""
WIDE = 256
"""Longer rows of a matrix crowd each other out of the cache, so a product then works on copies of its parts."""

# NumPy integers, because Numba compiles a kernel again for each literal that it is called with.
FULL, UPPER, LOWER_RIGHT = np.arange(3)
"""Shapes of a product: all of it; at least its upper triangle; all of it, where `right` is lower triangular."""

_VECTOR = F64.machine
_ROW, _MATRIX, _REAL, _WHOLE = types.float64[::1], types.float64[:, ::1], types.float64, types.int64
_STRIPS = types.CPointer(_REAL)


def _masked(code: Code, pointer: Code, at: Code, rest: Code) -> tuple[Code, Code, Code]:
    """The address, alignment and mask of the first `rest` lanes."""
    mask = code.icmp_signed("<", ir.VectorType(INDEX, LANES)(list(range(LANES))), spread(code, rest))
    return address(code, pointer, at, LANES), LANE(8), mask


def _load(code: Code, pointer: Code, at: Code, rest: Code) -> Code:
    if rest is None:
        return load(code, pointer, at)
    return call(code, f"llvm.masked.load.v{LANES}f64.p0", _VECTOR, *_masked(code, pointer, at, rest), _VECTOR(None))


def _store(code: Code, value: Code, pointer: Code, at: Code, rest: Code) -> None:
    if rest is None:
        store(code, pointer, at, value)
    else:
        call(code, f"llvm.masked.store.v{LANES}f64.p0", ir.VoidType(), value, *_masked(code, pointer, at, rest))


def _sweep(code: Code, count: Code, step: Callable[[Code, Code], None], width: int = LANES) -> None:
    """`step(at, None)` for each whole `width` of `count`, then `step(at, rest)` if some are left."""
    whole = code.and_(count, INDEX(-width))
    with cgutils.for_range_slice(code, INDEX(0), whole, INDEX(width)) as (at, _):
        step(at, None)
    with code.if_then(code.icmp_signed("<", whole, count)):
        step(whole, code.sub(count, whole))


@instruction(_REAL, _ROW, _ROW)
def dot(code: Code, a: Code, b: Code) -> Code:
    """`a @ b[:len(a)]`, for contiguous vectors."""
    sums = cgutils.alloca_once_value(code, spread(code, 0.0))

    def step(*part: Code) -> None:
        code.store(fma(code, _load(code, a.data, *part), _load(code, b.data, *part), code.load(sums)), sums)

    _sweep(code, a.nitems, step)
    return total(code, code.load(sums))


@instruction(types.none, _ROW, _REAL, _ROW)
def axpy(code: Code, out: Code, scale: Code, values: Code) -> None:
    """`out += scale * values[:len(out)]`, for contiguous vectors."""

    def step(*part: Code) -> None:
        _store(code, fma(code, scale, _load(code, values.data, *part), _load(code, out.data, *part)), out.data, *part)

    _sweep(code, out.nitems, step)


@instruction(types.none, _ROW, _REAL)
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
        lowest, zero = code.sub(bottom, INDEX(1)), spread(code, 0.0)
        rows = [call(code, "llvm.smin.i64", INDEX, code.add(top, INDEX(row)), lowest) for row in range(height)]

        def step(at: Code, rest: Code) -> None:
            column, lanes = code.add(first, at), map(INDEX, range(0, TILE_COLUMNS, LANES))
            parts = [(lane, rest and code.sub(rest, lane)) for lane in lanes]
            tile = [[cgutils.alloca_once_value(code, zero) for _ in parts] for _ in rows]
            with cgutils.for_range_slice(code, start, stop, INDEX(1)) as (term, _):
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

    return instruction(types.none, _MATRIX, _REAL, _REAL, _MATRIX, _MATRIX, *[_WHOLE] * 6)(write)


_product_tiles, _distance_tiles, product_row = _tiles(TILE_ROWS, False), _tiles(TILE_ROWS, True), _tiles(1, False)


@instruction(_STRIPS)
def _strips(code: Code) -> Code:
    """Room on the stack for a band of one factor and a strip of the other. A strip is `TILE_COLUMNS` wide."""
    room = cgutils.alloca_once(code, _VECTOR, DEPTH * (BAND + TILE_COLUMNS) // LANES)
    return code.bitcast(room, ir.DoubleType().as_pointer())


@instruction(types.none, _STRIPS, _WHOLE, _MATRIX, *[_WHOLE] * 4)
def _copy_strip(
    code: Code, strips: Code, place: Code, matrix: Code, start: Code, stop: Code, first: Code, last: Code
) -> None:
    """Puts `matrix[start:stop, first:last]` in the strip at `place`, as far as it fits."""
    with cgutils.for_range(code, code.sub(stop, start)) as loop:
        line = _cell(code, matrix, code.add(start, loop.index), first)
        copy = code.gep(strips, [code.mul(code.add(code.mul(place, INDEX(DEPTH)), loop.index), INDEX(TILE_COLUMNS))])
        for lane in map(INDEX, range(0, TILE_COLUMNS, LANES)):
            store(code, copy, lane, _load(code, line, lane, code.sub(code.sub(last, first), lane)))


@instruction(_MATRIX, _STRIPS, _WHOLE, _MATRIX, _WHOLE, _WHOLE)
def _strip(code: Code, strips: Code, place: Code, matrix: Code, start: Code, first: Code) -> Code:
    """The copy at `place`, under the indexes that it has in the matrix."""
    corner = code.sub(code.mul(code.sub(code.mul(place, INDEX(DEPTH)), start), INDEX(TILE_COLUMNS)), first)
    matrix.data = code.gep(strips, [corner])
    matrix.shape = code.insert_value(matrix.shape, INDEX(TILE_COLUMNS), 1)
    matrix.meminfo = cgutils.get_null_value(matrix.meminfo.type)
    return matrix._getvalue()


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
            copied = right.shape[1] > WIDE and min(bottom - band, columns.stop - columns.start) > 2 * LANES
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
