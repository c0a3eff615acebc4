"""Arrow columns as cells. Arrow's own conversions to NumPy import pandas, so they are avoided."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from leanfit.data.reading.grid import Cells, Coded


def arrow_cells(column: Any) -> Cells:
    kind = column.type
    if pa.types.is_floating(kind) or (pa.types.is_integer(kind) and column.null_count):
        return _numbers(column.cast(pa.float64(), safe=False) if kind != pa.float64() else column, "f8")
    if pa.types.is_integer(kind):
        return _numbers(column.cast(pa.int64(), safe=False), "i8")
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        micros = column.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
        return _numbers(micros, "datetime64[us]")
    if pa.types.is_duration(kind):
        return _numbers(column.cast(pa.duration("us"), safe=False), "m8[us]")
    if pa.types.is_nested(kind) or pa.types.is_null(kind) or pa.types.is_decimal(kind):
        return [str(cell) if isinstance(cell, list | dict) else cell for cell in column.to_pylist()]
    plain = column.cast(kind.value_type) if pa.types.is_dictionary(kind) else column
    coded = plain.dictionary_encode(null_encoding="encode")
    indices = pa.chunked_array([chunk.indices for chunk in coded.chunks], pa.int32())
    distinct = coded.chunks[-1].dictionary.to_pylist() if coded.chunks else []
    return Coded(distinct, _numbers(indices, "i4").astype(np.int64))


def _numbers(column: Any, dtype: str) -> NDArray[Any]:
    values = np.empty(len(column), dtype)
    end = 0
    for chunk in column.chunks:
        start, end = end, end + len(chunk)
        if start == end:
            continue
        valid, data = chunk.buffers()
        values[start:end] = np.frombuffer(data, dtype, len(chunk), chunk.offset * values.itemsize)
        if chunk.null_count:
            bits = np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")
            values[start:end][bits[chunk.offset : chunk.offset + len(chunk)] == 0] = None
    return values
