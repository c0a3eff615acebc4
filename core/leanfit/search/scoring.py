"""Scores a search's candidates, each distinct one once, and remembers the best of each size."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from leanfit.arrays import Floats
from leanfit.errors import JobError
from leanfit.evaluation.requests import Candidates, Score, Scores
from leanfit.result import Generation
from leanfit.search.base import BEST, Context, Proposal, SearchResult
from leanfit.search.steps import Steps, pause
from leanfit.stats.metrics import METRICS


def _keys(candidates: Candidates) -> list[bytes]:
    packed = np.concatenate([np.packbits(candidates.masks, axis=1), candidates.settings.copy().view(np.uint8)], axis=1)
    keys: list[bytes] = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel().tolist()
    return keys


def _from_keys(like: Candidates, keys: list[bytes]) -> Candidates:
    columns = like.masks.shape[1]
    packed, start = np.frombuffer(b"".join(keys), np.uint8).reshape(len(keys), -1), -(-columns // 8)
    masks, settings = np.unpackbits(packed, axis=1, count=columns).view(bool), packed[:, start:].copy().view(np.float64)
    return replace(like, masks=masks, settings=settings)


class Scorer:
    """For candidates of one family and preprocessing, on the context's rows and inner folds."""

    def __init__(self, context: Context, fold_mean: bool = False, by_evidence: bool = False) -> None:
        self._context = context
        self._way = fold_mean, by_evidence
        self._index: dict[bytes, int] = {}
        self._table = np.empty((0, 3))  # a row for each candidate: loss, complexity, size, then the folds' losses
        self._latest: Candidates | None = None
        self._failure = ""
        self.history: list[Generation] = []

    @property
    def evaluations(self) -> int:
        return len(self._index)

    @property
    def failures(self) -> int:
        return int(np.isinf(self._table[: self.evaluations, 0]).sum())

    @property
    def lowest(self) -> float:
        return float(self._table[: self.evaluations, 0].min(initial=np.inf))

    def score(self, candidates: Candidates) -> Steps[Scores]:
        context, keys = self._context, _keys(candidates)
        if new := {key: position for position, key in enumerate(keys) if key not in self._index}:
            fresh = candidates if len(new) == len(keys) else candidates[np.fromiter(new.values(), np.int64)]
            request = Score(context.rows, fresh, context.split, context.metric, context.seed, *self._way)
            scores: Scores = yield request
            self._remember(new, fresh, scores)
            if fresh is candidates:
                return scores
        else:
            yield from pause()
        found = self._table.take(np.fromiter(map(self._index.__getitem__, keys), np.int64), axis=0)
        return Scores(found[:, 0], found[:, 3:], found[:, 1])

    def front(self) -> list[Proposal]:
        """The best of each size, smallest first. Raises if every candidate so far has failed."""
        loss, _, sizes = self._table[: self.evaluations, :3].T
        order = np.lexsort((loss, sizes))
        best = order[(np.diff(sizes[order], prepend=-1) > 0) & (loss[order] < np.inf)].tolist()
        if not (best and self._latest):
            name = (self._latest or self._context).family.name
            raise JobError(f'No model could be fitted. "{name}" failed with {self._failure.rstrip(".")}.')
        keys = list(self._index)
        found = _from_keys(self._latest, [keys[at] for at in best])
        return [Proposal(found[place : place + 1], float(loss[at])) for place, at in enumerate(best)]

    def record(self, losses: Floats, size: int, complexity: float) -> float:
        """Add a generation whose leader has the first loss, that size and complexity. Returns the leader's score."""
        if losses[0] == np.inf:
            self.front()
        sign, finite = METRICS[self._context.metric].sign, losses[losses < np.inf].tolist() or [np.inf]
        best, mean = sign * float(losses[0]), sign * sum(finite) / len(finite)
        self.history.append(Generation(best=best, mean=mean, size=size, complexity=float(complexity)))
        return best

    def result(self, best: Proposal, population: tuple[Candidates, Floats] | None = None) -> SearchResult:
        return SearchResult({BEST: best}, self.history, self.evaluations, self.failures, self.front(), population)

    def _remember(self, keys: Collection[bytes], fresh: Candidates, scores: Scores) -> None:
        start = self.evaluations
        stop = start + len(keys)
        if stop > len(self._table):
            self._table = np.resize(self._table, (2 * stop, 3 + scores.fold_loss.shape[1]))
        rows = self._table[start:stop]
        rows[:, 0], rows[:, 1], rows[:, 3:] = scores.loss, scores.complexity, scores.fold_loss
        rows[:, 2] = fresh.masks.sum(axis=1)
        self._index.update(zip(keys, range(start, stop), strict=True))
        self._latest, self._failure = fresh, self._failure or scores.failure

    def best_fold(self, proposal: Proposal) -> Proposal:
        """A proposal that has been scored, marked to ship the model of the fold in which it did best."""
        [key] = _keys(proposal.candidate)
        return replace(proposal, fold=int(self._table[self._index[key], 3:].argmin()))
