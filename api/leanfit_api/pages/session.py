"""A browser's cookies: its session, which the store can end, and the page that it asked for before signing in."""

import re
import secrets
from urllib.parse import quote, unquote

from fastapi import Request, Response

from leanfit_service.store import sign_in
from leanfit_service.store.records import User

SESSION_SECONDS = 30 * 24 * 3600
_LOCAL_PATH = re.compile(r"/[a-z][!-~]*")


def begin_session(request: Request, response: Response, owner: str) -> None:
    value = secrets.token_urlsafe(32)
    sign_in.add_session(request.app.state.service.database, _secret(request, value), owner, SESSION_SECONDS)
    _set_cookie(request, response, _name(request), value, SESSION_SECONDS)


def end_session(request: Request, response: Response) -> None:
    sign_in.remove_session(request.app.state.service.database, _offered(request))
    response.delete_cookie(_name(request))


def signed_in_user(request: Request) -> User | None:
    return sign_in.user_of_session(request.app.state.service.database, _offered(request))


def remember_destination(request: Request, response: Response) -> None:
    address = request.url.path + (f"?{request.url.query}" if request.url.query else "")
    _set_cookie(request, response, f"{_name(request)}-next", quote(address, safe=""), int(sign_in.CODE_SECONDS))


def destination(request: Request) -> str:
    """Always a page of this service, as any other on the same host can set the cookie."""
    address = unquote(request.cookies.get(f"{_name(request)}-next", ""))
    return address if _LOCAL_PATH.fullmatch(address) else "/"


def forget_destination(request: Request, response: Response) -> None:
    response.delete_cookie(f"{_name(request)}-next")


def _offered(request: Request) -> str:
    return _secret(request, request.cookies.get(_name(request), ""))


def _secret(request: Request, value: str) -> str:
    """The service's token is part of it, so that changing the token ends every session."""
    return f"{request.app.state.service.token} {value}"


def _set_cookie(request: Request, response: Response, name: str, value: str, seconds: int) -> None:
    secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    # With Strict, a sign-in link opened from a mail or a chat would land on a page that gets no cookie.
    response.set_cookie(name, value, seconds, secure=secure, httponly=True, samesite="lax")


def _name(request: Request) -> str:
    """Browsers share cookies among a host's ports, so two services on one machine need two names."""
    return f"leanfit{request.url.port or ''}"
