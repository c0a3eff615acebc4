"""What a request must pass before any of its body is kept: the token, then the limit on its size."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from leanfit.reading import limits
from leanfit_api.problems import problem
from leanfit_api.service import Service
from leanfit_service.store.errors import StoreError

GUARDED = ("/v1", "/metrics", "/openapi.json")
"""The web pages are elsewhere, and have a sign-in of their own."""
MAX_JSON_BYTES = 16 * 2**20
FORM_BYTES = 2**20
"""Room for a form's boundaries and fields beside a file of the greatest size."""


class TokenGuard:
    """A route's dependencies run only after its body was read, so this is middleware."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["type"] == "http" and scope["path"].startswith(GUARDED)
        await ((guarded and await self._refusal(scope)) or self._app)(scope, receive, send)

    async def _refusal(self, scope: Scope) -> Response | None:
        scheme, _, offered = Headers(scope=scope).get("authorization", "").partition(" ")
        try:
            user = await self._service.user_with(offered) if scheme.lower() == "bearer" else None
        except StoreError as error:
            return problem(503, str(error))
        if user is None:
            detail = (
                "The token is missing or wrong. On the service's machine, `leanfit token` prints the admin's, "
                "and `leanfit users token NAME` makes a user a new one."
            )
            return problem(401, detail, headers={"WWW-Authenticate": "Bearer"})
        scope.setdefault("state", {})["user"] = user
        return None


class SizeGuard:
    """Stops reading a body as soon as it is announced, or seen, to be too large."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def counted() -> Message:
            nonlocal received
            headers = Headers(scope=scope)
            _check_size(int(headers.get("content-length", 0)), headers)
            message = await receive()
            received += len(message.get("body", b""))
            _check_size(received, headers)
            return message

        await self._app(scope, counted if scope["type"] == "http" else receive, send)


def is_form(headers: Headers) -> bool:
    return headers.get("content-type", "").lower().startswith("multipart/form-data")


def _check_size(size: int, headers: Headers) -> None:
    limit, room = (limits.MAX_BYTES, FORM_BYTES) if is_form(headers) else (MAX_JSON_BYTES, 0)
    if size > limit + room:
        raise HTTPException(413, f"The request is over the limit of {limit / 2**20:g} MB. Use fewer rows or columns.")
