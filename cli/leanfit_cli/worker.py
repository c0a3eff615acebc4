"""`leanfit worker`: lends this machine's cores to a service."""

from typing import Annotated

import typer

from leanfit.errors import InputError
from leanfit_cli.heartbeat import HeartbeatFile, file_heartbeat
from leanfit_cli.logs import start_logging
from leanfit_service.settings import Settings


def command(
    concurrency: Annotated[int | None, typer.Option(min=1, help="How many processes; one for each core.")] = None,
    pulse_file: HeartbeatFile = None,
) -> None:
    """Evaluate candidates until stopped. It may join or leave during a job.

    Its only setting is LEANFIT_BROKER_URL, such as redis://:PASSWORD@HOST:6379/0.
    """
    if not (url := Settings().broker_url):
        raise InputError("A worker needs the service's Redis: set LEANFIT_BROKER_URL to redis://:PASSWORD@HOST:6379/0.")

    from leanfit_worker.worker import run_worker

    start_logging()
    run_worker(url, concurrency, start_logging, file_heartbeat(pulse_file))
