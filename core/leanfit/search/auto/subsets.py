"""Where `auto`'s subsets come from: two orders of the columns, and the genetic algorithm that starts from them."""

from dataclasses import dataclass, replace

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.evaluation.requests import Candidates, Fit, Rank
from leanfit.models.family import load_family
from leanfit.models.settings import encode_settings
from leanfit.result import Generation
from leanfit.search.auto.ladder import Level
from leanfit.search.operators import END
from leanfit.search.scoring import Scorer
from leanfit.search.steady_state import Settings, evolve
from leanfit.search.steps import Steps, ask, side_by_side
from leanfit.search.strategy import Context

SCREENED = 256
"""On a wider table, trees see only this many columns: those that the lasso and the correlations favour."""
SHORTLIST = 24
"""The trees' order of the best columns comes from a second forest on these alone, undiluted by the rest."""
POOL = 24
"""The genetic algorithm draws new columns from this many of each order."""
BOOSTED_FROM = 2000
"""From this many rows the trees are boosted, which is faster and gives less credit to columns that repeat others."""
MOST_ROWS = 30_000


def orders(context: Context) -> Steps[dict[str, Ints]]:
    """The genes, best first, by the lasso and by trees."""
    every = np.ones(len(context.problem.x), bool)
    rows = context.rows.at_most(MOST_ROWS)
    rankings = yield from side_by_side([ask(Rank(rows, method, every)) for method in ("lasso", "correlation")])
    lasso, correlation = (_places(ranking.merit) for ranking in rankings)
    places = _places(-np.minimum(2 * lasso, correlation))
    for count in (SCREENED, SHORTLIST):
        if count == SCREENED or len(places) > SHORTLIST * 1.25:
            shortlist = places < count
            importance = yield from _importance(context, shortlist)
            places = _places(np.where(shortlist, importance, -1.0 - places))
    return {"lasso": context.space.order(-lasso), "trees": context.space.order(-places)}


def pool_of(ordered: dict[str, Ints]) -> Ints:
    return np.unique([order[:POOL] for order in ordered.values()])


def _places(merit: Floats) -> Floats:
    """0 for the best column, 1 for the next."""
    return np.argsort(np.argsort(-merit, kind="stable")).astype(np.float64)


def _importance(context: Context, mask: Bools) -> Steps[Floats]:
    rows = len(context.problem.y)
    family = load_family("extra-trees" if rows < BOOSTED_FROM else "boosting")
    params = {"max_features": 0.6, "min_leaf": max(2, rows // 200)} if rows < BOOSTED_FROM else {}
    trees = Candidates(family, mask[None], encode_settings(family.settings, params)[None])
    fits = yield from ask(Fit(context.rows.at_most(MOST_ROWS), trees, context.seed, with_importance=True))
    importance: Floats = fits.importance[0]
    return importance


def leading(level: Level, order: Ints, seed: int) -> Ints:
    """The individual made of the first genes in `order` that fit the level."""
    return level.space.repaired(order[None], np.random.default_rng(seed))


@dataclass(frozen=True)
class Judge:
    """The quick model for which the genetic algorithm breeds subsets."""

    family: str
    alpha: float
    most_rows: int
    levels: int
    """It climbs only this many. Larger subsets fit the luck of its folds, and lose to the orders' own."""
    effort: float
    """Its share of `search.population` and of `search.generations`."""


LINEAR_JUDGE = Judge("ridge", 1.0, 3000, 8, 1.0)
KERNEL_JUDGE = Judge("kernel-ridge", 0.15, 300, 6, 0.6)


class Climber:
    """Runs the steady-state algorithm at each level in turn.

    A level starts from the orders' own subsets, and from the winner below it with each promising gene added.
    """

    def __init__(self, context: Context, ordered: dict[str, Ints], judge: Judge, size: int, generations: int) -> None:
        family = load_family(judge.family)
        settings = encode_settings(family.settings, {"alpha": judge.alpha})
        self._model = Candidates(family, np.empty((1, 0), bool), settings[None])
        self._context = replace(context, rows=context.rows.at_most(judge.most_rows), report=lambda *_: None)
        self._settings = Settings(
            population=max(round(size * judge.effort), 4), generations=round(generations * judge.effort)
        )
        self._orders = list(ordered.values())
        self._promising = np.array(list(dict.fromkeys(np.array(self._orders)[:, :POOL].T.ravel())))
        self._random = np.random.default_rng(context.seed)
        self._winner = self._promising[:0]
        self._levels_left = judge.levels
        self.scorer = Scorer(self._context)
        self.history: list[Generation] = []
        self.population: tuple[Candidates, Floats] | None = None

    def climb(self, level: Level) -> Steps[Bools | None]:
        """The winner's mask; None above the judge's last level."""
        if not self._levels_left:
            return None
        self._levels_left -= 1
        fresh = self._promising[~np.isin(self._promising, self._winner)]
        count = max(min(len(fresh), self._settings.population - len(self._orders)), 1)
        added = fresh[(np.arange(count)[:, None] + np.arange(len(fresh))) % max(len(fresh), 1)]
        grown = level.space.repaired(np.hstack([np.tile(self._winner, (count, 1)), added]), self._random)
        start = np.vstack([*(leading(level, order, self._context.seed) for order in self._orders), grown])
        stage = replace(self._context, space=level.space, seed=int(self._random.integers(2**30)))
        evolution = yield from evolve(stage, self._settings, self.scorer, start, self._model)
        masks, best = level.space.masks(evolution.population), evolution.population[0]
        self._winner, self.population = best[best != END], (self._model.with_masks(masks), evolution.losses)
        self.history += evolution.history
        winner: Bools = masks[0]
        return winner
