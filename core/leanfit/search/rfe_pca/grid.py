"""Grid search, plain or by successive halving (Jamieson and Talwalkar 2016)."""

from collections.abc import Sequence

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.folds import TrainingRows, locate
from leanfit.evaluation.requests import Candidates, Score
from leanfit.search.base import Context, Proposal
from leanfit.search.steps import Steps, ask, side_by_side

FACTOR = 3
FEWEST_ROWS = 30


class GridSearch:
    """Single candidates of one family, in the order in which they win ties."""

    def __init__(self, context: Context, points: Sequence[Candidates]) -> None:
        self._context = context
        self._points = points
        self.evaluations = 0
        self.failures = 0

    def best(self, halving: bool) -> Steps[Proposal]:
        """With halving, the best third go on to three times the rows. The last round has all of them."""
        context, alive = self._context, np.arange(len(self._points))
        for most in self._samples() if halving else ():
            losses = yield from self._score(alive, context.rows.at_most(most))
            alive = np.sort(alive[np.argsort(losses, kind="stable")[: -(-len(alive) // FACTOR)]])
        losses = yield from self._score(alive, context.rows)
        return Proposal(self._points[alive[losses.argmin()]], float(losses.min()))

    def _samples(self) -> list[int]:
        """The rows of each round before the last."""
        context = self._context
        rows = len(locate(context.problem, context.rows)[0])
        fewest = max(FEWEST_ROWS, 2 * context.split.folds * context.problem.task.classes)
        shrinks = (FACTOR**power for power in range(12, 0, -1))
        return [rows // shrink for shrink in shrinks if shrink < len(self._points) and rows // shrink >= fewest]

    def _score(self, alive: Ints, rows: TrainingRows) -> Steps[Floats]:
        context = self._context
        requests = [Score(rows, self._points[at], context.split, context.metric, context.seed) for at in alive.tolist()]
        losses = np.concatenate([scores.loss for scores in (yield from side_by_side(list(map(ask, requests))))])
        self.evaluations += len(losses)
        self.failures += int(np.isinf(losses).sum())
        return losses
