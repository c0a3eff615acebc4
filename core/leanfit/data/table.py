"""A table as it was read: named, typed columns, before any of them has a role in a job."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.names import require_name
from leanfit.result import Label

Kind = Literal["number", "category", "date", "id", "text", "empty"]
_BLOCK_CELLS = 2**14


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

    def holding(self, values: Floats) -> "Column":
        """Three times as fast as `replace`, which tells on a wide table."""
        return Column(self.name, self.kind, values, self.levels, self.spellings, self.fault, self.numbered)


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length. `rows` (rows,) numbers the data rows as their source has them, from 1."""

    columns: tuple[Column, ...]
    rows: Ints
    notes: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    """Where the source has no header, the names of all its columns, those that are empty or were skipped too."""

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def column(self, name: str, field: str | None = None) -> Column:
        """The column of that name; `field` is the spec key that asked for it."""
        return self.by_name[require_name(name, self.by_name, field)]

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
