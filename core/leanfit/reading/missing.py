"""Which cells are missing: those that the user names, and those that only look like labels."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from leanfit.arrays import Ints
from leanfit.reading.numbers import NO_LABEL, number_of, parse_number
from leanfit.reading.raw_table import Cells, Coded
from leanfit.result import Label

NO_CODES = "none"
"""As an entry of `missing`: every number is real, however much it looks like a code."""
_YES_OR_NO = {"yes", "no", "y", "n", "true", "false", "t", "f", "pass", "fail", "positive", "negative"}
MAYBE_LABELS = ("NA", "N/A", "na", "n/a", "null", "NULL", "Null")


@dataclass(frozen=True)
class Spellings:
    """The key `missing` or `undetected`. A word matches in any case, and a number however it is written.

    `entries` would give the same spellings with any other table.
    """

    entries: tuple[str, ...]
    words: frozenset[str]
    numbers: frozenset[float]
    decimal: str

    @classmethod
    def of(cls, entries: Sequence[str], decimal: str, columns: Iterable[Cells] = ()) -> Self:
        """An entry may be a list, but one that is a cell of the `columns` is never split."""
        codes, settled = [], []
        for entry in entries:
            parts = [entry] if "," in entry and _is_cell(entry, columns) else _split(entry, decimal)
            codes += parts if entry != NO_CODES else []
            settled += [entry] if parts == _split(entry, ".") else [f'"{part}"' for part in parts]
        numbers = {parse_number(code, decimal) for code in codes}
        words = frozenset(code.strip().casefold() for code in codes)
        return cls(tuple(settled), words, frozenset(number for number in numbers if number is not None), decimal)

    def blank_out(self, cells: list[Any]) -> list[Any]:
        """The cells, with None for those that are blank, NaN or named."""
        cells = [None if cell == "" or cell != cell else cell for cell in cells]
        return [None if self.names(cell) else cell for cell in cells] if self.words else cells

    def names(self, cell: Any) -> bool:
        if cell is None or str(cell).casefold() in self.words:
            return cell is not None
        return not isinstance(cell, bool) and bool(self.numbers) and number_of(cell, self.decimal) in self.numbers


def _is_cell(entry: str, columns: Iterable[Cells]) -> bool:
    texts = (Coded.of(column).distinct for column in columns if not isinstance(column, np.ndarray))
    return any(entry.strip().casefold() == str(cell).strip().casefold() for cells in texts for cell in cells)


def _split(entry: str, decimal: str) -> list[str]:
    """A comma between digits parts two entries only where both are numbers, and it cannot be the decimal mark."""
    if len(entry) > 2 and entry[0] == entry[-1] == '"' and entry.count('"') == 2:
        return [entry[1:-1]]
    parts: list[str] = []
    for run in re.split(r"(?<!\d),|,(?!\d)", entry):
        listed = all(parse_number(part) is not None for part in run.split(","))
        parts += run.split(",") if listed and (decimal == "." or parse_number(run, decimal) is None) else [run]
    return parts


def blank_labels(
    cells: list[Any], counts: Ints, known: Sequence[Label], is_target: bool
) -> tuple[list[Any], str | None]:
    """Labels with None for the usual spellings of missing, and one such spelling that is kept as a label.

    `NA` is a label beside codes such as `EU`, and where it is one of a target's main classes.
    """
    suspect = NO_LABEL.intersection(cells)
    if not suspect:
        return cells, None
    others = {str(cell) for cell in cells if cell is not None and cell not in suspect}
    kept = suspect.intersection(known)
    if not known:
        if "+" in others:
            kept |= {"-", "--"}
        codes = all(len(other) in (2, 3, 4, 5) and other.isalpha() and other.isupper() for other in others)
        answers = len(others) > 1 and all(other.casefold() in _YES_OR_NO for other in others)
        for cell in suspect.intersection(MAYBE_LABELS) if others and not answers else ():
            share = counts[cells.index(cell)] / counts.sum()
            as_code = cell == "NA" and codes and any(len(other) == 2 for other in others) and share >= 0.05
            if as_code or (is_target and (share >= 0.2 or len(others) == 1)):
                kept |= {cell}
    doubtful = min(kept.intersection(MAYBE_LABELS), default=None)
    return [None if cell in suspect and cell not in kept else cell for cell in cells], doubtful
