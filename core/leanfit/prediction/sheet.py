"""Named columns as CSV that a spreadsheet opens without running any of it, or as JSON rows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from leanfit.arrays import Floats, Ints
from leanfit.result import Label

CHUNK_ROWS = 50_000
_STARTS_FORMULA = re.compile(r"\s*[=+@-]|[\t\r]")
_HARMLESS = re.compile(r"[+-]+|[+-][\w.,% ]*|[+-][\d.]+[eE][+-]\d+")
"""Signs, numbers and labels such as `-ve`: nothing here can call a function or another program."""


@dataclass(frozen=True, eq=False)
class Labels:
    """A column of labels: `codes` (rows,) are places in `levels`."""

    levels: Sequence[Label]
    codes: Ints

    def __len__(self) -> int:
        return len(self.codes)

    def array(self) -> NDArray[Any]:
        """Labels of one type give an array of that type. Mixed ones stay objects, so that none is respelt."""
        mixed = len({type(level) for level in self.levels}) > 1
        return np.array(self.levels, object if mixed else None)[self.codes]


Sheet = Mapping[str, Floats | Ints | Labels]


def as_arrays(sheet: Sheet) -> dict[str, NDArray[Any]]:
    return {name: column.array() if isinstance(column, Labels) else column for name, column in sheet.items()}


def as_records(sheet: Sheet) -> list[dict[str, Any]]:
    columns = [array.tolist() for array in as_arrays(sheet).values()]
    return [dict(zip(sheet, cells, strict=True)) for cells in zip(*columns, strict=True)]


def as_csv(sheet: Sheet) -> Iterator[bytes]:
    """UTF-8, in pieces. Numbers read back exactly."""
    yield b",".join(map(_cell, sheet)) + b"\n"
    columns = [
        np.array([_cell(level) for level in column.levels], object)[column.codes]
        if isinstance(column, Labels)
        else column
        for column in sheet.values()
    ]
    for start in range(0, len(columns[0]), CHUNK_ROWS):
        cells = [_cells(column[start : start + CHUNK_ROWS]) for column in columns]
        yield b"\n".join(map(b",".join, zip(*cells, strict=True))) + b"\n"


def _cells(column: NDArray[Any]) -> list[bytes]:
    cells: list[Any] = column.tolist()
    # The JSON writer gives the same digits as repr, ten times as fast.
    return cells if column.dtype == object else to_json(cells)[1:-1].split(b",")


def _cell(label: Label) -> bytes:
    text = str(label)
    if _STARTS_FORMULA.match(text) and not _HARMLESS.fullmatch(text):
        text = "'" + text
    # Where a spreadsheet splits at semicolons or tabs, an unquoted one would start a new cell.
    if re.search(r'[",;\t\r\n]', text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode(errors="replace")
