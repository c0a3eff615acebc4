"""One fault in one job: is the result that of an undisturbed run, and how long did work stand still?"""

import functools
import itertools
import json
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Generic, TypeVar

from benchmarks.cluster.rig import Rig, wait_until
from leanfit.data.dataset import read_for_job
from leanfit.evaluation.pool import ThreadPool
from leanfit.outputs import RESULT_FILE, job_files
from leanfit.spec.job import parse_spec
from leanfit.study.joint.plan import plan_targets
from leanfit.study.joint.running import run_job
from leanfit_service.store.errors import StoreError
from tests.problems import planted

AnyRig = TypeVar("AnyRig", bound=Rig)
TABLE = planted(60, 40, lambda x: x[:, 0] - x[:, 3] + x[:, 7]).to_csv(index=False).encode()
PACE = 0.04
"""Seconds a candidate, until work has resumed: the job would take a quarter of a minute, nearly all of it asleep."""


TREE = {"model": "sklearn.tree.DecisionTreeRegressor", "params": {"max_depth": 3}}
SCALED_RIDGE = [
    ["scale", {"model": "sklearn.preprocessing.StandardScaler"}],
    ["ridge", {"model": "sklearn.linear_model.Ridge"}],
]
MIX: tuple[dict[str, Any], ...] = (
    {},
    {},
    TREE | {"cv": "2-fold"},
    {"target": ["y", "x1"]},
    {},
    {"model": "sklearn.pipeline.Pipeline", "params": {"steps": SCALED_RIDGE}, "cv": "2-fold"},
    TREE | {"target": ["y", "x1"], "cv": "2-fold"},
    {},
)
"""For each seed, what its job changes: half have a user's estimator, several targets or both."""


def spec_of(seed: int) -> dict[str, Any]:
    """An even seed gives a single search, which one lost batch stops altogether. An odd one adds outer folds."""
    search = {"population": 20, "generations": 20 if seed % 2 else 60, "mutation": 0.9}
    outer = "2-fold" if seed % 2 else "none"
    keys = {"target": "y", "strategy": "steady-state", "model": "ridge", "search": search, "outer": outer, "seed": seed}
    return keys | MIX[seed]


def run_locally(table: bytes, keys: Mapping[str, Any]) -> dict[str, Any]:
    """The result on one thread of this process, as the service would store it."""
    spec = parse_spec(keys)
    plan = plan_targets(read_for_job(table, spec, "table.csv"), spec)
    with ThreadPool(1) as pool:
        return dict(json.loads(job_files(run_job(plan, pool.evaluator))[RESULT_FILE]))


def timeless(result: Mapping[str, Any]) -> dict[str, Any]:
    own = {key: value for key, value in result.items() if key != "seconds"}
    return own | (
        {"targets": {name: timeless(each) for name, each in own["targets"].items()}} if "targets" in own else {}
    )


@functools.cache
def undisturbed(seed: int) -> dict[str, Any]:
    return timeless(run_locally(TABLE, spec_of(seed)))


class Trial(Generic[AnyRig]):
    """A running job, whose progress a thread watches."""

    def __init__(self, rig: AnyRig, seed: int) -> None:
        self.rig, self.seed, self._expected = rig, seed, undisturbed(seed)
        self.dataset = rig.upload(TABLE)
        rig.pace(PACE)
        self.job = rig.submit(self.dataset, spec_of(seed))
        self._fraction, self._advances = 0.0, [time.monotonic()]
        self._struck, self._back = False, 0.0
        self._over = threading.Event()

    def run(self, fault: Callable[["Trial[AnyRig]"], None]) -> float:
        """The longest time without progress, from when the parts were back until the job was done."""
        watcher = threading.Thread(target=self._watch)
        watcher.start()
        try:
            wait_until(lambda: self._fraction > 0.02)
            fault(self)
            assert self._struck, "The fault did not show that it struck."
            assert self._back, "The fault did not say when the parts were back."
            self.wait_for_progress()
            self.rig.pace(0.0)
            wait_until(lambda: self._fraction == 1.0)
        finally:
            self._over.set()
            watcher.join()
        assert timeless(self.rig.result(self.job)) == self._expected, "The result is not that of an undisturbed run."
        moments = [self._back, *(moment for moment in self._advances if moment > self._back)]
        return max((later - earlier for earlier, later in itertools.pairwise(moments)), default=0.0)

    def struck(self) -> None:
        """A fault calls this once it has struck, which must be in the middle of the job."""
        job = self.rig.job(self.job)
        assert job.status == "running", f"The fault struck a job that was {job.status}."
        assert self._fraction > 0
        assert job.progress.fraction < 0.9, "The fault struck too late."
        self._struck = True

    def back(self) -> None:
        """A fault calls this once all that the job needs is there again."""
        self._back = time.monotonic()

    def wait_for_progress(self) -> None:
        """Two more reports of progress, as the next one may tell of earlier work."""
        count = len(self._advances)
        wait_until(lambda: len(self._advances) >= count + 2 or self._fraction == 1.0)

    def _watch(self) -> None:
        while not self._over.wait(0.1):
            with suppress(StoreError):
                job = self.rig.job(self.job)
                if (fraction := 1.0 if job.finished else job.progress.fraction) > self._fraction:
                    self._advances.append(time.monotonic())
                    self._fraction = fraction
