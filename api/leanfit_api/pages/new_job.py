"""The form that shows how a file was read, lets its user correct that, and starts the job."""

import hashlib
import json
import secrets
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from leanfit.data.inspection import Inspection
from leanfit.errors import InputError
from leanfit.names import expand_names, fold
from leanfit.reading.limits import MAX_COLUMNS
from leanfit.spec.reading import ReadOptions
from leanfit.spec.targets import entries_of
from leanfit_api.pages.draft import Draft
from leanfit_api.pages.guard import Page
from leanfit_api.pages.reading_panel import panel_of
from leanfit_api.pages.rendering import go_to, render
from leanfit_api.pages.spec_form import BY_KEY, CELLS, GROUPS, READING, to_keys, to_texts
from leanfit_api.permissions import only_reads
from leanfit_api.service import Service, TheService
from leanfit_service.store import datasets, jobs
from leanfit_service.store.corrections import Correction, as_corrected, keep_correction
from leanfit_service.store.records import StoredDataset

router = APIRouter(route_class=Page)


@dataclass(frozen=True)
class Reading:
    """How the file is shown. The draft has an error for each of its options that could not be used."""

    draft: Draft
    options: ReadOptions
    inspection: Inspection


@router.get("/datasets/{id}")
async def new_job(service: TheService, id: str) -> Response:
    return await service.in_turn(_blank_form, service, id)


@router.get("/jobs/{id}/again")
async def new_job_like(service: TheService, id: str, change: Annotated[tuple[str, ...], Query()] = ()) -> Response:
    return await service.in_turn(_form_like, service, id, change)


@router.post("/datasets/{id}")
@only_reads
async def send_form(service: TheService, request: Request, id: str) -> Response:
    async with request.form(max_files=0, max_fields=4 * MAX_COLUMNS) as form:
        draft = Draft.of(form)
    # Enter starts a job only on the reading that its user has seen. A remedy's button has no other name.
    if "enter" in form:
        starts = form.get("shown") == _fingerprint(to_keys(draft.texts, READING))
    else:
        starts = "start" in form or not ("read" in form or "change" in form)
    return await service.in_turn(_answer, service, id, draft, starts, str(form.get("once", "")))


def _blank_form(service: Service, dataset_id: str) -> Response:
    dataset = datasets.get_dataset(service.database, dataset_id)
    [corrected] = as_corrected(service.database, [dataset])
    return _form(dataset, _read(service, dataset, Draft(to_texts(corrected.options.model_dump()))))


def _form_like(service: Service, job_id: str, changes: tuple[str, ...]) -> Response:
    job = jobs.get_job(service.database, job_id)
    dataset, texts = service.dataset(job.dataset), to_texts(job.spec)
    drop = texts.pop("drop", "").splitlines()
    texts["target"], *also = entries_of(job.target)
    reading = _read(service, dataset, Draft(texts, also=tuple(also)).changed(changes))
    names = [column.name for column in reading.inspection.columns]
    try:
        drop = expand_names(drop, names, "drop")
    except InputError as error:
        reading = replace(reading, draft=reading.draft.refused(error, "drop"))
    return _form(dataset, replace(reading, draft=replace(reading.draft, drop=(*drop, *reading.draft.drop))))


def _answer(service: Service, dataset_id: str, draft: Draft, starts: bool, once: str) -> Response:
    dataset = datasets.get_dataset(service.database, dataset_id)
    [corrected] = as_corrected(service.database, [dataset])
    reading = _read(service, dataset, draft.over(to_texts(corrected.options.model_dump())))
    if reading.options != corrected.options and not reading.draft.errors and dataset.owner == service.user.name:
        shape = {"rows": reading.inspection.rows, "columns": len(reading.inspection.columns)}
        keep_correction(service.database, dataset_id, Correction(options=reading.options, **shape))
    if starts and not reading.draft.errors:
        try:
            return _start(service, dataset, reading, once)
        except InputError as error:
            reading = replace(reading, draft=reading.draft.refused(error, "form"))
    return _form(dataset, reading, once)


def _start(service: Service, dataset: StoredDataset, reading: Reading, once: str) -> Response:
    """Sending one form twice gives one job. An option of the upload that was cleared must not come back."""
    cleared = reading.options.model_dump(include=set(dataset.options.model_dump(exclude_defaults=True)))
    keys = cleared | reading.draft.keys()
    name = reading.draft.name
    job = service.submit(dataset.id, keys, _fingerprint([once, dataset.id, keys, name]) if once else None, name)
    return go_to(f"/jobs/{job.id}")


def _read(service: Service, dataset: StoredDataset, draft: Draft) -> Reading:
    """An option at fault is set aside and the others hold, so that a slip in one does not bring up another table."""
    faulty: set[str] = set()
    while True:
        try:
            options = draft.read_options(without=faulty)
            return Reading(draft, options, service.inspect_with(dataset, options))
        except InputError as error:
            draft = draft.refused(error, "form")
            if error.field in faulty or not draft.texts.get(error.field or ""):
                break
            faulty.add(str(error.field))
    [last_good] = as_corrected(service.database, [dataset])
    try:
        return Reading(draft, last_good.options, service.inspect_with(dataset, last_good.options))
    except InputError:  # an earlier release read it, and this one has a question
        return Reading(draft, dataset.options, service.inspect(dataset.id))


def _form(dataset: StoredDataset, reading: Reading, once: str = "") -> Response:
    """A target or a tick that this reading has no column for stays on the form, until its user takes it off."""
    draft, names = reading.draft, {column.name: column.name for column in reading.inspection.columns}
    alike = {fold(name): name for name in names}

    def as_read(name: str) -> str:
        return names.get(name) or alike.get(fold(name), name)

    dropped = dict.fromkeys(map(as_read, draft.drop))
    return render(
        "new_job.html",
        dataset=dataset,
        inspection=reading.inspection,
        panel=panel_of(reading.inspection, draft),
        draft=draft,
        names=names,
        target=as_read(draft.texts.get("target", "")),
        also=dict.fromkeys(map(as_read, draft.also)),
        dropped=dropped,
        cells=CELLS,
        groups=GROUPS,
        keys=BY_KEY,
        once=once or secrets.token_hex(8),
        shown="" if draft.errors.keys() & ReadOptions.model_fields else _fingerprint(to_keys(draft.texts, READING)),
    )


def _fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
