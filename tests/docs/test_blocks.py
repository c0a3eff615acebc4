import importlib.util
import json
import os
import re
import shutil
import subprocess
import sysconfig
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_pinball_loss
from sklearn.neighbors import KNeighborsRegressor

import leanfit
from tests.docs.manual import NOT_RUN, PAGES, ROOT, Reader, blocks_of
from tests.services import ServeProcess

EXTENDING = "docs/extending.md"
COMMANDS = [line for page in PAGES for kind, code in blocks_of(page) if kind == "sh" for line in code.splitlines()]


@pytest.fixture
def reader(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("LEANFIT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ExitStack() as stack:

        def start_service():
            service = stack.enter_context(ServeProcess())
            monkeypatch.setenv("LEANFIT_HOME", str(service.home))
            return service.url

        yield Reader(monkeypatch, start_service)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page) and page != EXTENDING])
def test_the_commands_and_code_of_a_page_run(reader, page):
    reader.follow(page)


def test_a_package_with_a_family_a_metric_and_a_strategy_is_installed_and_runs_real_jobs(reader):
    reader.follow(EXTENDING)
    table = pd.read_csv("examples/sheet_forming.csv")
    smoother, random = (json.loads(Path(name, "result.json").read_text("utf-8")) for name in ("smoother", "random"))

    assert (random["spec"]["strategy"], random["verdict"], len(random["runs"][0]["history"])) == (
        "random",
        "useful",
        10,
    )
    assert random["features"] == ["thickness_mm", "wall_angle_deg", "step_down_mm"]
    held_out = pd.read_csv("random/held_out.csv")
    pinball = mean_pinball_loss(held_out["actual"], held_out["predicted"], alpha=0.75)
    assert random["estimate"]["value"] == pytest.approx(pinball, rel=0.02)
    assert "pinball loss" in Path("random/report.html").read_text("utf-8")
    assert "pinball" not in smoother["scores"]

    width = smoother["model"]["params"]["width"]
    by_column = [pd.get_dummies(table[[name]]) for name in smoother["features"]]
    x = np.hstack([inputs / np.sqrt(inputs.var(ddof=0).sum()) for inputs in by_column])
    everyone = KNeighborsRegressor(len(table), weights=lambda distances: np.exp(-((distances / width) ** 2) / 2))
    expected = everyone.fit(x, table["depth"]).predict(x)
    assert (smoother["model"]["family"], smoother["verdict"]) == ("smoother", "useful")
    np.testing.assert_allclose(pd.read_csv("predicted.csv")["prediction"], expected, rtol=1e-5)
    with pytest.raises(leanfit.InputError, match="install the package that adds that model"):
        leanfit.load("smoother")


@pytest.mark.parametrize("script", ["leanfit inspect absent.csv", "false | cat\ntrue", "make run\nfalse"])
def test_a_failing_command_fails_its_block(reader, script):
    with pytest.raises((AssertionError, subprocess.CalledProcessError)):
        reader.shell(script)


@pytest.mark.parametrize("pattern", NOT_RUN)
def test_every_exemption_is_needed(pattern):
    assert any(re.match(pattern, line) for line in COMMANDS)


def test_the_benchmarks_and_make_targets_that_are_not_run_exist():
    script, makefile = "\n".join(COMMANDS), (ROOT / "Makefile").read_text()
    assert [name for name in re.findall(r"-m (benchmarks[\w.]+)", script) if not importlib.util.find_spec(name)] == []
    assert [name for name in re.findall(r"^make (\w+)", script, re.MULTILINE) if f"\n{name}:" not in makefile] == []
