"""A weighted sum of a model's inputs, written in the user's own columns: for people, and for a spreadsheet."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Floats
from leanfit.data.coding import NUMBER, Coding
from leanfit.data.reading.dates import DAY, SERIAL_OF_EPOCH
from leanfit.data.reading.labels import label_key, text_of
from leanfit.prediction.card import NeededColumn
from leanfit.result import Label


def exact(value: float) -> str:
    """All the digits that a spreadsheet keeps."""
    return f"{value:.15g}"


def literal(label: Label) -> str:
    """A label as a spreadsheet constant."""
    return '"' + label.replace('"', '""') + '"' if isinstance(label, str) else str(label).upper()


def readable(name: Label) -> str:
    return str(name) if re.fullmatch(r"[^\W\d]\w*", str(name)) else f'"{name}"'


@dataclass(frozen=True, eq=False)
class Terms:
    """`weights` (inputs,) are on the coded inputs. `cells` holds the address of each column."""

    columns: Sequence[NeededColumn]
    coding: Coding
    cells: Sequence[str]
    missing: Sequence[float]
    """The numbers that stand for a missing cell."""

    def in_words(self, weights: Floats, constant: float) -> str:
        """Rounded, and true for values that are present and within their fences."""
        parts = []
        for column, level, weight in self._terms(weights):
            name = readable(self.columns[column].name)
            if level == NUMBER:
                constant -= weight * self.coding.mean[self._input_of(column)]
                parts.append(f" {'+-'[weight < 0]} {abs(weight):.6g} * {name}")
            else:
                parts.append(f" {'+-'[weight < 0]} {abs(weight):.6g} * ({name} is {self._level(column, level)})")
        return f"{constant:.6g}" + "".join(parts)

    def in_cells(self, weights: Floats, constant: float) -> str:
        parts = (
            f"{'+-'[weight < 0]}{exact(abs(weight))}*"
            + (self._departure(column) if level == NUMBER else self._indicator(column, level))
            for column, level, weight in self._terms(weights)
        )
        return exact(constant) + "".join(parts)

    def at_most_in_words(self, weights: Floats, threshold: float) -> str:
        """The condition that the sum is at most `threshold`."""
        coding, used = self.coding, np.flatnonzero(weights)
        if len(used) != 1 or weights[used[0]] != 1:
            return f"{self.in_words(weights, 0.0)} <= {threshold:.6g}"
        column, level = int(coding.source[used[0]]), int(coding.level[used[0]])
        name = readable(self.columns[column].name)
        if level == NUMBER:
            return f"{name} <= {coding.mean[used[0]] + threshold * coding.scale[used[0]]:.6g}"
        return f"{name} is not {self._level(column, level)}"

    def _terms(self, weights: Floats) -> Iterator[tuple[int, int, float]]:
        """Each number's slope, and each level's difference from the average, which an unknown level gets."""
        coding, slopes = self.coding, weights / self.coding.scale
        for column in np.unique(coding.source[weights != 0]).tolist():
            own = coding.source == column
            if not self.columns[column].levels:
                yield column, NUMBER, float(slopes[own][0])
            for level in coding.known[1, (coding.known[0] == column) & (coding.known[1] >= 0)].tolist():
                yield column, level, float(slopes[own] @ ((coding.level[own] == level) - coding.mean[own]))

    def _input_of(self, column: int) -> int:
        return int(np.searchsorted(self.coding.source, column))

    def _level(self, column: int, level: int) -> str:
        return f'"{self.columns[column].levels[level]}"'

    def _departure(self, column: int) -> str:
        """The cell, held between its fences, less its mean; 0 if it is missing."""
        coding, cell, own = self.coding, self.cells[column], self._input_of(column)
        tests = [f"ISNUMBER({cell})", *(f"{cell}<>{exact(code)}" for code in self.missing)]
        present = f"AND({','.join(tests)})" if self.missing else tests[0]
        value = f"({cell}-{SERIAL_OF_EPOCH})*{DAY}" if self.columns[column].kind == "date" else cell
        fenced = f"MEDIAN({exact(coding.low[own])},{value},{exact(coding.high[own])})"
        return f"IF({present},{fenced}{'-+'[int(coding.mean[own] < 0)]}{exact(abs(coding.mean[own]))},0)"

    def _indicator(self, column: int, level: int) -> str:
        """Cells are compared as text, as an empty one equals the number 0. `=` ignores case, as the reader does."""
        levels, cell = self.columns[column].levels, f"TRIM({self.cells[column]})"
        is_word, number, _ = label_key(levels[level])
        text = " ".join(str(levels[level]).split()) if is_word else text_of(number)
        if sum(str(other).casefold() == text.casefold() for other in levels) > 1:
            return f"EXACT({cell},{literal(text)})"
        return f"({cell}={literal(text)})"
