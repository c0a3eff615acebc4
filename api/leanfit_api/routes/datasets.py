"""Uploading, inspecting, listing, sharing, downloading and deleting data sets."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from leanfit.data.inspection import Inspection
from leanfit.spec.reading import ReadOptions
from leanfit_api.finding import find_datasets
from leanfit_api.pages.downloads import original_file
from leanfit_api.routes.paging import Limit, Offset, Owner, Words
from leanfit_api.routes.results import BytesResponse
from leanfit_api.service import TheService
from leanfit_api.uploads import form_schema, open_upload
from leanfit_api.wording import reply
from leanfit_service.store import datasets
from leanfit_service.store.paging import PAGE_SIZE
from leanfit_service.store.records import Page, StoredDataset

router = APIRouter(prefix="/v1/datasets", tags=["data sets"])
_FORM = {"requestBody": {"required": True, "content": form_schema(**ReadOptions.model_json_schema()["properties"])}}


class DatasetChange(BaseModel):
    model_config = ConfigDict(extra="forbid")

    shared: bool = Field(description="Whether every user can read and use it.")


@router.post("", status_code=201, openapi_extra=_FORM)
async def upload_dataset(service: TheService, request: Request, response: Response) -> StoredDataset:
    """Store a table. The same file, name and options always give the same data set."""
    async with open_upload(request) as upload:
        dataset = await service.in_turn(lambda: service.upload(upload.file.read(), upload.name, upload.options))
    response.headers["Location"] = f"{router.prefix}/{dataset.id}"
    return dataset


@router.get("")
def list_datasets(
    service: TheService, limit: Limit = PAGE_SIZE, offset: Offset = 0, q: Words = "", owner: Owner = ""
) -> Page[StoredDataset]:
    """Newest first. `q` is sought in the name, the owner and the id."""
    return find_datasets(service, q, owner, limit, offset)


@router.get("/{id}")
def get_dataset(service: TheService, id: str) -> StoredDataset:
    return datasets.get_dataset(service.database, id)


@router.patch("/{id}")
def change_dataset(service: TheService, id: str, change: DatasetChange) -> StoredDataset:
    return datasets.share_dataset(service.database, id, change.shared)


@router.get("/{id}/file", response_class=BytesResponse)
def download_dataset(service: TheService, id: str) -> Response:
    """The file as it was uploaded, byte for byte."""
    return original_file(service, id)


@router.get("/{id}/inspect", response_model=Inspection)
async def inspect_dataset(
    service: TheService, request: Request, id: str, options: Annotated[ReadOptions, Query()]
) -> Response:
    """How the file was read. With options, how a job that has them would read it."""
    changes = options.model_dump(include=set(request.query_params))
    return reply(await service.in_turn(service.inspect, id, changes))


@router.delete("/{id}", status_code=204)
def delete_dataset(service: TheService, id: str) -> None:
    """409 while a job of yours refers to it."""
    datasets.delete_dataset(service.database, service.user, id)
