"""A two-class decision that must reach a `sensitivity` or `specificity`, set on the outer folds' predictions."""

from dataclasses import replace

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.models.fitted import FittedModel
from leanfit.result import Estimate, Threshold
from leanfit.stats.estimates import Blocks, estimate
from leanfit.stats.metrics import METRICS
from leanfit.stats.threshold import (
    Cases,
    cases_needed,
    cut_between,
    decision_weights,
    other_rate_widening,
    repeats_widening,
)
from leanfit.study.assessment import Assessment
from leanfit.study.plan import Plan
from leanfit.tasks.held_out import HeldOutTargets


def with_threshold(plan: Plan, assessment: Assessment) -> Assessment:
    """With the model's threshold, and each fold's rows called by one that was set without their units.

    Inner folds would flatter it, as their rows chose the columns.
    """
    if not (required := plan.spec.required):
        return assessment
    (rate, level), shipped, truth = required, assessment.shipped, assessment.blocks.truth
    positive, units = truth.task.positive, plan.problem.units[assessment.held_out.rows]
    side = positive if rate == "sensitivity" else 1 - positive
    # The chosen procedure's own predictions are a little lucky, and the corrected ones a little worse than its.
    both = np.stack([shipped.predictions, shipped.predictions if shipped.uncorrected is None else shipped.uncorrected])
    cases, others = (
        Cases.of(both[:, member, side].ravel(), np.tile(truth.weights[member], 2), np.tile(units[member], 2))
        for member in (truth.y == side, truth.y != side)
    )

    def threshold(left_out: Ints) -> float:
        cut = cut_between(cases.without(left_out), others.without(left_out), level)
        cut = cut if shipped.finalist.proposal.mask.any() else 0.0  # a guess can only call all rows alike
        return cut if side == positive else 1 - cut

    by_fold = [decision_weights(threshold(own), positive) for own in np.split(units, truth.starts[1:-1])]
    truth = replace(truth, fold_class_weights=np.array(by_fold))
    called = (shipped.predictions[:, positive] > threshold(units[:0])).astype(np.float64)
    classes = truth.y.astype(np.int64)
    repeated = np.unique((units * truth.repetitions + truth.repetition) * 2 + classes, return_inverse=True)[1]
    return replace(
        assessment,
        blocks=replace(assessment.blocks, truth=truth),
        held_out=replace(assessment.held_out, truth=truth),
        threshold_widening=other_rate_widening(cases.count, others.count),
        repeats_widening=repeats_widening(called, truth.weights, classes, repeated),
        threshold=Threshold(
            value=threshold(units[:0]),
            rate=rate,
            level=level,
            cases=round(cases.count),
            cases_needed=cases_needed(level),
        ),
    )


def blocks_for(metric: str, assessment: Assessment) -> Blocks:
    """Widened for repeated rows, and again for a metric that follows the rate which the threshold leaves free."""
    blocks, threshold = assessment.blocks, assessment.threshold
    if not threshold or not METRICS[metric].judges_decisions:
        return blocks
    free = 1.0 if metric in (threshold.rate, "ppv", "npv") else assessment.threshold_widening
    return replace(blocks, widening=blocks.widening * free * assessment.repeats_widening)


def deciding(model: FittedModel, assessment: Assessment | None) -> FittedModel:
    if not (assessment and assessment.threshold):
        return model
    return replace(model, class_weights=decision_weights(assessment.threshold.value, model.task.positive))


def no_surer_than_fitted(
    plan: Plan, scores: dict[str, Estimate], model: FittedModel, fitted: Floats
) -> dict[str, Estimate]:
    """With each rate's interval reaching as low as the model's on its own rows, for which it predicts `fitted`.

    Its probabilities can be on another scale than the folds', and new rows will hardly go better than its own.
    """
    if not (plan.spec.required and scores):
        return scores
    problem, one_fold = plan.problem, np.array([0, len(fitted)])
    truth = HeldOutTargets(problem.task, problem.y, problem.weights, one_fold, model_class_weights=model.class_weights)
    blocks = Blocks.of(truth, problem.units, None, plan.spec.seed)
    lows = {rate: estimate(METRICS[rate], blocks, fitted)[1] for rate in ("sensitivity", "specificity")}
    return scores | {rate: scores[rate].model_copy(update={"low": min(scores[rate].low, lows[rate])}) for rate in lows}


def too_few_cases(plan: Plan, assessment: Assessment | None) -> list[str]:
    threshold = assessment and assessment.threshold
    if not threshold or threshold.cases >= threshold.cases_needed:
        return []
    positive = plan.problem.task.positive
    label = plan.dataset.classes[positive if threshold.rate == "sensitivity" else 1 - positive]
    return [
        f"The cases are too few to promise a {threshold.rate} of {100 * threshold.level:g}%: its threshold rests on "
        f'{threshold.cases:,} independent "{label}" row{"s" * (threshold.cases != 1)}, and that takes about '
        f"{threshold.cases_needed:,}. New ones may be called wrongly twice as often as you allowed, or more."
    ]
