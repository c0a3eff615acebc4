"""Counts the pairs of censored times that risks put in the right order, in n log n steps, with Fenwick's trees."""

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.native.compiling import kernel, subroutine


def count_pairs(y: Floats, weights: Floats, starts: Ints, risks: Floats) -> tuple[Floats, Floats]:
    """For `risks` (candidates, slots): half of each slot's concordant less its discordant pairs, and all its pairs.

    Two slots of one fold are a pair if one is known to have had its event first. It weighs the product of theirs.
    """
    fold = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    stages = 2 * np.unique(np.abs(y), return_inverse=True)[1] + (y < 0)
    by_risk = np.lexsort((risks, np.broadcast_to(fold, risks.shape)))
    leads, pairs = np.zeros((2, *risks.shape))
    risks, by_risk = np.ascontiguousarray(risks), np.ascontiguousarray(by_risk)
    _count(stages, weights, starts, risks, np.lexsort((stages, fold)), by_risk, leads, pairs)
    return leads, pairs


@kernel
def _count(
    stages: Ints,
    weights: Floats,
    starts: Ints,
    risks: Floats,
    by_time: Ints,
    by_risk: Ints,
    leads: Floats,
    pairs: Floats,
) -> None:
    """An even stage is an event. Forwards, each slot meets earlier events; backwards, each event later slots."""
    ranks, room = np.empty(len(stages), np.int64), np.empty(len(stages) + 1)
    for candidate in range(len(risks)):
        for fold in range(len(starts) - 1):
            first, stop, rank, last = starts[fold], starts[fold + 1], 0, np.nan
            for slot in by_risk[candidate, first:stop]:
                rank += risks[candidate, slot] != last
                ranks[slot], last = rank, risks[candidate, slot]
            tree = room[: rank + 1]
            for direction in (1, -1):
                tree[:], met = 0.0, 0.0
                begin = waiting = first if direction == 1 else stop - 1
                for at in range(begin, begin + direction * (stop - first), direction):
                    slot = by_time[at]
                    while stages[by_time[waiting]] != stages[slot]:
                        other, waiting = by_time[waiting], waiting + direction
                        if direction == -1 or stages[other] % 2 == 0:
                            _add(tree, ranks[other], weights[other])
                            met += weights[other]
                    if direction == 1 or stages[slot] % 2 == 0:
                        lower, higher = _up_to(tree, ranks[slot] - 1), met - _up_to(tree, ranks[slot])
                        leads[candidate, slot] += weights[slot] * direction * (higher - lower) / 2
                        pairs[candidate, slot] += weights[slot] * met


@subroutine
def _add(tree: Floats, rank: int, weight: float) -> None:
    while rank < len(tree):
        tree[rank] += weight
        rank += rank & -rank


@subroutine
def _up_to(tree: Floats, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank -= rank & -rank
    return total
