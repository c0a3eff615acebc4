"""Users of a service, each with a token and a signed-in browser, and finished jobs for them without the wait."""

from functools import cache

import httpx

import leanfit
from leanfit.outputs import job_files
from leanfit.study.progress import Progress
from leanfit_service.store import leases, users
from leanfit_service.store.sign_in import new_sign_in_code
from tests.services import SPEC, TABLE, TOKEN, submit


@cache
def files_of(sign):
    """Of a job on TABLE, whose target has this sign."""
    return job_files(leanfit.run(TABLE.assign(y=sign * TABLE.y), workers=1, **SPEC)._origin)


def joined(http, database, name, admin=False):
    """Makes this HTTP client that of a new user, for routes and pages alike."""
    http.headers["Authorization"] = f"Bearer {TOKEN if name == 'admin' else users.add_user(database, name, admin)}"
    http.get("/signin", params={"code": new_sign_in_code(database, name)})
    return http


def stranger_to(api):
    return httpx.Client(base_url=api.base_url, timeout=120, trust_env=False)


def finish_queued(database, sign=1):
    while lease := leases.claim(database):
        leases.finish(database, lease, files_of(sign), [], Progress(1.0, None, 1.0, 0.0))


def done_job(http, database, dataset=None, sign=1):
    job = submit(http, dataset).raise_for_status().json()
    finish_queued(database, sign)
    return job["id"]
