"""GA-PARSIMONY (Urraca et al. 2018): five families on 14 tables, at two population sizes, with and without ReRank.

python -m benchmarks.papers.urraca --data DIR
"""

from dataclasses import dataclass

import numpy as np

import leanfit
from benchmarks.papers.page import Arguments, markdown, parse_arguments, publish
from benchmarks.papers.significance import ratio, winners
from benchmarks.yardstick.splits import Split, make_split
from benchmarks.yardstick.tables import TABLES
from leanfit.arrays import Bools, Floats

NAMES = (
    "ailerons", "bank", "bodyfat", "concrete", "cpu_act", "meta", "no2", "pm10", "puma32h", "pyrim", "space_ga",
    "strike", "tecator_fat", "triazines",
)  # fmt: skip
POPULATIONS, RERANKS = (16, 32), ("test", "off")
TRAINING_ROWS = "200"
ON, OFF = range(2)
FAMILIES = {"ridge": "10-fold", "knn": "10-fold", "model-tree": "5-fold", "svm": "10-fold", "network": "10-fold"}
"""Each one's inner folds. On ten, the model tree alone would take half of the time."""


@dataclass(frozen=True, eq=False)
class Trial:
    """Arrays of (families, populations, ReRank on and off) for one table. Stacked, they have the tables in front."""

    search: Floats
    test: Floats
    guess: Floats
    """Each of these three is an RMSE; `guess` is that of the training rows' mean on the test rows."""
    share: Floats
    won: Bools


def run_table(split: Split, arguments: Arguments) -> Trial:
    table, actual = split.table, split.test[split.table.target].to_numpy()
    search, share, squares = [], [], []
    for family, cv in FAMILIES.items():
        out = arguments.out / table.name / family
        comparison = leanfit.compare(
            split.train,
            table.target,
            vary={"search.population": POPULATIONS, "search.rerank": RERANKS},
            task="regression",
            strategy="parsimony",
            model=family,
            cv=cv,
            metric="rmse",
            outer="none",
            out=out,
            workers=arguments.workers,
        )
        for entry in comparison.entries:
            model = leanfit.load(out / entry.folder)
            search.append(entry.runs.mean)
            share.append(len(entry.features) / model.usable_columns)
            squares.append((model.predictor.predict(split.test).whole.outputs.ravel() - actual) ** 2)
    shape = (len(FAMILIES), len(POPULATIONS), len(RERANKS))
    contests = np.reshape(squares, (len(FAMILIES), -1, len(actual))).swapaxes(0, 1)
    return Trial(
        search=np.reshape(search, shape),
        test=np.sqrt(np.mean(squares, axis=1)).reshape(shape),
        guess=np.full(shape, np.sqrt(np.mean((actual - split.train[table.target].mean()) ** 2))),
        share=np.reshape(share, shape),
        won=np.transpose([winners(contest) for contest in contests]).reshape(shape),
    )


def reductions() -> str:
    folds = ", ".join(f"`{family}` {cv}" for family, cv in FAMILIES.items())
    return (
        "To run in minutes, it is scaled down: "
        f"at most {TRAINING_ROWS} training rows, at most 10 neurons where the authors allow 25, one "
        f"run, and populations of\n{' and '.join(map(str, POPULATIONS))} where their default is 50. The inner folds "
        f"are:\n{folds}."
    )


def summary(trials: Trial) -> str:
    columns = []
    for at in (slice(0, 1), slice(1, 2), slice(0, 2)):
        search, test, share = (figures[:, :, at] for figures in (trials.search, trials.test, trials.share))
        won = trials.won[:, :, at]
        loss, optimism = ratio(test[..., ON], test[..., OFF]), ratio(search[..., ON], test[..., ON])
        columns.append(
            [
                f"{share[..., ON][won[..., ON]].mean():.0%}",
                f"{share[..., OFF][won[..., OFF]].mean():.0%}",
                f"{1 - share[..., ON].mean() / share[..., OFF].mean():.0%}",
                f"{loss.value:.3f} ({loss.low:.3f} to {loss.high:.3f}), p = {loss.p:.2f}",
                f"{np.median(test[..., ON] / test[..., OFF]):.3f}",
                f"{optimism.value:.2f} ({optimism.low:.2f} to {optimism.high:.2f})",
            ]
        )
    labels = [
        "Columns kept by winners, with ReRank",
        "The same, without",
        "Cut in columns by ReRank, over all models",
        "Test RMSE with ReRank over that without",
        "The same, as a median over the models",
        "Search RMSE over test RMSE, with ReRank",
    ]
    header = ["", "Paper", *(f"Population {size}" for size in POPULATIONS), "Both"]
    return markdown(header, zip(labels, ["under 50%", *[""] * 5], *columns, strict=True))


def by_family(trials: Trial) -> str:
    """Each cell is with ReRank, and then without."""
    search, test = (np.exp(np.log(rmse / trials.guess).mean(axis=0)) for rmse in (trials.search, trials.test))
    wins = trials.won.sum(axis=0)
    figures = ((search, ".3f"), (test, ".3f"), (trials.share.mean(axis=0), ".0%"), (wins, "d"))
    rows = []
    for at, family in enumerate(FAMILIES):
        for size, population in enumerate(POPULATIONS):
            cells = [" / ".join(f"{value:{form}}" for value in values[at, size]) for values, form in figures]
            kept = trials.share[:, at, size, ON][trials.won[:, at, size, ON]]
            rows.append([f"`{family}`", str(population), *cells, f"{kept.mean():.0%}" if len(kept) else ""])
    header = ["Family", "Population", "Search RMSE", "Test RMSE", "Columns kept", "Tables won", "Kept where it won"]
    return markdown(header, rows)


def by_table(splits: list[Split], trials: Trial) -> str:
    rows = []
    for at, split in enumerate(splits):
        cells = zip(*(x[at, :, -1, ON] for x in (trials.test, trials.share, trials.won)), strict=True)
        rows.append(
            [
                f"`{split.table.name}`",
                f"{len(split.train)} / {len(split.test)}",
                str(split.table.width),
                *(f"{'**' * int(won)}{rmse:.3g}{'**' * int(won)} ({share:.0%})" for rmse, share, won in cells),
            ]
        )
    return markdown(["Table", "Training / test rows", "Columns", *(f"`{family}`" for family in FAMILIES)], rows)


def main() -> None:
    arguments = parse_arguments("urraca", __doc__)
    tables = [table for table in TABLES if table.name in NAMES]
    splits = [split for table in tables if (split := make_split(table, table.read(arguments.data), TRAINING_ROWS))]
    each = [vars(run_table(split, arguments)) for split in splits]
    trials = Trial(**{name: np.stack([trial[name] for trial in each]) for name in each[0]})
    sections = {
        "urraca-reductions": reductions(),
        "urraca-summary": summary(trials),
        "urraca-families": by_family(trials),
        "urraca-tables": by_table(splits, trials),
    }
    publish(arguments.page, sections)


if __name__ == "__main__":
    main()
