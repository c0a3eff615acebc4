"""`auto`'s first look at the columns: one order, from the lasso and from trees."""

from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.evaluation.requests import Candidates, Fit, Rank, RankMethod
from leanfit.evaluation.width import affordable_columns
from leanfit.models.family import load_family
from leanfit.models.settings import encode_settings
from leanfit.search.base import Context
from leanfit.search.steps import Steps, ask, side_by_side

SCREENED = 256
"""On a wider table, trees see only this many columns: those that the lasso and the correlations favour."""
SHORTLIST = 24
"""The trees' order of the best columns comes from a second forest on these alone, undiluted by the rest."""
BOOSTED_FROM = 2000
"""From this many rows the trees are boosted, which is faster and gives less credit to columns that repeat others."""
MOST_ROWS = 30_000
EVEN_ROWS = 200
"""Up to this many rows, the two rankings count alike."""
TRUST, TRUST_IF_RARE = 3.0, 15.0
"""Among many columns, trees and searches mostly find the luck of a rare class's few rows. The lasso's order stands."""


@dataclass(frozen=True, eq=False)
class Ranked:
    order: Ints
    """The genes, best first."""
    pair: Ints
    """The same, led by the two whose product best explains what single columns leave over."""
    trust: float
    """A column is taken to be less likely to matter by its place in the order, to this power."""


def rank(context: Context, log: bool) -> Steps[Ranked]:
    """By the geometric mean of a column's two places. The more rows there are, the more the trees' place counts."""
    every = np.ones(len(context.problem.x), bool)
    rows = context.rows.at_most(MOST_ROWS)
    methods: tuple[RankMethod, ...] = ("lasso", "correlation", "interaction")
    rankings = yield from side_by_side([ask(Rank(rows, method, every, log)) for method in methods])
    lasso, correlation, interaction = (_places(ranking.merit) for ranking in rankings)
    problem, merit = context.problem, -np.log1p(lasso)
    wide = len(problem.y) < 2 * EVEN_ROWS and len(problem.x) > SHORTLIST
    rare = wide and problem.task.is_lopsided(problem.y, problem.weights)
    if not rare and problem.task.nonlinear_family != problem.task.linear_family:  # or no model can use their curves
        trees = yield from _by_trees(context, _places(-np.minimum(2 * lasso, correlation)), log)
        merit -= max((len(problem.y) / EVEN_ROWS) ** 2, 0.99) * np.log1p(trees)
    order, pair = (context.space.order(each) for each in (merit, np.where(interaction < 2, 1.0, merit)))
    return Ranked(order, pair, TRUST_IF_RARE if rare else TRUST)


def _by_trees(context: Context, places: Floats, log: bool) -> Steps[Floats]:
    """The columns' places, given those by which to screen them."""
    for count in (SCREENED, SHORTLIST):
        if count == SCREENED or len(places) > SHORTLIST * 1.25:
            shortlist = places < min(count, affordable_columns(context.problem, MOST_ROWS))
            importance = yield from _importance(context, shortlist, log)
            places = _places(np.where(shortlist, importance, -1.0 - places))
    return places


def _places(merit: Floats) -> Floats:
    """0 for the best column, 1 for the next."""
    return np.argsort(np.argsort(-merit, kind="stable")).astype(np.float64)


def _importance(context: Context, mask: Bools, log: bool) -> Steps[Floats]:
    rows = len(context.problem.y)
    family = load_family("extra-trees" if rows < BOOSTED_FROM else "boosting")
    params = {"max_features": 0.6, "min_leaf": max(2, rows // 200)} if rows < BOOSTED_FROM else {}
    trees = Candidates(family, mask[None], encode_settings(family.settings, params)[None], log=log)
    request = Fit(context.rows.at_most(MOST_ROWS), trees, context.seed, with_importance=True, with_predictions=False)
    importance: Floats = (yield from ask(request)).importance[0]
    return importance
