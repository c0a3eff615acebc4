"""Parquet files, and tables in memory that speak Arrow's protocol."""

from typing import Any

import numpy as np
import pyarrow as pa

from leanfit.data.reading.arrow import arrow_cells
from leanfit.data.reading.grid import Grid, Request, distinct_names
from leanfit.data.reading.identifiers import ROW_NAMES
from leanfit.data.reading.limits import check_bytes, check_shape
from leanfit.errors import InputError


def read_parquet(data: bytes, request: Request) -> Grid:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        about = file.metadata
        check_shape(about.num_rows, about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        check_bytes(sum(group.total_byte_size for group in groups), "Unpacked, the file")
        return read_arrow(file.read(), request)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"The Parquet file is damaged ({str(error).strip()}). Write it again.") from None


def read_arrow(source: Any, request: Request) -> Grid:
    table = source if isinstance(source, pa.Table) else pa.RecordBatchReader.from_stream(source).read_all()
    check_shape(table.num_rows, table.num_columns)
    names, notes = distinct_names([ROW_NAMES if name == "__index_level_0__" else name for name in table.column_names])
    names = request.respell(names)
    columns = {name: column for name, column in zip(names, table.columns, strict=True) if request.wants(name)}
    cells = {name: arrow_cells(column) for name, column in columns.items()}
    declared = frozenset(name for name, column in columns.items() if pa.types.is_dictionary(column.type))
    return Grid(names, cells, np.arange(1, table.num_rows + 1), "frame", tuple(notes), declared=declared)
