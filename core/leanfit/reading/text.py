"""Delimited and space-separated text."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from leanfit.errors import InputError, LimitError
from leanfit.names import find_name
from leanfit.reading.aligned import find_cuts, with_tabs
from leanfit.reading.dialect import (
    NOT_A_TABLE,
    ONE_COLUMN,
    SPACES,
    find_encoding,
    find_quote,
    find_separator,
    plain_quotes,
)
from leanfit.reading.layout import HEAD_ROWS, find_layout
from leanfit.reading.limits import MAX_LINE, check_shape
from leanfit.reading.pasted import without_predictions
from leanfit.reading.raw_table import RawTable, ReadRequest
from leanfit.reading.records import count_byte, each_row, split_rows
from leanfit.reading.rows import file_decimal, raw_from_rows
from leanfit.reading.transposed import raw_from_columns
from leanfit.spec.messages import Message, Remedy
from leanfit.spec.reading import SEPARATOR_NAMES, SEPARATORS

# Under these sizes, importing and starting Arrow costs more than it saves.
BULK_CELLS = 400_000
_BULK_ROWS = 150
_HEAD_CHARACTERS = 2**18
_OTHER_FORMAT = re.compile(r'\s*+(?:<\?xml|<!doctype|<html|<table[ >]|%PDF-|\[?\s*\{\s*"|\{\\rtf)', re.IGNORECASE)


def read_text(data: bytes, request: ReadRequest) -> RawTable:
    encoding = find_encoding(data, request.options.encoding or "cp1252")
    try:
        if not encoding.startswith("utf-8"):
            data = io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace", newline="").read().encode()
    except UnicodeError:
        text = f"The file is not in {encoding}. Leave out "
        raise InputError(Message(text, Remedy("encoding"), "."), "encoding") from None
    head = _head(data, request)
    sample = "".join(head)
    if _OTHER_FORMAT.match(sample) or len(re.findall(r"[\x01-\x08\x0e-\x19]", sample[:2000])) > 5:
        raise InputError(NOT_A_TABLE)
    line_count = max(count_byte(data, "\n"), len(head)) if "\n" in sample else count_byte(data, "\r")
    if sample.lstrip()[:1] in ("%", "@") and re.search(rb"(?i)[\r\n]\s{0,9}@attribute\s", data[:MAX_LINE]):
        from leanfit.reading.arff import read_arff

        raw = read_arff(_lines(data), line_count, request)
    else:
        raw = _read_delimited(data, head, line_count, request)
    if encoding.startswith("utf"):
        return raw
    text = f"The file is not Unicode and is read as {encoding}. If letters look wrong, name its code page with "
    notes = (Message(text, Remedy("encoding"), "."), *raw.notes)
    return replace(raw, notes=notes, keys={**raw.keys, "encoding": encoding})


def _read_delimited(data: bytes, head: list[str], line_count: int, request: ReadRequest) -> RawTable:
    if (plain := plain_quotes(data)) is not data:
        data, head = plain, _head(plain, request)
    stated = re.fullmatch(r'"?sep=([\t -~])"?[,;\t]*', head[0].rstrip("\r\n"), re.IGNORECASE) if head else None
    quote, given = find_quote("".join(head)), request.options.separator
    separator = SEPARATORS.get(given, given) if given else stated[1] if stated else find_separator("".join(head), quote)
    # A new file may hold just one column, whose name and cells have spaces in them.
    if head and find_name(head[0].strip(), request.like):
        separator = ONE_COLUMN
    elif separator in (SPACES, ONE_COLUMN) and given != "none" and quote == '"' and (cuts := find_cuts(head)):
        data = "".join(with_tabs(_lines(data), *cuts)).encode()
        raw = _read_parted(data, _head(data, request), line_count, "\t", quote, request)
        return replace(raw, keys={**raw.keys, "separator": "space"})
    raw = _read_parted(data, ["", *head[1:]] if stated else head, line_count, separator, quote, request)
    return replace(raw, keys={**raw.keys, "separator": SEPARATOR_NAMES.get(separator, separator)})


def _read_parted(
    data: bytes, head: list[str], line_count: int, separator: str, quote: str, request: ReadRequest
) -> RawTable:
    if request.options.transpose:
        return raw_from_columns(
            (row for _, row in each_row(_lines(data), separator, quote)), "text", request, separator
        )
    top = split_rows(head, separator, quote=quote)
    layout = find_layout(without_predictions(top.cells)[0], top.lines, request)
    width = len(layout.names)
    check_shape(line_count - layout.start, width)
    decimal = file_decimal(top.cells[layout.start :], separator)
    if line_count * width >= BULK_CELLS and line_count >= _BULK_ROWS and quote == '"' and separator.isascii():
        from leanfit.reading.bulk import read_bulk

        if raw := read_bulk(data, separator, top, layout, request, decimal):
            return raw
    return raw_from_rows(split_rows(_lines(data), separator, width, quote), layout, request, decimal)


def _lines(data: bytes) -> Iterator[str]:
    stream = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="replace", newline="")
    while line := stream.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise LimitError(f"The file has a line longer than the limit of {MAX_LINE:,} characters.")
        yield line


def _head(data: bytes, request: ReadRequest) -> list[str]:
    """The first lines that are not blank, and the blank ones among them; fewer if they are long."""
    head: list[str] = []
    size = filled = 0
    most = HEAD_ROWS + (request.options.header or 0) + (request.options.skip or 0)
    for line in islice(_lines(data), 100 * most):
        head.append(line)
        size += len(line)
        filled += bool(line.strip(",;\t \r\n"))
        if filled >= most or (size > _HEAD_CHARACTERS and filled > most - HEAD_ROWS + 10) or size > 2 * MAX_LINE:
            break
    return head
