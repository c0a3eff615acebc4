"""The target is one of a few classes."""

from collections.abc import Callable, Sequence

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.errors import first_few, listing
from leanfit.result import Label, Result
from leanfit.tasks.base import Target, Task
from leanfit.tasks.calibration import Calibration, TargetCoding, learn_calibration
from leanfit.tasks.held_out import Forecasts, HeldOutTargets
from leanfit.tasks.prediction import Labels, Probabilities

RARE = 5
DOMINANT = 2 / 3
"""A class with more than this share of the rows makes the others rare."""
MOST_CONTRASTS = 4


class Classification(Task):
    name, column_kind = "classification", "category"
    linear_family, nonlinear_family = "logistic", "svm"
    usual_metric, error_metric, squared_metric = "accuracy", "error", "brier"
    ranking_metrics = ("roc_auc",)  # with a rare class, the Brier score is slow to show signal
    column_price = 0.06  # twice the columns must cut the loss by 4.1%
    least_reach = 24  # a class says little, so many weak columns can show a gain where a few show none
    hedge = 0.05  # no class is ever ruled out
    tested_loss = "the probabilities that it gives"
    tails, bootstrap, link, view = "logarithms", "percentile", "softmax", "probabilities"
    ratio_of = "odds"
    filters = ("variance", "chi2")

    def __str__(self) -> str:
        return f"{self.classes} classes"

    def ideal(self, y: Floats) -> Bools:
        return np.asarray(y[:, None] == np.arange(self.classes))

    def strata(self, y: Floats) -> Ints:
        return y.astype(np.int64)

    def contrasts(self, y: Floats) -> Floats:
        commonest = np.argsort(-np.bincount(self.strata(y)), kind="stable")
        return np.asarray(y == commonest[: min(len(commonest) - 1, MOST_CONTRASTS), None], np.float64)

    def copy_marks(self, y: Floats) -> Floats:
        return np.arange(len(y), dtype=np.float64)  # replicates, too, share their class

    def may_disguise(self, x: Floats, order: Ints, pairs: Ints) -> Bools:
        # Rows next to each other in that order are of one class, bar a few, and equal in such a column.
        differ = np.abs(x[:, order[2 * pairs]] - x[:, order[2 * pairs + 1]]) > 0
        return np.asarray(differ.sum(axis=1) < self.classes)

    def is_disguise(self, values: Floats, y: Floats) -> bool:
        distinct, codes = np.unique(values, return_inverse=True)
        return len(np.unique(codes + len(distinct) * y)) == len(distinct) == len(np.unique(y)) > 1

    def notes(self, target: Target, rows: Ints, log: bool) -> list[str]:
        counts = np.bincount(target.y.astype(np.int64))
        rare = [
            f'"{label}" ({count} row{"s" * (count > 1)})'
            for label, count in zip(target.classes, counts.tolist(), strict=True)
            if count < RARE
        ]
        return [f"Too rare to learn or to test well: class {first_few(rare[:10], len(rare))}."] if rare else []

    def is_lopsided(self, y: Floats, weights: Floats) -> bool:
        return bool(np.bincount(self.strata(y), weights).max() > DOMINANT * weights.sum())

    def default_metric(self, y: Floats, weights: Floats, can_rank: Callable[[], bool]) -> str:
        """Where one class outweighs the others, even a good model's accuracy is close to guessing's."""
        if not self.is_lopsided(y, weights):
            return self.usual_metric
        return "roc_auc" if can_rank() else "brier"

    def squared_errors(self, truth: HeldOutTargets, outputs: Floats) -> Floats:
        """The Brier score, halved for two classes."""
        squares: Floats = ((outputs - truth.actual.T) ** 2).sum(axis=-1)
        return squares / 2 if self.classes == 2 else squares

    def needs_calibration(self, coding: TargetCoding, calibrated: bool) -> bool:
        return not calibrated

    def calibrate(
        self, coding: TargetCoding, truth: HeldOutTargets, outputs: Floats
    ) -> tuple[TargetCoding, Calibration]:
        return coding, learn_calibration(outputs, truth.y, truth.weights / truth.repetitions)

    def admissible(self, outputs: Floats) -> Floats:
        floored = np.maximum(outputs, 0.01)
        return np.asarray(floored / floored.sum(axis=1, keepdims=True))

    def prediction(self, outputs: Floats, class_weights: Floats | None) -> Probabilities:
        return Probabilities(outputs, class_weights)

    def spelt(self, y: Floats | Ints, labels: Sequence[Label]) -> Labels:
        return Labels(labels, y.astype(np.int64))

    def output_names(self, target: str, labels: Sequence[Label]) -> list[str]:
        return [str(label) for label in labels]

    def forecasts(self, truth: HeldOutTargets, outputs: Floats) -> Forecasts | None:
        if self.classes != 2:
            return None
        return Forecasts(outputs[:, self.positive], 1.0 * truth.actual[self.positive], truth.weights, chances=True)

    def outcomes(self, y: Floats, labels: Sequence[Label]) -> Labels:
        return self.spelt(y, labels)

    def log_ratios(self, scores: Floats) -> Floats | None:
        return scores[:, self.positive] - scores[:, 1 - self.positive] if self.classes == 2 else None

    def sentence(self, result: Result) -> str:
        positive = "" if result.positive is None else f' "{result.positive}" counts as positive.'
        treated = f'"{result.target}" is treated as {self} (classification), from {result.rows:,} rows'
        return f"{treated}: {listing(result.classes, 6)}.{positive}"

    def guessing(self, metric: str) -> str:
        if metric in ("accuracy", "error"):
            return "Always guessing the commonest class of the training rows"
        return "Guessing from the classes' shares alone"
