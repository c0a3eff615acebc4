"""The project, installed outside the checkout. Its dependencies are borrowed from this environment."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.services import CSV

ROOT = Path(__file__).parent.parent
SOURCES = ("core", "worker", "api", "cli", "migrations")
UV = [sys.executable, "-m", "uv", "--quiet", "--offline", "--no-cache"]
JOB = ["--target", "y", "--strategy", "steady-state", "--model", "ridge", "--max-size", "2", "--outer", "2-fold"]


def call(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def as_wheel(project):
    call(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=project)
    return next(project.glob("dist/*.whl"))


def as_git_url(project):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "Copy"]):
        call("git", *arguments, cwd=project)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_the_installed_command_runs_a_job_and_makes_a_database(package, tmp_path):
    project, place = tmp_path / "project", tmp_path / "venv"
    for name in SOURCES:
        shutil.copytree(ROOT / name, project / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, project)
    venv.create(place, symlinks=True)
    # Python does not follow the .pth files of a folder named in one, so the editable install stays out of sight.
    (next(place.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python, leanfit = place / "bin/python", place / "bin/leanfit"
    call(*UV, "pip", "install", "--python", python, "--no-deps", "--no-build-isolation", package(project), cwd=tmp_path)
    shutil.rmtree(project)

    assert call(python, "-c", "import leanfit; print(leanfit.__file__)", cwd=tmp_path).startswith(str(place))
    (tmp_path / "planted.csv").write_bytes(CSV)
    result = json.loads(call(leanfit, "run", "planted.csv", *JOB, "--json", cwd=tmp_path))
    assert sorted(result["features"]) == ["x1", "x4"]
    assert "up to date" in call(leanfit, "migrate", cwd=tmp_path)
