"""What happens inside one of a worker's processes: batches are answered, and tables are kept while a job needs them."""

import logging
import os
import random
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from redis import RedisError

from leanfit.data.problem import Problem
from leanfit.evaluation.cache import CACHE
from leanfit.evaluation.codec import decode
from leanfit.evaluation.requests import Answer, Request
from leanfit.native.compiling import compile_clock
from leanfit.stopping import Stop, Stopped, check
from leanfit_worker.broker import HEARTBEAT_SECONDS, Broker, Outcome, Reply, session_of
from leanfit_worker.failures import describe_failure

Answerer = Callable[[Problem, Request], Answer]
PATIENT_HEARTBEATS = 3
"""A stopped fit that is still running after so many costs its process, which the worker replaces."""

logger = logging.getLogger("leanfit.worker")


class Slot:
    def __init__(self, broker: Broker, worker: str, answer: Answerer) -> None:
        self.tables: dict[str, Problem] = {}
        self._broker, self._worker, self._answer = broker, worker, answer
        self._lock = threading.Lock()
        self._running: tuple[str, str] | None = None  # the batch, and its table's digest
        self._stop: Stop | None = None  # set once the broker knows that the batch has started
        self._compiled = compile_clock.seconds

    def run(self, batch: str, digest: str, parts: bytes, avoid: Collection[str] = ()) -> None:
        """Answer the batch on its session's list of replies, unless this worker is among those to avoid."""
        with self._lock:
            self._running = batch, digest
        try:
            if self._worker in avoid:
                self._broker.reply(Reply(batch, Outcome.RETURNED))
                # Another must get the chance to take it. With equal pauses, two workers that are each to avoid a batch
                # would stay in step, and each take its own again and again.
                time.sleep(random.uniform(0, 2 * HEARTBEAT_SECONDS))
            else:
                self._broker.reply(self._reply(batch, digest, parts)._replace(worker=self._worker))
        except RedisError as error:  # the coordinator sends it again
            logger.warning("batch %s is dropped, as the broker is away: %s", batch, error)
        finally:
            with self._lock:
                self._running = self._stop = None

    def tend_forever(self) -> None:
        ignored = 0
        while True:
            stop = self._stop
            time.sleep(HEARTBEAT_SECONDS)
            ignored = ignored + 1 if stop and stop is self._stop and stop.requested else 0
            if ignored == PATIENT_HEARTBEATS:
                logger.warning("A fit that is no longer wanted does not stop. Its process ends.")
                os._exit(0)
            with suppress(RedisError):
                self.tend()

    def tend(self) -> None:
        """Stop a batch that is no longer wanted, forget an ended job's table, and tell a live one of any compiling."""
        if not self.tables:
            return
        with self._lock:
            running, stop = self._running, self._stop
        sessions = self._broker.sessions()
        compiled, self._compiled = self._compiled, compile_clock.seconds
        if running and stop and not (session_of(running[0]) in sessions and self._broker.starter(running[0])):
            stop.request()
        elif running and self._compiled > compiled:
            self._broker.reply(Reply(running[0], Outcome.COMPILING))
        needed = {session.digest for session in sessions.values()}
        with self._lock:
            if running := self._running:
                needed.add(running[1])
            for digest in set(self.tables) - needed:
                del self.tables[digest]
                CACHE.forget(digest)

    def _reply(self, batch: str, digest: str, packed: bytes) -> Reply:
        if not self._broker.start(batch, self._worker):
            return Reply(batch, Outcome.MISSING)
        try:
            parts, problem = decode(packed), self.tables.get(digest) or self._broker.table(digest)
        except (ValueError, MemoryError) as error:
            return Reply(batch, Outcome.REFUSED, describe_failure(error))
        if problem is None:
            return Reply(batch, Outcome.MISSING)
        self.tables[digest] = problem
        answers: list[tuple[int, int, float, Any]] = []
        self._stop = Stop()
        try:
            with self._stop:
                for ticket, start, request in parts:
                    began = time.perf_counter()
                    answer = self._attempt(batch, problem, request)
                    check()
                    answers.append((ticket, start, time.perf_counter() - began, answer))
        except Stopped:
            return Reply(batch, Outcome.MISSING)
        return Reply(batch, Outcome.ANSWERED, answers)

    def _attempt(self, batch: str, problem: Problem, request: Request) -> Answer | str:
        try:
            return self._answer(problem, request)
        except Exception as error:  # it fails its own job, and not the worker
            check()
            logger.exception("batch %s failed", batch)
            return describe_failure(error)
