"""A worker: Celery's prefork pool with one task, and a pulse that says what it is running."""

import logging
import os
import secrets
import signal
import socket
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from celery import Celery, signals
from celery.exceptions import CPendingDeprecationWarning
from celery.worker import state
from celery.worker.consumer import Consumer
from numba.core.registry import cpu_target
from redis import RedisError
from threadpoolctl import threadpool_limits

from leanfit.cores import usable_cores
from leanfit.errors import InputError
from leanfit.evaluation.answering import answer
from leanfit.release import VERSION
from leanfit_worker.broker import PULSE_SECONDS, QUEUE, SOCKET_SECONDS, TASK, Broker, Outcome, Reply
from leanfit_worker.slot import Slot

WAITING = "Waiting for the broker at %s: %s"

logger = logging.getLogger("leanfit.worker")


class PromptConsumer(Consumer):  # type: ignore[misc]
    """Celery waits up to 30 s between attempts to reconnect, and 5 s to report a dead process. This does neither."""

    def ensure_connected(self, connection: Any) -> Any:
        pause = PULSE_SECONDS
        connection.ensure_connection(interval_start=pause, interval_max=pause, callback=state.maybe_shutdown)
        self.first_connection_attempt = False
        return connection

    def register_with_event_loop(self, hub: Any) -> None:
        super().register_with_event_loop(hub)
        hub.call_repeatedly(PULSE_SECONDS, self.pool.maintain_pool)


class Pulse(threading.Thread):
    """Runs in the main process, which never computes: a long fit or a first compile cannot hold it up."""

    def __init__(self, broker: Broker, name: str, slots: int, on_pulse: Callable[[], None]) -> None:
        super().__init__(name=name, daemon=True)
        self.refusal: InputError | None = None
        self._broker, self._slots, self._on_pulse = broker, slots, on_pulse
        self._ended = threading.Event()

    def run(self) -> None:
        connected: bool | None = None
        while not self._ended.is_set():
            try:
                self._broker.worker_roll.renew(self.name, (VERSION, self._slots, list(state.requests)))
                if not self.refusal and (refusal := _refusal(self._broker)):
                    self.refusal = refusal
                    os.kill(os.getpid(), signal.SIGTERM)
            except RedisError as error:
                if connected is not False:
                    logger.warning(WAITING, self._broker.address, error)
                connected = False
            else:
                if not connected:
                    logger.info("Worker %s is connected.", self.name)
                connected = True
                self._on_pulse()
            self._ended.wait(PULSE_SECONDS)

    def end(self) -> None:
        self._ended.set()
        if self.is_alive():
            self.join()
        with suppress(RedisError):
            self._broker.worker_roll.remove(self.name)


def run_worker(broker: Broker, concurrency: int | None, on_pulse: Callable[[], None]) -> None:
    """Work until SIGTERM or Ctrl-C, and then finish the running batches. Call it once in a process.

    `on_pulse` is called whenever the worker has reached the broker.
    """
    broker.check_password()
    try:
        if refusal := _refusal(broker):
            raise refusal
    except RedisError as error:
        logger.warning(WAITING, broker.address, error)
    name, slots = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}", concurrency or usable_cores()
    slot, pulse = Slot(broker, name, answer), Pulse(broker, name, slots, on_pulse)
    cpu_target.target_context.refresh()  # most of what a first kernel costs to load: paid once, before forking
    app = _celery_app(broker, slot)
    _connect_signals(broker, slot, pulse)
    logger.info("Worker %s (leanfit %s, %d slots) is connecting to %s.", name, VERSION, slots, broker.address)
    worker = app.Worker(
        hostname=f"leanfit@{name}",
        concurrency=slots,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    try:
        with threadpool_limits(1):
            worker.start()
    finally:
        pulse.end()
    if pulse.refusal:
        raise pulse.refusal
    if worker.exitcode:
        raise SystemExit(worker.exitcode)


def _refusal(broker: Broker) -> InputError | None:
    releases = broker.release_roll.read()
    if not releases or VERSION in releases:
        return None
    return InputError(
        f"This worker is leanfit {VERSION}, and the service at {broker.address} is leanfit "
        f"{', '.join(releases)}. Install the service's release here."
    )


def _celery_app(broker: Broker, slot: Slot) -> Any:
    app = Celery("leanfit")
    app.conf.update(
        broker_read_url=broker.address.url,
        broker_write_url=broker.address.url,
        broker_use_ssl=broker.address.tls or None,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        broker_transport_options={
            "ack_emulation": False,  # the coordinator resends; Celery would loop for ever on a task that kills
            "socket_timeout": SOCKET_SECONDS,
            "socket_connect_timeout": SOCKET_SECONDS,
            "health_check_interval": 2,
            "priority_steps": [0],
        },
        accept_content=["msgpack"],
        task_default_queue=QUEUE,
        task_ignore_result=True,
        worker_consumer=PromptConsumer,
        worker_disable_prefetch=True,
        worker_enable_prefetch_count_reduction=False,
        worker_enable_remote_control=False,  # one of its commands imports a module by name
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_lost_wait=0.1,
        worker_proc_alive_timeout=60.0,
        worker_redirect_stdouts=False,
    )

    def answer_batch(task: Any, digest: str, parts: bytes) -> None:
        slot.run(task.request.id, digest, parts)

    app.task(answer_batch, name=TASK, bind=True)
    for built_in in set(app.tasks) - {TASK}:
        app.tasks.unregister(built_in)
    return app


def _connect_signals(broker: Broker, slot: Slot, pulse: Pulse) -> None:
    def report_death(task_id: str, **_: Any) -> None:
        """The task itself never raises, so a failure means that its process is gone."""
        with suppress(RedisError):
            broker.reply(Reply(task_id, Outcome.DIED))

    def start_tending(**_: Any) -> None:
        threading.Thread(target=slot.tend_forever, daemon=True).start()

    def on_ready(**_: Any) -> None:
        # Celery has just turned this on; it would repeat a notice about its next release at each lost connection.
        warnings.filterwarnings("ignore", category=CPendingDeprecationWarning)
        if not pulse.is_alive():
            pulse.start()

    def keep_our_logging(**_: Any) -> None:
        logging.getLogger("celery").setLevel(logging.ERROR)

    signals.task_failure.connect(report_death, weak=False)
    signals.worker_process_init.connect(start_tending, weak=False)
    signals.worker_ready.connect(on_ready, weak=False)
    signals.setup_logging.connect(keep_our_logging, weak=False)
