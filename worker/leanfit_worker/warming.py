"""Compiles kernels ahead of time, by running small synthetic jobs: python -m leanfit_worker.warming [NAME ...]

A name is a model's or a strategy's. With none, all of them are run.
"""

import itertools
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from leanfit.data.dataset import read_for_job
from leanfit.data.problem import Dataset
from leanfit.errors import InputError, unknown
from leanfit.evaluation.pool import ThreadPool
from leanfit.outputs import job_files
from leanfit.search.base import Context, SearchResult, Strategy
from leanfit.search.scoring import Scorer
from leanfit.search.steps import Steps
from leanfit.spec.job import JobSpec, parse_spec
from leanfit.spec.registry import FAMILIES, STRATEGIES
from leanfit.study.plan import Plan, plan_job
from leanfit.study.running import run_study

NAMES = (*FAMILIES, *STRATEGIES)
TARGETS = ({"target": "y"}, {"target": "two"}, {"target": "three"}, {"target": "life", "event": "two", "positive": "x"})
ROWS = (24, 150)
"""Some families have one kernel for few rows and another for many."""


class OneRound(Strategy):
    """Scores a few subsets, which is all that it takes to compile a model."""

    def complete(self, spec: JobSpec, dataset: Dataset) -> JobSpec:
        return spec

    def search(self, context: Context) -> Steps[SearchResult]:
        scorer, space = Scorer(context), context.space
        yield from scorer.score(context.candidates(space.masks(space.random(8, np.random.default_rng(0)))))
        return scorer.result(scorer.front()[-1])


def plans(name: str) -> list[Plan]:
    """A job for each task and scheme that the model or strategy accepts."""
    if name not in NAMES:
        raise unknown("model or strategy", name, NAMES)
    accepted, refusals = [], []
    for rows, roles, keys in itertools.product(ROWS, TARGETS, _variants(name)):
        spec = parse_spec({"outer": "2-fold", **roles, **keys})
        try:
            accepted.append(plan_job(read_for_job(_table(rows, *roles.values()), spec), spec))
        except InputError as refusal:  # not each of them does each task
            refusals.append(refusal)
    if not accepted:
        raise refusals[0]
    return accepted if name in STRATEGIES else [replace(plan, strategy=OneRound()) for plan in accepted]


def _variants(name: str) -> Iterator[dict[str, Any]]:
    if name in STRATEGIES:
        yield {"strategy": name}
        return
    for cv in ("3-fold", "loo"):
        yield {"model": name, "cv": cv}
    if name == "kernel-ridge":  # as on a large table, where it approximates
        yield {"model": name, "params": {"centres": 4}}


def _table(rows: int, *outcomes: str) -> pd.DataFrame:
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, 8)), columns=list("abcdefgh"))
    y = table["a"] + table["b"] * table["c"] + 0.3 * random.normal(size=rows)
    two, three = (pd.qcut(y, len(labels), labels=list(labels)).astype(str) for labels in ("xy", "xyz"))
    return table.join(
        pd.DataFrame({"y": y, "two": two, "three": three, "life": np.exp(table["a"] - y)}).filter(outcomes)
    )


def warm(name: str) -> None:
    with ThreadPool() as pool:
        for plan in plans(name):
            with pool.evaluator(plan.problem) as evaluator:
                job_files(run_study(plan, evaluator))


if __name__ == "__main__":
    for each in sys.argv[1:] or NAMES:
        print(f"Warming {each}.", flush=True)
        warm(each)
