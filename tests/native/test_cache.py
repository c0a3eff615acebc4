"""A package of small kernels is edited, and a new process says which of them it had to compile."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from leanfit.native.compiling import kernel

KERNEL = "from leanfit.native.compiling import kernel\n{}\n@kernel\ndef run(x):\n    return {}\n"
SOURCES = {
    "plain": "FACTOR = 2\ndef describe():\n    return 'before'\n",
    "inner": "from numba.extending import register_jitable\n@register_jitable\ndef inner(x):\n    return x + 100\n",
    "outer": KERNEL.format("from toy.inner import inner", "inner(x)").replace("kernel", "subroutine"),
    "deep": KERNEL.format("from toy.outer import run as outer", "outer(x)"),
    "dotted": KERNEL.format("from toy import inner", "inner.inner(x)"),
    "scaled": KERNEL.format("from toy.plain import FACTOR, describe", "FACTOR * x"),
}
SCRIPT = """
import json
from toy import deep, dotted, scaled
kernels = {"deep": deep.run, "dotted": dotted.run, "scaled": scaled.run}
print(json.dumps([[run(1) for run in kernels.values()], [n for n, run in kernels.items() if run.stats.cache_misses]]))
"""


def start(folder):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    return subprocess.Popen([sys.executable, "-Bc", SCRIPT], env=environment, cwd=folder, stdout=subprocess.PIPE)


def outcome(process):
    return json.loads(process.communicate()[0])


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiled")
    (folder / "toy").mkdir()
    for name, source in SOURCES.items():
        (folder / "toy" / f"{name}.py").write_text(source)
    for racing in [start(folder), start(folder)]:
        assert outcome(racing)[0] == [101, 101, 2]
    return folder


@pytest.fixture
def moved(compiled, tmp_path):
    """Another install: the same files at another path, with other times."""
    return shutil.copytree(compiled, tmp_path / "moved", copy_function=shutil.copy)


@pytest.mark.parametrize(
    ("name", "old", "new", "values", "recompiled"),
    [
        ("inner", "100", "200", [201, 201, 2], ["deep", "dotted"]),
        ("deep", "outer(x)", "-outer(x)", [-101, 101, 2], ["deep"]),
        ("plain", "2", "3", [101, 101, 3], ["scaled"]),
        ("plain", "before", "after", [101, 101, 2], []),
    ],
)
def test_an_edit_recompiles_the_kernels_that_depend_on_it_and_no_others(moved, name, old, new, values, recompiled):
    (moved / "toy" / f"{name}.py").write_text(SOURCES[name].replace(old, new))
    assert outcome(start(moved)) == [values, recompiled]


def test_a_file_that_was_cut_short_is_compiled_again(moved):
    [path] = moved.glob("cache/kernels/toy.scaled.*")
    path.write_bytes(path.read_bytes()[:100])
    assert outcome(start(moved)) == [[101, 101, 2], ["scaled"]]


def test_closures_and_code_without_a_file_are_compiled_afresh():
    def times(factor):
        return kernel(lambda x: factor * x)

    assert [times(factor)(1) for factor in (2, 3)] == [2, 3]
    assert [kernel(eval(f"lambda x: {factor} * x", {"__name__": "cell"}))(1) for factor in (2, 3)] == [2, 3]
