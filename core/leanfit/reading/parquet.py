"""Parquet files, and tables in memory that speak Arrow's protocol."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from leanfit.errors import InputError, LimitError
from leanfit.reading.arrow import arrow_cells
from leanfit.reading.frames import read_array, read_frame
from leanfit.reading.identifiers import ROW_NAMES
from leanfit.reading.limits import check_bytes, check_shape
from leanfit.reading.packing import MARK
from leanfit.reading.raw_table import Cells, Coded, Origin, RawTable, ReadRequest, distinct_names

_UNPACKED = "Unpacked, the file"
_TEXT = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def read_parquet(data: bytes, request: ReadRequest) -> RawTable:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        about, schema = file.metadata, file.schema_arrow
        check_shape(about.num_rows, about.num_columns)
        groups = list(map(about.row_group, range(about.num_row_groups)))
        check_bytes(sum(group.total_byte_size for group in groups), _UNPACKED)
        # Repeated strings are stored once, and must stay so. What else may swell is unpacked a little at a time.
        texts = [field.name for field in schema if field.type in _TEXT]
        fixed = all(
            pa.types.is_primitive(kind) or kind in _TEXT or pa.types.is_dictionary(kind) for kind in schema.types
        )
        file = parquet.ParquetFile(pa.BufferReader(data), metadata=about, read_dictionary=texts)
        table = (
            file.read() if fixed else pa.Table.from_batches(_within_limit(file.iter_batches(256)), file.schema_arrow)
        )
        return read_arrow(table, request, schema)
    except MemoryError:
        raise LimitError(f"{_UNPACKED} does not fit in memory. Use fewer rows or columns.") from None
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"The Parquet file is damaged ({str(error).strip()}). Write it again.") from None


def _within_limit(batches: Iterable[Any]) -> Iterator[Any]:
    size = 0
    for batch in batches:
        check_bytes(size := size + batch.nbytes, _UNPACKED)
        yield batch


def read_arrow(source: Any, request: ReadRequest, schema: Any = None) -> RawTable:
    """`schema` is the one that the source was written with, if that differs."""
    table = source if isinstance(source, pa.Table) else pa.RecordBatchReader.from_stream(source).read_all()
    check_shape(table.num_rows, table.num_columns)
    origin: Origin = "array" if (table.schema.metadata or {}).get(MARK) == b"array" else "frame"
    if request.options.transpose:
        return (
            read_array(table.to_pandas().to_numpy(), request)
            if origin == "array"
            else read_frame(table.to_pandas(), request)
        )
    fields = list(schema or table.schema)
    names, notes = distinct_names([ROW_NAMES if name == "__index_level_0__" else name for name in table.column_names])
    names = request.respell(names)
    columns = zip(names, table.columns, fields, strict=True)
    cells = {name: _cells(column, field) for name, column, field in columns if request.wants(name)}
    declared = frozenset(name for name, field in zip(names, fields, strict=True) if pa.types.is_dictionary(field.type))
    return RawTable(names, cells, np.arange(1, table.num_rows + 1), origin, tuple(notes), declared=declared)


def _cells(column: Any, field: Any) -> Cells:
    cells = arrow_cells(_dated(column, field))
    if (field.metadata or {}).get(MARK) == b"json" and isinstance(cells, Coded):
        return Coded([_scalar(text) for text in cells.distinct], cells.codes)
    return cells


def _scalar(text: Any) -> Any:
    """The number, word or truth value that a cell has in JSON. Any other cell stays as it is."""
    with suppress(ValueError, TypeError, RecursionError):
        if isinstance(value := json.loads(text), str | int | float):
            return value
    return text


def _dated(column: Any, field: Any) -> Any:
    """Only pandas knows the moments that its periods stand for. Until it is imported, their type is in the metadata."""
    about = field.metadata or {}
    if about.get(b"ARROW:extension:name") != b"pandas.period" and not hasattr(field.type, "freq"):
        return column
    import pandas as pd

    step = getattr(field.type, "freq", None) or json.loads(about[b"ARROW:extension:metadata"])["freq"]
    ordinals = [pd.NaT.value if ordinal is None else ordinal for ordinal in column.to_pylist()]
    return pa.chunked_array([pa.array(pd.PeriodIndex.from_ordinals(ordinals, freq=step).start_time)])
