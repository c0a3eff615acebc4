"""`auto`: a fixed list of complete procedures, each giving a model at every level of a ladder of sizes.

The search only puts these forward. The outer folds choose among them (`stats/selection.py`).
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
from leanfit.search.auto.ladder import Level, levels
from leanfit.search.auto.subsets import KERNEL_JUDGE, LINEAR_JUDGE, Climber, orders, pool_of
from leanfit.search.auto.tuning import WEIGHED_FROM, Tuner
from leanfit.search.scoring import Scorer
from leanfit.search.space import SubsetSpace
from leanfit.search.steps import Steps, TimeUp, ask, side_by_side
from leanfit.search.strategy import BASELINE, Context, Outcome, Pick, Rung, SearchSettings, Strategy, Workload
from leanfit.spec.job import MOST_GENERATIONS, MOST_POPULATION, NONE, JobSpec, MetricName
from leanfit.stats.metrics import METRICS

WATCHED_ROWS = 300
PROCEDURES = 5
"""At each level."""


class Settings(SearchSettings):
    population: int = Field(24, ge=4, le=MOST_POPULATION)
    generations: int = Field(4, ge=0, le=MOST_GENERATIONS)


class Auto(Strategy):
    settings = Settings
    chooses_on_outer = True
    shapes_tails = True

    def complete(self, spec: JobSpec, dataset: Dataset) -> JobSpec:
        if spec.params and not spec.model:
            raise InputError('"params" belong to one model; name it with "model".', "params")
        return spec.filled(cv="5-fold")

    def workload(self, spec: JobSpec, problem: Problem, space: SubsetSpace) -> Workload:
        run, steps = super().workload(spec, problem, space), levels(space, spec, space.limits.pool, len(problem.y))
        columns = max((level.space.limits.most for level in steps), default=1)
        offered = sum(level.offered for level in steps)
        return Workload(columns, run.population, run.generations * len(steps), PROCEDURES * offered)

    def search(self, context: Context) -> Steps[Outcome]:
        """Small levels come first, so that a time limit leaves those."""
        spec, metric = context.spec, _smooth_metric(context)
        # Progress shows the best bred subset on all rows, in the job's own metric.
        watched = None if context.rows.path else Scorer(replace(context, rows=context.rows.at_most(WATCHED_ROWS)))
        context = replace(context, spec=spec.model_copy(update={"metric": metric}))
        ordered = yield from orders(context)
        procedures, ladder = _Procedures(context, ordered), dict[Rung, Pick]()
        shown = procedures.climbers[-1]
        steps = levels(context.space, spec, pool_of(ordered), len(context.problem.y))
        try:
            for done, level in enumerate(steps):
                ladder |= yield from procedures.at(level)
                best = (yield from _best_so_far(watched, shown, str(spec.metric))) if watched else None
                context.report((done + 1) / (len(steps) + 1), best)
            if spec.outer != NONE and affords_baseline(context.problem):
                ladder |= yield from procedures.on_all_columns()
        except TimeUp:
            if not ladder:
                raise
        if not (spec.size or len(context.space.limits.kept)):
            ladder[Rung(0, "guess")] = Pick(context.guess(), np.nan)
        return Outcome(
            winner=ladder[min(ladder)],
            front=[],
            history=shown.history,
            evaluations=procedures.tuner.evaluations + sum(each.scorer.evaluations for each in procedures.climbers),
            failures=procedures.tuner.failures + sum(each.scorer.failures for each in procedures.climbers),
            population=shown.population,
            ladder=ladder,
            metric=metric,
        )


def _smooth_metric(context: Context) -> MetricName:
    """A positive loss to search on. Counts of mistakes are too coarse."""
    assert context.spec.metric
    return context.spec.metric if METRICS[context.metric].smooth else "brier" if context.problem.classes else "mse"


def _best_so_far(scorer: Scorer, climber: Climber, metric: str) -> Steps[float | None]:
    if not climber.population:
        return None
    yield from scorer.score(climber.population[0][:1])
    return METRICS[metric].sign * scorer.lowest if scorer.lowest < np.inf else None


class _Procedures:
    """A procedure is a source of subsets and a family: plain (linear) or flexible (a blend), or else `model`."""

    def __init__(self, context: Context, ordered: dict[str, Ints]) -> None:
        settings, given = Settings.model_validate(context.spec.search), context.family if context.spec.model else None
        self.tuner = Tuner(context)
        self.climbers = [
            Climber(context, ordered, judge, settings.population, settings.generations)
            for judge in (LINEAR_JUDGE, KERNEL_JUDGE)
        ]
        self._context, self._ordered = context, ordered
        self._flexible = given or load_family("blend")
        self._plain = given or load_family("logistic" if context.problem.classes else "ridge")
        self._picks: dict[tuple[Family, bytes], Pick] = {}

    def at(self, level: Level) -> Steps[dict[Rung, Pick]]:
        linear, kernel = yield from side_by_side([climber.climb(level) for climber in self.climbers])
        if not level.offered:
            return {}
        judged = zip(self.climbers, ("lasso", "trees"), strict=True)
        lasso, trees = yield from side_by_side([climber.lead(level, self._ordered[name]) for climber, name in judged])
        tall = len(self._context.problem.y) >= WEIGHED_FROM  # blends are then costly, and the choice less noisy
        offers = {
            Rung(level.value, "trees, flexible", steady=True): (self._flexible, trees),
            Rung(level.value, "lasso, flexible", steady=True): (self._flexible, None if tall else lasso),
            Rung(level.value, "lasso, plain"): (self._plain, lasso),
            Rung(level.value, "evolved, plain"): (self._plain, linear),
            Rung(level.value, "evolved, flexible"): (self._flexible, kernel),
        }
        return (yield from self._offer(offers))

    def on_all_columns(self) -> Steps[dict[Rung, Pick]]:
        every = np.ones(len(self._context.problem.x), bool)
        flexible, plain = Rung(BASELINE, "flexible", steady=True), Rung(BASELINE, "plain")
        return self._offer({flexible: (self._flexible, every), plain: (self._plain, every)})

    def _offer(self, offers: Mapping[Rung, tuple[Family, Bools | None]]) -> Steps[dict[Rung, Pick]]:
        """Procedures often agree on a subset, which is then tuned and fitted once."""
        keys = {rung: (family, mask.tobytes()) for rung, (family, mask) in offers.items() if mask is not None}
        new = [key for key in dict.fromkeys(keys.values()) if key not in self._picks]
        picks = yield from side_by_side([self._pick(family, np.frombuffer(mask, bool).copy()) for family, mask in new])
        self._picks.update(zip(new, picks, strict=True))
        return {rung: self._picks[key] for rung, key in keys.items()}

    def _pick(self, family: Family, mask: Bools) -> Steps[Pick]:
        """An outer fold's pick is fitted at once: that is most of the work, and a time limit must bound it."""
        pick = yield from self.tuner.tune(family, mask, self._context.spec.params)
        if not self._context.rows.path:
            return pick
        fits = yield from ask(self._context.fit(pick))
        if pick.loss != np.inf and not np.isfinite(fits.predictions).all():  # else tuning has counted it
            self.tuner.failures += 1
        return replace(pick, held_out=fits.predictions[0])


STRATEGY = Auto()
