"""The coordinator of `leanfit serve`, in a child process.

On the API's own threads, busy searches would hold Python's lock and make every request wait, and a job that ran out
of memory would take the API down with it. The child lives as long as its standard input is open, so it never outlives
its parent, however that ends. It writes its own workers' load to its standard output.
"""

import json
import logging
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Self

from leanfit_cli.logs import start_logging
from leanfit_service.settings import Settings

RESTART_SECONDS = 1.0

logger = logging.getLogger("leanfit.coordinator")


class EmbeddedCoordinator:
    """Keeps the child running inside a `with` block. Without a broker, it is also the API's backend."""

    def __init__(self) -> None:
        self._workers: list[object] = []
        self._child: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()
        self._heard, self._leaving = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._supervise, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._starting:
            self._leaving.set()
        if self._child and self._child.stdin:
            self._child.stdin.close()
        self._thread.join()

    def wait_for_start(self) -> None:
        self._heard.wait()

    def workers(self) -> list[object]:
        return self._workers

    def reachable(self) -> bool:
        return True

    def _supervise(self) -> None:
        command = [sys.executable, "-P", "-m", __name__]
        while True:
            with self._starting:
                if self._leaving.is_set():
                    return
                self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            with self._child as child:
                for line in child.stdout or ():
                    self._hear(line)
            self._workers = []
            self._heard.set()
            if not self._leaving.wait(RESTART_SECONDS):
                logger.warning("The coordinator ended with status %d. Starting it again.", child.returncode)

    def _hear(self, line: bytes) -> None:
        try:
            self._workers = json.loads(line)
        except ValueError:  # libraries such as LAPACK print their complaints to standard output
            logger.warning("The coordinator printed: %s", line.decode(errors="replace").strip())
        else:
            self._heard.set()


def _coordinate() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # these reach the parent too, which then closes the pipe
        signal.signal(number, signal.SIG_IGN)
    # On Windows, a library that is being loaded inspects standard input, and blocks while another thread reads it.
    lifeline = os.dup(sys.stdin.fileno())
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())

    from leanfit_service.store.database import Database
    from leanfit_worker.backend import open_backend
    from leanfit_worker.coordinator import Coordinator

    settings = Settings()
    start_logging()

    def tell_load() -> None:
        workers = [] if settings.broker_url else [asdict(worker) for worker in backend.workers()]
        with suppress(OSError):  # the parent has gone
            os.write(sys.stdout.fileno(), json.dumps(workers).encode() + b"\n")

    with Database.of(settings) as database, open_backend(settings.broker_url) as backend:
        tell_load()
        with Coordinator(database, backend, tell_load):
            os.read(lifeline, 1)


if __name__ == "__main__":
    _coordinate()
