"""Private Redis, PostgreSQL and nginx servers on free loopback ports, which can be stopped and started again."""

import os
import pwd
import random
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

USUAL_PLACES = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)


def find_program(*names):
    usual = [str(place) for pattern in USUAL_PLACES for place in sorted(Path("/").glob(pattern), reverse=True)]
    path = os.pathsep.join([*os.get_exec_path(), *usual, "/usr/sbin"])
    for name in names:
        if found := shutil.which(name, path=path):
            return Path(found)
    raise FileNotFoundError(f"{names[0]} is not installed. `make test` installs it.")


def free_port():
    """A port below those that the system gives to clients, so that it stays free while its server restarts."""
    while True:
        port = random.SystemRandom().randrange(15_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def wait_until(condition, seconds=120, pause=0.02):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still not true after {seconds} s: {condition}")
        time.sleep(pause)
    return value


class Server:
    """A context manager. In between, `stop` and `start` keep the port and the folder."""

    ready = ""
    stop_signal = signal.SIGKILL

    def __init__(self, disk=None):
        self.port = free_port()
        self.password = secrets.token_hex(8)
        self.folder = Path(tempfile.mkdtemp(prefix="leanfit-test-", dir=disk))
        self.command = []
        self.launch = {}
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        log = self.folder / "log"
        with log.open("w") as output:
            self.process = subprocess.Popen(self.command, stdout=output, stderr=output, cwd=self.folder, **self.launch)
        wait_until(lambda: self.ready in log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def restart(self):
        self.stop()
        self.start()


class RedisServer(Server):
    """Saves nothing, so it restarts empty. `options` are more arguments of redis-server."""

    ready = "Ready to accept connections"

    def __init__(self, *options):
        super().__init__()
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"
        self.command = [find_program("redis-server", "valkey-server"), "--bind", "127.0.0.1", "--port", str(self.port)]
        self.command += ["--save", "", "--requirepass", self.password, *options]


class PostgresServer(Server):
    """Keeps its data when it restarts."""

    ready = "ready to accept connections"
    stop_signal = signal.SIGINT

    def __init__(self, disk=None):
        super().__init__(disk)
        (self.folder / "password").write_text(self.password)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            self.launch = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        create = [find_program("initdb"), "-D", "data", "-U", "leanfit", "-A", "scram-sha-256", "--pwfile", "password"]
        create += ["--no-sync", "--no-locale", "-E", "UTF8"]
        subprocess.run(create, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self.launch)
        self.command = [find_program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]
        self.command += ["-c", "logging_collector=off"]

    def url(self, name):
        return f"postgresql://leanfit:{self.password}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        """The address of a new, empty database."""
        import psycopg

        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class NginxServer(Server):
    """A reverse proxy for the loopback port `upstream`. It answers 502 while nothing listens there."""

    ready = "using the"

    def __init__(self, upstream):
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        folders = " ".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        passing = f"proxy_pass http://127.0.0.1:{upstream}; proxy_set_header Host $http_host;"
        (self.folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; error_log stderr notice; events {}\n"
            f"http {{ access_log off; {folders}\n"
            f"server {{ listen 127.0.0.1:{self.port}; location / {{ {passing} }} }} }}"
        )
        self.command = [find_program("nginx"), "-e", "stderr", "-p", str(self.folder), "-c", "nginx.conf"]

    def start(self):
        super().start()
        wait_until((self.folder / "nginx.pid").exists)
