"""From a file to a job: uploading, seeing how it was read, and the form that starts the search."""

from dataclasses import replace

from fastapi import APIRouter, Request, Response

from leanfit.data.names import expand_names, find_name
from leanfit.data.reading.limits import MAX_COLUMNS
from leanfit.errors import InputError
from leanfit.spec.job import parse_spec
from leanfit.store import datasets, jobs
from leanfit_api.pages.guard import Page
from leanfit_api.pages.outcomes import outcomes_of
from leanfit_api.pages.rendering import go_to, render
from leanfit_api.pages.spec_form import GROUPS, LAYOUT, OPTIONS, READING, Draft, texts_of, to_keys, to_texts
from leanfit_api.routes.paging import Offset
from leanfit_api.service import Service, TheService
from leanfit_api.uploads import open_upload

router = APIRouter(route_class=Page)
RECENT_JOBS = 5


@router.get("/")
def home(service: TheService) -> Response:
    return _home(service, Draft())


@router.post("/datasets")
async def upload_table(service: TheService, request: Request) -> Response:
    draft = Draft()
    try:
        async with open_upload(request) as upload:
            draft = Draft(texts_of(upload.fields, LAYOUT))
            dataset = await service.in_turn(lambda: service.upload(upload.file.read(), upload.name, upload.options))
    except InputError as error:
        return await service.in_turn(_home, service, draft.refused(error, "file"))
    return go_to(f"/datasets/{dataset.id}")


@router.get("/datasets")
def show_datasets(service: TheService, offset: Offset = 0) -> Response:
    return render("datasets.html", page=datasets.list_datasets(service.database, offset=offset))


@router.post("/datasets/{id}/delete")
def remove_dataset(service: TheService, id: str) -> Response:
    datasets.delete_dataset(service.database, id)
    return go_to("/datasets")


@router.get("/datasets/{id}")
async def new_job(service: TheService, id: str) -> Response:
    return await service.in_turn(_form, service, id, Draft())


@router.get("/jobs/{id}/again")
async def new_job_like(service: TheService, id: str) -> Response:
    return await service.in_turn(_form_like, service, id)


@router.post("/datasets/{id}")
async def start_job(service: TheService, request: Request, id: str) -> Response:
    async with request.form(max_files=0, max_fields=2 * MAX_COLUMNS) as form:
        texts = {"target": str(form.get("target", "")), **texts_of(form, OPTIONS)}
        draft = Draft(texts, [str(name) for name in form.getlist("drop") if name != texts["target"]])
    return await service.in_turn(_form if "read" in form else _start, service, id, draft)


def _home(service: Service, draft: Draft) -> Response:
    recent = jobs.list_jobs(service.database, RECENT_JOBS).items
    return render(
        "home.html", draft=draft, reading=LAYOUT, recent=recent, outcomes=outcomes_of(service.database, recent)
    )


def _start(service: Service, dataset_id: str, draft: Draft) -> Response:
    try:
        if not draft.texts["target"]:
            raise InputError("Choose the column to predict.", "target")
        job = service.submit(dataset_id, {"target": draft.texts["target"], "drop": draft.drop, **to_keys(draft.texts)})
    except InputError as error:
        return _form(service, dataset_id, draft.refused(error, "form"))
    return go_to(f"/jobs/{job.id}")


def _form_like(service: Service, job_id: str) -> Response:
    job = jobs.get_job(service.database, job_id)
    spec = parse_spec(job.spec)
    names = [column.name for column in service.inspect(job.dataset, spec.reading).columns]
    texts = {"target": find_name(spec.target, names) or "", **to_texts(job.spec)}
    return _form(service, job.dataset, Draft(texts, expand_names(spec.drop, names, "drop")))


def _form(service: Service, dataset_id: str, draft: Draft) -> Response:
    dataset = datasets.get_dataset(service.database, dataset_id)
    typed = {key: text for key, text in draft.texts.items() if text}
    draft = replace(draft, texts=draft.texts | to_texts(dataset.options.model_dump()) | typed)
    try:
        inspection = service.inspect(dataset_id, draft.read_options())
    except InputError as error:
        inspection, draft = service.inspect(dataset_id), draft.refused(error, "form")
    shown = {"dataset": dataset, "inspection": inspection, "draft": draft, "dropped": set(draft.drop)}
    return render("new_job.html", **shown, reading=READING, groups=GROUPS)
