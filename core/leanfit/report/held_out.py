"""Figures of the predictions for rows that the search had not seen."""

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.report.axes import axis, share_axis
from leanfit.report.calibration import calibration_plot
from leanfit.report.figures import CLASS_TONES, Confusion, Figure, Plot, Series
from leanfit.report.labels import to_within
from leanfit.report.risks import risk_figures
from leanfit.study.finished import FinishedJob
from leanfit.tasks.held_out import HeldOut, HeldOutTargets

MOST_POINTS = 800
MOST_CORNERS = 200
MOST_CONFUSED = 12
MOST_BINS = 10
ROWS_A_BIN = 10


def held_out_figures(finished: FinishedJob) -> list[Figure]:
    held_out = finished.held_out
    return FIGURES[held_out.truth.task.view](finished, held_out) if held_out else []


def shown_classes(finished: FinishedJob) -> Ints:
    """The codes of the classes that get a curve: the positive one of two, or else the commonest."""
    task = finished.model.task
    return np.array([task.positive]) if task.outputs == 2 else _commonest(finished, len(CLASS_TONES))


def classes_left_out(finished: FinishedJob) -> str:
    count = len(finished.result.classes)
    return f"The {len(CLASS_TONES)} commonest of the {count} classes are drawn." if count > len(CLASS_TONES) else ""


def _commonest(finished: FinishedJob, most: int) -> Ints:
    sizes = np.bincount(finished.dataset.problem.y.astype(np.int64))
    return np.sort(np.argsort(-sizes, kind="stable")[:most])


def _scatters(finished: FinishedJob, held_out: HeldOut) -> list[Figure]:
    first, target = held_out.truth.repetition == 0, finished.result.target
    rows = finished.dataset.rows[held_out.rows[first]]
    actual, predicted = held_out.truth.y[first], held_out.predictions[first, 0]
    worst = ", ".join(str(row) for row in rows[np.argsort(-np.abs(actual - predicted), kind="stable")[:3]])
    sample = f" A random {MOST_POINTS} of {len(rows):,} rows are drawn." if len(rows) > MOST_POINTS else ""
    drawn = np.random.default_rng(0).permutation(len(rows))[:MOST_POINTS]
    rows, actual, predicted = rows[drawn], actual[drawn], predicted[drawn]
    error = float(np.median(np.abs(actual - predicted)))
    tips = [
        f"Row {row}: actual {to_within(real, error)}, predicted {to_within(guess, error)}"
        for row, real, guess in zip(rows, actual, predicted, strict=True)
    ]
    both = [*actual, *predicted]
    across, guesses = axis(f"Actual {target}", both), axis(f"Predicted {target}", predicted)
    diagonal = [across.low, across.high]
    return [
        Plot(
            "Predicted against actual",
            across,
            axis(f"Predicted {target}", both),
            [Series("line", diagonal, diagonal, "guide"), Series("cloud", actual, predicted, tips=tips)],
            f"Perfect predictions would lie on the dashed line.{sample}",
        ),
        Plot(
            "Residuals",
            guesses,
            axis("Actual less predicted", [0, *(actual - predicted)]),
            [
                Series("line", [guesses.low, guesses.high], [0, 0], "guide"),
                Series("cloud", predicted, actual - predicted, tips=tips),
            ],
            f"A curve or a funnel is a pattern that the model misses. The largest misses are in rows {worst}.",
        ),
    ]


def _decisions(finished: FinishedJob, held_out: HeldOut) -> list[Figure]:
    return [_confusion(finished, held_out), _roc(finished, held_out), _calibration(finished, held_out)]


def _confusion(finished: FinishedJob, held_out: HeldOut) -> Confusion:
    truth, shown = held_out.truth, _commonest(finished, MOST_CONFUSED)
    labels = [str(finished.result.classes[code]) for code in shown]
    place = np.full(truth.task.outputs, len(shown))
    place[shown] = np.arange(len(shown))
    labels += ["All others"] * (truth.task.outputs > len(shown))
    counts = np.zeros((len(labels), len(labels)), np.int64)
    np.add.at(counts, (place[truth.y.astype(np.int64)], place[np.asarray(held_out.prediction.point, np.int64)]), 1)
    caption = "Rows, and their share of the actual class. The diagonal is right."
    if truth.repetitions > 1:
        caption += f" Each row counts once in each of {truth.repetitions} repetitions."
    return Confusion("Confusion matrix", labels, counts.tolist(), caption)


def _roc(finished: FinishedJob, held_out: HeldOut) -> Plot:
    truth = held_out.truth
    series = [Series("line", [0, 1], [0, 1], "guide", "Guessing")]
    for code, tone in zip(shown_classes(finished), CLASS_TONES, strict=False):
        if 0 < truth.actual[code].sum() < len(truth.y):
            false, true = _mean_roc_curve(truth, truth.actual[code], held_out.predictions[:, code])
            series.append(Series("line", false, true, tone, str(finished.result.classes[code])))
    return Plot(
        "ROC curve",
        share_axis("False alarms among the other rows"),
        share_axis("Rows of the class found"),
        series,
        "What each threshold on the probability would give, as a mean over the folds. Nearer the top left is better. "
        + classes_left_out(finished),
    )


def _mean_roc_curve(truth: HeldOutTargets, member: Bools, scores: Floats) -> tuple[Floats, Floats]:
    """The mean curve of the folds that hold both sides, whose area is `roc_auc`; if none does, that of all rows."""
    folds = [own for own in map(slice, truth.starts, truth.starts[1:]) if 0 < member[own].mean() < 1]
    curves = [roc_curve(member[own], scores[own], truth.weights[own]) for own in folds or [slice(None)]]
    false = np.linspace(0, 1, MOST_CORNERS + 1)
    true = np.mean([np.interp(false, *curve) for curve in curves], axis=0)
    return np.append(0.0, false), np.append(0.0, true)


def roc_curve(member: Bools, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The false and true positive rates as the threshold falls, at no more points than can be seen."""
    level = np.unique(-scores, return_inverse=True)[1]
    false, true = (np.append(0.0, np.bincount(level, weights * side).cumsum()) for side in (~member, member))
    false, true = false / false[-1], true / true[-1]
    step = np.floor((false + true) * MOST_CORNERS / 2)
    # Both ends of every stretch are kept, so that a long run of ties stays straight.
    kept = (np.diff(step, prepend=-1) > 0) | (np.diff(step, append=np.inf) > 0)
    return false[kept], true[kept]


def _calibration(finished: FinishedJob, held_out: HeldOut) -> Plot:
    truth, predictions = held_out.truth, held_out.predictions
    if truth.task.outputs == 2:
        given, happened = predictions[:, truth.task.positive], truth.actual[truth.task.positive]
        titles = f"Probability given to {finished.result.positive}", f"Share that were {finished.result.positive}"
    else:
        given, happened = predictions.max(axis=1), predictions.argmax(axis=1) == truth.y
        titles = "Probability given to the likeliest class", "Share that were right"
    bins = int(np.clip(len(given) / truth.repetitions // ROWS_A_BIN, 2, MOST_BINS))
    said, seen = calibration_curve(happened, given, truth.weights, bins)
    caption = "Rows in groups of like probability. On the dashed line, the probabilities can be taken at their word."
    return calibration_plot(titles, said.tolist(), seen.tolist(), caption)


def calibration_curve(happened: Bools, given: Floats, weights: Floats, bins: int) -> tuple[Floats, Floats]:
    """The mean probability and the share that happened, in bins of about equally many rows."""
    edges = np.quantile(given, np.arange(1, bins) / bins)
    place = np.unique(np.searchsorted(edges, given), return_inverse=True)[1]
    total = np.bincount(place, weights)
    return np.bincount(place, weights * given) / total, np.bincount(place, weights * happened) / total


FIGURES = {"quantity": _scatters, "probabilities": _decisions, "risk": risk_figures}
