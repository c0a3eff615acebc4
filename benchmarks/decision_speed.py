"""The CPU time of `suggest` and `optimize`, in a warm process and as a whole command."""

import resource
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import leanfit

RESULTS = Path(__file__).parent / "results" / "decision_speed.md"
ROWS, COLUMNS, CANDIDATES, REPEATS = 200, 10, 100_000, 3
NAMES = [f"x{place}" for place in range(1, COLUMNS + 1)]
MODELS = ("auto", "gaussian-process", "forest")


def settings(rows: int, seed: int) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(seed).uniform(size=(rows, COLUMNS)).round(3), columns=NAMES)


def trials() -> pd.DataFrame:
    x, noise = settings(ROWS, 0), np.random.default_rng(1).normal(0, 0.05, (2, ROWS))
    return x.assign(y=noise[0] - ((x - 0.6) ** 2).sum(axis=1), cost=noise[1] + x.sum(axis=1))


def seconds(work: Callable[[], object]) -> float:
    """Of this process and its children."""

    def once() -> float:
        before = time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        work()
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    work()
    return median(once() for _ in range(REPEATS))


def line(label: str, call: Callable[..., object], arguments: list[object], goals: dict[str, str]) -> str:
    flags = [word for key, value in goals.items() for word in (f"--{key}", value)]
    command = [Path(sys.executable).with_name("leanfit"), *arguments, *flags]
    whole = seconds(lambda: subprocess.run(list(map(str, command)), check=True, capture_output=True))
    return f"| {label} | {seconds(lambda: call(**goals)):.2f} | {whole:.2f} |"


def main() -> None:
    warnings.simplefilter("ignore", leanfit.AdviceWarning)
    table, untried = trials(), settings(CANDIDATES, 2)
    one, two = {"maximize": "y", "require": "cost<=5"}, {"maximize": "y", "minimize": "cost"}
    lines = [
        f"CPU seconds, the median of {REPEATS}, on a synthetic table of {ROWS} rows and {COLUMNS} columns, all active, "
        "with two outcomes. There is one goal and one requirement, unless a line says otherwise. The models keep every "
        "column. The command's time includes its start and reading its files.\n",
        "| Question | Python | Command |",
        "|---|--:|--:|",
    ]
    with TemporaryDirectory() as scratch:
        data, candidates = Path(scratch, "trials.csv"), Path(scratch, "candidates.csv")
        table.to_csv(data, index=False)
        untried.to_csv(candidates, index=False)
        among = partial(leanfit.suggest, table, candidates=untried)
        lines.append(
            line(f"`suggest`, {CANDIDATES:,} candidates", among, ["suggest", data, "--candidates", candidates], one)
        )
        lines.append(line("`suggest`, no candidates", partial(leanfit.suggest, table), ["suggest", data], one))
        for name in MODELS:
            model = leanfit.run(table, ["y", "cost"], keep=NAMES, model=None if name == "auto" else name)
            model.save(folder := Path(scratch, name))
            lines.append(line(f"`optimize`, {name}", model.optimize, ["optimize", folder], one))
            lines.append(line(f"`optimize`, {name}, two goals", model.optimize, ["optimize", folder], two))
    RESULTS.write_text(page := "\n".join(lines) + "\n")
    print(page)


if __name__ == "__main__":
    main()
