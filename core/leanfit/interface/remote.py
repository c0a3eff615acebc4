"""The library's one door to the service's package. Only `leanfit.Client` and `run(server=...)` import this."""

from typing import TYPE_CHECKING, Any

from leanfit.errors import InputError
from leanfit_service.client import Client as Client

if TYPE_CHECKING:
    from leanfit.interface.running import LeanModel


def run_on(server: str | Client, data: Any, workers: int | None, keys: dict[str, Any]) -> "LeanModel":
    if workers is not None:
        raise InputError('"workers" is for a job on this machine; a service has its own. Leave it out.', "workers")
    if isinstance(server, Client):
        return server.run(data, **keys)
    with Client(server) as client:
        return client.run(data, **keys)
