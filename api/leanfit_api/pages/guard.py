"""What every page's request must pass before its body is read, and the headers of every answer."""

from collections.abc import Callable, Coroutine
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from leanfit.errors import LeanfitError
from leanfit.spec.labels import as_field
from leanfit.spec.messages import message_of, worded
from leanfit_api.pages.rendering import render
from leanfit_api.pages.session import is_signed_in
from leanfit_api.problems import status_of

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class OpenPage(APIRoute):
    """Anyone may ask for it, from this origin. A refusal is a page too."""

    def get_route_handler(self) -> Handler:
        handler = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                response = self.refusal(request) or await handler(request)
            except LeanfitError as error:
                response = _error_page(status_of(error), worded(message_of(error), as_field))
            except HTTPException as error:
                response = _error_page(error.status_code, error.detail)
            except RequestValidationError:
                response = _error_page(404, "There is no page at this address.")
            response.headers.update(HEADERS)
            return response

        return guarded

    def refusal(self, request: Request) -> Response | None:
        return _error_page(403, "The request came from another site.") if _is_foreign(request) else None


class Page(OpenPage):
    """Only for a browser that has signed in."""

    def refusal(self, request: Request) -> Response | None:
        return super().refusal(request) or (None if is_signed_in(request) else render("sign_in.html", 401))


def _is_foreign(request: Request) -> bool:
    """Following a link is fine. Browsers send Sec-Fetch-Site only to secure hosts, and Origin to any."""
    headers = request.headers
    if request.method == "GET" and headers.get("sec-fetch-mode") == "navigate":
        return False
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")


def _error_page(status: int, message: str) -> Response:
    title = "That cannot be done now" if status == HTTPStatus.CONFLICT else HTTPStatus(status).phrase
    return render("error.html", status, title=title, message=message)
