"""The log of answers, which is a job's checkpoint."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgpack
from sqlalchemy import delete, insert, select, update

from leanfit.release import VERSION
from leanfit_service.store.database import Database
from leanfit_service.store.leases import Lease, guard
from leanfit_service.store.tables import answers, jobs

KEPT_LOGS = 20
"""Of failed and cancelled jobs, how many of the latest keep their log for a retry."""


@dataclass(frozen=True)
class Log:
    answers: dict[bytes, bytes]
    discarded: bool
    """Whether a log of another release or table was thrown away, so that the job begins again."""


def open_log(database: Database, lease: Lease, problem_digest: str) -> Log:
    """What was logged for this release and problem. Call it before `append_answers`."""
    mark, of_job = f"{VERSION} {problem_digest}", answers.c.job == lease.job_id
    with database.write() as connection:
        earlier = connection.scalar(select(jobs.c.log_mark).where(jobs.c.id == lease.job_id))
        guard(connection, lease, log_mark=mark)
        if earlier != mark:
            return Log({}, discarded=connection.execute(delete(answers).where(of_job)).rowcount > 0)
    logged: dict[bytes, bytes] = {}
    with database.read() as connection:
        for group in connection.scalars(select(answers.c.content).where(of_job)):
            logged.update(msgpack.unpackb(group))
    return Log(logged, discarded=False)


def append_answers(database: Database, lease: Lease, group: Mapping[bytes, bytes]) -> None:
    """Add many answers in one write. A job that logs answers is making headway, so its earlier claims are forgiven."""
    content = msgpack.packb(dict(group))
    with database.write() as connection:
        guard(connection, lease, claims=1)
        connection.execute(insert(answers), {"job": lease.job_id, "content": content})


def prune_logs(database: Database) -> None:
    """Delete all but the latest logs of stopped jobs. A retry of an older one begins again."""
    stopped = jobs.c.status.in_(("failed", "cancelled")) & jobs.c.log_mark.is_not(None)
    latest_first = select(jobs.c.id).where(stopped).order_by(jobs.c.finished.desc())
    with database.read() as connection:
        old = connection.scalars(latest_first.offset(KEPT_LOGS).limit(100)).all()
    if old:
        unmark = update(jobs).where(jobs.c.id.in_(old), stopped).values(log_mark=None)  # one may be retried meanwhile
        with database.write() as connection:
            connection.execute(unmark)
            unmarked = select(jobs.c.id).where(jobs.c.id.in_(old), jobs.c.log_mark.is_(None))
            connection.execute(delete(answers).where(answers.c.job.in_(unmarked)))
