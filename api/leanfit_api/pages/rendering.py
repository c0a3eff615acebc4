"""Templates into responses."""

from functools import partial
from typing import Any

from fastapi.responses import HTMLResponse, RedirectResponse, Response

from leanfit.report.templating import make_environment
from leanfit.spec.labels import as_field
from leanfit.spec.messages import worded
from leanfit_api.pages.spec_form import in_brief

_TEMPLATES = make_environment("leanfit_api.pages")
_TEMPLATES.filters.update(options=in_brief, worded=partial(worded, terms=as_field))


def render(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template(template).render(values), status)


def attachment(content: bytes, name: str) -> Response:
    """`name` is one of the product's own, never a user's."""
    return Response(content, 200, {"Content-Disposition": f'attachment; filename="{name}"'}, "application/octet-stream")


def go_to(path: str) -> RedirectResponse:
    return RedirectResponse(path, 303)
