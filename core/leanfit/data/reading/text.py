"""Delimited and space-separated text."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from leanfit.data.names import find_name
from leanfit.data.reading.dialect import NOT_A_TABLE, ONE_COLUMN, find_encoding, find_quote, find_separator
from leanfit.data.reading.grid import Grid, Request
from leanfit.data.reading.layout import HEAD_ROWS, find_layout
from leanfit.data.reading.limits import check_shape
from leanfit.data.reading.records import count_byte, split_rows
from leanfit.data.reading.rows import file_decimal, grid_of_rows
from leanfit.errors import InputError, LimitError
from leanfit.spec.messages import Message, Remedy

# Under these sizes, importing and starting Arrow costs more than it saves.
BULK_CELLS = 400_000
_BULK_ROWS = 150
_HEAD_CHARACTERS = 2**18
_LONGEST_LINE = 2**23
_OTHER_FORMAT = re.compile(r'\s*(?:<\?xml|<!doctype|<html|<table[ >]|%PDF-|\[?\s*\{\s*"|\{\\rtf)', re.IGNORECASE)


def read_text(data: bytes, request: Request) -> Grid:
    encoding = find_encoding(data, request.options.encoding or "cp1252")
    try:
        head = _head(_lines(data, encoding), HEAD_ROWS + (request.options.header or 0))
    except UnicodeError:
        raise InputError(
            Message(f"The file is not in {encoding}. Leave out ", Remedy("encoding"), "."), "encoding"
        ) from None
    sample = "".join(head)
    if _OTHER_FORMAT.match(sample) or len(re.findall(r"[\x01-\x08\x0e-\x19]", sample[:2000])) > 5:
        raise InputError(NOT_A_TABLE)
    line_count = max(count_byte(data, "\n"), len(head)) if "\n" in sample else count_byte(data, "\r")
    if sample.lstrip()[:1] in ("%", "@") and re.search(rb"(?i)[\r\n]\s{0,9}@attribute\s", data[:_LONGEST_LINE]):
        from leanfit.data.reading.arff import read_arff

        grid = read_arff(_lines(data, encoding), line_count, request)
    else:
        grid = _read_delimited(data, encoding, head, line_count, request)
    if encoding.startswith("utf"):
        return grid
    note = Message(
        f"The file is not Unicode and is read as {encoding}. If letters look wrong, name its code page with ",
        Remedy("encoding"),
        ".",
    )
    return replace(grid, notes=(note, *grid.notes))


def _read_delimited(data: bytes, encoding: str, head: list[str], line_count: int, request: Request) -> Grid:
    stated = re.fullmatch(r'"?sep=([\t -~])"?[,;\t]*', head[0].rstrip("\r\n"), re.IGNORECASE) if head else None
    quote = find_quote("".join(head))
    separator = stated[1] if stated else find_separator("".join(head), quote)
    # A new file may hold just one column, whose name and cells have spaces in them.
    if head and find_name(head[0], request.like):
        separator = ONE_COLUMN
    top = split_rows(head, separator, quote=quote)
    layout = find_layout([[], *top.cells[1:]] if stated else top.cells, top.lines, request)
    width = len(layout.names)
    check_shape(line_count - layout.start, width)
    decimal = file_decimal(top.cells[layout.start :], "," if separator == ";" and _has_comma(head) else ".")
    if line_count * width >= BULK_CELLS and line_count >= _BULK_ROWS and quote == '"':
        from leanfit.data.reading.bulk import read_bulk

        utf8 = data if encoding.startswith("utf-8") else data.decode(encoding, "replace").encode()
        if grid := read_bulk(utf8, separator, top, layout, request, decimal):
            return grid
    return grid_of_rows(split_rows(_lines(data, encoding), separator, width, quote), layout, request, decimal)


def _has_comma(head: list[str]) -> bool:
    return any(re.search(r"\d,\d", line) for line in head[1:])


def _lines(data: bytes, encoding: str) -> Iterator[str]:
    stream = io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace", newline="")
    while line := stream.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            raise LimitError(f"The file has a line longer than the limit of {_LONGEST_LINE:,} characters.")
        yield line


def _head(lines: Iterable[str], most: int) -> list[str]:
    """The first lines that are not blank, and the blank ones among them; fewer if they are long."""
    head: list[str] = []
    size = filled = 0
    for line in islice(lines, 100 * most):
        head.append(line)
        size += len(line)
        filled += bool(line.strip(",;\t \r\n"))
        if filled >= most or (size > _HEAD_CHARACTERS and filled > most - HEAD_ROWS + 10) or size > 2 * _LONGEST_LINE:
            break
    return head
