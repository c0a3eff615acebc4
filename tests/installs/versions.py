"""The tour at the lowest versions that pyproject.toml allows, and at the newest: python -m tests.installs.versions

The Pythons come from conda-forge, by micromamba. Name `lowest` or `newest` for one alone.
"""

import sys
import tempfile
import tomllib
from pathlib import Path

from tests.installs.environments import ROOT, UV, as_wheel, call, copy_project, install
from tests.installs.tour import tour

DEFAULT_JOB = {"target": "y"}


def conda_python(folder, wanted, *options):
    call("micromamba", "create", "--yes", "--prefix", folder / "python", "--channel", "conda-forge", *options, wanted)
    return folder / "python"


def lowest(folder):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    python = conda_python(folder, f"python={project['requires-python'].removeprefix('>=')}") / "bin/python"
    options = ("--resolution", "lowest-direct", "--requirement", ROOT / "pyproject.toml")
    return install(folder, as_wheel(folder), *options, python=python)


def newest(folder):
    return install(folder, copy_project(folder / "project"), python=conda_python(folder, "python") / "bin/python")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("lowest", "newest"):
        with tempfile.TemporaryDirectory() as temporary:
            installed = {"lowest": lowest, "newest": newest}[name](Path(temporary))
            print(f"The {name} versions: {call(*installed.python, '--version').decode().strip()}")
            print(*call(*UV[:-1], "pip", "freeze", "--python", *installed.python).decode().split(), flush=True)
            tour(installed, Path(temporary), DEFAULT_JOB)
            print(f"The {name} versions pass.")
