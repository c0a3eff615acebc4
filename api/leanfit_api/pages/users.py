"""A user's own token and sessions and, for admins, those of all the users."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from leanfit.errors import InputError
from leanfit.spec.messages import message_of
from leanfit_api.pages.guard import Page
from leanfit_api.pages.rendering import address_of, go_to, render
from leanfit_api.pages.session import begin_session
from leanfit_api.permissions import for_admins
from leanfit_api.service import Service, TheService
from leanfit_service.access import sign_in_link
from leanfit_service.store import users
from leanfit_service.store.records import ADMIN
from leanfit_service.store.sign_in import new_sign_in_code

router = APIRouter(prefix="/users", route_class=Page)


@router.get("")
def show_users(service: TheService) -> Response:
    return _page(service)


@router.post("")
@for_admins
def add_new_user(
    service: TheService, request: Request, name: Annotated[str, Form()] = "", admin: Annotated[bool, Form()] = False
) -> Response:
    try:
        token = users.add_user(service.database, name.strip(), admin)
    except InputError as error:
        return _page(service, typed=name, mistake=message_of(error))
    return _credentials(service, request, name.strip(), token)


@router.post("/{name}/token")
def give_new_token(service: TheService, request: Request, name: str) -> Response:
    response = _credentials(service, request, name, users.replace_token(service.database, name))
    if name == service.user.name:
        begin_session(request, response, name)  # only the other browsers are signed out
    return response


@router.post("/{name}/signout")
def sign_out_everywhere(service: TheService, name: str) -> Response:
    users.end_sessions(service.database, name)
    return go_to("/signin" if name == service.user.name else "/users")


@router.post("/{name}/delete")
@for_admins
def remove_and_hand_over(service: TheService, name: str) -> Response:
    heir = ADMIN.name if name == service.user.name else service.user.name
    return _page(service, news=f"{name} is removed. {users.remove_user(service.database, name, heir)}")


def _credentials(service: Service, request: Request, name: str, token: str) -> Response:
    link = sign_in_link(address_of(request), new_sign_in_code(service.database, name))
    return _page(service, given={"name": name, "token": token, "link": link})


def _page(service: Service, **values: Any) -> Response:
    listed = users.list_users(service.database) if service.user.admin else [service.user]
    unless = {"typed": "", "mistake": "", "news": "", "given": None}
    return render("users.html", users=listed, first_admin=ADMIN.name, **unless | values)
