"""Columns that may give the target away: the target in disguise, or the terms that it was worked out from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.correlation import SAME_ORDER, correlation, ranks
from leanfit.data.related.designs import designed_factors
from leanfit.table import Column
from leanfit.tasks.base import Target

_MOST_ROWS, _MOST_COLUMNS, _MOST_TERMS = 300, 240, 5
_EXACT = 1e-6
"""The share of the variance that rounding alone leaves."""


@dataclass(frozen=True)
class Suspects:
    disguises: tuple[str, ...] = ()
    """Each is the target in other units."""
    terms: tuple[str, ...] = ()
    """Together they give the target, as gross and tare give a net weight."""
    designed: frozenset[str] = frozenset()
    """The factors of a planned experiment, which are set before any outcome and so are above suspicion."""


def find_suspects(x: Floats, columns: Sequence[Column], target: Target) -> Suspects:
    designed = designed_factors(x)
    disguises = [column for column in _disguises(x, target) if not designed[column]]
    numbers = np.array([not column.levels for column in columns]) & ~designed
    terms = [] if disguises else _terms(x, numbers, target.task.sort_key(target.y))
    names = (tuple(columns[at].name for at in which) for which in (disguises, terms, np.flatnonzero(designed).tolist()))
    return Suspects(next(names), next(names), frozenset(next(names)))


def _disguises(x: Floats, target: Target) -> list[int]:
    """The columns that are the target in other units, or its classes under other labels."""
    order = np.argsort(target.y, kind="stable")
    pairs = np.unique(np.linspace(0, len(order) // 2 - 1, 100).astype(np.int64))
    candidates = np.flatnonzero(target.task.may_disguise(x, order, pairs))
    known = ~np.isnan(x[candidates])
    return [
        index
        for index, rows in zip(candidates.tolist(), known, strict=True)
        if rows.sum() >= max(10, len(rows) / 2) and target.task.is_disguise(x[index, rows], target.y[rows])
    ]


def _terms(x: Floats, numbers: Bools, y: Floats) -> list[int]:
    """A few columns whose sum or product, with signs or as a ratio, orders the rows just as the target does."""
    rows = np.unique(np.linspace(0, len(y) - 1, _MOST_ROWS).astype(np.int64))
    x, y = x[:, rows], y[rows]
    usable = np.flatnonzero(numbers & (np.isnan(x).mean(axis=1) < 0.2))
    if len(usable) < 2 or len(np.unique(y)) < 10:
        return []
    if len(usable) > _MOST_COLUMNS:  # raw readings are mostly written beside their result, at one end
        usable = np.r_[usable[: _MOST_COLUMNS // 2], usable[-_MOST_COLUMNS // 2 :]]
    x = x[usable]
    positive = np.fmin.reduce(x, axis=1) > 0
    logarithms = np.log(x[positive])
    searches = [(usable, x, y), (usable[positive], logarithms, y)]
    searches += [(usable[positive], logarithms, np.log(y))] if y.min() > 0 else []
    for names, values, outcome in searches:
        if len(values) >= 2 and (found := _exact_sum(values, outcome)):
            return sorted(names[found].tolist())
    return []


def _exact_sum(x: Floats, y: Floats) -> list[int]:
    """Forward selection from the best pair: neither term of a small difference need correlate with it."""
    scale = np.fmax.reduce(np.abs(x), axis=1, keepdims=True) + 1e-300
    left = np.nan_to_num(x / scale - np.nanmean(x / scale, axis=1, keepdims=True))
    left /= np.linalg.norm(left, axis=1, keepdims=True) + 1e-300
    errors = (y - y.mean()) / np.abs(y).max()
    among, own = left @ left.T, left @ errors
    gains = (own[:, None] ** 2 + own**2 - 2 * among * own[:, None] * own) / np.maximum(1 - among**2, 1e-9)
    chosen = [int(np.argmax(gains) // len(x))]
    while len(chosen) < min(_MOST_TERMS, len(x), len(y) / 5):
        axis = left[chosen[-1]] / (np.linalg.norm(left[chosen[-1]]) + 1e-300)
        left, errors = left - np.outer(left @ axis, axis), errors - (errors @ axis) * axis
        chosen.append(int(np.argmax((left @ errors) ** 2 / np.maximum((left**2).sum(axis=1), 1e-9))))
        if len(set(chosen)) == len(chosen) and _add_up(x[chosen], y):
            return chosen
    return []


def _add_up(terms: Floats, y: Floats) -> bool:
    known = ~np.isnan(terms).any(axis=0)
    if known.sum() < 4 * len(terms) + 4:
        return False
    terms, y = terms[:, known] / (np.abs(terms[:, known]).max() or 1.0), y[known] / np.abs(y).max()
    terms = terms - terms.mean(axis=1, keepdims=True)
    weights = np.linalg.lstsq(terms.T, y - y.mean())[0]
    sums = np.sign(weights) @ terms
    return correlation(weights @ terms, y) ** 2 >= 1 - _EXACT or correlation(ranks(sums), ranks(y)) >= SAME_ORDER
