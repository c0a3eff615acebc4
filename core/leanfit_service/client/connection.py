"""HTTP to a leanfit service: finding it and its token, waiting for it, and its errors as ours."""

import time
from typing import Any, Self, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from leanfit.errors import InputError, LeanfitError
from leanfit.spec.messages import Message
from leanfit_service.access import checked_token, given_token, local_address, stored_token
from leanfit_service.settings import Settings, is_loopback
from leanfit_service.store.records import Page

Record = TypeVar("Record", bound=BaseModel)
LONGEST_PAGE = 1000
POLL_SECONDS = 0.2
PATIENCE_SECONDS = 120.0
"""How long a service that has answered before may be away, as when it is restarted."""
_TIMEOUT = httpx.Timeout(600.0, connect=10.0)


class ServiceError(LeanfitError):
    """The service did not answer, or could not do its part."""


class Connection:
    """Without `url`: LEANFIT_SERVER, or else the service that last ran on this machine.

    Without `token`: LEANFIT_TOKEN, or else, for a service on this machine, the one in its data folder.
    """

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        settings = Settings()
        self._url = _checked(url or settings.server or local_address(settings))
        local = is_loopback(self._url.host)
        token = _token(settings, local) if token is None else checked_token(token, '"token"')
        headers = {"Authorization": f"Bearer {token}"}
        # A proxy named in the environment is another host too.
        self._http = httpx.Client(base_url=self._url, headers=headers, timeout=_TIMEOUT, trust_env=not local)
        self._patience = 0.0

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self._url)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def record(self, kind: type[Record], method: str, path: str, **arguments: Any) -> Record:
        content = self.send(method, path, **arguments).content
        try:
            return kind.model_validate_json(content)
        except ValidationError:
            raise ServiceError(f"{self._url} does not answer as a leanfit service of this release.") from None

    def page(self, kind: type[Record], path: str, **query: Any) -> Page[Record]:
        given = {key: value for key, value in query.items() if value not in (None, "")}
        return self.record(Page[kind], "GET", path, params=given)  # type: ignore[valid-type]

    def items(self, kind: type[Record], path: str, limit: int | None, **query: Any) -> list[Record]:
        """The first `limit` of a list, or all, from as many pages as that takes."""
        found: list[Record] = []
        while wanted := LONGEST_PAGE if limit is None else min(LONGEST_PAGE, limit - len(found)):
            page = self.page(kind, path, limit=wanted, offset=len(found), **query)
            found += page.items
            if len(page.items) < wanted:
                break
        return found

    def send(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        """Any route, with the arguments of `httpx.request`. A refusal is raised as an InputError."""
        deadline = time.monotonic() + self._patience
        while True:
            try:
                response = self._http.request(method, path, **arguments)
            except httpx.HTTPError as error:
                if time.monotonic() >= deadline:
                    raise ServiceError(f"No answer from {self._url} ({error}). Is `leanfit serve` running?") from None
            else:
                if response.status_code not in (502, 503, 504) or time.monotonic() >= deadline:
                    break
            time.sleep(POLL_SECONDS)
        if not response.is_success:
            raise self._refusal(response)
        self._patience = PATIENCE_SECONDS
        return response

    def _refusal(self, response: httpx.Response) -> LeanfitError:
        if response.headers.get("content-type") != "application/problem+json":
            return ServiceError(f"{self._url} does not answer as a leanfit service (HTTP {response.status_code}).")
        problem = response.json()
        detail = Message.of(problem.get("parts") or str(problem.get("detail")))
        return InputError(detail, problem.get("field")) if response.is_client_error else ServiceError(detail)


def _checked(address: str) -> httpx.URL:
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or (url.port or 0) > 65535:
        raise InputError("The server's address must look like http://HOST:PORT or https://HOST.")
    return url


def _token(settings: Settings, local: bool) -> str:
    """The token on disk belongs to this machine's service, and never leaves the machine."""
    if token := given_token(settings) or (stored_token(settings) if local else None):
        return token
    if local:
        raise InputError(f'No service has run with the folder "{settings.home}". Start one, or set LEANFIT_TOKEN.')
    raise InputError("Set LEANFIT_TOKEN to your token. On the service's machine, `leanfit users add NAME` makes one.")
