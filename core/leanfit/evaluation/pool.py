"""Answers requests on this machine's cores. Kernels release the GIL, so threads are enough."""

import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache

from threadpoolctl import ThreadpoolController

from leanfit.cores import usable_cores
from leanfit.data.problem import Problem
from leanfit.evaluation.answering import answer
from leanfit.evaluation.backlog import Backlog, Part
from leanfit.evaluation.cache import CACHE
from leanfit.evaluation.requests import Answer, Request


@lru_cache(maxsize=1)
def _native_pools(modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only a new import brings another."""
    return ThreadpoolController()


class LocalEvaluator:
    """One job's share of a ThreadPool."""

    def __init__(self, problem: Problem, changed: threading.Condition) -> None:
        self.backlog = Backlog()
        self._problem = problem
        self._changed = changed
        self._ready: queue.SimpleQueue[tuple[int, Answer] | Exception] = queue.SimpleQueue()
        self._open: set[int] = set()

    def submit(self, ticket: int, request: Request) -> None:
        with self._changed:
            self._open.add(ticket)
            self.backlog.add(ticket, request)

    def withdraw(self, tickets: Collection[int]) -> None:
        with self._changed:
            self._open.difference_update(tickets)
            self.backlog.withdraw(tickets)

    def collect(self, timeout: float) -> list[tuple[int, Answer]]:
        with self._changed:
            own = self.backlog.take() if self.backlog.is_brief() else []
            if self.backlog:
                self._changed.notify()
        self.work(own)  # waking a thread would cost more than this work
        answers: list[tuple[int, Answer]] = []
        with suppress(queue.Empty):
            while not (answers and self._ready.empty()):
                ready = self._ready.get(timeout=timeout)
                if isinstance(ready, Exception):
                    raise ready
                if ready[0] in self._open:
                    self._open.remove(ready[0])
                    answers.append(ready)
        return answers

    def work(self, batch: list[Part]) -> None:
        ready: list[tuple[int, Answer] | Exception] = []
        for part in batch:
            if part.ticket not in self._open:
                continue
            began = time.perf_counter()
            try:
                answered = answer(self._problem, part.request)
            except Exception as error:  # raised again on the job's own thread
                ready.append(error)
                break
            with self._changed:
                if (whole := self.backlog.finish(part, answered, time.perf_counter() - began)) is not None:
                    ready.append((part.ticket, whole))
        for item in ready:
            self._ready.put(item)

    def close(self) -> None:
        self.withdraw(list(self._open))


class ThreadPool:
    """Threads that take batches from their jobs in turn. Use it in a `with` block."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or usable_cores()
        self.busy = 0
        self._changed = threading.Condition()
        self._jobs: deque[LocalEvaluator] = deque()
        self._closed = False
        # Daemons, so that a time limit or Ctrl-C need not wait for a slow fit.
        self._threads = [threading.Thread(target=self._serve, daemon=True) for _ in range(self.workers)]

    def __enter__(self) -> "ThreadPool":
        self._blas = _native_pools(len(sys.modules)).limit(limits=1)
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        deadline = time.monotonic() + 0.5
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0.0))
        self._blas.restore_original_limits()

    @contextmanager
    def evaluator(self, problem: Problem) -> Iterator[LocalEvaluator]:
        job = LocalEvaluator(problem, self._changed)
        with self._changed:
            self._jobs.append(job)
        try:
            yield job
        finally:
            job.close()
            with self._changed:
                self._jobs.remove(job)
            CACHE.forget(problem.digest)

    def _serve(self) -> None:
        while turn := self._next_batch():
            turn[0].work(turn[1])
            with self._changed:
                self.busy -= 1

    def _next_batch(self) -> tuple[LocalEvaluator, list[Part]] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or any(job.backlog for job in self._jobs))
            if self._closed:
                return None
            job = next(job for job in self._jobs if job.backlog)
            self._jobs.remove(job)
            self._jobs.append(job)
            batch = job.backlog.take(self.workers - self.busy)
            self.busy += 1
            if any(job.backlog for job in self._jobs):
                self._changed.notify()
            return job, batch
