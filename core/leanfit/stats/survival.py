"""Metrics of risks against censored times: Harrell's concordance, and the deviance of Cox's partial likelihood."""

import numpy as np

from leanfit.arrays import Floats
from leanfit.stats.metrics import Metric, mean, mean_of
from leanfit.tasks.held_out import HeldOutTargets
from leanfit.tasks.survival import surprises


def _pairs(truth: HeldOutTargets, risks: Floats) -> Floats:
    """Each row's lead over chance in the comparable pairs of its fold, and the weight of those pairs.

    A pair has two rows, so a row's departure from its fold's concordance counts twice, as for any U-statistic.
    """
    from leanfit.stats.pairs import count_pairs  # every job loads this module, and few need the kernel

    leads, pairs = count_pairs(truth.y, truth.weights, truth.starts, risks[..., 0])
    in_fold = np.add.reduceat(pairs, truth.starts[:-1], axis=1)
    usual = np.add.reduceat(leads, truth.starts[:-1], axis=1) / np.where(in_fold > 0, in_fold, np.inf)
    return np.stack([2 * leads - usual[:, truth.fold] * pairs, pairs])


def _deviances(truth: HeldOutTargets, risks: Floats) -> Floats:
    """(candidates, slots): their mean is minus the log partial likelihood, as a share of that of equal risks."""
    losses = surprises(truth, np.vstack([np.zeros(len(truth.y)), risks[..., 0]]))
    usual = np.average(losses[0], weights=truth.weights)
    shares: Floats = 1 + (losses[1:] - losses[0]) / (usual if usual > 1e-9 else np.inf)
    return shares


CONCORDANCE = Metric(
    "concordance",
    _pairs,
    lambda truth, sums: 0.5 + mean(truth, sums),
    ("survival",),
    higher_is_better=True,
    needs_both_classes=True,
    ranks_times=True,
)
DEVIANCE = Metric("relative deviance", mean_of(_deviances), mean, ("survival",), bounds=(0.0, np.inf), smooth=True)
