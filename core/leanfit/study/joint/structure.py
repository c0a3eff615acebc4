"""What several targets share of their rows: which are related, and the outer folds.

A row that one target's fold tests must train no target in that fold, as the targets choose their columns together.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leanfit.arrays import Bools, Ints
from leanfit.data.dataset import time_ranks
from leanfit.data.folds import folds_from, make_folds
from leanfit.data.problem import Dataset, Problem
from leanfit.data.related.finding import Related
from leanfit.data.related.scores import firsts, renumbered
from leanfit.data.roles import link_sets
from leanfit.data.units import FEWEST_GROUPS
from leanfit.errors import InputError
from leanfit.spec.job import NONE
from leanfit.spec.messages import Message, Remedy
from leanfit.spec.schemes import Split
from leanfit.study.finished import REPETITION
from leanfit.table import Column, Table
from leanfit.tasks.target import stored_task

MOST_STRATA = 64


@dataclass(frozen=True, eq=False)
class SharedRows:
    """The rows that have an outcome of any target."""

    numbers: Ints
    """(rows,): each one's number in the source, ascending."""
    units: Ints
    times: Ints | None
    grouped: Dataset
    timed: Dataset
    """The targets whose groups and whose order in time describe the job's."""

    @classmethod
    def of(cls, table: Table, datasets: Sequence[Dataset]) -> "SharedRows":
        """Rows that are related for one target are so for all."""
        datasets = sorted(datasets, key=lambda each: (-len(each.rows), each.spec.target))
        numbers = np.unique(np.concatenate([each.rows for each in datasets]))
        in_table = np.isin(table.rows, numbers)
        grouped = min(datasets, key=lambda each: each.problem.units.max() if each.related.grouping else np.inf)
        timed = next((each for each in datasets if each.problem.times is not None), datasets[0])
        pairs = [_pairs(numbers.searchsorted(each.rows), each.problem.units) for each in datasets]
        for name in {each.spec.groups for each in datasets} - {None, NONE}:
            labels = table.by_name[str(name)].values[in_table]
            known = np.flatnonzero(~np.isnan(labels))
            pairs.append(_pairs(known, renumbered(labels[known])))
        units = link_sets(len(numbers), np.concatenate(pairs).tolist())
        for each in datasets:
            if len(np.unique(units[numbers.searchsorted(each.rows)])) < FEWEST_GROUPS:
                cause = (
                    "The targets' rows are related in different ways, which together leave too few groups to test on."
                )
                raise InputError(Message(f"{cause} Name the one that matters in ", Remedy("groups"), "."), "groups")
        times = None
        if timed.problem.times is not None:
            clock = table.by_name.get(timed.spec.time) if timed.spec.time not in (None, NONE) else None
            times = _extended(timed.problem.times, numbers.searchsorted(timed.rows), _readings(clock, in_table))
        return cls(numbers, units, times, grouped, timed)

    def imposed_on(self, dataset: Dataset, found: Sequence[Related]) -> Dataset:
        own = self.numbers.searchsorted(dataset.rows)
        units, times = renumbered(self.units[own]), None if self.times is None else renumbered(self.times[own])
        grouping, drift = self.grouped.related.grouping, self.timed.related.drift
        notes = list(dict.fromkeys(note for related in found for note in related.notes))
        related = Related(
            grouping and replace(grouping, groups=units),
            replace(drift, times=times) if drift and times is not None else None,
            list(dict.fromkeys(name for related in found for name in related.left_out)),
            notes,
        )
        return replace(
            dataset,
            problem=replace(dataset.problem, units=units, times=times),
            spec=dataset.spec.model_copy(update={"groups": self.grouped.spec.groups, "time": self.timed.spec.time}),
            related=related,
            notes=tuple(dict.fromkeys((*dataset.notes, *notes))),
        )

    def blocks(self, datasets: Sequence[Dataset], split: Split) -> Ints:
        """(repetitions, rows). They even out each target's classes, and the rows that lack its outcome."""
        rows = len(self.numbers)
        by_target = []
        for dataset in sorted(datasets, key=lambda each: each.spec.target):
            by_target.append(own := np.full(rows, -1))
            own[self.numbers.searchsorted(dataset.rows)] = dataset.problem.task.strata(dataset.problem.y)
        strata = np.zeros(rows, np.int64)
        for own in sorted(map(renumbered, by_target), key=lambda codes: np.bincount(codes).min()):
            finer = renumbered(strata * (own.max() + 1) + own)
            strata = finer if finer.max() < MOST_STRATA or not strata.any() else strata
        task, nothing = stored_task(None, range(strata.max() + 1)), np.empty((0, rows))
        every = Problem(
            nothing, np.empty(0, bool), strata.astype(np.float64), task, np.ones(rows), self.units, self.times
        )
        return make_folds(every, np.arange(rows), split).block_of


def own_blocks(problem: Problem, blocks: Ints, inner: Split) -> tuple[Ints, list[int]]:
    """The shared `blocks` of one target's rows, numbered without gaps, and which shared fold each of its own is.

    It has no fold where it has no row to test or, in time, too few earlier ones to search on.
    """
    if problem.times is None:
        return _without_gaps(blocks)
    windows = blocks[0]
    for first in np.unique(windows[windows >= 0]):
        try:
            if (earlier := np.flatnonzero(windows < first)).size:
                make_folds(problem, earlier, inner)
                break
        except InputError:
            pass
        windows = np.where(windows == first, -1, windows)
    folds = folds_from(windows[None], problem.units)
    return folds.block_of, windows[folds.test_rows[folds.test_starts[:-1]]].tolist()


def _without_gaps(blocks: Ints) -> tuple[Ints, list[int]]:
    used = [np.unique(repetition) for repetition in blocks]
    if len({len(each) for each in used}) > 1 or len(used[0]) < 2:
        cause = "Too few rows have this outcome to fill the folds that the targets share."
        raise InputError(Message(f"{cause} Use fewer in ", Remedy("outer"), ", or give it a job of its own."), "outer")
    return np.array([renumbered(repetition) for repetition in blocks]), [
        fold for again, each in enumerate(used) for fold in (again * REPETITION + each).tolist()
    ]


def _pairs(rows: Ints, codes: Ints) -> Ints:
    """(pairs, 2): each row that is not the first of its code, with that first one."""
    pairs: Ints = np.stack([rows[firsts(codes)[codes]], rows], axis=1)
    return pairs.compress(pairs[:, 0] != pairs[:, 1], axis=0)


def _readings(clock: Column | None, in_table: Bools) -> Ints:
    """Ranks on the clock, or else in the order of the rows."""
    return np.arange(in_table.sum()) if clock is None else time_ranks(clock.holding(clock.values[in_table]))


def _extended(times: Ints, rows: Ints, readings: Ints) -> Ints:
    """The `times` of some rows, carried over to all by their `readings`, which may run the other way."""
    if len(rows) == len(readings):
        return times
    backwards = np.corrcoef(times, readings[rows])[0, 1] < 0
    return renumbered(-readings if backwards else readings)
