"""Uploading, listing, downloading, sharing and deleting data sets."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from leanfit.errors import InputError
from leanfit_api.finding import JobFilter, find_datasets, find_jobs
from leanfit_api.pages.downloads import original_file
from leanfit_api.pages.draft import Draft
from leanfit_api.pages.guard import Page
from leanfit_api.pages.listing import rows_of
from leanfit_api.pages.rendering import go_to, render
from leanfit_api.pages.spec_form import LAYOUT, to_texts
from leanfit_api.routes.paging import Offset
from leanfit_api.service import Service, TheService
from leanfit_api.uploads import open_upload
from leanfit_service.store import datasets
from leanfit_service.store.corrections import as_corrected
from leanfit_service.store.errors import ConflictError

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
            draft = Draft.of(await request.form())
            options = draft.read_options()
            dataset = await service.in_turn(lambda: service.upload(upload.file.read(), upload.name, options))
    except InputError as error:
        return await service.in_turn(_home, service, draft.refused(error, "file"))
    return go_to(f"/datasets/{dataset.id}")


@router.get("/datasets")
def show_datasets(service: TheService, offset: Offset = 0, q: str = "", owner: str = "") -> Response:
    page = find_datasets(service, q, owner, offset=offset)
    listed = [(each, to_texts(each.options.model_dump())) for each in as_corrected(service.database, page.items)]
    query = {key: value for key, value in {"q": q, "owner": owner}.items() if value}
    return render("datasets.html", page=page, listed=listed, query=query)


@router.get("/datasets/{id}/file")
def download_table(service: TheService, id: str) -> Response:
    return original_file(service, id)


@router.post("/datasets/{id}/share")
def share_table(service: TheService, id: str, shared: Annotated[bool, Form()] = False) -> Response:
    datasets.share_dataset(service.database, id, shared)
    return go_to("/datasets")


@router.post("/datasets/{id}/delete")
def remove_dataset(service: TheService, id: str) -> Response:
    try:
        datasets.delete_dataset(service.database, service.user, id)
    except ConflictError:
        own = JobFilter(dataset=id, owner=None if service.user.admin else service.user.name)
        dataset, page = service.dataset(id), find_jobs(service, own)
        return render("in_use.html", 409, dataset=dataset, total=page.total, rows=rows_of(service.database, page.items))
    return go_to("/datasets")


def _home(service: Service, draft: Draft) -> Response:
    recent = rows_of(service.database, find_jobs(service, JobFilter(owner=service.user.name), RECENT_JOBS).items)
    return render("home.html", draft=draft, reading=LAYOUT, recent=recent)
