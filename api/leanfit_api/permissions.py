"""The one check that every route and page passes, before its own code runs.

A route's path says what it is about: below `/jobs/{id}` it is about that job. A GET needs the right to read that,
and any other method the right to change it, unless the route is marked `@only_reads`. A path with a parameter
that `SUBJECTS` does not explain is never served. Ids in a body or a query go through `Service.job` and
`Service.dataset`, and the store's lists and counts take the user.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from anyio import to_thread
from fastapi import Request

from leanfit_service.store import advice, datasets, jobs, models, users
from leanfit_service.store.database import Database
from leanfit_service.store.errors import ForbiddenError
from leanfit_service.store.records import User

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
Check = Callable[[Database, User, str, bool], None]
"""Raises unless the user may read the thing with this id or, if the last argument is true, change it."""

SUBJECTS: dict[str, Check] = {
    "/jobs/{id}": jobs.require_job,
    "/datasets/{id}": datasets.require_dataset,
    "/models/{name}": models.require_model,
    "/advice/{id}": advice.require_advice,
    "/users/{name}": users.require_self,
}
_ONLY_READS: set[object] = set()
_FOR_ADMINS: set[object] = set()


def only_reads(endpoint: Endpoint) -> Endpoint:
    """For a POST that leaves its subject as it is, and so is open to those with whom that is shared."""
    _ONLY_READS.add(endpoint)
    return endpoint


def for_admins(endpoint: Endpoint) -> Endpoint:
    _FOR_ADMINS.add(endpoint)
    return endpoint


async def check_permission(request: Request) -> None:
    """A dependency of the whole application. The guards have found the user, unless the route is open to all."""
    route = request.scope["route"]
    if route.endpoint in _FOR_ADMINS and not request.state.user.admin:
        raise ForbiddenError("Only an admin can do this.")
    if not request.path_params:
        return
    before, _, rest = route.path.removeprefix("/v1").partition("{")
    parameter = rest.partition("}")[0]
    check, user = SUBJECTS[f"{before}{{{parameter}}}"], request.state.user
    change = request.method != "GET" and route.endpoint not in _ONLY_READS
    if not user.admin:
        database = request.app.state.service.database
        await to_thread.run_sync(check, database, user, request.path_params[parameter], change)
