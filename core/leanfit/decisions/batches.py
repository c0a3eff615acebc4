"""A batch of trials, picked one by one, each as if those before it were under way."""

from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from leanfit.arrays import Bools, Floats, Ints
from leanfit.decisions.acquisition import Acquisition
from leanfit.decisions.climbing import Search
from leanfit.decisions.space import Space
from leanfit.decisions.surrogates import Inputs
from leanfit.decisions.wishes import goal_weights

ROUNDS = 6
APART = 0.1
"""Where it can, a trial differs from those planned in a label, or by this share of a telling number's range."""
TELLING = 0.1
"""A setting is telling with this share of the relevance of the number that matters most."""
MOST_AVOIDED = 100
SHORTLIST = 4000
"""Of many candidates, the most promising, and as many again at random, are weighed afresh for each pick."""
CHUNK = 8192
_CLOSE, _REPEAT, _TWICE = 1e9, 1e12, 1e13
"""What a trial loses for being near one that is planned, for having been run, and for being under way."""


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
        picks, telling = sample[:, :0], self._telling(space)
        complete = self.done[:, ~np.isnan(self.done).any(axis=0)][:, -SHORTLIST:]
        start = np.hstack([sample, space.snap(complete.copy())])
        for weights in goal_weights(len(self.acquisition.wishes.goals), count):
            planned = np.hstack([self.under_way, picks])
            search = Search(space, partial(self._assess, self._to_beat(planned, weights)), self.random, start)
            picks = np.column_stack([picks, search.best(partial(self._rank, space, telling, planned), ROUNDS)[0]])
        return picks

    def _telling(self, space: Space) -> list[str]:
        """The settings that seem to matter most. Trials that differ only in the others would be as good as equal.

        They include one that can be set finely, or the batch would be driven to labels that are known to be poor.
        """
        fine = np.array([axis.choices is None and axis.step <= APART * (axis.high - axis.low) for axis in space.axes])
        shares = np.array([np.bincount(self.inputs.coding.source, each.relevance) for each in self.acquisition.beliefs])
        telling = (shares >= TELLING * (shares * fine).max(axis=1, keepdims=True)).any(axis=0)
        return list(compress(space.names, telling))

    def _to_beat(self, planned: Floats, weights: Floats) -> Floats:
        inputs = self.inputs.of(planned)
        outlook = self.acquisition.look(inputs)
        return self.acquisition.to_beat(inputs, outlook.latents, outlook.chance, weights)

    def _assess(self, levels: Floats, x: Floats) -> Floats:
        return self.acquisition.worth(self.acquisition.look(self.inputs.of(x)), levels)[None]

    def _rank(self, space: Space, telling: list[str], planned: Floats, x: Floats, figures: Floats) -> Floats:
        scores: Floats = figures[0] - _REPEAT * is_among(x, self.done)
        scores -= _TWICE * (_marks(x) == _marks(planned)[:, None]).sum(axis=0)
        for other in planned.T[-MOST_AVOIDED:]:
            scores -= _CLOSE * ~space.apart(x, other, APART, telling)
        return scores

    def from_candidates(self, x: Floats, allowed: Bools, count: int) -> Ints:
        """Up to `count` places in `x`, with different settings. Repeats come only when nothing else is left."""
        marks = _marks(x)
        places = np.flatnonzero(allowed)
        places = places[np.sort(np.unique(marks[places], return_index=True)[1])]
        penalties = np.maximum(
            _TWICE * np.isin(marks, _marks(self.under_way)), _REPEAT * np.isin(marks, _marks(self.done))
        )
        if np.count_nonzero(fresh := penalties[places] == 0) >= count:
            places = places[fresh]
        weightings = goal_weights(len(self.acquisition.wishes.goals), min(count, len(places)))
        if len(places) > 2 * SHORTLIST:
            places = places[self._shortlist(x[:, places], weightings)]
        # The trials under way are looked at with the candidates, as the first of the picks.
        first = self.under_way.shape[1]
        inputs = self.inputs.of(np.hstack([self.under_way, x[:, places]]))
        outlook, picks = self.acquisition.look(inputs), list(range(first))
        for weights in weightings:
            levels = self.acquisition.to_beat(
                inputs[:, picks], outlook.latents[:, picks], outlook.chance[picks], weights
            )
            scores = self.acquisition.worth(outlook, levels)
            scores[first:] -= penalties[places]
            scores[picks] = -np.inf
            picks.append(int(scores.argmax()))
        return places[[pick - first for pick in picks[first:]]]

    def _shortlist(self, x: Floats, weightings: Floats) -> Ints:
        kept = [self.random.choice(x.shape[1], SHORTLIST, replace=False)]
        if weightings.size:
            bars = [self._to_beat(self.under_way, weights) for weights in np.unique(weightings[:3], axis=0)]
            outlooks = (
                self.acquisition.look(self.inputs.of(x[:, at : at + CHUNK])) for at in range(0, len(x.T), CHUNK)
            )
            worth = np.hstack([[self.acquisition.worth(outlook, levels) for levels in bars] for outlook in outlooks])
            kept += list(np.argsort(-worth)[:, : SHORTLIST // len(bars)])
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
