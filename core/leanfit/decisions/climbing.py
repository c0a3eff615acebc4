"""The search of a space: a wide sample, and then ever closer tries around the best so far."""

from collections.abc import Callable

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.decisions.space import Space
from leanfit.stopping import check

SAMPLE = 2048
PARENTS = 12
CHILDREN = 256
WIDEST, CLOSEST = 0.25, 0.004
MOST_KEPT = 20_000

Assess = Callable[[Floats], Floats]
"""From settings (axes, rows) to what is known of them, (figures, rows). This is the costly part."""
Ranker = Callable[[Floats, Floats], Floats]
"""From settings and their figures to scores (rows,): higher is better, and minus infinity is barred."""


class Search:
    """It keeps what it has assessed, so that a search by another `Ranker` begins where the earlier ones ended."""

    def __init__(self, space: Space, assess: Assess, random: np.random.Generator, start: Floats) -> None:
        self.space, self.assess, self.random = space, assess, random
        self.x, self.figures = start, assess(start)
        self._started = start.shape[1]

    def best(self, rank: Ranker, rounds: int) -> tuple[Floats, Floats, float]:
        """The best setting (axes,) that was found, its figures and its score."""
        scores = rank(self.x, self.figures)
        leaders = _leaders(self.x, scores)
        x, figures, scores = self.x[:, leaders], self.figures[:, leaders], scores[leaders]
        tried, known = [self.x], [self.figures]
        for reach in np.geomspace(WIDEST, CLOSEST, rounds).tolist():
            check()
            if (children := self.space.near(self.random, x, reach, CHILDREN)).size:
                tried.append(children)
                known.append(self.assess(children))
                scores = np.append(scores, rank(children, known[-1]))
                x, figures = np.hstack([x, children]), np.hstack([figures, known[-1]])
                leaders = _leaders(x, scores)
                x, figures, scores = x[:, leaders], figures[:, leaders], scores[leaders]
        self.x, self.figures = (self._thinned(np.hstack(parts)) for parts in (tried, known))
        return x[:, 0], figures[:, 0], float(scores[0])

    def _thinned(self, rows: Floats) -> Floats:
        if rows.shape[1] <= MOST_KEPT:
            return rows
        return np.hstack([rows[:, : self._started], rows[:, self._started :: 2]])


def _leaders(x: Floats, scores: Floats) -> Ints:
    """The best few, best first, without the copies of one setting."""
    order = np.argsort(-scores, kind="stable")[: 8 * PARENTS]
    fresh = np.append(True, (x[:, order[1:]] != x[:, order[:-1]]).any(axis=0))
    leaders: Ints = order[fresh][:PARENTS]
    return leaders
