"""The steady-state genetic algorithm of Villar et al. (2012), Algorithm 2."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field, JsonValue

from leanfit.arrays import Floats, Ints
from leanfit.data.problem import Dataset
from leanfit.errors import InputError
from leanfit.evaluation.requests import Candidates
from leanfit.result import Generation
from leanfit.search.operators import Breeding, breed
from leanfit.search.scoring import Scorer
from leanfit.search.steps import Steps, TimeUp
from leanfit.search.strategy import Context, ElitistSettings, Outcome, Pick, Strategy
from leanfit.spec.job import MOST_GENERATIONS, MOST_POPULATION, JobSpec

PAPER_SIZE = 5
PAPER_FITNESSES = ("mse", "nmse", "error", "accuracy", "tpr_fpr")
# Section 2.1: cubic kernels. Section 4.2: six neurons, except in DFDP, where the network follows equation 1.
PAPER_PARAMS: dict[str, dict[str, JsonValue]] = {"svm": {"kernel": "poly"}}
FIXED_PARAMS: dict[str, dict[str, JsonValue]] = {"network": {"hidden": 6}}


class Settings(ElitistSettings):
    ELITE_ONE_IN = 10
    generations: int = Field(100, ge=0, le=MOST_GENERATIONS)
    crossover: float = Field(0.75, ge=0, le=1)
    mutation: float = Field(0.25, ge=0, le=1)
    tournament: int = Field(2, ge=1, le=MOST_POPULATION)
    variant: Literal["orig", "dfs", "dfdp"] | None = None
    representation: Literal["indexes", "mask"] | None = None
    final_model: Literal["refit", "best-fold"] = "refit"


@dataclass(frozen=True, eq=False)
class Evolution:
    """A population, best first, and how it got there."""

    population: Ints
    losses: Floats
    history: list[Generation]


def evolve(
    context: Context, settings: Settings, scorer: Scorer, offspring: Ints, model: Candidates
) -> Steps[Evolution]:
    """Evolve subsets for `model` from the initial population `offspring`, for as long as there is time."""
    space, elite = context.space, settings.survivors
    breeding = Breeding(
        settings.crossover, settings.mutation, settings.tournament, settings.representation == "indexes"
    )
    seeds = np.random.default_rng(context.seed + 1).integers(2**31, size=settings.generations).tolist()
    population, traits = offspring[:0], np.empty((3, 0))  # traits: own complexity, size, loss
    history: list[Generation] = []
    for generation in range(settings.generations + 1):
        if generation:
            offspring = breed(population, settings.population - elite, space.limits, breeding, seeds[generation - 1])
        candidates = model.with_masks(space.masks(offspring))
        try:
            scores = yield from scorer.score(candidates)
        except TimeUp:
            if history:
                break
            raise
        born = scores.complexity, candidates.masks.sum(axis=1), scores.loss
        traits = np.concatenate([traits[:, :elite], born], axis=1)
        order = np.lexsort(traits[1:])  # by loss; of two equal ones, the smaller first
        population, traits = np.concatenate([population[:elite], offspring]).take(order, 0), traits.take(order, 1)
        history.append(scorer.generation(traits[2], int(traits[1, 0]), traits[0, 0]))
        context.report(len(history) / (settings.generations + 1), history[-1].best)
    return Evolution(population, traits[2], history)


class SteadyState(Strategy):
    settings = Settings

    def complete(self, spec: JobSpec, dataset: Dataset) -> JobSpec:
        classes, given = dataset.problem.classes, Settings.model_validate(spec.search)
        variant = given.variant or ("orig" if spec.size else "dfdp")
        size = spec.size or spec.max_size
        if not size:
            sizes = np.bincount(dataset.together)
            forced = int(sizes[np.unique(dataset.together[dataset.keep])].sum())
            size = max(PAPER_SIZE, int(sizes.max()) + forced if len(sizes) < sizes.sum() else forced + 1)
        spec = spec.filled(size=min(size, len(dataset.columns))) if variant == "orig" else spec.filled(max_size=size)
        spec = spec.filled(model="svm" if classes else "network", cv="10-fold", metric="error" if classes else "mse")
        representation = given.representation or ("indexes" if variant == "orig" else "mask")
        if representation == "indexes" and not spec.size:
            raise InputError('A string of indexes has a fixed length; give "size".', "search.representation")
        fixed = {} if variant == "dfdp" else FIXED_PARAMS.get(str(spec.model), {})
        search = {"variant": variant, "representation": representation, "elite": given.survivors}
        params = PAPER_PARAMS.get(str(spec.model), {}) | fixed | spec.params
        return spec.model_copy(update={"search": spec.search | search, "params": params})

    def search(self, context: Context) -> Steps[Outcome]:
        settings, space = Settings.model_validate(context.spec.search), context.space
        scorer = Scorer(context, fold_mean=context.metric in PAPER_FITNESSES)
        model = context.candidates(np.empty((1, 0), bool))
        start = space.random(settings.population, np.random.default_rng(context.seed))
        evolution = yield from evolve(context, settings, scorer, start, model)
        population = model.with_masks(space.masks(evolution.population))
        winner = Pick(population[:1], float(evolution.losses[0]))
        if settings.final_model == "best-fold":
            winner = scorer.best_fold(winner)
        return Outcome(
            winner,
            scorer.front(),
            evolution.history,
            scorer.evaluations,
            scorer.failures,
            (population, evolution.losses),
        )


STRATEGY = SteadyState()
