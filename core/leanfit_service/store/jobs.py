"""Jobs as their users see them. Each change of status is one UPDATE, guarded by the status that allows it."""

import secrets
import zlib
from typing import Any, get_args

from sqlalchemy import Text, bindparam, case, delete, exc, func, literal_column, select, update

from leanfit.errors import InputError
from leanfit.result import Individual
from leanfit.spec.job import JobSpec
from leanfit_service.store.database import Database, Now
from leanfit_service.store.datasets import drop_unowned, no_dataset
from leanfit_service.store.errors import ConflictError, NotFoundError
from leanfit_service.store.ownership import require, visible
from leanfit_service.store.paging import PAGE_SIZE, read_page
from leanfit_service.store.records import ACTIVE, ADMIN, Job, Page, Status, User
from leanfit_service.store.tables import RELEASED, files, individuals, jobs

NAME_CHARACTERS = 100
NOTICE_SECONDS = 2.0
"""A coordinator takes a queued job, or says why it must wait, well within this time."""
NO_COORDINATOR = "No coordinator is running. Start one with `leanfit coordinator`, or see its log."
COORDINATOR_LOST = "The job's coordinator has stopped. It goes on from its log as soon as one is running."

_UNATTENDED = func.coalesce(jobs.c.lease_expires, 0.0) < Now()
_DETAIL = case(
    ((jobs.c.status == "queued") & _UNATTENDED, NO_COORDINATOR),
    ((jobs.c.status == "running") & _UNATTENDED, COORDINATOR_LOST),
    else_=jobs.c.detail,
).label("detail")
QUEUED = RELEASED | {"status": "queued", "lease_expires": Now() + NOTICE_SECONDS}
_NAME = literal_column("(SELECT name FROM datasets WHERE datasets.id = jobs.dataset)", Text).label("dataset_name")
_SHOWN = [_DETAIL if name == "detail" else jobs.c.get(name, _NAME) for name in Job.model_fields]
_BY_ID = select(*_SHOWN).where(jobs.c.id == bindparam("job_id"))


def add_job(
    database: Database,
    dataset_id: str,
    spec: JobSpec,
    idempotency_key: str | None = None,
    owner: str = ADMIN.name,
    name: str | None = None,
) -> Job:
    """Queue a job. With a key that its owner used before, return that job instead, if it is the same request."""
    keys, job_id = spec.model_dump(mode="json", exclude_unset=True), secrets.token_hex(8)
    idempotency_key = None if idempotency_key is None else f"{owner}\n{idempotency_key}"
    new = database.upsert(jobs).values(id=job_id, dataset=dataset_id, spec=keys, created=Now())
    new = new.values(owner=owner, name=checked_name(name))
    new = new.values(**QUEUED, progress={}, claims=0, idempotency_key=idempotency_key)
    once = new.on_conflict_do_update(index_elements=["idempotency_key"], set_={"idempotency_key": idempotency_key})
    stored = jobs.c.id == job_id if idempotency_key is None else jobs.c.idempotency_key == idempotency_key
    try:
        with database.write() as connection:
            connection.execute(once)
            job = Job.model_validate(connection.execute(select(*_SHOWN).where(stored)).one())
    except exc.IntegrityError:
        raise no_dataset(dataset_id) from None
    if (job.dataset, job.spec) != (dataset_id, keys):
        raise ConflictError(f'That Idempotency-Key belongs to the job "{job.id}", which differs. Use a new key.')
    return job


def checked_name(name: str | None) -> str | None:
    """On one line, and None if it is blank."""
    name = " ".join((name or "").split())
    if len(name) > NAME_CHARACTERS:
        raise InputError(f"A job's name has at most {NAME_CHARACTERS} characters, and this has {len(name):,}.", "name")
    return name or None


def require_job(database: Database, user: User, job_id: str, change: bool = False) -> None:
    require(database, user, jobs, job_id, _no_job(job_id), change)


def rename_job(database: Database, job_id: str, name: str | None) -> Job:
    return _move(database, job_id, get_args(Status), name=checked_name(name)) or get_job(database, job_id)


def share_job(database: Database, job_id: str, shared: bool) -> Job:
    return _move(database, job_id, get_args(Status), shared=shared) or get_job(database, job_id)


def get_job(database: Database, job_id: str) -> Job:
    with database.read() as connection:
        row = connection.execute(_BY_ID, {"job_id": job_id}).first()
    if row is None:
        raise _no_job(job_id)
    return Job.model_validate(row)


def list_jobs(
    database: Database,
    user: User,
    limit: int = PAGE_SIZE,
    offset: int = 0,
    status: Status | None = None,
    dataset_id: str | None = None,
    owner: str | None = None,
) -> Page[Job]:
    """Those that the user may see, newest first."""
    query = select(*_SHOWN).where(visible(jobs, user)).order_by(jobs.c.number.desc())
    if owner:
        query = query.where(jobs.c.owner == owner)
    if status:
        query = query.where(jobs.c.status == status)
    if dataset_id:
        query = query.where(jobs.c.dataset == dataset_id)
    return read_page(database, query, Job.model_validate, limit, offset)


def count_jobs(database: Database, user: User) -> dict[str, int]:
    """How many of the jobs that the user may see have each status."""
    query = select(jobs.c.status, func.count()).where(visible(jobs, user)).group_by(jobs.c.status)
    with database.read() as connection:
        counts = connection.execute(query).all()
    return dict.fromkeys(get_args(Status), 0) | {row[0]: row[1] for row in counts}


def cancel_job(database: Database, job_id: str) -> Job:
    """The job's coordinator learns of it at its next write. The log stays, for a retry. Cancelling twice is fine."""
    job = _move(database, job_id, ACTIVE, **RELEASED, status="cancelled", finished=Now()) or get_job(database, job_id)
    if job.status != "cancelled":
        raise ConflictError(f"The job has already ended as {job.status}, so it cannot be cancelled.")
    return job


def retry_job(database: Database, job_id: str) -> Job:
    """Queue a failed or cancelled job again. It goes on from its log."""
    if job := _move(database, job_id, ("failed", "cancelled"), **QUEUED, finished=None, error=None, claims=0):
        return job
    raise ConflictError(f"The job is {get_job(database, job_id).status}. Only a failed or cancelled job is retried.")


def delete_job(database: Database, job_id: str) -> None:
    """Delete a job that has ended, with its log and files."""
    with database.deleting() as connection:
        deleted = connection.execute(delete(jobs).where(jobs.c.id == job_id, jobs.c.status.not_in(ACTIVE))).rowcount
        drop_unowned(connection)
    if not deleted:
        raise ConflictError(f"The job is {get_job(database, job_id).status}. Cancel it first.")


def read_file(database: Database, job_id: str, name: str) -> bytes:
    require_done(database, job_id)
    with database.read() as connection:
        packed = connection.scalar(select(files.c.content).where(files.c.job == job_id, files.c.name == name))
    if packed is None:
        raise NotFoundError(f'The job has no file "{name:.64}".')
    return zlib.decompress(packed)


def list_individuals(database: Database, job_id: str, limit: int = PAGE_SIZE, offset: int = 0) -> Page[Individual]:
    """The final populations, by repeat and then by rank."""
    require_done(database, job_id)
    query = select(individuals.c.content).where(individuals.c.job == job_id).order_by(individuals.c.position)
    return read_page(database, query, lambda row: Individual.model_validate(row.content), limit, offset)


def _move(database: Database, job_id: str, allowed: tuple[Status, ...], **values: Any) -> Job | None:
    change = update(jobs).where(jobs.c.id == job_id, jobs.c.status.in_(allowed)).values(**values)
    with database.write() as connection:
        moved = connection.execute(change).rowcount
        return Job.model_validate(connection.execute(_BY_ID, {"job_id": job_id}).one()) if moved else None


def _no_job(job_id: str) -> NotFoundError:
    return NotFoundError(f'There is no job "{job_id:.64}".')


def require_done(database: Database, job_id: str) -> None:
    if (status := get_job(database, job_id).status) != "done":
        raise ConflictError(f"The job has results only once it is done, and its status is {status}.")
