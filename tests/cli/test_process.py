"""What only a real process shows: signals, pipes and imports."""

import json
import re
import signal
import subprocess
import sys

import numpy as np
import pytest

from leanfit import Result
from leanfit.outputs.folder import LOG_FILE
from tests.problems import timeless
from tests.servers import wait_until
from tests.trials import QUICK_FLAGS, forming, quick_run

# A shell starts background jobs with Ctrl-C ignored, and their children inherit that.
START = "import signal, leanfit_cli.main as cli; signal.signal(signal.SIGINT, signal.default_int_handler); cli.main()"
RUN = ["run", "trials.csv", "--target", "depth", *QUICK_FLAGS, "--out", "out"]
LONG = {"population": 20, "generations": 250}


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    forming().to_csv("trials.csv", index=False)


def start(*arguments, python=()):
    command = [sys.executable, *python, "-c", START, *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def imported_by(*arguments):
    with start(*arguments, python=("-X", "importtime")) as process:
        report = process.communicate()[1]
    assert process.returncode == 0
    return set(re.findall(r"\| +([\w.]+)$", report, re.MULTILINE))


def test_a_job_stopped_by_ctrl_c_and_then_a_kill_ends_with_the_uninterrupted_result(tmp_path):
    expected = quick_run("trials.csv", "depth", search=LONG).result
    arguments = [*RUN, "--json", *(f"--set=search.{key}={value}" for key, value in LONG.items())]
    log, logged, messages = tmp_path / "out" / LOG_FILE, 1000, []
    for stop, status in ((signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)):
        with start(*arguments) as process:
            wait_until(lambda: log.exists() and log.stat().st_size > logged)  # noqa: B023
            process.send_signal(stop)
            messages.append(process.communicate()[1])
        assert process.returncode == status
        assert not (tmp_path / "out/result.json").exists()
        logged = log.stat().st_size
    with start(*arguments) as process:
        printed, message = process.communicate()
    assert "Run the same command again" in messages[0]
    assert "Traceback" not in messages[0]
    assert "Resuming" in message
    assert timeless(Result.model_validate(json.loads(printed))) == timeless(expected)
    assert not [path for path in (tmp_path / "out").iterdir() if path.name.startswith(".")]


def test_commands_import_only_what_they_use():
    heavy = {"sklearn", "scipy.stats", "sqlalchemy", "fastapi", "pandas", "httpx", "celery"}
    assert not imported_by("--help") & {"numpy", "pydantic", *heavy}
    assert "numpy" not in imported_by("run", "--help")
    running = imported_by(*RUN)
    assert "numba" in running
    assert not running & heavy
    assert not imported_by("predict", "out", "trials.csv") & {"jinja2", *heavy}


def test_the_default_job_loads_its_kernels_without_the_slow_parts_of_scipy():
    default = ("run", "trials.csv", "--target", "depth")
    imported_by(*default)  # compiling does import them
    assert not imported_by(*default) & {"scipy.linalg", "scipy.special"}


@pytest.mark.parametrize("code_page", ["cp1252", "ascii", "cp932"])
def test_pipes_get_utf_8_whatever_the_code_page(monkeypatch, code_page):
    alpha, table = "\N{GREEK SMALL LETTER ALPHA}", forming()
    quick_run(
        table.assign(phase=np.where(table.depth > table.depth.median(), alpha, "b"))[["phase", "depth"]], "depth"
    ).save("out")
    monkeypatch.setenv("PYTHONIOENCODING", code_page)

    def printed(*arguments):
        return subprocess.run([sys.executable, "-c", START, *arguments], capture_output=True)

    assert f'"{alpha}"'.encode() in printed("formula", "out").stdout
    assert f'"{alpha}"'.encode() in printed("run", "trials.csv", "--target", alpha).stderr


def test_a_reader_that_stops_early_gets_no_error():
    quick_run(forming(), "depth").save("out")
    forming(20_000).to_csv("many.csv", index=False)
    with start("predict", "out", "many.csv") as process:
        assert process.stdout.readline().startswith("row,prediction")
        process.stdout.close()
        assert "Error" not in process.stderr.read()
