"""A table in memory as a Parquet file that is read alike, so that it can be sent to a service."""

import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from leanfit.reading.files import load_bytes
from leanfit.reading.frames import frame_names, read_array, read_frame
from leanfit.reading.raw_table import Cells, Coded, ReadRequest
from leanfit.spec.reading import ReadOptions
from leanfit.table import Column

MARK = b"leanfit"
"""A key of Arrow's metadata. It marks a table that was an `array`, and a column whose cells are `json`."""


def is_file(source: Any) -> bool:
    return isinstance(source, str | PathLike | bytes)


def as_file(source: Any, transpose: bool | None = False, read: Sequence[Column] = ()) -> tuple[bytes, str]:
    """The content and a name. Of the columns in `read`, those that the source lacks are added."""
    if isinstance(source, bytes):
        return source, "upload"
    if is_file(source):
        return load_bytes(Path(source).expanduser()), Path(source).name

    import pyarrow as pa
    from pyarrow import parquet

    from leanfit.reading.parquet import read_arrow

    request, frame = ReadRequest(ReadOptions(), None, {}, None), hasattr(source, "iloc") and source.ndim == 2
    arrow = hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns")
    if frame and transpose and (source.index.dtype.kind != "i" or source.dtypes.iloc[0].kind in "iuf"):
        source = source.rename_axis("").reset_index(allow_duplicates=True)  # its index names the columns
    raw = (read_frame if frame else read_arrow if arrow else read_array)(source, request)
    names = frame_names(source) if frame else raw.names
    columns = [(name, raw.cells[own], own in raw.declared) for name, own in zip(names, raw.names, strict=True)]
    if not transpose:
        columns += [(column.name, _cells_of(column), False) for column in read if column.name not in raw.cells]
    arrays = [_as_arrow(cells, declared) for _, cells, declared in columns]
    fields = [
        pa.field(name, array.type, metadata=mark) for (name, *_), (array, mark) in zip(columns, arrays, strict=True)
    ]
    schema = pa.schema(fields, {MARK: "array"} if raw.origin == "array" else None)
    file = pa.BufferOutputStream()
    parquet.write_table(pa.Table.from_arrays([array for array, _ in arrays], schema=schema), file, compression="zstd")
    return bytes(file.getvalue().to_pybytes()), "table.parquet"


def _as_arrow(cells: Cells, declared: bool) -> tuple[Any, dict[bytes, str] | None]:
    """Arrow has no type for a column that mixes numbers and words, and keeps only text as a category."""
    import pyarrow as pa

    if isinstance(cells, np.ndarray):
        return pa.array(cells), None
    values = [cells.distinct[code] for code in cells.codes.tolist()] if isinstance(cells, Coded) else list(cells)
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    values = [None if value != value else value for value in values]
    kinds = set(map(type, values)) - {type(None)}
    plain = kinds <= {str} or (len(kinds) == 1 and not declared and next(iter(kinds)).__name__ in _ARROW_KINDS)
    if not plain:
        values = [value if value is None else json.dumps(value, default=str) for value in values]
    array = pa.array(values, None if plain and kinds else pa.string())
    return array.dictionary_encode() if declared else array, None if plain else {MARK: "json"}


_ARROW_KINDS = ("bool", "date", "datetime", "Timestamp", "time", "timedelta", "Timedelta", "Decimal")


def _cells_of(column: Column) -> Cells:
    missing = np.isnan(column.values)
    if column.levels:
        return Coded([*column.levels, None], np.where(missing, len(column.levels), column.values).astype(np.int64))
    if column.kind == "date":
        return np.round(column.values * 1e6).astype("datetime64[us]")
    if column.spellings:
        places = np.unique(column.values, return_inverse=True)[1]
        return Coded([*column.spellings, None], places.astype(np.int64))
    return column.values
