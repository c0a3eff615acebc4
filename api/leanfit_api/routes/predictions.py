"""Predictions and scores, from a job's model and from a published one alike."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from itertools import accumulate, chain
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import to_json

from leanfit.prediction.by_target import JointValidation, scores_of
from leanfit.prediction.horizon import at_horizon
from leanfit.prediction.joint import AnyPredictor, at_level
from leanfit.prediction.scoring import Validation
from leanfit.reading.limits import check_shape
from leanfit.result import Label
from leanfit.spec.messages import parts_of
from leanfit.spec.reading import ReadOptions
from leanfit_api.guards import is_form
from leanfit_api.permissions import only_reads
from leanfit_api.routes.results import CsvResponse
from leanfit_api.service import Service, TheService
from leanfit_api.uploads import form_schema, open_upload
from leanfit_api.wording import in_json_terms, reply

router = APIRouter(prefix="/v1", tags=["predictions"])
BRIEF_BYTES = 2**14
"""JSON rows up to this size are answered at once, in one piece."""
NOTES_BYTES = 3000
"""Proxies refuse long headers."""

HORIZON = "For times to an event: the time by which to give its chance, in place of the job's."

Horizon = Annotated[float | None, Query(description=HORIZON)]
Source = Callable[[], tuple[AnyPredictor, dict[str, str]]]
"""Gives the model, and the headers that say which it is."""


class NewRows(BaseModel):
    model_config = ConfigDict(extra="forbid")

    rows: list[dict[str, Label | None]] = Field(min_length=1, examples=[[{"force": 12.5, "alloy": "A"}]])

    def frame(self) -> Any:
        import pandas as pd

        check_shape(len(self.rows), len(set().union(*self.rows)))
        return pd.DataFrame(self.rows, dtype=object)


class Predicted(BaseModel):
    predictions: list[dict[str, Label | None]] = Field(
        examples=[[{"row": 1, "prediction": 3.2, "low": 2.9, "high": 3.5, "outside": ""}]]
    )
    notes: list[str]


class Asked(BaseModel):
    """The query of a prediction."""

    carry: tuple[str, ...] = Field((), description="Columns to copy beside the predictions.")
    level: float | None = Field(None, description="Of the intervals, from 0.5 to 0.999. The default is 0.9.")
    horizon: float | None = Field(None, description=HORIZON)


_READING = {key: field for key, field in ReadOptions.model_json_schema()["properties"].items() if key != "categorical"}
_TABLE = {"application/json": {"schema": NewRows.model_json_schema()}, **form_schema(**_READING)}
_TAKES_TABLE = {"requestBody": {"required": True, "content": _TABLE}}
_PREDICTS: dict[str, Any] = {
    "response_model": Predicted,
    "responses": {200: {"content": {"text/csv": {}}}},
    "openapi_extra": _TAKES_TABLE,
}


@router.post("/jobs/{id}/predict", **_PREDICTS)
@only_reads
async def predict_rows(service: TheService, id: str, request: Request, asked: Annotated[Asked, Query()]) -> Response:
    """Predictions for a file or for JSON rows. With `Accept: text/csv`, the CSV that `leanfit predict` writes."""
    return await _predict(service, _of_job(service, id), request, asked)


@router.post("/models/{name}/predict", **_PREDICTS)
@only_reads
async def predict_by_name(
    service: TheService, name: str, request: Request, asked: Annotated[Asked, Query()]
) -> Response:
    """As for a job. The header `Leanfit-Model-Version` says which version answered."""
    return await _predict(service, _published(service, name), request, asked)


@router.post("/jobs/{id}/score", response_model=Validation | JointValidation, openapi_extra=_TAKES_TABLE)
@only_reads
async def score_rows(service: TheService, id: str, request: Request, horizon: Horizon = None) -> Response:
    """The model's metrics on a separate table that has the target."""
    return await _apply(service, _of_job(service, id), request, partial(_score, horizon))


@router.post("/models/{name}/score", response_model=Validation | JointValidation, openapi_extra=_TAKES_TABLE)
@only_reads
async def score_by_name(service: TheService, name: str, request: Request, horizon: Horizon = None) -> Response:
    """As for a job."""
    return await _apply(service, _published(service, name), request, partial(_score, horizon))


def _of_job(service: Service, job_id: str) -> Source:
    return lambda: (service.model(job_id), {})


def _published(service: Service, name: str) -> Source:
    def source() -> tuple[AnyPredictor, dict[str, str]]:
        model, published = service.published(name)
        return model, {"Leanfit-Model-Version": str(published.version)}

    return source


def _score(horizon: float | None, model: AnyPredictor, table: Any, _: bool) -> Response:
    return reply(scores_of(at_horizon(model, horizon), table))


async def _predict(service: Service, source: Source, request: Request, asked: Asked) -> Response:
    def answer(model: AnyPredictor, table: Any, brief: bool) -> Response:
        predictions = at_level(at_horizon(model, asked.horizon), asked.level).predict(table, carry=asked.carry)
        if "text/csv" in request.headers.get("accept", ""):
            pieces, kind, headers = predictions.csv(), CsvResponse.media_type, notes_header(predictions.notes)
        else:
            notes = to_json(list(map(in_json_terms, predictions.notes)))
            pieces = chain([b'{"predictions":'], predictions.json(), [b',"notes":' + notes + b"}"])
            kind, headers = "application/json", {}
        if brief:
            return Response(b"".join(pieces), 200, headers, kind)
        return StreamingResponse(service.streamed(pieces), 200, headers, kind)

    return await _apply(service, source, request, answer)


async def _apply(
    service: Service, source: Source, request: Request, use: Callable[[AnyPredictor, Any, bool], Response]
) -> Response:
    """`use` the model on the table in the request, and tell it whether that is brief."""
    if is_form(request.headers):
        model, headers = await service.in_turn(source)
        async with open_upload(request) as upload:
            model = model.reading_with(upload.options)
            response = await service.in_turn(lambda: use(model, upload.file.read(), False))
    else:
        body = await request.body()
        brief = len(body) <= BRIEF_BYTES

        def on_rows() -> tuple[Response, dict[str, str]]:
            model, headers = source()
            return use(model, _parse_rows(body).frame(), brief), headers

        response, headers = await (service.briefly if brief else service.in_turn)(on_rows)
    response.headers.update(headers)
    return response


def notes_header(notes: list[str]) -> dict[str, str]:
    """A JSON list in ASCII, with each note as its parts."""
    texts = [json.dumps(parts_of(note), default=asdict) for note in notes]
    fitting = sum(size <= NOTES_BYTES for size in accumulate(map(len, texts)))
    rest = [json.dumps([f"{len(texts) - fitting:,} more notes are left out."])] * (fitting < len(texts))
    return {"Leanfit-Notes": f"[{','.join(texts[:fitting] + rest)}]"} if notes else {}


def _parse_rows(body: bytes) -> NewRows:
    try:
        return NewRows.model_validate_json(body)
    except ValidationError as error:
        raise RequestValidationError([fault | {"loc": ("body", *fault["loc"])} for fault in error.errors()]) from None
