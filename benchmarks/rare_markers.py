"""Whether the default job finds three skewed markers of a rare class among 500, and keeps quiet when there are none.

Each table is synthetic, so the shipped model's true area under the ROC curve is known from fresh rows. The command
resumes.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import leanfit

ROWS, CASES, COLUMNS, FRESH_ROWS = 200, 20, 500, 3000
SHIFTS = {"three markers": (1.3, 1.1, 0.9), "noise": ()}
"""How far the cases' logarithms lie above the others', in deviations."""
RESULTS = Path(__file__).parent / "results" / "rare_markers.md"


def draw(setting: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """A table, fresh rows like it, and its markers. Each column is log-normal, with a spread and a unit of its own."""
    random, shifts = np.random.default_rng([list(SHIFTS).index(setting), seed]), SHIFTS[setting]
    y = np.concatenate([random.permutation(rows) < rows * CASES // ROWS for rows in (ROWS, FRESH_ROWS)]).astype(int)
    logs, markers = random.normal(size=(len(y), COLUMNS)), random.permutation(COLUMNS)[: len(shifts)]
    logs[:, markers] += np.outer(y, shifts)
    x = np.exp(logs * random.uniform(0.5, 1.5, COLUMNS) + random.normal(0, 2, COLUMNS))
    frame = pd.DataFrame(x, columns=[f"m{column}" for column in range(COLUMNS)]).assign(y=y)
    return frame[:ROWS], frame[ROWS:], [f"m{column}" for column in markers]


def measure(setting: str, seed: int) -> dict[str, float]:
    table, fresh, markers = draw(setting, seed)
    model = leanfit.run(table, target="y", seed=seed, workers=1)
    true = float(roc_auc_score(fresh.y, model.predictor.predict(fresh).whole.outputs[:, list(model.classes).index(1)]))
    reported = model.scores["roc_auc"]
    return {
        "useful": model.verdict == "useful",
        "true": true,
        "reported": reported.value,
        "covered": reported.low <= true <= reported.high,
        "columns": len(model.features),
        "found": len(set(markers) & set(model.features)),
    }


def report(records: dict[str, list[dict[str, float]]]) -> str:
    lines = [
        "| Table | Tables | Called useful | Mean test AUC | Median | Mean reported | Covered | Median columns "
        "| Mean markers found |",
        "|---|--:|--:|--:|--:|--:|--:|--:|--:|",
    ]
    for setting, own in records.items():
        frame = pd.DataFrame(own)
        mean, median = frame.mean(), frame.median()
        lines.append(
            f"| {setting} | {len(own)} | {mean['useful']:.0%} | {mean['true']:.3f} | {median['true']:.3f} "
            f"| {mean['reported']:.3f} | {mean['covered']:.0%} | {median['columns']:g} | {mean['found']:.1f} |"
        )
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100, help="for each setting")
    parser.add_argument("--work", type=Path, default=Path("leanfit-out/rare_markers"))
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    records: dict[str, list[dict[str, float]]] = {setting: [] for setting in SHIFTS}
    for seed in range(options.tables):
        for setting, own in records.items():
            path = options.work / f"{setting}_{seed}.json"
            if not (path.exists() and path.read_text()):
                path.write_text(json.dumps(measure(setting, seed)))
            own.append(json.loads(path.read_text()))
    RESULTS.write_text(table := report(records))
    print(table)


if __name__ == "__main__":
    main()
