"""How often the default job's 90% interval holds a row with blank inputs, and how often an ordinary row is flagged."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import leanfit
from leanfit.arrays import Floats
from leanfit.prediction.novelty import unusual_cells

ROWS, COLUMNS, FRESH_ROWS = 80, 8, 2000
SIGNALS: dict[str, Callable[[Floats], Floats]] = {
    "linear": lambda x: 3 * x[:, 0] + 2 * x[:, 1] + x[:, 2],
    "correlated": lambda x: x[:, :4].sum(axis=1),
    "cancelling": lambda x: 5 * (x[:, 0] - x[:, 1]),
    "product": lambda x: 2 * x[:, 0] * x[:, 1] + x[:, 0],
    "step": lambda x: 5.0 * (x[:, 0] > 0.5) + x[:, 1],
    "skewed": lambda x: x[:, 0] + x[:, 1],
}
RESULTS = Path(__file__).parent / "results" / "unusual_rows.md"
HEADER = "| Signal | Tables | No blank | One blank | The usual width there | Two blanks | All blank | New combination |"


def draw(signal: str, seed: int) -> pd.DataFrame:
    random = np.random.default_rng([list(SIGNALS).index(signal), seed])
    x = random.normal(size=(ROWS + FRESH_ROWS, COLUMNS))
    if signal in ("correlated", "cancelling"):
        x[:, :4] = 0.5 * x[:, :4] + random.normal(size=(len(x), 1))
    elif signal == "skewed":
        x = np.exp(x)
    return pd.DataFrame(x).add_prefix("x").assign(y=SIGNALS[signal](x) + 0.2 * random.normal(size=len(x)))


def measure(signal: str, seed: int) -> list[float]:
    """The shares of fresh rows, in the order of the table's columns."""
    table = draw(signal, seed)
    model, fresh = leanfit.run(table[:ROWS], "y", workers=1), table[ROWS:]
    predictor, interval = model.predictor, model.predictor.metadata.interval
    assert interval
    names = [column.name for column in sorted(model.columns, key=lambda column: -(column.importance or 0))]
    whole, one, two, every = (
        pd.DataFrame(predictor.predict(fresh.assign(**dict.fromkeys(names[:count], np.nan))).records(), fresh.index)
        for count in (0, 1, 2, None)
    )
    held = [fresh.y.between(each.low, each.high).mean() for each in (whole, one, two, every)]
    usual = ((fresh.y - one.prediction).abs() <= interval.half_width).mean()
    cells = fresh[model.features].to_numpy().T
    odd = unusual_cells(predictor.metadata, predictor.model.coding, list(cells), FRESH_ROWS)[1]
    flagged = odd.any(axis=0).mean()
    return [*held[:2], usual, *held[2:], flagged]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=20, help="for each signal")
    tables = parser.parse_args().tables
    lines = [
        f"The default job on synthetic tables of {ROWS} rows and {COLUMNS} columns. Each cell is a share of "
        f"{FRESH_ROWS:,} fresh rows: the mean over the tables, then the median. The blanks are in the most important "
        "columns, and their cells give the rows that the 90% interval held. The last column gives the rows that lie "
        "outside the training rows' ellipsoid, though all are drawn alike.\n",
        HEADER,
        "|---" + "|--:" * 7 + "|",
    ]
    for signal in SIGNALS:
        shares = np.array([measure(signal, seed) for seed in range(tables)])
        cells = [f"{each.mean():.1%}, {np.median(each):.1%}" for each in shares.T]
        lines.append(f"| {signal} | {tables} | {' | '.join(cells)} |")
    RESULTS.write_text(table := "\n".join(lines) + "\n")
    print(table)


if __name__ == "__main__":
    main()
