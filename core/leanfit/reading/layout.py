"""Where the table lies among the rows of a file: its titles, its header and its first row of data."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, takewhile
from statistics import median_high
from typing import Any

from leanfit.arrays import Ints
from leanfit.errors import InputError
from leanfit.names import loosely
from leanfit.reading.dates import is_date
from leanfit.reading.identifiers import ROW_NAMES
from leanfit.reading.labels import tidy
from leanfit.reading.numbers import is_missing, parse_number
from leanfit.reading.quantities import parse_duration, split_quantity
from leanfit.reading.raw_table import Cells, Origin, RawTable, ReadRequest, distinct_names
from leanfit.spec.messages import Message, Remedy

HEAD_ROWS = 100
_SAMPLE_COLUMNS = 40
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[°%µμ²³].*|(?:[mkcndMG]?(?:m|g|s|l|L|N|Pa|V|A|W|J|Hz|K|mol)|h|min|ppm|rpm|bar)\d?(?:/.+)?"
)
_TYPE = re.compile(
    r"continuous|discrete|class|meta|ignore|weight|numeric|number|real|double|integer|(?:float|int)\d*|<\w+>|[cdi]",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"(?:Factor|Component|Response) \d+")
"""Design-Expert's headings, above the names."""
_MOST_SKIPPED = 4


@dataclass(frozen=True)
class FileLayout:
    """`start` is the index of the first row of data. `header` is the row of names as the file has it."""

    names: list[str]
    start: int
    header: Sequence[str]
    unnamed: frozenset[str]
    notes: tuple[str, ...]
    keys: Mapping[str, int]
    skipped: tuple[int, ...]
    stubs: tuple[str, ...]

    def raw_table(self, cells: Mapping[str, Cells], rows: Ints, origin: Origin, notes: list[str]) -> RawTable:
        raw = RawTable(self.names, cells, rows, origin, (*self.notes, *notes), self.unnamed)
        return replace(raw, keys=self.keys, skipped=self.skipped, stubs=self.stubs)


def find_layout(rows: Sequence[Sequence[str]], lines: Sequence[int], request: ReadRequest) -> FileLayout:
    """The layout of a file that begins with `rows`, which start on `lines` (from 1)."""
    head = _Head(rows)
    if not head.used:
        raise InputError("The file is empty.")
    given = request.options.header
    header = head.given_header(given, lines) if given else None
    # A new file need not have its header on the line where the training file had it.
    if given is None or (request.like and (header is None or not head.mentions(header, request.expected))):
        guess = head.guess_header(request.expected)
        if given is None or (guess is not None and head.mentions(guess, request.expected)):
            header, given = guess, None
    if header is None:
        if given:
            raise InputError(f"Line {given} is empty or past the end, so it cannot be the header.", "header")
        as_in_training = bool(request.like) and all(map(str.isdecimal, request.like))
        return _without_header(head, lines, request, guessed=given is None and not as_in_training)
    return _with_header(head, header, lines, request, guessed=given is None)


class _Head:
    """The first rows of a file. A *value* is a number or a date; a *word* is any other filled cell."""

    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        self.rows = rows
        self.filled = [len(row) - list(map(str.strip, row)).count("") for row in rows]
        self.used = [index for index, count in enumerate(self.filled) if count]
        # Instruments pad a table with lines of one cell.
        end = max((count for count, index in enumerate(self.used, 1) if self.filled[index] > 1), default=0)
        table = self.used[:end] if end > 2 and any(map(_is_value, rows[self.used[end - 1]][1:3])) else self.used
        self.body = table[len(table) // 2 :][-20:]
        self.width = median_high([len(rows[index]) for index in self.body] or [0])
        self.full = median_high([self.filled[index] for index in self.body] or [0])
        half = _SAMPLE_COLUMNS // 2
        sample = [place for place in range(self.width) if place < half or place >= self.width - half]
        self.numeric = [place for place in sample if self._holds_values(place)]
        self._splits: dict[int, tuple[list[str], list[str]]] = {}

    def cell(self, index: int, place: int) -> str:
        return self.rows[index][place].strip() if place < len(self.rows[index]) else ""

    def _holds_values(self, place: int) -> bool:
        """Whether values outnumber words."""
        lead = 0
        for seen, index in enumerate(self.body, 1):
            if not is_missing(cell := self.cell(index, place)):
                lead += 1 if _is_value(cell) else -1
            if abs(lead) > len(self.body) - seen:
                break
        return lead > 0

    def split(self, index: int) -> tuple[list[str], list[str]]:
        """The row's values and its words, in the columns that hold values further down."""
        if index not in self._splits:
            shift = int(len(self.rows[index]) == self.width - 1 and self.numeric == [self.width - 1])
            values, words = self._splits[index] = [], []
            for place in self.numeric:
                if not is_missing(cell := self.cell(index, place - shift)):
                    (values if _is_value(cell) else words).append(cell)
        return self._splits[index]

    def after(self, index: int) -> list[int]:
        return [other for other in self.used if other > index]

    def mentions(self, index: int, expected: set[str]) -> bool:
        """Whether the row holds an expected name that cannot be mistaken for data."""
        cells = set(map(loosely, self.rows[index]))
        if all(name.isdecimal() for name in expected):
            return expected <= cells and any(not 1 <= float(name) <= self.width for name in expected)
        return any(loosely(name) in cells for name in expected if not name.isdecimal())

    def given_header(self, line: int, lines: Sequence[int]) -> int | None:
        return next((index for index in self.used if lines[index] == line), None)

    def guess_header(self, expected: set[str]) -> int | None:
        leading = []
        for index in self.used:
            leading.append(index)
            values, words = self.split(index)
            set_apart = index + 1 not in self.used and {index + 2, index + 3} <= set(self.used)
            if self.filled[index] >= self.full and (len(values) > len(words) or not (self.numeric or set_apart)):
                break
        wide = [index for index in leading if 2 * self.filled[index] > self.full] or leading
        named = [index for index in wide if self._names_columns(index, first=index == wide[0])]
        if not named:
            return next((i for i in leading if self.mentions(i, expected) or self._names_some(i)), None)
        header = max(named, key=self._merit)
        below = self.after(header)[:1]
        return below[0] if below and below[0] in leading and self._completes(below[0], header) else header

    def _names_columns(self, index: int, first: bool) -> bool:
        if not self.numeric:
            places = range(min(self.width, _SAMPLE_COLUMNS))
            later = self.after(index)
            again = sum(any(self.cell(i, p) == self.cell(index, p) != "" for i in later) for p in places)
            return 2 * again <= len(places) or list(self.rows[index]) in [self.rows[i] for i in later[:1]]
        values, words = self.split(index)
        if words:
            return first or len(words) >= len(values) or self._is_scale(index)
        return self._is_scale(index)

    def _names_some(self, index: int) -> bool:
        """Whether the row is a header with many blanks: of full width, just above the data, and more than a title."""
        if self.split(index)[0] or len(self.rows[index]) != self.width or index + 1 not in self.used:
            return False
        places = [place for place in range(min(self.width, _SAMPLE_COLUMNS)) if self.cell(index, place)]
        again = any(self.cell(index, place) == self.cell(other, place) for place in places for other in self.body)
        return places[-1:] > [0] and not again and bool(self.split(index + 1)[0])

    def _is_scale(self, index: int) -> bool:
        """Names such as wavelengths, years or 0, 1, 2: in order along the row, as the data are not."""

        def steps(row: int) -> set[float]:
            numbers = [number for cell in self.split(row)[0] if (number := parse_number(cell)) is not None]
            counts_from_zero = numbers == [0, 1, 2]
            return {b - a for a, b in pairwise(numbers)} if len(numbers) > 3 or counts_from_zero else {0}

        def in_order(row: int) -> bool:
            return min(steps(row)) > 0 or max(steps(row)) < 0

        if not in_order(index) or not (later := self.after(index)[:10]):
            return False
        if len(steps(index)) == 1:
            return all(len(steps(row)) > 1 or not in_order(row) for row in later)
        return len(self.numeric) >= 8 and not any(map(in_order, later))

    def _merit(self, index: int) -> tuple[bool, int, bool, int]:
        """The header has the most different cells; of equals, it is the first that no gap follows."""
        row = self.rows[index]
        fits = self.filled[index] <= self.width and not row[0].rstrip().endswith(":")
        words = self.split(index)[1]
        units = bool(words) and all(map(_UNIT.fullmatch, words)) and index - 1 in self.used
        return fits, len({cell.strip() for cell in row} - {""}) - units, index + 1 in self.used, -index

    def _completes(self, lower: int, upper: int) -> bool:
        """Whether the upper row only names groups of columns, whose own names are in the lower one."""
        values, words = self.split(lower)
        gaps = [place for place in self.numeric if place and not self.cell(upper, place)]
        gaps += [place for place in self.numeric if _PLACEHOLDER.fullmatch(self.cell(upper, place))]
        return not values and len(words) > 1 and any(self.cell(lower, place) for place in gaps)

    def is_units(self, index: int, is_new: bool) -> bool:
        """Whether the row holds units, types or the second parts of names. A unit may be 1.

        A training row with no value in it is no loss. A new one is owed a prediction or an error.
        """
        values, words = self.split(index)
        results = (split_quantity(word).side or word.replace(".", "") in ("ND", "nd") for word in words)
        if not self.numeric or set(values) - {"1", "(1)"} or any(results):
            return False
        if not words or not "".join(self.rows[index]).strip("-=: "):
            return self.width > 1 and not "".join(self.rows[index]).strip("-=: ")
        for place in range(min(self.width, _SAMPLE_COLUMNS)):
            cell, below = self.cell(index, place), [self.cell(other, place) for other in self.body if other > index]
            if not is_missing(cell) and cell != "1" and cell in below:
                return False
        if all(_UNIT.fullmatch(word) or _TYPE.fullmatch(word) for word in words):
            return True
        return len(values) < len(words) and (len(set(words)) > 1 or not is_new)

    def skip(self, header: int, request: ReadRequest) -> tuple[list[int], list[int]]:
        """The rows under the header that are not data, and those that are."""
        below, given = self.after(header), request.options.skip
        if given is not None:
            count = sum(index <= header + given for index in below)
        else:
            trained = {checksum for known in request.like.values() for checksum in known.notation.skipped}
            guessed, new = below[:-1][:_MOST_SKIPPED] if header >= 0 else [], bool(request.like)
            extra = (_checksum(self.rows[i]) in trained or (i in guessed and self.is_units(i, new)) for i in below)
            count = sum(takewhile(bool, extra))
        return below[:count], below[count:]

    def layout(self, names: list[str], header: int, skipped: list[int], start: int, **rest: Any) -> FileLayout:
        checksums = tuple(_checksum(self.rows[index]) for index in skipped)
        stubs = tuple(stub for i in self.used for stub in (self.cell(i, 0), self.cell(i, 1).partition(": ")[0]))
        return FileLayout(
            names, start, self.rows[header] if header >= 0 else (), skipped=checksums, stubs=stubs, **rest
        )


def _checksum(row: Sequence[str]) -> int:
    return zlib.crc32("\t".join(map(str.strip, row)).rstrip().encode(errors="replace"))


def _is_value(cell: str) -> bool:
    if parse_number(cell) is not None or is_date(cell):
        return True
    return parse_duration(cell) is not None if ":" in cell else cell[0:1] in "<>" and bool(split_quantity(cell).side)


def _without_header(head: _Head, lines: Sequence[int], request: ReadRequest, guessed: bool) -> FileLayout:
    skipped, data = head.skip(-1, request)
    titles = (index for index in data if 2 * head.filled[index] > head.full or head.split(index)[0])
    start = next(titles, data[0] if data else len(head.rows))
    names = [str(place + 1) for place in range(head.width)]
    notes: list[str] = [f"The table starts on line {lines[start]}."] if data and start != head.used[0] else []
    if guessed and data:
        text = f"The file has no header, so its columns are named 1 to {head.width}. Use "
        notes.append(Message(text, Remedy("header", int(lines[start])), " if that line holds their names."))
    return head.layout(names, -1, skipped, start, unnamed=frozenset(names), notes=tuple(notes), keys={"header": 0})


def _with_header(head: _Head, header: int, lines: Sequence[int], request: ReadRequest, guessed: bool) -> FileLayout:
    notes: list[str] = []
    if guessed and (header != head.used[0] or head.split(header)[0]):
        text = f"The column names are taken from line {lines[header]}. Use "
        notes.append(Message(text, Remedy("header"), " to change that."))
    skipped, data = head.skip(header, request)
    if skipped and request.options.skip is None:
        text = f"The data are taken to start after line {lines[skipped[-1]]}, which holds units or the like. Use "
        notes.append(Message(text, Remedy("skip"), " to change that."))
    names = [_name(cell) for cell in head.rows[header]]
    if names[0].startswith("# "):
        names[0] = names[0][2:]
    if _has_row_names([head.rows[index] for index in data], len(names)):
        names.insert(0, "")
        notes.append("Each row has one cell more than the header, so the first is taken to name the row.")
    elif header - 1 in head.used and head.filled[header - 1] > 1:
        names = _with_groups(names, [_name(cell) for cell in head.rows[header - 1]])
    elif skipped and not all(_UNIT.fullmatch(word) for word in head.split(skipped[0])[1]):
        uses, under = Counter(names), [_name(head.cell(skipped[0], place)) for place in range(len(names))]
        names = [f"{name} {part}".strip() if uses[name] > 1 else name for name, part in zip(names, under, strict=True)]
    first = next((place for place, name in enumerate(names) if name), 0)
    unnamed = [place for place, name in enumerate(names) if not name]
    # Beside other numbers that lack a name, the first are measurements too.
    measured = first - 1 in head.numeric and len(set(unnamed) & set(head.numeric)) > 1
    for place in unnamed:
        names[place] = ROW_NAMES if place == first - 1 and not measured else str(place + 1)
    names, repeats = distinct_names(names)
    names = request.respell(names)
    keys = {"header": int(lines[header]), "skip": skipped[-1] - header if skipped else 0}
    blank, start = frozenset(names[place] for place in unnamed), data[0] if data else len(head.rows)
    return head.layout(names, header, skipped, start, unnamed=blank, notes=(*notes, *repeats), keys=keys)


def _name(cell: str) -> str:
    return re.sub(r"(?<!\s)\s*[\r\n\t]\s*", " ", tidy(cell)) if not cell.isprintable() else tidy(cell)


def _has_row_names(rows: list[Sequence[str]], named: int) -> bool:
    """R writes one name fewer than there are fields, and the first field names the row."""
    longer = [row for row in rows if len(row) == named + 1]
    if len(longer) < max(1, 0.9 * len(rows)) or not any(row[-1].strip() for row in longer):
        return False
    firsts = [row[0].strip() for row in longer]
    if all(map(str.isdecimal, firsts)):
        # In a few rows, this could as well be a decimal comma that split a cell.
        return len(set(firsts)) == len(firsts) >= 20 or firsts == [str(row + 1) for row in range(len(firsts))]
    return len(set(firsts)) == len(firsts) and any(parse_number(first) is None for first in firsts)


def _with_groups(names: list[str], above: list[str]) -> list[str]:
    """Fill blank names from the row above, and tell repeated ones apart by the group that they are in."""
    above = (above + [""] * len(names))[: len(names)]
    groups: Iterator[str] = accumulate(above, lambda left, cell: cell or left)
    counts = Counter(names)
    return [
        f"{group} {name}" if name and group and counts[name] > 1 else name or upper
        for name, upper, group in zip(names, above, groups, strict=True)
    ]
