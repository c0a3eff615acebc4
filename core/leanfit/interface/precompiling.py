"""A first job compiles on two cores: while it compiles its search, another process compiles the final model.

Numba compiles one function at a time in a process. The two meet in the cache on disk.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
from numba.core import event

from leanfit.cores import usable_cores
from leanfit.models.family import Sample, load_family
from leanfit.models.settings import encode_settings
from leanfit.study.joint.plan import AnyPlan, JointPlan

ROWS, INPUTS = 60, 3


class _OnFirstCompile(event.Listener):  # type: ignore[misc]
    def __init__(self, command: list[str], stack: ExitStack) -> None:
        self._pending, self._stack = [command], stack

    def on_start(self, _: Any) -> None:
        while self._pending:
            quiet = subprocess.DEVNULL
            with suppress(OSError):  # the job then compiles all of it
                process = subprocess.Popen(self._pending.pop(), stdin=quiet, stdout=quiet, stderr=quiet)
                self._stack.enter_context(process)
                self._stack.callback(process.kill)

    def on_end(self, _: Any) -> None:
        pass


@contextmanager
def compiling_ahead(plan: AnyPlan, workers: int | None) -> Iterator[None]:
    """Nothing is started unless a kernel has to be compiled, and nothing is left running."""
    first = plan.plans[0] if isinstance(plan, JointPlan) else plan
    task = first.problem.task
    # -P: a file in the user's folder must not stand in for a module.
    command = [sys.executable, "-P", "-m", __name__, task.mixture_family, str(task.classes)]
    with ExitStack() as stack:
        if not first.spec.model and min(workers or usable_cores(), usable_cores()) > 1:
            listener = _OnFirstCompile(command, stack)
            event.register("numba:compile", listener)
            stack.callback(event.unregister, "numba:compile", listener)
        yield


def rehearse(name: str, classes: int) -> None:
    """Fit the family to a small synthetic sample."""
    family, random = load_family(name), np.random.default_rng(0)
    y = np.arange(ROWS, dtype=np.float64) % max(classes, 2)
    settings = family.resolve(encode_settings(family.settings, {})[None], np.array([INPUTS]), classes)[0]
    sample = Sample(random.normal(size=(INPUTS, ROWS)), y, np.ones(ROWS), classes)
    family.predict(family.fit(sample, settings, 0), sample.x)


if __name__ == "__main__":
    rehearse(sys.argv[1], int(sys.argv[2]))
