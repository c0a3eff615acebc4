"""The quick way through a large text file: Arrow parses parts of it side by side."""

import csv
import io
import math
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from leanfit.arrays import Bools, Ints
from leanfit.cores import usable_cores
from leanfit.reading.arrow import arrow_cells
from leanfit.reading.dates import PLAIN_ISO
from leanfit.reading.dialect import SPACES
from leanfit.reading.footer import MOST_ROWS_SUMMED, SUM_TOLERANCE, footer_length, tail_length
from leanfit.reading.labels import may_be_codes, named_as_code, plain_column
from leanfit.reading.layout import FileLayout
from leanfit.reading.numbers import COMMON_MISSING
from leanfit.reading.raw_table import Cells, Coded, RawTable, ReadRequest
from leanfit.reading.records import count_byte, split_rows
from leanfit.reading.rows import SourceRows, fit_rows, footer_note, is_blank, short_note

_MOST_ATTEMPTS = 6
_MOST_CODES = 50
_MOST_THREADS = 8
_PART_BYTES = 2**20
_PROBE_ROWS = 12
_NUMBER = pa.float64()
_FAILED_COLUMN = re.compile(r"In CSV column #(\d+)")
_SPANS_LINES = "a row spans several lines"


def read_bulk(
    data: bytes, separator: str, top: SourceRows, layout: FileLayout, request: ReadRequest, mark: str | None
) -> RawTable | None:
    """The raw table that `raw_from_rows` would give, or None unless each line is one row of data."""
    first = [row for row in top.cells[layout.start :] if not is_blank(row)]
    if not first:
        return None
    data = data if b"\n" in data else data.replace(b"\r", b"\n")
    line = top.lines[layout.start]
    start = 3 if data.startswith(b"\xef\xbb\xbf") else 0
    for _ in range(line - 1):
        start = data.find(b"\n", start) + 1
    end, has_footer = _end_of_data(data, start, separator, first, len(layout.names))
    body = _Body(data, start, end, line, separator, layout)
    nulls = COMMON_MISSING.intersection(chain([""], *first))
    cells = body.parse(_types(first, layout, request, mark), request.decimal(mark), nulls)
    if cells is None or _repeats_header(cells, layout) or (body.rows <= MOST_ROWS_SUMMED and _may_end_in_sums(cells)):
        return None
    footer = [footer_note(line + body.rows)] if has_footer else []
    notes = [*footer, *short_note(sorted(body.short_lines))]
    kept = np.flatnonzero(~_blank_rows(cells, body.rows, data, start, separator))
    if len(kept) < body.rows:
        cells = {name: _take(column, kept) for name, column in cells.items()}
    return replace(layout.raw_table(cells, kept + 1, "text", notes), decimal=mark)


def _end_of_data(data: bytes, start: int, separator: str, first: list[Any], width: int) -> tuple[int, bool]:
    """The offset of the end of the last line of data, and whether a footer follows it."""
    rows: list[Any] = []
    ends = []
    end = len(data)
    while end > start and len(rows) < tail_length(width):
        begin = max(data.rfind(b"\n", start, end), start - 1)
        line = data[begin + 1 : end].decode(errors="replace").rstrip("\r").replace("\r", " ")
        if line.strip(f" {separator}") and not is_blank(row := split_rows([line], separator).cells[0]):
            rows.append(row)
            ends.append(end)
        end = begin
    cut = footer_length(first, rows[::-1], width)
    return ends[cut], cut > 0


def _types(first: list[Any], layout: FileLayout, request: ReadRequest, mark: str | None) -> dict[str, Any]:
    labelled, decimal = request.labelled(layout.names), request.decimal(mark)
    targets = request.targets(layout.names)
    columns = dict(zip(layout.names, zip_longest(*first, [""] * len(layout.names), fillvalue=""), strict=False))
    # The twin of a code, 1.10 to its 1.1, may come on any line. Many such columns are measurements.
    codes = set(islice((name for name, cells in columns.items() if may_be_codes(cells)), _MOST_CODES))
    codes = {*(codes if len(codes) < _MOST_CODES else ()), *filter(named_as_code, columns)}
    types = {}
    for name, column in columns.items():
        if request.wants(name):
            cells = column[:-1][:_PROBE_ROWS]
            numbers = plain_column(cells, decimal) if request.decimal(mark, name) == decimal else None
            # A target of many values is no class, so its spelling does not matter.
            spelt = name in labelled and (name not in targets or len(set(cells)) < _PROBE_ROWS)
            types[name] = pa.string() if numbers is None or spelt or name in codes else _NUMBER
            if name not in labelled and not request.options.missing and all(map(PLAIN_ISO.fullmatch, cells)):
                types[name] = pa.timestamp("us")
    return types


@dataclass
class _Part:
    """A run of whole lines, small enough to stay in cache, and the rows that they are."""

    text: bytes | memoryview
    rows: range
    regular: bool


class _Body:
    """The lines of data, which begin on `line` of the file."""

    def __init__(self, data: bytes, start: int, end: int, line: int, separator: str, layout: FileLayout) -> None:
        self.line, self.separator, self.layout = line, separator, layout
        self.parts: list[_Part] = []
        self.rows = 0
        self.short_lines: list[int] = []
        # Arrow sees neither a run of spaces as one separator nor a quote that follows a space.
        quoted = data.find(b'"', start) >= 0
        signs = [b"  ", b"\t"] if separator == SPACES else [f'{separator} "'.encode()] if quoted else []
        while start < end:
            stop = data.find(b"\n", start + max(_PART_BYTES, 2**9 * len(layout.names)), end) + 1 or end
            text = memoryview(data)[start:stop]
            rows = range(self.rows, self.rows + count_byte(text[:-1], "\n") + 1)
            self.parts.append(_Part(text, rows, all(data.find(sign, start, stop) < 0 for sign in signs)))
            start, self.rows = stop, rows.stop

    def parse(self, types: dict[str, Any], decimal: str, nulls: frozenset[str]) -> dict[str, Cells] | None:
        """A column that turns out not to hold plain numbers is read again as text.

        Each spelling of missing slows every number, so others than `nulls` are looked for only after a failure.
        """
        read = pa.csv.ReadOptions(column_names=self.layout.names, block_size=2**30, use_threads=False)
        parse = pa.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False)
        for _ in range(_MOST_ATTEMPTS if types else 0):
            convert = pa.csv.ConvertOptions(
                column_types=types, include_columns=list(types), null_values=list(nulls), decimal_point=decimal
            )
            try:
                return self._parse_all((read, parse, convert), types)
            except pa.ArrowInvalid as error:
                if (column := _FAILED_COLUMN.match(str(error))) is None:
                    break
                if nulls == COMMON_MISSING:
                    types[self.layout.names[int(column[1])]] = pa.string()
                nulls = COMMON_MISSING
        return None

    def _parse_all(self, options: Sequence[Any], types: dict[str, Any]) -> dict[str, Cells]:
        numeric = [place for place, kind in enumerate(types.values()) if kind == _NUMBER]
        others = sorted(set(range(len(types))).difference(numeric))
        numbers = np.empty((len(numeric), self.rows))

        def store(part: _Part) -> Any:
            table = self._parse_part(part, options)
            if numeric:
                (batch,) = table.select(numeric).combine_chunks().to_batches()
                block = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
                numbers[:, part.rows.start : part.rows.stop] = block.T
            return table.select(others)

        # Arrow's own count of cores would obey OMP_NUM_THREADS, which the command sets to 1.
        with ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS)) as pool:
            rest = pa.concat_tables(pool.map(store, self.parts))
            cells: dict[int, Cells] = dict(zip(others, pool.map(arrow_cells, rest.columns), strict=True))
        cells.update(zip(numeric, numbers, strict=True))
        return {name: cells[place] for place, name in enumerate(types)}

    def _parse_part(self, part: _Part, options: Sequence[Any]) -> Any:
        if not part.regular:
            self._rewrite(part)
        try:
            table = pa.csv.read_csv(pa.BufferReader(part.text), *options)
        except pa.ArrowInvalid as error:
            if _FAILED_COLUMN.match(str(error)):
                raise
            self._rewrite(part)
            table = pa.csv.read_csv(pa.BufferReader(part.text), *options)
        if table.num_rows != len(part.rows):
            raise pa.ArrowInvalid(_SPANS_LINES)
        return table

    def _rewrite(self, part: _Part) -> None:
        """Split the part the slow way, and write it again with every row of the full width."""
        text = io.StringIO(str(part.text, "utf-8", "replace"), newline="")
        rows = list(split_rows(text, self.separator).cells)
        if len(rows) != len(part.rows):
            raise pa.ArrowInvalid(_SPANS_LINES)
        lines = range(self.line + part.rows.start, self.line + part.rows.stop)
        self.short_lines.extend(fit_rows(rows, lines, self.layout, self.separator == SPACES))
        csv.writer(text := io.StringIO(), delimiter=self.separator).writerows(rows)
        part.text, part.regular = text.getvalue().encode(), True


def _repeats_header(cells: dict[str, Cells], layout: FileLayout) -> bool:
    named = [(cells[name], cell) for name, cell in zip(layout.names, layout.header, strict=False) if name in cells]
    return bool(named) and all(isinstance(column, Coded) and cell in column.distinct for column, cell in named)


def _may_end_in_sums(cells: dict[str, Cells]) -> bool:
    numeric = [column for column in cells.values() if isinstance(column, np.ndarray) and column.dtype.kind == "f"]
    filled = [column for column in numeric if not math.isnan(column[-1])]
    with np.errstate(all="ignore"):  # a cell may be infinite
        return bool(filled) and all(math.isclose(c[-1], np.nansum(c[:-1]), rel_tol=SUM_TOLERANCE) for c in filled)


def _blank_rows(cells: dict[str, Cells], count: int, data: bytes, start: int, separator: str) -> Bools:
    """Lines with nothing in them. One that lacks only the columns that were read is still a row."""
    blank = np.ones(count, np.bool_)
    for column in sorted(cells.values(), key=lambda column: isinstance(column, Coded)):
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


def _take(column: Any, rows: Ints) -> Cells:
    return Coded(column.distinct, column.codes[rows]) if isinstance(column, Coded) else column[rows]
