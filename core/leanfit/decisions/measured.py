"""Which of a table's columns are outcomes, though the user did not name them."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import fdtrc

from leanfit.arrays import Bools, Floats
from leanfit.data.coding import learn_coding
from leanfit.data.factors import MOST_TRIED
from leanfit.data.mixtures import find_mixtures
from leanfit.names import words
from leanfit.table import Column

_NAMES = {
    *("yield", "conversion", "selectivity", "purity", "impurity", "impurities", "efficiency", "turnover", "recovery"),
    *("response", "result", "outcome", "quality", "score", "verdict", "defect", "defects", "strength", "toughness"),
}
_LONG = 5
"""Significant digits, of which a setting seldom has so many."""
_EXPLAINED, _BY_CHANCE = 0.6, 1e-3
"""A column follows others if they explain this share of its variance, and chance would do that so seldom."""
_STEADY, _STEADIER = 0.05, 0.9
"""A rough total varies by less than these shares: of itself, and of what it would without its last part."""
_FIRST_ROWS, _MOST_ROWS, _MOST_COLUMNS = 8, 500, 30


def other_outcomes(usable: Sequence[Column], open_: Bools, early: Collection[str]) -> list[Column]:
    """Outcomes are taken to come last, and rows that are still `open_` show where they begin: they are blank.

    The `early` columns stand before the first outcome that has a goal.
    """
    blank = [column for column in usable if open_.any() and np.isnan(column.values[open_]).all()]
    shown = 0 < len(blank) < len(usable)
    filled = [column for column in usable if not (shown and column in blank)]
    before = [column for column in filled if column.name in early]
    after = [column for column in filled if column.name not in early]
    if shown:  # some outcomes are known sooner than others
        after = blank + [column for column in after[:_MOST_COLUMNS] if _follows(column, before)]
    elif len(after) > len(before) and not any(_follows(column, before) for column in after[:3]):
        return [column for column in after if _is_named_as_outcome(column)]
    while len(before) > 1 and ((not shown and _looks_measured(before)) or _follows(before[-1], before[:-1])):
        after.append(before.pop())
    return after


def _looks_measured(columns: Sequence[Column]) -> bool:
    """Whether the last is named as outcomes are, or is written as an instrument writes while few others are."""
    return _is_named_as_outcome(columns[-1]) or (
        _is_long(columns[-1].values) and 3 * sum(_is_long(column.values) for column in columns) <= len(columns)
    )


def _is_named_as_outcome(column: Column) -> bool:
    return not _NAMES.isdisjoint(words(column.name.split("(")[0])[-2:])


def _is_long(values: Floats) -> bool:
    some = values[values == values][:20].tolist()
    return 2 * sum(float(f"{value:.{_LONG - 1}g}") != value for value in some) > len(some) <= 1.2 * len(set(some))


def _follows(column: Column, others: Sequence[Column]) -> bool:
    """Whether its many values go with the `others`, as those of a setting that was varied on purpose do not.

    The last part of a mixture does too, and is set all the same.
    """
    rows = np.flatnonzero(~np.isnan(column.values))
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    y, others = column.values[rows], others[:_MOST_COLUMNS]
    if column.levels or not others or len(np.unique(y)) <= max(MOST_TRIED, len(y) / 3):
        return False
    x = np.array([other.values[rows] for other in others])
    inputs = learn_coding(x, np.array([bool(other.levels) for other in others])).apply(x)
    pairs = np.triu_indices(min(len(inputs), _MOST_COLUMNS))
    models = inputs, np.vstack([inputs, inputs**2]), np.vstack([inputs, inputs[pairs[0]] * inputs[pairs[1]]])
    return any(_explain(terms, y) for terms in models) and not _makes_up_a_total(column, others)


def _makes_up_a_total(column: Column, others: Sequence[Column]) -> bool:
    """Exactly, as in a mixture, or roughly, as the masses in a cubic metre do."""
    known = ~np.isnan(column.values)
    rest = sum((np.nan_to_num(other.values[known]) for other in others if not other.levels), np.zeros(known.sum()))
    total = rest + column.values[known]
    if total.std() < min(_STEADY * total.mean(), _STEADIER * rest.std()):
        return True
    return any(column.name in mixture.parts for mixture in find_mixtures([*others, column]))


def _explain(terms: Floats, y: Floats) -> bool:
    """By least squares on `terms` (terms, rows), and the F test.

    Settings come to go together as a campaign closes in, so its first rows must be predicted from the others too.
    """
    if len(terms) + 3 > len(y):
        return False
    y = (y - y.mean()) / y.std()
    basis, sizes, _ = np.linalg.svd(terms.T - terms.mean(axis=1), full_matrices=False)
    basis = basis[:, sizes > 1e-8 * sizes[0]]
    residuals, rank = y - basis @ (y @ basis), basis.shape[1]
    errors = (residuals / np.maximum(1 - 1 / len(y) - (basis**2).sum(axis=1), 1e-6)) ** 2
    if max(errors.mean(), errors[:_FIRST_ROWS].mean()) > 1 - _EXPLAINED:
        return False
    left, freedom = max(np.mean(residuals**2), 1e-12), len(y) - 1 - rank
    return bool(fdtrc(rank, freedom, (1 - left) / rank / (left / freedom)) < _BY_CHANCE)
