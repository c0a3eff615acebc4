"""From keywords as Python users give them, with vectors and estimators among them, to a table and a spec."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from leanfit.data.dataset import FEWEST_ROWS, read_for_job
from leanfit.errors import InputError
from leanfit.models.family import Family
from leanfit.reading import read_table
from leanfit.reading.raw_table import distinct_names
from leanfit.spec.job import JobSpec, parse_spec
from leanfit.spec.reading import ReadOptions
from leanfit.spec.targets import as_target
from leanfit.table import Column, Table

VECTOR_KEYS = ("target", "event", "groups", "time", "weights")
"""The keys that take a value for each row in place of a column's name."""


def job_inputs(data: Any, keys: Mapping[str, Any]) -> tuple[Table, JobSpec, Family | None]:
    """The arguments of `plan_job`."""
    keys = {key: value for key, value in keys.items() if value is not None}
    family = None if isinstance(keys.get("model", ""), str) else _name_estimator(keys)
    if callable(keys.get("metric")):
        from leanfit.stats.scorers import name_of

        keys["metric"] = name_of(keys["metric"])
    outcomes = _outcomes(keys.get("target"))
    if outcomes or _is_list_of_names(keys.get("target")):
        keys["target"] = as_target([name for name, _ in outcomes] or list(keys["target"]))
    vectors = {key: keys[key] for key in VECTOR_KEYS if not _is_name(keys.get(key, ""))}
    names = {key: _vector_name(key, vector) for key, vector in vectors.items()}
    spec = parse_spec(plain(keys | names))
    table = read_for_job(data, spec)
    for key, vector in vectors.items():
        check_row_order(data, key, vector)
        table, names[key] = _with_column(table, _vector_column(table, key, names[key], vector, spec))
    columns = []
    for name, vector in outcomes:
        check_row_order(data, "target", vector)
        table, column = _with_column(table, _vector_column(table, "target", name, vector, spec))
        columns.append(column)
    return table, spec.model_copy(update=names | ({"target": as_target(columns)} if columns else {})), family


def _is_name(value: Any) -> bool:
    return isinstance(value, str) or np.isscalar(value)


def _is_list_of_names(target: Any) -> bool:
    """A vector of labels has at least as many entries as a job needs rows, and repeats some or holds numbers."""
    if not (isinstance(target, list | tuple) or hasattr(target, "get_loc")):
        return False
    if not len(target) or not all(isinstance(entry, str) for entry in target):
        return False
    return len(target) < FEWEST_ROWS or (len(set(target)) == len(target) and any(map(_has_word, target)))


def _has_word(text: str) -> bool:
    return any(letter.isalpha() and letter not in "eE" for letter in text)


def _outcomes(target: Any) -> list[tuple[str, Any]]:
    """The named columns of a DataFrame or an array of several targets."""
    if getattr(target, "ndim", 1) != 2 or target.shape[1] < 2:
        return []
    if hasattr(target, "iloc"):
        return [(str(name), target.iloc[:, place]) for place, name in enumerate(target.columns)]
    return [(f"target_{place}", column) for place, column in enumerate(np.asarray(target).T, 1)]


def check_row_order(data: Any, key: str, vector: Any) -> None:
    """Rows are paired by position. Where both have the same index labels in other orders, that is surely not meant."""
    if not (hasattr(data, "iloc") and hasattr(vector, "iloc")) or data.index.equals(vector.index):
        return
    if len(data) == len(vector) and data.index.isin(vector.index).all() and vector.index.isin(data.index).all():
        raise InputError(
            f'The table and "{key}" have the same index labels in different orders. Pair the rows by label, with '
            "y.loc[X.index], or by position, with y.to_numpy().",
            key,
        )


def _name_estimator(keys: dict[str, Any]) -> Family | None:
    """Puts the estimator's name and parameters in `keys`. One that a spec cannot hold is returned as a family."""
    from leanfit.models.estimator import Estimator
    from leanfit.models.estimator.form import form_of

    family = Estimator(estimator := keys.pop("model"))
    try:
        name, params = form_of(estimator)
    except InputError:
        return family
    given = keys.get("params", {})
    varied = [keys["search"].get(key) or () for key in ("ranges", "grid") if isinstance(keys.get("search"), Mapping)]
    fixed = {key: value for key, value in params.items() if not any(key in each for each in varied)}
    keys |= {"model": name, "params": fixed | dict(given) if isinstance(given, Mapping) else given}
    return None


def plain(value: Any) -> Any:
    """NumPy's numbers and arrays, which grids of settings are made of, as Python's own."""
    if isinstance(value, Mapping):
        return {key if isinstance(key, str) else str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _vector_name(key: str, vector: Any) -> str:
    name = getattr(vector, "name", None)
    return name if isinstance(name, str) and name.strip() else key


def _vector_column(table: Table, key: str, name: str, vector: Any, spec: JobSpec) -> Column:
    values = np.asarray(vector, object if isinstance(vector, list | tuple) else None)
    if values.shape not in ((len(table.rows),), (len(table.rows), 1)):
        raise InputError(
            f'"{key}" has shape {values.shape}. Give a column\'s name, or one value for each of the '
            f"{len(table.rows):,} rows.",
            key,
        )
    source = vector.to_frame("1") if hasattr(vector, "to_frame") and hasattr(vector, "iloc") else values.reshape(-1, 1)
    spelling = ReadOptions(missing=spec.missing, undetected=spec.undetected, decimal=spec.decimal)
    read = read_table(source, spelling, target="1" if key == "target" else None)
    return replace(read.columns[0], name=name)


def _with_column(table: Table, column: Column) -> tuple[Table, str]:
    """The table with the column in it, and its name there. It may be a column that the table has already."""
    namesake = table.by_name.get(column.name)
    if namesake and np.array_equal(namesake.values, column.values, equal_nan=True):
        return table, column.name
    name = distinct_names([*table.by_name, column.name])[0][-1]
    return replace(table, columns=(*table.columns, replace(column, name=name))), name
