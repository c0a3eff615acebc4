"""Choosing among complete procedures by their held-out loss, and undoing the optimism of that choice.

On few rows the lowest of some forty noisy losses is mostly luck. So each level is first given a steadier figure,
and a leaner level wins unless the further columns pay for themselves.
"""

from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.stats.estimates import Blocks

FLOOR = 0.1
"""This share of the worst level's figure is added to each before pricing: halving a tiny loss buys few columns."""
DOUBT = 1.2
"""A level never wins whose figure and own loss are both over this many paired standard errors behind the best."""
ROUNDING = 1e-6
"""Unless it is behind by less than this share of the worst level's figure."""
CERTAIN = 3.0
"""A lead of this many standard errors counts in full."""
DECISIVE = 2 / 3
"""For a quantity, so does a lead of this share of the loss. One far row can make both it and its standard error."""
SMOOTHING = 0.6
"""How far a level's figure moves towards its neighbours' mean, by one standard error at most."""
RESAMPLES = 100


@dataclass(frozen=True, eq=False)
class Contest:
    losses: Floats
    """(procedures, blocks)"""
    levels: Floats
    """(procedures,): how many columns each has, or what they cost."""
    steady: Bools
    """(procedures,): those that are seldom far from the best, and so serve as their level's reference."""


@dataclass(frozen=True, eq=False)
class Choice:
    chosen: int
    of_slot: Ints
    """For each slot, a procedure that the same rule chose from a resample without that slot's block."""


def price_of(classes: int) -> float:
    """Loss times size to this power is minimised: twice the columns must cut it by 10.5% or, for classes, 4.1%."""
    return 0.06 if classes else 0.16


def choose(blocks: Blocks, contest: Contest) -> Choice:
    """The rule's choice, and its bootstrap bias correction (Tsamardinos et al. 2018).

    The correction is kept as one out-of-bag choice for each block, so that the corrected estimate is simply the
    metric of a set of held-out predictions.
    """
    draws = blocks.draws[:RESAMPLES]
    chosen = _rule(np.vstack([np.ones(blocks.count), draws]) / blocks.count, contest, blocks.truth.classes)
    luck = np.random.default_rng(blocks.seed + 3).random(draws.shape)
    out_of_bag = np.where(draws == 0, luck, -1.0).argmax(axis=0)
    return Choice(int(chosen[0]), chosen[1:][out_of_bag][blocks.of_slot])


def _rule(shares: Floats, contest: Contest, classes: int) -> Ints:
    """The procedure chosen in each resample, given each block's share (resamples, blocks) of it."""
    levels, each = np.unique(contest.levels), np.arange(len(shares))
    by_level = [_level(shares, contest, np.flatnonzero(contest.levels == level), classes) for level in levels]
    winners, figures = (np.array(field) for field in zip(*by_level, strict=True))  # (levels, resamples)
    losses = contest.losses[winners]
    # The first levels are too unlike one another to borrow from. No level is raised past the next, so an elbow stays.
    own, noise = figures[2:-1], _standard_error(shares, losses[2:-1] - (losses[1:-2] + losses[3:]) / 2)
    expected = np.minimum((figures[1:-2] + figures[3:]) / 2, np.maximum(own, figures[3:]))
    own += SMOOTHING * np.clip(expected - own, -noise, noise)
    best, worst = figures.argmin(axis=0), figures.max(axis=0)
    excess = losses - losses[best, each]
    behind = np.minimum(figures - figures[best, each], (excess * shares).sum(axis=2))
    near = behind <= np.maximum(DOUBT * _standard_error(shares, excess), ROUNDING * worst)
    least = levels[levels > 0].min(initial=np.inf) if levels.any() else 1.0
    priced = (np.maximum(figures, 0.0) + FLOOR * worst) * ((np.maximum(levels, least) + least) ** price_of(classes))[
        :, None
    ]
    chosen: Ints = winners[np.where(near, priced, np.inf).argmin(axis=0), each]
    return chosen


def _level(shares: Floats, contest: Contest, members: Ints, classes: int) -> tuple[Ints, Floats]:
    """The level's winner, and its figure: the reference's loss, less the winner's lead over it.

    One standard error is taken off a lead, unless that is certain.
    """
    steady = members[contest.steady[members]]
    reference = contest.losses[steady if len(steady) else members].mean(axis=0)
    differences = contest.losses[members] - reference
    leads = differences @ shares.T
    errors = _standard_error(shares, differences[:, None])
    if not classes:
        errors[leads < -DECISIVE * np.abs(shares @ reference)] = 0.0
    sure = np.minimum(leads + np.clip(CERTAIN * errors + leads, 0.0, errors), 0.0)
    winner = np.where(sure.any(axis=0), sure.argmin(axis=0), leads.argmin(axis=0))
    return members[winner], shares @ reference + sure.min(axis=0)


def _standard_error(shares: Floats, differences: Floats) -> Floats:
    """Of the mean over blocks of `differences` (..., resamples or 1, blocks), in each resample."""
    weighted = shares * differences
    variance = (weighted * differences).sum(axis=-1) - weighted.sum(axis=-1) ** 2
    error: Floats = np.sqrt(np.maximum(variance, 0.0) / max(shares.shape[1] - 1, 1))
    return error
