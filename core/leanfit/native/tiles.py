"""Products and a Cholesky solver for small borrowed matrices, eight rows at a time.

They read and write whole vectors, so rows and columns must be `padded`, with finite numbers. That is what makes
this solver quicker than `cholesky.cholesky` on a network's few dozen unknowns.
"""

import math

from leanfit.arrays import Floats
from leanfit.native.compiling import subroutine
from leanfit.native.memory import few
from leanfit.native.simd import LANES, Vector, fma, load, spread, store, tile, totals

HALF = LANES // 2
"""A tile is summed half at a time, as a whole one fills all 16 registers of AVX2 and leaves none for its terms."""


@subroutine
def add_products(sums: Vector, left: Floats, i: int, right: Floats, j: int, count: int) -> None:
    """Add `left[:count, i:i + 8].T @ right[:count, j:j + 8]` to a tile."""
    _add_half(sums, 0, left, i, right, j, count)
    _add_half(sums, HALF, left, i, right, j, count)


@subroutine
def _add_half(sums: Vector, first: int, left: Floats, i: int, right: Floats, j: int, count: int) -> None:
    for k in few(count):
        part = load(right[k], j)
        for m in range(HALF):
            sums[first + m] = fma(left[k][i + first + m], part, sums[first + m])


@subroutine
def dots(matrix: Floats, first: int, vector: Floats, start: int, stop: int) -> Vector:
    """`matrix[first:first + 8, start:stop] @ vector[start:stop]`, with `stop` rounded up to a whole vector."""
    sums = tile()
    while start < stop:
        part = load(vector, start)
        for m in range(LANES):
            sums[m] = fma(load(matrix[first + m], start), part, sums[m])
        start += LANES
    return totals(sums)


@subroutine
def solve_bordered(system: Floats, order: int, ridge: float, factor: Floats, scales: Floats, solution: Floats) -> None:
    """Solve (A + ridge I) x = b, given A's upper triangle with b as column `order` of `system`.

    Factoring that border along with A does the forward substitution. If the matrix is not positive definite,
    the solution holds NaN.
    """
    for i in range(0, order, LANES):
        for j in range(i, order + 1, LANES):
            rows = tile()
            add_products(rows, factor, i, factor, j, i)
            for m in range(LANES):
                rows[m] = load(system[i + m], j) - rows[m]
            if j == i:
                for k in range(LANES):
                    # The next pivot waits for this division, but not for the root.
                    inverse = 1 / (rows[k][k] + ridge)
                    for m in range(LANES):
                        if m > k:
                            rows[m] = fma(-rows[k][m], rows[k] * inverse, rows[m])
                    scales[i + k] = scale = math.sqrt(inverse)
                    store(factor[i + k], j, rows[k] * scale)
            else:
                for k in range(LANES):
                    row = rows[k] * scales[i + k]
                    for m in range(LANES):
                        if m > k:
                            rows[m] = fma(-factor[i + k][i + m], row, rows[m])
                    store(factor[i + k], j, row)
    _substitute_back(factor, scales, order, solution)


@subroutine
def _substitute_back(factor: Floats, scales: Floats, order: int, solution: Floats) -> None:
    store(solution, order, 0.0)
    solution[order] = -1.0
    for i in range((order - 1) // LANES * LANES, -1, -LANES):
        known, sums = dots(factor, i, solution, i + LANES, order + 1), tile()
        for m in range(LANES):
            sums[m] = spread(known[m])
        for back in range(LANES):
            k = LANES - 1 - back
            value = sums[k] * -scales[i + k] if i + k < order else spread(solution[i + k])
            solution[i + k] = value[0]
            for m in range(LANES):
                if m < k:
                    sums[m] = fma(factor[i + m][i + k], value, sums[m])
    solution[order] = 0.0
