"""GA-PARSIMONY (Urraca et al. 2018): columns and model settings evolve together, and ReRank favours simple models."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data.problem import Dataset
from leanfit.evaluation.requests import Candidates, Scores
from leanfit.models.family import Family
from leanfit.result import Generation
from leanfit.search.operators import END
from leanfit.search.ranges import Ranges, ranges_of
from leanfit.search.scoring import Scorer
from leanfit.search.space import SubsetSpace
from leanfit.search.steps import Steps, TimeUp
from leanfit.search.strategy import Context, ElitistSettings, Outcome, Pick, Strategy
from leanfit.spec.job import MOST_GENERATIONS, JobSpec
from leanfit.stats.rerank import significantly_worse, tiers

# These are the settings of the authors' own package, GAparsimony.
FIRST_ON, MUTANT_ON = 0.9, 0.1
"""The probability that a column is on: in the first generation, and after it mutates."""
PRESSURE = 0.25
"""Rank r is a parent with a probability proportional to (1 - PRESSURE) ** r."""
BLEND = (-0.1, 1.1)
SPARED = 3
"""The best individuals, which never mutate."""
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
    ranges: dict[str, tuple[float | str, float | str]] = Field({})


@dataclass(frozen=True, eq=False)
class Population:
    tuning: Floats
    """(individuals, tuned settings): places in their ranges, from 0 to 1."""
    on: Bools
    """(individuals, genes)"""

    def __getitem__(self, which: Ints) -> "Population":
        return Population(self.tuning[which], self.on[which])


def first_generation(count: int, tuned: int, space: SubsetSpace, random: np.random.Generator) -> Population:
    """A Latin hypercube: along each setting and each gene, one individual falls in each of `count` equal parts."""
    parts = random.permuted(np.tile(np.arange(count), (tuned + space.genes, 1)), axis=1).T
    cube = (parts + random.random(parts.shape)) / count
    return Population(cube[:, :tuned], _made_valid(cube[:, tuned:] < FIRST_ON, space, random))


def next_generation(
    ranked: Population, anchor: int, settings: Settings, space: SubsetSpace, random: np.random.Generator
) -> Population:
    """The elite and the children of a population that is sorted best first, all but the best few mutated.

    The individual with the lowest loss, at `anchor`, lives on too. Otherwise ReRank's bar would sink step by step.
    """
    count, elite = settings.population, settings.survivors
    children = count - elite
    # The inverse of the truncated geometric distribution.
    draws = np.log1p(random.random((2, children)) * ((1 - PRESSURE) ** count - 1)) / np.log1p(-PRESSURE)
    first, second = np.minimum(draws.astype(np.int64), count - 1)
    second = np.where(random.random(children) < settings.crossover, second, first)
    bred, mates = ranked[np.concatenate([np.arange(elite), first])], ranked[second]
    tuning, on = bred.tuning, bred.on
    tuning[elite:] += random.uniform(*BLEND, mates.tuning.shape) * (mates.tuning - tuning[elite:])
    on[elite:] ^= (on[elite:] ^ mates.on) & random.integers(2, size=mates.on.shape, dtype=bool)

    spared = min(SPARED, elite)
    luck = random.random((2, *tuning[spared:].shape))
    np.copyto(tuning[spared:], luck[1], where=luck[0] < settings.mutation)
    luck = random.random(on[spared:].shape)
    on[spared:] &= luck >= settings.mutation
    on[spared:] |= luck < settings.mutation * _mutant_on(space)
    if anchor >= spared:
        tuning[-1], on[-1] = ranked.tuning[anchor], ranked.on[anchor]
    return Population(tuning.clip(0, 1), _made_valid(on, space, random))


def _mutant_on(space: SubsetSpace) -> float:
    """Less than the authors' where few columns are allowed, or new columns would crowd out the parents'."""
    limits = space.limits
    return min(MUTANT_ON, limits.most / len(space.gene_of), limits.budget / max(limits.costs.sum(), 1e-300))


def _made_valid(on: Bools, space: SubsetSpace, random: np.random.Generator) -> Bools:
    """Individuals outside the job's limits lose, or gain, genes at random. It works in place."""
    limits = space.limits
    on[:, limits.kept] = True
    sizes, costs = np.array([limits.sizes, limits.costs]) @ on.T.astype(np.float64)
    invalid = np.flatnonzero((sizes < limits.least) | (sizes > limits.most) | (costs > limits.budget))
    if len(invalid):
        owners, genes = np.nonzero(on[invalid])
        places = np.arange(len(owners)) - owners.searchsorted(owners)
        wanted = np.full((len(invalid), places.max(initial=0) + 1), END)
        wanted[owners, places] = genes[np.argsort(owners + 0.5 * random.random(len(owners)))]
        repaired = space.repaired(wanted, random)
        owners, places = np.nonzero(repaired != END)
        on[invalid] = False
        on[invalid[owners], repaired[owners, places]] = True
    return on


def rerank(scores: Scores, sizes: Ints, settings: Settings) -> Ints:
    """The order of merit. Complexity is the number of columns first, and then the model's own."""
    order = np.lexsort((sizes, scores.loss))
    if settings.rerank == "off" or not (count := np.count_nonzero(scores.loss < np.inf)):
        return order
    fitted = order[:count]
    if settings.rerank == "test":
        worse = significantly_worse(scores.fold_loss[fitted])
    else:
        loss = scores.loss[fitted]
        worse = loss - loss[:, None] > settings.tolerance * np.abs(loss[:, None])
    order[:count] = fitted[np.lexsort((scores.complexity[fitted], sizes[fitted], tiers(worse)))]
    return order


class Parsimony(Strategy):
    settings = Settings

    def complete(self, spec: JobSpec, dataset: Dataset) -> JobSpec:
        search = spec.search | {"elite": Settings.model_validate(spec.search).survivors}
        return spec.filled(model="kernel-ridge", cv="10-fold").model_copy(update={"search": search})

    def check(self, spec: JobSpec, dataset: Dataset, family: Family) -> None:
        ranges_of(family, spec.params, Settings.model_validate(spec.search).ranges)

    def search(self, context: Context) -> Steps[Outcome]:
        settings, space = Settings.model_validate(context.spec.search), context.space
        ranges = ranges_of(context.family, context.spec.params, settings.ranges)
        random, scorer = np.random.default_rng(context.seed), Scorer(context)
        population = first_generation(settings.population, len(ranges.tuned), space, random)
        history: list[Generation] = []
        lowest, leanest, improved = np.inf, np.inf, 0
        for generation in range(settings.generations + 1):
            candidates = _candidates(context, ranges, population)
            try:
                scores = yield from scorer.score(candidates)
            except TimeUp:
                if history:
                    break
                raise
            sizes = candidates.masks.sum(axis=1)
            order = rerank(scores, sizes, settings)
            last, leader, best = (candidates[order], scores.loss[order]), order[0], scores.loss.argmin()
            history.append(scorer.generation(last[1], int(sizes[leader]), scores.complexity[leader]))
            context.report(len(history) / (settings.generations + 1), history[-1].best)
            if scores.loss[best] + PROGRESS * abs(scores.loss[best]) < lowest or sizes[leader] < leanest:
                lowest, leanest, improved = scores.loss[best], sizes[leader], generation
            if generation - improved >= settings.patience:
                break
            population = next_generation(population[order], int((order == best).argmax()), settings, space, random)
        winner = Pick(last[0][:1], float(last[1][0]))
        return Outcome(winner, scorer.front(), history, scorer.evaluations, scorer.failures, last)


def _candidates(context: Context, ranges: Ranges, population: Population) -> Candidates:
    masks = population.on.take(context.space.gene_of, axis=1)
    return Candidates(context.family, masks, ranges.settings(population.tuning))


STRATEGY = Parsimony()
