"""The subsets of columns that a job allows: its sizes, `keep`, `together` and `budget`."""

from dataclasses import dataclass, field

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data.problem import Dataset
from leanfit.errors import InputError
from leanfit.search.genetic.operators import END, Limits, repair
from leanfit.spec.job import JobSpec

ROUNDING = 1 + 1e-9
"""So that costs of 0.1 and 0.2 fit a budget of 0.3."""


@dataclass(frozen=True, eq=False)
class SubsetSpace:
    """Individuals are rows of gene numbers (see `operators`); masks are (individuals, columns)."""

    gene_of: Ints
    """(columns,): `genes` for a column that is not on offer."""
    limits: Limits
    fallbacks: dict[tuple[int, int, float], Ints] = field(default_factory=dict)
    """A memo for `narrowed`, shared by the spaces that it makes."""

    @property
    def genes(self) -> int:
        return len(self.limits.sizes)

    def masks(self, individuals: Ints) -> Bools:
        on = np.zeros((len(individuals), self.genes + 1), bool)  # END lands in the spare last place
        on[np.arange(len(individuals))[:, None], individuals] = True
        on[:, -1] = False
        return on.take(self.gene_of, axis=1)

    def masks_of(self, on: Bools) -> Bools:
        """From masks of genes."""
        masks: Bools = on.take(self.gene_of, axis=1, mode="clip")
        masks[:, self.gene_of == self.genes] = False
        return masks

    def repaired(self, wanted: Ints, seed: int) -> Ints:
        """Valid individuals from rows of genes in order of preference, each ended by END or by the row."""
        return repair(np.array(wanted, np.int64, order="C"), self.limits, seed)

    def random(self, count: int, random: np.random.Generator) -> Ints:
        """Valid individuals, their sizes spread evenly over those allowed."""
        width = min(self.limits.most, self.genes)
        wanted = random.integers(self.genes, size=(count, width))
        lengths = random.integers(min(self.limits.least, width), width + 1, size=(count, 1))
        return self.repaired(np.where(np.arange(width) < lengths, wanted, END), int(random.integers(2**31)))

    def order(self, merit: Floats) -> Ints:
        """The genes, best first, given a merit for each column. A gene counts as its best column."""
        best = np.full(self.genes + 1, -np.inf)
        np.maximum.at(best, self.gene_of, merit)
        return np.argsort(-best[:-1], kind="stable")

    def leading(self, order: Ints, size: int) -> Bools | None:
        """The mask of the first genes in `order` that fit in `size` columns; None if no valid subset does."""
        limits = self.limits._replace(most=min(size, self.limits.most))
        if limits.most < limits.least or limits.sizes[limits.fallback].sum() > limits.most:
            return None
        mask: Bools = self.masks(repair(np.array(order[None], np.int64), limits, 0))[0]
        return mask

    def narrowed(self, least: int, most: int, budget: float, pool: Ints) -> "SubsetSpace | None":
        """The same genes under other limits; None if those allow no subset."""
        limits = self.limits._replace(least=least, most=most, budget=budget * ROUNDING, pool=pool)
        if max(least, limits.sizes[limits.kept].sum()) > most:
            return None
        if (key := (least, most, budget)) not in self.fallbacks:
            try:
                self.fallbacks[key] = _smallest_valid(limits)
            except InputError:
                return None
        return SubsetSpace(self.gene_of, limits._replace(fallback=self.fallbacks[key]), self.fallbacks)

    def within(self, offered: Bools) -> "SubsetSpace":
        """Only these columns, which are paid for already. They must hold those that are kept."""
        genes = np.unique(self.gene_of[offered])
        numbers = np.full(self.genes, len(genes))
        numbers[genes] = np.arange(len(genes))
        sizes, kept = self.limits.sizes[genes], numbers[self.limits.kept]
        least, most = (min(bound, int(sizes.sum())) for bound in (self.limits.least, self.limits.most))
        limits = Limits(sizes, sizes.astype(np.float64), kept, least, most, np.inf, 1.0, kept, np.arange(len(genes)))
        return SubsetSpace(numbers[self.gene_of], limits._replace(fallback=_smallest_valid(limits)))


def subset_space(dataset: Dataset, spec: JobSpec) -> SubsetSpace:
    """The job's space, or an InputError if no subset is allowed."""
    gene_of, columns = dataset.together, len(dataset.columns)
    sizes, costs = np.bincount(gene_of), np.bincount(gene_of, dataset.costs).astype(np.float64)
    kept = np.unique(gene_of[dataset.keep])
    if spec.size and spec.size > columns:
        raise InputError(f'"size" is {spec.size}, but only {columns} columns are usable.', "size")
    least, most = spec.size or 1, min(spec.size or spec.max_size or columns, columns)
    if sizes[kept].sum() > most:
        raise InputError(f'"keep" needs {sizes[kept].sum()} columns, but at most {most} may be chosen.', "keep")
    budget = np.inf if spec.budget is None else spec.budget * ROUNDING
    limits = Limits(sizes, costs, kept, least, most, budget, float((costs / sizes).min()), kept, np.arange(len(sizes)))
    return SubsetSpace(gene_of, limits._replace(fallback=_smallest_valid(limits)))


def _smallest_valid(limits: Limits) -> Ints:
    """The cheapest of the smallest valid subsets, by the knapsack recurrence over sizes."""
    free = np.setdiff1d(np.arange(len(limits.sizes)), limits.kept)
    free = free[np.lexsort((limits.costs[free], limits.sizes[free]))]
    singles, have = int((limits.sizes[free] == 1).sum()), int(limits.sizes[limits.kept].sum())
    # What all sets together cannot fill, the cheapest single columns must. That keeps the table below small.
    sure, free = np.split(free, [np.clip(limits.least - (limits.sizes.sum() - singles), 0, singles)])
    have += len(sure)
    need, room = max(limits.least - have, 0), limits.most - have
    room = min(room, need + int(limits.sizes.max()))
    cost = np.full(room + 1, np.inf)
    cost[0] = limits.costs[limits.kept].sum() + limits.costs[sure].sum()
    place = np.arange(len(free)) - np.searchsorted(limits.sizes[free], limits.sizes[free])
    free = free[(place + 1) * limits.sizes[free] <= room]  # of each size, only the cheapest can matter
    used = np.zeros((len(free), room + 1), bool)
    for gene, improves in zip(free, used, strict=True):
        size = limits.sizes[gene]
        with_it = cost[:-size] + limits.costs[gene]
        improves[size:] = with_it < cost[size:]
        cost[size:] = np.minimum(cost[size:], with_it)
    lowest = cost[need:].min()
    if lowest == np.inf:
        raise InputError('No choice of columns has an allowed size, given "together" and "keep".', "together")
    if lowest > limits.budget:
        raise InputError(f'"budget" is too small: the cheapest allowed choice costs {lowest:g}.', "budget")
    left = need + int(np.argmax(np.isfinite(cost[need:]) & (cost[need:] <= limits.budget)))
    chosen = list(limits.kept)
    for gene, improves in zip(free[::-1], used[::-1], strict=True):
        if improves[left]:
            chosen.append(gene)
            left -= limits.sizes[gene]
    return np.array([*chosen, *sure[::-1]], np.int64)
