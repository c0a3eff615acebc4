"""Splitting lines of text into cells."""

import csv
from collections.abc import Iterable

import numpy as np

from leanfit.data.reading.dialect import ONE_COLUMN, SPACES
from leanfit.data.reading.rows import Rows
from leanfit.errors import InputError

_BLOCK = 2**18


def count_byte(data: bytes | memoryview, character: str) -> int:
    """Several times as fast as `bytes.count`."""
    codes = np.frombuffer(data, np.uint8)
    blocks = (codes[start : start + _BLOCK] for start in range(0, len(codes), _BLOCK))
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def split_rows(lines: Iterable[str], separator: str, complete: bool = True) -> Rows:
    """The rows of the lines. Unless they are `complete`, the last row may break off inside quotes."""
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip().removeprefix("# ") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    cells: list[list[str]] = []
    starts = [1]
    try:
        for row in reader:
            if complete and reader.line_num > starts[-1] and _swallows_rows(row, cells, separator):
                raise _open_quote(starts[-1])
            cells.append(row)
            starts.append(reader.line_num + 1)
    except csv.Error:
        raise _open_quote(starts[-1]) from None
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


def _open_quote(line: int) -> InputError:
    return InputError(f'A quote (") that opens on line {line} is not closed there. Close it or remove it.')
