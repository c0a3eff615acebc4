"""A job's data: the numbers that workers need, and the names that only the result needs."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data.leaks import Suspects
from leanfit.data.related.finding import Related
from leanfit.data.spectra import Spectra
from leanfit.result import Label
from leanfit.spec.job import JobSpec
from leanfit.spec.schemes import Split
from leanfit.table import Column
from leanfit.tasks.base import Task
from leanfit.tasks.events import EventCoding

Heading = tuple[str, Sequence[Label]]
"""A column's name, and its levels if it is a category."""


@dataclass(frozen=True, eq=False)
class Problem:
    """The usable columns and the target, with nothing learnt from them yet."""

    x: Floats
    """(columns, rows), C order: numbers, or level codes where `categorical`; NaN where missing."""
    categorical: Bools
    """(columns,)"""
    y: Floats
    """(rows,): the target in its own units, or class codes."""
    task: Task
    weights: Floats
    """(rows,): above zero, with mean 1."""
    units: Ints
    """(rows,): codes from 0. Rows of one unit (a group, or copies) are never on both sides of a split."""
    times: Ints | None = None
    """(rows,): the rank of each row's time, equal for equal times."""
    log: bool = False
    """Whether models are fitted to the target's logarithm."""
    given: Ints | None = None
    """(rows,): the user's own fold of each row, which splits keep whole."""
    rebalance: float = 0.0
    """The predicted class is the one with the highest probability over its share of the rows to this power."""
    shape_tails: bool = False
    """Whether long-tailed numbers may become logarithms or get wide fences; see `tails.py`."""
    spectra: Spectra = ()
    spectral_steps: tuple[str, ...] = ()
    """What the spec says to do to the spectra, for every model."""
    shared_split: Split | None = None
    shared_blocks: Ints | None = None
    """(repetitions, rows): each row's block when all are split by `shared_split`, as several targets' rows are."""
    headings: tuple[Heading, ...] = ()
    """Of each column, where the model is a pipeline that takes them by name."""

    def guess(self) -> Floats:
        """(outputs,): the prediction that uses no column."""
        return self.task.outputs_for(np.average(self.task.ideal(self.y), axis=0, weights=self.weights))

    def class_weights(self, y: Floats, weights: Floats) -> Floats | None:
        """What each class's probability is multiplied by in deciding, given some rows; None if all count alike."""
        if not self.rebalance:
            return None
        shares = np.bincount(self.task.strata(y), weights, self.task.outputs) / weights.sum()
        return 1 / np.where(shares > 0, shares**self.rebalance, np.inf)

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(repr(self.x.shape).encode())
        for field in fields(self):
            value = getattr(self, field.name)
            digest.update(np.ascontiguousarray(value).data if isinstance(value, np.ndarray) else repr(value).encode())
        return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table with each column's role settled."""

    problem: Problem
    spec: JobSpec
    """The spec with `task`, `positive`, `groups` and `time` filled in; the last two are "none" if unused, and
    None where they were found but no column names them."""
    columns: tuple[Column, ...]
    """The usable columns in the order of `problem.x`, holding the rows that the job uses."""
    classes: tuple[Label, ...]
    """The label of each class code; empty for regression."""
    rows: Ints
    """(rows,): each row's number in the source."""
    keep: Bools
    """(columns,): always chosen."""
    together: Ints
    """(columns,): codes from 0, in order of first appearance; columns that share one are chosen all or none."""
    costs: Floats
    """(columns,)"""
    table_hash: str
    related: Related
    suspects: Suspects
    notes: tuple[str, ...] = ()
    last_number: str | None = None
    """Where the table has no header, the last column that a new table must have."""
    width: int | None = None
    """Where the table has no header, how many columns it has."""
    event: EventCoding | None = None

    def names(self, mask: Bools) -> list[str]:
        return [self.columns[index].name for index in np.flatnonzero(mask)]
