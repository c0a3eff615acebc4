"""How `auto` chooses among its proposals, by their held-out losses.

On few rows the lowest of some forty noisy losses is mostly luck. So each size is first given a steadier risk, and a
smaller size wins unless the further columns pay for themselves.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from leanfit.arrays import Floats, Ints
from leanfit.search.base import ALL_COLUMNS, ProposalKey
from leanfit.tasks.base import Task

REFERENCES = ("trees, flexible", "lasso, flexible", "flexible")
"""The procedures that are seldom far from the best, against which the others of their size are measured."""
FAVOURITE = "lasso, plain, favoured"
"""Where it is proposed, it is the only reference, and keeps its size unless another leads by a standard error."""
FLOOR = 0.1
"""This share of the worst size's risk is added to each before pricing: halving a tiny loss buys few columns."""
DOUBT = 1.2
"""A size never wins whose risk and own loss are both over this many paired standard errors behind the best."""
ROUNDING = 1e-6
"""Unless it is behind by less than this share of the worst size's risk."""
CERTAIN = 3.0
"""A lead of this many standard errors counts in full."""
SMOOTHING = 0.6
"""How far a size's risk moves towards its neighbours' mean, by one standard error at most."""


def choose(keys: Sequence[ProposalKey], losses: Floats, shares: Floats, task: Task) -> Ints:
    """See `Strategy.choose`."""
    limits = np.array([0.0 if key.limit == ALL_COLUMNS else key.limit for key in keys], np.float64)
    procedures = np.array([key.procedure for key in keys])
    sizes, each = np.unique(limits), np.arange(len(shares))
    by_size = [_best_of(np.flatnonzero(limits == size), losses, procedures, shares, task) for size in sizes]
    winners, risks = (np.array(field) for field in zip(*by_size, strict=True))  # (sizes, resamples)
    losses = losses[winners]
    # The first sizes are too unlike one another to borrow from. No size is raised past the next, so an elbow stays.
    own, noise = risks[2:-1], _standard_error(shares, losses[2:-1] - (losses[1:-2] + losses[3:]) / 2)
    expected = np.minimum((risks[1:-2] + risks[3:]) / 2, np.maximum(own, risks[3:]))
    own += SMOOTHING * np.clip(expected - own, -noise, noise)
    best, worst = risks.argmin(axis=0), risks.max(axis=0)
    excess = losses - losses[best, each]
    behind = np.minimum(risks - risks[best, each], (excess * shares).sum(axis=2))
    near = behind <= np.maximum(DOUBT * _standard_error(shares, excess), ROUNDING * worst)
    least = sizes[sizes > 0].min(initial=np.inf) if sizes.any() else 1.0
    prices = (np.maximum(sizes, least) + least) ** task.column_price
    priced = (np.maximum(risks, 0.0) + FLOOR * worst) * prices[:, None]
    chosen: Ints = winners[np.where(near, priced, np.inf).argmin(axis=0), each]
    return chosen


def _best_of(
    members: Ints, losses: Floats, procedures: NDArray[np.str_], shares: Floats, task: Task
) -> tuple[Ints, Floats]:
    """The size's winner, and its risk: the reference's loss, less the winner's lead over it.

    One standard error is taken off a lead, unless that is certain.
    """
    favourite = members[procedures[members] == FAVOURITE]
    references = favourite if len(favourite) else members[np.isin(procedures[members], REFERENCES)]
    reference = losses[references if len(references) else members].mean(axis=0)
    differences = losses[members] - reference
    leads = differences @ shares.T
    errors = _standard_error(shares, differences[:, None])
    errors[leads / task.decisive_lead < -np.abs(shares @ reference)] = 0.0
    sure = np.minimum(leads + np.clip(CERTAIN * errors + leads, 0.0, errors), 0.0)
    otherwise = favourite if len(favourite) else members[leads.argmin(axis=0)]
    return np.where(sure.any(axis=0), members[sure.argmin(axis=0)], otherwise), shares @ reference + sure.min(axis=0)


def _standard_error(shares: Floats, differences: Floats) -> Floats:
    """Of the mean over blocks of `differences` (..., resamples or 1, blocks), in each resample."""
    weighted = shares * differences
    variance = (weighted * differences).sum(axis=-1) - weighted.sum(axis=-1) ** 2
    error: Floats = np.sqrt(np.maximum(variance, 0.0) / max(shares.shape[1] - 1, 1))
    return error
