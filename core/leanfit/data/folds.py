"""The one splitter, for inner and outer folds. It splits units: a row, a group, or copies of a row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leanfit.arrays import Ints
from leanfit.data.problem import Problem
from leanfit.errors import InputError
from leanfit.spec.job import NONE
from leanfit.spec.messages import Message, Remedy
from leanfit.spec.schemes import LEAVE_ONE_OUT, Split

FIRST_WINDOW = 1 / 3
"""The share of the rows, earliest first, that folds in time only ever train on."""


class Folds(NamedTuple):
    """Folds over some rows, by position among those rows.

    Fold `f` is block `f % blocks` of repetition `f // blocks`. It is tested on the *slots*
    `test_rows[test_starts[f]:test_starts[f + 1]]`. It trains on every other block or, if `forward`, on the
    earlier ones (the first window is block -1).
    """

    block_of: Ints
    """(repetitions, rows)"""
    blocks: int
    forward: bool
    test_rows: Ints
    test_starts: Ints

    @property
    def total(self) -> int:
        return len(self.test_starts) - 1

    def train(self, fold: int) -> Ints:
        block_of, block = self.block_of[fold // self.blocks], fold % self.blocks
        return np.flatnonzero(block_of < block if self.forward else block_of != block)

    def test(self, fold: int) -> Ints:
        return self.test_rows[self.test_starts[fold] : self.test_starts[fold + 1]]


@dataclass(frozen=True)
class TrainingRows:
    """The recipe of a set of training rows: the training side of each (split, fold) in turn.

    With `most`, a fixed random sample of about that many of them.
    """

    path: tuple[tuple[Split, int], ...] = ()
    most: int | None = None

    def within(self, split: Split, fold: int) -> "TrainingRows":
        return TrainingRows((*self.path, (split, fold)), self.most)

    def at_most(self, most: int | None) -> "TrainingRows":
        return TrainingRows(self.path, most)


def locate(
    problem: Problem, rows: TrainingRows, known: Callable[[TrainingRows, Split], Folds] | None = None
) -> tuple[Ints, Ints]:
    """The training rows, and the rows to predict: the last fold's test side or, with no path, every row.

    `known` gives the folds along the path, where the caller keeps them.
    """
    train = test = np.arange(len(problem.y))
    for depth, (split, fold) in enumerate(rows.path):
        folds = known(TrainingRows(rows.path[:depth]), split) if known else make_folds(problem, train, split)
        train, test = train[folds.train(fold)], train[folds.test(fold)]
    if rows.most is not None and len(train) > rows.most:
        train = train[_sample(problem, train, rows.most)]
    return train, test


def make_folds(problem: Problem, rows: Ints, split: Split) -> Folds:
    """Folds over `rows`. Where they hold fewer units or times than the split has folds, there are fewer folds."""
    units = _renumbered(problem.units[rows])
    if problem.shared_blocks is not None and split == problem.shared_split and len(rows) == len(problem.y):
        return folds_from(problem.shared_blocks, None if problem.times is None else units)
    if problem.times is not None:
        return folds_from(_windows(problem.times[rows], split.folds)[None], units)
    if problem.given is not None and np.ptp(problem.given[rows]):
        units = np.unique(problem.given[rows], return_inverse=True)[1]
    count = int(units.max()) + 1
    if count < 2:
        cause = "Too few rows or groups are left to split again."
        raise InputError(Message(f"{cause} Use more of them, or ", Remedy("outer", NONE), "."), "outer")
    blocks = count if split.folds == LEAVE_ONE_OUT else min(split.folds, count)
    strata, sizes = _strata(problem, rows, units), np.bincount(units)
    random = np.random.default_rng(split.seed)
    block_of, dealt = np.empty((split.repetitions, len(rows)), np.int64), np.empty(count, np.int64)
    for again, repetition in enumerate(block_of):
        # Dealing in turn, class by class and large units first, evens out both classes and sizes. Later repetitions
        # blur the sizes, or groups that all differ in size would be dealt the same way each time.
        luck = random.random(count)
        order = luck.argsort()  # several times as fast as making it a key of the stable sort
        order = order[np.lexsort(((-sizes * (2 - luck if again else 1))[order], strata[order]))]
        dealt[order] = np.arange(count) % blocks
        repetition[:] = dealt[units]
    return folds_from(block_of)


def folds_from(block_of: Ints, forward_units: Ints | None = None) -> Folds:
    """The folds of these blocks (repetitions, rows). With each row's unit, the blocks are windows in time."""
    if forward_units is not None:
        return _forward_folds(block_of[0], forward_units)
    blocks = int(block_of.max()) + 1
    counts = np.concatenate([np.bincount(repetition) for repetition in block_of])
    test_rows = block_of.astype(np.min_scalar_type(blocks)).argsort(axis=1, kind="stable").ravel()  # a radix sort
    return Folds(block_of, blocks, False, test_rows, np.concatenate([[0], np.cumsum(counts)]))


def _renumbered(codes: Ints) -> Ints:
    """From 0, in the same order and with no gaps."""
    places: Ints = np.cumsum(np.bincount(codes) > 0) - 1
    return places[codes]


def _strata(problem: Problem, rows: Ints, units: Ints) -> Ints:
    """Each unit's commonest stratum."""
    of_row = problem.task.strata(problem.y[rows])
    width = of_row.max() + 1
    counts = np.bincount(units * width + of_row, minlength=(units.max() + 1) * width)
    strata: Ints = counts.reshape(-1, width).argmax(axis=1)
    return strata


def _windows(times: Ints, count: int) -> Ints:
    ordered, distinct = np.sort(times), np.unique(times)
    shares = FIRST_WINDOW + (1 - FIRST_WINDOW) * np.arange(count) / count
    cuts = ordered[(shares * len(times)).astype(np.int64)]
    # The first window keeps its whole share whatever the ties, and two times so that it can be split again.
    past_share = np.searchsorted(distinct, ordered[int(FIRST_WINDOW * len(times)) - 1], side="right")
    first = min(max(past_share, 2), len(distinct) - 1)
    cuts = np.unique(np.maximum(cuts, distinct[first])) if first else cuts[:0]
    return np.searchsorted(cuts, times, side="right") - 1


def _forward_folds(block_of: Ints, units: Ints) -> Folds:
    """Expanding windows. A row is not tested if its unit has already been seen in an earlier window."""
    first_seen = np.full(units.max() + 1, block_of.max() + 1)
    np.minimum.at(first_seen, units, block_of)
    tested = np.flatnonzero((block_of >= 0) & (first_seen[units] == block_of))
    if not len(tested):
        cause = "There are too few distinct times, or every group is there from the start."
        remedies = Remedy("time", NONE), " or ", Remedy("groups", NONE)
        raise InputError(Message(f"No later rows are left to test on. {cause} Use ", *remedies, "."), "time")
    used, counts = np.unique(block_of[tested], return_counts=True)
    block_of = np.searchsorted(used, block_of, side="right") - 1
    test_rows = tested[np.argsort(block_of[tested], kind="stable")]
    return Folds(block_of[None], len(used), True, test_rows, np.concatenate([[0], np.cumsum(counts)]))


def _sample(problem: Problem, rows: Ints, most: int) -> Ints:
    """Positions of about `most` rows, the same share of each stratum but never none of it."""
    random = np.random.default_rng(0)
    strata = problem.task.strata(problem.y[rows])
    chosen = [
        random.permutation(members)[: max(len(members) * most // len(rows), 5)]
        for members in (np.flatnonzero(strata == stratum) for stratum in np.unique(strata))
    ]
    sample, units = np.sort(np.concatenate(chosen)), problem.units[rows]
    if not np.ptp(units[sample]):  # one group dwarfs the others, and folds need two
        return np.union1d(sample, np.unique(units, return_index=True)[1])
    return sample
