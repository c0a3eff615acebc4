"""From the rows of a text file or a sheet to a raw table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from leanfit.errors import InputError
from leanfit.reading.footer import MOST_ROWS_SUMMED, ends_in_sums, footer_length, tail_length
from leanfit.reading.labels import text_of
from leanfit.reading.layout import HEAD_ROWS, FileLayout
from leanfit.reading.numbers import decimal_mark, parse_number
from leanfit.reading.pasted import without_predictions
from leanfit.reading.raw_table import Origin, RawTable, ReadRequest
from leanfit.spec.messages import Message, Remedy


@dataclass(frozen=True)
class SourceRows:
    """Rows of cells and the line on which each starts. With `spaced`, a blank cell cannot be written."""

    cells: Sequence[Sequence[Any]]
    lines: Sequence[int]
    origin: Origin = "text"
    spaced: bool = False


def is_blank(row: Sequence[Any]) -> bool:
    if row and row[0] and isinstance(row[0], str) and row[0][0].isalnum():
        return False
    return all(isinstance(cell, str) and not cell.strip(" \t\r\n\xa0\x00\x1a") for cell in row)


def file_decimal(rows: Sequence[Sequence[Any]], separator: str = "") -> str | None:
    """The decimal mark that most columns of these first rows prove. The separator has a vote, and settles a tie."""
    sample = [(*row[:20], *row[20:][-10:]) for row in rows[:HEAD_ROWS]]
    votes = [decimal_mark(column) for column in zip_longest(*sample)]
    usual = {",": ".", ";": ","}.get(separator)
    cells = (cell for row in sample for cell in row)
    if usual and ((usual == "." and any(votes)) or any(usual in cell and parse_number(cell) for cell in cells)):
        votes.append(usual)
    return max(".," if usual != "," else ",.", key=votes.count) if any(votes) else None


def footer_note(line: int) -> str:
    return f"Line {line} and any below it are taken to be totals or remarks, not data."


def raw_from_rows(rows: SourceRows, layout: FileLayout, request: ReadRequest, decimal: str | None) -> RawTable:
    width = len(layout.names)
    written, pasted = without_predictions(rows.cells)
    kept = [
        index
        for index in range(layout.start, len(written))
        if (row := written[index]) and not is_blank(row) and (row != layout.header or not _has_words(row))
    ]
    body = [written[index] for index in kept]
    notes = [f"From line {rows.lines[pasted[0]]}, the predictions beside pasted trials are left out."] if pasted else []
    if body and (cut := footer_length(body[:HEAD_ROWS], body[-tail_length(width) :], width)):
        notes.append(footer_note(rows.lines[kept[-cut]]))
        del body[-cut:], kept[-cut:]
    notes += short_note(fit_rows(body, [rows.lines[index] for index in kept], layout, rows.spaced))
    if 1 < len(body) <= MOST_ROWS_SUMMED and ends_in_sums(body, request.decimal(decimal)):
        body.pop()
        notes.append(footer_note(rows.lines[kept.pop()]))
    columns = zip(layout.names, zip(*body, strict=True), strict=bool(body))
    cells = {name: column for name, column in columns if request.wants(name)}
    numbers = np.array(kept, np.int64) - layout.start + 1
    return replace(layout.raw_table(cells, numbers, rows.origin, notes), decimal=decimal)


def fit_rows(rows: list[Sequence[Any]], lines: Sequence[int], layout: FileLayout, spaced: bool) -> list[int]:
    """Give every row the table's width, in place. Returns the lines of those that ended early."""
    width = len(layout.names)
    named = max((place for place, name in enumerate(layout.names, 1) if name not in layout.unnamed), default=width)
    short = []
    for place, row in enumerate(rows):
        if len(row) != width:
            blank = is_blank(row)
            rows[place] = _fitted(row, width, lines[place], spaced and not blank)
            short += [lines[place]] if len(row) < named and not blank else []
    return short


def short_note(lines: Sequence[int]) -> list[str]:
    others = f", as do {len(lines) - 1:,} more" if len(lines) > 1 else ""
    return [f"Line {lines[0]} ends early{others}: the last cells are read as missing."] if lines else []


def _has_words(row: Sequence[Any]) -> bool:
    """A header that files pasted together repeat is skipped, unless it could as well be data."""
    return any(character.isalpha() for cell in row for character in text_of(cell))


def _fitted(row: Sequence[Any], width: int, line: int, spaced: bool) -> list[Any]:
    if spaced and len(row) > width and all(word[:1].isalpha() for word in row[width - 1 :]):
        return [*row[: width - 1], " ".join(row[width - 1 :])]
    if not is_blank(row[width:]) or (spaced and len(row) < width):
        cause = "a space or is blank" if spaced else "the separator without quotes around it"
        text = f"Line {line} has {len(row)} cells where the table has {width} columns. Look for a cell that holds "
        raise InputError(Message(text, cause, ", or use ", Remedy("header"), " or ", Remedy("separator"), "."))
    return [*row[:width], *[""] * (width - len(row))]
