"""Whoever answers a service's requests: threads in this process, or Celery workers behind a broker."""

import socket
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from typing import Protocol

from redis import RedisError
from threadpoolctl import threadpool_limits

from leanfit.data.problem import Problem
from leanfit.evaluation.evaluator import Evaluator
from leanfit.evaluation.pool import ThreadPool
from leanfit.release import VERSION
from leanfit_worker.abilities import abilities
from leanfit_worker.broker import HEARTBEAT_SECONDS, Broker, WorkerLoad
from leanfit_worker.dispatcher import Dispatcher


class Backend(Protocol):
    def evaluator(self, job: str, problem: Problem, owner: str) -> AbstractContextManager[Evaluator]:
        """The owners of the running jobs get equal shares of the workers."""

    def workers(self) -> list[WorkerLoad]:
        """Empty while the broker is away."""

    def reachable(self) -> bool: ...


class ThreadBackend:
    def __init__(self, pool: ThreadPool) -> None:
        self._pool = pool

    def evaluator(self, job: str, problem: Problem, owner: str) -> AbstractContextManager[Evaluator]:
        return self._pool.evaluator(problem, owner)

    def workers(self) -> list[WorkerLoad]:
        return [WorkerLoad(socket.gethostname(), VERSION, self._pool.workers, self._pool.busy, abilities())]

    def reachable(self) -> bool:
        return True


class ClusterBackend:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker

    def evaluator(self, job: str, problem: Problem, owner: str) -> AbstractContextManager[Dispatcher]:
        return closing(Dispatcher(self._broker, job, problem, owner))

    def workers(self) -> list[WorkerLoad]:
        try:
            return list(self._broker.workers())
        except RedisError:
            return []

    def reachable(self) -> bool:
        return self._broker.reachable()


@contextmanager
def open_backend(broker_url: str | None) -> Iterator[Backend]:
    """Raises an InputError for a bad address or password. The broker need not be up yet."""
    if not broker_url:
        with ThreadPool() as pool:
            yield ThreadBackend(pool)
        return
    with closing(Broker(broker_url)) as broker:
        broker.check_password()
        with threadpool_limits(1), _announcing_release(broker):  # as in a local run, or the last bits may differ
            yield ClusterBackend(broker)


@contextmanager
def _announcing_release(broker: Broker) -> Iterator[None]:
    """Lets a worker see that it is of the wrong release."""
    ended = threading.Event()

    def announce() -> None:
        while not ended.is_set():
            with suppress(RedisError):
                broker.release_registry.renew(VERSION, None)
            ended.wait(2 * HEARTBEAT_SECONDS)

    thread = threading.Thread(target=announce, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
