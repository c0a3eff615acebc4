"""From cells to numbers and dates, with notes on what had to be guessed."""

from dataclasses import replace
from decimal import Decimal
from typing import Any, Literal

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.errors import listing
from leanfit.reading.dates import dates_from_numbers, parse_dates, seconds_of
from leanfit.reading.labels import plain_column, text_of, tidy
from leanfit.reading.missing import Spellings
from leanfit.reading.numbers import decimal_mark, is_filled, number_of, parse_number, plain_numbers
from leanfit.reading.quantities import Quantity, are_durations, common_unit, parse_duration, split_quantity, under
from leanfit.reading.raw_table import Cells, Coded, RawTable, ReadRequest
from leanfit.spec.messages import Message, Part, Remedy
from leanfit.table import Column, Notation, OddCell

_SMALL = 500
_READ_AS: tuple[Literal["unread", "high", "low"], ...] = ("unread", "high", "low")
"""By the side of a limit."""


class ValueReader:
    def __init__(self, raw: RawTable, request: ReadRequest) -> None:
        self.raw, self.request, self.like = raw, request, request.like
        # A target that is read again, for a score, comes with no range or notation.
        self._trained = {name: known for name, known in self.like.items() if len(known.values)}
        self._decimal = decimal = request.decimal(raw.decimal, next(iter(self.like), None))
        self.missing = Spellings.of(request.options.missing, decimal, raw.cells.values())
        self.undetected = Spellings.of(request.options.undetected, decimal, raw.cells.values())
        self.keys = {"decimal": decimal, "missing": self.missing.entries, "undetected": self.undetected.entries}
        self._notation = Notation(decimal, mixed=decimal != (raw.decimal or decimal))
        self._noted: dict[str, dict[str, tuple[Part, ...]]] = {}

    def note(self, topic: str, name: str, *parts: Part) -> None:
        """The columns of one topic share a note, worded for the first of them."""
        self._noted.setdefault(topic, {})[name] = parts

    def forget(self, name: str) -> None:
        for columns in self._noted.values():
            columns.pop(name, None)

    @property
    def notes(self) -> list[str]:
        return [Message(f"In {listing(said, 5)}, ", *said[next(iter(said))]) for said in self._noted.values() if said]

    def coded(self, cells: Cells) -> Coded:
        """Tidy distinct cells, with None for those that are blank or that `missing` names."""
        coded = Coded.of(cells)
        return Coded(self.missing.blank_out(_native_cells(coded.distinct)), coded.codes)

    def plain(self, name: str, cells: Cells) -> Column | None:
        """The quick way, for a column that holds nothing but numbers."""
        values = None
        if isinstance(cells, np.ndarray):
            values = cells.astype(np.float64, copy=False) if cells.dtype.kind in "iuf" else None
        elif self.raw.origin == "text" and not isinstance(cells, Coded):
            values = plain_column(cells, self.request.decimal(self.raw.decimal, name) if self.like else self._decimal)
        if values is None or (self.undetected.numbers and np.isin(values, list(self.undetected.numbers)).any()):
            return None
        if self.missing.numbers:
            values = np.where(np.isin(values, list(self.missing.numbers)), np.nan, values)
        if np.count_nonzero(np.isfinite(values)) == len(values):
            return Column(name, "number", values, notation=self._notation)
        if np.isinf(values).any():
            return self.numbers(name, self.coded(cells))
        return Column(name, "empty" if np.isnan(values).all() else "number", values, notation=self._notation)

    def numbers(self, name: str, cells: Cells, duration: bool = False) -> Column:
        """The column as numbers. Cells that are none are its `odd` ones, and may be its `fault`."""
        if column := self.plain(name, cells):
            return column
        coded, known = self.coded(cells), self._trained.get(name)
        if known:
            duration = duration or known.notation.duration
        elif name in self.like or self.request.options.numeric:
            duration = duration or are_durations(name, list(filter(is_filled, coded.distinct[:100])))
        if duration := duration or (isinstance(cells, np.ndarray) and cells.dtype.kind == "m"):
            written = [cell if (n := parse_duration(cell, name)) is None else n for cell in coded.distinct]
            self.note("duration", name, "lengths of time are read as seconds.")
        else:
            written = coded.distinct
        parts = list(map(split_quantity, written))
        if self.undetected.words:
            parts = [Quantity(-1, None, "") if self.undetected.names(c) else p for c, p in zip(written, parts)]  # noqa: B905
        unit = known.notation.unit if known else common_unit(written, parts)
        if unit:
            self.note("unit", name, f'the unit after each number, such as "{unit}", is left off.')
        fits = [not part.unit or part.unit == unit or bool(part.side and not unit) for part in parts]
        bare = [part.number if fit else None for part, fit in zip(parts, fits, strict=True)]
        numbers, decimal = self._parse(name, bare)
        sides = np.array([part.side for part in parts])
        unstated = np.array([part.number is None for part in parts])
        below, above = self._settle_limits(name, written, numbers, sides, unstated) if sides.any() else (None, None)
        mixed = decimal != (self.raw.decimal or decimal)
        column = Column(name, "empty" if np.isnan(numbers).all() else "number", numbers[coded.codes])
        return self._with_odd(column, coded, numbers, sides, Notation(decimal, mixed, unit, duration, below, above))

    def _parse(self, name: str, cells: list[Any]) -> tuple[Floats, str]:
        """The numbers, and the decimal mark that they were read with."""
        texts = [cell for cell in cells if isinstance(cell, str) and is_filled(cell)]
        joined, given, proved = "".join(texts), self.request.options.decimal, decimal_mark(texts[:2000])
        decimal = given if given and given in joined else proved or self.request.decimal(self.raw.decimal, name)
        # A model of small values is not being given thousands: 1.250 was typed the other way.
        if name in self._trained and not (given or self.raw.decimal or "," in joined):
            decimal = "." if abs(self._trained[name].values).max() < _SMALL else decimal
        numbers = plain_numbers([text_of(cell) for cell in cells], decimal) if len(texts) > 10 else None
        if numbers is None or np.isinf(numbers).any():
            numbers = np.array([number_of(cell, decimal) for cell in cells], np.float64)
        other = ".,".strip(decimal)
        grouped = (cell for cell in texts if other in cell and parse_number(cell, decimal) is not None)
        if not proved and not given and other in joined and (cell := next(grouped, None)):
            text = f'"{cell}" is read as {text_of(parse_number(cell, decimal))}. If its mark is a decimal one, use '
            self.note("grouped", name, text, Remedy("decimal", other), ".")
        if "%" in joined and any(abs(n) > 1 and "%" not in str(cell) for cell, n in zip(cells, numbers, strict=True)):
            self.note("percent", name, "only some numbers have a % sign, and only those are divided by 100.")
        return numbers, decimal

    def _settle_limits(
        self, name: str, cells: list[Any], numbers: Floats, sides: Ints, unstated: Any
    ) -> list[float | None]:
        """Give cells beyond a limit their values, in place. Returns those of `<LOD` and `>ULOQ`, if there are such."""
        known = self._trained.get(name)
        span = known.values if known else numbers
        low, high = (float(end.reduce(span, initial=np.nan)) for end in (np.fmin, np.fmax))
        kept = known.notation if known else Notation()
        below, above = under(low) if kept.below is None else kept.below, high if kept.above is None else kept.above
        numbers[sides < 0] = [under(limit) for limit in numbers[sides < 0]]
        numbers[unstated & (sides < 0)], numbers[unstated & (sides > 0)] = below, above
        first = np.flatnonzero(sides)[0]
        text = f'cells beyond a detection limit are low or high values: "{cells[first]}" is read as {numbers[first]:g}.'
        self.note("limit", name, text)
        return [value if side in sides and value == value else None for side, value in ((-1, below), (1, above))]

    def dates(self, name: str, cells: Cells) -> Column:
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
            return Column(name, "date", seconds_of(cells))
        if (plain := self.plain(name, cells)) and plain.kind == "number":
            converted = dates_from_numbers(name, plain.values)
            return Column(name, "date", plain.values if converted is None else converted)
        coded, trained = self.coded(cells), self.like[name].notation.day_first if name in self.like else None
        seconds, day_first, guessed = parse_dates(coded.distinct, trained)
        if guessed:
            order = "day first" if day_first else "month first"
            self.note(order, name, f"the dates could be in either order, and are read {order}.")
        column = Column(name, "date", seconds[coded.codes])
        return self._with_odd(column, coded, seconds, np.zeros(len(seconds), np.int64), Notation(day_first=day_first))

    def _with_odd(self, column: Column, coded: Coded, values: Floats, sides: Ints, notation: Notation) -> Column:
        """`values` and `sides` are those of the distinct cells."""
        name, strays, counts = column.name, np.isnan(values), coded.counts
        strays[strays] = [is_filled(coded.distinct[place]) for place in np.flatnonzero(strays)]
        odd = tuple(
            OddCell(text_of(coded.distinct[place]), int(counts[place]), _READ_AS[0 if strays[place] else sides[place]])
            for place in np.flatnonzero((strays | (sides != 0)) & (counts > 0))
        )
        if not len(places := np.flatnonzero(strays[coded.codes])):
            return replace(column, notation=notation, odd=odd)
        cell = text_of(coded.distinct[coded.codes[places[0]]])[:60]
        others = [each.text[:60] for each in odd if each.read_as == "unread" and each.text[:60] != cell]
        more = f" ({len(places):,} such cells in all{f', also {listing(others, 5)}' if others else ''})"
        holds = "dates" if column.kind == "date" else f"numbers in {notation.unit}" if notation.unit else "numbers"
        text = (
            f'Column "{name}" holds {holds}, but row {self.raw.rows[places[0]]} has "{cell}"{more * (len(places) > 1)}'
        )
        ways: list[Part] = [". Correct it, or use ", Remedy("missing", cell), " if it means that there is no value"]
        if column.kind != "date":
            ways += [", or ", Remedy("undetected", cell), " if it means too little to measure"]
        if places[0] == 0 and self.raw.keys.get("header"):
            ways += [", or ", Remedy("skip", self.raw.keys["skip"] + 1), " if that row is not data"]
        if not self.like:
            ways += [". Or use ", Remedy("categorical", name), " or ", Remedy("drop", name)]
        return replace(column, notation=notation, odd=odd, fault=Message(text, *ways, "."))


def _native_cells(cells: list[Any]) -> list[Any]:
    if set(map(type, cells)) == {str} and (joined := "".join(cells)).isascii() and joined.isprintable():
        return list(map(str.strip, cells))
    return [_native(cell) for cell in cells]


def _native(cell: Any) -> Any:
    if isinstance(cell, str):
        return tidy(str(cell))
    if isinstance(cell, np.generic):
        return cell.item()
    return float(cell) if isinstance(cell, Decimal) else cell
