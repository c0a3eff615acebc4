"""Tables with a column for each sample, as genes and spectra are often saved."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, dropwhile, islice, zip_longest
from statistics import median_high
from typing import Any

from leanfit.errors import InputError
from leanfit.reading.identifiers import ROW_NAMES
from leanfit.reading.labels import plain_column, text_of, tidy
from leanfit.reading.layout import HEAD_ROWS, find_layout
from leanfit.reading.limits import check_shape
from leanfit.reading.raw_table import Cells, Origin, RawTable, ReadRequest, distinct_names
from leanfit.reading.rows import SourceRows, file_decimal, is_blank, raw_from_rows


def raw_from_columns(
    lines: Iterable[Sequence[Any]], origin: Origin, request: ReadRequest, separator: str = ""
) -> RawTable:
    """Each line is a column. `header` and `skip` count the file's columns, and the first lines show what they find."""
    rest = (line for line in lines if len(line) > 1 and not is_blank(line))
    head = list(islice(rest, 2 * HEAD_ROWS))
    full = median_high([_filled(line) for line in head[len(head) // 2 :]] or [0])
    head = list(dropwhile(lambda line: 2 * _filled(line) <= full + 1 < 2 * full, head))
    if len(head) > 1 and len(head[0]) == len(head[1]) - 1:  # R leaves out the corner
        head[0] = ["", *head[0]]
    decimal = file_decimal(head[::-1], separator if origin == "text" else "")
    turned = [list(map(text_of, row)) for row in zip_longest(*head[:30])]
    header = request.options.header
    header = next((line for line, row in enumerate(turned, 1) if not is_blank(row)), 1) if header is None else header
    probe = ReadRequest(request.options.model_copy(update={"header": header, "categorical": ()}), None, {}, frozenset())
    numbers = range(1, len(turned) + 1)
    layout = find_layout(turned[: HEAD_ROWS + header + (probe.options.skip or 0)], numbers, probe)
    top = raw_from_rows(SourceRows(turned, numbers), layout, probe, decimal)
    kept = (top.rows + layout.start - 1).tolist()
    if not kept:
        return top
    names: list[str] = []
    columns: list[Cells] = []
    written: list[str] = []
    for line in chain(head, rest):
        check_shape(len(kept), len(names) + 1)
        name = tidy(text_of(line[header - 1])) if 0 < header <= len(line) else ""
        if not is_blank(line[len(turned) :]):
            raise InputError(f'The line of "{name}" has {len(line)} cells, where the first lines have {len(turned)}.')
        line = line if len(line) >= len(turned) else [*line, *[""] * len(turned)]
        cells = line[kept[0] : kept[-1] + 1] if kept[-1] - kept[0] < len(kept) else [line[place] for place in kept]
        name, cells = _keyed(name or (ROW_NAMES if header and not names else str(len(names) + 1)), cells)
        names.append(name)
        # Numbers are parsed at once, so that a large file is never held as strings. One string keeps their spelling.
        values = plain_column(cells, request.decimal(decimal, name)) if origin == "text" else None
        columns.append(cells if values is None else values)
        written.append("" if values is None else "\0".join(cells))
    names, notes = distinct_names(names)
    names = request.respell(names)
    labelled = request.labelled(names)
    wanted = {
        name: text.split("\0") if text and name in labelled else column
        for name, column, text in zip(names, columns, written, strict=True)
        if request.wants(name)
    }
    if len(kept) < len(turned) - header:
        notes.append(f"The samples are taken from {len(kept):,} columns of the file, from column {kept[0] + 1} on.")
    unnamed = frozenset(() if header else names)
    return replace(top, names=names, cells=wanted, origin=origin, notes=tuple(notes), unnamed=unnamed, skipped=())


def _filled(line: Sequence[Any]) -> int:
    return len(line) - line.count("")


def _keyed(name: str, cells: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """Cells that all read `state: ill` or `state: well`, as in GEO's files, are the column `state`."""
    key, colon, _ = str(next(filter(None, cells), "")).partition(": ")
    if not colon or not all(str(cell).startswith(f"{key}:") for cell in cells if cell):
        return name, cells
    return key, [text_of(cell)[len(key) + 1 :].strip() for cell in cells]
