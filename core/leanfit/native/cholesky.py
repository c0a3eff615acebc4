"""Cholesky factors and triangular solves, for matrices as in `products.py`."""

import math

import numpy as np

from leanfit.arrays import Floats
from leanfit.native.compiling import kernel, subroutine
from leanfit.native.polling import stopped
from leanfit.native.products import LOWER_RIGHT, UPPER, axpy, dot, multiply, product_row
from leanfit.native.simd import LANES

PANEL, SLAB = 8, 64
"""A factorisation updates this many rows at a time: for the registers, and for the cache."""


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
        product_row(matrix, scale, -scale, matrix, matrix, row, row + 1, row & -PANEL, width, top, row)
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
        product_row(matrix, scale, -scale, factor, matrix, row, row + 1, 0, last, top, row)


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
