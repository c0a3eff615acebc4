"""The best settings by a model, and the next trials for a data set."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Query, Request, Response
from pydantic import BaseModel, BeforeValidator, Field

from leanfit.decisions.advice import Advice
from leanfit.errors import InputError
from leanfit.spec.goals import OptimizeSpec, SuggestSpec
from leanfit.spec.messages import Part, parts_of
from leanfit_api import advising
from leanfit_api.permissions import only_reads
from leanfit_api.problems import problem
from leanfit_api.routes.predictions import notes_header
from leanfit_api.routes.results import CsvResponse
from leanfit_api.service import Service, TheService
from leanfit_api.wording import reply
from leanfit_service.store import advice

router = APIRouter(prefix="/v1", tags=["decisions"])
WAIT_SECONDS = 20.0


class Trials(SuggestSpec):
    """What `suggest` takes on a service."""

    candidates: advising.Candidates = Field(None, description="Trials to choose from: a data set's id, or rows.")


class Answered(Advice):
    id: str
    status: Literal["done"] = "done"
    parts: dict[str, list[tuple[Part, ...]]] = Field(description="The warnings and notes, as texts and remedies.")


class Waiting(BaseModel):
    """Ask at the `Location` for the answer."""

    id: str
    status: str = Field(examples=["queued", "running"])


# Documented as models, but checked by `validated`, whose errors are the command line's.
_GOALS = Body(examples=[{"maximize": "depth", "require": ["quality=GOOD"], "range": {"feed": [600, 900]}}])
OptimizeKeys = Annotated[dict[str, Any], BeforeValidator(lambda keys: keys, OptimizeSpec), _GOALS]
SuggestKeys = Annotated[dict[str, Any], BeforeValidator(lambda keys: keys, Trials), _GOALS]
Wait = Annotated[float, Query(ge=0, le=60, description="The seconds to wait for the answer, before giving 202.")]
_ADVISES: dict[str, Any] = {
    "response_model": Answered,
    "responses": {200: {"content": {"text/csv": {}}}, 202: {"model": Waiting}},
}


@router.post("/jobs/{id}/optimize", **_ADVISES)
@only_reads
async def optimize_by_job(
    service: TheService, request: Request, id: str, keys: OptimizeKeys, wait: Wait = WAIT_SECONDS
) -> Response:
    """The best settings by the job's model. With `Accept: text/csv`, the CSV that `leanfit optimize` writes."""
    inquiry = await service.briefly(advising.best_settings_by_job, service, id, keys)
    return await _answer(service, request, await advising.ask(service, inquiry), wait)


@router.post("/models/{name}/optimize", **_ADVISES)
@only_reads
async def optimize_by_name(
    service: TheService, request: Request, name: str, keys: OptimizeKeys, wait: Wait = WAIT_SECONDS
) -> Response:
    """As for a job."""
    inquiry = await service.briefly(advising.best_settings_by_name, service, name, keys)
    return await _answer(service, request, await advising.ask(service, inquiry), wait)


@router.post("/datasets/{id}/suggest", **_ADVISES)
@only_reads
async def suggest_trials(
    service: TheService, request: Request, id: str, keys: SuggestKeys, wait: Wait = WAIT_SECONDS
) -> Response:
    """The trials to run next. With `Accept: text/csv`, the CSV that `leanfit suggest` writes."""
    inquiry = await service.in_turn(advising.next_trials, service, id, keys)
    return await _answer(service, request, await advising.ask(service, inquiry), wait)


@router.get("/advice/{id}", **_ADVISES)
async def get_advice(service: TheService, request: Request, id: str, wait: Wait = WAIT_SECONDS) -> Response:
    """What the request that gave this id would answer now."""
    return await _answer(service, request, id, wait)


@router.delete("/advice/{id}", status_code=204)
def delete_advice(service: TheService, id: str) -> None:
    """Whether it is waiting or answered."""
    advice.delete_advice(service.database, id)


async def _answer(service: Service, request: Request, advice_id: str, wait: float) -> Response:
    now = await advising.awaited(service, advice_id, wait)
    if isinstance(now.error, InputError):
        raise now.error
    if now.error:
        return problem(500, str(now.error))
    if now.answer is None:
        response = reply(Waiting(id=now.id, status=now.status), 202)
    else:
        given = Advice.model_validate_json(now.answer)
        if "text/csv" in request.headers.get("accept", ""):
            response = CsvResponse(given.csv(), headers=notes_header([*given.warnings, *given.notes]))
        else:
            parts = {"warnings": list(map(parts_of, given.warnings)), "notes": list(map(parts_of, given.notes))}
            response = reply(Answered(id=now.id, parts=parts, **dict(given)))
    response.headers["Location"] = f"{router.prefix}/advice/{now.id}"
    if now.inquiry.version:
        response.headers["Leanfit-Model-Version"] = str(now.inquiry.version)
    return response
