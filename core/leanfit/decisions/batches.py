"""A batch of trials, picked one by one, each as if those before it were under way."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from leanfit.arrays import Bools, Floats, Ints
from leanfit.decisions.acquisition import Acquisition
from leanfit.decisions.climbing import Search
from leanfit.decisions.space import Space
from leanfit.decisions.surrogates import Inputs
from leanfit.decisions.wishes import leanings

ROUNDS = 6
APART = 0.1
"""Trials of one batch differ in a label, or by this share of some number's range, where they can."""
SHORTLIST = 4000
"""Of many candidates, the most promising, and as many again at random, are weighed afresh for each pick."""
CHUNK = 8192
_CLOSE, _REPEAT, _TWICE = 1e10, 1e11, 1e12
"""What a trial loses for being near one of the batch, for having been run, and for being under way."""


@dataclass(frozen=True, eq=False)
class Batcher:
    """`done` and `under_way` are settings (factors, rows)."""

    acquisition: Acquisition
    inputs: Inputs
    done: Floats
    under_way: Floats
    random: np.random.Generator

    def from_space(self, space: Space, sample: Floats, count: int) -> Floats:
        """(factors, count)"""
        picks = sample[:, :0]
        complete = self.done[:, ~np.isnan(self.done).any(axis=0)][:, -SHORTLIST:]
        start, done = np.hstack([sample, space.snap(complete.copy())]), self.inputs.of(self.done)
        for weights in leanings(len(self.acquisition.wishes.goals), count):
            planned = np.hstack([self.under_way, picks])
            levels = self.acquisition.to_beat(done, self.inputs.of(planned), weights)
            search = Search(space, partial(self._assess, levels), self.random, start)
            picks = np.column_stack([picks, search.best(partial(self._rank, space, planned, picks), ROUNDS)[0]])
        return picks

    def _assess(self, levels: Floats, x: Floats) -> Floats:
        return self.acquisition.worth(self.inputs.of(x), levels)[None]

    def _rank(self, space: Space, planned: Floats, picks: Floats, x: Floats, figures: Floats) -> Floats:
        scores: Floats = figures[0] - _REPEAT * is_among(x, self.done)
        scores -= _TWICE * sum(is_among(x, planned[:, [place]]) for place in np.flatnonzero(is_among(planned, x)))
        for pick in picks.T:
            scores -= _CLOSE / picks.shape[1] * ~space.apart(x, pick, APART, space.names)
        return scores

    def from_candidates(self, x: Floats, allowed: Bools, count: int) -> Ints:
        """Up to `count` places in `x`, with different settings. Repeats come only when nothing else is left."""
        marks = _marks(x)
        places = np.flatnonzero(allowed)
        places = places[np.sort(np.unique(marks[places], return_index=True)[1])]
        penalties = np.where(
            np.isin(marks, _marks(self.under_way)), _TWICE, _REPEAT * np.isin(marks, _marks(self.done))
        )
        if np.count_nonzero(fresh := penalties[places] == 0) >= count:
            places = places[fresh]
        done, planned = self.inputs.of(self.done), self.inputs.of(self.under_way)
        leaning = leanings(len(self.acquisition.wishes.goals), min(count, len(places)))
        if len(places) > 2 * SHORTLIST:
            places = places[self._shortlist(x[:, places], done, planned, leaning)]
        inputs, penalties = self.inputs.of(x[:, places]), penalties[places]
        picks: list[int] = []
        for weights in leaning:
            levels = self.acquisition.to_beat(done, np.hstack([planned, inputs[:, picks]]), weights)
            scores = self.acquisition.worth(inputs, levels) - penalties
            scores[picks] = -np.inf
            picks.append(int(scores.argmax()))
        return places[picks]

    def _shortlist(self, x: Floats, done: Floats, planned: Floats, leaning: Floats) -> Ints:
        kept = [self.random.choice(x.shape[1], SHORTLIST, replace=False)]
        for weights in (some := np.unique(leaning[:3], axis=0)) if leaning.size else ():
            levels = self.acquisition.to_beat(done, planned, weights)
            worth = np.hstack([self._assess(levels, x[:, at : at + CHUNK]) for at in range(0, x.shape[1], CHUNK)])[0]
            kept.append(np.argsort(-worth)[: SHORTLIST // len(some)])
        return np.unique(np.concatenate(kept))


def is_among(x: Floats, others: Floats) -> Bools:
    """(rows,): the settings that are also among the `others`."""
    return np.isin(_marks(x), _marks(others))


def _marks(x: Floats) -> NDArray[np.uint64]:
    """(rows,): a hash of each setting, to about ten digits."""
    bits = (np.nan_to_num(x + 0.0, nan=1e300).view(np.uint64) + np.uint64(2**17)) >> np.uint64(18)
    marks = np.zeros(x.shape[1], np.uint64)
    for row in bits:
        marks = (marks ^ row ^ (marks >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
    return marks
