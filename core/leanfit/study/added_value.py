"""Whether the other chosen columns add anything to those of `keep`, which are tested alone on the same folds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.evaluation.requests import Candidates
from leanfit.models.family import load_family
from leanfit.result import AddedValue, Estimate, Verdict
from leanfit.search.base import Proposal
from leanfit.search.steps import Steps, TimeUp, side_by_side
from leanfit.stats.estimates import Blocks
from leanfit.stats.metrics import METRICS, Metric, choice_losses
from leanfit.stats.verdict import ROUNDING, loses_less
from leanfit.study.assessment import Assessment, predict_folds
from leanfit.study.plan import Plan
from leanfit.study.searches import Finalist, Repeats

METHOD = "paired bootstrap of the held-out predictions"


def with_kept_alone(plan: Plan, assessment: Assessment, searches: Sequence[Repeats]) -> Steps[Assessment]:
    """With the best of several models of the kept columns, so that a better kind of model is no column's merit.

    They are any that the searches proposed, a linear and a flexible one, and the chosen one without its other columns.
    """
    keep, (whole, *folds) = plan.dataset.keep, searches
    if not keep.any() or keep.all():
        return assessment
    keys = [key for key in whole.finalists if all(key in fold.finalists for fold in folds)]
    chosen = next(key for key in keys if whole.finalists[key] is assessment.shipped.finalist)
    procedures = [
        [fold.finalists[key] for fold in folds]
        for key in keys
        if all(np.array_equal(_needed(fold.finalists[key]), keep) for fold in folds)
    ]
    task, proposed = plan.problem.task, {by_fold[0].proposal.candidate.family.name for by_fold in procedures}
    for family in map(load_family, sorted({task.linear_family, task.mixture_family} - proposed)):
        usual = Proposal(Candidates(family, keep[None], np.full((1, len(family.settings)), np.nan)), np.nan)
        procedures.append([Finalist(usual, fold.contexts[0]) for fold in folds])
    procedures.append([_cut_to(keep, fold.finalists[chosen]) for fold in folds])
    try:
        predicted = yield from side_by_side([predict_folds(by_fold) for by_fold in procedures], timed=True)
    except TimeUp:
        return assessment
    if not (options := [each for each in predicted if each is not None]):
        return assessment
    losses = choice_losses(METRICS[plan.metric], assessment.blocks.truth, np.array(options)).sum(axis=1)
    return replace(assessment, kept_alone=options[losses.argmin()])


def _needed(finalist: Finalist) -> Bools:
    candidate = finalist.proposal.candidate
    needed: Bools = candidate.needed(candidate.masks)[0]
    return needed


def _cut_to(keep: Bools, finalist: Finalist) -> Finalist:
    candidate = finalist.proposal.candidate.with_masks(keep[None])
    if not np.array_equal(candidate.needed(candidate.masks)[0], keep):  # as principal components need every column
        candidate = replace(candidate, preprocessing=())
    return Finalist(Proposal(candidate, np.nan), finalist.context)


def added_value(plan: Plan, assessment: Assessment, verdict: Verdict | None) -> AddedValue | None:
    """It takes the predictions that are corrected for the choice among proposals; the baseline keeps its luck."""
    if assessment.kept_alone is None:
        return None
    metric, blocks = METRICS[plan.metric], assessment.blocks
    others = plan.dataset.names(_needed(assessment.shipped.finalist) & ~plan.dataset.keep)
    pair = np.stack([assessment.shipped.predictions, assessment.kept_alone])
    gain = _gain(metric, blocks, pair)
    tested = bool(others) and verdict == "useful" and gain.value > ROUNDING * abs(gain.high)
    shown = tested and loses_less(blocks, choice_losses(metric, blocks.truth, pair))
    return AddedValue(columns=others, gain=gain, shown=shown)


def _gain(metric: Metric, blocks: Blocks, pair: Floats) -> Estimate:
    """How much better the first of a pair of predictions (2, slots, outputs) is than the second."""
    truth, draws = blocks.truth, blocks.whole_and_draws
    own, other = (metric.on_draws(truth, each, blocks.of_slot, draws) for each in pair)
    if own is None or other is None:
        own, other = metric.combine(truth, blocks.totals(metric.terms(truth, pair)) @ draws.T).mean(axis=1)
    gains = metric.sign * (other - own)
    reach = blocks.deviations * np.nanstd(gains[1:])
    return Estimate(value=gains[0], low=gains[0] - reach, high=gains[0] + reach, method=METHOD)
