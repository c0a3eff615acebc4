"""The generations of an elitist genetic algorithm: Algorithm 2 of Villar et al. (2012)."""

from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from leanfit.arrays import Floats, Ints
from leanfit.errors import InputError
from leanfit.evaluation.requests import Candidates
from leanfit.search.base import Context, SearchSettings
from leanfit.search.genetic.operators import Breeding, breed
from leanfit.search.scoring import Scorer
from leanfit.search.steps import Steps, TimeUp
from leanfit.spec.job import MOST_GENERATIONS, MOST_POPULATION


class ElitistSettings(SearchSettings):
    """Of a genetic algorithm whose best individuals live on."""

    ELITE_ONE_IN: ClassVar[int]
    population: int = Field(50, ge=2, le=MOST_POPULATION)
    elite: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _room_for_children(self) -> Self:
        if self.survivors >= self.population:
            raise InputError('"search.elite" must be smaller than "search.population".', "search.elite")
        return self

    @property
    def survivors(self) -> int:
        return self.elite or max(self.population // self.ELITE_ONE_IN, 1)


class EvolutionSettings(ElitistSettings):
    ELITE_ONE_IN = 10
    generations: int = Field(100, ge=0, le=MOST_GENERATIONS)
    crossover: float = Field(0.75, ge=0, le=1)
    mutation: float = Field(0.25, ge=0, le=1)
    tournament: int = Field(2, ge=1, le=MOST_POPULATION)


def evolve(
    context: Context, settings: EvolutionSettings, scorer: Scorer, offspring: Ints, model: Candidates, indexes: bool
) -> Steps[tuple[Ints, Floats]]:
    """Evolve subsets for `model` from `offspring` while there is time, as strings of `indexes` or else as masks.

    Returns the last population, best first, and its losses.
    """
    space, elite = context.space, settings.survivors
    breeding = Breeding(settings.crossover, settings.mutation, settings.tournament, indexes)
    seeds = np.random.default_rng(context.seed + 1).integers(2**31, size=settings.generations).tolist()
    population, traits = offspring[:0], np.empty((3, 0))  # traits: own complexity, size, loss
    for generation in range(settings.generations + 1):
        if generation:
            offspring = breed(population, settings.population - elite, space.limits, breeding, seeds[generation - 1])
        candidates = model.with_masks(space.masks(offspring))
        try:
            scores = yield from scorer.score(candidates)
        except TimeUp:
            if generation:
                break
            raise
        born = scores.complexity, candidates.masks.sum(axis=1), scores.loss
        traits = np.concatenate([traits[:, :elite], born], axis=1)
        order = np.lexsort(traits[1:])  # by loss; of two equal ones, the smaller first
        population, traits = np.concatenate([population[:elite], offspring]).take(order, 0), traits.take(order, 1)
        best = scorer.record(traits[2], int(traits[1, 0]), traits[0, 0])
        context.report((generation + 1) / (settings.generations + 1), best)
    return population, traits[2]
