"""How often related rows fool the default job, and how often a structure is imposed on rows that have none.

Each table is synthetic, so the true error is known from fresh rows. The command resumes, and several copies may run at
once.
"""

import argparse
import fcntl
import itertools
import json
import time
import timeit
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import leanfit
from benchmarks.related.tables import RELATED, UNRELATED
from leanfit.data.dataset import build_dataset, read_for_job
from leanfit.spec.job import parse_spec

SIGNALS = ("noise", "signal")
SHAPES = ((100, 20), (100, 2000), (1000, 20), (10_000, 20), (100_000, 20))
MOST_JOB_ROWS = 1000
FIRST_SEED = 10_000
"""The checks were developed on lower seeds."""
RESULTS = Path(__file__).parents[1] / "results" / "related.md"


def finds_structure(table: pd.DataFrame) -> bool:
    spec = parse_spec({"target": "y"})
    related = build_dataset(read_for_job(table, spec), spec).related
    return bool(related.grouping or related.drift)


def measure(kind: str, signal: str, seed: int) -> dict[str, Any]:
    table, fresh = RELATED[kind](np.random.default_rng([FIRST_SEED + seed, SIGNALS.index(signal)]), signal == "signal")
    model = leanfit.run(table, target="y", seed=seed, workers=1)
    predictions = model.predictor.predict(fresh).whole.outputs
    if model.classes:
        name, true = "brier", np.mean((predictions[:, 1] - (fresh.y == model.classes[1])) ** 2)
    else:
        name, true = "mse", np.mean((predictions[:, 0] - fresh.y) ** 2)
    score = model.scores[name]
    return {
        "found": model.scope.other is not None,
        "useful": model.verdict == "useful",
        "covered": bool(score.low <= true <= score.high),
        "ratio": score.value / true,
    }


def fooled(work: Path) -> list[str]:
    by_setting = defaultdict(list)
    for path in work.glob("*.json"):
        if text := path.read_text():
            by_setting[tuple(path.stem.split("_")[:2])].append(json.loads(text))
    lines = [
        "| Rows | Table | Tables | Found | Called useful | Covered | Reported over true, median |",
        "|---|---|--:|--:|--:|--:|--:|",
    ]
    for setting in itertools.product(RELATED, SIGNALS):
        if records := by_setting[setting]:
            shares = (f"{np.mean([record[key] for record in records]):.0%}" for key in ("found", "useful", "covered"))
            ratio = np.median([record["ratio"] for record in records])
            lines.append(f"| {' | '.join([*setting, str(len(records)), *shares])} | {ratio:.2f} |")
    return lines


def imposed(tables: int) -> list[str]:
    lines = ["| Rows | Tables | A structure is imposed |", "|---|--:|--:|"]
    for kind, draw in UNRELATED.items():
        found = [finds_structure(draw(np.random.default_rng(FIRST_SEED + seed))) for seed in range(tables)]
        lines.append(f"| {kind} | {tables} | {np.mean(found):.1%} |")
    return lines


def seconds(work: Callable[[], object]) -> float:
    """CPU time, the better of two."""
    return min(timeit.repeat(work, timer=time.process_time, repeat=2, number=1))


def check_and_job(rows: int, columns: int, repeats: int) -> str:
    """The checks cost what settling a table's roles does, less that with `groups` and `time` named."""
    random = np.random.default_rng(0)
    cells = np.repeat(random.normal(size=(rows // repeats, columns + 1)), repeats, axis=0)
    cells[:, 0] += cells[:, 1]
    frame = pd.DataFrame(cells + 0.05 * random.normal(size=cells.shape)).add_prefix("v").rename(columns={"v0": "y"})
    frame = frame.sample(frac=1, random_state=0).assign(key=np.arange(len(frame)))
    found, named = (parse_spec({"target": "y", **keys}) for keys in ({}, {"groups": "key", "time": "key"}))
    table = read_for_job(frame, found)
    checks = seconds(lambda: build_dataset(table, found)) - seconds(lambda: build_dataset(table, named))
    if rows > MOST_JOB_ROWS:
        return f"{checks:.3f}"
    return f"{checks:.3f} ({checks / seconds(lambda: leanfit.run(frame, target='y', workers=1)):.1%} of the job)"


def cost() -> list[str]:
    lines = ["| Rows x columns | Checks on independent rows, CPU s | On near-copies, CPU s |", "|---|--:|--:|"]
    for rows, columns in SHAPES:
        cells = (check_and_job(rows, columns, repeats) for repeats in (1, 4))
        lines.append(f"| {rows:,} x {columns:,} | {' | '.join(cells)} |")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100, help="whole jobs for each setting; 0 runs none")
    parser.add_argument("--unrelated", type=int, default=500, help="tables of each kind that has no structure")
    parser.add_argument("--work", type=Path, default=Path("leanfit-out/related"))
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1):
        for seed, kind, signal in itertools.product(range(options.tables), RELATED, SIGNALS):
            with (options.work / f"{kind}_{signal}_{seed}.json").open("a") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                if not file.seek(0, 2):
                    json.dump(measure(kind, signal, seed), file)
        parts = fooled(options.work), imposed(options.unrelated), cost()
    RESULTS.write_text(text := "\n\n".join(map("\n".join, parts)) + "\n")
    print(text)


if __name__ == "__main__":
    main()
