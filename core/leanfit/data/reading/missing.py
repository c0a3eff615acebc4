"""Which cells are missing: those that the user names, and those that only look like labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from leanfit.arrays import Ints
from leanfit.data.reading.numbers import NO_LABEL, parse_number
from leanfit.result import Label

NO_CODES = "none"
"""As an entry of `missing`: every number in the target is real, however much it looks like a code."""
_YES_OR_NO = {"yes", "no", "y", "n", "true", "false", "t", "f", "pass", "fail", "positive", "negative"}
MAYBE_LABELS = ("NA", "N/A", "na", "n/a", "null", "NULL", "Null")


@dataclass(frozen=True)
class Missing:
    """The `missing` key. A word matches in any case, and a number however it is written."""

    words: frozenset[str]
    numbers: frozenset[float]
    decimal: str

    @classmethod
    def of(cls, entries: Sequence[str], decimal: str) -> Self:
        codes: list[str] = []
        for entry in set(entries) - {NO_CODES}:
            one_number = decimal == "," and parse_number(entry, decimal) is not None
            codes += [entry.replace(",", ".")] if one_number else [entry, *entry.split(",")]
        numbers = {parse_number(code) for code in codes if "," not in code}
        words = frozenset(code.strip().casefold() for code in codes)
        return cls(words, frozenset(number for number in numbers if number is not None), decimal)

    def blank_out(self, cells: list[Any]) -> list[Any]:
        """The cells, with None for those that are blank, NaN or named."""
        cells = [None if cell == "" or cell != cell else cell for cell in cells]
        return [None if self._names(cell) else cell for cell in cells] if self.words else cells

    def _names(self, cell: Any) -> bool:
        if cell is None or str(cell).casefold() in self.words:
            return True
        number = parse_number(cell, self.decimal) if isinstance(cell, str) else cell
        return not isinstance(cell, bool) and number in self.numbers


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
