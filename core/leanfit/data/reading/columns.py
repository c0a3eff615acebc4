"""From cells to typed columns."""

import re
import sys
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data.names import find_name
from leanfit.data.reading.dates import dates_from_numbers, is_date, parse_dates, seconds_of
from leanfit.data.reading.grid import Cells, Coded, Grid, Request
from leanfit.data.reading.identifiers import kind_of_labels, kind_of_numbers, looks_like_serials
from leanfit.data.reading.labels import merge_labels, natural, text_of, tidy, verbatim_labels
from leanfit.data.reading.missing import MAYBE_LABELS, Missing, blank_labels
from leanfit.data.reading.numbers import decimal_mark, is_missing, parse_number, plain_numbers
from leanfit.data.table import Column, Kind
from leanfit.errors import InputError
from leanfit.result import Label
from leanfit.spec.messages import Message, Remedy

_PROBE = 200
_MOST_CLASSES = 1000
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?(?:[a-zµμ°][\w/°^]{0,7}|(?<= )[A-Z][A-Za-z]{0,2})")
_WITH_ERROR = re.compile(r"[-+]?\d[\d.,]* ?(?:±|\+/?-) ?\d[\d.,]*")
_RATIO = re.compile(r"[1-9]:\d\d")


class ColumnReader:
    """Gives each column of a grid its kind, and gathers notes on what it had to guess."""

    def __init__(self, grid: Grid, request: Request) -> None:
        self.grid = grid
        self.like = request.like
        self.missing = Missing.of(request.options.missing, grid.decimal)
        self.categorical = request.categorical(grid.names)
        self.target = None if request.target is None else find_name(request.target, grid.names)
        self.from_file = grid.origin in ("text", "sheet")
        self.notes: list[str] = []

    def read(self, name: str, cells: Cells) -> Column:
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "m":
            cells = cells / np.timedelta64(1, "s")
        if name in self.like:
            return self._like(self.like[name], cells)
        if name in self.categorical or name in self.grid.declared:
            return self._labels(name, self._coded(cells), "category")
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
            return self._dates(name, cells)
        column = self._plain(name, cells) or self._guess(name, self._coded(cells))
        if column.kind != "number" or column.fault:
            return column
        if name == self.target:
            return self._with_spellings(column, cells)
        return column if self.grid.origin == "array" else self._refine(column, cells)

    def _like(self, known: Column, cells: Cells) -> Column:
        if known.kind == "text":
            coded = Coded.of(cells)
            levels, places = verbatim_labels([text_of(cell).strip() or None for cell in coded.distinct])
            return Column(known.name, "text", places[coded.codes], levels)
        if known.levels:
            return self._labels(known.name, self._coded(cells), known.kind, known.levels)
        if known.kind == "date":
            column = self._dates(known.name, cells)
        else:
            column = self._plain(known.name, cells) or self._numbers(known.name, self._coded(cells))[0]
        if column.fault:
            raise InputError(column.fault, "missing")
        return replace(column, kind=known.kind)

    def _coded(self, cells: Cells) -> Coded:
        """Tidy distinct cells, with None for those that are blank or that `missing` names."""
        coded = Coded.of(cells)
        return Coded(self.missing.blank_out(_native_cells(coded.distinct)), coded.codes)

    def _plain(self, name: str, cells: Cells) -> Column | None:
        """The quick way, for a column that holds nothing but numbers."""
        if isinstance(cells, np.ndarray):
            values = cells.astype(np.float64, copy=False) if cells.dtype.kind in "iuf" else None
        elif self.grid.origin == "text" and not isinstance(cells, Coded):
            values = plain_numbers(cells, self.grid.decimal)
        else:
            values = None
        if values is None:
            return None
        if self.missing.numbers:
            values = np.where(np.isin(values, list(self.missing.numbers)), np.nan, values)
        if np.count_nonzero(np.isfinite(values)) == len(values):
            return Column(name, "number", values)
        if np.isinf(values).any():
            return self._numbers(name, self._coded(cells))[0]
        return Column(name, "empty" if np.isnan(values).all() else "number", values)

    def _guess(self, name: str, coded: Coded) -> Column:
        probe = [cell for cell in coded.distinct[:: 1 + len(coded.distinct) // _PROBE] if _filled(cell)]
        if probe and all(isinstance(cell, bool) for cell in probe):
            return self._labels(name, coded, "category")
        if not probe or 3 * sum(_number(cell, ".") is not None for cell in probe) >= len(probe):
            column, strays = self._numbers(name, coded)
            if column.kind == "number" and _few_strays(coded, strays, column.values):
                return column
            if column.kind == "number" and 2 * coded.counts[strays].sum() < len(coded.codes):
                self.notes.append(f'"{name}" holds both numbers and words, and is read as labels.')
        ratios = len(probe) < 8 and all(_RATIO.fullmatch(str(cell)) for cell in probe)
        if 3 * sum(map(is_date, probe)) >= 2 * len(probe) > 0 and not ratios:
            return self._dates(name, coded)
        column = self._labels(name, coded)
        if column.kind != "category" and (extra := _beside_numbers(probe)):
            fault = Message(
                f'Column "{name}" holds numbers with {extra}, such as "{probe[0]}". '
                "Leave only the number in each cell, or leave the column out with ",
                Remedy("drop", name),
                ".",
            )
            return replace(column, kind="text", fault=fault)
        return column

    def _numbers(self, name: str, coded: Coded) -> tuple[Column, Bools]:
        """The column as numbers, and which of its distinct cells are neither numbers nor missing."""
        proved = decimal_mark(coded.distinct[: 10 * _PROBE])
        decimal = proved or self.grid.decimal
        numbers = np.array([_number(cell, decimal) for cell in coded.distinct], np.float64)
        strays = np.isnan(numbers)
        strays[strays] = [_filled(coded.distinct[place]) for place in np.flatnonzero(strays)]
        grouped = (cell for cell in coded.distinct if isinstance(cell, str) and ".,".strip(decimal) in cell)
        if not proved and not strays.any() and (cell := next(filter(_filled, grouped), None)):
            self.notes.append(f'In "{name}", "{cell}" is read as {text_of(parse_number(cell, decimal))}.')
        percent = np.array([isinstance(cell, str) and cell.endswith("%") for cell in coded.distinct]) & ~strays
        if percent.any() and (np.abs(numbers[~percent]) > 1).any():
            self.notes.append(f'Only some numbers in "{name}" have a % sign, and only those are divided by 100.')
        kind: Kind = "empty" if np.isnan(numbers).all() else "number"
        fault = self._fault(name, coded, strays, "numbers")
        return Column(name, kind, numbers[coded.codes], fault=fault), strays

    def _dates(self, name: str, cells: Cells) -> Column:
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
            return Column(name, "date", seconds_of(cells))
        if (plain := self._plain(name, cells)) and plain.kind == "number":
            converted = dates_from_numbers(name, plain.values)
            return Column(name, "date", plain.values if converted is None else converted)
        coded = self._coded(cells)
        seconds, guess = parse_dates(coded.distinct)
        if guess:
            self.notes.append(f'The dates in "{name}" could be in either order, and are read {guess}.')
        strays = np.isnan(seconds)
        strays[strays] = [_filled(coded.distinct[place]) for place in np.flatnonzero(strays)]
        return Column(name, "date", seconds[coded.codes], fault=self._fault(name, coded, strays, "dates"))

    def _fault(self, name: str, coded: Coded, strays: Bools, holds: str) -> str | None:
        places: Ints = np.flatnonzero(strays[coded.codes])
        if not len(places):
            return None
        cell = text_of(coded.distinct[coded.codes[places[0]]])[:60]
        more = f" ({len(places):,} such cells in all)" if len(places) > 1 else ""
        other_ways = (
            "" if self.like else Message(" Or use ", Remedy("categorical", name), " or ", Remedy("drop", name), ".")
        )
        return Message(
            f'Column "{name}" holds {holds}, but row {self.grid.rows[places[0]]} has "{cell}"{more}. '
            "Correct it, or use ",
            Remedy("missing", cell),
            " if it means that there is no value.",
            other_ways,
        )

    def _labels(self, name: str, coded: Coded, kind: Kind | None = None, known: tuple[Label, ...] = ()) -> Column:
        counts = coded.counts
        literal = name == self.target and (name in self.categorical or not self.from_file)
        certain = known or (MAYBE_LABELS if literal else ())
        labels, doubtful = blank_labels(coded.distinct, counts, certain, name == self.target)
        if doubtful and not certain:
            self.notes.append(
                Message(
                    f'In "{name}", "{doubtful}" is read as a label. Use ',
                    Remedy("missing", doubtful),
                    " if it is not one.",
                )
            )
        if not set(map(type, labels)) <= {str, type(None)}:
            labels = [self._label(cell) for cell in labels]
        merged = kind is not None or len(labels) <= 10 * _MOST_CLASSES
        levels, places = merge_labels(labels, counts, known) if merged else verbatim_labels(labels)
        if not levels:
            return Column(name, "empty", places[coded.codes])
        kind = kind or kind_of_labels(name, levels, int(counts[~np.isnan(places)].sum()))
        if kind == "category" and not known:
            self._note_respelling(name, labels, levels, places)
            levels = natural(levels) if self.from_file else levels
        return Column(name, kind, places[coded.codes], levels)

    def _label(self, cell: Any) -> Label | None:
        if cell is None or isinstance(cell, str | int):
            return cell
        return cell if isinstance(cell, float) and not self.from_file else text_of(cell)

    def _note_respelling(self, name: str, labels: list[Any], levels: tuple[Label, ...], places: Floats) -> None:
        pairs = ((label, place) for label, place in zip(labels, places, strict=True) if place == place)
        changed = sorted((str(a), str(levels[int(place)])) for a, place in pairs if a != levels[int(place)])
        if changed:
            self.notes.append(
                f'In "{name}", spellings of one label are joined: "{changed[0][0]}" is "{changed[0][1]}".'
            )

    def _with_spellings(self, column: Column, cells: Cells) -> Column:
        distinct = np.unique(column.values)
        if len(distinct) > _MOST_CLASSES:
            return column
        coded = self._coded(cells)
        numbers = np.full(len(coded.distinct), np.nan)
        numbers[coded.codes] = column.values
        spelt: dict[float, Any] = {}
        for place in np.argsort(-coded.counts, kind="stable"):
            spelt.setdefault(numbers[place], self._label(coded.distinct[place]))
        spellings = tuple(spelt[value] for value in distinct if value == value)
        return replace(column, spellings=natural(spellings) if self.from_file else spellings)

    def _refine(self, column: Column, cells: Cells) -> Column:
        """Numbers that turn out to be dates or identifiers."""
        name = column.name
        if (seconds := dates_from_numbers(name, column.values)) is not None:
            return Column(name, "date", seconds)
        kind = kind_of_numbers(name, column.values)
        if name in self.grid.unnamed and name in ("1", "2", "3") and looks_like_serials(column.values):
            kind = "id"
        # Past 2**53, different identifiers can be the same float.
        if kind == "category" or (kind == "id" and np.nanmax(column.values) >= 2**53):
            return self._labels(name, self._coded(cells), kind)
        return column if kind == "number" else replace(column, kind=kind)


def _beside_numbers(cells: list[Any]) -> str | None:
    """What keeps these cells from being numbers, if it is the same in all."""
    texts = list(map(str, cells))
    if len(texts) <= 10:
        return None
    if all(map(_WITH_ERROR.fullmatch, texts)):
        return "an uncertainty"
    units = {re.sub(r"[-+\d., ]", "", text) for text in texts}
    return "a unit" if len(units) <= 3 and all(map(_WITH_UNIT.fullmatch, texts)) else None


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


def _filled(cell: Any) -> bool:
    return cell is not None and not (isinstance(cell, str) and is_missing(cell))


def _number(cell: Any, decimal: str) -> float | None:
    if isinstance(cell, str):
        return parse_number(cell, decimal)
    return float(cell) if isinstance(cell, int | float) and abs(cell) <= sys.float_info.max else None


def _few_strays(coded: Coded, strays: Bools, values: Floats) -> bool:
    """Whether these are numbers with some words among them, not labels of which some are digits."""
    cells, kinds = int(coded.counts[strays].sum()), int(strays.sum())
    numbers = values[~np.isnan(values)]
    if cells <= max(1, len(numbers) / 8) and cells < len(numbers):
        return True
    distinct = len(np.unique(numbers))
    return distinct >= 5 and kinds <= max(3, distinct / (5 if (numbers % 1 == 0).all() else 1))
