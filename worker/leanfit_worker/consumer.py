"""Celery inside one of a worker's processes. It takes one batch at a time, and runs it on the calling thread.

Celery's own pool of processes and its event loop need `fork` and Unix's pipes, so neither is used on any system.
"""

import logging
from collections.abc import Callable
from typing import Any

from celery import Celery
from celery.worker.consumer import Consumer

from leanfit_worker.address import Address
from leanfit_worker.broker import HEARTBEAT_SECONDS, QUEUE, SOCKET_SECONDS, TASK


class PromptConsumer(Consumer):  # type: ignore[misc]
    """Celery waits up to 30 s between attempts to reconnect. This does not."""

    def ensure_connected(self, connection: Any) -> Any:
        connection.ensure_connection(interval_start=HEARTBEAT_SECONDS, interval_max=HEARTBEAT_SECONDS)
        self.first_connection_attempt = False
        return connection


def celery_worker(address: Address, name: str, own_queue: str, run: Callable[..., None]) -> Any:
    """Once started, it calls `run` with each batch's name and arguments, for ever."""
    logging.getLogger("celery").setLevel(logging.ERROR)
    app = Celery("leanfit")
    app.conf.update(
        broker_read_url=address.url,
        broker_write_url=address.url,
        broker_use_ssl=address.tls or None,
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
        task_queues={queue: {"exchange": queue, "routing_key": queue} for queue in (QUEUE, own_queue)},
        task_ignore_result=True,
        worker_consumer=PromptConsumer,
        worker_enable_prefetch_count_reduction=False,
        worker_enable_remote_control=False,  # one of its commands imports a module by name
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )

    def answer_batch(task: Any, *arguments: Any) -> None:
        run(task.request.id, *arguments)

    app.task(answer_batch, name=TASK, bind=True)
    for built_in in set(app.tasks) - {TASK}:
        app.tasks.unregister(built_in)
    return app.WorkController(
        hostname=f"leanfit@{name}",
        pool="solo",
        concurrency=1,
        use_eventloop=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
