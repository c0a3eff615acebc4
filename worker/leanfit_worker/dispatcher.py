"""One job's evaluator on a cluster: it sends batches to Celery, and sends again whatever is lost.

A batch is *queued* while it is in the queue, *running* (however slowly) while a live worker lists it, and *lost*
when it has been neither for a few checks. Answers are pure, so the first to arrive wins and the rest are ignored.
A failure may be the worker's own, so a job fails only once every live worker has failed on the same request.

From its first request that needs a package or a plug-in, a job counts only the workers that have it, and sends to
their own queues.
"""

import itertools
import logging
import math
import secrets
import time
from collections import Counter, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from redis import RedisError

from leanfit.data.problem import Problem
from leanfit.errors import JobError
from leanfit.evaluation.backlog import BATCH_SECONDS, Backlog, Part
from leanfit.evaluation.cache import CACHE
from leanfit.evaluation.codec import encode
from leanfit.evaluation.requests import Answer, Request
from leanfit.release import VERSION
from leanfit_worker.abilities import lack, needs_of
from leanfit_worker.broker import (
    HEARTBEAT_SECONDS,
    QUEUE,
    Batch,
    Broker,
    Outcome,
    Reply,
    Session,
    WorkerLoad,
    queue_for,
)

BATCHES_PER_SLOT = 2
"""One running and one queued, so that no slot waits for the coordinator."""
HANDLING_SECONDS = 0.0002
"""About what a batch costs the coordinator."""
SHORTEST_BATCH, LONGEST_BATCH = 0.005, 1.0
LONE_FACTOR = 4
"""A job that has the cluster to itself keeps nobody waiting, so its batches are this much longer."""
SECONDS_PER_SLOT = 0.004
"""Batches grow with the cluster, so that the coordinator handles about 250 a second."""
SUSPECT_CHECKS, LOST_CHECKS = 2, 5
MOST_DEATHS = 4
DIED = (
    f"A worker's process died {MOST_DEATHS} times on the same request of this job. It may be out of memory: give the "
    "workers more, lower their --concurrency, or choose a smaller model."
)
NO_BROKER = "The broker cannot be reached. The job goes on when it is back."
NO_WORKER = "No worker is connected. Start one with `leanfit worker`."

logger = logging.getLogger("leanfit.dispatcher")


@dataclass
class _Flight:
    parts: list[Part]
    deaths: int = 0
    """How many processes died on it."""
    failed: frozenset[str] = frozenset()
    """The workers on which it raised an error, or a process died on it after the first."""
    vanished: frozenset[str] = frozenset()
    """The workers that were lost while they ran it. One that is cut off again and again counts once."""
    unseen: int = 0
    queue: str = QUEUE


def fair_share(total: int, owner: str, other_owners: list[str]) -> int:
    """One job's part of `total` batches: equal for each user, and within that for each of the user's jobs.

    A job needs a whole batch. Where that gives one user more than a share, the others get as many and the queue grows.
    """
    jobs = Counter([owner, *other_owners])
    for_a_user = max(count * math.ceil(total / (len(jobs) * count)) for count in jobs.values())
    return round(for_a_user / jobs[owner])


class Dispatcher:
    """An Evaluator. Only the job's own thread calls it, and it talks to Redis only from within those calls."""

    def __init__(self, broker: Broker, job: str, problem: Problem, owner: str = "") -> None:
        self.session = f"{job}.{secrets.token_hex(4)}"
        self.waiting: str | None = None
        """Why no work is being done."""
        self._broker, self._job, self._problem, self._owner = broker, job, problem, owner
        self._backlog = Backlog()
        self._numbers = itertools.count()
        self._unanswered: dict[tuple[int, int], Part] = {}
        self._flights: dict[str, _Flight] = {}
        self._retries: deque[_Flight] = deque()
        self._withdrawn: set[str] = set()
        self._workers: frozenset[str] = frozenset()
        self._needs: set[str] = set()
        self._takers: dict[str, list[WorkerLoad]] = {}
        """The queues to send to, and the workers at each."""
        self._queues = {QUEUE}
        """All that it has sent to."""
        self._window = self._slots = 0
        self._longest = BATCH_SECONDS
        self._checked = self._compiling = -math.inf
        self._in_flight, self._excused = 0, 0.0

    def submit(self, ticket: int, request: Request) -> None:
        self._backlog.add(ticket, request)
        if new := needs_of(request) - self._needs:
            self._needs |= new
            self._checked = -math.inf

    def withdraw(self, tickets: Collection[int]) -> None:
        withdrawn = set(tickets)
        self._backlog.withdraw(withdrawn)
        self._unanswered = {key: part for key, part in self._unanswered.items() if part.ticket not in withdrawn}
        needless = {batch for batch, flight in self._flights.items() if withdrawn & {p.ticket for p in flight.parts}}
        for batch in needless:  # a withdrawn part may take hours, so the others of its batch go again without it
            self._retry(batch)
        self._withdrawn |= needless
        with suppress(RedisError):
            self._broker.recall(needless, self._queues)

    def collect(self, timeout: float) -> list[tuple[int, Answer]]:
        began = time.monotonic()
        try:
            if began - self._checked >= HEARTBEAT_SECONDS:
                self._check_in()
            replies = self._broker.exchange(self.session, self._next_batches(), min(timeout, HEARTBEAT_SECONDS))
        except RedisError as error:
            self._wait(NO_BROKER, f" ({error})")
            self._window, self._checked, replies = 0, -math.inf, []
            time.sleep(timeout)
        if self.waiting or began - self._compiling < 3 * HEARTBEAT_SECONDS:
            self._excused += time.monotonic() - began
        return [answered for reply in replies for answered in self._receive(reply)]

    def excused(self) -> float:
        """The seconds spent without workers or waiting for them to compile, which no time limit is charged for."""
        return self._excused

    def close(self) -> None:
        CACHE.forget(self._problem.digest)
        with suppress(RedisError):  # what is left expires
            self._broker.end_session(self.session, self._problem.digest)
            self._broker.recall(self._flights.keys(), self._queues)

    def _next_batches(self) -> list[Batch]:
        batches = []
        for flight in itertools.islice(self._departures(), max(self._window - len(self._flights), 0)):
            batch = f"{self.session}:{next(self._numbers)}"
            flight.queue = self._queue_for(flight)
            self._flights[batch] = flight
            parts = encode([(part.ticket, part.start, part.request) for part in flight.parts])
            avoid = tuple(flight.failed) if self._workers - flight.failed else ()
            batches.append(Batch(batch, flight.queue, self._problem.digest, parts, avoid))
            self._queues.add(flight.queue)
        self._in_flight = len(self._flights)  # at its fullest, before replies make room again
        return batches

    def _queue_for(self, flight: _Flight) -> str:
        """The one with the fewest of this job's batches for each slot, among those where it has not failed on all."""
        if len(self._takers) == 1:
            return next(iter(self._takers))
        sent = Counter(each.queue for each in self._flights.values())

        def load(queue: str) -> tuple[bool, float]:
            workers = self._takers[queue]
            return all(each.name in flight.failed for each in workers), sent[queue] / sum(w.slots for w in workers)

        return min(self._takers, key=load)

    def _departures(self) -> Iterator[_Flight]:
        while self._retries:
            flight = self._retries.popleft()
            if parts := self._open(flight.parts):
                yield replace(flight, parts=parts, unseen=0)
        if not self._backlog:
            return
        # What waits gets its share of the slots, and not all that are idle: batches of like length end together,
        # while a few short ones would only come back to be cut short again.
        waiting, whole = self._backlog.work()
        share, idle = self._slots * waiting / whole, self._slots - len(self._flights)
        takers = math.ceil(share) if idle > share else round(share)
        # n batches take whole / n + n * HANDLING_SECONDS, which is least at this length.
        shortest = min(max(math.sqrt(whole * HANDLING_SECONDS), SHORTEST_BATCH), self._longest)
        while self._backlog:
            parts = self._backlog.take(max(takers, 1), shortest, self._longest)
            self._unanswered.update({(part.ticket, part.start): part for part in parts})
            takers -= 1
            yield _Flight(parts)

    def _open(self, parts: list[Part]) -> list[Part]:
        return [part for part in parts if (part.ticket, part.start) in self._unanswered]

    def _receive(self, reply: Reply) -> list[tuple[int, Answer]]:
        match reply.outcome:
            case Outcome.ANSWERED:
                answers = [whole for answered in reply.content for whole in self._finish(*answered)]
                if errors := [answer for *_, answer in reply.content if isinstance(answer, str)]:
                    self._fail(reply, errors[0])
                self._flights.pop(reply.batch, None)
                return answers
            case Outcome.COMPILING:
                self._compiling = time.monotonic()
            case Outcome.MISSING:
                self._retry(reply.batch)
                self._checked = -math.inf  # the check-in puts back the session and the table
            case Outcome.RETURNED:
                self._retry(reply.batch)
            case Outcome.DIED:
                logger.warning("job %s: a worker's process died on batch %s", self._job, reply.batch)
                self._fail(reply, DIED)
            case Outcome.REFUSED:
                self._fail(reply, f"A worker could not read this job's requests: {reply.content}")
        return []

    def _finish(self, ticket: int, start: int, seconds: float, answer: Answer | str) -> list[tuple[int, Answer]]:
        if isinstance(answer, str) or (part := self._unanswered.pop((ticket, start), None)) is None:
            return []
        whole = self._backlog.finish(part, answer, seconds)
        return [] if whole is None else [(ticket, whole)]

    def _land(self, batch: str) -> _Flight | None:
        """Take the batch out of the air. What is left of it, if any part still needs an answer."""
        flight = self._flights.pop(batch, None)
        return replace(flight, parts=parts) if flight and (parts := self._open(flight.parts)) else None

    def _retry(self, batch: str) -> None:
        if flight := self._land(batch):
            self._retries.append(flight)

    def _retry_apart(self, flight: _Flight) -> None:
        """Each part alone, and before all else: one that is to fail the job should do so soon."""
        self._retries.extendleft(replace(flight, parts=[part]) for part in reversed(flight.parts))

    def _fail(self, reply: Reply, cause: str) -> None:
        """An error would recur on the same worker, but a death need not: another job may have taken the memory."""
        if not (flight := self._land(reply.batch)):
            return
        died = reply.outcome == Outcome.DIED
        blamed = {reply.worker} if flight.deaths or not died else set()
        flight = replace(flight, deaths=flight.deaths + died, failed=flight.failed | blamed)
        if self._workers <= flight.failed and (not died or flight.deaths >= MOST_DEATHS):
            raise JobError(cause)
        if not died:
            logger.warning("job %s: batch %s failed on %s: %s", self._job, reply.batch, reply.worker, cause)
        self._retry_apart(flight)

    def _check_in(self) -> None:
        """Say that the session is alive, take its share of the workers, and look for lost batches."""
        session = Session(self._problem.digest, self._in_flight, self._owner)
        if not self._broker.session_registry.renew(self.session, session) and self._flights:
            logger.warning("job %s: Redis has lost the session; sending its batches again", self._job)
            lost = set(self._flights)
            for batch in lost:
                self._retry(batch)
            self._broker.recall(lost, self._queues)
        self._broker.keep_table(self._problem)
        workers = self._broker.workers()
        self._take_share(list(workers))
        self._find_lost(workers)
        self._checked = time.monotonic()

    def _take_share(self, workers: list[WorkerLoad]) -> None:
        """A fair share of the batches in flight, whichever coordinators run the other jobs, or what they leave."""
        current = [worker for worker in workers if worker.release == VERSION]
        able = [worker for worker in current if self._needs.issubset(worker.has)]
        self._workers, self._takers = frozenset(worker.name for worker in able), {}
        for worker in able:
            self._takers.setdefault(queue_for(worker.has) if self._needs else QUEUE, []).append(worker)
        slots = sum(worker.slots for worker in able)
        others = [other for name, other in self._broker.sessions().items() if name != self.session]
        total = BATCHES_PER_SLOT * slots
        share = fair_share(total, self._owner, [other.owner for other in others])
        self._window = max(share, total - sum(max(other.in_flight, 1) for other in others))
        self._slots = min(slots, self._window)
        seconds = max(BATCH_SECONDS, slots * SECONDS_PER_SLOT)
        self._longest = min(seconds if others else LONE_FACTOR * seconds, LONGEST_BATCH)
        if current and not able:
            self._wait(lack(self._needs, [worker.has for worker in current]))
        elif workers and not slots:
            self._wait(f"The workers run leanfit {workers[0].release}. Start one of {VERSION}.")
        else:
            self._wait(None if slots else NO_WORKER)

    def _find_lost(self, workers: dict[WorkerLoad, tuple[str, ...]]) -> None:
        seen = {batch for batches in workers.values() for batch in batches}
        if any(flight.unseen >= SUSPECT_CHECKS for flight in self._flights.values()):
            for queue in {QUEUE, *self._takers}:  # a batch in a queue that nobody serves any more is lost
                seen.update(self._broker.queued(queue))
        for batch, flight in self._flights.items():
            flight.unseen = 0 if batch in seen else flight.unseen + 1
        lost = [batch for batch, flight in self._flights.items() if flight.unseen >= LOST_CHECKS]
        alive = {worker.name for worker in workers}
        for batch in lost:
            starter = self._broker.starter(batch)
            logger.warning("job %s: batch %s was lost on %s; sending it again", self._job, batch, starter or "its way")
            if starter is None or starter in alive:
                self._retry(batch)
            elif left := self._land(batch):
                vanished = left.vanished | {starter}
                if len(vanished) >= MOST_DEATHS:
                    raise JobError(DIED)
                self._retry_apart(replace(left, vanished=vanished))
        # The withdrawn may have started just as they were withdrawn.
        self._broker.recall([*lost, *seen & self._withdrawn], self._queues)

    def _wait(self, reason: str | None, detail: str = "") -> None:
        if reason != self.waiting:
            logger.info("job %s: %s%s", self._job, reason or "Workers are at hand again.", detail)
        self.waiting = reason
