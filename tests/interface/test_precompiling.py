import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from leanfit.interface import precompiling
from leanfit.interface.running import plan_for
from leanfit.native.compiling import kernel

TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=["a", "b", "y"])


@pytest.fixture
def started(monkeypatch):
    """The processes that were started. Each only sleeps."""
    processes, start = [], subprocess.Popen

    def sleeper(command, **streams):
        processes.append((command, start([sys.executable, "-c", "import time; time.sleep(60)"], **streams)))
        return processes[-1][1]

    monkeypatch.setattr(precompiling.subprocess, "Popen", sleeper)
    monkeypatch.setattr(precompiling, "usable_cores", lambda: 2)
    return processes


def compile_something(step=1):
    assert kernel(lambda value: value + step)(1) == 2


def test_one_process_starts_at_the_first_compile_and_ends_with_the_job(started):
    with precompiling.compiling_ahead(plan_for(TABLE, {"target": "y"}), None):
        assert not started
        compile_something()
        compile_something()
    [(command, process)] = started
    assert process.returncode is not None
    assert command[-2:] == ["blend", "0"]


def test_one_worker_keeps_to_one_core(started):
    with precompiling.compiling_ahead(plan_for(TABLE, {"target": "y"}), 1):
        compile_something()
    assert not started


@pytest.mark.parametrize(("family", "classes"), [("blend", 0), ("blend", 3), ("cox", 0)])
def test_each_tasks_final_model_can_be_rehearsed(family, classes):
    rehearsal = subprocess.run([sys.executable, "-P", "-m", precompiling.__name__, family, str(classes)])
    assert rehearsal.returncode == 0
