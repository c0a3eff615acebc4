"""A table as normal scores, and the tests that every search for related rows shares.

A test gives a standard normal deviate: 1.64 or more comes by chance one time in 20, and 3.1 one time in 1,000.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.correlation import normal_scores, ranks
from leanfit.table import Column
from leanfit.tasks.base import Target, Task

LIKELY, CLEAR, CERTAIN = 1.64, 2.33, 3.3
"""One chance in 20, in 100 and in 2,000."""
FEW_LEVELS = 12
_MOST_CELLS = 2_000_000
_FOLDS = 8
_PENALTIES = np.array([1e-3, 0.03, 0.3, 3.0, 1e6])


@dataclass(frozen=True, eq=False)
class RankedTable:
    """An even sample of the inputs, and the target. Ranks make every test blind to units, skew and wild cells."""

    columns: Sequence[Column]
    values: Floats
    """(columns, rows), as read; a missing cell is below all others."""
    codes: Ints
    """(columns, rows): the place of each value among the column's distinct ones."""
    x: Floats
    """(columns, rows); 0 where missing."""
    y: Floats
    """(contrasts, rows), from `Task.contrasts`."""
    outcomes: Floats
    """(rows,): the target's own values or class codes."""
    task: Task

    @classmethod
    def of(cls, inputs: Sequence[Column], target: Target) -> "RankedTable":
        most = int(np.clip(_MOST_CELLS // len(target.y), 16, 96))
        columns = [inputs[at] for at in np.unique(np.linspace(0, len(inputs) - 1, most).round().astype(np.int64))]
        values = np.array([column.values for column in columns])
        x = np.zeros_like(values)
        codes = np.zeros(values.shape, np.int64)
        for scores, places, cells in zip(x, codes, values, strict=True):
            known = ~np.isnan(cells)
            places[known] = 1 - known.all() + np.unique(cells[known], return_inverse=True)[1]
            scores[known] = normal_scores(places[known])
            cells[~known] = cells[known].min()
        return cls(columns, values, codes, x, target.task.contrasts(target.y), target.y, target.task)

    def at(self, rows: Ints) -> "RankedTable":
        values, x, y = (array[:, rows] for array in (self.values, self.x, self.y))
        return RankedTable(self.columns, values, self.codes[:, rows], x, y, self.outcomes[rows], self.task)

    @cached_property
    def strata(self) -> Ints:
        return renumbered(self.task.strata(self.outcomes))

    @cached_property
    def numeric(self) -> Bools:
        return np.array([not column.levels for column in self.columns])

    @cached_property
    def levels(self) -> Ints:
        """(columns,): how many distinct values each has in the whole table."""
        levels: Ints = self.codes.max(axis=1) + 1
        return levels

    @cached_property
    def regressors(self) -> Floats:
        """(terms, rows): the numbers, and the levels of the first few small categories."""
        small = np.flatnonzero(~self.numeric & (self.levels <= FEW_LEVELS))[:8]
        return np.vstack([self.x[self.numeric], *(2.0 * indicators(self.codes[column]) for column in small)])


def indicators(codes: Ints) -> Floats:
    """(levels, rows)"""
    return np.asarray(codes == np.unique(codes)[:, None], np.float64)


def renumbered(values: Floats | Ints) -> Ints:
    """Codes from 0, in rising order. Each missing value is a level of its own."""
    return np.unique(values, return_inverse=True, equal_nan=False)[1]


def combined(codes: Ints) -> Ints:
    """(columns, rows) -> (rows,): a code for each combination."""
    return renumbered(fingerprints(codes).sum(axis=0))


def fingerprints(codes: Ints) -> Ints:
    """(columns, rows): random multiples, whose sum over columns differs wherever two rows do."""
    multiples: Ints = codes * np.random.default_rng(0).integers(1, 2**62, (len(codes), 1))
    return multiples


def counts_off(values: Floats, unevenness: float) -> bool:
    """Whether the values are evenly spaced and about equally common, as a numbering's are and a measurement's are not.

    `unevenness` bounds the variance of their counts over the mean, which is 1 if rows are dealt out at random.
    """
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    steps = np.diff(distinct)
    spaced = len(steps) > 1 and np.count_nonzero(steps < 1.1 * steps.min()) > 0.75 * len(steps)
    return bool(spaced and counts.var() <= max(unevenness * counts.mean(), (0.35 * counts.mean()) ** 2))


def firsts(groups: Ints) -> Ints:
    """The first row of each group, by its code."""
    return np.unique(groups, return_index=True)[1]


def constant_within(codes: Ints, groups: Ints) -> Bools:
    """(columns, rows) -> (columns,)"""
    constant: Bools = (codes == codes[:, firsts(groups)[groups]]).all(axis=1)
    return constant


def group_means(values: Floats, groups: Ints) -> Floats:
    """(series, rows) -> (series, groups)"""
    sizes = np.bincount(groups)
    return np.array([np.bincount(groups, series) for series in values]).reshape(len(values), len(sizes)) / sizes


def f_deviate(ratio: Floats, above: float, below: float) -> Floats:
    """Paulson's normal approximation to a ratio of variances with those degrees of freedom."""
    root, a, b = np.cbrt(ratio), 2 / (9 * above), 2 / (9 * below)
    deviates: Floats = ((1 - b) * root - (1 - a)) / np.sqrt(b * root**2 + a)
    return deviates


def likeness(values: Floats, groups: Ints) -> tuple[Floats, Floats]:
    """One-way analysis of variance of each series (series, rows): its deviate, and its intraclass correlation."""
    rows, count = len(groups), int(groups.max()) + 1
    if not 1 < count < rows:
        return np.zeros(len(values)), np.zeros(len(values))
    centred = values - values.mean(axis=1, keepdims=True)
    total, explained = (centred**2).sum(axis=1), group_means(centred, groups) ** 2 @ np.bincount(groups)
    between, within = explained / (count - 1), np.maximum(total - explained, 1e-9 * total + 1e-20) / (rows - count)
    return f_deviate(between / within, count - 1, rows - count), 1 - within / (total / (rows - 1) + 1e-20)


def many(alike: Bools) -> bool:
    """Whether more columns share a pattern than one real cause, or chance, would give it to."""
    return bool(alike.any() and alike.sum() >= min(len(alike), max(2, min(len(alike) / 3, 3 + len(alike) / 20))))


def unexplained(x: Floats, y: Floats, groups: Ints) -> Floats:
    """The errors (outputs, rows) of ridge regression on groups that it was not fitted to.

    Fitted to every group, a model of many columns would learn each group's level from the columns that mark it.
    """
    folds, errors = groups % _FOLDS, np.empty((len(_PENALTIES), *y.shape))
    x, y = np.vstack([x - x.mean(axis=1, keepdims=True), np.full(len(groups), 1e4)]), y - y.mean(axis=1, keepdims=True)
    gram, moments = x @ x.T, x @ y.T
    ridges = _PENALTIES[:, None, None] * len(groups) * np.eye(len(x))  # next to nothing for the large constant
    for fold in np.unique(folds):
        own_x, own_y = x[:, folds == fold], y[:, folds == fold]
        weights = np.linalg.solve(gram - own_x @ own_x.T + ridges, (moments - own_x @ own_y.T)[None])
        errors[:, :, folds == fold] = own_y - weights.transpose(0, 2, 1) @ own_x
    best: Floats = errors[(errors**2).sum(axis=(1, 2)).argmin()]
    return best


def outcome_likeness(scores: RankedTable, groups: Ints, labelled: bool = False) -> float:
    """How surely a group's outcomes are alike beyond what the columns explain; 0 if by too little to matter.

    With no label to vouch for the groups, they must share nearly all of the error, or a tenth of all variation.
    """
    errors = unexplained(scores.regressors, scores.y, groups)
    deviates, correlations = likeness(errors, groups)
    shared = np.mean(np.bincount(groups)[groups] > 1)
    matters = correlations * shared > 0.03
    if not labelled:
        matters &= (correlations > 0.8) | (correlations * errors.var(axis=1) > 0.1 * scores.y.var(axis=1))
    return float(np.where(matters, deviates, 0.0).max())


def rank_correlations(values: Floats) -> Floats:
    """(columns, rows) -> (columns, columns); no column may be constant."""
    return np.atleast_2d(np.corrcoef([ranks(column) for column in values]))
