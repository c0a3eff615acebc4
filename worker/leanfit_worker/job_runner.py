"""One job, from its claim until it ends or is given up.

One thread runs the study and never waits for a write. Another does all the writing, so the lease is renewed
whatever the study is busy with, and a database that is away for a while costs no work.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from leanfit.data.problem import Problem
from leanfit.errors import LeanfitError
from leanfit.evaluation.evaluator import Evaluator
from leanfit.native.compiling import compile_clock
from leanfit.outputs import job_files
from leanfit.result import Individual
from leanfit.spec.job import parse_spec
from leanfit.spec.labels import as_field
from leanfit.study.joint.plan import AnyPlan, digest_of, plan_targets
from leanfit.study.joint.running import run_job
from leanfit.study.progress import Progress
from leanfit_service.store import answers, leases, parsed
from leanfit_service.store.database import Database
from leanfit_service.store.errors import LeaseLostError, StoreError
from leanfit_worker.backend import Backend
from leanfit_worker.dispatcher import Dispatcher
from leanfit_worker.failures import describe_failure

Value = TypeVar("Value")
WRITE_SECONDS = 0.5
TRUSTED_CLAIMS = 2
BEGAN_AGAIN = "The job began again, because its log was of another release or table."
COMPILING = "Compiling this job's kernels. That happens once on each machine, and may take a minute."

logger = logging.getLogger("leanfit.coordinator")


class _Stopped(Exception):
    """Ends the study of a job that is no longer this coordinator's."""


@dataclass(frozen=True)
class _Done:
    files: dict[str, bytes]
    individuals: list[Individual]
    progress: Progress


class StoredLog:
    """An AnswerLog that gathers answers until `flush`, which another thread calls."""

    def __init__(self, database: Database, lease: leases.Lease) -> None:
        self.earlier: dict[bytes, bytes] = {}
        self.grown = False
        self._database, self._lease = database, lease
        self._unwritten: list[tuple[bytes, bytes]] = []

    def recall(self, key: bytes) -> bytes | None:
        return self.earlier.pop(key, None)

    def record(self, key: bytes, answer: bytes) -> None:
        self._unwritten.append((key, answer))

    def flush(self) -> None:
        if group := self._unwritten[:]:
            answers.append_answers(self._database, self._lease, dict(group))
            del self._unwritten[: len(group)]
            self.grown = True


class JobRunner:
    def __init__(self, database: Database, backend: Backend, lease: leases.Lease) -> None:
        self._database, self._backend, self._lease = database, backend, lease
        self._log = StoredLog(database, lease)
        self._progress: Progress | None = None
        self._dispatching: tuple[Dispatcher | None, float] = None, 0.0
        """The dispatcher of the target in hand, and the seconds that those before it excused."""
        self._remark: str | None = None
        self._store_error: str | None = None
        self._outcome: _Done | Exception | None = None
        self._leaving = False
        self._held_up, self._waiting = compile_clock.seconds, False
        self._wake, self._ended = threading.Event(), threading.Event()
        self._threads = [threading.Thread(target=target, daemon=True) for target in (self._keep, self._work)]

    @property
    def ended(self) -> bool:
        return self._ended.is_set()

    @property
    def owner(self) -> str:
        return self._lease.owner

    @property
    def leaving(self) -> bool:
        return self._leaving

    @property
    def suspect(self) -> bool:
        """Whether the job may be what stopped its last coordinators."""
        return self._lease.claims > TRUSTED_CLAIMS and not self._log.grown

    @property
    def seconds(self) -> float:
        """How long it has searched with workers at hand."""
        return self._progress.seconds - self._excused() if self._progress else 0.0

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def hand_back(self) -> None:
        """Save the log and queue the job again, without waiting for either."""
        self._leaving = True
        self._wake.set()

    def join(self, deadline: float) -> None:
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0.0))

    def _work(self) -> None:
        try:
            self._outcome = self._study()
        except (_Stopped, LeaseLostError):
            return
        except Exception as error:  # a broken job fails alone
            self._outcome = error
        self._wake.set()

    def _study(self) -> _Done:
        plan = self._patiently(self._plan)
        log = self._patiently(lambda: answers.open_log(self._database, self._lease, digest_of(plan)))
        self._log.earlier, self._remark = log.answers, BEGAN_AGAIN if log.discarded else None
        self._say(f"running, with {len(log.answers):,} answers from its log")
        finished = run_job(plan, self._evaluator, self._log, self._watch, self._excused)
        progress = replace(
            self._progress or Progress(1.0, None, 0.0, 0.0),
            fraction=1.0,
            seconds=finished.result.seconds,
            seconds_left=0.0,
        )
        return _Done(job_files(finished, as_field), finished.individuals, progress)

    @contextmanager
    def _evaluator(self, problem: Problem) -> Iterator[Evaluator]:
        with self._backend.evaluator(self._lease.job_id, problem, self.owner) as evaluator:
            if isinstance(evaluator, Dispatcher):
                self._dispatching = evaluator, self._excused()
            yield evaluator

    def _excused(self) -> float:
        dispatcher, earlier = self._dispatching
        return earlier + (dispatcher.excused() if dispatcher else 0.0)

    def _plan(self) -> AnyPlan:
        spec = parse_spec(self._lease.spec)
        return plan_targets(parsed.table_for(self._database, self._lease.dataset_id, spec), spec)

    def _patiently(self, read: Callable[[], Value]) -> Value:
        while True:
            with suppress(StoreError):
                return read()
            if self._ended.wait(WRITE_SECONDS):
                raise _Stopped

    def _watch(self, progress: Progress) -> None:
        if self._leaving or self.ended:
            raise _Stopped
        self._progress = progress

    def _keep(self) -> None:
        while not self.ended:
            self._wake.wait(WRITE_SECONDS)
            self._wake.clear()
            try:
                self._write()
            except LeaseLostError:
                self._end("stopped, as it was cancelled or another coordinator has it")
            except StoreError as error:
                if self._leaving:
                    self._end(f"left to its lease's expiry. {error}")
                elif str(error) != self._store_error:
                    logger.warning("job %s: %s Trying again.", self._lease.job_id, error)
                self._store_error = str(error)
            except Exception as error:  # the database refuses what this job wants to store
                if isinstance(self._outcome, Exception):
                    self._end(f"left to its lease's expiry. {describe_failure(error)}")
                self._outcome = error
        self._outcome = None  # an error's traceback holds this object and the table, in a cycle

    def _write(self) -> None:
        database, lease, outcome = self._database, self._lease, self._outcome
        if self._store_error or outcome is None:
            leases.renew(database, lease, self._progress, self._store_error or self._delay() or self._remark)
        if isinstance(outcome, _Done):
            leases.finish(database, lease, outcome.files, outcome.individuals, outcome.progress)
            self._end(f"done in {outcome.progress.seconds:.1f} s")
            return
        leaving = self._leaving
        self._log.flush()
        self._store_error = None
        if outcome is not None:
            leases.fail(database, lease, describe_failure(outcome))
            trace = None if isinstance(outcome, LeanfitError) else outcome
            logger.error("job %s: failed: %s", lease.job_id, describe_failure(outcome), exc_info=trace)
            self._ended.set()
        elif leaving:
            leases.hand_back(database, lease)
            self._end("handed back to the queue")

    def _delay(self) -> str | None:
        """What has held the job up since the last write. With workers at hand, only compiling is excused."""
        dispatcher = self._dispatching[0]
        waiting, held_up = dispatcher.waiting if dispatcher else None, compile_clock.seconds + self._excused()
        compiling = held_up > self._held_up and not self._waiting
        self._held_up, self._waiting = held_up, bool(waiting)
        return waiting or (COMPILING if compiling else None)

    def _end(self, how: str) -> None:
        self._say(how)
        self._ended.set()

    def _say(self, news: str) -> None:
        logger.info("job %s: %s", self._lease.job_id, news)
