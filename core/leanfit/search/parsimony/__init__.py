"""GA-PARSIMONY (Urraca et al. 2018): columns and model settings evolve together, and ReRank favours simple models."""

from typing import Literal

import numpy as np
from pydantic import Field

from leanfit.arrays import Ints
from leanfit.data.problem import Dataset
from leanfit.evaluation.requests import Candidates, Scores
from leanfit.models.family import Family
from leanfit.search.base import Context, Proposal, SearchResult, Strategy, family_for
from leanfit.search.genetic.evolution import ElitistSettings
from leanfit.search.parsimony.chromosomes import Population, Rates, first_generation, mutant_on, next_generation
from leanfit.search.parsimony.ranges import Ranges, ranges_of
from leanfit.search.parsimony.rerank import tiers_by_test, tiers_by_tolerance
from leanfit.search.scoring import Scorer
from leanfit.search.steps import Steps, TimeUp
from leanfit.spec.job import MOST_GENERATIONS, JobSpec

PROGRESS = 1e-4
"""A smaller relative fall of the loss does not put off the early stop."""


class Settings(ElitistSettings):
    ELITE_ONE_IN = 5
    generations: int = Field(40, ge=0, le=MOST_GENERATIONS)
    crossover: float = Field(0.8, ge=0, le=1)
    mutation: float = Field(0.1, ge=0, le=1)
    patience: int = Field(15, ge=1)
    rerank: Literal["test", "tolerance", "off"] = "test"
    tolerance: float = Field(0.01, ge=0)
    ranges: dict[str, tuple[int | float | str, int | float | str]] = Field({})


def rerank(scores: Scores, sizes: Ints, settings: Settings) -> Ints:
    """The order of merit. Complexity is the number of columns first, and then the model's own."""
    order = np.lexsort((sizes, scores.loss))
    if settings.rerank == "off" or not (count := np.count_nonzero(scores.loss < np.inf)):
        return order
    fitted = order[:count]
    if settings.rerank == "test":
        tiers = tiers_by_test(scores.fold_loss.take(fitted, axis=0))
    else:
        tiers = tiers_by_tolerance(scores.loss[fitted], settings.tolerance)
    order[:count] = fitted[np.lexsort((scores.complexity[fitted], sizes[fitted], tiers))]
    return order


class Parsimony(Strategy):
    settings = Settings

    def complete(self, spec: JobSpec, dataset: Dataset) -> JobSpec:
        search = spec.search | {"elite": Settings.model_validate(spec.search).survivors}
        return spec.filled(model=family_for(dataset.problem.task, "kernel-ridge"), cv="10-fold").model_copy(
            update={"search": search}
        )

    def check(self, spec: JobSpec, dataset: Dataset, family: Family) -> None:
        ranges_of(family, spec.params, Settings.model_validate(spec.search).ranges)

    def search(self, context: Context) -> Steps[SearchResult]:
        settings, space = Settings.model_validate(context.spec.search), context.space
        ranges = ranges_of(context.family, context.spec.params, settings.ranges)
        random, scorer = np.random.default_rng(context.seed), Scorer(context)
        population = first_generation(settings.population, len(ranges.tuned), space, random)
        rates = Rates(settings.survivors, settings.crossover, settings.mutation, mutant_on(space))
        seeds = random.integers(2**31, size=settings.generations + 1).tolist()
        lowest, leanest, improved = np.inf, np.inf, 0
        for generation, seed in enumerate(seeds):
            candidates = _candidates(context, ranges, population)
            try:
                scores = yield from scorer.score(candidates)
            except TimeUp:
                if generation:
                    break
                raise
            sizes = candidates.masks.sum(axis=1)
            order = rerank(scores, sizes, settings)
            scored, losses, size = candidates, scores.loss[order], int(sizes[order[0]])
            anchor = int(scores.loss.argmin())
            context.report((generation + 1) / len(seeds), scorer.record(losses, size, scores.complexity[order[0]]))
            if (best := float(scores.loss[anchor])) + PROGRESS * abs(best) < lowest or size < leanest:
                lowest, leanest, improved = best, size, generation
            if generation - improved >= settings.patience:
                break
            population = next_generation(population, order, anchor, rates, space, seed)
        return scorer.result(Proposal(scored[order[:1]], float(losses[0])), (scored[order], losses))

    def describe(self, spec: JobSpec) -> str:
        return "GA-PARSIMONY (Urraca et al. 2018), which evolves the variables and the model's settings together"


def _candidates(context: Context, ranges: Ranges, population: Population) -> Candidates:
    masks = context.space.masks_of(population.on)
    return Candidates(context.family, masks, ranges.settings(population.tuning))


STRATEGY = Parsimony()
