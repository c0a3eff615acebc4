"""The genetic algorithm of `auto`, which finds the columns of each size. Its fitness is their evidence.

The evidence is the marginal likelihood of a Bayesian model. It needs no folds, so no set can fit the luck of some.
"""

from dataclasses import replace

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.evaluation.requests import Candidates, Scores
from leanfit.evaluation.training_set import rows_of
from leanfit.models.family import Family, load_family
from leanfit.models.linear.base import Linear
from leanfit.models.settings import encode_settings
from leanfit.search.auto.ranking import Ranked
from leanfit.search.auto.sizes import SizeLimit
from leanfit.search.base import Context
from leanfit.search.genetic.evolution import EvolutionSettings, evolve
from leanfit.search.genetic.operators import END
from leanfit.search.scoring import Scorer
from leanfit.search.steps import Steps

POOL = 16
"""New columns are drawn from this many at the head of the order."""
MOST_BRED = 8
"""Larger sets fit the luck of the rows, and lose to the order's own."""
MOST_ROWS = 100
"""The process is given no more."""
ROUGH_STEPS = 3
"""Of the process's optimiser. They tell the better of two sets of one size, but not whether a further column pays."""


class Evidence(Scorer):
    """Scores sets of columns for `family`: by the evidence of ridge if that is linear, and else of a process."""

    def __init__(self, context: Context, family: Family, log: bool, steps: int) -> None:
        straight, problem = isinstance(family, Linear), context.problem
        judge = load_family("ridge" if straight else "gaussian-process")
        settings = encode_settings(judge.settings, {} if straight else {"steps": steps})
        self.model = Candidates(judge, np.empty((1, 0), bool), settings[None], log=log)
        rows = context.rows.at_most(judge.tuning_rows if straight else MOST_ROWS)
        self._units = np.count_nonzero(np.bincount(problem.units[rows_of(problem, rows)]))
        spec = context.spec.model_copy(update={"metric": problem.task.smooth_metric})
        super().__init__(replace(context, spec=spec, rows=rows), by_evidence=True)

    def worth(self, masks: Bools) -> Steps[Floats]:
        """Each set's log evidence, less the price of its columns. Related rows count as one."""
        losses = (yield from Scorer.score(self, self.model.with_masks(masks))).loss
        worth: Floats = -self._units / 2 * np.log(losses) - self._context.problem.task.column_evidence * masks.sum(
            axis=1
        )
        return worth


class Fitness(Evidence):
    """The evidence times a prior. Its losses are shares of guessing's, which is `scale`."""

    def __init__(self, context: Context, family: Family, log: bool, ranked: Ranked, scale: float) -> None:
        super().__init__(context, family, log, ROUGH_STEPS)
        space, self._scale = context.space, scale
        by_gene = ranked.trust * np.log1p(ranked.order.argsort()) / space.limits.sizes
        self._doubts = np.append(by_gene, 0.0)[space.gene_of]
        self._least = np.append(0.0, np.sort(self._doubts[space.gene_of < space.genes]).cumsum())

    def score(self, candidates: Candidates) -> Steps[Scores]:
        """The head of the order has no doubt, whatever its length."""
        scores, masks = (yield from super().score(candidates)), candidates.masks
        doubts = np.where(masks, self._doubts, 0.0).sum(axis=1) - self._least[masks.sum(axis=1)]
        return replace(scores, loss=self._scale * scores.loss * np.exp(np.minimum(2 * doubts / self._units, 100)))


class Breeder:
    """A size starts from the head of the order, and from the winner below it with each promising gene added.

    Once a size has not paid, larger ones only choose between the order and the winner filled up from it.
    """

    def __init__(self, context: Context, ranked: Ranked, fitness: Fitness, settings: EvolutionSettings) -> None:
        self._context = replace(context, report=lambda *_: None)
        self._fitness, self._settings, self._ranked = fitness, settings, ranked
        self._random = np.random.default_rng(context.seed)
        self._winner, self._worth, self._pays = ranked.order[:0], -np.inf, True
        self.pool = np.array(list(dict.fromkeys([*ranked.order[:POOL], *ranked.pair[:2]])))
        self.population: tuple[Candidates, Floats] | None = None

    def columns(self, limit: SizeLimit) -> Steps[Bools]:
        """The mask of this size. Ask for the sizes in ascending order."""
        space, order, model = limit.space, self._ranked.order, self._fitness.model
        breeds = self._pays and len(self._winner) < MOST_BRED
        settings = self._settings if breeds else self._settings.model_copy(update={"generations": 0})
        fresh = order[(order != self._winner[:, None]).all(axis=0)]
        count = max(min(len(fresh), settings.population - 2), 1) if breeds else 1
        added = fresh[(np.arange(count)[:, None] + np.arange(len(fresh))) % max(len(fresh), 1)]
        grown = np.concatenate([self._winner[None].repeat(count, axis=0), added], axis=1)
        seeds = self._random.integers(2**30, size=3).tolist()
        start = space.repaired(np.vstack([order, *[self._ranked.pair][:breeds], grown]), seeds[0])
        stage = replace(self._context, space=space, seed=seeds[1])
        last, losses = yield from evolve(stage, settings, self._fitness, start, model, indexes=False)
        genes = last[0][last[0] != END]
        genes = genes[order.argsort()[genes].argsort()]
        if breeds:
            self.population = model.with_masks(space.masks(last)), losses
            [worth] = yield from self._fitness.worth(space.masks(last[:1]))
            self._pays = worth > self._worth or len(genes) <= max(len(self._winner), 2)
            self._winner, self._worth = genes, max(worth, self._worth)
        mask: Bools = space.masks(genes[None])[0]
        if space.limits.least == space.limits.most:
            return mask
        # A budget need not be spent: only the genes that pay are taken.
        prefixes = space.masks(space.repaired(np.where(np.tri(len(genes), dtype=bool), genes, END), seeds[2]))
        paying: Bools = prefixes[(yield from self._fitness.worth(prefixes)).argmax()]
        return paying
