"""Submitting, following, naming, sharing, cancelling, retrying and deleting jobs."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Header, Response
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from leanfit.spec.job import JobSpec
from leanfit_api.finding import JobFilter, find_jobs
from leanfit_api.routes.paging import Limit, Offset, Owner, Words
from leanfit_api.service import TheService
from leanfit_service.store import jobs
from leanfit_service.store.paging import PAGE_SIZE
from leanfit_service.store.records import Job, Page, Status

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])
_KEY = Header(min_length=1, max_length=255, description="A request sent again with its key returns the first job.")

SpecKeys = Annotated[dict[str, Any], BeforeValidator(lambda keys: keys, json_schema_input_type=JobSpec)]
"""Documented as a JobSpec, but validated by `parse_spec`, whose errors are the command line's."""


class Submission(BaseModel):
    model_config = ConfigDict(extra="forbid")

    dataset: str = Field(description="The id of an uploaded data set.", examples=["3f9a1c0b5d7e2a46"])
    spec: SpecKeys = Field(examples=[{"target": "depth", "max_size": 5}])
    name: str | None = Field(None, description="A name to find the job by.", examples=["Depth, March trials"])


class JobChange(BaseModel):
    """A key that is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    name: str | None = Field(None, description="Null or empty takes the name away.")
    shared: bool | None = Field(None, description="Whether every user can read and use it.")


@router.get("/{id}")
async def get_job(service: TheService, id: str) -> Job:
    """The job's status and progress. It is cheap to poll."""
    # As a plain function this would cost two trips to a thread, and wait for one behind every other route.
    return await asyncio.to_thread(jobs.get_job, service.database, id)


@router.post("", status_code=202)
async def submit_job(
    service: TheService, submission: Submission, response: Response, idempotency_key: Annotated[str | None, _KEY] = None
) -> Job:
    """Queue a job. A spec that cannot run on the table is refused here, before any work starts."""
    job = await service.in_turn(service.submit, submission.dataset, submission.spec, idempotency_key, submission.name)
    response.headers["Location"] = f"{router.prefix}/{job.id}"
    return job


@router.get("")
def list_jobs(
    service: TheService,
    limit: Limit = PAGE_SIZE,
    offset: Offset = 0,
    status: Status | None = None,
    dataset: str | None = None,
    owner: Owner = "",
    q: Words = "",
) -> Page[Job]:
    """Newest first. `q` is sought in the name, the target, the file, the options, the owner and the id."""
    return find_jobs(service, JobFilter(q, status, dataset, owner), limit, offset)


@router.patch("/{id}")
def change_job(service: TheService, id: str, change: JobChange) -> Job:
    """Rename or share it."""
    if "name" in change.model_fields_set:
        jobs.rename_job(service.database, id, change.name)
    if change.shared is not None:
        jobs.share_job(service.database, id, change.shared)
    return jobs.get_job(service.database, id)


@router.post("/{id}/cancel")
def cancel_job(service: TheService, id: str) -> Job:
    """409 if the job is done or has failed."""
    return jobs.cancel_job(service.database, id)


@router.post("/{id}/retry", status_code=202)
def retry_job(service: TheService, id: str) -> Job:
    """Queue a failed or cancelled job again. It goes on from its log."""
    return jobs.retry_job(service.database, id)


@router.delete("/{id}", status_code=204)
def delete_job(service: TheService, id: str) -> None:
    """409 while the job is queued or running."""
    jobs.delete_job(service.database, id)
