"""Cuts a job's requests into batches of about equal measured cost, and puts their answers together again."""

from collections import defaultdict
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leanfit.evaluation.codec import FIELDS
from leanfit.evaluation.requests import Answer, Rank, Request, join, part_of, size_of

BATCH_SECONDS = 0.05
SHORTEST_BATCH = 0.001
"""Work is not cut finer than this to keep a worker busy: handing it over would cost more."""


@dataclass(frozen=True, eq=False)
class Part:
    """The candidates of request `ticket` from `start` on, as a request of their own."""

    ticket: int
    start: int
    request: Request


@dataclass
class _Kind:
    """Requests that cost about the same for each candidate."""

    cost: float | None = None
    """A candidate's seconds in the last part that was answered."""
    columns: float = 0.0
    """Of a candidate in that part's request, on average."""
    waiting: int = 0
    whole: int = 0
    """The candidates that are not taken yet, and those of all unanswered requests."""


@dataclass
class _Entry:
    request: Request
    kind: _Kind
    size: int
    columns: float
    """Of a candidate, on average."""
    taken: int = 0
    answered: int = 0
    answers: dict[int, Answer] = field(default_factory=dict)


def _kind_of(request: Request) -> Hashable:
    what = request.method if isinstance(request, Rank) else request.candidates.family.name
    return type(request).__name__, what, request.rows.most


def _in_c_order(value: Any) -> Any:
    """With arrays laid out as the codec delivers them. Sums and BLAS round differently on another layout."""
    if isinstance(value, np.ndarray):
        return value if value.flags.c_contiguous else value.copy()
    if type(value) is tuple:
        return tuple(map(_in_c_order, value))
    if type(value) is dict:
        return {name: _in_c_order(item) for name, item in value.items()}
    if type(value) in FIELDS:
        return type(value)(*[_in_c_order(getattr(value, name)) for name in FIELDS[type(value)]])
    return value


class Backlog:
    """First in, first out. Not thread-safe."""

    def __init__(self) -> None:
        self._entries: dict[int, _Entry] = {}
        self._waiting: dict[int, _Entry] = {}
        self._kinds: defaultdict[Hashable, _Kind] = defaultdict(_Kind)

    def __bool__(self) -> bool:
        """Whether anything is left to take."""
        return bool(self._waiting)

    def add(self, ticket: int, request: Request) -> None:
        size, masks = size_of(request), request.mask if isinstance(request, Rank) else request.candidates.masks
        entry = _Entry(request, self._kinds[_kind_of(request)], size, int(np.count_nonzero(masks)) / size)
        entry.kind.waiting += size
        entry.kind.whole += size
        self._entries[ticket] = self._waiting[ticket] = entry

    def is_brief(self) -> bool:
        """Whether what waits is known to be too little to share. A cost says nothing of far more columns."""
        return self._seconds_waiting(BATCH_SECONDS, 1) < 2 * SHORTEST_BATCH and all(
            entry.columns <= 2 * entry.kind.columns for entry in self._waiting.values()
        )

    def work(self) -> tuple[float, float]:
        """The seconds of work that wait, and those of all unanswered requests."""
        waiting = whole = 0.0
        for kind in self._kinds.values():
            waiting += kind.waiting * (kind.cost or BATCH_SECONDS)
            whole += kind.whole * (kind.cost or BATCH_SECONDS)
        return waiting, whole

    def withdraw(self, tickets: Collection[int]) -> None:
        for ticket in tickets:
            if entry := self._entries.pop(ticket, None):
                entry.kind.waiting -= entry.size - entry.taken
                entry.kind.whole -= entry.size
            self._waiting.pop(ticket, None)

    def take(self, takers: int = 1, shortest: float = SHORTEST_BATCH, longest: float = BATCH_SECONDS) -> list[Part]:
        """The next batch: `longest` seconds of work, or less if that leaves a share for each of `takers`.

        A candidate whose cost is not known yet goes alone.
        """
        seconds = max(min(longest, self._seconds_waiting(longest, takers) / takers), shortest)
        batch: list[Part] = []
        while self._waiting:
            ticket, entry = next(iter(self._waiting.items()))
            cost = entry.kind.cost or longest
            count = min(entry.size - entry.taken, round(seconds / cost))
            if not count and batch:
                break
            start, entry.taken = entry.taken, entry.taken + max(count, 1)
            entry.kind.waiting -= entry.taken - start
            batch.append(Part(ticket, start, part_of(entry.request, start, entry.taken)))
            if entry.taken < entry.size:
                break
            del self._waiting[ticket]
            seconds = max(seconds - max(count, 1) * cost, 0.0)
        return batch

    def finish(self, part: Part, answer: Answer, seconds: float) -> Answer | None:
        """Record a part's answer, and return the whole answer if that was the last. Repeats are ignored."""
        entry = self._entries.get(part.ticket)
        if entry is None or part.start in entry.answers:
            return None
        count = size_of(part.request)
        entry.kind.cost, entry.kind.columns = max(seconds / count, 1e-7), entry.columns
        entry.answers[part.start] = answer
        entry.answered += count
        if entry.answered < entry.size:
            return None
        del self._entries[part.ticket]
        entry.kind.whole -= entry.size
        whole: Answer = _in_c_order(join([entry.answers[start] for start in sorted(entry.answers)]))
        return whole

    def _seconds_waiting(self, longest: float, takers: int) -> float:
        """Counted only until there is a whole batch for each taker."""
        seconds = 0.0
        for entry in self._waiting.values():
            seconds += (entry.size - entry.taken) * (entry.kind.cost or longest)
            if seconds >= longest * takers:
                break
        return seconds
