"""The quick way through a large, regular text file. Whatever is irregular is left to `rows`."""

import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from leanfit.arrays import Bools
from leanfit.data.reading.arrow import arrow_cells
from leanfit.data.reading.dates import PLAIN_ISO
from leanfit.data.reading.dialect import SPACES
from leanfit.data.reading.footer import footer_length, tail_length
from leanfit.data.reading.grid import Cells, Coded, Grid, Request
from leanfit.data.reading.identifiers import named_as_identifier
from leanfit.data.reading.layout import Layout
from leanfit.data.reading.numbers import COMMON_MISSING, plain_numbers
from leanfit.data.reading.records import count_byte, split_rows
from leanfit.data.reading.rows import Rows, footer_note, is_blank

_MOST_RETRIES = 6
_MOST_THREADS = 8
_PART_BYTES = 2**20
_NUMBER = pa.float64()
_PROBE_ROWS = 12


def read_bulk(data: bytes, separator: str, top: Rows, layout: Layout, request: Request, decimal: str) -> Grid | None:
    """The grid that `grid_of_rows` would give, or None unless each line is one row of the full width."""
    first = [row for row in top.cells[layout.start :] if not is_blank(row)]
    if not first or any(len(row) != len(layout.names) for row in first) or b"\n" not in data:
        return None
    start = 3 if data.startswith(b"\xef\xbb\xbf") else 0
    for _ in range(top.lines[layout.start] - 1):
        start = data.find(b"\n", start) + 1
    end, has_footer = _end_of_data(data, start, separator, first, len(layout.names))
    # Arrow does not see a quote that follows a space.
    if separator != SPACES and data.find(b'"', start) >= 0 and data.find(f'{separator} "'.encode(), start) >= 0:
        return None
    parts = _Parts(data, start, end, len(layout.names))
    cells = _parse(parts, separator, layout.names, _types(first, layout, request, decimal), decimal)
    if cells is None or _repeats_header(cells, layout):
        return None
    notes = (footer_note(top.lines[layout.start] + parts.rows[-1]),) if has_footer else ()
    kept = np.flatnonzero(~_blank_rows(cells, parts.rows[-1], data, start, separator))
    if len(kept) < parts.rows[-1]:
        cells = {name: _take(column, kept) for name, column in cells.items()}
    return Grid(layout.names, cells, kept + 1, "text", layout.notes + notes, layout.unnamed, decimal=decimal)


def _end_of_data(data: bytes, start: int, separator: str, first: list[Any], width: int) -> tuple[int, bool]:
    """The offset of the end of the last line of data, and whether a footer follows it."""
    rows: list[Any] = []
    ends = []
    end = len(data)
    while end > start and len(rows) < tail_length(width):
        begin = max(data.rfind(b"\n", start, end), start - 1)
        line = data[begin + 1 : end].decode(errors="replace").rstrip("\r").replace("\r", " ")
        for row in split_rows([line], separator).cells:
            if not is_blank(row):
                rows.append(row)
                ends.append(end)
        end = begin
    cut = footer_length(first, rows[::-1], width)
    return ends[cut], cut > 0


def _types(first: list[Any], layout: Layout, request: Request, decimal: str) -> dict[str, Any]:
    labelled = request.labelled(layout.names)
    types = {}
    for name, cells in zip(layout.names, zip(*first[:_PROBE_ROWS], strict=True), strict=True):
        if request.wants(name):
            numbers = plain_numbers(cells, decimal)
            # A target of many values is no class, so its spelling does not matter.
            spelt = name in labelled and (name != request.target or len(set(cells)) < _PROBE_ROWS)
            long = numbers is not None and numbers[0] >= 2**53 and named_as_identifier(name)
            types[name] = pa.string() if numbers is None or spelt or long else _NUMBER
            if name not in labelled and not request.options.missing and all(map(PLAIN_ISO.fullmatch, cells)):
                types[name] = pa.timestamp("us")
    return types


class _Parts:
    """The data in runs of whole lines, small enough to stay in cache. Part i starts at row `rows[i]`."""

    def __init__(self, data: bytes, start: int, end: int, width: int) -> None:
        self.buffers = []
        self.rows = [0]
        while start < end:
            stop = data.find(b"\n", start + max(_PART_BYTES, 2**9 * width), end)
            stop = end if stop < 0 else stop + 1
            part = memoryview(data)[start:stop]
            self.buffers.append(part)
            self.rows.append(self.rows[-1] + count_byte(part[:-1], "\n") + 1)
            start = stop


def _parse(
    parts: _Parts, separator: str, names: list[str], types: dict[str, Any], decimal: str
) -> dict[str, Cells] | None:
    """A column that turns out not to hold plain numbers is read again as text."""
    # Looking for "-" and "." slows every number, so they are looked for only after a failure.
    nulls = [cell for cell in COMMON_MISSING if not cell.startswith(("-", "."))]
    read = csv.ReadOptions(column_names=names, block_size=2**30, use_threads=False)
    parse = csv.ParseOptions(delimiter=separator, ignore_empty_lines=False)
    for _ in range(_MOST_RETRIES if types else 0):
        convert = csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=nulls, decimal_point=decimal
        )
        try:
            return _parse_parts(parts, (read, parse, convert), types)
        except pa.ArrowInvalid as error:
            column = re.match(r"In CSV column #(\d+)", str(error))
            if column is None:
                break
            if len(nulls) == len(COMMON_MISSING):
                types[names[int(column[1])]] = pa.string()
            nulls = list(COMMON_MISSING)
    return None


def _parse_parts(parts: _Parts, options: tuple[Any, ...], types: dict[str, Any]) -> dict[str, Cells]:
    names = list(types)
    numeric = [place for place, kind in enumerate(types.values()) if kind == _NUMBER]
    others = sorted(set(range(len(names))).difference(numeric))
    numbers = np.empty((len(numeric), parts.rows[-1]))

    def parse_part(buffer: memoryview, start: int, end: int) -> Any:
        table = csv.read_csv(pa.BufferReader(buffer), *options)
        if table.num_rows != end - start:
            raise pa.ArrowInvalid("a row spans several lines")
        if numeric:
            (batch,) = table.select(numeric).combine_chunks().to_batches()
            numbers[:, start:end] = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy().T
        return table.select(others)

    with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
        rest = pa.concat_tables(pool.map(parse_part, parts.buffers, parts.rows, parts.rows[1:]))
        cells: dict[int, Cells] = dict(zip(others, pool.map(arrow_cells, rest.columns), strict=True))
    cells.update(zip(numeric, numbers, strict=True))
    return {name: cells[place] for place, name in enumerate(names)}


def _repeats_header(cells: dict[str, Cells], layout: Layout) -> bool:
    named = [(cells[name], cell) for name, cell in zip(layout.names, layout.header, strict=False) if name in cells]
    return bool(named) and all(isinstance(column, Coded) and cell in column.distinct for column, cell in named)


def _blank_rows(cells: dict[str, Cells], count: int, data: bytes, start: int, separator: str) -> Bools:
    """Lines with nothing in them. One that lacks only the columns that were read is still a row."""
    blank = np.ones(count, np.bool_)
    for column in cells.values():
        if isinstance(column, Coded):
            blank &= np.array([not cell.strip() for cell in column.distinct])[column.codes]
        else:
            blank &= np.isnan(column)
        if not blank.any():
            return blank
    starts = np.flatnonzero(np.frombuffer(data, np.uint8, offset=start) == ord("\n")) + start + 1
    bounds = np.concatenate([[start], starts, [len(data)]])
    nothing = f'{separator} \t\r\n"'.encode()
    for row in np.flatnonzero(blank):
        blank[row] = not data[bounds[row] : bounds[row + 1]].strip(nothing)
    return blank


def _take(column: Any, rows: Any) -> Cells:
    return Coded(column.distinct, column.codes[rows]) if isinstance(column, Coded) else column[rows]
