"""Running a job on a service, and fetching its files."""

from contextlib import suppress
from pathlib import Path

from leanfit.errors import LeanfitError
from leanfit.outputs import HELD_OUT_FILE, MODEL_FILE, REPORT_FILE, RESULT_FILE
from leanfit.prediction.sheet import for_excel
from leanfit.reading.files import load_bytes
from leanfit.spec.job import JobSpec
from leanfit_cli.client import Client
from leanfit_cli.progress import progress_bar
from leanfit_cli.terminal import tell
from leanfit_service.settings import Settings

_ROUTES = {RESULT_FILE: "result", MODEL_FILE: "model", HELD_OUT_FILE: "held-out", REPORT_FILE: "report"}


def run_remotely(url: str, data: Path, spec: JobSpec) -> dict[str, bytes]:
    """The files that the job would give here. An interrupt cancels it, as it would stop it here."""
    with Client(url, Settings()) as client:
        dataset = client.upload(load_bytes(data), data.name, spec.reading)
        job_id = client.submit(dataset.id, spec).id
        try:
            tell(f"Submitted the job {job_id}.")
            wait_for(client, job_id)
        except KeyboardInterrupt:
            with suppress(LeanfitError):
                client.act(job_id, "cancel")
                tell(f"Cancelled. `leanfit jobs retry {job_id}` goes on from here.")
            raise
        return fetch_files(client, job_id)


def wait_for(client: Client, job_id: str) -> None:
    """Shows its progress. Raises a JobError unless the job ends as done."""
    detail = None
    with progress_bar() as show:
        for job in client.follow(job_id):
            if job.detail and job.detail != detail:
                tell(job.detail)
            detail = job.detail or detail
            show(job.progress)


def fetch_files(client: Client, job_id: str) -> dict[str, bytes]:
    files = {name: client.fetch(job_id, route) for name, route in _ROUTES.items()}
    return files | {HELD_OUT_FILE: for_excel(files[HELD_OUT_FILE])}
