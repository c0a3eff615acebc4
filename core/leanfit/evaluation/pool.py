"""Answers requests on this machine's cores. Kernels release the GIL, so threads are enough."""

import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache

from threadpoolctl import ThreadpoolController

from leanfit.cores import usable_cores
from leanfit.data.problem import Problem
from leanfit.evaluation.answering import answer
from leanfit.evaluation.backlog import Backlog, Part
from leanfit.evaluation.cache import CACHE
from leanfit.evaluation.requests import Answer, Rank, Request
from leanfit.stopping import Stop, Stopped, check

PATIENCE_SECONDS = 0.5
"""How long a stopped fit may keep its slot, and a batch the job's own thread. Either may get twice this."""

Ready = tuple[int, Answer] | Exception


@lru_cache(maxsize=1)
def _native_pools(modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only a new import brings another."""
    return ThreadpoolController()


@dataclass(eq=False)
class _Batch:
    parts: deque[Part]
    """Those still unanswered. The first is running."""
    ready: list[Ready] = field(default_factory=list)
    stop: Stop = field(default_factory=Stop)
    overdue: bool = False


class LocalEvaluator:
    """One job's share of a ThreadPool. The pool's lock, `changed`, guards all of its state."""

    def __init__(self, problem: Problem, changed: threading.Condition, owner: str) -> None:
        self.owner = owner
        self.running: set[_Batch] = set()
        self._backlog = Backlog()
        self._problem = problem
        self._changed = changed
        self._ready: queue.SimpleQueue[Ready] = queue.SimpleQueue()
        self._open: set[int] = set()
        self._left_over: deque[Part] = deque()
        self._foreign = False

    @property
    def has_work(self) -> bool:
        return bool(self._left_over or self._backlog)

    def submit(self, ticket: int, request: Request) -> None:
        with self._changed:
            self._open.add(ticket)
            self._backlog.add(ticket, request)
            self._foreign |= not isinstance(request, Rank) and request.candidates.family.foreign

    def withdraw(self, tickets: Collection[int]) -> None:
        with self._changed:
            self._open.difference_update(tickets)
            self._backlog.withdraw(tickets)
            for batch in self.running:
                if any(part.ticket not in self._open for part in batch.parts):
                    batch.stop.request()

    def collect(self, timeout: float) -> list[tuple[int, Answer]]:
        with self._changed:
            brief = self._backlog and not (self._foreign or self._left_over) and self._backlog.is_brief()
            own = self.take() if brief else None
            if self.has_work:
                self._changed.notify()
        if own:  # waking a thread would cost more than this work
            self.work(own)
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

    def take(self, takers: int = 1) -> _Batch:
        parts = [self._left_over.popleft()] if self._left_over else self._backlog.take(takers)
        batch = _Batch(deque(part for part in parts if part.ticket in self._open))
        self.running.add(batch)
        return batch

    def work(self, batch: _Batch) -> None:
        try:
            with batch.stop:
                while batch.parts:
                    part, began = batch.parts[0], time.perf_counter()
                    answered = answer(self._problem, part.request)
                    with self._changed:
                        check()
                        batch.parts.popleft()
                        if (whole := self._backlog.finish(part, answered, time.perf_counter() - began)) is not None:
                            batch.ready.append((part.ticket, whole))
        except Stopped:
            pass
        except Exception as error:  # raised again on the job's own thread
            with self._changed:
                batch.parts.clear()
                batch.ready.append(error)
        self.settle(batch)

    def settle(self, batch: _Batch) -> None:
        """Hand on its answers, and queue its other parts again, unless that has been done."""
        with self._changed:
            if batch not in self.running:
                return
            self.running.remove(batch)
            if batch.parts:
                self._left_over.extend(batch.parts)
                self._changed.notify()
        for item in batch.ready:
            self._ready.put(item)

    def close(self) -> None:
        self.withdraw(list(self._open))


class ThreadPool:
    """Threads that take batches from each owner in turn, and from an owner's jobs in turn. Use it in a `with` block."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or usable_cores()
        self._changed = threading.Condition()
        self._jobs: deque[LocalEvaluator] = deque()
        self._running: dict[_Batch, LocalEvaluator] = {}
        self._closed = threading.Event()
        self._threads: list[threading.Thread] = []

    @property
    def busy(self) -> int:
        return len(self._running)

    def __enter__(self) -> "ThreadPool":
        self._blas = _native_pools(len(sys.modules)).limit(limits=1)
        for _ in range(self.workers):
            self._add_thread()
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed.set()
            self._changed.notify_all()
        deadline = time.monotonic() + PATIENCE_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0.0))
        self._blas.restore_original_limits()

    @contextmanager
    def evaluator(self, problem: Problem, owner: str = "") -> Iterator[LocalEvaluator]:
        job = LocalEvaluator(problem, self._changed, owner)
        with self._changed:
            self._jobs.append(job)
        try:
            yield job
        finally:
            with self._changed:
                job.close()
                self._jobs.remove(job)
            CACHE.forget(problem.digest)

    def _add_thread(self) -> None:
        # A daemon, so that the process need not wait for a fit that cannot be stopped.
        thread = threading.Thread(target=self._serve, daemon=True)
        thread.start()
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]

    def _serve(self) -> None:
        while self._serve_one():
            pass

    def _serve_one(self) -> bool:
        """Whether the thread still has a slot."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed.is_set() or any(job.has_work for job in self._jobs))
            if self._closed.is_set():
                return False
            job = self._next_job()
            batch = job.take(self.workers - self.busy)
            self._running[batch] = job
            if any(job.has_work for job in self._jobs):
                self._changed.notify()
        job.work(batch)
        with self._changed:
            return self._running.pop(batch, None) is not None

    def _next_job(self) -> LocalEvaluator:
        """The first in line of those whose owner holds the fewest threads. All that owner's jobs go to the back."""
        held = [job.owner for job in self._running.values()]
        job = min((job for job in self._jobs if job.has_work), key=lambda job: held.count(job.owner))
        self._jobs = deque(sorted(self._jobs, key=lambda other: (other.owner == job.owner, other is job)))
        return job

    def _watch(self) -> None:
        """Moves a batch that proves long off its job's own thread, and replaces a thread that ignores its stop."""
        while not self._closed.wait(PATIENCE_SECONDS):
            with self._changed:
                for batch in (batch for job in self._jobs for batch in job.running - self._running.keys()):
                    if batch.overdue:
                        batch.stop.request()
                    batch.overdue = True
                for batch in [batch for batch in self._running if batch.stop.requested]:
                    if batch.overdue:
                        self._running.pop(batch).settle(batch)
                        self._add_thread()
                    batch.overdue = True
