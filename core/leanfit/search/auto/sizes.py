"""The sizes at which `auto` proposes models: numbers of columns or, where columns have costs, budgets.

The models of one size depend only on the sizes below it, so `size` reproduces a point of the front.
"""

from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Ints
from leanfit.search.space import SubsetSpace
from leanfit.spec.job import JobSpec

SIZES = (1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
USUAL_MOST = 48
ROWS_A_COLUMN = 10
"""The sizes go past USUAL_MOST only as far as there are this many rows for each column."""
MOST_BUDGETS = 16
REACH = 3
"""The sizes end at this many times the best so far."""


@dataclass(frozen=True, eq=False)
class SizeLimit:
    value: float
    space: SubsetSpace
    offered: bool
    """False for one that is only searched on the way to an exact `size`."""


@dataclass
class Reach:
    """Says when larger sizes are no longer worth proposing."""

    price: float
    """Loss times size to this power is least at the best size."""
    least: int
    """The sizes do not end before this one."""
    best: float = 0.0
    lowest: float = np.inf

    def ends_at(self, size: float, loss: float, favoured: bool) -> bool:
        """Takes each size in turn, with its model's own held-out loss."""
        priced = loss * (size + 1) ** self.price
        if priced < self.lowest or favoured:
            self.lowest, self.best = min(priced, self.lowest), size
        return size >= max(REACH * self.best, self.least)


def size_limits(space: SubsetSpace, spec: JobSpec, pool: Ints, rows: int) -> list[SizeLimit]:
    """Ascending. Random genes are drawn from `pool`."""
    limits = space.limits
    usual = max(size for size in SIZES if size <= max(USUAL_MOST, rows // ROWS_A_COLUMN))
    most = limits.most if spec.size or spec.max_size else min(limits.most, usual)
    smallest = int(limits.sizes[limits.fallback].sum())
    most = max(most, smallest)
    paid = limits.costs[limits.costs > 0]
    if spec.costs and len(paid):
        free = float(paid.min()) / 2  # the limit for columns that cost nothing, which must stand above guessing's
        wanted = [(budget or free, limits.least, most, budget) for budget in _budgets(space, spec.budget, paid.min())]
    else:
        most = most if spec.budget is None or spec.costs else min(most, int(spec.budget))
        sizes = sorted({size for size in (*SIZES, smallest, most) if size <= most})
        # Sets of columns cannot make every size, so with them a size is an upper bound.
        exact = sizes if limits.sizes.max() == 1 else [spec.size]
        wanted = [(size, size if size in exact else 1, size, limits.budget) for size in sizes]
    spaces = [(value, space.narrowed(least, size, budget, pool)) for value, least, size, budget in wanted]
    return [SizeLimit(value, each, each.limits.least >= limits.least) for value, each in spaces if each]


def _budgets(space: SubsetSpace, budget: float | None, unit: float) -> list[float]:
    """Multiples of `unit` from the cheapest choice to the dearest, the same whatever the job's own budget."""
    limits = space.limits
    least, total = float(limits.costs[limits.fallback].sum()), float(limits.costs.sum())
    steps = np.geomspace(max(least, unit), total, MOST_BUDGETS)[:-1]
    budgets = {least, total, *((steps / unit).round() * unit).tolist()}
    return sorted(budgets if budget is None else {each for each in budgets if each < budget} | {budget})
