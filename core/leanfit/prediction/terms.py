"""A weighted sum of a model's inputs, written in the user's own columns: for people, and for a spreadsheet."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np

from leanfit.arrays import Floats
from leanfit.data.coding import NUMBER, Coding
from leanfit.prediction.metadata import NeededColumn
from leanfit.reading.dates import DAY, SERIAL_OF_EPOCH
from leanfit.reading.labels import label_key, text_of
from leanfit.result import Label
from leanfit.table import BLANK

PRECISION = 1e-5
"""Rounding a number of an equation moves the result by less than this share of the result's spread."""
FAR = 100
"""A column whose mean is more than this many deviations from 0 is written as its distance from a round number."""


def exact(value: float) -> str:
    """All the digits that a spreadsheet keeps."""
    return f"{value:.15g}"


def rounded(value: float, spread: float) -> str:
    """With the digits that matter in something that varies by `spread`."""
    return f"{value:.{_digits(value, spread)}g}"


def _digits(value: float, spread: float) -> int:
    return min(math.ceil(math.log10(max(abs(value) / spread, 10) / PRECISION)), 17)


def literal(label: Label) -> str:
    """A label as a spreadsheet constant."""
    return '"' + label.replace('"', '""') + '"' if isinstance(label, str) else str(label).upper()


def readable(name: Label) -> str:
    return str(name) if re.fullmatch(r"[^\W\d]\w*", str(name)) else f'"{name}"'


def unit_of(column: NeededColumn) -> str:
    """That in which the model takes a number whose cells spelt one out; else ""."""
    return "seconds" if column.notation.duration else column.notation.unit


@dataclass(frozen=True, eq=False)
class Terms:
    """`weights` (inputs,) are on the coded inputs. `cells` holds the address of each column."""

    columns: Sequence[NeededColumn]
    coding: Coding
    cells: Sequence[str]
    missing: Sequence[float]
    """The numbers that stand for a missing cell."""

    def in_words(self, weights: Floats, constant: float, spread: float = 1.0) -> str:
        """True for values within `limits`. `spread` is how much the sum varies, which sets the digits."""
        parts = []
        for column, level, weight in self._terms(weights):
            if level == NUMBER:
                own = self._input_of(column)
                term, zero = self._variable(column)
                constant += weight * (zero - self.coding.mean[own])
                size = rounded(abs(weight), spread / (abs(zero - self.coding.mean[own]) + self.coding.scale[own]))
            else:
                term = f"({readable(self.columns[column].name)} is {self._level(column, level)})"
                size = rounded(abs(weight), spread)
            parts.append(f" {'+-'[weight < 0]} {size} * {term}")
        return rounded(constant, spread) + "".join(parts)

    def limits(self) -> list[str]:
        """What is done to each column's cell before it enters a sum."""
        lines = []
        for column, known in enumerate(self.columns):
            name, own = readable(known.name), self._input_of(column)
            if known.levels:
                blank = f'is "{BLANK}" if it is blank, and ' if BLANK in known.levels else ""
                lines.append(f"{name} {blank}is none of its levels if it is {'blank or ' * (not blank)}unknown")
                continue
            unit = "seconds since 1970" if known.kind == "date" else unit_of(known)
            unit = unit and f", in {unit},"
            ends = (float(self.coding.low[own]), float(self.coding.high[own]), self._value(own, 0.0))
            low, high, mean = (rounded(value, self._step(own, value)) for value in ends)
            lines.append(f"{name}{unit} is held between {low} and {high}, and is {mean} if blank")
        return lines

    def unknown_in_cells(self, column: int) -> str:
        """1 if the cell is missing or an unknown level, else 0."""
        if not self.columns[column].levels:
            return f"IF({self._present(column)},0,1)"
        return f"(1{''.join(f'-{self._indicator(column, level)}' for level in self._known_levels(column))})"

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
            return f"{self.in_words(weights, 0.0)} <= {rounded(threshold, 1.0)}"
        column, level = int(coding.source[used[0]]), int(coding.level[used[0]])
        name = readable(self.columns[column].name)
        if level == NUMBER:
            # Rounded down, so that a value with few digits, such as the midpoint itself, stays on its side.
            cut = self._value(int(used[0]), threshold)
            lower = Context(_digits(cut, self._step(int(used[0]), cut)), ROUND_FLOOR).plus(Decimal(cut))
            return f"{name} <= {exact(float(lower))}"
        return f"{name} is {'known and ' * (threshold < 0)}not {self._level(column, level)}"

    def _terms(self, weights: Floats) -> Iterator[tuple[int, int, float]]:
        """Each number's slope, and each level's difference from the average, which an unknown level gets."""
        coding, slopes = self.coding, weights / self.coding.scale
        for column in np.unique(coding.source[weights != 0]).tolist():
            own = coding.source == column
            if not self.columns[column].levels:
                yield column, NUMBER, float(slopes[own][0])
            for level in self._known_levels(column):
                yield column, level, float(slopes[own] @ ((coding.level[own] == level) - coding.mean[own]))

    def _known_levels(self, column: int) -> list[int]:
        columns, levels = self.coding.known
        return [int(level) for level in levels[(columns == column) & (levels >= 0)]]

    def _variable(self, column: int) -> tuple[str, float]:
        """How a number is written in an equation, and the value at which that is 0."""
        name, own = readable(self.columns[column].name), self._input_of(column)
        mean, deviation = float(self.coding.mean[own]), self.coding.scale[own]
        if abs(mean) <= FAR * deviation or not np.isnan(self.coding.origin[own]):
            return self._measure(own, name, "ln"), 0.0
        zero = exact(abs(round(mean, -math.ceil(math.log10(deviation)))))
        return f"({name} {'-+'[mean < 0]} {zero})", math.copysign(float(zero), mean)

    def _measure(self, own: int, value: str, logarithm: str) -> str:
        """A number's `value`, inside the function `logarithm` if its input takes one."""
        origin = float(self.coding.origin[own])
        if np.isnan(origin):
            return value
        return f"{logarithm}({value}{'-+'[origin < 0] + exact(abs(origin)) if origin else ''})"

    def _value(self, own: int, coded: float) -> float:
        """The cell that gives this value of an input."""
        measure, origin = self.coding.mean[own] + coded * self.coding.scale[own], self.coding.origin[own]
        return float(measure if np.isnan(origin) else origin + np.exp(measure))

    def _step(self, own: int, value: float) -> float:
        """How far a cell moves, near `value`, for one deviation of its input."""
        origin = self.coding.origin[own]
        return float(self.coding.scale[own] * (1.0 if np.isnan(origin) else value - origin))

    def _present(self, column: int) -> str:
        cell, codes = self.cells[column], (*self.missing, self.columns[column].notation.code)
        tests = [f"ISNUMBER({cell})", *(f"{cell}<>{exact(code)}" for code in codes if code is not None)]
        return f"AND({','.join(tests)})" if len(tests) > 1 else tests[0]

    def _input_of(self, column: int) -> int:
        return int(np.searchsorted(self.coding.source, column))

    def _level(self, column: int, level: int) -> str:
        return f'"{self.columns[column].levels[level]}"'

    def _departure(self, column: int) -> str:
        """The cell, held between its fences, less its mean; 0 if it is missing, and an error if it is unread."""
        coding, cell, own = self.coding, self.cells[column], self._input_of(column)
        present = self._present(column)
        value = f"({cell}-{SERIAL_OF_EPOCH})*{DAY}" if self.columns[column].kind == "date" else cell
        fenced = self._measure(own, f"MEDIAN({exact(coding.low[own])},{value},{exact(coding.high[own])})", "LN")
        departure = f"{fenced}{'-+'[int(coding.mean[own] < 0)]}{exact(abs(coding.mean[own]))}"
        return f"IF({present},{departure},IF({self._unread(column)},NA(),0))"

    def _unread(self, column: int) -> str:
        """Whether the cell may be text that `predict` reads as a number, such as `<0.5` or `12 mm`."""
        cell, known = self.cells[column], self.columns[column]
        if unit_of(known) or known.notation.below is not None:
            return f"ISTEXT({cell})"
        return f'OR(LEFT({cell})="<",LEFT({cell})=">")'

    def _indicator(self, column: int, level: int) -> str:
        """Cells are compared as text, as an empty one equals the number 0. `=` ignores case, as the reader does."""
        levels, cell = self.columns[column].levels, f"TRIM({self.cells[column]})"
        is_word, number, _ = label_key(levels[level])
        twins = sum(label_key(other) == label_key(levels[level]) for other in levels) > 1
        text = " ".join(str(levels[level]).split()) if is_word or twins else text_of(number)
        if text == BLANK:
            return f'({cell}="")'
        if sum(str(other).casefold() == text.casefold() for other in levels) > 1:
            return f"EXACT({cell},{literal(text)})"
        return f"({cell}={literal(text)})"
