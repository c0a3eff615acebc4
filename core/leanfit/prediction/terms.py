"""A polynomial of a model's inputs, written in the user's own columns: for people, and for a spreadsheet."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np

from leanfit.arrays import Floats
from leanfit.data.coding import NUMBER, Coding
from leanfit.models.expansion import expanded, known_levels, zeros_of
from leanfit.models.rules import Leaf
from leanfit.prediction.metadata import NeededColumn
from leanfit.reading.dates import DAY, SERIAL_OF_EPOCH
from leanfit.reading.labels import label_key, text_of
from leanfit.result import Label
from leanfit.table import BLANK

LONGEST = 8192
"""The most characters in a formula that Excel takes."""
PRECISION = 1e-5
"""Rounding a number of an equation moves the result by less than this share of the result's spread."""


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
    """Leaves and `weights` (inputs,) are of the coded inputs. `cells` holds the address of each column."""

    columns: Sequence[NeededColumn]
    coding: Coding
    cells: Sequence[str]
    missing: Sequence[float]
    """The numbers that stand for a missing cell."""

    def in_words(self, leaf: Leaf, spread: float = 1.0) -> str:
        """True for values within `limits`. `spread` is how much the sum varies, which sets the digits."""
        zeros = zeros_of(self.coding)
        reach = np.where(self.coding.level == NUMBER, abs(zeros - self.coding.mean) + self.coding.scale, 1.0)
        (_, constant), *terms = expanded(leaf, self.coding, zeros).items()
        parts = []
        for factors, weight in terms:
            size = rounded(abs(weight), spread / math.prod(reach[self._input_of(column)] for column, _ in factors))
            names = [self._factor_in_words(*factor, zeros) for factor in factors]
            term = f"{names[0]}^2" if factors[1:] == factors[:1] else " * ".join(names)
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
        return f"(1{''.join(f'-{self._indicator(column, level)}' for level in known_levels(self.coding, column))})"

    def beyond_in_cells(self, column: int) -> str:
        """How far a number lies past its fences; 0 if it is missing."""
        return f"IF({self._present(column)},ABS({self._number(column)}-{self._fenced(column)}),0)"

    def in_cells(self, leaf: Leaf, set_apart: Callable[[str, str], str]) -> str:
        """`set_apart(heading, expression)` gives a cell: for part of a long sum, or a number that products repeat."""
        (_, constant), *terms = expanded(leaf, self.coding, self.coding.mean).items()
        cells = {}
        for column, level in dict.fromkeys(factor for factors, _ in terms for factor in factors):
            cell = self._departure(column) if level == NUMBER else self._indicator(column, level)
            apart = leaf.products and level == NUMBER
            cells[column, level] = set_apart(f"centred_{self.columns[column].name}", cell) if apart else cell
        total = exact(constant)
        for factors, weight in terms:
            part = f"{'+-'[weight < 0]}{exact(abs(weight))}*" + "*".join(cells[factor] for factor in factors)
            total = (set_apart("partial_sum", total) if len(total + part) > LONGEST // 2 else total) + part
        return total

    def at_most_in_words(self, weights: Floats, threshold: float) -> str:
        """The condition that the sum is at most `threshold`."""
        coding, used = self.coding, np.flatnonzero(weights)
        if len(used) != 1 or weights[used[0]] != 1:
            return f"{self.in_words(Leaf(0.0, weights))} <= {rounded(threshold, 1.0)}"
        column, level = int(coding.source[used[0]]), int(coding.level[used[0]])
        name = readable(self.columns[column].name)
        if level == NUMBER:
            # Rounded down, so that a value with few digits, such as the midpoint itself, stays on its side.
            cut = self._value(int(used[0]), threshold)
            lower = Context(_digits(cut, self._step(int(used[0]), cut)), ROUND_FLOOR).plus(Decimal(cut))
            return f"{name} <= {exact(float(lower))}"
        return f"{name} is {'known and ' * (threshold < 0)}not {self._level(column, level)}"

    def _factor_in_words(self, column: int, level: int, zeros: Floats) -> str:
        name, own = readable(self.columns[column].name), self._input_of(column)
        if level != NUMBER:
            return f"({name} is {self._level(column, level)})"
        zero = float(zeros[own])
        return f"({name} {'-+'[zero < 0]} {exact(abs(zero))})" if zero else self._measure(own, name, "ln")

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
        coding, own, present = self.coding, self._input_of(column), self._present(column)
        fenced = self._measure(own, self._fenced(column), "LN")
        departure = f"{fenced}{'-+'[int(coding.mean[own] < 0)]}{exact(abs(coding.mean[own]))}"
        return f"IF({present},{departure},IF({self._unread(column)},NA(),0))"

    def _number(self, column: int) -> str:
        cell = self.cells[column]
        return f"({cell}-{SERIAL_OF_EPOCH})*{DAY}" if self.columns[column].kind == "date" else cell

    def _fenced(self, column: int) -> str:
        own = self._input_of(column)
        return f"MEDIAN({exact(self.coding.low[own])},{self._number(column)},{exact(self.coding.high[own])})"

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
