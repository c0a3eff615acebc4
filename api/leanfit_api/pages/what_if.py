"""Predictions from a job's model, for values that are typed in or for a file. The one reader reads both."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from fastapi import APIRouter, Request, Response

from leanfit.errors import InputError, unknown
from leanfit.prediction.horizon import at_horizon, has_horizon
from leanfit.prediction.joint import AnyPredictions, AnyPredictor, at_level, needed_columns, reading_of
from leanfit.prediction.metadata import NeededColumn
from leanfit.prediction.novelty import known_range_text
from leanfit.prediction.sheet import as_arrays
from leanfit.reading import read_table
from leanfit.reading.limits import MAX_COLUMNS
from leanfit.tasks.distribution import LEVEL, percent
from leanfit_api.pages.downloads import attachment
from leanfit_api.pages.draft import Draft
from leanfit_api.pages.guard import Page
from leanfit_api.pages.listing import outcome_of
from leanfit_api.pages.rendering import render
from leanfit_api.pages.spec_form import BY_KEY, LAYOUT, SPELLINGS
from leanfit_api.pages.typed import typed_number
from leanfit_api.pages.typical import typical_row
from leanfit_api.pages.workbook import as_workbook
from leanfit_api.permissions import only_reads
from leanfit_api.service import Service, TheService
from leanfit_api.uploads import Upload, open_upload
from leanfit_service.store import jobs

router = APIRouter(prefix="/jobs/{id}/what-if", route_class=Page)
SHOWN_ROWS, SHOWN_OWN_COLUMNS = 100, 20
LEVELS = {percent(level): level for level in (0.8, LEVEL, 0.95, 0.99)}
ANOTHER = "\N{HORIZONTAL ELLIPSIS}another"
"""The choice of a level that is not in the list, and is typed beside it."""


@dataclass(frozen=True)
class Entry:
    """The field of one column. An empty `text` is a missing cell."""

    key: str
    column: NeededColumn
    text: str
    other: bool
    known: str | None
    """The range outside which a number is flagged."""
    faulty: bool = False


@router.get("")
async def what_if(service: TheService, request: Request, id: str) -> Response:
    return await service.in_turn(_for_values, service, id, request.query_params)


@router.post("")
@only_reads
async def predict_values(service: TheService, request: Request, id: str) -> Response:
    async with request.form(max_files=0, max_fields=2 * MAX_COLUMNS + 2) as form:
        return await service.in_turn(_for_values, service, id, form)


@router.post("/file")
@only_reads
async def predict_file(service: TheService, request: Request, id: str) -> Response:
    async with open_upload(request) as upload:
        return await service.in_turn(_for_file, service, id, upload, Draft.of(await request.form()))


def _for_values(service: Service, job_id: str, form: Mapping[str, Any]) -> Response:
    return _page(service, job_id, _at_chosen_level(service.model(job_id), form), form, Draft())


def _for_file(service: Service, job_id: str, upload: Upload, draft: Draft) -> Response:
    model, job = _at_chosen_level(service.model(job_id), upload.fields), jobs.get_job(service.database, job_id)
    try:
        model = _by(model, draft.texts.get("horizon", ""))
        predictions = beside_own_columns(model.reading_with(draft.read_options()), upload)
        if upload.fields.get("download") == "xlsx":
            return attachment(service, job, "predictions.xlsx", [as_workbook(predictions)])
    except InputError as error:
        return _page(service, job_id, model, {}, draft.refused(error, "file"))
    if "download" in upload.fields:
        return attachment(service, job, "predictions.csv", predictions.csv())
    return _page(service, job_id, model, {}, draft, predictions)


def _by(model: AnyPredictor, text: str) -> AnyPredictor:
    """The model at the horizon that was typed, if one was."""
    horizon = typed_number(text.strip(), "horizon") if text.strip() else None
    if isinstance(horizon, str):
        raise InputError("Give a number, or leave it empty.", "horizon")
    return at_horizon(model, horizon)


def _at_chosen_level(model: AnyPredictor, form: Mapping[str, Any]) -> AnyPredictor:
    chosen = str(form.get("level", ""))
    if chosen and chosen not in LEVELS:
        raise unknown("level", chosen, list(LEVELS), "level")
    return at_level(model, LEVELS.get(chosen))


def beside_own_columns(model: AnyPredictor, upload: Upload) -> AnyPredictions:
    content = upload.file.read()
    like = [each.template for each in needed_columns(model).values()]
    whole = read_table(content, reading_of(model), name=upload.name, like=like)
    return model.predict(content, name=upload.name, carry=list(whole.by_name))


def _page(
    service: Service,
    job_id: str,
    model: AnyPredictor,
    form: Mapping[str, Any],
    draft: Draft,
    for_file: AnyPredictions | None = None,
) -> Response:
    has_table = service.sees_table_of(jobs.get_job(service.database, job_id))
    starts = typical_row(service, job_id) if has_table else ("",) * len(needed_columns(model))
    entries = [_entry(model, place, form, start) for place, start in enumerate(starts)]
    by, by_fault = str(form.get("by", "")), None
    try:
        model = _by(model, by)
    except InputError as error:
        by_fault = error.args[0]
    try:
        typed = None if by_fault else model.predict(_frame(entries))
    except InputError:
        typed, entries = None, [replace(entry, faulty=not _is_readable(model, entry)) for entry in entries]
    return render(
        "what_if.html",
        job=jobs.get_job(service.database, job_id),
        outcome=outcome_of(service.database, job_id),
        targets=model.targets,
        entries=entries,
        has_table=has_table,
        is_typical=has_table and not any(entry.key in form for entry in entries),
        another=ANOTHER,
        levels=LEVELS,
        level=next((percent(each.level) for each in model.targets.values() if each.metadata.interval), None),
        typed=typed,
        horizon=BY_KEY["horizon"] if has_horizon(model) else None,
        by=by,
        by_fault=by_fault,
        draft=draft,
        reading=(*LAYOUT, *SPELLINGS),
        for_file=for_file,
        sheet=for_file and _first_rows(for_file),
        owners=for_file and _owners(for_file),
    )


def _entry(model: AnyPredictor, place: int, form: Mapping[str, Any], start: str) -> Entry:
    key, column = f"value-{place}", list(needed_columns(model).values())[place]
    text = str(form.get(key, start))
    if other := text == ANOTHER:
        text = str(form.get(f"{key}-other", ""))
    user = next(each for each in model.targets.values() if column in each.metadata.columns)
    own_place = user.metadata.columns.index(column)
    known = known_range_text(column, user.model.coding, own_place) if column.kind == "number" else None
    return Entry(key, column, text, other or (bool(text) and text not in map(str, column.levels)), known)


def _frame(entries: list[Entry]) -> Any:
    import pandas as pd

    # A table needs a column, even for a model that uses none.
    return pd.DataFrame([{entry.column.name: entry.text for entry in entries} or {"-": ""}], dtype=object)


def _is_readable(model: AnyPredictor, entry: Entry) -> bool:
    try:
        read_table(_frame([entry]), reading_of(model), like=[entry.column.template])
    except InputError:
        return False
    return True


def _first_rows(predictions: AnyPredictions) -> dict[str, list[Any]]:
    sheet = next(replace(predictions, carried=predictions.carried[:SHOWN_OWN_COLUMNS]).pieces())
    first = as_arrays({name: cells[:SHOWN_ROWS] for name, cells in sheet.items()})
    return {name: cells.tolist() for name, cells in first.items()}


def _owners(predictions: AnyPredictions) -> list[tuple[str, str]]:
    """For each predicted column of the sheet, after `row`: its target, and its name in that target's own sheet."""
    own = {target: replace(each, carried=()).piece(slice(1)) for target, each in predictions.targets.items()}
    return [(target, name) for target, sheet in own.items() for name in list(sheet)[1:]]
