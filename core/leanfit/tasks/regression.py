"""The target is a quantity."""

from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.correlation import SAME_ORDER, correlation, normal_scores, ranks, unit_deviations
from leanfit.result import Label, Result
from leanfit.spec.job import JobSpec
from leanfit.spec.messages import Message, Remedy
from leanfit.table import Column
from leanfit.tasks.base import Target, Task
from leanfit.tasks.calibration import TargetCoding
from leanfit.tasks.censoring import check_censoring
from leanfit.tasks.held_out import Forecasts, HeldOut, HeldOutTargets
from leanfit.tasks.intervals import Interval, learn_interval
from leanfit.tasks.prediction import Quantities

FEW_ROWS = 5


class Regression(Task):
    name, column_kind = "regression", "number"
    has_units = True
    linear_family, nonlinear_family = "ridge", "network"
    usual_metric, error_metric, squared_metric = "rmse", "mse", "mse"
    column_price = 0.16  # twice the columns must cut the loss by 10.5%
    tested_loss = "its squared errors"
    without_interval = "Predictions come without an interval: {}."
    tails, bootstrap, link, view = "followed", "logarithmic", "identity", "quantity"

    def __str__(self) -> str:
        return self.name

    def ideal(self, y: Floats) -> Floats:
        return y[:, None]

    def strata(self, y: Floats) -> Ints:
        return np.zeros(len(y), np.int64)

    def contrasts(self, y: Floats) -> Floats:
        return normal_scores(np.unique(y, return_inverse=True)[1])[None]

    def copy_marks(self, y: Floats) -> Floats:
        return y

    def may_disguise(self, x: Floats, order: Ints, pairs: Ints) -> Bools:
        # Rows from the upper half by the target are nearly all higher, or nearly all lower, in such a column.
        low, high = x[:, order[pairs]], x[:, order[pairs + len(order) // 2]]
        rises, falls = (high > low).sum(axis=1), (high < low).sum(axis=1)
        return np.asarray(np.minimum(rises, falls) <= 0.05 * np.maximum(rises, falls))

    def is_disguise(self, values: Floats, y: Floats) -> bool:
        by_rank = abs(correlation(ranks(values), ranks(y)))
        return by_rank >= SAME_ORDER or (by_rank >= 0.98 and abs(correlation(values, y)) >= 0.998)

    def check_columns(self, target: Target, columns: Sequence[Column], dropped: Set[str], spec: JobSpec) -> list[str]:
        return check_censoring(target, columns, dropped, spec)

    def notes(self, target: Target, rows: Ints, log: bool) -> list[str]:
        deviations = unit_deviations(np.log(target.y) if log else target.y)
        worst = np.argsort(-np.abs(deviations), kind="stable")[: min(FEW_ROWS, round(len(rows) / 25))]
        shares = np.cumsum(deviations[worst] ** 2) / (deviations @ deviations)
        if not len(worst) or shares[-1] <= 0.5:
            return []
        # Those far smaller than the worst add little, and are ordinary rows.
        count = max(np.argmax(shares > 0.5) + 1, np.sum(np.abs(deviations[worst]) > np.abs(deviations[worst[0]]) / 2))
        named = ", ".join(map(str, np.sort(rows[worst[:count]])))
        who = f"Row {named} holds" if count == 1 else f"Rows {named} hold"
        can_log = not log and target.y.min() > 0 and deviations[worst[0]] > 0
        remedy = Remedy("transform", "log") if can_log else Remedy("metric", "mae")
        return [
            Message(
                f"{who} {shares[count - 1]:.0%} of the target's variance, and will sway the errors. ",
                "Check for a mistake, or try ",
                remedy,
                ".",
            )
        ]

    def squared_errors(self, truth: HeldOutTargets, outputs: Floats) -> Floats:
        return (outputs[..., 0] - truth.y) ** 2

    def learn_coding(self, y: Floats, log: bool) -> TargetCoding:
        values = np.log(y) if log else y
        return TargetCoding(float(values.mean()), float(values.std()) or 1.0, log, 0.0 if y.min() >= 0 else -np.inf)

    def needs_calibration(self, coding: TargetCoding, calibrated: bool) -> bool:
        return coding.log

    def calibrate(self, coding: TargetCoding, truth: HeldOutTargets, outputs: Floats) -> tuple[TargetCoding, None]:
        """exp(mean of logs) is below the mean, so it is scaled until the held-out totals agree."""
        shortfall = np.log(truth.weights @ truth.y / (truth.weights @ outputs[:, 0])) if coding.log else 0.0
        return replace(coding, mean=coding.mean + float(shortfall)), None

    def learn_interval(self, held_out: HeldOut, log: bool, units: Ints, times: Ints | None) -> Interval | None:
        return learn_interval(held_out, log, units, times)

    def prediction(self, outputs: Floats, class_weights: Floats | None) -> Quantities:
        return Quantities(outputs)

    def spelt(self, y: Floats | Ints, labels: Sequence[Label]) -> Floats | Ints:
        return y

    def output_names(self, target: str, labels: Sequence[Label]) -> list[str]:
        return [target]

    def forecasts(self, truth: HeldOutTargets, outputs: Floats) -> Forecasts:
        return Forecasts(outputs[:, 0], truth.y, truth.weights, chances=False)

    def sentence(self, result: Result) -> str:
        scale = ", on a log scale" if result.on_log_scale else ""
        treated = f'"{result.target}" is treated as a quantity (regression{scale}), from {result.rows:,} rows. '
        return Message(treated, "If its values are labels, use ", Remedy("task", "classification"), ".")

    def guessing(self, metric: str) -> str:
        return "Always guessing the average"
