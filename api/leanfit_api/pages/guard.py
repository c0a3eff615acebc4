"""What every page's request must pass before its body is read, the headers of every answer, and errors as pages."""

import json
from collections.abc import Awaitable, Callable, Coroutine
from http import HTTPStatus
from typing import Any

from anyio import to_thread
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from leanfit.spec.messages import Message
from leanfit_api.guards import GUARDED
from leanfit_api.pages.rendering import render, viewed_by
from leanfit_api.pages.session import remember_destination, signed_in_user

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
IN_PLACE = "leanfit-in-place"
"""The header of the script's requests. It is told where to go, as following a redirect would load a page twice."""
_FOR_PROGRAMS = (*GUARDED, "/healthz", "/readyz")

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
ErrorHandler = Callable[[Request, Exception], Awaitable[Response]]


class OpenPage(APIRoute):
    """Anyone may ask for it, from this origin."""

    def get_route_handler(self) -> Handler:
        handler = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            if not (response := await to_thread.run_sync(self.refusal, request)):
                with viewed_by(getattr(request.state, "user", None)):
                    response = await handler(request)
            if IN_PLACE in request.headers and response.status_code == HTTPStatus.SEE_OTHER:
                response.status_code = HTTPStatus.OK
            response.headers.update(HEADERS)
            return response

        return guarded

    def refusal(self, request: Request) -> Response | None:
        return _error_page(403, "The request came from another site.") if _is_foreign(request) else None


class Page(OpenPage):
    """Only for a browser that has signed in."""

    def refusal(self, request: Request) -> Response | None:
        if refusal := super().refusal(request):
            return refusal
        request.state.user = signed_in_user(request)
        return None if request.state.user else _sign_in_first(request)


def show_problems_as_pages(app: FastAPI) -> None:
    """Outside the routes for programs, whatever would be a problem document is a page."""
    handlers: dict[Any, Any] = app.exception_handlers
    handlers.update({kind: _as_page(handler) for kind, handler in handlers.items()})


def _as_page(handler: ErrorHandler) -> ErrorHandler:
    async def show(request: Request, error: Exception) -> Response:
        response = await handler(request, error)
        if request.scope["type"] != "http" or request.url.path.startswith(_FOR_PROGRAMS):
            return response
        problem = json.loads(bytes(response.body))
        if isinstance(error, RequestValidationError) or problem["detail"] in ("Not Found", "Method Not Allowed"):
            return _error_page(404, "There is no page at this address.")
        message = Message.of(problem.get("parts", problem["detail"]))
        return _error_page(response.status_code, message, request.method == "GET" and response.status_code == 503)

    return show


def _sign_in_first(request: Request) -> Response:
    response = render("sign_in.html", 401)
    if request.method == "GET" and IN_PLACE not in request.headers:
        remember_destination(request, response)
    return response


def _is_foreign(request: Request) -> bool:
    """Following a link is fine. Browsers send Sec-Fetch-Site only to secure hosts, and Origin to any."""
    headers = request.headers
    if request.method == "GET" and headers.get("sec-fetch-mode") == "navigate":
        return False
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    if origin in (None, request.app.state.service.public_url):
        return False
    return str(origin).partition("://")[2] != headers.get("host")


def _error_page(status: int, message: str, passing: bool = False) -> Response:
    """A page for a `passing` fault asks for its address again until it is there."""
    title = "That cannot be done now" if status == HTTPStatus.CONFLICT else HTTPStatus(status).phrase
    response = render("error.html", status, title=title, message=message, passing=passing)
    response.headers.update(HEADERS)
    return response
