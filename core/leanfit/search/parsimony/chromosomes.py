"""GA-PARSIMONY's individuals, each a model's settings and its columns, and how they breed."""

from typing import NamedTuple

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.native.compiling import kernel
from leanfit.search.genetic.operators import END
from leanfit.search.space import SubsetSpace

# These are the settings of the authors' own package, GAparsimony.
FIRST_ON, MUTANT_ON = 0.9, 0.1
"""The probability that a column is on: in the first generation, and after it mutates."""
PRESSURE = 0.25
"""Rank r is a parent with a probability proportional to (1 - PRESSURE) ** r."""
BLEND = (-0.1, 1.1)
SPARED = 3
"""The best individuals, which never mutate."""
COINS = 52
"""The fair bits in one random number."""


class Population(NamedTuple):
    tuning: Floats
    """(individuals, tuned settings): places in their ranges, from 0 to 1."""
    on: Bools
    """(individuals, genes)"""


class Rates(NamedTuple):
    elite: int
    crossover: float
    mutation: float
    mutant_on: float


def first_generation(count: int, tuned: int, space: SubsetSpace, random: np.random.Generator) -> Population:
    """A Latin hypercube: along each setting and each gene, one individual falls in each of `count` equal parts."""
    parts = random.permuted(np.tile(np.arange(count), (tuned + space.genes, 1)), axis=1).T
    cube = np.ascontiguousarray((parts + random.random(parts.shape)) / count)
    return Population(cube[:, :tuned].copy(), _made_valid(cube[:, tuned:] < FIRST_ON, space, random))


def mutant_on(space: SubsetSpace) -> float:
    """Less than the authors' where few columns are allowed, or new columns would crowd out the parents'."""
    limits = space.limits
    return min(MUTANT_ON, limits.most / int(limits.sizes.sum()), limits.budget / max(limits.costs.sum(), 1e-300))


def next_generation(
    parents: Population, order: Ints, anchor: int, rates: Rates, space: SubsetSpace, seed: int
) -> Population:
    """The elite and the children of `parents`, given their `order` of merit, all but the best few mutated.

    The individual with the lowest loss, at `anchor`, lives on too. Otherwise ReRank's bar would sink step by step.
    """
    tuning, on = _bred(parents, order, rates, seed)
    if anchor not in order[: min(SPARED, rates.elite)].tolist():
        tuning[-1], on[-1] = parents.tuning[anchor], parents.on[anchor]
    return Population(tuning, _made_valid(on, space, seed))


@kernel
def _bred(parents: Population, order: Ints, rates: Rates, seed: int) -> tuple[Floats, Bools]:
    np.random.seed(seed)
    tuning, on = np.empty_like(parents.tuning), np.empty_like(parents.on)
    for born in range(len(order)):
        first = second = order[born] if born < rates.elite else order[_parent(len(order))]
        if born >= rates.elite and np.random.random() < rates.crossover:
            second = order[_parent(len(order))]
        _cross(parents, first, second, tuning[born], on[born])
        if born >= min(SPARED, rates.elite):
            _mutate(tuning[born], on[born], rates)
    return tuning, on


@kernel
def _parent(count: int) -> int:
    """A rank, by the inverse of the truncated geometric distribution."""
    return min(int(np.log1p(np.random.random() * ((1 - PRESSURE) ** count - 1)) / np.log1p(-PRESSURE)), count - 1)


@kernel
def _cross(parents: Population, first: int, second: int, tuning: Floats, on: Bools) -> None:
    """Settings are blended, and each gene comes from either parent."""
    for setting in range(len(tuning)):
        own, mates = parents.tuning[first, setting], parents.tuning[second, setting]
        tuning[setting] = min(max(own + np.random.uniform(BLEND[0], BLEND[1]) * (mates - own), 0.0), 1.0)
    for start in range(0, len(on), COINS):
        coins, run = int(np.random.random() * 2**COINS), on[start : start + COINS]
        heads, tails = parents.on[first, start:], parents.on[second, start:]
        for gene in range(len(run)):
            run[gene] = heads[gene] ^ ((heads[gene] ^ tails[gene]) & (coins >> gene))


@kernel
def _mutate(tuning: Floats, on: Bools, rates: Rates) -> None:
    """Each place is drawn afresh with one probability, so the gaps between such places are geometric."""
    decay = np.log1p(-rates.mutation)
    place = _gap(decay)
    while place < len(tuning) + len(on):
        if place < len(tuning):
            tuning[int(place)] = np.random.random()
        else:
            on[int(place) - len(tuning)] = np.random.random() < rates.mutant_on
        place += 1 + _gap(decay)


@kernel
def _gap(decay: float) -> float:
    return float(np.floor(np.log(1 - np.random.random()) / decay))


def _made_valid(on: Bools, space: SubsetSpace, luck: np.random.Generator | int) -> Bools:
    """Individuals outside the job's limits lose, or gain, genes at random. It works in place."""
    limits = space.limits
    if len(limits.kept):
        on[:, limits.kept] = True
    if len(invalid := _outside(on, limits.sizes, limits.costs, limits.least, limits.most, float(limits.budget))):
        random = np.random.default_rng(luck)
        owners, genes = np.nonzero(on[invalid])
        places = np.arange(len(owners)) - owners.searchsorted(owners)
        wanted = np.full((len(invalid), places.max(initial=0) + 1), END)
        wanted[owners, places] = genes[np.argsort(owners + 0.5 * random.random(len(owners)))]
        repaired = space.repaired(wanted, int(random.integers(2**31)))
        owners, places = np.nonzero(repaired != END)
        on[invalid] = False
        on[invalid[owners], repaired[owners, places]] = True
    return on


@kernel
def _outside(on: Bools, sizes: Ints, costs: Floats, least: int, most: int, budget: float) -> Ints:
    outside, count = np.empty(len(on), np.int64), 0
    for individual in range(len(on)):
        size, cost = 0, 0.0
        for gene in range(len(sizes)):
            size += on[individual, gene] * sizes[gene]
        for gene in range(len(sizes) if budget < np.inf else 0):
            cost += on[individual, gene] * costs[gene]
        outside[count] = individual
        count += size < least or size > most or cost > budget
    return outside[:count]
