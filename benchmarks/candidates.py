"""CPU time per distinct candidate of a steady-state job, beside sklearn-genetic-opt with the same model."""

import argparse
import json
import multiprocessing
import os
import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from numpy.typing import NDArray

from benchmarks.peers import ONE_THREAD, run_module
from benchmarks.ratios import summarised
from benchmarks.yardstick.tables import TABLES

RESULTS = Path(__file__).with_name("results") / "candidates.md"
FOLDS, SIZE, SECONDS, HIDDEN = 10, 5, 2.0, 6
REGRESSION = (("crime_state36", 44), ("eyedata", 100), ("crime_full", 600))
CLASSES = (("parkinsons", 50), ("musk1", 100), ("steel_plates_faults", 600))
ACCURACY_TABLES = ("auto_mpg", "bank", "concrete", "crime_full", "space_ga", "wine_quality_red", "bodyfat", "eyedata")
SPLITS = 3
COLD = ("ridge", "svm", "network")


@dataclass(frozen=True)
class Model:
    """A family with its `params`, and the scikit-learn estimator with the parameters that make the same model."""

    family: str
    params: dict[str, Any]
    estimator: str
    peer_params: dict[str, Any]
    classes: bool = False

    @property
    def title(self) -> str:
        kernel = f", {self.params['kernel']}" if "kernel" in self.params else ""
        return f"`{self.family}`{kernel}, {'classes' if self.classes else 'regression'}"


MLP = {"solver": "lbfgs", "activation": "tanh", "hidden_layer_sizes": HIDDEN, "random_state": 0}
TREES, PEER_TREES = {"trees": 25, "max_features": 1.0}, {"n_estimators": 25, "max_features": 1.0}
MODELS = (
    Model("ridge", {"alpha": 1.0}, "Ridge", {}),
    Model("svm", {"kernel": "poly"}, "SVC", {"kernel": "poly", "gamma": "auto", "coef0": 1}, classes=True),
    Model("svm", {"kernel": "rbf"}, "SVC", {"gamma": "auto"}, classes=True),
    Model("svm", {"kernel": "poly"}, "SVR", {"kernel": "poly", "gamma": "auto", "coef0": 1}),
    Model("svm", {"kernel": "rbf"}, "SVR", {"gamma": "auto"}),
    Model("network", {"hidden": HIDDEN}, "MLPRegressor", MLP),
    Model("logistic", {}, "LogisticRegression", {}, classes=True),
    Model("kernel-ridge", {"alpha": 1.0, "gamma": 0.2}, "KernelRidge", {"kernel": "rbf", "gamma": 0.2}),
    Model("knn", {}, "KNeighborsClassifier", {}, classes=True),
    Model("forest", TREES, "RandomForestRegressor", PEER_TREES),
    Model("extra-trees", TREES, "ExtraTreesRegressor", PEER_TREES),
)

METHOD = f"""Both tools search the same standardised rows for at most {SIZE} columns, with {FOLDS} folds, on one core.
A time is the CPU time of the whole search over its distinct candidates. leanfit runs a warm steady-state job with
`outer: none`, for about {SECONDS:g} s or 100 generations, in a process of its own whose peak memory is given. The peer
runs a population of 6 for whole generations until 1 s has passed.
Forests have {TREES["trees"]} trees and networks {HIDDEN} neurons."""
ACCURACY_METHOD = f"""Test MSE over the target's variance, on the {SIZE} columns most correlated with the target in the
training rows: the geometric mean over tables, each with {SPLITS} random splits and at most 1,000 test rows."""


def read_rows(data: Path, name: str, seed: int = 0) -> NDArray[np.float64]:
    """The table's shuffled rows: its complete numeric columns, standardised, and then the target."""
    table = next(table for table in TABLES if table.name == name)
    frame = table.read(data).sample(frac=1, random_state=seed)
    x, y = table.features(frame).select_dtypes("number").dropna(axis=1), frame[table.target]
    y = (y - y.mean()) / y.std() if table.is_regression else y.factorize()[0]
    return np.column_stack([(x - x.mean()) / x.std(), y])


def run_job(model: Model, path: Path, **keys: Any) -> int:
    import leanfit

    table = np.load(path)
    keys |= {"task": "classification" if model.classes else "regression", "model": model.family, "params": model.params}
    keys |= {"strategy": "steady-state", "max_size": SIZE, "cv": f"{FOLDS}-fold", "outer": "none"}
    return int(leanfit.run(table[:, :-1], table[:, -1], workers=1, **keys).evaluations)


def warm_up(model: Model, path: Path) -> float:
    """Returns the seconds spent compiling."""
    from leanfit.native.compiling import compile_clock

    run_job(model, path, search={"population": 4, "generations": 1})
    return compile_clock.seconds


def time_job(model: Model, path: Path) -> tuple[float, int, float]:
    """Seconds a candidate, the candidates, and the peak megabytes."""
    warm_up(model, path)
    start = time.process_time()
    candidates, seconds = run_job(model, path, search={"generations": 1}), time.process_time() - start
    if (generations := min(int(2 * SECONDS / seconds), 100)) > 2:
        start = time.process_time()
        candidates = run_job(model, path, search={"generations": generations})
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds / candidates, candidates, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def alone(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def speed_table(data: Path, models: list[Model], cold: bool, folder: Path) -> list[str]:
    for name, rows in REGRESSION + CLASSES:
        np.save(folder / f"{name}.npy", read_rows(data, name)[:rows])
    cases = [(model, name, rows) for model in models for name, rows in (CLASSES if model.classes else REGRESSION)]
    requests, shared = folder / "peer.json", {"folds": FOLDS, "size": SIZE}
    described = [
        {"table": f"{folder / name}.npy", "estimator": m.estimator, "params": m.peer_params, "classes": m.classes}
        for m, name, _ in cases
    ]
    requests.write_text(json.dumps([case | shared for case in described]))
    run_module("benchmarks.candidates_peer", str(requests))
    lines = [
        "| Model | Table | Rows | Candidates | leanfit, µs | Peer, ms | Ratio | Peak MB | Cold compile, s |",
        "|---|---|---:|---:|---:|---:|---:|---:|---:|",
    ]
    warmed = []
    for (model, name, rows), theirs in zip(cases, json.loads(requests.read_text()), strict=True):
        path, compiling = folder / f"{name}.npy", ""
        if model not in warmed:  # in a process of its own, as the compiler's memory would count
            alone(warm_up, model, path)
            if cold and model.family in COLD and all(model.family != other.family for other in warmed):
                with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder)):
                    compiling = f"{alone(warm_up, model, path):.1f}"
            warmed.append(model)
        ours, candidates, peak = alone(time_job, model, path)
        figures = f"{candidates:,} | {ours * 1e6:,.0f} | {theirs * 1e3:,.1f} | {theirs / ours:,.0f}x | {peak:.0f}"
        lines.append(f"| {model.title} | {name} | {rows} | {figures} | {compiling} |")
        print(lines[-1], file=sys.stderr, flush=True)
    return lines


def network_errors(table: NDArray[np.float64], rows: int, seed: int) -> list[float]:
    from sklearn.neural_network import MLPRegressor

    from leanfit.models.family import Sample
    from leanfit.models.network.family import FAMILY
    from leanfit.models.settings import encode_settings

    table = np.random.default_rng(seed).permutation(table)[: rows + 1000]
    table = (table - table[:rows].mean(axis=0)) / np.maximum(table[:rows].std(axis=0), 1e-9)
    y = table[:, -1]
    x = table[:, np.argsort(-np.abs(y[:rows] @ table[:rows, :-1]))[:SIZE]]
    sample = Sample(x[:rows].T.copy(), y[:rows].copy(), np.ones(rows), 0)
    ours = FAMILY.predict(FAMILY.fit(sample, encode_settings(FAMILY.settings, {"hidden": HIDDEN}), seed), x[rows:].T)
    with warnings.catch_warnings(action="ignore"):
        theirs = MLPRegressor(**MLP | {"random_state": seed}).fit(x[:rows], y[:rows]).predict(x[rows:])
    return [float(np.mean((predicted - y[rows:]) ** 2) / y[rows:].var()) for predicted in (ours[:, 0], theirs)]


def accuracy_table(data: Path) -> list[str]:
    tables = [read_rows(data, name) for name in ACCURACY_TABLES]
    lines = ["| Training rows | Tables | `network` | MLPRegressor | Ratio |", "|---:|---:|---:|---:|---:|"]
    for rows in (50, 100, 600):
        usable = [table for table in tables if len(table) >= 1.2 * rows]
        errors = np.mean([[network_errors(table, rows, seed) for seed in range(SPLITS)] for table in usable], axis=1)
        ours, theirs = np.exp(np.log(errors).mean(axis=0))
        lines.append(f"| {rows} | {len(usable)} | {ours:.3f} | {theirs:.3f} | {summarised(np.divide(*errors.T))} |")
    return lines


def main() -> None:
    families = sorted({model.family for model in MODELS})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with clean/ and paper/")
    parser.add_argument("--families", nargs="+", choices=families, help="only these, and save nothing")
    parser.add_argument("--cold", action="store_true", help="also time compiling three jobs from an empty cache")
    options = parser.parse_args()
    chosen = options.families or families
    os.environ.update(ONE_THREAD)
    with tempfile.TemporaryDirectory() as folder:
        models = [model for model in MODELS if model.family in chosen]
        lines = [METHOD, "", *speed_table(options.data, models, options.cold, Path(folder)), ""]
        if "network" in chosen:
            lines += [ACCURACY_METHOD, "", *alone(accuracy_table, options.data), ""]
    print("\n".join(lines))
    if not options.families:
        RESULTS.write_text("\n".join(lines))


if __name__ == "__main__":
    main()
