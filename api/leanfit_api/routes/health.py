"""The state of the service itself."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from leanfit_api.permissions import for_admins
from leanfit_api.service import TheService, Worker

router = APIRouter(tags=["service"])


class Health(BaseModel):
    status: str = "ok"


class Workers(BaseModel):
    items: list[Worker]


@router.get("/v1/workers")
def list_workers(service: TheService) -> Workers:
    return Workers(items=service.workers())


@router.get("/metrics", response_class=PlainTextResponse)
@for_admins
def get_metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    return Response(generate_latest(request.app.state.registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/healthz")
async def check_health() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz")
def check_readiness(request: Request) -> Health:
    """503 while the database or the broker does not answer, or the database's disk is full."""
    service = request.app.state.service
    if parts := service.unreachable():
        raise HTTPException(503, f"No answer from the {' or the '.join(parts)}.")
    service.database.check_room()
    return Health()
