"""DataFrames, arrays and sparse matrices. Every row is kept, in its place."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from leanfit.errors import InputError
from leanfit.reading.limits import check_shape
from leanfit.reading.raw_table import Cells, Coded, RawTable, ReadRequest, distinct_names
from leanfit.reading.transposed import raw_from_columns

if TYPE_CHECKING:
    import pandas as pd


def frame_names(frame: "pd.DataFrame") -> list[str]:
    keys = frame.columns.tolist()
    return [" ".join(filter(None, map(str, key))) if isinstance(key, tuple) else str(key) for key in keys]


def read_frame(frame: "pd.DataFrame", request: ReadRequest) -> RawTable:
    check_shape(*frame.shape)
    spelt = frame_names(frame)
    if request.options.transpose and frame.size:
        lines = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
        if frame.index.dtype.kind != "i" or frame.dtypes.iloc[0].kind in "iuf":
            spelt, lines = ["", *spelt], [[label, *line] for label, line in zip(frame.index, lines, strict=True)]
        return raw_from_columns([spelt, *lines], "frame", request)
    names, notes = distinct_names(spelt)
    names = request.respell(names)
    types = list(frame.dtypes)
    wanted = [place for place, name in enumerate(names) if request.wants(name)]
    cells: dict[str, Cells] = {}
    # Taking columns one by one is slow in pandas, so those of one NumPy number type go together.
    for kind in {types[place] for place in wanted if isinstance(types[place], np.dtype)}:
        if kind.kind in "iuf":
            places = [place for place in wanted if types[place] == kind]
            block = np.array(frame.iloc[:, places].to_numpy().T, order="C")
            cells.update(zip((names[place] for place in places), block, strict=True))
    # New rows that came as JSON hold objects. Where a number is known to be due, its cells need no guessing.
    if places := [place for place in wanted if types[place] == np.dtype(object) and request.is_number(names[place])]:
        for place, column in zip(places, frame.iloc[:, places].to_numpy().T.tolist(), strict=True):
            if all(type(cell) is float or (type(cell) is int and abs(cell) < 2**53) for cell in column):
                cells[names[place]] = np.array(column, np.float64)
    others = [place for place in wanted if names[place] not in cells]
    for place, (_, series) in zip(others, frame.iloc[:, others].items(), strict=True):
        cells[names[place]] = _series_cells(series)
    cells = {names[place]: cells[names[place]] for place in wanted}
    declared = frozenset(names[place] for place in others if types[place] == "category")
    return RawTable(names, cells, np.arange(1, len(frame) + 1), "frame", tuple(notes), declared=declared)


def _series_cells(series: "pd.Series[Any]") -> Cells:
    series = series.dt.start_time if series.dtype.name.startswith("period") else series
    kind = series.dtype.kind
    if kind == "M":
        return (series.dt.tz_convert(None) if series.dt.tz else series).to_numpy()
    if kind in "fmc":
        return _array_cells(series.to_numpy(np.float64, na_value=np.nan) if kind == "f" else series.to_numpy())
    try:
        codes, distinct = series.array.factorize()
    except TypeError:
        codes, distinct = series.map(str, na_action="ignore").array.factorize()
    return Coded([None, *distinct.tolist()], codes.astype(np.int64) + 1)


def read_array(source: Any, request: ReadRequest) -> RawTable:
    sparse = hasattr(source, "toarray")
    array: Any = source if sparse or isinstance(source, np.ndarray) else np.array(source, dtype=object)
    if array.ndim != 2:
        shape = f"{array.ndim}-D " if array.ndim else ""
        raise InputError(
            f"A table is a path, a DataFrame or a 2-D array, not a {shape}{type(source).__name__}. "
            "Reshape your data to rows and columns; for one row of named values, pass pandas.DataFrame([row])."
        )
    array = array.T if request.options.transpose else array
    check_shape(*array.shape)
    names = [str(place + 1) for place in range(array.shape[1])]
    wanted = [place for place, name in enumerate(names) if request.wants(name)]
    if isinstance(array, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(array), np.nan, array.data)
    block = array.tocsc()[:, wanted].T.toarray() if sparse else np.asarray(array).T[wanted]
    columns = zip(wanted, np.ascontiguousarray(block), strict=True)
    cells = {names[place]: _array_cells(column) for place, column in columns}
    return RawTable(names, cells, np.arange(1, array.shape[0] + 1), "array")


def _array_cells(column: NDArray[Any]) -> Cells:
    kind = column.dtype.kind
    if kind == "c":
        raise InputError("Complex data not supported: give the real and imaginary parts as two columns.")
    if kind in "iufmM":
        return column
    cells = column.astype(str).tolist() if kind == "S" else column.tolist()
    return [_scalar(cell) for cell in cells] if kind == "O" else cells


def _scalar(cell: Any) -> Any:
    if type(cell).__name__ in ("NAType", "NaTType"):
        return None
    return cell if isinstance(cell, Hashable) else str(cell)
