"""What a finished job gives: its files, its final populations, and its model's predictions."""

import codecs
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, StreamingResponse
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import to_json

from leanfit.outputs import HELD_OUT_FILE, MODEL_FILE, REPORT_FILE, RESULT_FILE
from leanfit.prediction.predictor import Predictor
from leanfit.prediction.scoring import Validation, score_table
from leanfit.reading.limits import check_shape
from leanfit.report.page import POLICY
from leanfit.result import Individual, Label, Result
from leanfit.spec.reading import ReadOptions
from leanfit_api.guards import is_form
from leanfit_api.permissions import only_reads
from leanfit_api.routes.paging import Limit, Offset
from leanfit_api.service import Service, TheService, Value
from leanfit_api.uploads import form_schema, open_upload
from leanfit_api.wording import in_json_terms, reply
from leanfit_service.store import jobs
from leanfit_service.store.paging import PAGE_SIZE
from leanfit_service.store.records import Page

router = APIRouter(prefix="/v1/jobs/{id}", tags=["results"])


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


class CsvResponse(Response):
    media_type = "text/csv"


class BytesResponse(Response):
    media_type = "application/octet-stream"


_READING = {key: field for key, field in ReadOptions.model_json_schema()["properties"].items() if key != "categorical"}
_TABLE = {"application/json": {"schema": NewRows.model_json_schema()}, **form_schema(**_READING)}
_TAKES_TABLE = {"requestBody": {"required": True, "content": _TABLE}}


@router.get("/result", response_model=Result)
def get_result(service: TheService, id: str) -> Response:
    """The job's result.json. Like the other results, 409 until the job is done."""
    return Response(jobs.read_file(service.database, id, RESULT_FILE), media_type="application/json")


@router.get("/report", response_class=HTMLResponse)
def get_report(service: TheService, id: str) -> Response:
    """One HTML file that works offline."""
    return HTMLResponse(jobs.read_file(service.database, id, REPORT_FILE), headers={"Content-Security-Policy": POLICY})


@router.get("/model", response_class=BytesResponse)
def get_model(service: TheService, id: str) -> Response:
    """The model file, for `leanfit predict` and `leanfit score`."""
    return BytesResponse(jobs.read_file(service.database, id, MODEL_FILE), headers=_saved_as(MODEL_FILE))


@router.get("/held-out", response_class=CsvResponse)
def get_held_out(service: TheService, id: str) -> Response:
    """What was predicted for each row while it was held out. It is UTF-8 with no byte-order mark."""
    content = jobs.read_file(service.database, id, HELD_OUT_FILE)
    return CsvResponse(content.removeprefix(codecs.BOM_UTF8), headers=_saved_as(HELD_OUT_FILE))


@router.get("/individuals")
def list_individuals(service: TheService, id: str, limit: Limit = PAGE_SIZE, offset: Offset = 0) -> Page[Individual]:
    """The final populations, by repeat and then by rank."""
    return jobs.list_individuals(service.database, id, limit, offset)


@router.post(
    "/predict", response_model=Predicted, responses={200: {"content": {"text/csv": {}}}}, openapi_extra=_TAKES_TABLE
)
@only_reads
async def predict_rows(
    service: TheService,
    id: str,
    request: Request,
    carry: Annotated[tuple[str, ...], Query(description="Columns to copy beside the predictions.")] = (),
) -> Response:
    """Predictions for a file or for JSON rows. With `Accept: text/csv`, the CSV that `leanfit predict` writes."""
    predictions = await _apply(service, id, request, partial(Predictor.predict, carry=carry))
    if "text/csv" in request.headers.get("accept", ""):
        return StreamingResponse(service.streamed(predictions.csv()), media_type=CsvResponse.media_type)
    notes = to_json(list(map(in_json_terms, predictions.notes)))
    pieces = chain([b'{"predictions":'], predictions.json(), [b',"notes":' + notes + b"}"])
    return StreamingResponse(service.streamed(pieces), media_type="application/json")


@router.post("/score", response_model=Validation, openapi_extra=_TAKES_TABLE)
@only_reads
async def score_rows(service: TheService, id: str, request: Request) -> Response:
    """The model's metrics on a separate table that has the target."""
    return reply(await _apply(service, id, request, score_table))


async def _apply(service: Service, job_id: str, request: Request, use: Callable[[Predictor, Any], Value]) -> Value:
    """`use` the job's model on the table in the request."""
    model = await service.in_turn(service.model, job_id)
    if is_form(request.headers):
        async with open_upload(request) as upload:
            model = model.reading_with(upload.options)
            return await service.in_turn(lambda: use(model, upload.file.read()))
    body = await request.body()
    return await service.in_turn(lambda: use(model, _parse_rows(body).frame()))


def _parse_rows(body: bytes) -> NewRows:
    try:
        return NewRows.model_validate_json(body)
    except ValidationError as error:
        raise RequestValidationError([fault | {"loc": ("body", *fault["loc"])} for fault in error.errors()]) from None


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"', "X-Content-Type-Options": "nosniff"}
