"""Choosing among complete procedures by their held-out loss, and undoing the optimism of that choice."""

from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.stats.estimates import Blocks

TOLERANCE = 0.5
"""A leaner procedure wins if it is within this many paired standard errors of the best."""
RESAMPLES = 100


@dataclass(frozen=True, eq=False)
class Choice:
    chosen: int
    of_slot: Ints
    """For each slot, a procedure that the same rule chose from a resample without that slot's block."""


def choose(blocks: Blocks, losses: Floats, levels: Floats) -> Choice:
    """Apply the rule to `losses` (procedures, blocks), where `levels` says how many columns each one costs.

    `of_slot` is bootstrap bias correction (Tsamardinos et al. 2018), kept as one out-of-bag choice for each block,
    so that the corrected estimate is simply the metric of a set of held-out predictions.
    """
    draws = blocks.draws[:RESAMPLES]
    chosen = _rule(np.vstack([np.ones(blocks.count), draws]), losses, levels)
    luck = np.random.default_rng(blocks.seed + 3).random(draws.shape)
    out_of_bag = np.where(draws == 0, luck, -1.0).argmax(axis=0)
    return Choice(int(chosen[0]), chosen[1:][out_of_bag][blocks.of_slot])


def _rule(draws: Floats, losses: Floats, levels: Floats) -> Ints:
    """For each row of `draws`: of the procedures near the best, the best among the leanest."""
    count, each = losses.shape[1], np.arange(len(draws))
    losses = losses - losses[losses.sum(axis=1).argmin()]  # differences are unchanged, and lose fewer digits
    means = draws @ losses.T / count
    best = means.argmin(axis=1)
    behind = means - means[each, best][:, None]
    squares = draws @ (losses**2).T / count
    products = (draws * losses[best]) @ losses.T / count
    variances = np.maximum(squares - 2 * products + squares[each, best][:, None] - behind**2, 0.0)
    near = behind <= TOLERANCE * np.sqrt(variances / max(count - 1, 1))
    leanest = np.where(near, levels, np.inf).min(axis=1, keepdims=True)
    chosen: Ints = np.where(levels == leanest, means, np.inf).argmin(axis=1)
    return chosen
