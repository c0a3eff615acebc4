"""Metrics of risks against censored times: Harrell's concordance, and the deviance of Cox's partial likelihood."""

import numpy as np

from leanfit.arrays import Floats
from leanfit.stats.metrics import Metric, mean, mean_of
from leanfit.tasks.follow_up import SPAN, FollowUp
from leanfit.tasks.held_out import HeldOutTargets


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
    """(candidates, slots): their mean is minus the log partial likelihood, as a share of that of equal risks.

    The folds of a repetition are pooled, so that even a fold of one row has others at risk.
    """
    shares = np.ones(risks.shape[:2])
    for repetition in range(truth.repetitions):
        own = truth.repetition == repetition
        follow_up = FollowUp.of(truth.y[own], truth.weights[own])
        losses = _surprises(follow_up, np.vstack([np.zeros(len(follow_up.y)), risks[:, own, 0]]))
        if (usual := np.average(losses[0], weights=follow_up.weights)) > 1e-9:
            shares[:, own] += (losses[1:] - losses[0]) / usual
    return shares


def _surprises(follow_up: FollowUp, risks: Floats) -> Floats:
    """Minus each row's log likelihood, under the baseline hazard that suits these risks best (Breslow 1974)."""
    risks = np.maximum(risks - risks.max(axis=1, keepdims=True), -SPAN)
    hazards, latest_first = np.exp(risks), np.argsort(-follow_up.place, kind="stable")
    followed = np.cumsum(np.bincount(follow_up.place)[::-1])[::-1]
    jumps = follow_up.events / np.cumsum((hazards * follow_up.weights)[:, latest_first], axis=1)[:, followed - 1]
    losses: Floats = np.cumsum(jumps, axis=1)[:, follow_up.place] * hazards
    events = follow_up.y > 0
    losses[:, events] -= 1 + risks[:, events] + np.log(jumps[:, follow_up.place[events]])
    return losses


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
