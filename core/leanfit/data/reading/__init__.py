"""One reader for the command, the upload and `predict`."""

import io
from collections.abc import Collection, Sequence
from os import PathLike
from typing import Any

import numpy as np

from leanfit.data.table import Column, Table
from leanfit.spec.reading import ReadOptions

_GUESS = ReadOptions()


def read_table(
    source: Any,
    options: ReadOptions = _GUESS,
    *,
    name: str | None = None,
    target: str | None = None,
    like: Sequence[Column] = (),
    only: Collection[str] | None = None,
) -> Table:
    """Read a path, an upload's bytes, a DataFrame, a 2-D array or a sparse matrix."""
    import pandas as pd

    if isinstance(source, str | PathLike | bytes):
        frame = pd.read_csv(io.BytesIO(source) if isinstance(source, bytes) else source)
    elif isinstance(source, pd.DataFrame):
        frame = source
    else:
        frame = pd.DataFrame(source.toarray() if hasattr(source, "toarray") else source)
        frame.columns = pd.Index([str(i + 1) for i in range(frame.shape[1])])
    known = {column.name: column.levels for column in like}
    columns = []
    for key, cells in frame.items():
        if only is not None and str(key) not in only:
            continue
        if cells.dtype.kind in "iuf" and not known.get(str(key)):
            columns.append(Column(str(key), "number", cells.to_numpy(float)))
            continue
        levels = tuple(dict.fromkeys([*known.get(str(key), ()), *sorted(set(cells.dropna().tolist()))]))
        codes = cells.map({level: i for i, level in enumerate(levels)}).to_numpy(float)
        columns.append(Column(str(key), "category", codes, levels))
    return Table(tuple(columns), np.arange(1, len(frame) + 1))
