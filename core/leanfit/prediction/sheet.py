"""Named columns as CSV that a spreadsheet opens without running any of it, or as JSON rows."""

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from leanfit.arrays import Floats, Ints
from leanfit.result import Label
from leanfit.tasks.prediction import Labels, Sheet

CHUNK_CELLS = 2**16
"""Text is made for about this many cells at a time."""
_STARTS_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
_HARMLESS = re.compile(r"[+-]+|[+-][\w.,% ]*|[+-][\d.]+[eE][+-]\d+")
"""Signs, numbers and labels such as `-ve`: nothing here can call a function or another program."""


def as_arrays(sheet: Sheet) -> dict[str, NDArray[Any]]:
    return {name: column.array() if isinstance(column, Labels) else column for name, column in sheet.items()}


def as_records(sheet: Sheet) -> list[dict[str, Any]]:
    arrays = (
        np.array(each.levels, object)[each.codes] if isinstance(each, Labels) else each for each in sheet.values()
    )
    return [dict(zip(sheet, cells, strict=True)) for cells in zip(*(array.tolist() for array in arrays), strict=True)]


def as_json(sheets: Iterable[Sheet]) -> Iterator[bytes]:
    """One array of the rows of all the sheets, in pieces. A number that is not finite is null."""
    yield b"["
    for place, piece in enumerate(piece for sheet in sheets for piece in _pieces(sheet)):
        yield b"," * bool(place) + to_json(as_records(piece), inf_nan_mode="null")[1:-1]
    yield b"]"


def as_csv(sheet: Sheet, header: bool = True) -> Iterator[bytes]:
    """UTF-8, in pieces. Numbers read back exactly."""
    if header:
        yield b",".join(map(csv_cell, sheet)) + b"\n"
    for piece in _pieces(sheet):
        yield b"\n".join(map(b",".join, zip(*map(_cells, piece.values()), strict=True))) + b"\n"


def for_excel(content: bytes) -> bytes:
    """Without a byte-order mark, Excel takes a file to be in its own code page. ASCII is the same in all."""
    return content if content.isascii() else codecs.BOM_UTF8 + content


def _pieces(sheet: Sheet) -> Iterator[Sheet]:
    step = CHUNK_CELLS // len(sheet) + 1
    for start in range(0, len(next(iter(sheet.values()))), step):
        yield {name: column[start : start + step] for name, column in sheet.items()}


def _cells(column: Floats | Ints | Labels) -> list[bytes]:
    if isinstance(column, Labels):
        cells: list[bytes] = np.array([csv_cell(level) for level in column.levels], object)[column.codes].tolist()
        return cells
    # The JSON writer gives the same digits as repr, ten times as fast.
    return to_json(column.tolist())[1:-1].split(b",")


def csv_cell(label: Label, separator: str = ",") -> bytes:
    text = str(label)
    if _STARTS_FORMULA.match(text) and not _HARMLESS.fullmatch(text):
        text = "'" + text
    # Where a spreadsheet splits at semicolons or tabs, an unquoted one would start a new cell.
    if re.search(r'[",;\t\r\n]', text) or separator in text:
        text = '"' + text.replace('"', '""') + '"'
    return text.encode(errors="replace")
