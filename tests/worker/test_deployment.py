"""The Dockerfile and the Compose files, run without a Docker engine.

The image's folder and the containers' hosts, ports and paths are moved to private ones; all else is run as written.
"""

import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from string import Template

import pytest
import yaml

from benchmarks.cluster.rig import ROOT, Process
from benchmarks.cluster.trial import TABLE, spec_of, timeless
from leanfit_worker import warming
from tests.installs.environments import Install
from tests.installs.tour import tour
from tests.servers import find_program, free_port, wait_until

SECRETS = {"POSTGRES_PASSWORD": "p0stgres", "REDIS_PASSWORD": "r3dis", "LEANFIT_TOKEN": "t0ken"}
MAIN, TLS, REMOTE = "docker-compose.yml", "docker-compose.tls.yml", "docker-compose.worker.yml"
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("LEANFIT_", "PYTHON"))}


def compose(*files, **variables):
    program = shutil.which("docker-compose", path=Path(sys.executable).parent) or find_program("docker-compose")
    environment = {"PATH": os.environ["PATH"], **variables}
    with tempfile.NamedTemporaryFile() as empty:  # Compose 1 refuses /dev/null
        command = [program, "--env-file", empty.name, *(word for file in files for word in ("-f", file)), "config"]
        return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def services_of(*files, **variables):
    configured = compose(*files, **variables)
    assert configured.returncode == 0, configured.stderr
    return yaml.safe_load(configured.stdout)["services"]


def published(services):
    def target(port):  # Compose 1 prints some as text
        return port["target"] if isinstance(port, dict) else int(port.split(":")[-1].split("/")[0])

    return {name: [target(port) for port in one["ports"]] for name, one in services.items() if "ports" in one}


def test_only_the_api_is_published_and_workers_know_only_the_broker():
    services = services_of(MAIN, **SECRETS)

    assert set(services) == {"postgres", "redis", "migrate", "api", "coordinator", "worker"}
    assert published(services) == {"api": [8000]}
    assert "127.0.0.1" in str(services["api"]["ports"])
    assert all("healthcheck" in service for name, service in services.items() if name != "migrate")
    assert list(services["worker"]["environment"]) == ["LEANFIT_BROKER_URL", "LEANFIT_ESTIMATORS"]
    assert published(services_of(MAIN, TLS, **SECRETS)) == {"api": [8000], "redis": [6380]}


def test_no_password_is_on_a_command_line():
    services = [*services_of(MAIN, **SECRETS).values(), *services_of(MAIN, TLS, **SECRETS).values()]
    lines = str([service.get(key) for service in services for key in ("entrypoint", "command", "healthcheck")])

    assert "redis-server" in lines
    assert not any(secret in lines for secret in SECRETS.values())


@pytest.mark.parametrize("missing", SECRETS)
def test_no_password_has_a_default(missing):
    refused = compose(MAIN, **{name: value for name, value in SECRETS.items() if name != missing})

    assert refused.returncode != 0
    assert missing in refused.stderr


@pytest.mark.parametrize("name", warming.NAMES)
def test_the_image_has_jobs_to_compile_every_model_and_strategy(name):
    assert {name in (plan.spec.model, plan.spec.strategy) for plan in warming.plans(name)} == {True}


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """The environment of a container. It has the runtime lock alone, and only ridge is compiled."""
    folder = tmp_path_factory.mktemp("image")
    arguments = {"WARM": "ridge"} | ({} if platform.machine() == "x86_64" else {"CPU": "generic"})
    environment = ENVIRONMENT | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    text = (ROOT / "Dockerfile").read_text().replace("/opt/leanfit", str(folder)).replace("\\\n", "")
    steps = [line.split(" ", 1) for line in text.splitlines() if line and not line.startswith("#")]
    for verb, rest in steps:
        if verb in ("ARG", "ENV"):
            for name, value in (pair.split("=", 1) for pair in shlex.split(rest)):
                environment[name] = arguments.get(name, Template(value).substitute(environment))
        elif verb == "COPY":
            copy_from_context(*rest.split(), folder)
        elif verb == "RUN":
            ran = subprocess.run(rest, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
            assert ran.returncode == 0, ran.stdout + ran.stderr
        else:
            assert verb in ("FROM", "WORKDIR", "USER", "EXPOSE", "ENTRYPOINT", "CMD")
    assert not dict(steps)["USER"].startswith(("0", "root"))
    assert shutil.which("leanfit", path=environment["PATH"]) == str(folder / "venv/bin/leanfit")
    return environment


def test_the_runtime_lock_alone_runs_a_job_locally_under_serve_and_through_a_worker(image, tmp_path):
    installed = Install(["python"], ["leanfit"], image)

    assert (
        b"No module named 'pytest'"
        in subprocess.run(["python", "-c", "import pytest"], env=image, capture_output=True).stderr
    )
    tour(installed, tmp_path)


def copy_from_context(source, destination, folder):
    allowed = re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert source in (".", *allowed)
    (folder / destination).mkdir(exist_ok=True)
    subprocess.run(["cp", "-R", *(allowed if source == "." else [source]), folder / destination], cwd=ROOT, check=True)


def make_certificates(folder):
    """With the manual's own commands."""
    commands = re.search(r"```sh\n(mkdir -m 700 tls.*?)```", (ROOT / "docs/operations.md").read_text(), re.DOTALL)[1]
    commands = commands.replace("DNS:service.example.com", "IP:127.0.0.1")
    subprocess.run(["sh", "-ec", commands], cwd=folder, check=True, capture_output=True)


class Containers:
    def __init__(self, stack, folder, image, postgres):
        self.stack, self.folder, self.image, self.api_port = stack, folder, image, free_port()
        database = postgres.new_database().rpartition("/")[2]
        self.moves = {
            "postgres:5432/leanfit": f"127.0.0.1:{postgres.port}/{database}",
            "@redis:": "@127.0.0.1:",
            "0.0.0.0": "127.0.0.1",
            "/tls/": f"{folder}/tls/",
            **{port: str(free_port()) for port in ("6379", "6380")},
            "5432": str(postgres.port),
            "8000": str(self.api_port),
        }

    def moved(self, name, words):
        moves = self.moves | {"/tmp/pulse": str(self.folder / f"{name}.heartbeat")}
        pattern = "|".join(rf"\b{old}\b" if old.isdigit() else re.escape(old) for old in moves)
        return [re.sub(pattern, lambda match: moves[match[0]], word) for word in words]

    def environment(self, name, service):
        return self.image | dict(
            zip(service["environment"], self.moved(name, service["environment"].values()), strict=True)
        )

    def start(self, name, service, *more):
        words = [
            word.replace("$$", "$") for word in (*service.get("entrypoint", ["leanfit"]), *service.get("command", []))
        ]
        command = [*self.moved(name, words), *more]
        process = Process(command, self.environment(name, service), self.folder / f"{name}.log", "")
        self.stack.callback(process.close)
        return process

    def healthy(self, name, service):
        kind, *words = self.moved(name, service["healthcheck"]["test"])
        command = ["sh", "-c", *words] if kind == "CMD-SHELL" else words
        environment = self.environment(name, service)
        environment["PATH"] += os.pathsep + str(find_program("pg_isready").parent)
        return subprocess.run(command, env=environment, capture_output=True).returncode == 0

    def curl(self, path, *arguments):
        command = [
            "curl",
            "--silent",
            "--fail",
            "--noproxy",
            "*",
            "-H",
            f"Authorization: Bearer {SECRETS['LEANFIT_TOKEN']}",
        ]
        return json.loads(subprocess.check_output([*command, *arguments, f"http://127.0.0.1:{self.api_port}{path}"]))


def test_curl_to_the_composed_services_with_two_workers_gives_the_local_result(image, postgres_server, tmp_path):
    secrets = SECRETS | {"POSTGRES_PASSWORD": postgres_server.password}
    services = services_of(MAIN, TLS, **secrets)
    services["remote"] = services_of(REMOTE, REDIS_HOST="127.0.0.1", **secrets)["worker"]
    make_certificates(tmp_path)
    (tmp_path / "table.csv").write_bytes(TABLE)
    (tmp_path / "spec.json").write_text(json.dumps(spec := spec_of(1)))
    with ExitStack() as stack:
        containers = Containers(stack, tmp_path, image, postgres_server)
        assert not containers.healthy("worker", services["worker"])
        processes = {"redis": containers.start("redis", services["redis"], "--bind", "127.0.0.1")}
        assert containers.start("migrate", services.pop("migrate")).popen.wait() == 0
        processes |= {name: containers.start(name, services[name]) for name in ("api", "coordinator", "worker")}
        processes["remote"] = containers.start("remote", services["remote"], "--concurrency", "1")
        for name in ("worker", "remote", "coordinator", "redis", "postgres", "api"):
            wait_until(lambda name=name: containers.healthy(name, services[name]))

        stranger = ["redis-cli", "-p", containers.moves["6379"], "ping"]
        assert "NOAUTH" in subprocess.run(stranger, env=image, capture_output=True, text=True).stdout
        assert len(containers.curl("/v1/workers")["items"]) == 2
        dataset = containers.curl("/v1/datasets", "-F", f"file=@{tmp_path / 'table.csv'}")["id"]
        body = json.dumps({"dataset": dataset, "spec": spec})
        job = containers.curl("/v1/jobs", "-H", "Content-Type: application/json", "-d", body)["id"]
        wait_until(lambda: containers.curl(f"/v1/jobs/{job}")["finished"])
        remote = containers.curl(f"/v1/jobs/{job}/result")
        # The worker behind TLS does a whole job on its own, too.
        assert processes["worker"].terminate() == 0
        job = containers.curl("/v1/jobs", "-H", "Content-Type: application/json", "-d", body)["id"]
        wait_until(lambda: containers.curl(f"/v1/jobs/{job}")["finished"])
        assert timeless(containers.curl(f"/v1/jobs/{job}/result")) == timeless(remote)

    run = ["leanfit", "run", "table.csv", "--target", "y", "--spec", "spec.json", "--json"]
    local = subprocess.run(run, cwd=tmp_path, env=image, capture_output=True, text=True, check=True)
    assert {"x0", "x3", "x7"} <= set(remote["features"])
    assert timeless(remote) == timeless(json.loads(local.stdout))
    for log in (local.stderr, *(process.log for process in processes.values())):
        assert "Compiling" not in log
        assert not any(secret in log for secret in secrets.values())
