"""Claims jobs from the database and runs several at once. Any number of coordinators may share one database."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Self

from leanfit.store import answers, leases
from leanfit.store.database import Database
from leanfit.store.errors import StoreError
from leanfit_worker.tenure import Tenure
from leanfit_worker.workforce import Workforce

POLL_SECONDS = 0.2
MOST_JOBS = 8
"""At once in one coordinator. Each holds its table in memory."""
HAND_BACK_SECONDS = 5.0

logger = logging.getLogger("leanfit.coordinator")


class Coordinator:
    """Runs on its own threads inside a `with` block. Leaving the block hands its jobs back to the queue.

    `on_pulse` is called whenever it has looked for jobs without an error.
    """

    def __init__(self, database: Database, workforce: Workforce, on_pulse: Callable[[], None] = lambda: None) -> None:
        self._database, self._workforce, self._on_pulse = database, workforce, on_pulse
        self._tenures: dict[str, Tenure] = {}
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        self._thread.join()
        deadline = time.monotonic() + HAND_BACK_SECONDS
        for tenure in self._tenures.values():
            tenure.hand_back()
        for tenure in self._tenures.values():
            tenure.join(deadline)

    def _serve(self) -> None:
        trouble = None
        while not self._leaving.is_set():
            try:
                self._drop_ended()
                self._claim()
                self._on_pulse()
                trouble = None
            except Exception as error:  # whatever it is, the queue must not stop for good
                if str(error) != trouble:
                    logger.warning("No job can be claimed: %s", error, exc_info=not isinstance(error, StoreError))
                trouble = str(error)
            self._leaving.wait(POLL_SECONDS)

    def _drop_ended(self) -> None:
        if ended := [job for job, tenure in self._tenures.items() if tenure.ended]:
            for job in ended:
                del self._tenures[job]
            answers.prune_logs(self._database)

    def _claim(self) -> None:
        while len(self._tenures) < MOST_JOBS and (lease := leases.claim(self._database, held=list(self._tenures))):
            self._tenures[lease.job_id] = Tenure(self._database, self._workforce, lease)
            self._tenures[lease.job_id].start()
