"""The default job on spectra, beside scikit-learn's PLS on the whole spectrum."""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import KFold, cross_val_predict

import leanfit
from benchmarks.ratios import summarised
from tests.spectra import mixtures

RESULTS = Path(__file__).parent / "results" / "spectra.md"
PUBLIC = {"tecator_fat": "fat", "gasoline_nir": "octane"}
TEST_ROWS, MOST_COMPONENTS = 500, 20
Sides = tuple[pd.DataFrame, pd.DataFrame]


def with_temperature(table: pd.DataFrame) -> pd.DataFrame:
    """Five ordinary columns beside the spectrum, of which one counts."""
    others = pd.DataFrame(np.random.default_rng(len(table)).normal(size=(len(table), 5)), columns=list("abcde"))
    return pd.concat([others, table.assign(y=table.y + 3 * others.c)], axis=1)


SYNTHETIC: dict[str, tuple[int, Callable[..., pd.DataFrame]]] = {
    "clean": (50, partial(mixtures, wavelengths=100)),
    "noisy": (60, partial(mixtures, wavelengths=250, noise=0.02, scatter=0.03)),
    "scatter": (100, partial(mixtures, wavelengths=120, scatter=0.2)),
    "drift": (40, partial(mixtures, wavelengths=400, drift=0.1)),
    "scatter and drift": (150, partial(mixtures, wavelengths=80, scatter=0.2, drift=0.1)),
    "slight scatter, drift": (45, partial(mixtures, wavelengths=300, scatter=0.03, drift=0.02, noise=0.005)),
    "with other columns": (80, lambda rows, seed: with_temperature(mixtures(rows, 70, 0.1, 0.03, seed=seed))),
}


def synthetic_sides(rows: int, make: Callable[..., pd.DataFrame], splits: int) -> Iterator[Sides]:
    for seed in range(splits):
        table = make(rows + TEST_ROWS, seed=seed)
        yield table[:rows], table[rows:]


def public_sides(table: pd.DataFrame, splits: int) -> Iterator[Sides]:
    """Three quarters of the distinct rows train."""
    table = table.drop_duplicates()
    for seed in range(splits):
        train = table.sample(frac=0.75, random_state=seed)
        yield train, table.drop(train.index)


def whole_spectrum(x: pd.DataFrame, y: pd.Series) -> PLSRegression:
    """With the number of components that is best in ten folds."""
    models, folds = (
        [PLSRegression(count + 1) for count in range(MOST_COMPONENTS)],
        KFold(10, shuffle=True, random_state=0),
    )
    values = x.to_numpy()
    best = min(models, key=lambda model: np.square(cross_val_predict(model, values, y.to_numpy(), cv=folds) - y).sum())
    return best.fit(x, y)


def measured(train: pd.DataFrame, test: pd.DataFrame) -> list[float]:
    """Both squared errors, the job's own estimate of its one, its columns and its CPU seconds."""
    began = time.process_time()
    model = leanfit.run(train, target="y", workers=1)
    seconds, peer = time.process_time() - began, whole_spectrum(train.drop(columns="y"), train.y)
    errors = [np.square(each.predict(test.drop(columns="y")) - test.y).mean() for each in (model, peer)]
    return [*errors, model.estimate.value**2, len(model.features), seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="For the public tables too.")
    parser.add_argument("--splits", type=int, default=5)
    given = parser.parse_args()
    warnings.simplefilter("ignore", leanfit.PredictionWarning)
    tables = {f"Synthetic, {name}": list(synthetic_sides(*each, given.splits)) for name, each in SYNTHETIC.items()}
    for name, target in PUBLIC.items() if given.data else ():
        table = pd.read_csv(given.data / "clean" / f"{name}.csv").rename(columns={target: "y"})
        tables[name] = list(public_sides(table, given.splits))
    lines = [
        f"RMSE on new rows, over {given.splits} splits. PLS has every column; ten folds choose its components.\n",
        "| Table | Training rows | Columns | Chosen | leanfit | Its own estimate | PLS | Ratio | CPU s |",
        "|---|--:|--:|--:|--:|--:|--:|--:|--:|",
    ]
    ratios = []
    for name, sides in tables.items():
        *squares, chosen, seconds = np.mean([measured(*each) for each in sides], axis=0)
        (ours, theirs, estimate), (rows, columns) = np.sqrt(squares), sides[0][0].shape
        ratios.append(ours / theirs)
        errors = f"{ours:.3f} | {estimate:.3f} | {theirs:.3f} | {ratios[-1]:.2f}"
        lines.append(f"| {name} | {rows} | {columns - 1} | {chosen:.0f} | {errors} | {seconds:.1f} |")
        print(lines[-1], flush=True)
    RESULTS.write_text("\n".join([*lines, f"\nleanfit's RMSE over PLS's: {summarised(ratios)}.\n"]))


if __name__ == "__main__":
    main()
