"""A polynomial of the coded inputs, multiplied out in the table's own columns."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

from leanfit.arrays import Floats
from leanfit.data.coding import NUMBER, Coding
from leanfit.models.rules import Leaf

Multiplicand = tuple[int, int]
"""A column, and NUMBER or the level that it indicates."""
Expansion = dict[tuple[Multiplicand, ...], float]
"""The coefficient of each product of factors. The constant, which has none, is first, and products are last."""
FAR = 100
"""A column whose mean is more than this many deviations from 0 is written as its distance from a round number."""


def zeros_of(coding: Coding) -> Floats:
    """(inputs,): what an equation measures each number from, which is mostly 0."""
    zeros = np.zeros(len(coding.mean))
    for own in np.flatnonzero((abs(coding.mean) > FAR * coding.scale) & np.isnan(coding.origin)):
        zeros[own] = float(f"{round(float(coding.mean[own]), -math.ceil(math.log10(coding.scale[own]))):.15g}")
    return zeros


def expanded(leaf: Leaf, coding: Coding, zeros: Floats) -> Expansion:
    """A number is measured from its entry in `zeros` (inputs,). A level is 1 or 0; an unknown one has all at 0."""
    offsets = np.where(coding.level == NUMBER, (coding.mean - zeros) / coding.scale, 0.0)
    constant, slopes = leaf.intercept - leaf.slopes @ offsets, leaf.slopes.copy()
    products: Expansion = defaultdict(float)
    for one, other, weight in leaf.products:
        constant += weight * offsets[one] * offsets[other]
        slopes[one] -= weight * offsets[other]
        slopes[other] -= weight * offsets[one]
        sides = (_factors(coding, 1.0 * (np.arange(len(slopes)) == own)) for own in (one, other))
        for (first, size), (second, other_size) in product(*sides):
            products[min(first, second), max(first, second)] += weight * size * other_size
    linear: Expansion = {(factor,): slope for factor, slope in _factors(coding, slopes)}
    return {(): float(constant)} | linear | dict(sorted(products.items()))


def known_levels(coding: Coding, column: int) -> list[int]:
    columns, levels = coding.known
    return [int(level) for level in levels[(columns == column) & (levels >= 0)]]


def _factors(coding: Coding, weights: Floats) -> Iterator[tuple[Multiplicand, float]]:
    """Each number's slope, and each level's difference from the average, which an unknown level gets."""
    slopes = weights / coding.scale
    for column in np.unique(coding.source[weights != 0]).tolist():
        own = coding.source == column
        if coding.level[own][0] == NUMBER:
            yield (column, NUMBER), float(slopes[own][0])
        for level in known_levels(coding, column):
            yield (column, level), float(slopes[own] @ ((coding.level[own] == level) - coding.mean[own]))
