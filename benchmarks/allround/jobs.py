"""Whole jobs from Python: each strategy, its own overhead, and two threads against one."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest import mock

from sklearn.feature_selection import RFECV

import leanfit
from benchmarks.allround import peers
from benchmarks.allround.measuring import Cell, Cost, Figures, Target, measure
from benchmarks.allround.tables import ROWS, TARGET, Shape, frame_of
from leanfit.evaluation import pool
from leanfit.evaluation.cache import CACHE
from leanfit.evaluation.requests import Score
from leanfit.interface.running import plan_for, run_plan
from leanfit.spec.registry import STRATEGIES

METHODS = {
    "Strategies": """`leanfit.run` on one thread. `auto` is the default job; its peers take minutes, and are in
[default_job.md](default_job.md). The others make one search with a linear model. A genetic search has 10 generations,
and its peer is scikit-learn's time for as many candidates, from those of the middle generation, with no search around
them. `rfe-pca` only eliminates, as its peer `RFECV` does, which is spared the checks and the coding.""",
    "Overhead": """What a planned job spends outside the answering of its requests, for each distinct candidate: the
search, the scheduler, the threads' hand-over and the result. Strategies have their default settings.""",
    "Threads": "Wall time of a job on two threads. The peer is the same job on one.",
}
SEARCHES = {"rfe-pca": {"components": 0, "tuning": "none", "one_by_one": 100}}


@contextmanager
def answers() -> Iterator[list[tuple[Any, Any, float]]]:
    """The problem, request and CPU seconds of each answer that the pool gives meanwhile."""
    seen, answer = [], pool.answer

    def timed(problem: Any, request: Any) -> Any:
        began, answered = time.thread_time(), answer(problem, request)
        seen.append((problem, request, time.thread_time() - began))
        return answered

    with mock.patch.object(pool, "answer", timed):
        yield seen


def job(shape: Shape, workers: int = 1, **keys: Any) -> tuple[Cost, int]:
    """The cost, and the distinct candidates."""
    frame, counts = frame_of(shape), []
    cost = measure(lambda: counts.append(leanfit.run(frame, TARGET, workers=workers, **keys).evaluations))
    return cost, counts[-1]


def strategy(name: str, shape: Shape) -> Figures:
    model, search = "logistic" if shape.classes else "ridge", SEARCHES.get(name, {"generations": 10})
    keys = {} if name == "auto" else {"model": model, "cv": "5-fold", "outer": "none", "search": search}
    with answers() as seen:
        (ours, candidates), peer = job(shape, strategy=name, **keys), None
    if name == "rfe-pca" and shape.columns <= 100 and shape.kind == "numeric":
        x, y = frame_of(shape).drop(columns=TARGET).to_numpy(), frame_of(shape)[TARGET].to_numpy()
        peer = measure(lambda: RFECV(peers.estimator_of(model, shape.classes, shape.rows, x.shape[1])).fit(x, y))
    elif name not in ("auto", "rfe-pca"):
        scores = [each[:2] for each in seen if each[0] is seen[-1][0] and isinstance(each[1], Score)]
        peer = peers.score(*scores[len(scores) // 2])[0].times(candidates)
        CACHE.forget(seen[-1][0].digest)
    return Figures(ours, peer, f"{candidates:,} candidates")


def overhead(name: str, shape: Shape) -> Figures:
    keys = {"target": TARGET, "strategy": name, "model": None if name == "auto" else "ridge"}
    plan, costs = plan_for(frame_of(shape), keys), []
    for _ in range(3):
        with answers() as seen:
            began, candidates = time.process_time(), run_plan(plan, 1).evaluations
            costs.append((time.process_time() - began - sum(each[2] for each in seen)) / candidates)
    return Figures(Cost(min(costs), min(costs)), None, f"{candidates:,} candidates")


def threads(keys: dict[str, Any], shape: Shape) -> Figures:
    (one, candidates), (two, _) = job(shape, 1, **keys), job(shape, 2, **keys)
    return Figures(two, one, f"{one.cpu / candidates * 1e6:,.0f} µs a candidate")


def cells() -> Iterator[Cell]:
    for name in STRATEGIES:
        shapes = [*(Shape(rows, 10) for rows in ROWS), Shape(50, 100), Shape(50, 5000)]
        for shape in [*shapes, Shape(500, 100, 2, "incomplete"), Shape(500, 10, 3, "categorical")]:
            yield Cell("Strategies", name, shape, partial(strategy, name))
    target = Target("A search's own overhead is under 10 µs a candidate", 10e-6)
    for name in STRATEGIES:
        yield Cell("Overhead", name, Shape(50, 100), partial(overhead, name), target)
    target = Target("Two threads give 1.8x where a candidate costs 200 µs or more", 1.8)
    for name, model, shape, search in (
        ("steady-state", "svm", Shape(150, 100, 2), {"generations": 25}),
        ("parsimony", "kernel-ridge", Shape(200, 10), {"generations": 20}),
        ("rfe-pca", "forest", Shape(100, 10), {}),
        ("auto", None, Shape(500, 10), {}),
    ):
        run = partial(threads, {"strategy": name, "model": model, "search": search})
        yield Cell("Threads", f"{name}, {model}" if model else name, shape, run, target, by_wall=True)
