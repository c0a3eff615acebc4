"""Who is asking, and an admin's work on the users."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from leanfit_api.permissions import for_admins
from leanfit_api.service import TheService
from leanfit_service.store import users
from leanfit_service.store.records import ADMIN, Credentials, Handover, User, Users

router = APIRouter(prefix="/v1", tags=["users"])


class NewUser(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(examples=["lab"])
    admin: bool = False


@router.get("/me")
async def get_me(service: TheService) -> User:
    """The user whose token this is."""
    return service.user


@router.get("/users")
@for_admins
def list_users(service: TheService) -> Users:
    return Users(items=users.list_users(service.database))


@router.post("/users", status_code=201)
@for_admins
def add_user(service: TheService, new: NewUser) -> Credentials:
    """The token is given only this once."""
    return Credentials(name=new.name, token=users.add_user(service.database, new.name, new.admin))


@router.post("/users/{name}/token")
def replace_token(service: TheService, name: str) -> Credentials:
    """For that user or an admin. The old token stops working, and the user's sessions end."""
    return Credentials(name=name, token=users.replace_token(service.database, name))


@router.delete("/users/{name}/sessions", status_code=204)
def end_sessions(service: TheService, name: str) -> None:
    """For that user or an admin. It signs the user out of every browser."""
    users.end_sessions(service.database, name)


@router.delete("/users/{name}")
@for_admins
def remove_user(
    service: TheService, name: str, heir: Annotated[str, Query(description="Who gets what the user had.")] = ADMIN.name
) -> Handover:
    """Nothing of the user's is deleted."""
    return users.remove_user(service.database, name, heir)
