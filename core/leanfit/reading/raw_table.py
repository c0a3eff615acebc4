"""What every format is asked for, and what it gives: named columns of cells that have no kind yet."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from leanfit.arrays import Ints
from leanfit.errors import InputError
from leanfit.names import expand_names, find_name, target_names
from leanfit.spec.reading import ReadOptions
from leanfit.spec.targets import entries_of
from leanfit.table import Column


@dataclass(frozen=True)
class Coded:
    """A column as its distinct cells, and for each row (rows,) the index of its cell among them."""

    distinct: list[Any]
    codes: Ints

    @classmethod
    def of(cls, cells: "Cells") -> "Coded":
        if isinstance(cells, Coded):
            return cells
        if isinstance(cells, np.ndarray):
            distinct, codes = np.unique(cells, return_inverse=True)
            # In nanoseconds, `tolist` would give plain integers.
            kind = cells.dtype.kind
            return cls((distinct.astype(f"{kind}8[us]") if kind in "Mm" else distinct).tolist(), codes)
        places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
        return cls(list(places), np.fromiter(map(places.__getitem__, cells), np.int64, len(cells)))

    @property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.distinct))


# An array holds numbers, with NaN for a missing one, or datetime64 or timedelta64 values.
Cells = NDArray[Any] | Sequence[Any] | Coded
Origin = Literal["text", "sheet", "frame", "array"]


@dataclass(frozen=True)
class RawTable:
    """`cells` lacks the columns that were not asked for. `declared` are categories by the source's word.

    `decimal` is the mark that the file shows, if any. `keys` are the reading keys as used. See `Table` for the rest.
    """

    names: Sequence[str]
    cells: Mapping[str, Cells]
    rows: Ints
    origin: Origin
    notes: tuple[str, ...] = ()
    unnamed: frozenset[str] = frozenset()
    declared: frozenset[str] = frozenset()
    decimal: str | None = None
    keys: Mapping[str, Any] = field(default_factory=dict)
    skipped: tuple[int, ...] = ()
    stubs: tuple[str, ...] = ()
    sheets: tuple[str, ...] = ()
    weights: str | None = None


@dataclass(frozen=True)
class ReadRequest:
    """The arguments of `read_table`."""

    options: ReadOptions
    target: str | None
    like: Mapping[str, Column]
    only: frozenset[str] | None

    @property
    def expected(self) -> set[str]:
        """The names that the caller expects to find."""
        return {*self.like, *(self.only or ()), *self._typed_targets}

    @property
    def _typed_targets(self) -> list[str]:
        entries = entries_of(self.target) if self.target else ()
        return [*entries, *(part.strip() for entry in entries for part in entry.split(",") if "," in entry)]

    def is_met_by(self, names: Collection[str]) -> bool:
        has_target = self.target is None or bool(self.targets(names))
        return has_target and all(find_name(name, names) for name in (*self.like, *(self.only or ())))

    def targets(self, names: Collection[str]) -> set[str]:
        """A mistake in them is an error only once a job is planned."""
        try:
            return set() if self.target is None else set(target_names(self.target, names)).intersection(names)
        except InputError:
            return set()

    def respell(self, names: Sequence[str]) -> list[str]:
        """The names, with the caller's spelling for those that differ from it in case or spacing."""
        present = set(names)
        asked = {*self.like, *(self.only or ())}
        spelt = {find_name(name, present): name for name in sorted(asked - present)}
        return [name if name in asked else spelt.get(name, name) for name in names]

    def wants(self, name: str) -> bool:
        return self.only is None or name in self.only

    def is_number(self, name: str) -> bool:
        known = self.like.get(name)
        return known is not None and known.kind == "number" and not known.levels and not known.notation.duration

    def named(self, key: Literal["categorical", "numeric"], names: Sequence[str]) -> set[str]:
        """A new file may lack what the key named, and `like` has the kinds anyway."""
        entries = getattr(self.options, key)
        return set(expand_names(entries, names, key)) if entries and not self.like else set()

    def decimal(self, shown: str | None, name: str | None = None) -> str:
        """The mark of a column that proves none itself, in a file that has `shown` one or not."""
        trained = self.like[name].notation if name and name in self.like else None
        kept = trained.decimal if trained and (trained.mixed or not shown) else None
        return self.options.decimal or kept or shown or "."

    def labelled(self, names: Sequence[str]) -> set[str]:
        """The columns whose spelling matters, so that they must not be parsed as numbers early."""
        spelt = self.named("categorical", names)
        spelt.update(name for name, known in self.like.items() if known.levels or known.kind == "text")
        return spelt | self.targets(names)


def distinct_names(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The names with `(2)`, `(3)`... after repeats, and a note if there were any."""
    taken = set(names)
    if len(taken) == len(names):
        return list(names), []
    seen: dict[str, int] = {}
    result = []
    for name in names:
        new = name
        while name in seen and new in taken:
            seen[name] += 1
            new = f"{name} ({seen[name]})"
        seen.setdefault(name, 1)
        taken.add(new)
        result.append(new)
    old, new = next(pair for pair in zip(names, result, strict=True) if pair[0] != pair[1])
    return result, [f'Columns that share a name are numbered: the second "{old}" is "{new}".']
