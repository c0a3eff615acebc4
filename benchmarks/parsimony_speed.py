"""`parsimony` beside HYBparsimony: the same family, rows, folds and number of candidates, on one thread.

python -m benchmarks.parsimony_speed --data DIR [--models ridge kernel-ridge] [--tables NAME ...]

Each side runs in a process of its own, so that its peak memory is its own. HYBparsimony takes minutes.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.peers import ONE_THREAD, run_module
from benchmarks.ratios import summarised
from benchmarks.yardstick.splits import make_split
from benchmarks.yardstick.tables import TABLES

NAME = "benchmarks.parsimony_speed"
RESULTS = Path(__file__).parent / "results" / "parsimony_speed.md"
HELD_OUT = ("cpu_act", "ailerons", "triazines", "tecator_fat", "residential_building", "puma32h")
"""Tables that played no part in choosing the strategy's defaults."""
PEER_MODELS = {"ridge": "Ridge", "kernel-ridge": "KernelRidge"}
ROWS, FOLDS, PARTICLES = "100", 5, 15

Figures = dict[str, Any]


def standardised(data: Path, name: str) -> dict[str, Any]:
    table = next(table for table in TABLES if table.name == name)
    split = make_split(table, table.read(data), ROWS)
    assert split
    columns = [*table.features(split.train).columns, table.target]
    train, test = (part[columns].to_numpy(float) for part in (split.train, split.test))
    varying = train.std(axis=0) > 0
    train, test = train[:, varying], test[:, varying]
    return {"train": (train - train.mean(0)) / train.std(0), "test": (test - train.mean(0)) / train.std(0)}


def ours(model: str, train: Any, test: Any) -> Figures:
    """The whole job is timed, after one run that loads the kernels and shows which folds the search uses."""
    import pandas as pd

    import leanfit
    from leanfit.data.folds import make_folds
    from leanfit.search.parsimony import STRATEGY

    names = [*(f"x{column}" for column in range(train.shape[1] - 1)), "y"]
    frame = pd.DataFrame(train, columns=names)
    keys = {"strategy": "parsimony", "model": model, "cv": f"{FOLDS}-fold", "outer": "none", "metric": "mse"}
    keys |= {"task": "regression", "groups": "none", "time": "none"}
    with patch.object(STRATEGY, "search", wraps=STRATEGY.search) as search:
        leanfit.run(frame, "y", workers=1, **keys)
    context = search.call_args.args[0]
    start = time.process_time()
    fitted = leanfit.run(frame, "y", workers=1, **keys)
    cpu = time.process_time() - start
    folds = make_folds(context.problem, np.arange(len(train)), context.split)
    return {
        "cpu": cpu,
        "error": float(np.mean((fitted.predict(pd.DataFrame(test, columns=names)) - test[:, -1]) ** 2)),
        "columns": len(fitted.features),
        "candidates": fitted.evaluations,
        "folds": folds.block_of[0].tolist(),
    }


def theirs(model: str, train: Any, test: Any, like: Figures) -> Figures:
    from hybparsimony import HYBparsimony
    from sklearn.model_selection import PredefinedSplit

    steps = round(like["candidates"] / PARTICLES)
    folds = PredefinedSplit(like["folds"])
    search = HYBparsimony(algorithm=PEER_MODELS[model], cv=folds, npart=PARTICLES, maxiter=steps, n_jobs=1)
    start = time.process_time()
    search.fit(train[:, :-1], train[:, -1])
    cpu = time.process_time() - start
    chosen = np.asarray(search.selected_features, int)
    return {
        "cpu": cpu,
        "error": float(np.mean((search.best_model.predict(test[:, chosen]) - test[:, -1]) ** 2)),
        "columns": len(chosen),
        "candidates": len(search.bestSolList) * PARTICLES,
    }


def run_side(side: str, model: str, folder: Path) -> None:
    arrays = np.load(folder / "table.npz")
    given = model, arrays["train"], arrays["test"]
    figures = ours(*given) if side == "ours" else theirs(*given, json.loads((folder / "ours").read_text()))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    (folder / side).write_text(json.dumps(figures | {"memory": megabytes}))


def both_sides(model: str, table: dict[str, Any]) -> list[Figures]:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "table.npz"), **table)
        command = [sys.executable, "-W", "ignore", "-m", NAME, "--side", "ours", model, folder]
        subprocess.run(command, env=os.environ | ONE_THREAD, check=True)
        run_module(NAME, "--side", "theirs", model, folder)
        return [json.loads(Path(folder, side).read_text()) for side in ("ours", "theirs")]


def report(data: Path, models: list[str], tables: list[str]) -> str:
    formats = {"candidates": "d", "cpu": ".2f", "error": ".4f", "columns": "d", "memory": ".0f"}
    lines = [
        f"Each cell is leanfit / HYBparsimony. {ROWS} training rows, {FOLDS} folds; the target has unit variance.",
        "",
        "| Table | Model | Candidates | CPU s | Test MSE | Columns | Peak MB | Speed-up |",
        "|---|---|---|---|---|---|---|---|",
    ]
    ratios = []
    for model in models:
        for name in tables:
            own, peer = both_sides(model, standardised(data, name))
            cells = " | ".join(f"{own[key]:{form}} / {peer[key]:{form}}" for key, form in formats.items())
            ratios.append([peer["cpu"] / own["cpu"], own["error"] / peer["error"], own["columns"] / peer["columns"]])
            lines.append(f"| {name} | {model} | {cells} | {ratios[-1][0]:.0f}x |")
            print(lines[-1], file=sys.stderr)
    speed, error, columns = zip(*ratios, strict=True)
    summary = (
        f"leanfit over the peer, as geometric means: speed {summarised(speed, '.0f', higher_wins=True)}, "
        f"test error {summarised(error, '.2f')}, columns {summarised(columns, '.2f')}."
    )
    return "\n".join([*lines, "", summary, ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--models", nargs="+", choices=PEER_MODELS, default=list(PEER_MODELS))
    parser.add_argument("--tables", nargs="+", choices=HELD_OUT, default=HELD_OUT)
    parser.add_argument("--side", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.side:
        run_side(*arguments.side[:2], Path(arguments.side[2]))
    elif not arguments.data:
        parser.error("--data is required")
    else:
        text = report(arguments.data, arguments.models, arguments.tables)
        RESULTS.write_text(text)
        print(text)


if __name__ == "__main__":
    main()
