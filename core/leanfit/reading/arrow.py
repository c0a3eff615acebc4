"""Arrow columns as cells. Arrow's own conversions to NumPy import pandas, so they are avoided."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from leanfit.reading.raw_table import Cells, Coded


def arrow_cells(column: Any) -> Cells:
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return arrow_cells(pa.chunked_array([chunk.storage for chunk in column.chunks], kind.storage_type))
    if pa.types.is_floating(kind):
        return _numbers(column.cast(pa.float64(), safe=False) if kind != pa.float64() else column, "f8")
    if pa.types.is_integer(kind) and not column.null_count:
        return _numbers(column, f"{'u' if pa.types.is_unsigned_integer(kind) else 'i'}{kind.byte_width}")
    if pa.types.is_integer(kind):
        values = _numbers(column.cast(pa.float64(), safe=False), "f8")
        return column.to_pylist() if (np.abs(values) >= 2**53).any() else values
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        micros = column.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
        return _numbers(micros, "datetime64[us]")
    if pa.types.is_duration(kind):
        return _numbers(column.cast(pa.duration("us"), safe=False), "m8[us]")
    if pa.types.is_nested(kind) or pa.types.is_null(kind) or pa.types.is_decimal(kind):
        return [str(cell) if isinstance(cell, list | dict) else cell for cell in column.to_pylist()]
    coded = column if pa.types.is_dictionary(kind) else column.dictionary_encode()
    whole = coded.unify_dictionaries() if coded is column and column.num_chunks > 1 else coded
    indices = pa.chunked_array([chunk.indices for chunk in whole.chunks], whole.type.index_type)
    distinct = whole.chunks[-1].dictionary.to_pylist() if whole.chunks else []
    if distinct and isinstance(distinct[0], bytes):
        distinct = [cell.decode(errors="backslashreplace") for cell in distinct]
    codes = _numbers(indices.cast(pa.float64()), "f8")
    codes[np.isnan(codes)] = len(distinct)
    return Coded([*distinct, None] if indices.null_count else distinct, codes.astype(np.int64))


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
