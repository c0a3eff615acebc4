"""Rows whose numbers are each ordinary, but that never occur together: a large mass with a small volume, say."""

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.data.coding import NUMBER, Coding
from leanfit.result import Record

MOST_NUMBERS = 48
LEAST_ROWS = 10
MOST_ROWS = 5000
SLACK = 0.01
"""Added to each standardised number's variance, so that an exact tie among them, as in a mixture, allows rounding."""
MARGIN = 1.5
"""A row is new from this many times the distance of the farthest training row."""
BLAMED = 0.7
"""A number is named if it is at least this share as far from what the others imply as the farthest one."""


class Combinations(Record):
    """An ellipsoid around the training rows, in the coded inputs that are numbers: Mahalanobis's distance."""

    centre: tuple[float, ...]
    precision: tuple[tuple[float, ...], ...]
    limit: float
    """Of the squared distance."""

    def beyond(self, coding: Coding, x: Floats) -> Bools:
        """(columns, rows), as `x` is: in each row that lies outside, the columns that put it there."""
        numbers, precision = coding.level == NUMBER, np.array(self.precision)
        offsets = _numbers(coding, x) - np.array(self.centre)[:, None]
        pulls = precision @ offsets
        surprises = np.abs(pulls) / np.sqrt(precision.diagonal())[:, None]
        outside = (pulls * offsets).sum(axis=0) > self.limit
        flags = np.zeros(x.shape, bool)
        flags[coding.source[numbers]] = outside & (surprises >= BLAMED * surprises.max(axis=0))
        return flags


def learn_combinations(coding: Coding, x: Floats) -> Combinations | None:
    """From the training cells (columns, rows). None with one number, very many, or few rows that have them all."""
    columns = coding.source[coding.level == NUMBER]
    if not 2 <= len(columns) <= MOST_NUMBERS:
        return None
    complete = np.flatnonzero(~np.isnan(x[columns]).any(axis=0))
    if (rows := min(len(complete), MOST_ROWS)) < LEAST_ROWS:
        return None
    inputs = _numbers(coding, x[:, np.random.default_rng(0).permutation(complete)[:rows]])
    offsets = inputs - inputs.mean(axis=1, keepdims=True)
    precision = np.linalg.inv(offsets @ offsets.T / rows + SLACK * np.eye(len(columns)))
    distances = (precision @ offsets * offsets).sum(axis=0)
    # A row pulls the ellipsoid towards itself, so each is measured as if left out (Sherman and Morrison's formula).
    left_out = (rows / (rows - 1)) ** 2 * distances / np.maximum(1 - distances / (rows - 1), 1e-12)
    # Single precision, so that the model's bytes do not depend on how many threads multiplied the matrices.
    centre, rounded = (each.astype(np.float32).tolist() for each in (inputs.mean(axis=1), precision))
    return Combinations(centre=centre, precision=rounded, limit=float(np.float32(MARGIN**2 * left_out.max())))


def _numbers(coding: Coding, x: Floats) -> Floats:
    numeric = np.isin(np.arange(len(x)), coding.source[coding.level == NUMBER])
    return coding.select(numeric).apply(x[numeric])
