"""Small synthetic problems and jobs for the tests of the spine."""

import numpy as np
import pandas as pd

from leanfit.data.problem import Problem
from leanfit.evaluation.pool import ThreadPool
from leanfit.reading import read_table
from leanfit.spec.job import parse_spec
from leanfit.study.plan import plan_job
from leanfit.study.running import run_study
from leanfit.tasks.classification import Classification
from leanfit.tasks.regression import Regression

QUICK = {"strategy": "steady-state", "model": "ridge", "search": {"population": 16, "generations": 6}}


def task_of(classes, positive=1):
    return Classification(classes, positive) if classes else Regression()


def problem_of(x, y, classes=0, units=None, times=None, weights=None, categorical=None):
    """`x` is (rows, columns)."""
    rows, columns = x.shape
    return Problem(
        np.ascontiguousarray(x.T, dtype=float),
        np.zeros(columns, bool) if categorical is None else np.array(categorical),
        np.asarray(y, float),
        task_of(classes, int(classes == 2)),
        np.ones(rows) if weights is None else weights / weights.mean(),
        np.arange(rows) if units is None else np.unique(units, return_inverse=True)[1],
        times,
    )


def planted(rows, columns, signal, noise=0.3, seed=0):
    """Normal columns x0, x1, ... and a target y = signal(x) + noise."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns))
    frame = pd.DataFrame(x, columns=[f"x{i}" for i in range(columns)])
    return frame.assign(y=signal(x) + noise * random.normal(size=rows))


def plan_of(frame, family=None, **keys):
    return plan_job(read_table(frame, target="y"), parse_spec({"target": "y", **keys}), family)


def finished_job(frame, workers=1, log=None, watch=None, family=None, **keys):
    plan = plan_of(frame, family, **keys)
    with ThreadPool(workers) as pool, pool.evaluator(plan.problem) as evaluator:
        return run_study(plan, evaluator, log, watch)


def result_of(frame, **keys):
    return finished_job(frame, **keys).result


def timeless(result):
    return result.model_dump(exclude={"seconds"})
