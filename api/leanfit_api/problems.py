"""Every error as an RFC 9457 problem document."""

import errno
import json
import logging
from collections.abc import Mapping
from dataclasses import asdict
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from leanfit.errors import InputError, LeanfitError, LimitError
from leanfit.spec.messages import Message, Part, as_json, message_of, worded
from leanfit_service.store.errors import ConflictError, ForbiddenError, NotFoundError, StoreError

MEDIA_TYPE = "application/problem+json"

logger = logging.getLogger("leanfit.api")


class Problem(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(examples=['No column "dept". Did you mean "depth"?'])
    field: str | None = Field(None, description="The spec key, form field or parameter at fault.", examples=["target"])
    parts: tuple[Part, ...] | None = Field(None, description="`detail` as text and remedies, where it has any.")


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"description": meaning, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status, meaning in (("4XX", "The request was refused."), ("5XX", "The database is away or the disk is full."))
}


def problem(status: int, detail: str, field: str | None = None, headers: Mapping[str, str] | None = None) -> Response:
    parts = detail.parts if isinstance(detail, Message) else None
    document = Problem.model_construct(
        title=HTTPStatus(status).phrase, status=status, detail=worded(detail, as_json), field=field, parts=parts
    )
    # The detail may quote a lone surrogate, which only an ASCII escape can carry.
    content = json.dumps({key: value for key, value in document if value is not None}, default=asdict)
    return Response(content, status, headers, MEDIA_TYPE)


def status_of(error: LeanfitError) -> int:
    match error:
        case ForbiddenError():
            return 403
        case NotFoundError():
            return 404
        case ConflictError():
            return 409
        case LimitError(field=None):
            return 413
        case StoreError():
            return 503
        case _:
            return 422


def add_problem_handlers(app: FastAPI) -> None:
    @app.exception_handler(LeanfitError)
    async def refused(_: Request, error: LeanfitError) -> Response:
        if isinstance(error, StoreError):
            logger.warning("%s", error)
        return problem(status_of(error), message_of(error), getattr(error, "field", None))

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        fault = _first_fault(error)
        return problem(422, str(fault), fault.field)

    @app.exception_handler(HTTPException)
    async def misdirected(_: Request, error: HTTPException) -> Response:
        return problem(error.status_code, error.detail, headers=error.headers)

    @app.exception_handler(ClientDisconnect)
    async def abandoned(_: Request, error: ClientDisconnect) -> Response:
        return problem(400, "The request was cut short.")

    @app.exception_handler(OSError)
    async def full(_: Request, error: OSError) -> Response:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise error
        logger.warning("An upload could not be kept: %s", error)
        return problem(507, "The service's disk is full. Nothing was stored.")

    @app.exception_handler(Exception)
    async def broken(_: Request, error: Exception) -> Response:
        return problem(500, "The service failed. Its log has the cause.")


def _first_fault(error: RequestValidationError) -> InputError:
    first = error.errors()[0]
    place = [part for part in first["loc"][1:] if isinstance(part, str)]
    if not place:
        return InputError("The body must be a JSON object, sent with Content-Type: application/json.")
    if first["type"] == "missing":
        return InputError(f'The request needs "{place[0]}".', place[0])
    return InputError(f'"{place[0]:.60}": {first["msg"]}.', place[0])
