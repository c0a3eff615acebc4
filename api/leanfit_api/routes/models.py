"""Publishing a job's model under a name, and moving that name."""

from typing import Annotated

from fastapi import APIRouter, Path, Response
from pydantic import BaseModel, ConfigDict, Field

from leanfit.errors import InputError
from leanfit_api.finding import find_models
from leanfit_api.pages.downloads import published_file
from leanfit_api.publishing import publish
from leanfit_api.routes.paging import Limit, Offset, Owner, Words
from leanfit_api.routes.results import BytesResponse
from leanfit_api.service import TheService
from leanfit_service.store import models
from leanfit_service.store.paging import PAGE_SIZE
from leanfit_service.store.records import ModelVersion, Page, PublishedModel

router = APIRouter(prefix="/v1/models", tags=["published models"])
Version = Annotated[int, Path(ge=1, lt=2**31)]


class Pointer(BaseModel):
    """One of the two."""

    model_config = ConfigDict(extra="forbid")

    job: str | None = Field(None, description="The id of a finished job.", examples=["3f9a1c0b5d7e2a46"])
    version: int | None = Field(None, ge=1, lt=2**31, description="A version that the name has had.")


@router.get("")
def list_models(
    service: TheService, limit: Limit = PAGE_SIZE, offset: Offset = 0, q: Words = "", owner: Owner = ""
) -> Page[PublishedModel]:
    """By name. `q` is sought in the name, the targets, the columns and the owner."""
    return find_models(service, q, owner, limit, offset)


@router.put("/{name}")
async def publish_model(service: TheService, name: str, pointer: Pointer) -> PublishedModel:
    """Point the name at a finished job's model, or back at an earlier version. Every user can then call it."""
    if (pointer.job is None) == (pointer.version is None):
        raise InputError('Give either "job", the id of a finished job, or "version".', "job")
    if pointer.job is None:
        return await service.in_turn(models.move_model, service.database, service.user, name, pointer.version)
    return await service.in_turn(publish, service, name, pointer.job)


@router.get("/{name}")
def get_published_model(service: TheService, name: str) -> PublishedModel:
    return models.get_model(service.database, service.user, name)


@router.get("/{name}/versions")
def list_versions(service: TheService, name: str, limit: Limit = PAGE_SIZE, offset: Offset = 0) -> Page[ModelVersion]:
    """Newest first."""
    return models.list_versions(service.database, service.user, name, limit, offset)


@router.get("/{name}/model", response_class=BytesResponse)
def get_published_file(service: TheService, name: str) -> Response:
    """The model file of the version that answers. Only its owner and admins get it."""
    return published_file(service, name)


@router.delete("/{name}", status_code=204)
def delete_model(service: TheService, name: str) -> None:
    """With all its versions. Their jobs stay."""
    models.delete_model(service.database, name)


@router.delete("/{name}/versions/{version}", status_code=204)
def delete_version(service: TheService, name: str, version: Version) -> None:
    """409 for the one that answers."""
    models.delete_version(service.database, name, version)
