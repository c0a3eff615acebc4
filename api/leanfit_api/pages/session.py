"""The cookie of a browser that has signed in: a time limit, signed with the service's token."""

import hmac
import time

from fastapi import Request, Response

SESSION_SECONDS = 30 * 24 * 3600


def begin_session(request: Request, response: Response) -> None:
    value = _signed(request, str(int(time.time()) + SESSION_SECONDS))
    secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    # With Strict, a sign-in link opened from a mail or a chat would land on a page that gets no cookie.
    response.set_cookie(_name(request), value, SESSION_SECONDS, secure=secure, httponly=True, samesite="lax")


def end_session(request: Request, response: Response) -> None:
    response.delete_cookie(_name(request))


def is_signed_in(request: Request) -> bool:
    value = request.cookies.get(_name(request), "")
    expires = value.partition(".")[0]
    return hmac.compare_digest(value.encode(), _signed(request, expires).encode()) and int(expires) > time.time()


def _signed(request: Request, expires: str) -> str:
    signature = hmac.new(request.app.state.service.token.encode(), f"session until {expires}".encode(), "sha256")
    return f"{expires}.{signature.hexdigest()}"


def _name(request: Request) -> str:
    """Browsers share cookies among a host's ports, so two services on one machine need two names."""
    return f"leanfit{request.url.port or ''}"
