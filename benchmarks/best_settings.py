"""Whether `optimize` tells the truth and finds the best, on synthetic processes whose truth is known."""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

import leanfit

RESULTS = Path(__file__).parent / "results" / "best_settings.md"
ROWS, COLUMNS, GRID = 40, 10, 41
NAMES = [f"x{place}" for place in range(1, COLUMNS + 1)]
NOISES = (0.1, 0.3)
"""In deviations of the signal."""
Surface = Callable[[np.ndarray], np.ndarray]
"""Of the three active columns (rows, 3), each from 0 to 1."""


def slope(random: np.random.Generator) -> Surface:
    weights = random.uniform(0.5, 1.5, 3) * random.choice([-1, 1], 3)
    return lambda x: x @ weights


def dome(random: np.random.Generator) -> Surface:
    top, weights = random.uniform(0.25, 0.75, 3), random.uniform(0.7, 1.3, 3)
    return lambda x: -((x - top) ** 2) @ weights


def ridge(random: np.random.Generator) -> Surface:
    top, tilt = random.uniform(0.3, 0.7), random.uniform(0.5, 1.0)
    return lambda x: x[:, 0] * x[:, 1] + tilt * x[:, 1] - 3 * (x[:, 2] - top - 0.3 * (x[:, 0] - 0.5)) ** 2


def plateau(random: np.random.Generator) -> Surface:
    rates, top = random.uniform(2, 5, 2), random.uniform(0.3, 0.7)
    return lambda x: (1 - np.exp(-rates * (x[:, :2] + 0.1))).prod(axis=1) - 1.5 * (x[:, 2] - top) ** 2


def peak(random: np.random.Generator) -> Surface:
    top = random.uniform(0.3, 0.7, 3)
    return lambda x: np.exp(-((x - top) ** 2).sum(axis=1) / (2 * 0.35**2))


SHAPES = (slope, dome, ridge, plateau, peak)
EVERYWHERE = np.stack(np.meshgrid(*[np.linspace(0, 1, GRID)] * 3), axis=-1).reshape(-1, 3)


@dataclass(frozen=True)
class Process:
    """`y` is to be high. `cost` must stay under `limit`, and `part` must be GOOD. Each outcome has unit deviation."""

    y: Surface
    cost: Surface
    strain: Surface
    noise: float
    trials: pd.DataFrame

    @classmethod
    def draw(cls, shape: Callable[[np.random.Generator], Surface], noise: float, seed: int) -> "Process":
        random = np.random.default_rng([seed, SHAPES.index(shape)])
        y, other, strain = (standard(each(random)) for each in (shape, slope, slope))
        cost = standard(lambda x: y(x) + other(x))
        x = random.uniform(size=(ROWS, COLUMNS)).round(3)
        measured = [each(x[:, :3]) + noise * random.normal(size=ROWS) for each in (y, cost, strain)]
        trials = pd.DataFrame(x, columns=NAMES).assign(y=measured[0], cost=measured[1])
        return cls(y, cost, strain, noise, trials.assign(part=np.where(measured[2] > 0, "BAD", "GOOD")))

    def active(self, settings: pd.DataFrame) -> np.ndarray:
        """An active column that the model missed is wherever its user happens to put it."""
        anywhere = self.trials[NAMES[:3]].iloc[: len(settings)].reset_index(drop=True)
        return settings.reindex(columns=NAMES[:3]).fillna(anywhere).to_numpy(float)

    def within(self, surface: Surface, settings: pd.DataFrame, low: object, high: object) -> np.ndarray:
        """The true chance that a trial falls there."""
        truth = surface(self.active(settings))
        return np.asarray(ndtr((high - truth) / self.noise) - ndtr((low - truth) / self.noise))


def standard(surface: Surface) -> Surface:
    values = surface(EVERYWHERE)
    return lambda x: (surface(x) - values.mean()) / values.std()


def measure(process: Process, model: leanfit.LeanModel) -> dict[str, list[float]]:
    """A question that is refused, as the model has no signal, gives no figure."""
    figures: dict[str, list[float]] = {}

    def ask(**goals: object) -> pd.DataFrame | None:
        try:
            return model.optimize(**goals)
        except leanfit.InputError:
            return None

    if (best := ask(maximize="y")) is not None:
        average = process.y(process.trials[NAMES[:3]].to_numpy()).mean()
        figures["gain"] = [(process.y(process.active(best))[0] - average) / (process.y(EVERYWHERE).max() - average)]
        figures["cover"] = list(process.within(process.y, best, best.y_low, best.y_high))
    questions = {
        "limit": ({"maximize": "y", "require": "cost<=0.3"}, process.cost, -np.inf, 0.3),
        "floor": ({"minimize": "cost", "require": "y>=0.3"}, process.y, 0.3, np.inf),
        "class": ({"maximize": "y", "require": "part=GOOD"}, process.strain, -np.inf, 0.0),
    }
    for name, (goals, surface, low, high) in questions.items():
        if (best := ask(**goals)) is not None:
            figures[name] = list(process.within(surface, best, low, high)[best.chance >= 0.9])
            figures.setdefault("cover", []).extend(process.within(process.y, best, best.y_low, best.y_high))
    return figures


def line(label: str, runs: list[dict[str, list[float]]]) -> str:
    pooled = {
        key: [value for run in runs for value in run.get(key, [])]
        for key in ("gain", "cover", "limit", "floor", "class")
    }
    gains = np.array(pooled.pop("gain"))
    shares = [f"{np.mean(values):.1%} ({len(values)})" if values else "-" for values in pooled.values()]
    gain = (
        f"{gains.mean():.1%} | {np.median(gains):.1%} | {np.sum(gains >= 0.9)} of {len(gains)}"
        if len(gains)
        else "- | - | -"
    )
    return f"| {label} | {len(runs) - len(gains)} | {gain} | {' | '.join(shares)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=20, help="for each shape and noise")
    tables = parser.parse_args().tables
    warnings.simplefilter("ignore", leanfit.AdviceWarning)
    lines = [
        f"The default job and `optimize` on synthetic tables of {ROWS} random trials, in which 3 of {COLUMNS} columns "
        f"are active; {tables} tables a line. Noise is in deviations of the signal. Gain is the first setting's true "
        "lead over the average trial, as a share of the true best's. The other cells are the true chance, averaged "
        "over the settings (their number in brackets): that a trial lies in its 90% interval; and, of the settings "
        "given a 90% chance, that it meets a limit on a second outcome, a floor on the first, or a class. The goal "
        "pulls against the requirement, but for the class, which is unrelated to it.\n",
        "| Process, noise | Refused | Gain, mean | Median | 90% or more | In interval | Limit | Floor | Class |",
        "|---" + "|--:" * 8 + "|",
    ]
    everything = []
    for noise in NOISES:
        for shape in SHAPES:
            processes = [Process.draw(shape, noise, seed) for seed in range(tables)]
            runs = [measure(each, leanfit.run(each.trials, ["y", "cost", "part"], workers=1)) for each in processes]
            lines.append(line(f"{shape.__name__}, {noise}", runs))
            everything += runs
    RESULTS.write_text(table := "\n".join([*lines, line("All", everything)]) + "\n")
    print(table)


if __name__ == "__main__":
    main()
