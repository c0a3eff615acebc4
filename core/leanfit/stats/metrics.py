"""Every metric, as terms that add over rows and a rule that turns their sums into a value.

One definition then serves a fold, a pooled repetition and a bootstrap resample, for many candidates at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.spec import registry
from leanfit.spec.job import SCORER, TaskName
from leanfit.stats.precision import precision_terms
from leanfit.tasks.base import Task
from leanfit.tasks.held_out import HeldOutTargets
from leanfit.tasks.prediction import decide

LEAST_PROBABILITY = 1e-15
STEADYING_ROWS = 2
"""Added to each class in balancing a choice, so that a class of one row does not make it alone."""


@dataclass(frozen=True)
class Metric:
    label: str
    """Its name in a sentence."""
    terms: Callable[[HeldOutTargets, Floats], Floats]
    """Predictions (candidates, slots, outputs) -> (terms, candidates, slots)."""
    combine: Callable[[HeldOutTargets, Floats], Floats]
    """Sums of terms (terms, ...) -> values (...)."""
    tasks: tuple[TaskName, ...]
    higher_is_better: bool = False
    bounds: tuple[float, float] = (0.0, 1.0)
    two_classes_only: bool = False
    needs_both_classes: bool = False
    """Whether it is undefined on a fold of one row."""
    rebalance: float = 0.0
    """How far a job with this metric leans its decisions towards rare classes; see `Problem.rebalance`."""
    smooth: bool = False
    """Whether its first term is a smooth loss of its own, other than the squared error."""
    is_share: bool = False
    """Whether it is shown as a percentage."""
    in_target_units: bool = False
    divides_by_target: bool = False
    ranks_times: bool = False
    """Whether it compares pairs of rows by their times, and not by their classes."""

    def serves(self, task: Task) -> bool:
        return task.name in self.tasks and (task.outputs == 2 or not self.two_classes_only)

    def is_defined_for(self, y: Floats) -> bool:
        return not self.divides_by_target or bool(y.all())

    @property
    def sign(self) -> float:
        """A value times this is a *loss*, for which lower is better; a loss times this is a value."""
        return -1.0 if self.higher_is_better else 1.0

    def evaluate(self, truth: HeldOutTargets, predictions: Floats) -> tuple[Floats, Floats]:
        """The mean of the pooled repetitions (candidates,), and the value in each fold (candidates, folds)."""
        by_fold = self._sums_by_fold(truth, predictions)
        pooled = by_fold.reshape(*by_fold.shape[:2], truth.repetitions, -1).sum(axis=3)
        return self.combine(truth, pooled).sum(axis=1) / truth.repetitions, self.combine(truth, by_fold)

    def losses(self, truth: HeldOutTargets, predictions: Floats) -> Floats:
        """(candidates,): infinite where a fit failed."""
        values = self.evaluate(truth, np.nan_to_num(predictions))[0]
        return np.where(np.isfinite(predictions).all(axis=(1, 2)), self.sign * values, np.inf)

    @property
    def balances_classes(self) -> bool:
        """Whether it gives a rare class its full say."""
        return bool(self.needs_both_classes or self.rebalance) and not (self.smooth or self.ranks_times)

    @property
    def counts_by_class(self) -> bool:
        """If so, its value in a small fold, which may lack a class, says little about its pooled value."""
        return self.terms is _confusion

    @property
    def judges_decisions(self) -> bool:
        """Whether it counts predicted classes, and not probabilities."""
        return self.terms in (_confusion, _MISTAKES)

    def pseudo_values(self, truth: HeldOutTargets, predictions: Floats) -> Floats:
        """(candidates, folds): each fold's part in the value of its repetition, by the jackknife.

        For a mean over equal folds that is the fold's own value. Unlike that, it also exists for F1 or R² on one row.
        """
        sums = self._sums_by_fold(truth, predictions)
        sums = sums.reshape(*sums.shape[:2], truth.repetitions, -1)
        total, folds = sums.sum(axis=3, keepdims=True), sums.shape[3]
        parts: Floats = folds * self.combine(truth, total) - (folds - 1) * self.combine(truth, total - sums)
        return parts.reshape(len(predictions), -1)

    def on_draws(self, truth: HeldOutTargets, predictions: Floats, of_slot: Ints, draws: Floats) -> Floats | None:
        """Its value on the first resamples of the blocks, if it has no terms from which that follows."""
        return None

    def _sums_by_fold(self, truth: HeldOutTargets, predictions: Floats) -> Floats:
        terms, starts = self.terms(truth, predictions), truth.starts[:-1]
        return np.ascontiguousarray(terms) if len(starts) == len(truth.y) else np.add.reduceat(terms, starts, axis=2)


def mean_of(losses: Callable[[HeldOutTargets, Floats], Floats]) -> Callable[[HeldOutTargets, Floats], Floats]:
    def terms(truth: HeldOutTargets, predictions: Floats) -> Floats:
        both = np.empty((2, *predictions.shape[:2]))
        np.multiply(losses(truth, predictions), truth.weights, out=both[0])
        both[1] = truth.weights
        return both

    return terms


def squared_errors(truth: HeldOutTargets, predictions: Floats) -> Floats:
    return truth.task.squared_errors(truth, predictions)


def _absolute_errors(truth: HeldOutTargets, predictions: Floats) -> Floats:
    return np.abs(predictions[..., 0] - truth.y)


def _relative_errors(truth: HeldOutTargets, predictions: Floats) -> Floats:
    return _absolute_errors(truth, predictions) / np.abs(truth.y)


def _mistakes(truth: HeldOutTargets, predictions: Floats) -> Floats:
    mistakes: Floats = (decide(predictions, truth.class_weights) != truth.y).astype(np.float64)
    return mistakes


def _surprises(truth: HeldOutTargets, predictions: Floats) -> Floats:
    given = predictions[:, np.arange(len(truth.y)), truth.y.astype(np.int64)]
    return -np.log(np.maximum(given, LEAST_PROBABILITY))


def _confusion(truth: HeldOutTargets, predictions: Floats) -> Floats:
    """For each class, the rows that are it; then those called it; then those that are both."""
    called = decide(predictions, truth.class_weights) == np.arange(truth.task.classes)[:, None, None]
    actual = np.broadcast_to(truth.actual[:, None], called.shape)
    terms: Floats = np.concatenate([actual, called, actual & called]) * truth.weights
    return terms


def _share(part: Floats, whole: Floats) -> Floats:
    """part / whole, or 0 where the whole is 0."""
    return part / np.where(whole > 0, whole, np.inf)


def _total(values: Floats) -> Floats:
    """The sum over the first axis, in one order whatever the shape, so that batching changes no bit."""
    total: Floats = sum(values[1:], values[0])
    return total


def mean(_: HeldOutTargets, sums: Floats) -> Floats:
    return _share(sums[0], sums[1])


def _recall(sums: Floats, of: int) -> Floats:
    actual, _, both = np.split(sums, 3)
    return _share(both[of], actual[of])


def _predictive_value(sums: Floats, of: int) -> Floats:
    _, called, both = np.split(sums, 3)
    return _share(both[of], called[of])


def _balanced_accuracy(_: HeldOutTargets, sums: Floats) -> Floats:
    actual, _called, both = np.split(sums, 3)
    return _share(_total(_share(both, actual)), (actual > 0).sum(axis=0))


def _f1(truth: HeldOutTargets, sums: Floats) -> Floats:
    actual, called, both = np.split(sums, 3)
    each = _share(2 * both, actual + called)
    if truth.task.classes == 2:
        positive: Floats = each[truth.task.positive]
        return positive
    return _share(_total(each), (actual + called > 0).sum(axis=0))


def _mcc(_: HeldOutTargets, sums: Floats) -> Floats:
    actual, called, both = np.split(sums, 3)
    rows = _total(actual)
    spreads = _total(actual * (rows - actual)) * _total(called * (_total(called) - called))
    return _share(_total(both) * rows - _total(actual * called), np.sqrt(np.maximum(spreads, 0.0)))


def _tpr_fpr(truth: HeldOutTargets, sums: Floats) -> Floats:
    """Half a false positive is added: the ratio stays finite, and finding no positive still scores 0."""
    actual, called, both = np.split(sums, 3)
    false_rate = (called[truth.task.positive] - both[truth.task.positive] + 0.5) / (actual[1 - truth.task.positive] + 1)
    ratio: Floats = _recall(sums, truth.task.positive) / false_rate
    return ratio


def _placements(truth: HeldOutTargets, predictions: Floats) -> Floats:
    """One-against-rest AUC in each fold that holds both sides, spread over the rows as in DeLong et al. (1988)."""
    sides = [truth.task.positive] if truth.task.classes == 2 else range(truth.task.classes)
    each = [_class_placements(truth, predictions[..., side], truth.actual[side]) for side in sides]
    return np.stack(each, axis=1).reshape(-1, *predictions.shape[:2])


def _class_placements(truth: HeldOutTargets, scores: Floats, member: Bools) -> Floats:
    weights = np.stack([member, ~member]) * truth.weights
    totals = np.add.reduceat(weights, truth.starts[:-1], axis=1)
    mixed = (totals > 0).all(axis=0)
    shares = _share(weights, (totals * mixed)[:, truth.fold])
    order = np.lexsort((scores, np.broadcast_to(truth.fold, scores.shape)))
    ordered = np.take_along_axis(scores, order, axis=1)
    first = np.ones(scores.shape, bool)
    first[:, 1:] = (ordered[:, 1:] != ordered[:, :-1]) | (truth.fold[1:] != truth.fold[:-1])
    # The share of each side that scores lower in the same fold, ties counting half.
    through = np.cumsum(shares[:, order], axis=2)
    before = np.maximum.accumulate(np.where(first, through - shares[:, order], 0.0), axis=2)
    after = np.minimum.accumulate(np.where(np.roll(first, -1, axis=1), through, np.inf)[..., ::-1], axis=2)
    lower = (before + after[..., ::-1]) / 2 - (np.cumsum(mixed) - mixed)[truth.fold]
    placement = np.empty(scores.shape)
    np.put_along_axis(placement, order, np.where(member[order], lower[1], 1 - lower[0]), axis=1)
    area = np.add.reduceat(placement * shares[0], truth.starts[:-1], axis=1)[:, truth.fold]
    spread = np.broadcast_to(shares[:, None], (2, *scores.shape))
    return np.concatenate([spread * (2 * placement - area), spread])


def _roc_auc(_: HeldOutTargets, sums: Floats) -> Floats:
    members, others, member_weight, other_weight = np.split(sums, 4)
    defined = (member_weight > 0) & (other_weight > 0)
    areas = (_share(members, member_weight) + _share(others, other_weight)) / 2
    return 0.5 + _share(_total((areas - 0.5) * defined), defined.sum(axis=0))


_SQUARES, _MISTAKES = mean_of(squared_errors), mean_of(_mistakes)
_UNBOUNDED = (0.0, np.inf)
_for_quantities = partial(Metric, tasks=("regression",), bounds=_UNBOUNDED)
_for_classes = partial(Metric, tasks=("classification",))
_class_score = partial(_for_classes, higher_is_better=True)
_rate = partial(_class_score, two_classes_only=True, is_share=True)

# fmt: off
RMSE = _for_quantities("typical error (RMSE)", _SQUARES, lambda truth, sums: np.sqrt(mean(truth, sums)),
                       in_target_units=True)
MSE = _for_quantities("mean squared error", _SQUARES, mean)
NMSE = _for_quantities("squared error over the variance (NMSE)", _SQUARES,
                       lambda truth, sums: mean(truth, sums) / truth.variance)
MAE = _for_quantities("average error (MAE)", mean_of(_absolute_errors), mean, smooth=True, in_target_units=True)
MAPE = _for_quantities("average relative error (MAPE)", mean_of(_relative_errors), mean, smooth=True, is_share=True,
                       divides_by_target=True)
R2 = _for_quantities("share of the variation explained (R²)", _SQUARES,
                     lambda truth, sums: 1 - mean(truth, sums) / truth.variance,
                     higher_is_better=True, bounds=(-np.inf, 1))
ACCURACY = _class_score("accuracy", _MISTAKES, lambda truth, sums: 1 - mean(truth, sums), is_share=True)
ERROR = _for_classes("error rate", _MISTAKES, mean, is_share=True)
BALANCED_ACCURACY = _class_score("balanced accuracy", _confusion, _balanced_accuracy, rebalance=1.0, is_share=True)
F1 = _class_score("F1 score", _confusion, _f1, rebalance=0.5)
MCC = _class_score("Matthews correlation", _confusion, _mcc, bounds=(-1.0, 1.0), rebalance=0.5)
ROC_AUC = _class_score("area under the ROC curve", _placements, _roc_auc, needs_both_classes=True)
AVERAGE_PRECISION = _class_score("average precision", precision_terms, mean, two_classes_only=True,
                                 needs_both_classes=True)
LOG_LOSS = _for_classes("log loss", mean_of(_surprises), mean, bounds=_UNBOUNDED, smooth=True)
BRIER = _for_classes("Brier score", _SQUARES, mean, bounds=(0.0, 2.0), tasks=("classification", "survival"))
TPR_FPR = _class_score("ratio of true to false positive rates", _confusion, _tpr_fpr, bounds=_UNBOUNDED,
                       two_classes_only=True, needs_both_classes=True)
# These are not in the registry, so no job can optimise them: guessing one class would be their optimum.
_RATES = {
    "sensitivity": _rate("sensitivity", _confusion, lambda truth, sums: _recall(sums, truth.task.positive)),
    "specificity": _rate("specificity", _confusion, lambda truth, sums: _recall(sums, 1 - truth.task.positive)),
    "ppv": _rate("positive predictive value", _confusion,
                 lambda truth, sums: _predictive_value(sums, truth.task.positive)),
    "npv": _rate("negative predictive value", _confusion,
                 lambda truth, sums: _predictive_value(sums, 1 - truth.task.positive)),
}
REPORTED = (
    "rmse", "mse", "nmse", "mae", "mape", "r2", "accuracy", "error", "balanced_accuracy", "concordance", "deviance",
    "f1", "mcc", "roc_auc", "average_precision", "log_loss", "brier", "tpr_fpr", "sensitivity", "specificity",
)
"""What a result shows where it applies, in this order, besides the job's own metric."""
# fmt: on


class _Metrics:
    def __getitem__(self, name: str) -> Metric:
        if name.startswith(SCORER):
            from leanfit.stats.scorers import scorer_named  # scikit-learn is slow to import

            return scorer_named(name)
        return _RATES.get(name) or registry.METRICS.load(name, Metric)


METRICS = _Metrics()


def predictive_values(truth: HeldOutTargets, predictions: Floats) -> list[str]:
    """The names of those that exist: a class that no row is called has none."""
    called = decide(predictions, truth.class_weights) == truth.task.positive
    return [name for name, rows in (("ppv", called), ("npv", ~called)) if rows.any()]


def any_fold_mixed(y: Floats, starts: Ints) -> bool:
    """Whether some fold holds two classes, given each slot's class and each fold's first slot."""
    return bool((np.maximum.reduceat(y, starts[:-1]) > np.minimum.reduceat(y, starts[:-1])).any())


def choice_losses(metric: Metric, truth: HeldOutTargets, predictions: Floats) -> Floats:
    """(candidates, slots): a smooth loss that adds over rows, by which to choose among models for this metric.

    Counts of mistakes are too coarse to choose on, so most metrics for classes are served by the Brier score. A
    metric that gives a rare class its full say gets the Brier score of a world in which all classes are as common.
    """
    if metric.balances_classes:
        y = truth.y.astype(np.int64)
        rarity = 1 / (np.bincount(y, truth.weights, truth.task.classes) / truth.repetitions + STEADYING_ROWS)
        balanced = predictions * rarity
        balanced /= balanced.sum(axis=-1, keepdims=True)
        return squared_errors(truth, balanced) * truth.weights * rarity[y]
    losses: Floats = (metric if metric.smooth else METRICS[truth.task.smooth_metric]).terms(truth, predictions)[0]
    return losses
