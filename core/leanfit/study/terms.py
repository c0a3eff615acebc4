"""The table of a polynomial model's terms."""

import math
from itertools import combinations_with_replacement

import numpy as np

from leanfit.arrays import Floats
from leanfit.data.coding import NUMBER, Scale
from leanfit.data.problem import Dataset
from leanfit.models.expansion import Multiplicand, expanded, zeros_of
from leanfit.models.fitted import FittedModel
from leanfit.models.rules import Leaf
from leanfit.result import Term

DESIGN_COLUMNS, DESIGN_ROWS = 32, 512
"""Aliases are sought in tables no larger than this, as only a planned experiment has them."""


def terms_of(dataset: Dataset, model: FittedModel) -> list[Term]:
    """Empty unless the model is one polynomial of the chosen columns."""
    trees = None if model.preprocessing else model.family.rules(model.arrays)
    if not trees or len(trees) > 1 or not isinstance(trees[0], Leaf):
        return []
    leaf, coding = trees[0].restored(model.target.scale, model.target.mean), model.coding
    cells, zeros = dataset.problem.x[model.columns[coding.source]], zeros_of(coding)
    ends = np.column_stack([np.fmin.reduce(cells, axis=1), np.fmax.reduce(cells, axis=1)])
    low, high = Scale(coding.low, coding.high, coding.origin).measure(ends).T
    halves = np.where(coding.level == NUMBER, (high - low) / 2, 1.0)
    own, coded = expanded(leaf, coding, zeros), expanded(leaf, coding, low + halves)
    aliases = _Aliases(dataset)

    def name_of(factor: Multiplicand) -> str:
        column, at = dataset.columns[model.columns[factor[0]]], coding.source.searchsorted(factor[0])
        if factor[1] != NUMBER:
            return f"({column.name} is {column.levels[factor[1]]})"
        logged = not np.isnan(coding.origin[at])
        zero = coding.origin[at] if logged else zeros[at]
        inner = f"{column.name} {'-+'[int(zero < 0)]} {abs(zero):.15g}" if zero else column.name
        return f"{'ln' * logged}({inner})" if zero or logged else inner

    return [
        Term(
            name=_joined([name_of(factor) for factor in factors]),
            columns=[dataset.columns[column].name for column in columns],
            coefficient=coefficient,
            coded=coded.get(factors, 0.0) * math.prod(halves[coding.source.searchsorted(at)] for at, _ in factors),
            aliases=aliases.of(columns),
        )
        for factors, coefficient in own.items()
        for columns in [tuple(int(model.columns[at]) for at, _ in factors)]
    ]


def _joined(names: list[str]) -> str:
    if not names:
        return "constant"
    return f"{names[0]}²" if names[1:] == names[:1] else " × ".join(names)  # noqa: RUF001


class _Aliases:
    """Every main effect, interaction and square of the table's numbers and two-level categories, chosen or not."""

    def __init__(self, dataset: Dataset) -> None:
        self._columns, x = dataset.columns, dataset.problem.x
        self._terms: dict[tuple[int, ...], Floats] = {}
        if len(x) > DESIGN_COLUMNS or x.shape[1] > DESIGN_ROWS:
            return
        low, high = np.fmin.reduce(x, axis=1)[:, None], np.fmax.reduce(x, axis=1)[:, None]
        coded = np.nan_to_num(2 * (x - low) / np.where(high > low, high - low, 1.0) - 1)
        usable = [at for at, column in enumerate(dataset.columns) if len(column.levels) <= 2]
        for term in (*((at,) for at in usable), *combinations_with_replacement(usable, 2)):
            values = coded[list(term)].prod(axis=0)
            if (length := np.linalg.norm(values - values.mean())) > 1e-6:
                self._terms[term] = (values - values.mean()) / length

    def of(self, term: tuple[int, ...]) -> list[str]:
        """The others that the rows cannot tell from this one."""
        if term not in self._terms:
            return []
        same = abs(np.array(list(self._terms.values())) @ self._terms[term]) > 1 - 1e-6
        others = [other for other, alike in zip(self._terms, same, strict=True) if alike and other != term]
        return [_joined([self._columns[at].name for at in other]) for other in others]
