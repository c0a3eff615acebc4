"""`auto`: a fixed list of complete procedures, each of which proposes a model at each of a series of sizes.

The outer folds choose among them, by the rule in `rule.py`.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from pydantic import Field

from leanfit.arrays import Bools, Ints
from leanfit.data.problem import Dataset, Problem
from leanfit.errors import InputError
from leanfit.evaluation.width import affords_baseline
from leanfit.models.family import Family, load_family
from leanfit.search.auto import rule
from leanfit.search.auto.sizes import SizeLimit, size_limits
from leanfit.search.auto.subsets import KERNEL_PROXY, LINEAR_PROXY, SizeSearch, orders, pool_of
from leanfit.search.auto.tuning import WEIGHED_FROM, Tuner
from leanfit.search.base import (
    ALL_COLUMNS,
    Context,
    Proposal,
    ProposalKey,
    SearchResult,
    SearchSettings,
    Strategy,
    Workload,
)
from leanfit.search.scoring import Scorer
from leanfit.search.space import SubsetSpace
from leanfit.search.steps import Steps, TimeUp, ask, side_by_side
from leanfit.search.trials import held_out_losses
from leanfit.spec.job import MOST_GENERATIONS, MOST_POPULATION, NONE, JobSpec, MetricName
from leanfit.spec.messages import Message, Remedy
from leanfit.stats.metrics import METRICS

WATCHED_ROWS = 300
PROCEDURES = 5
"""At each size."""


class Settings(SearchSettings):
    population: int = Field(24, ge=4, le=MOST_POPULATION)
    generations: int = Field(4, ge=0, le=MOST_GENERATIONS)


class Auto(Strategy):
    settings = Settings
    chooses_on_outer = True
    choose = staticmethod(rule.choose)
    shapes_tails = True
    history_caveat = (
        "One of the searches that propose columns, scored by a quick model of its own and not by the final one. "
        "It starts again at each larger size, so its best can get worse."
    )

    def complete(self, spec: JobSpec, dataset: Dataset) -> JobSpec:
        if spec.params and not spec.model:
            raise InputError(Message('"params" belong to one model; name it with ', Remedy("model"), "."), "params")
        return spec.filled(cv="5-fold")

    def workload(self, spec: JobSpec, problem: Problem, space: SubsetSpace) -> Workload:
        run, steps = super().workload(spec, problem, space), size_limits(space, spec, space.limits.pool, len(problem.y))
        columns = max((limit.space.limits.most for limit in steps), default=1)
        offered = sum(limit.offered for limit in steps)
        return Workload(columns, run.population, run.generations * len(steps), PROCEDURES * offered)

    def search(self, context: Context) -> Steps[SearchResult]:
        """Small sizes come first, so that a time limit leaves those."""
        spec, metric = context.spec, _smooth_metric(context)
        # Progress shows the best bred subset on all rows, in the job's own metric.
        watched = None if context.rows.path else Scorer(replace(context, rows=context.rows.at_most(WATCHED_ROWS)))
        context = replace(context, spec=spec.model_copy(update={"metric": metric}))
        ordered = yield from orders(context)
        procedures, proposals = _Procedures(context, ordered), dict[ProposalKey, Proposal]()
        shown = procedures.searches[-1]
        steps = size_limits(context.space, spec, pool_of(ordered), len(context.problem.y))
        try:
            for done, limit in enumerate(steps):
                proposals |= yield from procedures.at(limit)
                best = (yield from _best_so_far(watched, shown, str(spec.metric))) if watched else None
                context.report((done + 1) / (len(steps) + 1), best)
            if spec.outer != NONE and affords_baseline(context.problem):
                proposals |= yield from procedures.on_all_columns()
        except TimeUp:
            if not proposals:
                raise
        if not (spec.size or len(context.space.limits.kept)):
            proposals[ProposalKey("guess", 0)] = Proposal(context.guess(), np.nan)
        return SearchResult(
            proposals,
            history=shown.scorer.history,
            evaluations=procedures.tuner.evaluations + sum(each.scorer.evaluations for each in procedures.searches),
            failures=procedures.tuner.failures + sum(each.scorer.failures for each in procedures.searches),
            population=shown.population,
            metric=metric,
        )

    def search_loss(self, context: Context, proposal: Proposal) -> Steps[float]:
        """A proposal's own loss is that of its tuning, and serves only to compare repeats."""
        [loss] = yield from held_out_losses(context, proposal.candidate, proposal.candidate.masks, context.metric)
        return float(loss)

    def baseline(self, context: Context) -> None:
        return None

    def describe(self, spec: JobSpec) -> str:
        return (
            "lasso and tree-ensemble rankings and by genetic searches, at each of a series of sizes, with the "
            "procedure and the size chosen on the outer folds and small models preferred"
        )


def _smooth_metric(context: Context) -> MetricName:
    """A positive loss to search on. Counts of mistakes are too coarse."""
    return context.metric if METRICS[context.metric].smooth else context.problem.task.smooth_metric


def _best_so_far(scorer: Scorer, search: SizeSearch, metric: str) -> Steps[float | None]:
    if not search.population:
        return None
    yield from scorer.score(search.population[0][:1])
    return METRICS[metric].sign * scorer.lowest if scorer.lowest < np.inf else None


class _Procedures:
    """A procedure is a source of subsets and a family: plain (linear) or flexible (a mixture), or else `model`."""

    def __init__(self, context: Context, ordered: dict[str, Ints]) -> None:
        settings, given = Settings.model_validate(context.spec.search), context.family if context.spec.model else None
        self.tuner = Tuner(context)
        self.searches = [
            SizeSearch(context, ordered, proxy, settings.population, settings.generations)
            for proxy in (LINEAR_PROXY, KERNEL_PROXY)
        ]
        self._context, self._ordered = context, ordered
        self._flexible = given or load_family(context.problem.task.mixture_family)
        self._plain = given or load_family(context.problem.task.linear_family)
        self._proposals: dict[tuple[Family, bytes], Proposal] = {}

    def at(self, limit: SizeLimit) -> Steps[dict[ProposalKey, Proposal]]:
        linear, kernel = yield from side_by_side([search.evolved(limit) for search in self.searches])
        if not limit.offered:
            return {}
        ordered = zip(self.searches, ("lasso", "trees"), strict=True)
        lasso, trees = yield from side_by_side([search.leading(limit, self._ordered[name]) for search, name in ordered])
        problem = self._context.problem
        tall = len(problem.y) >= WEIGHED_FROM  # mixtures are then costly, and the choice less noisy
        # A rare class's few rows seldom show that more than a linear model pays, and often make it look so.
        lopsided = not tall and problem.task.is_lopsided(problem.y, problem.weights)
        offers = {
            ProposalKey("trees, flexible", limit.value): (self._flexible, trees),
            ProposalKey("lasso, flexible", limit.value): (self._flexible, None if tall else lasso),
            ProposalKey(rule.FAVOURITE if lopsided else "lasso, plain", limit.value): (self._plain, lasso),
            ProposalKey("evolved, plain", limit.value): (self._plain, linear),
            ProposalKey("evolved, flexible", limit.value): (self._flexible, kernel),
        }
        return (yield from self._offer(offers))

    def on_all_columns(self) -> Steps[dict[ProposalKey, Proposal]]:
        every = np.ones(len(self._context.problem.x), bool)
        flexible, plain = ProposalKey("flexible", ALL_COLUMNS), ProposalKey("plain", ALL_COLUMNS)
        return self._offer({flexible: (self._flexible, every), plain: (self._plain, every)})

    def _offer(self, offers: Mapping[ProposalKey, tuple[Family, Bools | None]]) -> Steps[dict[ProposalKey, Proposal]]:
        """Procedures often agree on a subset, which is then tuned and fitted once."""
        models = {key: (family, mask.tobytes()) for key, (family, mask) in offers.items() if mask is not None}
        new = [model for model in dict.fromkeys(models.values()) if model not in self._proposals]
        steps = [self._proposal(family, np.frombuffer(mask, bool).copy()) for family, mask in new]
        self._proposals.update(zip(new, (yield from side_by_side(steps)), strict=True))
        return {key: self._proposals[model] for key, model in models.items()}

    def _proposal(self, family: Family, mask: Bools) -> Steps[Proposal]:
        """An outer fold's proposal is fitted at once: that is most of the work, and a time limit must bound it."""
        proposal = yield from self.tuner.tune(family, mask, self._context.spec.params)
        if not self._context.rows.path:
            return proposal
        fits = yield from ask(self._context.fit(proposal))
        if proposal.loss != np.inf and not np.isfinite(fits.predictions).all():  # else tuning has counted it
            self.tuner.failures += 1
        return replace(proposal, held_out=fits.predictions[0])


STRATEGY = Auto()
