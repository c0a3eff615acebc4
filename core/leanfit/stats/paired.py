"""Whether two procedures that were tested on the same folds differ, and the correction for testing many pairs."""

from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Floats
from leanfit.stats.metrics import Metric
from leanfit.tasks.held_out import HeldOutTargets


@dataclass(frozen=True, eq=False)
class FoldScores:
    """A metric over all folds, and each fold's part in it."""

    value: float
    folds: Floats
    """(repetitions, folds)"""


def fold_scores(metric: Metric, truth: HeldOutTargets, predictions: Floats) -> FoldScores:
    """A fold's part is its jackknife pseudo-value."""
    parts = metric.pseudo_values(truth, predictions[None]).reshape(truth.repetitions, -1)
    return FoldScores(float(metric.evaluate(truth, predictions[None])[0][0]), parts)


def paired_p(first: FoldScores, second: FoldScores) -> float:
    """Two-sided, by the corrected resampled t test of Nadeau and Bengio (2003)."""
    from scipy.special import stdtr  # slow to import, and only comparisons need it

    gap, differences = abs(first.value - second.value), first.folds - second.folds
    count, folds = differences.size, differences.shape[1]
    if folds < 2 or gap <= 1e-9 * abs(first.value):
        return 1.0
    # Folds share training rows, which adds n_test / n_train to the usual 1 / J.
    error = np.sqrt(differences.var(ddof=1) * (1 / count + 1 / (folds - 1)))
    # A few folds of counted mistakes can differ by the very same amount; all that is then known is their sign.
    if error <= 1e-9 * gap:
        return float(0.5 ** (folds - 1))
    return float(2 * stdtr(count - 1, -gap / error))


def holm(chances: Floats) -> Floats:
    """Holm's (1979) adjusted p-values: the chance of any false finding stays under the level that they are held to."""
    order = np.argsort(chances, kind="stable")
    adjusted = np.empty(len(chances))
    adjusted[order] = np.maximum.accumulate(chances[order] * np.arange(len(chances), 0, -1)).clip(max=1.0)
    return adjusted
