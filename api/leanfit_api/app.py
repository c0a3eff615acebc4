"""The service as one ASGI application."""

from typing import Any

from fastapi import Depends, FastAPI

from leanfit.release import VERSION
from leanfit_api.guards import GUARDED, SizeGuard, TokenGuard
from leanfit_api.metrics import RequestTimer, make_registry
from leanfit_api.pages.site import add_pages
from leanfit_api.permissions import check_permission
from leanfit_api.problems import DOCUMENTED, add_problem_handlers
from leanfit_api.routes import advice, datasets, health, jobs, models, predictions, results, users
from leanfit_api.service import Service


def create_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="leanfit",
        version=VERSION,
        summary="Find the few columns that predict a target, fit the model, and say honestly how well it will do.",
        # FastAPI's own pages of documentation load their scripts from another host.
        docs_url=None,
        redoc_url=None,
        responses=DOCUMENTED,
        dependencies=[Depends(check_permission)],
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.state.registry = make_registry(service)
    for routes in (jobs, results, predictions, advice, models, datasets, users, health):
        app.include_router(routes.router)
    add_problem_handlers(app)
    add_pages(app)
    app.add_middleware(SizeGuard)
    app.add_middleware(TokenGuard, service=service)
    app.add_middleware(RequestTimer, registry=app.state.registry)
    _document_token(app)
    return app


def _document_token(app: FastAPI) -> None:
    generate = app.openapi

    def with_token() -> dict[str, Any]:
        document = generate()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        for path, operations in document["paths"].items():
            for operation in operations.values():
                operation["security"] = [{"token": []}] if path.startswith(GUARDED) else []
        return document

    app.openapi = with_token  # type: ignore[method-assign]
