"""Scores a search's candidates, each distinct one once, and remembers the best of each size."""

from dataclasses import replace

import numpy as np

from leanfit.arrays import Floats
from leanfit.errors import JobError
from leanfit.evaluation.requests import Candidates, Score, Scores
from leanfit.result import Generation
from leanfit.search.steps import Steps, pause
from leanfit.search.strategy import Context, Pick
from leanfit.stats.metrics import METRICS


def _keys(candidates: Candidates) -> list[bytes]:
    packed = np.concatenate([np.packbits(candidates.masks, axis=1), candidates.settings.copy().view(np.uint8)], axis=1)
    keys: list[bytes] = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel().tolist()
    return keys


def _from_key(like: Candidates, key: bytes) -> Candidates:
    columns = like.masks.shape[1]
    packed, start = np.frombuffer(key, np.uint8), -(-columns // 8)
    masks, settings = np.unpackbits(packed, count=columns).astype(bool), packed[start:].copy().view(np.float64)
    return replace(like, masks=masks[None], settings=settings[None])


class Scorer:
    """For candidates of one family and number of components, on the context's rows and inner folds."""

    def __init__(self, context: Context, fold_mean: bool = False) -> None:
        self._context = context
        self._fold_mean = fold_mean
        self._index: dict[bytes, int] = {}
        self._table = np.empty((0, 0))  # a row for each candidate: loss, complexity, then the folds' losses
        self._best: dict[int, tuple[Candidates, bytes]] = {}
        self._best_loss = np.full(len(context.problem.x) + 1, np.inf)
        self._failure = ""

    @property
    def evaluations(self) -> int:
        return len(self._index)

    @property
    def failures(self) -> int:
        return int(np.isinf(self._table[: self.evaluations, :1]).sum())

    @property
    def lowest(self) -> float:
        return float(self._best_loss.min())

    def score(self, candidates: Candidates) -> Steps[Scores]:
        context, keys = self._context, _keys(candidates)
        if new := {key: position for position, key in enumerate(keys) if key not in self._index}:
            fresh = candidates[np.fromiter(new.values(), np.int64)]
            scores = yield Score(context.rows, fresh, context.split, context.metric, context.seed, self._fold_mean)
            self._remember(list(new), fresh, scores)
        else:
            yield from pause()
        found = self._table.take(list(map(self._index.__getitem__, keys)), axis=0)
        return Scores(found[:, 0], found[:, 2:], found[:, 1])

    def front(self) -> list[Pick]:
        """The best of each size, smallest first. Raises if every candidate so far has failed."""
        if not self._best:
            raise JobError(f"No model could be fitted: {self._failure}.")
        return [Pick(_from_key(*self._best[size]), float(self._best_loss[size])) for size in sorted(self._best)]

    def generation(self, losses: Floats, size: int, complexity: float) -> Generation:
        """The history's entry for a population whose leader has the first loss, that size and complexity."""
        if losses[0] == np.inf:
            self.front()
        sign, finite = METRICS[self._context.metric].sign, losses[losses < np.inf].tolist() or [np.inf]
        return Generation(
            best=sign * float(losses[0]),
            mean=sign * sum(finite) / len(finite),
            size=size,
            complexity=float(complexity),
        )

    def _remember(self, keys: list[bytes], fresh: Candidates, scores: Scores) -> None:
        start, stop = self.evaluations, self.evaluations + len(keys)
        if stop > len(self._table):
            self._table = np.resize(self._table, (2 * stop, 2 + scores.fold_loss.shape[1]))
        rows = self._table[start:stop]
        rows[:, 0], rows[:, 1], rows[:, 2:] = scores.loss, scores.complexity, scores.fold_loss
        self._index.update(zip(keys, range(start, stop), strict=True))
        self._failure = self._failure or scores.failure
        sizes = fresh.masks.sum(axis=1)
        if len(better := (scores.loss < self._best_loss[sizes]).nonzero()[0]):
            like = fresh[[0]]
            for at, size, loss in zip(
                better.tolist(), sizes[better].tolist(), scores.loss[better].tolist(), strict=True
            ):
                if loss < self._best_loss[size]:
                    self._best_loss[size], self._best[size] = loss, (like, keys[at])

    def best_fold(self, pick: Pick) -> Pick:
        """A pick that has been scored, marked to ship the model of the fold in which it did best."""
        [key] = _keys(pick.candidate)
        return replace(pick, fold=int(self._table[self._index[key], 2:].argmin()))
