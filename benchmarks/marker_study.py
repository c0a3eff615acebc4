"""Whether a required sensitivity is reached on fresh rows, and whether markers are said to add value only if they do.

Each table is synthetic, so the shipped model's true rates are known from fresh rows. The command resumes.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import leanfit

LEVEL, FRESH = 0.9, 3000
RATES = ("sensitivity", "specificity", "ppv", "npv")
RESULTS = Path(__file__).parent / "results" / "marker_study.md"

Record = dict[str, float]


@dataclass(frozen=True)
class Panel:
    """Four of the log-normal markers are raised in the cases. Strength and the share of cases vary by table."""

    cases: int
    markers: int
    rate: str = "sensitivity"
    visits: int = 1

    def __str__(self) -> str:
        visits = f", {self.visits} rows a subject" * (self.visits > 1)
        return f"{self.rate}: {self.cases} cases, {self.markers} markers{visits}"

    def measure(self, seed: int) -> Record:
        random = np.random.default_rng([self.cases, self.markers, self.visits, seed])
        others = int(self.cases * random.uniform(1, 6 if self.cases < 100 else 3))
        shifts, spreads = random.uniform(0.9, 1.7) * np.array([1, 0.8, 0.6, 0.4]), random.uniform(0.2, 1, self.markers)

        def draw(cases: int, others: int, visits: int) -> pd.DataFrame:
            subject = np.repeat(random.permutation(cases + others), visits)
            own = random.normal(size=(cases + others, self.markers))[subject]
            logs = 0.8 * own + 0.6 * random.normal(size=own.shape)
            logs[:, :4] += np.outer(subject < cases, shifts)
            return pd.DataFrame(np.exp(logs * spreads)).add_prefix("m").assign(y=1 * (subject < cases), subject=subject)

        table, fresh = draw(self.cases, others, self.visits), draw(FRESH, FRESH, 1)
        related = {"groups": "subject"} if self.visits > 1 else {"drop": "subject"}
        model = leanfit.run(table, "y", positive="1", seed=seed, workers=1, **{self.rate: LEVEL}, **related)
        called = model.predictor.predict(fresh).whole.point == list(model.classes).index(1)
        found, cleared = called[fresh.y == 1].mean(), 1 - called[fresh.y == 0].mean()
        hits, misses, alarms, clears = (
            self.cases * found,
            self.cases * (1 - found),
            others * (1 - cleared),
            others * cleared,
        )
        true = (found, cleared, hits / (hits + alarms or 1), clears / (clears + misses or 1))
        record = {"warned": float(model.threshold.cases < model.threshold.cases_needed)}
        for rate, value in zip(RATES, true, strict=True):
            if score := model.scores.get(rate):
                record |= {
                    rate: value,
                    f"{rate} said": score.value,
                    f"{rate} in": float(score.low <= value <= score.high),
                }
        return record


@dataclass(frozen=True)
class Addition:
    """Two kept columns predict the outcome, along a `bend` or not. A marker may `echo` one, or have an `effect`."""

    name: str
    rows: int
    markers: int
    two_classes: bool = True
    bend: float = 0.0
    echo: float = 0.0
    effect: float = 0.0

    def __str__(self) -> str:
        outcome = "two classes" if self.two_classes else "a quantity"
        return f"{self.name}: {outcome}, {self.rows} rows, {self.markers} markers"

    def measure(self, seed: int) -> Record:
        random = np.random.default_rng([self.rows, self.markers, seed])
        age, sex = random.normal(size=self.rows), random.integers(2, size=self.rows)
        markers = random.normal(size=(self.rows, self.markers))
        score = age + self.bend * (age**2 - 1) + 0.7 * sex + self.effect * markers[:, 0] - 1
        markers[:, 1:6] += self.echo * (age + self.bend * age**2)[:, None]
        y = (
            1 * (score + random.logistic(size=self.rows) > 0)
            if self.two_classes
            else score + random.normal(size=self.rows)
        )
        table = pd.DataFrame(markers).add_prefix("m").assign(age=age, sex=sex, y=y)
        added = leanfit.run(table, "y", keep=["age", "sex"], seed=seed, workers=1).added_value
        return {"chosen": float(bool(added.columns)), "shown": float(added.shown)}


PANELS = [Panel(cases, markers) for cases in (20, 40, 100) for markers in (8, 300)]
PANELS += [Panel(40, 50, visits=3), Panel(40, 50, "specificity")]
ADDITIONS = [
    Addition("noise", 80, 8),
    Addition("noise", 200, 300),
    Addition("noise", 60, 100, two_classes=False),
    Addition("echoes of a kept column", 200, 30, echo=1.5),
    Addition("echoes of a kept column's curve", 200, 30, bend=0.7, echo=1.5),
    Addition("one real marker", 200, 300, effect=1.2),
    Addition("one real marker", 60, 100, two_classes=False, effect=1.0),
]


def report(records: dict[str, pd.DataFrame]) -> str:
    lines = [
        f"## A required level of {LEVEL:.0%}\n",
        "| Table | Tables | Reached, mean | Median | Lowest tenth | Other rate | Reported | Sensitivity covered "
        "| Specificity | PPV | NPV | Called too few |",
        "|---" + "|--:" * 11 + "|",
    ]
    for panel in PANELS:
        own, [other] = records[str(panel)], {"sensitivity", "specificity"} - {panel.rate}
        reached, mean = own[panel.rate], own.mean()
        shares = [reached.mean(), reached.median(), reached.quantile(0.1), mean[other], mean[f"{other} said"]]
        cells = [f"{each:.1%}" for each in shares] + [f"{mean[f'{rate} in']:.0%}" for rate in RATES]
        lines.append(f"| {panel} | {len(own)} | {' | '.join(cells)} | {mean['warned']:.0%} |")
    lines += ["\n## Added value\n", "| Markers | Tables | Some were chosen | Said to add |", "|---|--:|--:|--:|"]
    for addition in ADDITIONS:
        own = records[str(addition)]
        lines.append(f"| {addition} | {len(own)} | {own['chosen'].mean():.0%} | {own['shown'].mean():.0%} |")
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100, help="for each setting")
    parser.add_argument("--work", type=Path, default=Path("leanfit-out/marker_study.jsonl"))
    options = parser.parse_args()
    options.work.parent.mkdir(parents=True, exist_ok=True)
    options.work.touch()
    done = {(name, seed): record for name, seed, record in map(json.loads, options.work.read_text().splitlines())}
    settings: list[Panel | Addition] = [*PANELS, *ADDITIONS]
    for seed in range(options.tables):
        for setting in settings:
            if (key := (str(setting), seed)) not in done:
                done[key] = setting.measure(seed)
                with options.work.open("a") as file:
                    print(json.dumps([*key, done[key]]), file=file)
    records = {name: pd.DataFrame([done[name, seed] for seed in range(options.tables)]) for name in map(str, settings)}
    RESULTS.write_text(report(records), "utf-8")
    print(RESULTS.read_text("utf-8"))


if __name__ == "__main__":
    main()
