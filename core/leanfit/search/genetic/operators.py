"""Compiled genetic operators on subsets of *genes*. A gene is a column, or columns chosen all or none.

An individual is a row of gene numbers that ends at the first END. For the mask representation this is a sparse
way to hold the bits that are on, so that breeding costs no more on 50,000 columns than on 50.
"""

from typing import NamedTuple

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.native.compiling import kernel

END = -1
ATTEMPTS = 20
"""After this many discarded children in a row, the next is repaired and kept, so that breeding always ends."""


class Limits(NamedTuple):
    """What makes a subset valid."""

    sizes: Ints
    """(genes,): the number of columns in each."""
    costs: Floats
    kept: Ints
    least: int
    most: int
    budget: float
    cheapest: float
    """The lowest cost of a column."""
    fallback: Ints
    """One valid subset."""
    pool: Ints
    """The genes from which a random one is drawn."""


class Breeding(NamedTuple):
    crossover: float
    mutation: float
    tournament: int
    by_position: bool
    """True for strings of indexes, False for masks."""


@kernel
def _below(bound: int) -> int:
    return int(np.random.random() * bound)


@kernel
def _shuffle(genes: Ints, count: int) -> None:
    for i in range(count - 1, 0, -1):
        j = _below(i + 1)
        genes[i], genes[j] = genes[j], genes[i]


@kernel
def _settle(wanted: Ints, count: int, limits: Limits, taken: Bools, out: Ints) -> bool:
    """Write to `out` the valid subset nearest to `wanted[:count]`, and say whether that was valid as it came.

    Repeats are erased, genes that do not fit are dropped, and a subset that is too small is refilled at random.
    `taken` is scratch space, all False before and after.
    """
    kept, pool = len(limits.kept), limits.pool
    length, size, cost, valid = 0, 0, 0.0, True
    for turn in range(kept + count + 8 * len(pool) + 32):
        refilling = turn >= kept + count
        if refilling and size >= limits.least:
            break
        gene = limits.kept[turn] if turn < kept else pool[_below(len(pool))] if refilling else wanted[turn - kept]
        if taken[gene]:
            continue
        grown, spent = size + limits.sizes[gene], cost + limits.costs[gene]
        fits = grown <= limits.most and spent + max(limits.least - grown, 0) * limits.cheapest <= limits.budget
        valid = valid and fits and not refilling
        if fits:
            out[length], taken[gene] = gene, True
            length, size, cost = length + 1, grown, spent
    for i in range(length):
        taken[out[i]] = False
    if size < limits.least:
        length, valid = len(limits.fallback), False
        for i in range(length):
            out[i] = limits.fallback[i]
    for i in range(length, len(out)):
        out[i] = END
    return valid


@kernel
def repair(wanted: Ints, limits: Limits, seed: int) -> Ints:
    """Each row made valid; where not all of its genes fit, the earlier ones stay."""
    np.random.seed(seed)
    taken = np.zeros(len(limits.sizes), np.bool_)
    settled = np.empty((len(wanted), min(limits.most, len(limits.sizes))), np.int64)
    for row in range(len(wanted)):
        _settle(wanted[row], _length(wanted[row]), limits, taken, settled[row])
    return settled


@kernel
def _length(genes: Ints) -> int:
    length = 0
    while length < len(genes) and genes[length] != END:
        length += 1
    return length


@kernel
def _signature(genes: Ints) -> int:
    """A hash that does not depend on the genes' order."""
    total = 0
    for i in range(_length(genes)):
        mixed = (genes[i] + 1) * 0x2545F4914F6CDD1D
        total += (mixed ^ (mixed >> 29)) * (mixed | 1)
    return total


@kernel
def _tournament(size: int, entrants: int) -> int:
    """The winner's rank in a population that is sorted best first."""
    best = size
    for _ in range(entrants):
        best = min(best, _below(size))
    return best


@kernel
def _cross(first: Ints, second: Ints, cut: int, by_position: bool, child: Ints) -> int:
    """One-point crossover: the first parent before `cut`, the second from there on. Returns the child's length."""
    count = 0
    for i in range(_length(first)):
        if (i if by_position else first[i]) < cut:
            child[count] = first[i]
            count += 1
    for i in range(_length(second)):
        if (i if by_position else second[i]) >= cut:
            child[count] = second[i]
            count += 1
    return count


@kernel
def _mutate(child: Ints, count: int, pool: Ints, by_position: bool) -> int:
    """Replace one index, or flip bits: one off, one on, or both.

    Flipping each bit with one probability would, on a wide table, turn on far more than a subset can hold.
    """
    move, gene = 2 if by_position else _below(3), pool[_below(len(pool))]
    if move == 1 or not count:
        child[count] = gene
        return count + 1
    position = _below(count)
    child[position] = child[count - 1] if move == 0 else gene
    return count - 1 if move == 0 else count


@kernel
def breed(population: Ints, count: int, limits: Limits, breeding: Breeding, seed: int) -> Ints:
    """`count` valid children of a population that is sorted best first.

    An invalid string is repaired, and so is a mask of fixed size; any other invalid mask is discarded. So is a
    copy of a living individual, as copies would soon fill the population.
    """
    np.random.seed(seed)
    size, width, genes = population.shape[0], population.shape[1], len(limits.sizes)
    children, child = np.empty((count, width), np.int64), np.empty(2 * width + 1, np.int64)
    taken, living = np.zeros(genes, np.bool_), np.empty(size + count, np.int64)
    for i in range(size):
        living[i] = _signature(population[i])
    born = attempts = 0
    while born < count:
        first = second = population[_tournament(size, breeding.tournament)]
        if np.random.random() < breeding.crossover:
            second = population[_tournament(size, breeding.tournament)]
        cut = 1 + _below((_length(first) if breeding.by_position else genes) - 1)
        length = _cross(first, second, cut, breeding.by_position, child)
        if np.random.random() < breeding.mutation:
            length = _mutate(child, length, limits.pool, breeding.by_position)
        if not breeding.by_position:
            _shuffle(child, length)
        valid = _settle(child, length, limits, taken, children[born])
        wanted = valid or breeding.by_position or limits.least == limits.most
        living[size + born] = _signature(children[born])
        for other in range(size + born):
            wanted &= living[other] != living[size + born]
        born, attempts = (born + 1, 0) if wanted or attempts == ATTEMPTS else (born, attempts + 1)
    return children
