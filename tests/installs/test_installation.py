"""The package's metadata, and installs that rest on it. tests/worker/test_deployment.py installs the runtime lock."""

import ast
import json
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.installs.environments import ROOT, SOURCES, UV, as_git_url, as_wheel, call, install, locked_versions
from tests.installs.tour import tour
from tests.services import CSV, SPEC

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
NEEDS = [Requirement(line) for line in PROJECT["dependencies"]]
DECLARED = {canonicalize_name(need.name) for need in NEEDS}
JOB = ["--target", "y", "--spec", "spec.json", "--json"]


def imported_modules():
    """The top-level names in every import statement, those inside functions too."""
    for path in (path for source in SOURCES for path in (ROOT / source).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_all_that_is_imported_is_declared():
    foreign = {name for name in imported_modules() if not name.startswith("leanfit")} - sys.stdlib_module_names
    owners = packages_distributions()

    assert {"numpy", "celery", "sklearn"} <= foreign
    assert not {name for name in foreign if DECLARED.isdisjoint(map(canonicalize_name, owners.get(name, [name])))}


def test_each_dependency_has_a_floor_and_those_whose_internals_are_used_have_a_cap():
    def lacking(operator):
        return {need.name for need in NEEDS if operator not in {bound.operator for bound in need.specifier}}

    assert not lacking(">=")
    assert not lacking("<") & {"celery", "kombu", "numba", "pyarrow"}


@pytest.mark.parametrize("system", ["linux", "aarch64-manylinux_2_28", "windows", "macos", "x86_64-apple-darwin"])
def test_the_lock_is_all_that_is_declared_and_needs_no_compiler(system, tmp_path):
    def installed(*sources):
        command = ["pip", "compile", "--python-platform", system, "--only-binary", ":all:", "--no-annotate"]
        return call(*UV, *command, "--no-header", *sources).split()

    option, pins = locked_versions(tmp_path)
    assert installed(ROOT / "pyproject.toml", option, pins) == installed(pins, "--no-deps") != []


def test_the_wheel_runs_a_job_locally_under_serve_and_through_a_worker(tmp_path):
    installed = install(tmp_path, as_wheel(tmp_path), *locked_versions(tmp_path))
    where = "import importlib.util as util; print(util.find_spec('pytest'), util.find_spec('leanfit').origin)"

    assert call(*installed.python, "-c", where, cwd=tmp_path).decode().startswith(f"None {tmp_path}")
    tour(installed, tmp_path)


def test_an_install_from_a_git_url_runs_a_job(tmp_path):
    installed = install(tmp_path, as_git_url(tmp_path), *locked_versions(tmp_path))
    (tmp_path / "planted.csv").write_bytes(CSV)
    (tmp_path / "spec.json").write_text(json.dumps(SPEC))

    result = json.loads(call(*installed.leanfit, "run", "planted.csv", *JOB, cwd=tmp_path))
    assert sorted(result["features"]) == ["x1", "x4"]
