"""One reader for the command, the upload and `predict`."""

import contextlib
import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from leanfit.errors import InputError
from leanfit.reading.columns import ColumnReader
from leanfit.reading.files import load_bytes, read_file
from leanfit.reading.frames import read_array, read_frame
from leanfit.reading.raw_table import RawTable, ReadRequest
from leanfit.spec.reading import ReadOptions
from leanfit.table import Column, Table

_GUESS = ReadOptions()
_WAYS: tuple[dict[str, Any], ...] = ({}, {"separator": None}, {"separator": None, "transpose": False, "header": None})


def read_table(
    source: Any,
    options: ReadOptions = _GUESS,
    *,
    name: str | None = None,
    target: str | None = None,
    like: Sequence[Column] = (),
    only: Collection[str] | None = None,
) -> Table:
    """Read a path, a file's bytes, a DataFrame, a 2-D array or a sparse matrix.

    `name` is what messages call the source. The `target` keeps the spelling of its labels.
    A column named in `like` is read as that one was: its levels come first, and a word among its
    numbers is an error. One of kind `text` gives the cells as they are written. With `only`, other
    columns are skipped. Asking for a column that the source lacks is an error only in `Table.column`.
    """
    request = ReadRequest(
        options, target, {column.name: column for column in like}, None if only is None else frozenset(only)
    )
    content = load_bytes(Path(source).expanduser()) if isinstance(source, str | PathLike) else source
    called = name or (Path(source).name if isinstance(source, str | PathLike) else None)
    # New rows need not be parted or turned as the training file was.
    for keys in _WAYS if like and (options.separator or options.transpose) else ():
        with contextlib.suppress(InputError):
            table = _read(content, replace(request, options=options.model_copy(update=keys)), called)
            if any(_is_like(table.by_name[known.name], known) for known in like if known.name in table.by_name):
                return table
    return _read(content, request, called)


def _is_like(column: Column, known: Column) -> bool:
    return not known.levels or bool((column.values < len(known.levels)).any())


def _read(content: Any, request: ReadRequest, name: str | None) -> Table:
    raw = _read_raw(content, request)
    if not len(raw.rows) or not raw.names:
        what = f'"{name}"' if name else "The table"
        raise InputError(f"{what} has no {'rows of data' if raw.names else 'columns'}.")
    reader = ColumnReader(raw, request)
    columns = [reader.read(column, cells) for column, cells in raw.cells.items()]
    kept = tuple(column for column in columns if column.kind != "empty" or column.name not in raw.unnamed)
    numbers = tuple(raw.names) if len(raw.unnamed) == len(raw.names) else ()
    if raw.origin == "array":  # one that was sent to a service has its target and the like beside it, by name
        numbers = tuple(name for place, name in enumerate(raw.names, 1) if name == str(place))
    if numbered := set(numbers):
        kept = tuple(replace(column, numbered=column.name in numbered) for column in kept)
    read_as = request.options.model_copy(update={**raw.keys, **reader.keys})
    return Table(kept, raw.rows, (*raw.notes, *reader.notes), numbers, read_as, raw.sheets, raw.weights, raw.stubs)


def _read_raw(source: Any, request: ReadRequest) -> RawTable:
    if isinstance(source, bytes):
        return read_file(source, request)
    # Whoever holds a DataFrame has imported pandas; nobody else should wait for it.
    if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        return read_frame(source, request)
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns"):
        from leanfit.reading.parquet import read_arrow

        return read_arrow(source, request)
    return read_array(source, request)
