"""Telling the repeated runs of a planned experiment, which are independent, from repeated measurements of one thing."""

import itertools

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data.related.scores import (
    CERTAIN,
    LIKELY,
    RankedTable,
    combined,
    constant_within,
    f_deviate,
    fingerprints,
    firsts,
    group_means,
    indicators,
    rank_correlations,
    renumbered,
)
from leanfit.table import Column

_MOST_FACTOR_LEVELS = 7
_MOST_SERIES_LEVELS = 24
_FEWEST_SPARE_SETTINGS = 10
_MOST_TERMS = 300
_CURVE_DEGREE = 5
_MOST_FACTORS, _MOST_RUNS = 64, 5000


def distinct_factors(codes: Ints) -> Ints:
    """(columns, rows), renumbered, without constant columns and those that only restate another: a dose's logarithm."""
    factors: dict[bytes, Ints] = {}
    for column in map(renumbered, codes):
        if column.any():
            factors.setdefault(min(column.tobytes(), (column.max() - column).tobytes()), column)
    return np.array(list(factors.values()), np.int64).reshape(-1, codes.shape[1])


def is_planned(settings: Ints) -> bool:
    """Whether distinct settings (columns, settings) lie on a grid, as those of a factorial or a series do."""
    factors = distinct_factors(settings)
    levels = factors.max(axis=1, initial=0) + 1
    if np.log(levels).sum() <= np.log(10 * settings.shape[1]):
        return True
    return _mostly_one_step_apart(factors) or (levels.max() <= _MOST_FACTOR_LEVELS and is_orthogonal(factors))


def is_orthogonal(factors: Ints) -> bool:
    """Whether the columns are far less correlated than columns drawn at random, as in a fractional factorial."""
    if len(factors) < 2:
        return False
    squares = rank_correlations(factors.astype(np.float64))[np.triu_indices(len(factors), 1)] ** 2
    return bool(squares.mean() * (factors.shape[1] - 1) < min(0.5, 0.03 * len(squares)))


def designed_factors(x: Floats) -> Bools:
    """Which columns of `x` (columns, rows) take a few levels, in a balance with each other that only a plan gives."""
    few = np.zeros(len(x), np.bool_)
    if len(x) <= _MOST_FACTORS and x.shape[1] <= _MOST_RUNS:
        few = (np.count_nonzero(np.diff(np.sort(x)), axis=1) < _MOST_FACTOR_LEVELS) & ~np.isnan(x).any(axis=1)
    planned: Bools = few & is_orthogonal(np.array(list(map(renumbered, x[few]))))
    return planned


def as_planned(inputs: list[Column]) -> list[Column]:
    """With the factors of a design at their levels, where the table holds the values reached, such as 79.8 and 80.3."""
    if len(inputs) > _MOST_FACTORS or len(inputs[0].values) > _MOST_RUNS:
        return inputs
    x = np.array([column.values for column in inputs])
    for values, rising in zip(x, np.sort(x), strict=True):
        gaps = np.diff(rising)
        wide = gaps > gaps.sum() / (2 * _MOST_FACTOR_LEVELS)
        lows, highs = rising[np.r_[True, wide]], rising[np.r_[wide, True]]
        # A series of dilutions crowds at its low end alone.
        if gaps[wide].sum() > gaps.sum() / 2 and (highs > lows).sum() > 1:
            values[:] = lows[np.searchsorted(lows, values, side="right") - 1]
    moved = designed_factors(x) & (x != [column.values for column in inputs]).any(axis=1)
    return [column.holding(x[at]) if moved[at] else column for at, column in enumerate(inputs)]


def _mostly_one_step_apart(factors: Ints) -> bool:
    """Whether most settings differ from another in a single column."""
    parts = fingerprints(factors)
    others = map(renumbered, parts.sum(axis=0) - parts)
    return bool(np.any([np.bincount(rest)[rest] > 1 for rest in others], axis=0).mean() > 0.6)


def are_planned_runs(scores: RankedTable, groups: Ints) -> bool:
    """Whether the groups are just the settings of a planned experiment, whose effects account for their likeness."""
    fixed = constant_within(scores.codes, groups)
    if not fixed.any():
        return False
    settings = scores.codes[fixed]
    cells = combined(settings)
    settings = distinct_factors(settings[:, firsts(cells)])
    if cells.max() < 0.8 * groups.max() or not is_planned(settings):
        return False
    if not fixed.all() and len(settings) == 1 and cells.max() >= _MOST_SERIES_LEVELS:
        return False  # each specimen's weight, say
    return not _settings_differ_at_random(settings, bool(scores.numeric[fixed].all()), scores.y, cells)


def _settings_differ_at_random(settings: Ints, ordered: bool, y: Floats, cells: Ints) -> bool:
    """The classical test of lack of fit against pure error, where the factors and their pairs explain nothing."""
    count, rows = settings.shape[1], len(cells)
    levels = settings.max(axis=1) + 1
    if levels.sum() + len(levels) * (len(levels) - 1) / 2 > _MOST_TERMS or count == rows:
        return False
    centred = settings - settings.mean(axis=1, keepdims=True)
    effects = (
        np.polynomial.chebyshev.chebvander(2 * column / column.max() - 1, _CURVE_DEGREE).T
        if ordered and column.max() >= _MOST_FACTOR_LEVELS
        else indicators(column)
        for column in settings
    )
    terms = np.vstack([*effects, *(a * b for a, b in itertools.combinations(centred, 2))])
    means, weights = group_means(y, cells), np.sqrt(np.bincount(cells))
    weighted = (means - y.mean(axis=1, keepdims=True)) * weights
    solution, _, rank, _ = np.linalg.lstsq((terms * weights).T, weighted.T)
    if count - rank < _FEWEST_SPARE_SETTINGS:
        return False
    fitted = solution.T @ (terms * weights)
    model, lack = (fitted**2).sum() / (rank - 1), ((weighted - fitted) ** 2).sum() / (count - rank) + 1e-20
    pure = ((y - means[:, cells]) ** 2).sum() / (rows - count) + 1e-12
    lacks_fit = f_deviate(lack / pure, count - rank, rows - count) > CERTAIN
    return bool(lacks_fit and f_deviate(model / lack, rank - 1, count - rank) < LIKELY)
