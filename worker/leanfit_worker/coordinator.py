"""Claims jobs from the database and runs several at once. Any number of coordinators may share one database."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Self

from leanfit_service.store import answers, leases, parsed
from leanfit_service.store.database import Database
from leanfit_service.store.errors import StoreError
from leanfit_worker.adviser import Adviser
from leanfit_worker.backend import Backend
from leanfit_worker.job_runner import JobRunner

POLL_SECONDS = 0.2
MOST_JOBS = 8
"""At once in one coordinator. Each holds its table in memory."""
TRIAL_SECONDS = 10.0
"""One more place is for a trial of each new job, so that a small one is not stuck behind large ones."""
HAND_BACK_SECONDS = 5.0
NO_ROOM = f"A coordinator is running its {MOST_JOBS} jobs. This one waits its turn, or for another coordinator."
ONE_ALONE = "A coordinator is giving one job a run on its own, after crashes. This one waits its turn."

logger = logging.getLogger("leanfit.coordinator")


class Coordinator:
    """Runs on its own threads inside a `with` block. Leaving the block hands its jobs back to the queue.

    `on_heartbeat` is called whenever it has looked for jobs without an error.
    """

    def __init__(self, database: Database, backend: Backend, on_heartbeat: Callable[[], None] = lambda: None) -> None:
        self._database, self._backend, self._on_heartbeat = database, backend, on_heartbeat
        self._runners: dict[str, JobRunner] = {}
        self._adviser = Adviser(database)
        self._on_trial: str | None = None
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        self._thread.join()
        self._adviser.leave()
        deadline = time.monotonic() + HAND_BACK_SECONDS
        for runner in self._runners.values():
            runner.hand_back()
        for runner in self._runners.values():
            runner.join(deadline)

    def _serve(self) -> None:
        trouble = None
        while not self._leaving.is_set():
            try:
                self._adviser.attend()
                self._drop_ended()
                self._claim()
                self._on_heartbeat()
                trouble = None
            except Exception as error:  # whatever it is, the queue must not stop for good
                if str(error) != trouble:
                    logger.warning("No job can be claimed: %s", error, exc_info=not isinstance(error, StoreError))
                trouble = str(error)
            self._leaving.wait(POLL_SECONDS)

    def _drop_ended(self) -> None:
        if ended := [job for job, runner in self._runners.items() if runner.ended]:
            for job in ended:
                del self._runners[job]
            if self._on_trial in ended:
                self._on_trial = None
            answers.prune_logs(self._database)
            parsed.prune_tables(self._database)

    def _claim(self) -> None:
        # No job joins a suspect one, so that a job that kills its coordinator uses up only its own claims.
        while not any(runner.suspect for runner in self._runners.values()):
            if len(self._runners.keys() - {self._on_trial}) >= MOST_JOBS:
                if not self._share_places():
                    self._give_trial()
                leases.explain_queue(self._database, NO_ROOM)
                return
            if not self._start_next(untried=False):
                return
        leases.explain_queue(self._database, ONE_ALONE)

    def _share_places(self) -> bool:
        """The latest job of the user with the most makes way for one of a user with at least two fewer."""
        placed = [runner for job, runner in self._runners.items() if job != self._on_trial]
        if any(runner.leaving for runner in placed):
            return False
        running = leases.running_by_owner(self._database)
        latest = max(reversed(placed), key=lambda runner: running[runner.owner])
        if moved := bool(self._start_next(untried=False, below=running[latest.owner] - 1)):
            latest.hand_back()
        return moved

    def _give_trial(self) -> None:
        """A job that outlasts its trial makes way for the next new one, and later goes on from its log."""
        tried = self._runners.get(self._on_trial or "")
        if (not tried or tried.seconds > TRIAL_SECONDS) and (job := self._start_next(untried=True)):
            self._on_trial = job
            if tried:
                tried.hand_back()

    def _start_next(self, untried: bool, below: int | None = None) -> str | None:
        if not (lease := leases.claim(self._database, held=list(self._runners), untried=untried, below=below)):
            return None
        self._runners[lease.job_id] = JobRunner(self._database, self._backend, lease)
        self._runners[lease.job_id].start()
        return lease.job_id
