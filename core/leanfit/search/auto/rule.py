"""How `auto` chooses among its proposals, by their held-out losses.

On few rows the lowest of a dozen noisy losses is mostly luck. So the size that the evidence favours stands unless it
is clearly worse than another. Otherwise a smaller size wins unless the further columns pay for themselves.
"""

from collections.abc import Sequence

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.search.base import ALL_COLUMNS, ProposalKey
from leanfit.tasks.base import Task

FAVOURITE = ProposalKey("favourite")
"""The proposal of the size with the most evidence, which may be another size in each fold."""
FLOOR = 0.1
"""This share of the worst loss is added to each before pricing: halving a tiny loss buys few columns."""
BANDS = "bands"
"""Begins the names of a spectrum's procedures. There the loss is always tiny and still counts, so it has no floor."""
DOUBT = 1.5
"""A proposal is set aside if it is behind the best by so many paired standard errors."""
TRIFLE = 1 / 16
"""It must also be behind by more than the charge for this share of further columns."""


def choose(keys: Sequence[ProposalKey], losses: Floats, shares: Floats, task: Task) -> Ints:
    """See `Strategy.choose`."""
    sizes = np.array([0.0 if key.limit == ALL_COLUMNS else key.limit for key in keys], np.float64)
    risks = losses @ shares.T  # (keys, resamples)
    floor = FLOOR * risks.max(axis=0) * all(not key.procedure.startswith(BANDS) for key in keys)
    padded, errors = np.maximum(risks, 0.0) + floor, _standard_error(shares, losses[:, None] - losses[risks.argmin(0)])
    near = risks - risks.min(axis=0) <= np.maximum(DOUBT * errors, TRIFLE * task.column_price * padded.min(axis=0))
    least = sizes[sizes > 0].min(initial=np.inf) if sizes.any() else 1.0
    prices = (np.maximum(sizes, least) + least) ** task.column_price
    chosen: Ints = np.where(near, padded * prices[:, None], np.inf).argmin(axis=0)
    own = risks[chosen, np.arange(len(chosen))]
    for place, key in enumerate(keys):
        if key.procedure == FAVOURITE.procedure:
            needless = ((sizes[chosen] == 0) & (own <= risks[place])) | (own <= FLOOR * floor)
            chosen = np.where(near[place] & ~needless, place, chosen)
    return chosen


def _standard_error(shares: Floats, differences: Floats) -> Floats:
    """Of the mean over blocks of `differences` (..., resamples or 1, blocks), in each resample."""
    weighted = shares * differences
    variance = (weighted * differences).sum(axis=-1) - weighted.sum(axis=-1) ** 2
    error: Floats = np.sqrt(np.maximum(variance, 0.0) / max(shares.shape[1] - 1, 1))
    return error
