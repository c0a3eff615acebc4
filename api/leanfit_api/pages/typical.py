"""A real, middling row of a job's table, for What if to start from."""

from datetime import datetime, timedelta
from functools import lru_cache

import numpy as np

from leanfit.arrays import Floats
from leanfit.errors import InputError
from leanfit.prediction.joint import needed_columns
from leanfit.table import Column
from leanfit_api.service import Service
from leanfit_service.store import datasets, jobs


@lru_cache(maxsize=256)
def typical_row(service: Service, job_id: str) -> tuple[str, ...]:
    """A cell for each of the model's columns. It comes from the table, as a model's file must not give a row away."""
    database, model = service.database, service.model(job_id)
    if not (needed := needed_columns(model)):
        return ()
    content = datasets.read_content(database, jobs.get_job(database, job_id).dataset)
    try:
        tables = [each.read(content) for each in model.targets.values()]
    except InputError:  # an earlier release read it, and this one has a question
        return ("",) * len(needed)
    columns = [next(table.by_name[name] for table in tables if name in table.by_name) for name in needed]
    row = int(np.argmin(np.sum([_oddness(column, len(columns)) for column in columns], axis=0)))
    marks = [column.notation.decimal or "." for column in needed.values()]
    return tuple(_as_typed(each, float(each.values[row]), mark) for each, mark in zip(columns, marks, strict=True))


def _oddness(column: Column, of_a_gap: float) -> Floats:
    """For each cell, from 0 at the median or the commonest level to 1 at the ends or the rarest."""
    present = ~np.isnan(column.values)
    _, places, counts = np.unique(column.values[present], return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2) / counts.sum()
    oddness = np.full(len(present), float(of_a_gap))
    oddness[present] = (1 - counts / counts.max(initial=1) if column.levels else np.abs(2 * ranks - 1))[places] ** 2
    return oddness


def _as_typed(column: Column, value: float, decimal: str) -> str:
    if np.isnan(value):
        return ""
    if column.levels:
        return str(column.levels[int(value)])
    if column.kind == "date":
        return (datetime(1970, 1, 1) + timedelta(seconds=value)).isoformat(timespec="seconds")
    return f"{value:.15g}".replace(".", decimal)
