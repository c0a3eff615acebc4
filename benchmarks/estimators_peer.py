"""The fits of `benchmarks.estimators` without leanfit: bare, and as the trials of an Optuna study on PostgreSQL.

Optuna is handed leanfit's own candidates as queued trials, so it does the same fits and pays nothing for sampling.
Its workers are started, and the trials queued, before the clock is.
"""

import json
import multiprocessing
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold

PARAMS = {"max_iter": 60, "max_leaf_nodes": 15}
RATES, FOLDS, WORKERS = (0.02, 0.3), 3, 2


def fit_seconds(table: Any, columns: list[int], rate: float) -> tuple[float, float]:
    """The seconds that one candidate's fits and predictions take, and its squared error."""
    began, x, y, errors = time.perf_counter(), table[:, columns], table[:, -1], []
    for train, test in KFold(FOLDS).split(x):
        model = HistGradientBoostingRegressor(learning_rate=rate, random_state=0, **PARAMS).fit(x[train], y[train])
        errors.append(np.mean((model.predict(x[test]) - y[test]) ** 2))
    return time.perf_counter() - began, float(np.mean(errors))


def _work(url: str, name: str, table: Any, candidates: list[Any], start: Any, left: Any, spent: Any) -> None:
    import optuna

    def objective(trial: Any) -> float:
        if name == "number":
            columns, rate = candidates[trial.suggest_int("candidate", 0, len(candidates))]
        else:
            columns = [at for at in range(table.shape[1] - 1) if trial.suggest_categorical(f"x{at}", [False, True])]
            rate = trial.suggest_float("rate", *RATES)
        seconds, error = fit_seconds(table, columns, rate)
        seconds_fitting.append(seconds)
        return error

    seconds_fitting: list[float] = []
    study = optuna.load_study(study_name=name, storage=url, sampler=optuna.samplers.RandomSampler())
    fit_seconds(table, *candidates[0])
    start.wait()
    while left.acquire(block=False):
        study.optimize(objective, n_trials=1)
    spent.put(sum(seconds_fitting))


def study_seconds(url: str, name: str, table: Any, candidates: list[Any]) -> tuple[float, float]:
    """From the start to the last trial's end, and the seconds that the workers spent in fits."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(study_name=name, storage=url)
    for number, (columns, rate) in enumerate(candidates):
        genes = {f"x{at}": at in columns for at in range(table.shape[1] - 1)} | {"rate": rate}
        study.enqueue_trial({"candidate": number} if name == "number" else genes)
    forks = multiprocessing.get_context("fork")
    start, left, spent = forks.Barrier(WORKERS + 1), forks.Semaphore(len(candidates)), forks.Queue()
    for _ in range(WORKERS):
        forks.Process(target=_work, args=(url, name, table, candidates, start, left, spent), daemon=True).start()
    start.wait(300)
    began = time.perf_counter()
    fitting = sum(spent.get(timeout=600) for _ in range(WORKERS))
    seconds = time.perf_counter() - began
    assert len(study.get_trials(states=[optuna.trial.TrialState.COMPLETE])) == len(candidates)
    return seconds, fitting


if __name__ == "__main__":
    path = Path(sys.argv[1])
    given = json.loads(path.read_text())
    arguments = np.array(given["table"]), given["candidates"]
    path.write_text(json.dumps({name: study_seconds(given["url"], name, *arguments) for name in ("genes", "number")}))
