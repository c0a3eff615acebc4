"""Splitting lines of text into cells."""

import contextlib
import csv
from array import array
from collections.abc import Iterable, Iterator

import numpy as np

from leanfit.errors import InputError
from leanfit.reading.dialect import ONE_COLUMN, SPACES
from leanfit.reading.limits import MAX_LINE, check_shape
from leanfit.reading.rows import SourceRows, is_blank

_BLOCK = 2**18
_MOST_SURPLUS = 10**6
_NO_CELLS: list[str] = []

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


def count_byte(data: bytes | memoryview, character: str) -> int:
    """Several times as fast as `bytes.count`."""
    codes = np.frombuffer(data, np.uint8)
    blocks = (codes[start : start + _BLOCK] for start in range(0, len(codes), _BLOCK))
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def each_row(lines: Iterable[str], separator: str, quote: str, whole: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Each row, and the line on which it starts. Lines that are not the `whole` file may break off inside quotes."""
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip().removeprefix("# ") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True)
    start, above = 1, 0
    with contextlib.suppress(csv.Error):
        for row in reader:
            if whole and reader.line_num > start and _swallows_rows(row, max(above, len(row)) - 1, separator):
                break
            yield start, row
            start, above = reader.line_num + 1, len(row) or above
        else:
            return
    raise InputError(f"A quote ({quote}) that opens on line {start} is not closed there. Close it or remove it.")


def split_rows(lines: Iterable[str], separator: str, width: int | None = None, quote: str = '"') -> SourceRows:
    """The rows of the lines. With no `width` they are a sample."""
    cells: list[list[str]] = []
    starts = array("q")
    surplus = 0
    for line, row in each_row(lines, separator, quote, whole=bool(width)):
        if len(row) > (width or 0):
            check_shape(0, len(row))
            row = row[:width] if width and is_blank(row[width:]) else row
            # A footnote may run long, but the limit on cells rests on the table's width.
            if width and (surplus := surplus + len(row) - width) > _MOST_SURPLUS:
                raise InputError(f"Line {line} and others before it have more cells than the {width} columns.")
        cells.append(row or _NO_CELLS)
        starts.append(line)
    return SourceRows(cells, starts, spaced=separator == SPACES)


def _swallows_rows(row: list[str], gaps: int, separator: str) -> bool:
    """Whether a row of several lines holds what look like whole rows, as after a stray quote."""
    lines = separator.join(row).splitlines()
    if separator in (SPACES, ONE_COLUMN) or (len(lines) > 1 and all(line.count(separator) == gaps for line in lines)):
        return True
    for cell in row:
        _, *later = cell.splitlines() or [""]
        whole = [line.count(separator) == gaps for line in later]
        if sum(whole) > 1 or (later and len(row) <= gaps and separator in cell) or (gaps > 2 and any(whole)):
            return True
    return False
