"""What a finished job gives: its files and its final populations."""

import codecs

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from leanfit.joint_result import AnyResult
from leanfit.outputs import HELD_OUT_FILE, MODEL_FILE, REPORT_FILE, RESULT_FILE
from leanfit.report.page import POLICY
from leanfit.result import Individual
from leanfit_api.pages.downloads import saved_as
from leanfit_api.routes.paging import Limit, Offset
from leanfit_api.service import TheService
from leanfit_service.store import jobs
from leanfit_service.store.paging import PAGE_SIZE
from leanfit_service.store.records import Page

router = APIRouter(prefix="/v1/jobs/{id}", tags=["results"])


class CsvResponse(Response):
    media_type = "text/csv"


class BytesResponse(Response):
    media_type = "application/octet-stream"


@router.get("/result", response_model=AnyResult)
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
    return BytesResponse(jobs.read_file(service.database, id, MODEL_FILE), headers=saved_as(MODEL_FILE))


@router.get("/held-out", response_class=CsvResponse)
def get_held_out(service: TheService, id: str) -> Response:
    """What was predicted for each row while it was held out. It is UTF-8 with no byte-order mark."""
    content = jobs.read_file(service.database, id, HELD_OUT_FILE)
    return CsvResponse(content.removeprefix(codecs.BOM_UTF8), headers=saved_as(HELD_OUT_FILE))


@router.get("/individuals")
def list_individuals(service: TheService, id: str, limit: Limit = PAGE_SIZE, offset: Offset = 0) -> Page[Individual]:
    """The final populations, by repeat and then by rank."""
    return jobs.list_individuals(service.database, id, limit, offset)
