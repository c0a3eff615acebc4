"""Everything that is kept in Redis. All of it expires or is drained, and any of it may vanish at any time.

A *session* is one run of one job by one coordinator. Its batches are named `SESSION:NUMBER`.
"""

import base64
import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from leanfit.data.problem import Problem
from leanfit.errors import InputError
from leanfit.evaluation.codec import decode, encode
from leanfit.release import VERSION
from leanfit_worker.address import Address

TASK = "leanfit.answer_batch"
QUEUE = f"leanfit:queue:{VERSION}"
SOCKET_SECONDS = 3.0
HEARTBEAT_SECONDS = 0.5
"""How often whoever is alive says so."""
WORKER_LAPSE_SECONDS = 3
SESSION_LAPSE_SECONDS = 10
KEEP_SECONDS = 60
"""For tables and replies whose session has stopped without tidying up."""
START_KEEP_SECONDS = 24 * 3600
CHUNK_BYTES = 4 * 2**20
MOST_REPLIES = 1000


@dataclass(frozen=True)
class WorkerLoad:
    name: str
    release: str
    slots: int
    busy: int
    has: tuple[str, ...] = ()
    """Its `abilities`."""


class Session(NamedTuple):
    digest: str
    in_flight: int
    owner: str = ""


class Outcome(StrEnum):
    ANSWERED = "answered"
    """With (ticket, start, seconds, answer) for each part. An answer that is text is the part's error."""
    MISSING = "missing"
    """The worker found no table or no session."""
    COMPILING = "compiling"
    """Still running."""
    RETURNED = "returned"
    """Unanswered, through no fault of the batch: the worker is stopping, or was to be avoided."""
    DIED = "died"
    REFUSED = "refused"
    """With the reason why the batch could not be read."""


class Reply(NamedTuple):
    batch: str
    outcome: Outcome
    content: Any = None
    worker: str = ""


class Batch(NamedTuple):
    name: str
    queue: str
    digest: str
    """Of its table."""
    parts: bytes
    avoid: tuple[str, ...]
    """The workers that have failed on these parts, and are to leave them to the others."""


def queue_for(has: Collection[str]) -> str:
    """Besides QUEUE, a worker takes from a queue that it shares with those that have just what it has."""
    return f"{QUEUE}:{hashlib.sha256(json.dumps(sorted(has)).encode()).hexdigest()[:16]}"


def session_of(batch: str) -> str:
    return batch.rpartition(":")[0]


class Registry:
    """Names that stay listed, each with a value, for as long as they are renewed. All releases share its keys."""

    def __init__(self, client: Any, title: str, lapse: int) -> None:
        self._client, self._names, self._lapse = client, f"leanfit:{title}", lapse

    def key(self, name: str) -> str:
        return f"{self._names}:{name}"

    def renew(self, name: str, value: Any) -> bool:
        """Whether it was still listed."""
        steps = self._client.pipeline().exists(self.key(name)).set(self.key(name), encode(value), ex=self._lapse)
        return bool(steps.sadd(self._names, name).expire(self._names, self._lapse).execute()[0])

    def remove(self, name: str) -> None:
        self._client.pipeline().delete(self.key(name)).srem(self._names, name).execute()

    def read(self) -> dict[str, Any]:
        names = sorted(name.decode() for name in self._client.smembers(self._names))
        values = dict(zip(names, self._client.mget(map(self.key, names)), strict=True)) if names else {}
        if lapsed := [name for name, value in values.items() if value is None]:
            self._client.srem(self._names, *lapsed)
        return {name: decode(value) for name, value in values.items() if value is not None}


class Broker:
    """Thread-safe. Every method raises RedisError if Redis is away, and none tries twice."""

    def __init__(self, url: str) -> None:
        self.address = Address.parse(url)
        self._client: Any = redis.Redis.from_url(
            self.address.url,
            protocol=2,
            socket_timeout=SOCKET_SECONDS,
            socket_connect_timeout=SOCKET_SECONDS,
            retry=Retry(NoBackoff(), 0),
            **self.address.tls,
        )
        self.worker_registry = Registry(self._client, "workers", WORKER_LAPSE_SECONDS)
        self.ability_registry = Registry(self._client, "abilities", SESSION_LAPSE_SECONDS)
        self.release_registry = Registry(self._client, "releases", WORKER_LAPSE_SECONDS)
        self.session_registry = Registry(self._client, "sessions", SESSION_LAPSE_SECONDS)

    def close(self) -> None:
        self._client.close()

    def reachable(self) -> bool:
        try:
            return bool(self._client.ping())
        except redis.RedisError:
            return False

    def check_password(self) -> None:
        """Raise an InputError if Redis is there and turns us away. One that is not there may yet come."""
        try:
            self._client.ping()
        except redis.AuthenticationError:
            raise InputError(f"Redis at {self.address} refused the password. Check LEANFIT_BROKER_URL.") from None
        except redis.RedisError:
            return

    def workers(self) -> dict[WorkerLoad, tuple[str, ...]]:
        """Each live worker, with the batches that it is running."""
        workers, abilities = self.worker_registry.read(), self.ability_registry.read()
        return {
            WorkerLoad(name, release, slots, min(len(batches), slots), abilities.get(name, ())): batches
            for name, (release, slots, batches) in workers.items()
        }

    def sessions(self) -> dict[str, Session]:
        return {name: Session(*session[:3]) for name, session in self.session_registry.read().items()}

    def keep_table(self, problem: Problem) -> None:
        """Put the table in Redis, or let it stay longer if it is there."""
        key = _table_key(problem.digest)
        if self._client.expire(key, KEEP_SECONDS):
            return
        packed = memoryview(encode(problem))
        steps = self._client.pipeline().delete(key)
        for start in range(0, len(packed), CHUNK_BYTES):
            steps.rpush(key, packed[start : start + CHUNK_BYTES])
        steps.expire(key, KEEP_SECONDS).execute()

    def table(self, digest: str) -> Problem | None:
        chunks = self._client.lrange(_table_key(digest), 0, -1)
        problem: Problem | None = decode(b"".join(chunks)) if chunks else None
        return problem

    def queued(self, queue: str = QUEUE) -> dict[str, bytes]:
        """The messages that no worker has taken yet, by batch."""
        return {json.loads(message)["headers"]["id"]: message for message in self._client.lrange(queue, 0, -1)}

    def recall(self, batches: Collection[str], queues: Collection[str] = (QUEUE,)) -> None:
        """Take these out of the queues, and forget who started them, which stops any that are running."""
        if batches:
            steps = self._client.pipeline().delete(*map(_start_key, batches))
            for queue in queues:
                for batch, message in self.queued(queue).items():
                    if batch in batches:
                        steps.lrem(queue, 1, message)
            steps.execute()

    def start(self, batch: str, worker: str) -> bool:
        """Note who runs the batch, and say whether its session still wants it."""
        steps = self._client.pipeline(transaction=False).set(_start_key(batch), worker, ex=START_KEEP_SECONDS)
        return bool(steps.exists(self.session_registry.key(session_of(batch))).execute()[1])

    def starter(self, batch: str) -> str | None:
        """The worker that started the batch and has not finished it."""
        worker = self._client.get(_start_key(batch))
        return worker.decode() if worker else None

    def reply(self, reply: Reply) -> None:
        key = _replies_key(session_of(reply.batch))
        steps = self._client.pipeline().rpush(key, encode(reply)).expire(key, KEEP_SECONDS)
        if reply.outcome != Outcome.COMPILING:
            steps.delete(_start_key(reply.batch))
        steps.execute()

    def exchange(self, session: str, batches: Sequence[Batch], timeout: float) -> list[Reply]:
        """Send the batches, and take all replies, after waiting at most `timeout` seconds for the first.

        It is one round trip, as those are much of what a batch costs the coordinator.
        """
        key, steps = _replies_key(session), self._client.pipeline(transaction=False)
        for queue in {batch.queue for batch in batches}:
            steps.lpush(queue, *(_task_message(batch) for batch in batches if batch.queue == queue))
            if queue != QUEUE:  # its kind of worker may never come again
                steps.expire(queue, START_KEEP_SECONDS)
        if timeout:  # to BLPOP, 0 means for ever
            steps.blpop(key, max(timeout, 0.01))
        *before, rest = steps.lpop(key, MOST_REPLIES).execute()
        first = before[-1] if timeout else None
        return [Reply(*decode(packed)) for packed in (*(first or ())[1:], *(rest or ()))]

    def end_session(self, session: str, digest: str) -> None:
        """Workers then skip its batches, and drop its table unless another session uses it."""
        self.session_registry.remove(session)
        self._client.delete(_replies_key(session))
        if all(other.digest != digest for other in self.sessions().values()):
            self._client.delete(_table_key(digest))


def _table_key(digest: str) -> str:
    return f"leanfit:table:{VERSION}:{digest}"


def _start_key(batch: str) -> str:
    return f"leanfit:started:{batch}"


def _replies_key(session: str) -> str:
    return f"leanfit:replies:{session}"


def _task_message(batch: Batch) -> str:
    """A call of TASK in version 2 of Celery's message protocol.

    Celery's own client would need a round trip for each batch, and a second connection with its own retries.
    """
    return json.dumps(
        {
            "body": base64.b64encode(encode(((batch.digest, batch.parts, batch.avoid), {}, {}))).decode(),
            "content-type": "application/x-msgpack",
            "content-encoding": "binary",
            "headers": {"lang": "py", "task": TASK, "id": batch.name},
            "properties": {"body_encoding": "base64", "delivery_tag": batch.name, "delivery_info": {}},
        }
    )
