"""Templates into responses."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse

from leanfit.report.templating import make_environment
from leanfit.spec.labels import as_field, label_of
from leanfit.spec.messages import parts_of, worded
from leanfit_api.pages.downloads import file_name, short_id
from leanfit_api.pages.draft import change_of
from leanfit_service.store.records import User

_VIEWER: ContextVar[User | None] = ContextVar("viewer", default=None)
_TEMPLATES = make_environment("leanfit_api.pages")
_TEMPLATES.filters.update(worded=partial(worded, terms=as_field), label=label_of, parts=parts_of, short_id=short_id)
_TEMPLATES.globals.update(as_field=as_field, change_of=change_of, file_name=file_name, viewer=_VIEWER.get)


@contextmanager
def viewed_by(user: User | None) -> Iterator[None]:
    """In the block, templates get this user from `viewer()`."""
    before = _VIEWER.set(user)
    try:
        yield
    finally:
        _VIEWER.reset(before)


def render(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template(template).render(values), status)


def address_of(request: Request) -> str:
    """The service's address, for links that are used elsewhere."""
    return request.app.state.service.public_url or str(request.base_url).rstrip("/")


def go_to(path: str) -> RedirectResponse:
    return RedirectResponse(path, 303)
