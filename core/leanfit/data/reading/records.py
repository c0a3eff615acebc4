"""Splitting lines of text into cells."""

import csv
from array import array
from collections.abc import Iterable

import numpy as np

from leanfit.data.reading.dialect import ONE_COLUMN, SPACES
from leanfit.data.reading.limits import check_shape
from leanfit.data.reading.rows import Rows, is_blank
from leanfit.errors import InputError

_BLOCK = 2**18
_MOST_SURPLUS = 10**6
_NO_CELLS: list[str] = []


def count_byte(data: bytes | memoryview, character: str) -> int:
    """Several times as fast as `bytes.count`."""
    codes = np.frombuffer(data, np.uint8)
    blocks = (codes[start : start + _BLOCK] for start in range(0, len(codes), _BLOCK))
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def split_rows(lines: Iterable[str], separator: str, width: int | None = None, quote: str = '"') -> Rows:
    """The rows of the lines. With no `width` they are a sample, whose last row may break off inside quotes."""
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip().removeprefix("# ") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True)
    cells: list[list[str]] = []
    starts = array("q", [1])
    surplus = 0
    try:
        for row in reader:
            check_shape(0, len(row))
            if width and reader.line_num > starts[-1] and _swallows_rows(row, cells, separator):
                raise _open_quote(quote, starts[-1])
            if width and len(row) > width:
                row = row[:width] if is_blank(row[width:]) else row
                surplus += len(row) - width
            cells.append(row or _NO_CELLS)
            starts.append(reader.line_num + 1)
            # A footnote may run long, but the limit on cells rests on the table's width.
            if surplus > _MOST_SURPLUS:
                raise InputError(f"Line {starts[-2]} and others before it have more cells than the {width} columns.")
    except csv.Error:
        raise _open_quote(quote, starts[-1]) from None
    return Rows(cells, starts, spaced=separator == SPACES)


def _swallows_rows(row: list[str], above: list[list[str]], separator: str) -> bool:
    """Whether a cell of several lines holds what look like whole rows, as after a stray quote."""
    gaps = max(map(len, [row, *above[-5:]])) - 1
    if separator in (SPACES, ONE_COLUMN):
        return True
    for cell in row:
        _, *later = cell.splitlines() or [""]
        whole = [line.count(separator) == gaps for line in later]
        if sum(whole) > 1 or (later and len(row) <= gaps and separator in cell) or (gaps > 2 and any(whole)):
            return True
    return False


def _open_quote(quote: str, line: int) -> InputError:
    return InputError(f"A quote ({quote}) that opens on line {line} is not closed there. Close it or remove it.")
