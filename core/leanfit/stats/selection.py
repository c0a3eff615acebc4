"""Choosing by held-out loss, and undoing the optimism of that choice (Tsamardinos et al. 2018)."""

from collections.abc import Callable

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.stats.estimates import Blocks

RESAMPLES = 100


def select(blocks: Blocks, rule: Callable[[Floats], Ints]) -> tuple[int, Ints]:
    """The rule's choice on all blocks and, for each slot, its choice on a resample without that slot's block.

    `rule` takes each block's share (resamples, blocks) of each resample. The bias-corrected estimate is then simply
    the metric of the held-out predictions of each slot's own choice.
    """
    draws = blocks.draws[:RESAMPLES]
    chosen = rule(np.vstack([np.ones(blocks.count), draws]) / blocks.count)
    luck = np.random.default_rng(blocks.seed + 3).random(draws.shape)
    out_of_bag = np.where(draws == 0, luck, -1.0).argmax(axis=0)
    return int(chosen[0]), chosen[1:][out_of_bag][blocks.of_slot]
