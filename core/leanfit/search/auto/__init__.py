"""`auto`: at each of a series of sizes, the genetic algorithm finds columns and a model is fitted to them.

The columns' evidence favours one size, and the outer folds may overrule it, by the rule in `rule.py`.
"""

from dataclasses import replace

import numpy as np
from pydantic import Field

from leanfit.data.problem import Dataset, Problem
from leanfit.errors import InputError
from leanfit.evaluation.requests import Score
from leanfit.evaluation.width import affords_baseline
from leanfit.models.family import Family, load_family
from leanfit.search.auto import rule
from leanfit.search.auto.breeding import MOST_ROWS, Breeder, Evidence, Fitness
from leanfit.search.auto.logarithm import log_pays
from leanfit.search.auto.ranking import Ranked, rank
from leanfit.search.auto.sizes import Reach, size_limits
from leanfit.search.auto.tuning import Tuner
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
from leanfit.search.genetic.evolution import EvolutionSettings
from leanfit.search.scoring import Scorer
from leanfit.search.space import SubsetSpace
from leanfit.search.steps import Steps, TimeUp, ask
from leanfit.search.trials import held_out_losses
from leanfit.spec.job import MOST_GENERATIONS, MOST_POPULATION, NONE, JobSpec, MetricName
from leanfit.spec.messages import Message, Remedy
from leanfit.stats.metrics import METRICS

BRED = "bred"
FAVOURED_COLUMNS = 20
"""Among more, some have evidence by luck, so no size is favoured."""
STEPS = 8
"""Of the process's optimiser, for the evidence by which sizes are compared."""
TINY_DESIGN, SMALL_DESIGN = 16, 40
"""Runs. The first are left out one at a time, and the second a tenth at a time."""


class Settings(SearchSettings):
    population: int = Field(8, ge=4, le=MOST_POPULATION)
    generations: int = Field(2, ge=0, le=MOST_GENERATIONS)


class Auto(Strategy):
    settings = Settings
    chooses_on_outer = True
    choose = staticmethod(rule.choose)
    shapes_tails = True
    scores_on_folds = False
    history_caveat = (
        "The search for columns, scored by their evidence on the scale of an error, and not by the final model. "
        "It starts again at each larger size, so its best can get worse."
    )

    def complete(self, spec: JobSpec, dataset: Dataset) -> JobSpec:
        if spec.params and not spec.model:
            raise InputError(Message('"params" belong to one model; name it with ', Remedy("model"), "."), "params")
        return spec.filled(cv="5-fold")

    def outer_folds(self, dataset: Dataset) -> int:
        """A small design has no runs to spare: without a fifth of them, its terms can no longer be told apart."""
        runs = len(dataset.rows)
        if not dataset.suspects.designed or runs > SMALL_DESIGN:
            return super().outer_folds(dataset)
        return runs if runs <= TINY_DESIGN else 10

    def workload(self, spec: JobSpec, problem: Problem, space: SubsetSpace) -> Workload:
        run, steps = super().workload(spec, problem, space), size_limits(space, spec, space.limits.pool, len(problem.y))
        columns = max((limit.space.limits.most for limit in steps), default=1)
        return Workload(
            columns, run.population, run.generations * len(steps), 2 + sum(limit.offered for limit in steps)
        )

    def search(self, context: Context) -> Steps[SearchResult]:
        """Small sizes come first, so that a time limit leaves those."""
        search = _Search(context)
        try:
            yield from search.run()
        except TimeUp:
            if not search.proposals:
                raise
        if not (context.spec.size or len(context.space.limits.kept)):
            search.proposals[ProposalKey("guess", 0)] = Proposal(context.guess(), np.nan)
        return search.result()

    def search_loss(self, context: Context, proposal: Proposal) -> Steps[float]:
        """A proposal's own loss is that of its tuning, and serves only to compare repeats."""
        [loss] = yield from held_out_losses(context, proposal.candidate, proposal.candidate.masks, context.metric)
        return float(loss)

    def baseline(self, context: Context) -> None:
        return None

    def describe(self, spec: JobSpec) -> str:
        return (
            "a genetic search on their marginal likelihood, started from lasso and tree-ensemble rankings, at each of "
            "a series of sizes, with the size checked on the outer folds and small models preferred"
        )


def _smooth_metric(context: Context) -> MetricName:
    """A positive loss to search on. Counts of mistakes are too coarse."""
    return context.metric if METRICS[context.metric].smooth else context.problem.task.smooth_metric


class _Search:
    def __init__(self, context: Context) -> None:
        spec, task = context.spec, context.problem.task
        self._context = replace(context, spec=spec.model_copy(update={"metric": _smooth_metric(context)}))
        self._family: Family = context.family if spec.model else load_family(task.mixture_family)
        self._tuner, self._sign = Tuner(self._context, self._family, context.metric), METRICS[context.metric].sign
        self._settings = EvolutionSettings(**Settings.model_validate(spec.search).model_dump())
        self._fitness: Fitness | None = None
        self._breeder: Breeder | None = None
        self._of_bands: list[Scorer] = []
        self.proposals: dict[ProposalKey, Proposal] = {}

    def run(self) -> Steps[None]:
        context = self._context
        ranked = yield from rank(context, log=False)
        if log := (yield from log_pays(context, self._family, self._tuner, ranked)):
            ranked = yield from rank(context, log)
        yield from self._sizes(ranked, log)
        with_baseline = context.spec.outer != NONE and affords_baseline(context.problem)
        if context.problem.spectra:
            from leanfit.search.auto.spectra import Bands

            # Sets of bands are many, and cheap to score.
            bands = Bands(context, 3 * self._settings.population, 2 * self._settings.generations)
            self._of_bands = bands.scorers
            yield from bands.propose(self.proposals, with_baseline)
        if with_baseline:
            every, key = np.ones(len(context.problem.x), bool), ProposalKey("all", ALL_COLUMNS)
            # It is only compared with, so the search on all rows has no use for it.
            tuned = (yield from self._tuner.tune(every, log)) if context.rows.path else None
            self.proposals[key] = tuned.proposal if tuned else self._tuner.untuned(every, log)

    def result(self) -> SearchResult:
        assert self._breeder
        assert self._fitness
        return SearchResult(
            self.proposals,
            history=self._fitness.history,
            evaluations=self._tuner.evaluations + sum(each.evaluations for each in (self._fitness, *self._of_bands)),
            failures=self._tuner.failures + sum(each.failures for each in (self._fitness, *self._of_bands)),
            population=self._breeder.population,
            metric=self._context.problem.task.smooth_metric,
        )

    def _sizes(self, ranked: Ranked, log: bool) -> Steps[None]:
        context, spec, problem = self._context, self._context.spec, self._context.problem
        fitness = Fitness(context, self._family, log, ranked, (yield from self._loss_of_guessing()))
        self._breeder, self._fitness = Breeder(context, ranked, fitness, self._settings), fitness
        judge = self._judge(log)
        steps = size_limits(context.space, spec, self._breeder.pool, len(problem.y))
        # On many rows the outer folds can show a small gain to be sure, and then take it.
        reach = Reach(problem.task.column_price * min(MOST_ROWS / len(problem.y), 1.0), problem.task.least_reach)
        most_worth, shown = -np.inf, np.inf
        for done, limit in enumerate(steps, 1):
            mask = yield from self._breeder.columns(limit)
            if not limit.offered:
                continue
            tuned = yield from self._tuner.tune(mask, log)
            self.proposals[ProposalKey(BRED, limit.value)] = proposal = tuned.proposal
            [worth] = (yield from judge.worth(mask[None])) if judge else [-np.inf]
            if favoured := worth > most_worth:
                most_worth, self.proposals[rule.FAVOURITE] = worth, proposal
            shown = min(shown, tuned.shown)
            context.report(done / (len(steps) + 1), self._sign * shown if shown < np.inf else None)
            if reach.ends_at(limit.value, proposal.loss, favoured) and not (spec.costs or spec.max_size):
                break

    def _judge(self, log: bool) -> Evidence | None:
        """Whose evidence favours a size. It knows nothing of costs or bands, and more rows need no such help."""
        spec, problem = self._context.spec, self._context.problem
        small = len(problem.y) <= MOST_ROWS and len(problem.x) <= FAVOURED_COLUMNS
        if not small or spec.size or spec.costs or problem.spectra:
            return None
        return Evidence(self._context, self._family, log, STEPS)

    def _loss_of_guessing(self) -> Steps[float]:
        """The history that is shown needs it for a scale."""
        context = self._context
        if context.rows.path:
            return 1.0
        metric = context.problem.task.smooth_metric
        request = Score(context.rows.at_most(MOST_ROWS), context.guess(), context.split, metric, context.seed)
        return float((yield from ask(request)).loss[0]) or 1.0


STRATEGY = Auto()
