"""Where `auto`'s subsets come from: orders of the columns, and the genetic algorithm that starts from them."""

from dataclasses import dataclass, replace

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.evaluation.requests import Candidates, Fit, Rank, RankMethod
from leanfit.evaluation.width import affordable_columns
from leanfit.models.family import load_family
from leanfit.models.settings import encode_settings
from leanfit.search.auto.sizes import SizeLimit
from leanfit.search.base import Context
from leanfit.search.genetic.evolution import EvolutionSettings, evolve
from leanfit.search.genetic.operators import END
from leanfit.search.scoring import Scorer
from leanfit.search.steps import Steps, ask, side_by_side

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
    """The genes, best first, by the lasso and by trees; and the lasso's, led by the pair that interacts most."""
    every = np.ones(len(context.problem.x), bool)
    rows = context.rows.at_most(MOST_ROWS)
    methods: tuple[RankMethod, ...] = ("lasso", "correlation", "interaction")
    rankings = yield from side_by_side([ask(Rank(rows, method, every)) for method in methods])
    lasso, correlation, interaction = (_places(ranking.merit) for ranking in rankings)
    places = _places(-np.minimum(2 * lasso, correlation))
    for count in (SCREENED, SHORTLIST):
        if count == SCREENED or len(places) > SHORTLIST * 1.25:
            shortlist = places < min(count, affordable_columns(context.problem, MOST_ROWS))
            importance = yield from _importance(context, shortlist)
            places = _places(np.where(shortlist, importance, -1.0 - places))
    by_name = {"lasso": lasso, "trees": places, "pair": np.where(interaction < 2, -1.0, lasso)}
    return {name: context.space.order(-each) for name, each in by_name.items()}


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


@dataclass(frozen=True)
class ProxyModel:
    """The quick model for which the genetic algorithm breeds subsets."""

    family: str
    alpha: float
    most_rows: int
    most_columns: int
    """Larger subsets fit the luck of its folds, and lose to the orders' own."""
    effort: float
    """Its share of `search.population` and of `search.generations`."""


LINEAR_PROXY = ProxyModel("ridge", 1.0, 3000, 16, 1.0)
KERNEL_PROXY = ProxyModel("kernel-ridge", 0.15, 200, 8, 0.6)


class SizeSearch:
    """Runs the genetic algorithm at each size in turn.

    A size starts from the orders' own subsets, and from the winner below it with each promising gene added.
    """

    def __init__(
        self, context: Context, ordered: dict[str, Ints], proxy: ProxyModel, size: int, generations: int
    ) -> None:
        family = load_family(proxy.family)
        settings = encode_settings(family.settings, {"alpha": proxy.alpha})
        self._model = Candidates(family, np.empty((1, 0), bool), settings[None])
        self._context = replace(context, rows=context.rows.at_most(proxy.most_rows), report=lambda *_: None)
        self._settings = EvolutionSettings(
            population=max(round(size * proxy.effort), 4), generations=round(generations * proxy.effort)
        )
        self._orders = np.array(list(ordered.values()))
        self._places = self._orders[0].argsort()
        self._promising = np.array(list(dict.fromkeys(self._orders[:, :POOL].T.ravel())))
        self._random = np.random.default_rng(context.seed)
        # The same at every size, as a skipped one must change nothing.
        self._leading_seeds = np.random.default_rng(context.seed).integers(2**31, size=2).tolist()
        self._winner = self._promising[:0]
        self._most_columns = proxy.most_columns
        self.scorer = Scorer(self._context)
        self.population: tuple[Candidates, Floats] | None = None

    def evolved(self, limit: SizeLimit) -> Steps[Bools | None]:
        """The winner's mask; None at a size that needs more columns than the proxy is bred for."""
        limits = limit.space.limits
        space = limit.space.narrowed(limits.least, min(limits.most, self._most_columns), limits.budget, limits.pool)
        if not space:
            return None
        fresh = self._promising[(self._promising != self._winner[:, None]).all(axis=0)]
        count = max(min(len(fresh), self._settings.population - len(self._orders)), 1)
        added = fresh[(np.arange(count)[:, None] + np.arange(len(fresh))) % max(len(fresh), 1)]
        grown = np.concatenate([self._winner[None].repeat(count, axis=0), added], axis=1)
        seeds = self._random.integers(2**31, size=2).tolist()
        start = np.concatenate([space.repaired(self._orders, seeds[0]), space.repaired(grown, seeds[1])])
        stage = replace(self._context, space=space, seed=int(self._random.integers(2**30)))
        last, losses = yield from evolve(stage, self._settings, self.scorer, start, self._model, indexes=False)
        self._winner = last[0][last[0] != END]
        self.population = self._model.with_masks(space.masks(last)), losses
        by_promise = self._places[self._winner].argsort()
        return (yield from self.leading(limit, self._winner[by_promise]))

    def leading(self, limit: SizeLimit, order: Ints) -> Steps[Bools]:
        """The first genes in `order` that fit the limit. A budget need not be spent: there, only those that pay."""
        space, seeds = limit.space, self._leading_seeds
        genes = space.repaired(order[None], seeds[0])
        if space.limits.least < space.limits.most:
            count = int(np.count_nonzero(genes != END))
            prefixes = space.repaired(np.where(np.tri(count, dtype=bool), genes[:, :count], END), seeds[1])
            losses = (yield from self.scorer.score(self._model.with_masks(space.masks(prefixes)))).loss
            genes = prefixes[[(losses * np.arange(2, count + 2) ** self._context.problem.task.column_price).argmin()]]
        mask: Bools = space.masks(genes)[0]
        return mask
