"""`rfe-pca` beside the same pipeline in scikit-learn, on its breast-cancer table, on one thread.

python -m benchmarks.rfe_speed [--trees 50]

Both eliminate one column a step over the same number of folds, join the components, search the same grid and refit.
Each side runs in a process of its own, so that its peak memory is its own. scikit-learn takes about a minute.
"""

import argparse
import itertools
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers import ONE_THREAD

NAME = "benchmarks.rfe_speed"
RESULTS = Path(__file__).parent / "results" / "rfe_speed.md"
FOLDS, COUNTS, COMPONENTS = 5, 3, 2
GRID: dict[str, list[Any]] = {"trees": [15, 50, 100], "max_features": [None, 0.15, 0.5]}


def ours(x: Any, y: Any, new: Any, trees: int) -> tuple[float, int, Any]:
    """The whole job is timed, after a small one that loads the kernels."""
    import leanfit

    warnings.filterwarnings("ignore", ".*outside what the model has seen")
    keys = {"strategy": "rfe-pca", "cv": f"{FOLDS}-fold", "outer": "none", "workers": 1}
    leanfit.run(x[:60, :3], y[:60], params={"trees": 2}, **keys)
    began = time.process_time()
    model = leanfit.run(x, y, params={"trees": trees}, search={"components": COMPONENTS, "grid": GRID}, **keys)
    return time.process_time() - began, len(model.features), model.predict(new)


def theirs(x: Any, y: Any, new: Any, trees: int) -> tuple[float, int, Any]:
    """The grid reuses one ranking and one PCA, as leanfit's does. An RFE inside GridSearchCV would take hours."""
    from sklearn.decomposition import PCA
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.feature_selection import RFE, RFECV
    from sklearn.model_selection import StratifiedKFold, cross_val_score

    began, folds = time.process_time(), StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    ranker = RandomForestClassifier(trees, random_state=0)
    selector = RFECV(ranker, cv=folds).fit(x, y)
    counts = np.sort(np.argsort(-selector.cv_results_["mean_test_score"], kind="stable")[:COUNTS] + 1)
    ranks = selector.ranking_.copy()
    if counts[0] < selector.n_features_:  # go on from where RFECV stopped
        ranks[selector.support_] = RFE(ranker, n_features_to_select=counts[0]).fit(selector.transform(x), y).ranking_
        ranks[~selector.support_] += x.shape[1]
    order, pca = np.argsort(ranks, kind="stable"), PCA(COMPONENTS).fit(x)

    def inputs(rows: Any, count: int, components: int) -> Any:
        return np.c_[rows[:, order[:count]], pca.transform(rows)[:, :components]]

    def forest(size: int, share: float | None) -> Any:
        return RandomForestClassifier(size, max_features=share or "sqrt", random_state=0)

    points = itertools.product(counts, range(1, COMPONENTS + 1), *GRID.values())
    best = max(points, key=lambda point: cross_val_score(forest(*point[2:]), inputs(x, *point[:2]), y, cv=folds).mean())
    model = forest(*best[2:]).fit(inputs(x, *best[:2]), y)
    return time.process_time() - began, int(best[0]), model.predict(inputs(new, *best[:2]))


SIDES = {"leanfit": ours, "scikit-learn": theirs}


def measure(side: str, table: Path, trees: int) -> None:
    parts = np.load(table)
    seconds, columns, predicted = SIDES[side](parts["x"], parts["y"], parts["new"], trees)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(json.dumps([seconds, megabytes, columns, float(np.mean(predicted == parts["actual"]))]))


def report(trees: int) -> str:
    from sklearn.datasets import load_breast_cancer
    from sklearn.model_selection import train_test_split

    columns, classes = load_breast_cancer(return_X_y=True)
    x, new, y, actual = train_test_split(columns, classes, test_size=0.2, stratify=classes, random_state=0)
    lines = ["| | CPU seconds | Peak MB | Columns kept | Test accuracy |", "|---|---|---|---|---|"]
    times = []
    with tempfile.TemporaryDirectory() as folder:
        np.savez(table := Path(folder, "table.npz"), x=x, y=y, new=new, actual=actual)
        for side in SIDES:
            command = [sys.executable, "-m", NAME, "--trees", str(trees), "--side", side, str(table)]
            printed = subprocess.run(command, env=os.environ | ONE_THREAD, check=True, stdout=subprocess.PIPE).stdout
            seconds, megabytes, kept, accuracy = json.loads(printed)
            lines.append(f"| {side} | {seconds:.2f} | {megabytes:.0f} | {kept} | {accuracy:.1%} |")
            times.append(seconds)
    lines += [
        "",
        f"leanfit is {times[1] / times[0]:.1f} times as fast. One search on {len(y)} rows and {x.shape[1]} columns "
        f"with {trees} trees a step, no outer folds, imports and compilation left out; {len(actual)} test rows.",
    ]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trees", type=int, default=50, help="trees in each forest of the elimination")
    parser.add_argument("--side", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.side:
        measure(arguments.side[0], Path(arguments.side[1]), arguments.trees)
    else:
        RESULTS.write_text(text := report(arguments.trees))
        print(text, end="")


if __name__ == "__main__":
    main()
