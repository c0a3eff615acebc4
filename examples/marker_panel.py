"""Writes synthetic tables of patients: `study.csv`, and `external.csv` from a clinic whose patients are older.

Of 60 log-normal markers, m07 and m21 raise the odds of being a case, as do age and smoking. In `follow_up.csv`, they
hasten a relapse.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd


def patients(rows: int, mean_age: float, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    age, smoker = random.normal(mean_age, 10, rows).round(), random.random(rows) < 0.3
    logs = random.normal(size=(rows, 60))
    score = 0.06 * (age - 60) + 0.8 * smoker + 1.3 * logs[:, 7] + 1.0 * logs[:, 21] - 1.8
    return pd.DataFrame(
        {
            "age": age.astype(int),
            "smoker": np.where(smoker, "yes", "no"),
            **{f"m{place:02}": np.exp(2 + each).round(2) for place, each in enumerate(logs.T)},
            "status": np.where(score + random.logistic(size=rows) > 0, "case", "control"),
        }
    )


def followed(rows: int, seed: int) -> pd.DataFrame:
    """Patients join over four years, and the study ends a year after the last."""
    table, random = patients(rows, 60, seed).drop(columns="status"), np.random.default_rng(seed + 1)
    score = 0.03 * (table.age - 60) + 0.5 * (table.smoker == "yes") + 0.7 * np.log(table.m07) + 0.5 * np.log(table.m21)
    relapse, watched = random.exponential(500 * np.exp(-score)), random.uniform(12, 60, rows)
    return table.assign(months=np.minimum(relapse, watched).round(1), relapsed=(relapse <= watched).astype(int))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write synthetic tables of patients and markers.")
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    patients(300, 60, seed=0).to_csv(folder / "study.csv", index=False)
    patients(200, 67, seed=1).to_csv(folder / "external.csv", index=False)
    followed(300, seed=2).to_csv(folder / "follow_up.csv", index=False)
