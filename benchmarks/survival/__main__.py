"""Times to an event, beside scikit-survival: python -m benchmarks.survival [tuning]

It takes about a minute and a half of one core. With `tuning`, it only prints the accuracy on the tuning tables.
"""

import itertools
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import leanfit
from benchmarks.peers import run_module
from benchmarks.ratios import summarised
from benchmarks.survival import tables
from leanfit.data.folds import TrainingRows
from leanfit.evaluation.answering import answer
from leanfit.evaluation.requests import Candidates, Score
from leanfit.evaluation.training_set import folds_of, training_set_of
from leanfit.interface.running import plan_for
from leanfit.models.family import CrossValidation
from leanfit.models.settings import encode_settings
from leanfit.spec.schemes import Split

KEYS = {"target": "time", "event": "event"}
PAGE = tables.ROOT / "benchmarks" / "results" / "survival.md"
NOISE_SHAPES, NOISE_SEEDS = ((60, 10), (100, 30), (100, 1000), (300, 20)), 40


def peer(*arguments):
    run_module("benchmarks.survival.peer", *arguments, environment="survival")


def markdown(headings, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))


def own_records(name):
    for train, test in tables.splits(name):
        began = time.process_time()
        model = leanfit.run(train, **KEYS, workers=1)
        seconds, estimate = time.process_time() - began, model.estimate
        true = tables.concordance(test, model.predict(test))
        shape = f"{len(train) + len(test):,} x {train.shape[1] - 2:,}"
        yield name, shape, true, estimate.value, len(model.features), seconds


def accuracy(half):
    if not (tables.FOLDER / "halves.json").exists():
        peer("export")
    peer(half)
    records = itertools.chain.from_iterable(map(own_records, tables.names(half)))
    own = pd.DataFrame(records, columns=["table", "shape", "true", "reported", "columns", "seconds"])
    own = own.groupby(["table", "shape"], sort=False).mean().reset_index("shape")
    cached = pd.read_json(tables.PEER_RESULTS, lines=True)
    peers = {ratio: runs.groupby("table").mean().loc[own.index] for ratio, runs in cached.groupby("l1_ratio")}
    sides = [own, *peers.values()]
    rows = [
        [name, own["shape"][name], f"{own.reported[name]:.3f}"]
        + [f"{side.true[name]:.3f} with {side['columns'][name]:.1f}" for side in sides]
        for name in own.index
    ]
    rows.append(
        ["Mean", "", f"{own.reported.mean():.3f}"]
        + [f"{side.true.mean():.3f} with {side['columns'].mean():.1f}" for side in sides]
    )
    headings = ["Table", "Rows x columns", "Reported", "leanfit", *(f"Coxnet, `l1_ratio` {ratio}" for ratio in peers)]
    against = [
        [
            f"Coxnet, `l1_ratio` {ratio}",
            f"{lead.mean():+.3f} (median {lead.median():+.3f}, wins {(lead > 0).sum()} of {len(lead)})",
            summarised(np.maximum(own["columns"], 1 / tables.SPLITS) / side["columns"], ".2f"),
            summarised(own.seconds / side.seconds, ".2f"),
            f"{(side.reported - side.true).mean():+.3f}",
        ]
        for ratio, side in peers.items()
        for lead in [own.true - side.true]
    ]
    gap = own.reported - own.true
    return f"""## Public tables

{tables.RULE}

Each table is split {tables.SPLITS} times, with a third of its rows for testing. A cell has their mean concordance,
with the mean number of columns. leanfit runs its default job. Coxnet's penalty has the best concordance over five
folds, on a path down to a hundredth of the largest, or a tenth on a wide table. Its default `l1_ratio`
is 0.5, and its *optimism* is the best concordance on those folds less that on the test rows.

{markdown(headings, rows)}

{markdown(["Against", "Lead in concordance", "Ratio of columns", "Ratio of CPU time", "Its optimism"], against)}

Ratios are geometric means over the tables. leanfit's reported concordance less that on the test rows is
{gap.mean():+.3f} on average (median {gap.median():+.3f}). Without its sign, a table's gap is {gap.abs().mean():.3f} on
average, which includes the luck of its few test rows."""


def noise():
    rows, useful = [], 0
    for shape in NOISE_SHAPES:
        seeds = range(shape[0] * shape[1], shape[0] * shape[1] + NOISE_SEEDS)
        models = [leanfit.run(tables.synthetic(*shape, 0, seed), **KEYS, workers=1) for seed in seeds]
        counts = [sum(model.verdict == each for model in models) for each in ("useful", "unclear", "no-signal")]
        reported = np.mean([model.estimate.value for model in models])
        rows.append([f"{shape[0]} x {shape[1]:,}", *map(str, counts), f"{reported:.3f}"])
        useful += counts[0]
    total = NOISE_SEEDS * len(NOISE_SHAPES)
    return f"""## Noise

Synthetic tables in which no column matters, and a third of the times are censored. {useful} of {total}
({useful / total:.1%}) are called useful.

{markdown(["Rows x columns", "Useful", "Unclear", "No signal", "Reported concordance"], rows)}"""


def speed():
    frame, subsets = tables.speed_case()
    plan = plan_for(frame, KEYS | {"strategy": "steady-state"})
    problem, family, rows, split = plan.problem, plan.family, TrainingRows(), Split(tables.SPEED["folds"])
    masks = np.array([np.isin(np.arange(len(problem.x)), subset) for subset in subsets])
    candidates = Candidates(family, masks, np.tile(encode_settings(family.settings, {}), (len(masks), 1)))
    request = Score(rows, candidates, split, "concordance", 0)
    scores, began = answer(problem, request), time.process_time()
    for _ in range(20):
        answer(problem, request)
    seconds = (time.process_time() - began) / 20 / len(masks)
    training, folds = training_set_of(problem, rows), folds_of(problem, rows, split)[0]
    risks = family.cross_predict(CrossValidation(training.sample, folds, 0), training.batch(candidates)).predictions
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "case.npz")
        np.savez(file, x=training.sample.x.T, y=training.sample.y, fold_of=folds.block_of[0], subsets=subsets)
        peer("speed", str(file))
        theirs = dict(np.load(file))
    times = [f"{seconds * 1e6:.0f} µs", f"{theirs['seconds'] * 1e6:,.0f} µs", f"{theirs['seconds'] / seconds:.0f}"]
    apart = np.abs(risks[..., 0] - theirs["risks"][:, folds.test_rows]).max()
    return f"""## One candidate

{len(masks)} sets of {tables.SPEED["size"]} columns on {len(frame)} synthetic rows with tied times, each fitted on
{split.folds} folds and scored by concordance. scikit-survival's `CoxPHSurvivalAnalysis` gets the same inputs,
folds and penalty.

{markdown(["leanfit", "scikit-survival", "Ratio"], [times])}

The held-out log cumulative hazards at the horizon differ by {apart:.0e} at most, and the folds'
concordances by {np.abs(scores.fold_loss.ravel() + theirs["scores"]).max():.0e}."""


if __name__ == "__main__":
    warnings.simplefilter("ignore", leanfit.PredictionWarning)
    if sys.argv[1:] == ["tuning"]:
        print(accuracy("tuning"))
    else:
        PAGE.write_text("\n\n".join(["# Times to an event", accuracy("held-out"), noise(), speed()]) + "\n", "utf-8")
        print(PAGE.read_text("utf-8"))
