"""How often the default job's 95% interval covers the true error, and how often pure noise is called useful.

Each table is synthetic, so the true error of the shipped model is known from fresh rows. The command resumes, and
several copies may run at once.
"""

import argparse
import fcntl
import itertools
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

import leanfit

SHAPES = ((20, 4), (50, 4), (200, 4), (50, 100), (50, 1000))
"""Rows and columns. The signal is in the first three, and the fourth is correlated with the first."""
TARGETS = {"number": None, "balanced classes": 0.5, "rare class": 0.15}
SIGNALS = ("signal", "noise")
FRESH_ROWS = 3000
METRICS = {"number": ("mse",), "balanced classes": ("error", "brier"), "rare class": ("error", "brier")}
RESULTS = Path(__file__).parent / "results" / "coverage.md"


def draw(rows: int, columns: int, target: str, signal: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A table, and fresh rows like it. A signal is partly curved, and explains 20 to 90% of the variance."""
    random = np.random.default_rng([rows, columns, list(TARGETS).index(target), SIGNALS.index(signal), seed])
    x = random.normal(size=(rows + FRESH_ROWS, columns))
    x[:, 3] = 0.6 * x[:, 0] + 0.8 * x[:, 3]
    shape = np.array([x[:, 0], x[:, 1], np.abs(x[:, 1]), x[:, 0] * x[:, 2]]).T @ (
        random.normal(size=4) * [1, 1, 1, 0.5]
    )
    explained = random.uniform(0.2, 0.9) if signal == "signal" else 0.0
    y = np.sqrt(explained) * shape / shape.std() + np.sqrt(1 - explained) * random.normal(size=len(x))
    if share := TARGETS[target]:
        y = (y > np.quantile(y, 1 - share)).astype(int)
        if not 2 <= y[:rows].sum() <= rows - 2:
            return draw(rows, columns, target, signal, seed + 10**6)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    return frame[:rows], frame[rows:]


def measure(rows: int, columns: int, target: str, signal: str, seed: int) -> dict[str, object]:
    table, fresh = draw(rows, columns, target, signal, seed)
    result = leanfit.run(table, target="y", seed=seed, workers=1)
    fresh = fresh[[*result.features, "y"]]
    y, wrong = fresh.y.to_numpy(), result.predict(fresh) - fresh.y.to_numpy()
    true = {"mse": np.mean(wrong**2), "error": np.mean(wrong != 0)}
    if target != "number":
        true["brier"] = np.mean((result.predict_proba(fresh)[:, list(result.classes).index(1)] - y) ** 2)
    scores = {name: (true[name], *result.scores[name].model_dump().values())[:4] for name in METRICS[target]}
    return {"verdict": result.verdict, "scores": scores}


def report(work: Path) -> str:
    by_setting = defaultdict(list)
    for path in work.glob("*.json"):
        if text := path.read_text():
            by_setting[tuple(path.stem.split("_")[:4])].append(json.loads(text))
    lines = [
        "| Target | Rows | Columns | Table | Tables | Covered | Reported over true | Called useful |",
        "|---|--:|--:|---|--:|---|---|--:|",
    ]
    for target, (rows, columns), signal in itertools.product(TARGETS, SHAPES, SIGNALS):
        if records := by_setting[str(rows), str(columns), target, signal]:
            covered, ratios = [], []
            for name in METRICS[target]:
                true, value, low, high = np.array([record["scores"][name] for record in records]).T
                covered.append(f"{name} {np.mean((low <= true) & (true <= high)):.1%}")
                ratios.append(f"{value.mean() / true.mean():.2f}")
            useful = np.mean([record["verdict"] == "useful" for record in records])
            cells = target, rows, columns, signal, len(records), *map(", ".join, (covered, ratios)), f"{useful:.1%}"
            lines.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100, help="for each setting; 0 only reports")
    parser.add_argument("--work", type=Path, default=Path("leanfit-out/coverage"))
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for seed, shape, *kind in itertools.product(range(options.tables), SHAPES, TARGETS, SIGNALS):
        setting = *shape, *kind
        with (options.work / f"{'_'.join(map(str, setting))}_{seed}.json").open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            if not file.seek(0, 2):
                json.dump(measure(*setting, seed), file)
    RESULTS.write_text(table := report(options.work))
    print(table)


if __name__ == "__main__":
    main()
