"""A table as it was read: named, typed columns, before any of them has a role in a job."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.errors import InputError
from leanfit.names import find_name, require_name
from leanfit.result import Label
from leanfit.spec.job import JobSpec
from leanfit.spec.messages import Message, Remedy
from leanfit.spec.reading import ReadOptions

Kind = Literal["number", "category", "date", "id", "text", "empty"]
BLANK = "(blank)"
"""The level of the empty cells in a column of ticks."""
_BLOCK_CELLS = 2**14


@dataclass(frozen=True)
class Notation:
    """What the reader decided about how a column is written. A model keeps it, to read new rows alike."""

    decimal: str | None = None
    mixed: bool = False
    """Whether the rest of the file has the other decimal mark."""
    unit: str = ""
    duration: bool = False
    below: float | None = None
    above: float | None = None
    """The values of cells such as `<LOD` and `>ULOQ`, which do not state their limits."""
    code: float | None = None
    """A number such as -999 that means "not measured" in this column."""
    day_first: bool | None = None
    skipped: tuple[int, ...] = ()
    """A checksum of each line that was skipped under the header."""


class OddCell(NamedTuple):
    """A spelling among numbers or dates that is neither."""

    text: str
    cells: int
    read_as: Literal["unread", "low", "high"]


@dataclass(frozen=True, eq=False)
class Column:
    """One column. `values` (rows,) is NaN where a cell is missing.

    With `levels`, a value is the index of its cell's label there. Without, it is the number itself
    or, for a date, seconds since 1970. An `id` column may be of either form.

    `spellings` gives a numeric target's distinct values, in rising order, as its user wrote them.
    `fault` says why the column cannot be used as it stands; the cells at fault are NaN.
    `numbered` says that the source has no header, so that `name` is only the column's place, from 1.
    """

    name: str
    kind: Kind
    values: Floats
    levels: tuple[Label, ...] = ()
    spellings: tuple[Label, ...] = ()
    fault: str | None = None
    numbered: bool = False
    notation: Notation = Notation()
    odd: tuple[OddCell, ...] = ()

    def holding(self, values: Floats) -> "Column":
        """Three times as fast as `replace`, which tells on a wide table."""
        return Column(
            self.name,
            self.kind,
            values,
            self.levels,
            self.spellings,
            self.fault,
            self.numbered,
            self.notation,
            self.odd,
        )


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length. `rows` (rows,) numbers the data rows as their source has them, from 1."""

    columns: tuple[Column, ...]
    rows: Ints
    notes: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    """Where the source has no header, the names of all its columns, those that are empty or were skipped too."""
    read_as: ReadOptions = field(default_factory=ReadOptions)
    """The reading keys as they were used, whether given or guessed."""
    sheets: tuple[str, ...] = ()
    weights: str | None = None
    """The column of row weights, where the file declares one."""
    stubs: tuple[str, ...] = ()
    """The names that the file's first lines would have as columns."""

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def column(self, name: str, field: str | None = None) -> Column:
        """The column of that name; `field` is the spec key that asked for it."""
        try:
            return self.by_name[require_name(name, self.by_name, field)]
        except InputError as error:
            raise InputError(Message(str(error), *self._other_reading(name)), field) from None

    def settle(self, spec: JobSpec) -> JobSpec:
        """The spec with what only the file could tell: its row weights, and which commas in `missing` part a list."""
        lists = {key: getattr(self.read_as, key) or getattr(spec, key) for key in ("missing", "undetected")}
        return spec.filled(weights=self.weights).model_copy(update=lists)

    def _other_reading(self, name: str) -> tuple[str | Remedy, ...]:
        first = self.columns[0].levels if self.columns else ()
        if not self.read_as.transpose and find_name(name, {*self.stubs, *map(str, first)}):
            return " A line has that name: if each sample is a column, use ", Remedy("transpose", True), "."
        if len(self.columns) == 1 and self.read_as.separator:
            return " If the file has more than one column, name what parts them with ", Remedy("separator"), "."
        return ()

    @cached_property
    def digest(self) -> str:
        """A hash of the content: the same for the same table, however its file was saved."""
        digest = hashlib.sha256()
        step = 1 + _BLOCK_CELLS // len(self.rows)
        for columns in (self.columns[start : start + step] for start in range(0, len(self.columns), step)):
            block = np.array([column.values for column in columns]) + 0.0
            block[np.isnan(block)] = np.nan  # equal cells now have equal bits
            for column, values in zip(columns, block, strict=True):
                digest.update(json.dumps([column.name, column.kind, column.levels]).encode())
                digest.update(values)
        return digest.hexdigest()
