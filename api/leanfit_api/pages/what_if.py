"""Predictions from a job's model, for values that are typed in or for a file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from fastapi import APIRouter, Request, Response

from leanfit.data.reading.limits import MAX_COLUMNS
from leanfit.data.table import Column, Table
from leanfit.errors import InputError
from leanfit.prediction.card import NeededColumn
from leanfit.prediction.predictor import Predictions, Predictor
from leanfit.prediction.sheet import as_arrays
from leanfit.store import jobs
from leanfit_api.pages.guard import Page
from leanfit_api.pages.outcomes import outcome_of
from leanfit_api.pages.rendering import attachment, render
from leanfit_api.pages.spec_form import LAYOUT, Draft, texts_of
from leanfit_api.service import Service, TheService
from leanfit_api.uploads import Upload, open_upload

router = APIRouter(prefix="/jobs/{id}/what-if", route_class=Page)
SHOWN_ROWS = 100
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Entry:
    """The field of one column. A category's `text` is the place of its level; an empty one is a missing cell."""

    key: str
    column: NeededColumn
    text: str

    @property
    def value(self) -> float | None:
        """None if the text cannot be a cell of this column."""
        if not self.text:
            return math.nan
        try:
            if self.column.kind == "date":
                return (datetime.fromisoformat(self.text).replace(tzinfo=UTC) - EPOCH).total_seconds()
            value = float(self.text)
        except ValueError:
            return None
        known = value in range(len(self.column.levels)) if self.column.levels else math.isfinite(value)
        return value if known else None


@router.get("")
async def what_if(service: TheService, id: str) -> Response:
    return await service.in_turn(_for_values, service, id, {})


@router.post("")
async def predict_values(service: TheService, request: Request, id: str) -> Response:
    async with request.form(max_files=0, max_fields=MAX_COLUMNS) as form:
        return await service.in_turn(_for_values, service, id, form)


@router.post("/file")
async def predict_file(service: TheService, request: Request, id: str) -> Response:
    async with open_upload(request) as upload:
        return await service.in_turn(_for_file, service, id, upload)


def _for_values(service: Service, job_id: str, form: Mapping[str, Any]) -> Response:
    return _page(service, job_id, service.model(job_id), form, Draft())


def _for_file(service: Service, job_id: str, upload: Upload) -> Response:
    model, draft = service.model(job_id), Draft(texts_of(upload.fields, LAYOUT))
    try:
        predictions = model.reading_with(draft.read_options()).predict(upload.file.read(), name=upload.name)
    except InputError as error:
        return _page(service, job_id, model, {}, draft.refused(error, "file"))
    if "download" in upload.fields:
        return attachment(b"".join(predictions.csv()), "predictions.csv")
    return _page(service, job_id, model, {}, draft, predictions)


def _page(
    service: Service,
    job_id: str,
    model: Predictor,
    form: Mapping[str, Any],
    draft: Draft,
    for_file: Predictions | None = None,
) -> Response:
    keyed = ((f"value-{place}", column) for place, column in enumerate(model.card.columns))
    entries = [Entry(key, column, str(form.get(key, _middle(column))).strip()) for key, column in keyed]
    typed = _predict(model, entries)
    return render(
        "what_if.html",
        job=jobs.get_job(service.database, job_id),
        outcome=outcome_of(service.database, job_id),
        card=model.card,
        entries=entries,
        typed=typed,
        typed_row=typed and typed.records()[0],
        draft=draft,
        reading=LAYOUT,
        for_file=for_file,
        sheet=for_file and {name: cells[:SHOWN_ROWS].tolist() for name, cells in as_arrays(for_file.columns()).items()},
    )


def _predict(model: Predictor, entries: list[Entry]) -> Predictions | None:
    if any(entry.value is None for entry in entries):
        return None
    columns = [
        Column(each.column.name, each.column.kind, np.array([each.value]), each.column.levels) for each in entries
    ]
    return model.predict_table(Table(tuple(columns), np.array([1])))


def _middle(column: NeededColumn) -> str:
    """A value to start from: the first level, or the middle of the range with no more digits than it needs."""
    if column.low is None or column.high is None:
        return "0"
    middle = column.low / 2 + column.high / 2
    if column.kind == "date":
        return (EPOCH + timedelta(seconds=middle)).replace(tzinfo=None).isoformat(timespec="minutes")
    return f"{round(middle, 1 - math.floor(math.log10(column.high - column.low or 1))):.15g}"
