"""A user's estimator on real workers, against its bare fits and against Optuna: python -m benchmarks.estimators

One job tunes scikit-learn's histogram boosting and chooses its columns. It runs on one local thread, on one worker and
on two. The candidates that it scored are then fitted in a plain loop, and by two Optuna workers on the same PostgreSQL.
"""

import argparse
import io
import json
import math
import os
import signal
import time
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.estimators_peer import FOLDS, PARAMS, RATES, WORKERS, fit_seconds
from benchmarks.peers import peer_python, run_module
from benchmarks.scale import Row, cluster_of, run_here, run_there, synthetic
from leanfit.data.problem import Problem
from leanfit.evaluation.answering import answer
from leanfit.evaluation.requests import Request, Score, part_of, size_of
from leanfit.interface.running import plan_for

RESULTS = Path(__file__).parent / "results" / "estimators.md"
FULL_SECONDS, ROWS, COLUMNS, POPULATION, REPEATS = 30, 2000, 20, 10, 2
MODEL = "sklearn.ensemble.HistGradientBoostingRegressor"


def spec_with(generations: int, population: int = POPULATION) -> dict[str, Any]:
    search = {"population": population, "generations": generations, "patience": generations + 1, "mutation": 0.3}
    keys = {"target": "y", "strategy": "parsimony", "cv": f"{FOLDS}-fold", "outer": "none", "repeats": REPEATS}
    return keys | {"model": MODEL, "params": PARAMS, "search": search | {"ranges": {"learning_rate": list(RATES)}}}


def as_bare(request: Score) -> tuple[list[int], float]:
    """The columns and the learning rate of its one candidate."""
    rate = [setting.name for setting in request.candidates.family.settings].index("learning_rate")
    return np.flatnonzero(request.candidates.masks[0]).tolist(), float(request.candidates.settings[0, rate])


def candidate_cost(problem: Problem, table: Any, requests: list[Score]) -> Row:
    """Each is answered and then fitted bare, in turn, so that both meet the same machine."""
    ratios = []
    for request in requests:
        began = time.process_time()
        answer(problem, request)
        answered = time.process_time()
        fit_seconds(table, *as_bare(request))
        ratios.append((answered - began) / (time.process_time() - answered))
    spread = f"mean {np.mean(ratios) - 1:+.1%}, cheaper in {np.less(ratios, 1).sum()} of {len(ratios)}"
    return (
        "A candidate's CPU time over its bare fits'",
        f"median {np.median(ratios) - 1:+.1%}, {spread}",
        "at most +10%",
    )


def measure(seconds: float) -> list[Row]:
    peer_python("optuna")
    content, scored, other_fits = synthetic(ROWS, COLUMNS), [], []
    table = np.loadtxt(io.BytesIO(content), delimiter=",", skiprows=1)

    def note(request: Request) -> None:
        if isinstance(request, Score):
            scored.extend(part_of(request, at, at + 1) for at in range(size_of(request)))
        else:
            other_fits.append(size_of(request))

    brief = spec_with(0, 6)
    run_here(content, brief)
    with threadpool_limits(1):
        usual = fit_seconds(table, list(range(COLUMNS // 2)), 0.1)[0]
        keys = spec_with(max(math.ceil(seconds / usual / (0.8 * POPULATION * REPEATS)) - 1, 0))
        local = run_here(content, keys, note=note)
        candidates, cost = (
            list(map(as_bare, scored)),
            candidate_cost(plan_for(content, keys).problem, table, scored[:20]),
        )
        bare = sum(fit_seconds(table, *candidate)[0] for candidate in candidates)
    with cluster_of(WORKERS) as cluster:
        run_there(cluster, content, brief)
        two = run_there(cluster, content, keys, local)
        cluster.workers[1].terminate()
        one = run_there(cluster, content, keys, local)
        url = cluster.postgres.new_database().replace("postgresql:", "postgresql+psycopg:")
        path = cluster.folder / "optuna.json"
        path.write_text(json.dumps({"url": url, "table": table.tolist(), "candidates": candidates}))
        run_module("benchmarks.estimators_peer", str(path), environment="optuna")
        optuna = json.loads(path.read_text())

    def over(elapsed: float, workers: int, fits: float = bare) -> str:
        extra = workers * elapsed - fits
        return f"{elapsed:.1f} s; overhead {extra / fits:+.1%}, {extra / len(candidates) * 1e3:+.1f} ms a candidate"

    job = f"{len(candidates)} candidates, {FOLDS} folds, synthetic {ROWS:,} x {COLUMNS}"
    peers = {"genes": "a parameter for each column and the rate", "number": "one parameter: the candidate's number"}
    return [
        (f"The bare fits ({job})", f"{bare:.1f} s, {bare / len(candidates) * 1e3:.0f} ms a candidate", ""),
        cost,
        (
            f"The whole job on one local thread, with {sum(other_fits)} more fits for its model and report",
            over(local.seconds, 1),
            "",
        ),
        ("One worker, from upload to result", over(one, 1), ""),
        ("Two workers", over(two, WORKERS), "no later than Optuna"),
        ("Two workers against one", f"{one / two:.2f}x", "1.85x"),
        *(
            (f"Optuna, two workers, {peers[name]}; overhead on its own fits", over(elapsed, WORKERS, fits), "")
            for name, (elapsed, fits) in optuna.items()
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=FULL_SECONDS, help="of bare fits; less is not saved")
    seconds, began = parser.parse_args().seconds, time.perf_counter()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its processes are ended too
    rows = [("Measure", "Result", "Target"), ("---",) * 3, *measure(seconds)]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    print(f"{table}\nIt took {time.perf_counter() - began:.0f} s.")
    if seconds >= FULL_SECONDS:
        RESULTS.write_text(f"Warm, with {MODEL}. All processes shared {os.cpu_count()} cores.\n\n{table}")


if __name__ == "__main__":
    main()
