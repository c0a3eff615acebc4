"""A blend's weights, from its members' errors on held-out rows."""

import numpy as np

from leanfit.arrays import Floats

POWER = 3
"""On few rows, a member with twice the squared error gets an eighth of the weight."""
PULL = 4.0
"""On many, it takes this many rows' worth of error to move the weights all the way from equal."""
LEAST = 0.02
"""A lighter member is left out."""
EXACT = 1e-12
"""An error this small is rounding."""


def by_error(errors: Floats) -> Floats:
    """Few rows show which members are far behind, but not how their errors go together."""
    return _shares(((errors.min() + EXACT) / (errors + EXACT)) ** POWER)


def by_least_squares(misses: Floats) -> Floats:
    """The weights, none negative, whose mean of `misses` (members, rows, outputs) is smallest (Breiman 1996)."""
    products = np.einsum("arc,brc->ab", misses, misses) / misses.shape[1]
    products += (PULL * products.diagonal().min() / misses.shape[1] + EXACT) * np.eye(len(misses))
    used = np.ones(len(misses), bool)
    while True:
        weights = np.zeros(len(misses))
        weights[used] = np.linalg.solve(products[np.ix_(used, used)], np.ones(used.sum()))
        if weights.min() >= 0:
            return _shares(weights)
        used[weights.argmin()] = False


def _shares(weights: Floats) -> Floats:
    """Rounded, so that they read well and do not depend on how many threads summed the errors."""
    kept = np.where(weights >= LEAST * weights.sum(), weights, 0.0)
    shares: Floats = (kept / kept.sum()).round(3)
    return shares
