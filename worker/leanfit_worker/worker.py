"""A worker: one process for each slot, and a main process that replaces them and says what they are running.

The main process never computes, so a long fit or a first compile cannot hold it up. It has one thread, so it may fork.
"""

import ctypes
import logging
import multiprocessing
import os
import secrets
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from numba.core.registry import cpu_target
from redis import RedisError
from threadpoolctl import threadpool_limits

from leanfit.cores import usable_cores
from leanfit.errors import InputError, LeanfitError
from leanfit.evaluation.answering import answer
from leanfit.release import VERSION
from leanfit_worker.abilities import abilities
from leanfit_worker.broker import HEARTBEAT_SECONDS, Broker, Outcome, Reply, queue_for
from leanfit_worker.consumer import celery_worker
from leanfit_worker.slot import Slot

START_METHOD = "fork" if sys.platform == "linux" else "spawn"
"""Forked processes share the imported libraries. Windows cannot fork, and macOS cannot do so safely."""
WAITING = "Waiting for the broker at %s: %s"

logger = logging.getLogger("leanfit.worker")


@dataclass(frozen=True)
class Worker:
    """All that a slot's process is told."""

    name: str
    broker_url: str
    start_logging: Callable[[], None]
    has: tuple[str, ...] = ()


class SlotState(ctypes.Structure):
    """In shared memory, so that it can still be read once its process has died."""

    _fields_ = (("ready", ctypes.c_bool), ("batch", ctypes.c_char * 256))


class SlotProcess:
    def __init__(self, worker: Worker) -> None:
        context: Any = multiprocessing.get_context(START_METHOD)
        self.state = context.RawValue(SlotState)
        self.process = context.Process(target=_run_slot, args=(worker, self.state), daemon=True)
        self.process.start()

    @property
    def batch(self) -> str:
        """Empty while it is idle."""
        return str(self.state.batch.decode(errors="replace"))


class Supervisor:
    def __init__(self, worker: Worker, broker: Broker, on_heartbeat: Callable[[], None]) -> None:
        self._worker, self._broker, self._on_heartbeat = worker, broker, on_heartbeat
        self._slots: list[SlotProcess] = []
        self._started = False
        self._connected: bool | None = None

    def run(self, slots: int) -> None:
        try:
            self._slots.extend(SlotProcess(self._worker) for _ in range(slots))
            while True:
                time.sleep(HEARTBEAT_SECONDS if self._started else HEARTBEAT_SECONDS / 10)
                self._started |= any(slot.state.ready for slot in self._slots)
                self._replace_ended()
                if self._started:  # a worker that cannot start is never listed
                    self._heartbeat()
        finally:
            self._stop()

    def _replace_ended(self) -> None:
        for place, slot in enumerate(self._slots):
            if (status := slot.process.exitcode) is None:
                continue
            if not self._started:
                raise LeanfitError(f"This worker's processes cannot start: one ended with status {status}.")
            if status:
                logger.warning("A process ended with status %d. Starting another.", status)
            with suppress(RedisError):
                self._report(slot, Outcome.DIED if status else Outcome.RETURNED)
            self._slots[place] = SlotProcess(self._worker)

    def _heartbeat(self) -> None:
        batches = [batch for slot in self._slots if (batch := slot.batch)]
        try:
            self._broker.ability_registry.renew(self._worker.name, self._worker.has)
            self._broker.worker_registry.renew(self._worker.name, (VERSION, len(self._slots), batches))
            _check_release(self._broker)
        except RedisError as error:
            if self._connected is not False:
                logger.warning(WAITING, self._broker.address, error)
            self._connected = False
        else:
            if not self._connected:
                logger.info("Worker %s is connected.", self._worker.name)
            self._connected = True
            self._on_heartbeat()

    def _stop(self) -> None:
        for slot in self._slots:
            slot.process.kill()
        for slot in self._slots:
            slot.process.join()
        with suppress(RedisError):
            self._broker.worker_registry.remove(self._worker.name)
            self._broker.ability_registry.remove(self._worker.name)
            for slot in self._slots:
                self._report(slot, Outcome.RETURNED)

    def _report(self, ended: SlotProcess, outcome: Outcome) -> None:
        if ended.batch:
            self._broker.reply(Reply(ended.batch, outcome, worker=self._worker.name))


def run_worker(
    broker_url: str, concurrency: int | None, start_logging: Callable[[], None], on_heartbeat: Callable[[], None]
) -> None:
    """Work until SIGTERM or Ctrl-C, and then hand back the running batches.

    `start_logging` is called in each new process, and `on_heartbeat` whenever the worker has reached the broker.
    """
    broker = Broker(broker_url)
    broker.check_password()
    with suppress(RedisError):  # the first heartbeat says so
        _check_release(broker)
    name, slots = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}", concurrency or usable_cores()
    cpu_target.target_context.refresh()  # most of what a first kernel costs to load: paid once, before forking
    logger.info("Worker %s (leanfit %s, %d slots) is connecting to %s.", name, VERSION, slots, broker.address)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        Supervisor(Worker(name, broker_url, start_logging, abilities()), broker, on_heartbeat).run(slots)


def _check_release(broker: Broker) -> None:
    releases = broker.release_registry.read()
    if releases and VERSION not in releases:
        raise InputError(
            f"This worker is leanfit {VERSION}, and the service at {broker.address} is leanfit "
            f"{', '.join(releases)}. Install the service's release here."
        )


def _run_slot(worker: Worker, state: SlotState) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the main process too
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    worker.start_logging()
    broker = Broker(worker.broker_url)
    slot = Slot(broker, worker.name, answer)

    def run(batch: str, *arguments: Any) -> None:
        state.batch = batch.encode()
        try:
            slot.run(batch, *arguments)
        finally:
            state.batch = b""

    celery = celery_worker(broker.address, worker.name, queue_for(worker.has), run)
    for duty in (slot.tend_forever, _end_with_parent):
        threading.Thread(target=duty, daemon=True).start()
    state.ready = True
    with threadpool_limits(1):
        celery.start()
    sys.exit(celery.exitcode)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
