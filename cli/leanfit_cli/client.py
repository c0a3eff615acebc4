"""The HTTP client of a leanfit service."""

import secrets
import time
from collections.abc import Iterator
from typing import Any, Self, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from leanfit.errors import InputError, JobError, LeanfitError
from leanfit.spec.job import JobSpec
from leanfit.spec.messages import Message
from leanfit.spec.reading import ReadOptions
from leanfit_api.access import given_token, local_address, stored_token
from leanfit_service.settings import Settings, is_loopback
from leanfit_service.store.records import ACTIVE, Job, Page, StoredDataset

Record = TypeVar("Record", bound=BaseModel)
POLL_SECONDS = 0.2
PATIENCE_SECONDS = 120.0
"""How long a service that has answered before may be away, as when it is restarted."""
_TIMEOUT = httpx.Timeout(600.0, connect=10.0)


class ServiceError(LeanfitError):
    """The service did not answer, or could not do its part."""


class Client:
    """Without `address`: LEANFIT_SERVER, or else the service that last ran on this machine."""

    def __init__(self, address: str | None, settings: Settings) -> None:
        self._url = _checked(address or settings.server or local_address(settings))
        local = is_loopback(self._url.host)
        headers = {"Authorization": f"Bearer {_token(settings, local)}"}
        # A proxy named in the environment is another host too.
        self._http = httpx.Client(base_url=self._url, headers=headers, timeout=_TIMEOUT, trust_env=not local)
        self._patience = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def upload(self, content: bytes, name: str, options: ReadOptions) -> StoredDataset:
        fields = options.model_dump(mode="json", exclude_defaults=True)
        response = self._send("POST", "/v1/datasets", data=fields, files={"file": (name, content)})
        return self._parsed(StoredDataset, response.content)

    def submit(self, dataset_id: str, spec: JobSpec) -> Job:
        body = {"dataset": dataset_id, "spec": spec.model_dump(mode="json", exclude_unset=True)}
        response = self._send("POST", "/v1/jobs", json=body, headers={"Idempotency-Key": secrets.token_hex(16)})
        return self._parsed(Job, response.content)

    def jobs(self, limit: int, offset: int, status: str | None) -> Page[Job]:
        query = {"limit": limit, "offset": offset} | ({"status": status} if status else {})
        return self._parsed(Page[Job], self._send("GET", "/v1/jobs", params=query).content)

    def job(self, job_id: str) -> Job:
        return self._parsed(Job, self.fetch(job_id))

    def fetch(self, job_id: str, part: str = "") -> bytes:
        return self._send("GET", _job_path(job_id, part)).content

    def act(self, job_id: str, action: str) -> Job:
        """`action` is cancel or retry."""
        return self._parsed(Job, self._send("POST", _job_path(job_id, action)).content)

    def delete(self, job_id: str) -> None:
        self._send("DELETE", _job_path(job_id))

    def follow(self, job_id: str) -> Iterator[Job]:
        """The job as it stands, again and again until it is done. Raises if it ends otherwise."""
        while (job := self.job(job_id)).status in ACTIVE:
            yield job
            time.sleep(POLL_SECONDS)
        if job.status != "done":
            raise JobError(job.error or f"The job {job_id} was cancelled.")

    def _send(self, method: str, path: str, **arguments: Any) -> httpx.Response:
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

    def _parsed(self, record: type[Record], content: bytes) -> Record:
        try:
            return record.model_validate_json(content)
        except ValidationError:
            raise ServiceError(f"{self._url} does not answer as a leanfit service of this release.") from None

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
    raise InputError("Set LEANFIT_TOKEN to the service's token. `leanfit token` prints it on the service's machine.")


def _job_path(job_id: str, part: str = "") -> str:
    if not (job_id.isascii() and job_id.isalnum()):
        raise InputError(f'There is no job "{job_id}". `leanfit jobs list` shows their ids.')
    return f"/v1/jobs/{job_id}/{part}".rstrip("/")
