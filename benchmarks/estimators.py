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
from leanfit.evaluation.requests import Request, Score

RESULTS = Path(__file__).parent / "results" / "estimators.md"
FULL_SECONDS, ROWS, COLUMNS, POPULATION, REPEATS = 32, 2000, 20, 10, 2
MODEL = "sklearn.ensemble.HistGradientBoostingRegressor"


def spec_with(generations: int, population: int = POPULATION) -> dict[str, Any]:
    search = {"population": population, "generations": generations, "patience": generations + 1, "mutation": 0.3}
    keys = {"target": "y", "strategy": "parsimony", "cv": f"{FOLDS}-fold", "outer": "none", "repeats": REPEATS}
    return keys | {"model": MODEL, "params": PARAMS, "search": search | {"ranges": {"learning_rate": list(RATES)}}}


def measure(seconds: float) -> list[Row]:
    peer_python("optuna")
    content, candidates = synthetic(ROWS, COLUMNS), []
    table = np.loadtxt(io.BytesIO(content), delimiter=",", skiprows=1)

    def note(request: Request) -> None:
        if isinstance(request, Score):
            rate = [setting.name for setting in request.candidates.family.settings].index("learning_rate")
            pairs = zip(request.candidates.masks, request.candidates.settings[:, rate].tolist(), strict=True)
            candidates.extend((np.flatnonzero(mask).tolist(), rate) for mask, rate in pairs)

    brief = spec_with(0, 4)
    run_here(content, brief)
    with threadpool_limits(1):
        usual = fit_seconds(table, list(range(COLUMNS // 2)), 0.1)[0]
        keys = spec_with(max(math.ceil(seconds / usual / (0.8 * POPULATION * REPEATS)) - 1, 0))
        local = run_here(content, keys, note=note)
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
        ("The whole job on one local thread", over(local.seconds, 1), "at most +10%"),
        ("One worker, from upload to result", over(one, 1), "at most +10%"),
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
