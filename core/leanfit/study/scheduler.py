"""Drives a tree of generators to its end. It knows an evaluator and a log, and nothing of what is searched."""

import hashlib
import itertools
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from leanfit.evaluation.codec import decode, encode
from leanfit.evaluation.evaluator import Evaluator
from leanfit.evaluation.requests import Request
from leanfit.search.steps import Branches, Steps, TimeUp

Value = TypeVar("Value")
TICK_SECONDS = 0.1


class AnswerLog(Protocol):
    """Answers by the hash of their request, for one problem and release. Running again with it resumes a job."""

    def recall(self, key: bytes) -> bytes | None: ...

    def record(self, key: bytes, answer: bytes) -> None: ...


@dataclass(eq=False)
class _Task:
    steps: Steps[Any]
    timed: bool = False
    parent: "_Task | None" = None
    place: int = 0
    results: list[Any] = field(default_factory=list)
    running: int = 0


class Scheduler:
    """`tick` is called at least every TICK_SECONDS. It returns whether time is up, and may raise to stop the job.

    `on_logged` is called after each answer that goes into the log.
    """

    def __init__(
        self, evaluator: Evaluator, log: AnswerLog | None, tick: Callable[[], bool], on_logged: Callable[[], None]
    ) -> None:
        self._on_logged = on_logged
        self._evaluator = evaluator
        self._log = log
        self._tick = tick
        self.interrupted = False
        self._tickets = itertools.count()
        self._runnable: deque[tuple[_Task, Any]] = deque()
        self._waiting: dict[int, tuple[_Task, bytes]] = {}

    def run(self, steps: Steps[Value]) -> Value:
        root = _Task(steps, results=[None], running=1)
        self._runnable.append((_Task(steps, parent=root), None))
        try:
            while root.running:
                if self._tick() and not self.interrupted:
                    self._interrupt()
                if self._waiting:
                    self._collect(0.0 if self._runnable else TICK_SECONDS)
                for _ in range(len(self._runnable)):
                    self._advance(*self._runnable.popleft())
        finally:  # the steps refer to this scheduler: left in a cycle, a stopped job would keep its table
            self._waiting.clear()
            self._runnable.clear()
        result: Value = root.results[0]
        return result

    def _advance(self, task: _Task, value: Any) -> None:
        try:
            wish = task.steps.throw(value) if isinstance(value, TimeUp) else task.steps.send(value)
        except StopIteration as stop:
            self._finish(task, stop.value)
        except TimeUp as time_up:
            self._finish(task, time_up)
        else:
            if isinstance(wish, Branches):
                self._branch(task, wish)
            else:
                self._request(task, wish)

    def _branch(self, task: _Task, branches: Branches) -> None:
        task.results, task.running = [None] * len(branches.steps), len(branches.steps)
        for place, steps in enumerate(branches.steps):
            self._runnable.append((_Task(steps, task.timed or branches.timed, task, place), None))

    def _finish(self, task: _Task, result: Any) -> None:
        parent = task.parent
        assert parent
        parent.results[task.place] = result
        parent.running -= 1
        if not parent.running:
            late = next((other for other in parent.results if isinstance(other, TimeUp)), None)
            self._runnable.append((parent, late or parent.results))

    def _request(self, task: _Task, request: Request | None) -> None:
        if self.interrupted and task.timed:
            self._runnable.append((task, TimeUp()))
            return
        if request is None:
            self._runnable.append((task, None))
            return
        key = b""
        if self._log is not None:
            key = hashlib.sha256(encode(request)).digest()[:16]
            if (logged := self._log.recall(key)) is not None:
                self._runnable.append((task, decode(logged)))
                return
        ticket = next(self._tickets)
        self._waiting[ticket] = task, key
        self._evaluator.submit(ticket, request)

    def _collect(self, timeout: float) -> None:
        for ticket, answer in self._evaluator.collect(timeout):
            task, key = self._waiting.pop(ticket)
            if self._log is not None:
                self._log.record(key, encode(answer))
                self._on_logged()
            self._runnable.append((task, answer))

    def _interrupt(self) -> None:
        self.interrupted = True
        late = [ticket for ticket, (task, _) in self._waiting.items() if task.timed]
        self._evaluator.withdraw(late)
        self._runnable.extend((self._waiting.pop(ticket)[0], TimeUp()) for ticket in late)
