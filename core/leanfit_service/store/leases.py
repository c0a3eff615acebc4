"""Jobs as coordinators see them. A write needs the lease's token and a running job, or raises LeaseLostError."""

import secrets
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, delete, exists, func, insert, select, update

from leanfit.result import Individual
from leanfit.study.progress import Progress
from leanfit_service.store.database import Database, Now
from leanfit_service.store.errors import LeaseLostError
from leanfit_service.store.jobs import QUEUED
from leanfit_service.store.tables import RELEASED, answers, files, individuals, jobs

LEASE_SECONDS = 5.0
MOST_CLAIMS = 5
"""Claims in a row that end with no answer logged, after which the job is taken to be what kills its coordinator."""

_ABANDONED = (jobs.c.status == "running") & (jobs.c.lease_expires < Now())
_FREE = (jobs.c.status == "queued") | _ABANDONED
_ANY_FREE = select(exists().where(_FREE))
_HELD = jobs.alias("held")
_RUNNING = (
    select(_HELD.c.owner, func.count().label("jobs"))
    .where(_HELD.c.status == "running", _HELD.c.lease_expires >= Now())
    .group_by(_HELD.c.owner)
    .subquery()
)


@dataclass(frozen=True)
class Lease:
    job_id: str
    token: str
    dataset_id: str
    spec: dict[str, Any]
    """For `parse_spec`. It already holds the data set's reading options."""
    claims: int
    """In a row with no answer logged, this one included."""
    owner: str


def claim(
    database: Database,
    seconds: float = LEASE_SECONDS,
    held: Sequence[str] = (),
    untried: bool = False,
    below: int | None = None,
) -> Lease | None:
    """Take a job that is queued or whose lease has run out, other than those that the caller still `held`.

    It is the oldest of those whose owners have the fewest running. With `untried`, only a job that has never run;
    with `below`, only one whose owner has fewer running than that.
    """
    with database.read() as connection:  # mostly there is none, and building a query costs more than running it
        if not connection.scalar(_ANY_FREE):
            return None
    free = _FREE & jobs.c.id.not_in(held)
    if untried:
        free &= jobs.c.started.is_(None)
    running = func.coalesce(_RUNNING.c.jobs, 0)
    oldest = select(jobs.c.number).outerjoin(_RUNNING, _RUNNING.c.owner == jobs.c.owner).where(free)
    oldest = (oldest if below is None else oldest.where(running < below)).order_by(running, jobs.c.number).limit(1)
    with database.read() as connection:
        if connection.scalar(oldest) is None:
            return None
    error = f"The job's coordinator stopped {MOST_CLAIMS} times while running it. It may need more memory."
    give_up = update(jobs).where(free, _ABANDONED, jobs.c.claims >= MOST_CLAIMS)
    take = update(jobs).where(jobs.c.number == oldest.with_for_update(skip_locked=True, of=jobs).scalar_subquery())
    take = take.values(status="running", started=func.coalesce(jobs.c.started, Now()), claims=jobs.c.claims + 1)
    token = secrets.token_hex(16)
    take = take.values(lease_token=token, lease_expires=Now() + seconds, detail=None)
    with database.write() as connection:
        connection.execute(give_up.values(status="failed", error=error, finished=Now(), **RELEASED))
        connection.execute(take)
        taken = select(jobs.c.id, jobs.c.lease_token, jobs.c.dataset, jobs.c.spec, jobs.c.claims, jobs.c.owner)
        row = connection.execute(taken.where(jobs.c.status == "running", jobs.c.lease_token == token)).first()
    return Lease(*row) if row else None


def running_by_owner(database: Database) -> Counter[str]:
    """On all coordinators."""
    with database.read() as connection:
        return Counter({row.owner: row.jobs for row in connection.execute(select(_RUNNING))})


def explain_queue(database: Database, reason: str) -> None:
    """Say why they wait, in the status of the queued jobs. That holds as long as a lease, so say it again and again."""
    stale = jobs.c.detail.is_(None) | (func.coalesce(jobs.c.lease_expires, 0.0) < Now() + LEASE_SECONDS / 2)
    unexplained = select(jobs.c.number).where(jobs.c.status == "queued", stale)
    explain = update(jobs).where(jobs.c.number.in_(unexplained.with_for_update(skip_locked=True)))
    with database.write() as connection:
        connection.execute(explain.values(detail=reason, lease_expires=Now() + LEASE_SECONDS))


def renew(database: Database, lease: Lease, progress: Progress | None = None, detail: str | None = None) -> None:
    """Keep the job, and show how far it is (None leaves that as it was) and why it waits."""
    shown = {"progress": asdict(progress)} if progress else {}
    with database.write() as connection:
        guard(connection, lease, lease_expires=Now() + LEASE_SECONDS, detail=detail, **shown)


def finish(
    database: Database,
    lease: Lease,
    outputs: Mapping[str, bytes],
    population: Sequence[Individual],
    progress: Progress,
) -> None:
    """Mark the job done, keep its files by name and its final populations, and delete its log: all or nothing."""
    job = lease.job_id
    packed = [{"job": job, "name": name, "content": zlib.compress(content, 1)} for name, content in outputs.items()]
    members = [
        {"job": job, "position": position, "content": member.model_dump(mode="json")}
        for position, member in enumerate(population)
    ]
    with database.write() as connection:
        guard(connection, lease, status="done", finished=Now(), progress=asdict(progress), log_mark=None, **RELEASED)
        for table, rows in ((files, packed), (individuals, members)):
            if rows:
                connection.execute(insert(table), rows)
        connection.execute(delete(answers).where(answers.c.job == job))


def fail(database: Database, lease: Lease, error: str) -> None:
    """The log stays, for a retry."""
    with database.write() as connection:
        guard(connection, lease, status="failed", error=error, finished=Now(), **RELEASED)


def hand_back(database: Database, lease: Lease) -> None:
    """Queue the job for another coordinator. This claim does not count against it."""
    with database.write() as connection:
        guard(connection, lease, claims=jobs.c.claims - 1, **QUEUED)


def guard(connection: Connection, lease: Lease, **values: Any) -> None:
    """Set columns of the leased job. Its row stays locked, so the rest of the transaction is guarded too."""
    held = update(jobs).where(jobs.c.id == lease.job_id, jobs.c.lease_token == lease.token, jobs.c.status == "running")
    if not connection.execute(held.values(**values)).rowcount:
        raise LeaseLostError(f"The job {lease.job_id} is no longer this coordinator's.")
