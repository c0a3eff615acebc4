"""From cells to typed columns."""

import re
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from leanfit.arrays import Floats
from leanfit.errors import InputError
from leanfit.reading.bookkeeping import bookkeeping, is_pattern
from leanfit.reading.dates import FIRST_SERIAL, dates_from_numbers, is_date
from leanfit.reading.identifiers import (
    kind_of_labels,
    kind_of_numbers,
    looks_like_serials,
    named_as_identifier,
    named_as_quantity,
)
from leanfit.reading.labels import FEW_CODES, merge_labels, named_as_code, natural, text_of, twin_codes, verbatim_labels
from leanfit.reading.missing import MAYBE_LABELS, blank_labels
from leanfit.reading.numbers import is_filled, number_of
from leanfit.reading.quantities import are_durations, are_ratios, split_quantity
from leanfit.reading.raw_table import Cells, Coded, RawTable, ReadRequest
from leanfit.reading.values import ValueReader
from leanfit.result import Label
from leanfit.spec.messages import Message, Remedy
from leanfit.table import BLANK, Column, Kind

_PROBE = 100
_MOST_CLASSES = 1000
_WITH_ERROR = re.compile(r"[-+]?\d[\d.,]* ?(?:±|\+/?-) ?\d[\d.,]*")
_REMARKS = re.compile(r"\b(?:remark|comment|note|bemerkung|kommentar)", re.IGNORECASE)
_LIST = re.compile(r"\d+(?:,(?:[1-9]\d?|0))*")


class ColumnReader(ValueReader):
    """Gives each column of a raw table its kind."""

    def __init__(self, raw: RawTable, request: ReadRequest) -> None:
        super().__init__(raw, request)
        self.categorical = request.named("categorical", raw.names)
        self.numeric = request.named("numeric", raw.names)
        self.targets = request.targets(raw.names)
        self.bookkeeping = bookkeeping(raw.names)
        self.from_file = raw.origin in ("text", "sheet")

    def read(self, name: str, cells: Cells) -> Column:
        if name in self.like:
            return self._like(self.like[name], cells)
        column = self._typed(name, cells)
        if name in self.bookkeeping or (column.levels and is_pattern(name, column.levels)):
            insisted = name in self.targets or name in self.categorical or name in self.numeric
            column = column if insisted or column.kind == "empty" else replace(column, kind="id", fault=None)
        if name in self.targets and column.kind == "number" and not column.fault:
            column = self._with_spellings(column, cells)
        skipped = self.raw.skipped
        return replace(column, notation=replace(column.notation, skipped=skipped)) if skipped else column

    def _typed(self, name: str, cells: Cells) -> Column:
        stored = cells.dtype.kind if isinstance(cells, np.ndarray) else None
        if name in self.numeric or stored == "m":
            return self.numbers(name, cells)
        if name in self.categorical or name in self.raw.declared:
            return self._labels(name, self.coded(cells), "category")
        if stored == "M":
            return self.dates(name, cells)
        quick = None if stored is None and named_as_code(name) else self.plain(name, cells)
        column = quick or self._guess(name, self.coded(cells))
        if column.kind != "number" or column.odd or column.notation.unit or column.notation.duration:
            return column
        first = column.values.item(0)
        if (
            not abs(first) + abs(column.values.item(-1)) < 2**53
            and stored != "f"
            and _loses_digits(column.values, cells)
        ):
            return self._labels(name, self.coded(cells))
        if self.raw.origin == "array" or (first % 1 > 0 and first < FIRST_SERIAL):
            return column
        if (first == 1 or first != first) and _are_ticks(column.values):
            return self._labels(name, self.coded(cells), "category")
        return column if name in self.targets else self._refine(column, cells)

    def _like(self, known: Column, cells: Cells) -> Column:
        if known.kind == "text":
            coded = Coded.of(cells)
            levels, places = verbatim_labels([text_of(cell).strip() or None for cell in coded.distinct])
            return Column(known.name, "text", places[coded.codes], levels)
        if known.levels:
            return self._labels(known.name, self.coded(cells), known.kind, known.levels)
        column = (self.dates if known.kind == "date" else self.numbers)(known.name, cells)
        if column.fault:
            raise InputError(column.fault, "missing")
        if (code := known.notation.code) is not None:
            column = column.holding(np.where(column.values == code, np.nan, column.values))
        return replace(column, kind=known.kind)

    def _guess(self, name: str, coded: Coded) -> Column:
        probe = [cell for cell in coded.distinct[:: 1 + len(coded.distinct) // _PROBE] if is_filled(cell)]
        if probe and all(isinstance(cell, bool) for cell in probe):
            return self._labels(name, coded, "category")
        if not _a_third_are_numbers(probe):
            if are_durations(name, probe):
                return self.numbers(name, coded, duration=True)
            if 3 * sum(map(is_date, probe)) >= 2 * len(probe) and not are_ratios(name, probe):
                return self.dates(name, coded)
            bare = [quantity.number for quantity in map(split_quantity, probe) if not quantity.side]
            if not bare or not _a_third_are_numbers(bare) or named_as_identifier(name) or _are_lots(name, probe):
                return self._words(name, coded, probe)
        if example := self._code_among(name, coded):
            text = f'cells such as "{example}" are read as labels. If they are numbers, use '
            self.note("codes", name, text, Remedy("numeric", name), ".")
            return self._labels(name, coded)
        column = self.numbers(name, coded)
        if column.kind == "number" and self._are_numbers(column, coded):
            return column
        self.forget(name)
        if 0 < 2 * sum(odd.cells for odd in column.odd if odd.read_as == "unread") < len(coded.codes):
            self.note("words", name, "numbers and words are mixed, and all are read as labels.")
        return self._words(name, coded, probe)

    def _code_among(self, name: str, coded: Coded) -> str | None:
        """A cell that shows a few repeated numbers to be codes: `1.10` beside `1.1`, or the list `1,2`."""
        named, counts = named_as_code(name), dict(zip(coded.distinct, coded.counts.tolist(), strict=True))
        if not named and (len(counts) > min(FEW_CODES, 0.75 * len(coded.codes)) or named_as_quantity(name)):
            return None
        texts = [cell for cell in counts if isinstance(cell, str) and is_filled(cell)]
        twins = [twin for twin in twin_codes(counts) if named or counts.get(twin, 2) > 1]
        lists = [text for text in texts if "," in text] if all(map(_LIST.fullmatch, texts)) else []
        if len(twins) > 1:
            return max(twins, key=len)
        return lists[0] if lists and self.raw.decimal == "." and self.request.options.decimal != "," else None

    def _are_numbers(self, column: Column, coded: Coded) -> bool:
        """Whether these are numbers with some words among them, not labels of which some are digits."""
        strays = [odd.cells for odd in column.odd if odd.read_as == "unread"]
        numbers = column.values[~np.isnan(column.values)]
        distinct, labels = len(np.unique(numbers)), sum(map(is_filled, coded.distinct))
        if column.notation.unit:
            return labels > (FEW_CODES if strays or column.name in self.targets else 2) or 2 * labels > len(numbers) > 4
        # In 1, 2, 3 and >3, the last is a class of its own.
        if distinct < min(5, labels - len(strays)) and any(
            o.read_as == "high" and o.text[-1].isdigit() for o in column.odd
        ):
            return False
        if sum(strays) <= max(1, len(numbers) / 8) and sum(strays) < len(numbers):
            return True
        return distinct >= 5 and len(strays) <= max(3, distinct / (5 if (numbers % 1 == 0).all() else 1))

    def _words(self, name: str, coded: Coded, probe: list[Any]) -> Column:
        column = self._labels(name, coded)
        if column.kind == "category" or len(probe) <= 10 or not all(_WITH_ERROR.fullmatch(str(c)) for c in probe):
            return column
        text = f'Column "{name}" holds numbers with an uncertainty, such as "{probe[0]}". Leave only the number'
        fault = Message(text, " in each cell, or leave the column out with ", Remedy("drop", name), ".")
        return replace(column, kind="text", fault=fault)

    def _labels(self, name: str, coded: Coded, kind: Kind | None = None, known: tuple[Label, ...] = ()) -> Column:
        counts = coded.counts
        literal = name in self.targets and (name in self.categorical or not self.from_file)
        certain = known or (MAYBE_LABELS if literal else ())
        labels, doubtful = blank_labels(coded.distinct, counts, certain, name in self.targets)
        if doubtful and not certain:
            text = f'"{doubtful}" is read as a label. Use '
            self.note(doubtful, name, text, Remedy("missing", doubtful), " if it is not one.")
        if not set(map(type, labels)) <= {str, type(None)}:
            labels = [self._label(cell) for cell in labels]
        merged = kind is not None or len(labels) <= 10 * _MOST_CLASSES
        levels, places = merge_labels(labels, counts, known) if merged else verbatim_labels(labels)
        if not levels:
            return Column(name, "empty", places[coded.codes])
        blank = np.isnan(places)
        ticked = len(levels) == 1 and counts[~blank].sum() > 1 and counts[blank].any()
        if ticked and not known and (kind or not _REMARKS.search(name)):
            self.note("ticks", name, f'an empty cell is a label of its own, beside "{levels[0]}".')
            levels, kind = (BLANK, *levels), "category"
            places += 1
        if BLANK in levels[:1]:
            places[blank] = 0
        guessed = not (kind or known or name in self.targets)
        if guessed and _REMARKS.search(name) and counts[blank].sum() > counts[~blank].sum():
            kind = "text"  # written afterwards, and often about the outcome
        kind = kind or kind_of_labels(name, levels, int(counts[~blank].sum()))
        if kind == "category" and not known:
            self._note_respelling(name, labels, levels, places)
            levels = natural(levels) if self.from_file else levels
        return Column(name, kind, places[coded.codes], levels)

    def _label(self, cell: Any) -> Label | None:
        if cell is None or isinstance(cell, str | int):
            return cell
        return cell if isinstance(cell, float) and not self.from_file else text_of(cell)

    def _note_respelling(self, name: str, labels: list[Any], levels: tuple[Label, ...], places: Floats) -> None:
        pairs = ((label, place) for label, place in zip(labels, places, strict=True) if label is not None)
        changed = sorted((str(a), str(levels[int(place)])) for a, place in pairs if a != levels[int(place)])
        if changed:
            self.note("joined", name, f'spellings of one label are joined: "{changed[0][0]}" is "{changed[0][1]}".')

    def _with_spellings(self, column: Column, cells: Cells) -> Column:
        distinct = np.unique(column.values)
        if len(distinct) > _MOST_CLASSES:
            return column
        coded = self.coded(cells)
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
        if name in self.raw.unnamed and name in ("1", "2", "3") and looks_like_serials(column.values):
            kind = "id"
        # Past 2**53, different identifiers can be the same float.
        if kind == "category" or (kind == "id" and np.nanmax(column.values) >= 2**53):
            return self._labels(name, self.coded(cells), kind)
        return column if kind == "number" else replace(column, kind=kind)


def _a_third_are_numbers(cells: list[Any]) -> bool:
    """Stops as soon as that is known."""
    numbers = (cell for cell in cells if number_of(cell) is not None)
    return len(list(islice(numbers, third := -(-len(cells) // 3)))) == third


def _are_lots(name: str, cells: list[Any]) -> bool:
    """Whether the letter in `104A` or `316L` is part of a code, not a unit."""
    coded = named_as_code(name) or (len(cells) <= FEW_CODES and not named_as_quantity(name))
    return coded and all(re.fullmatch(r"\d+[A-Z]", str(cell)) for cell in cells)


def _loses_digits(values: Floats, cells: Cells) -> bool:
    """Whether different whole numbers, past 2**53, are the same float."""
    whole = {int(cell) for cell in Coded.of(cells).distinct if re.fullmatch(r" *-?\d{1,400} *", str(cell))}
    return len(whole) > len(np.unique(values[~np.isnan(values)]))


def _are_ticks(values: Floats) -> bool:
    """Whether a cell is either 1 or empty."""
    if any(value != 1 and value == value for value in values[:5].tolist()):
        return False
    blank = np.count_nonzero(values != values)
    return bool(blank and 1 < np.count_nonzero(values == 1) == len(values) - blank)
