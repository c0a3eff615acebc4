"""The Gaussian process's covariance: a Matérn 5/2 term, a linear term and a constant, on *points*.

A point is a row's inputs, each times √5 over its length scale. With r the distance between points p and q, their
covariance is `signal * (1 + r + r² / 3) * exp(-r) + linear * (p @ q) + OFFSET`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from leanfit.arrays import Floats
from leanfit.native.compiling import kernel
from leanfit.native.memory import borrow, few, workspace
from leanfit.native.products import FULL, UPPER, multiply, squared_distances
from leanfit.native.simd import LANES, exp, load, root, store
from leanfit.stopping import check

OFFSET = 4.0
"""The prior variance of the intercept: wide for a standardised target, and enough for a rare class's log odds."""
LEAST_NOISE = 1e-6
"""Added to the noise's variance, so that equal rows leave the equations solvable."""
STRETCH = 5**0.5
CHUNK = 240
"""Rows meet the centres this many at a time, which keeps them in the cache."""


class Pairs(NamedTuple):
    """Padded matrices with a cell for each pair of points. `curved` and `slopes` may be one, if neither is wanted."""

    covariance: Floats
    curved: Floats
    """The Matérn term alone."""
    slopes: Floats
    """Its derivative by an input's log length scale, over the points' squared difference in that input."""


@kernel
def fill(
    pairs: Pairs, left: Floats, right: Floats, rows: int, columns: int, signal: float, linear: float, shape: np.int64
) -> None:
    """For the points `left[:, :rows]` and `right[:, :columns]`. The `shape` is FULL or UPPER."""
    inputs = range(len(left))
    multiply(pairs.covariance, 0.0, linear, left, right, range(rows), range(columns), inputs, shape)
    squared_distances(pairs.slopes, left, right, range(rows), range(columns), inputs, shape)
    covariance, curved, slopes = borrow(pairs)
    for row in few(rows):
        for vector in few(row // LANES if shape == UPPER else 0, (columns + LANES - 1) // LANES):
            at = vector * LANES
            squares = load(slopes[row], at)
            distances = root(squares)
            third = exp(0.0 - distances) * (signal / 3)
            slope = third * (distances + 1.0)
            matern = slope * 3.0 + third * squares
            store(curved[row], at, matern)
            store(slopes[row], at, slope)
            store(covariance[row], at, load(covariance[row], at) + matern + OFFSET)


class Covariance(NamedTuple):
    parameters: Floats
    """Logarithms: of each input's length scale, and of the variances `signal`, `linear` and the noise."""

    @property
    def noise(self) -> float:
        return float(np.exp(self.parameters[-1])) + LEAST_NOISE

    def points(self, x: Floats) -> Floats:
        return np.multiply(x, STRETCH * np.exp(-self.parameters[:-3, None]), order="C")

    def own(self, x: Floats) -> Floats:
        """(rows,): each row's variance before anything is measured."""
        signal, linear = np.exp(self.parameters[-3:-1])
        variances: Floats = signal + linear * np.square(self.points(x)).sum(axis=0) + OFFSET
        return variances

    def between(self, left: Floats, right: Floats) -> Floats:
        """(left's rows, right's rows)."""
        matrix = np.empty((left.shape[1], right.shape[1]))
        for part, chunk in self._chunks(left, right):
            matrix[:, part] = chunk[:, : part.stop - part.start]
        return matrix

    def projected(self, basis: Floats, centres: Floats, x: Floats) -> Iterator[tuple[slice, Floats]]:
        """`basis.T @ between(centres, x)`, for a slice of the rows at a time."""
        basis, (terms, height) = np.ascontiguousarray(basis), basis.shape
        for part, chunk in self._chunks(centres, x):
            product = np.empty((height, part.stop - part.start))
            _project(product, basis, chunk, terms)
            yield part, product
        check()

    def _chunks(self, centres: Floats, x: Floats) -> Iterator[tuple[slice, Floats]]:
        (signal, linear), left, rows = np.exp(self.parameters[-3:-1]), self.points(centres), x.shape[1]
        covariance, spare = (workspace(left.shape[1], min(rows, CHUNK)) for _ in range(2))
        for first in range(0, rows, CHUNK):
            right = self.points(x[:, first : first + CHUNK])
            fill(Pairs(covariance, spare, spare), left, right, left.shape[1], right.shape[1], signal, linear, FULL)
            check()
            yield slice(first, first + right.shape[1]), covariance


@kernel
def _project(out: Floats, basis: Floats, chunk: Floats, terms: int) -> None:
    multiply(out, 0.0, 1.0, basis, chunk, range(len(out)), range(out.shape[1]), range(terms), FULL)
