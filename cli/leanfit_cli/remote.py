"""Running a job on a service, and fetching its files."""

from contextlib import suppress
from pathlib import Path

from leanfit.errors import LeanfitError
from leanfit.spec.job import JobSpec
from leanfit_cli.progress import progress_bar
from leanfit_cli.terminal import tell
from leanfit_service.client import Client


def run_remotely(url: str, data: Path, spec: JobSpec, name: str | None) -> dict[str, bytes]:
    """The files that the job would give here. An interrupt cancels it, as it would stop it here."""
    with Client(url) as client:
        dataset = client.upload(data, **spec.reading.model_dump(exclude_defaults=True))
        job_id = client.submit(dataset, name=name, **spec.model_dump(mode="json", exclude_unset=True)).id
        try:
            tell(f"Submitted the job {job_id}.")
            wait_for(client, job_id)
        except KeyboardInterrupt:
            with suppress(LeanfitError):
                client.cancel(job_id)
                tell(f"Cancelled. `leanfit jobs retry {job_id}` goes on from here.")
            raise
        return client.files(job_id)


def wait_for(client: Client, job_id: str) -> None:
    """Shows its progress. Raises a JobError unless the job ends as done."""
    detail = None
    with progress_bar() as show:
        for job in client.follow(job_id):
            if job.detail and job.detail != detail:
                tell(job.detail)
            detail = job.detail or detail
            show(job.progress)
