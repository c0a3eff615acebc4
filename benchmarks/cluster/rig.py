"""A service made of real processes on free loopback ports, and a client for it."""

import itertools
import json
import os
import secrets
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import redis

from leanfit_migrations import migrate
from leanfit_service.store import jobs
from leanfit_service.store.database import Database
from leanfit_service.store.records import Job
from tests import servers
from tests.servers import PostgresServer, RedisServer, free_port

ROOT = Path(__file__).parents[2]


def wait_until(condition: Callable[[], object]) -> None:
    """Patient enough for a dozen processes that start under `nice` on a busy machine."""
    servers.wait_until(condition, 400)


class Process:
    """One of leanfit's commands, which can be started again. Its output of every start goes to one log."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], log: Path, ready: str) -> None:
        self.command, self.environment, self._log, self._ready = command, environment, log, ready
        self.start()

    @property
    def log(self) -> str:
        return self._log.read_text()

    def start(self) -> None:
        with self._log.open("a") as output:
            self._starts = self.log.count(self._ready)
            self.popen = subprocess.Popen(
                self.command, env=self.environment, cwd=ROOT, stdout=output, stderr=output, process_group=0
            )

    def wait_ready(self) -> None:
        wait_until(lambda: self.log.count(self._ready) > self._starts or self.popen.poll() is not None)
        assert self.popen.poll() is None, self.log

    def child(self) -> int:
        """The process id of its only child."""
        return int(subprocess.check_output(["ps", "-o", "pid=", "--ppid", str(self.popen.pid)]))

    def kill(self) -> None:
        """kill -9 of the main process alone: its children must follow by themselves."""
        self.popen.kill()
        self.popen.wait()

    def pause(self) -> None:
        os.killpg(self.popen.pid, signal.SIGSTOP)

    def resume(self) -> None:
        os.killpg(self.popen.pid, signal.SIGCONT)

    def terminate(self) -> int:
        self.popen.terminate()
        return self.popen.wait(60)

    def close(self) -> None:
        """kill -9 of it and its children."""
        if self.popen.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.popen.pid, signal.SIGKILL)
            self.popen.wait()


class Rig:
    """What an embedded service and a cluster have in common. `stack` ends all that it starts."""

    api: Process
    disk: Path
    """Where the database's files are."""

    def __init__(self, stack: ExitStack, folder: Path, database_url: str, **settings: str) -> None:
        self.folder, self._stack, self._numbers = folder, stack, itertools.count()
        self.port, token = free_port(), secrets.token_hex(16)
        settings |= {"home": str(folder / "home"), "database_url": database_url, "token": token}
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("LEANFIT_")}
        self.environment |= {f"LEANFIT_{name.upper()}": value for name, value in settings.items()}
        self.database = stack.enter_context(Database(database_url))
        migrate(self.database)
        self.processes: list[Process] = []
        self.client = stack.enter_context(
            httpx.Client(
                base_url=f"http://127.0.0.1:{self.port}",
                headers={"Authorization": f"Bearer {token}"},
                timeout=120,
                trust_env=False,
                limits=httpx.Limits(max_keepalive_connections=0),
            )
        )
        folder.mkdir(parents=True, exist_ok=True)
        self.pace(0.0)

    def pace(self, seconds: float) -> None:
        """How long paced processes sleep for each candidate."""
        (self.folder / "pace.new").write_text(str(seconds))
        (self.folder / "pace.new").replace(self.folder / "pace")

    def launch(
        self, *arguments: str, ready: str, paced: bool = False, within: Sequence[str] = (), **settings: str
    ) -> Process:
        """`within` is a command that runs the rest of its line."""
        program = ["-c", "from leanfit_cli.main import main; main()"]
        environment = self.environment | {f"LEANFIT_{name.upper()}": value for name, value in settings.items()}
        if paced:
            paths = [str(ROOT / "benchmarks/cluster/pacing"), str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
            environment |= {"PYTHONPATH": os.pathsep.join(paths), "PACE_FILE": str(self.folder / "pace")}
        log = self.folder / f"{arguments[0]}-{next(self._numbers)}.log"
        process = Process([*within, sys.executable, *program, *arguments], environment, log, ready)
        self._stack.callback(process.close)
        self.processes.append(process)
        return process

    def wait_ready(self) -> None:
        for process in self.processes:
            process.wait_ready()
        self.wait_for_api()

    def wait_for_api(self) -> None:
        def answers() -> bool:
            try:
                return self.client.get("/readyz").is_success
            except httpx.TransportError:
                return False

        wait_until(answers)

    def upload(self, content: bytes) -> str:
        response = self.client.post("/v1/datasets", files={"file": ("table.csv", content)})
        return str(response.raise_for_status().json()["id"])

    def submit(self, dataset: str, spec: Mapping[str, Any]) -> str:
        response = self.client.post("/v1/jobs", json={"dataset": dataset, "spec": spec})
        return str(response.raise_for_status().json()["id"])

    def job(self, job: str) -> Job:
        """From the database, which answers while the API is down."""
        return jobs.get_job(self.database, job)

    def ended(self, job: str) -> Job:
        wait_until(lambda: self.job(job).finished)
        return self.job(job)

    def result(self, job: str) -> dict[str, Any]:
        response = self.client.get(f"/v1/jobs/{job}/result")
        assert response.is_success, f"{response.text} {self.job(job).error}"
        return dict(json.loads(response.content))


class Embedded(Rig):
    """`leanfit serve` alone, with its SQLite file in `disk`."""

    def __init__(self, stack: ExitStack, folder: Path, disk: Path) -> None:
        super().__init__(stack, folder, f"sqlite:///{disk / 'leanfit.db'}")
        self.disk = disk
        self.api = self.launch("serve", "--port", str(self.port), ready="", paced=True)


class Cluster(Rig):
    """PostgreSQL, Redis and the API. Add coordinators and workers, then `wait_ready`."""

    def __init__(self, stack: ExitStack, folder: Path, *redis_options: str, disk: Path | None = None) -> None:
        self.postgres = stack.enter_context(PostgresServer(disk))
        self.disk = self.postgres.folder
        self.redis = stack.enter_context(RedisServer(*redis_options))
        super().__init__(stack, folder, self.postgres.new_database(), broker_url=self.redis.url)
        self.keys: Any = stack.enter_context(redis.Redis.from_url(self.redis.url, decode_responses=True))
        self.api = self.launch("serve", "--no-coordinator", "--port", str(self.port), ready="")
        self.coordinators: list[Process] = []
        self.workers: list[Process] = []

    def add_coordinator(self) -> Process:
        self.coordinators.append(self.launch("coordinator", ready="is looking for jobs"))
        return self.coordinators[-1]

    def add_worker(self, slots: int = 1, paced: bool = True, within: Sequence[str] = (), host: str = "") -> Process:
        """It is told of nothing but the broker, which it finds at `host`."""
        url = self.redis.url.replace("127.0.0.1", host or "127.0.0.1")
        settings = {"broker_url": url, "database_url": "", "token": ""}
        arguments = ("worker", "--concurrency", str(slots))
        self.workers.append(self.launch(*arguments, ready="is connected", paced=paced, within=within, **settings))
        return self.workers[-1]

    def is_working(self, worker: Process) -> bool:
        """Whether it has started a batch that it has not answered."""
        starters = [self.keys.get(key) or "" for key in self.keys.keys("leanfit:started:*")]
        return any(f"-{worker.popen.pid}-" in starter for starter in starters)

    def coordinators_said(self, words: str) -> bool:
        return any(words in coordinator.log for coordinator in self.coordinators)


@contextmanager
def small_cluster(folder: Path) -> Iterator[Cluster]:
    """Two coordinators and two paced workers."""
    with ExitStack() as stack:
        cluster = Cluster(stack, folder)
        for _ in range(2):
            cluster.add_coordinator()
            cluster.add_worker()
        cluster.wait_ready()
        yield cluster
