"""What `run` is asked for, as a file and a spec that a service takes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from leanfit.data.dataset import read_for_job
from leanfit.errors import InputError, listing
from leanfit.interface.keywords import job_inputs
from leanfit.reading.packing import as_file, is_file
from leanfit.spec.job import OWN_MARK, JobSpec
from leanfit.table import Column


def job_to_send(data: Any, keys: Mapping[str, Any]) -> tuple[bytes, str, JobSpec]:
    """The file's content and name, and the spec. The file is read back, so that no other table is ever fitted."""
    if is_file(data):
        data, name = as_file(data)
    table, spec, family = job_inputs(data, keys)
    if family is not None:
        _refuse_estimator(keys["model"])
    if OWN_MARK in (spec.metric or ""):
        raise InputError("Your own scorer runs only in this process. Leave out server, or name a metric.", "metric")
    content, name = (data, name) if is_file(data) else as_file(data, spec.transpose, table.columns)
    sent = read_for_job(content, spec).by_name
    if changed := [column.name for column in table.columns if not _is_same(column, sent.get(column.name))]:
        raise InputError(
            f"The column {listing(changed)} cannot be sent to a service as it is. "
            "Pass a DataFrame that has it, with a row for each case and plain numbers, text or dates."
        )
    return content, name, spec


def _refuse_estimator(estimator: Any) -> None:
    from leanfit.models.estimator.form import form_of

    try:
        form_of(estimator)
    except InputError as error:
        raise InputError(f"This estimator runs only in this process, so leave out server. {error}", "model") from None


def _is_same(here: Column, there: Column | None) -> bool:
    return (
        there is not None
        and (here.kind, here.levels) == (there.kind, there.levels)
        and np.array_equal(here.values, there.values, equal_nan=True)
    )
