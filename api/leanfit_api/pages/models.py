"""Published models: publishing a job, moving a name, and predicting for a file."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from leanfit_api.finding import find_models
from leanfit_api.pages.downloads import published_file, streamed_file
from leanfit_api.pages.guard import Page
from leanfit_api.pages.rendering import address_of, go_to, render
from leanfit_api.pages.what_if import beside_own_columns
from leanfit_api.permissions import only_reads
from leanfit_api.publishing import publish
from leanfit_api.routes.models import Version
from leanfit_api.routes.paging import Offset
from leanfit_api.service import TheService
from leanfit_api.uploads import open_upload
from leanfit_service.store import jobs, models
from leanfit_service.store.errors import NotFoundError

router = APIRouter(route_class=Page)


@router.post("/jobs/{id}/publish")
@only_reads
async def publish_job(service: TheService, id: str, name: Annotated[str, Form()] = "") -> Response:
    return go_to(f"/models/{(await service.in_turn(publish, service, name.strip(), id)).name}")


@router.get("/models")
def show_models(service: TheService, offset: Offset = 0, q: str = "") -> Response:
    return render("models.html", page=find_models(service, q, "", offset=offset), query={"q": q} if q else {})


@router.get("/models/{name}")
def show_model(service: TheService, request: Request, name: str, offset: Offset = 0) -> Response:
    model = models.get_model(service.database, service.user, name)
    page = models.list_versions(service.database, service.user, name, offset=offset)
    linked = set()
    for job_id in filter(None, (version.job for version in page.items)):
        with suppress(NotFoundError):
            jobs.require_job(service.database, service.user, job_id)
            linked.add(job_id)
    return render("model.html", model=model, page=page, linked=linked, address=address_of(request))


@router.get("/models/{name}/file")
def download_model(service: TheService, name: str) -> Response:
    return published_file(service, name)


@router.post("/models/{name}/predict")
@only_reads
async def predict_file_by_name(service: TheService, request: Request, name: str) -> Response:
    model, published = await service.in_turn(service.published, name)
    async with open_upload(request) as upload:
        predictions = await service.in_turn(beside_own_columns, model, upload)
    file_name = f"{name}-{published.version}-predictions.csv"
    return await service.in_turn(streamed_file, service, file_name, predictions.csv())


@router.post("/models/{name}/versions/{version}")
def use_version(service: TheService, name: str, version: Version) -> Response:
    models.move_model(service.database, service.user, name, version)
    return go_to(f"/models/{name}")


@router.post("/models/{name}/versions/{version}/delete")
def remove_version(service: TheService, name: str, version: Version) -> Response:
    models.delete_version(service.database, name, version)
    return go_to(f"/models/{name}")


@router.post("/models/{name}/delete")
def remove_model(service: TheService, name: str) -> Response:
    models.delete_model(service.database, name)
    return go_to("/models")
