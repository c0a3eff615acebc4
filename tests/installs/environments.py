"""leanfit installed as users get it, in environments that borrow nothing from this one."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCES = ("core", "worker", "api", "cli", "migrations")
UV = [sys.executable, "-m", "uv", "--quiet"]
NOT_INHERITED = ("PYTHON", "LEANFIT_", "GIT_", "VIRTUAL_ENV")


def clean_environment():
    return {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}


def call(*command, cwd=None, env=None):
    """Its standard output, as bytes. All three streams are pipes, which Python needs under Wine."""
    done = subprocess.run(command, cwd=cwd, env=env or clean_environment(), input=b"", capture_output=True)
    assert done.returncode == 0, f"{command}: {(done.stdout[-2000:] + done.stderr).decode(errors='replace')}"
    return done.stdout


@dataclass
class Install:
    """The two commands of an environment."""

    python: list
    leanfit: list
    environment: dict = field(default_factory=clean_environment)

    @classmethod
    def at(cls, venv, **others):
        return cls([venv / "bin/python"], [venv / "bin/leanfit"], **others)


def copy_project(project):
    for name in SOURCES:
        shutil.copytree(ROOT / name, project / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, project)
    return project


def as_wheel(folder):
    call(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder / "dist", cwd=ROOT)
    return next(folder.glob("dist/*.whl"))


def as_git_url(folder):
    project = copy_project(folder / "project")
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "Copy"]):
        call("git", *arguments, cwd=project)
    return f"git+{project.as_uri()}"


def locked_versions(folder):
    """Options that fix each version. The package's own metadata still decides what is installed."""
    pins = re.findall(r"^\S+==[^\\\n]+", (ROOT / "requirements.lock").read_text(), re.MULTILINE)
    (folder / "pins.txt").write_text("\n".join(pins))
    return "--constraint", folder / "pins.txt"


def install(folder, package, *options, python=sys.executable):
    """A new environment in `folder`, with the package and what it declares."""
    call(*UV, "venv", "--python", python, folder / "venv")
    call(*UV, "pip", "install", "--python", folder / "venv", *options, package)
    return Install.at(folder / "venv")
