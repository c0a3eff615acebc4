"""What each chosen column does: how much worse the model is without it, what could replace it, and its effect."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data.problem import Dataset
from leanfit.evaluation.training_set import training_set_of
from leanfit.models.fitted import FittedModel
from leanfit.result import ChosenColumn, Effect, StandIn
from leanfit.search.steps import Steps, TimeUp, side_by_side
from leanfit.search.trials import SAMPLE, held_out_losses
from leanfit.study.plan import Plan
from leanfit.study.searches import Finalist
from leanfit.study.spectra import in_bands

MOST_EXAMINED = 64
"""In a model with more columns than this, single columns are not examined."""
MOST_SWAPPED = 8
"""In a model with more columns than this, stand-ins are listed by their correlation alone."""
STAND_INS = 3
LEAST_CORRELATION = 0.8
EFFECT_POINTS = 12
EFFECT_ROWS = 30
DOMINANT_SHARE = 0.8
DOMINANT_GAIN = 0.75
"""A dominant column alone has DOMINANT_SHARE of the model's gain, and removes this much of guessing's error."""


@dataclass(frozen=True, eq=False)
class Examination:
    columns: list[ChosenColumn]
    dominant: str | None = None


def examine(plan: Plan, shipped: Finalist, model: FittedModel, frequency: Floats | None) -> Steps[Examination]:
    dataset, mask = plan.dataset, shipped.proposal.mask
    chosen = np.flatnonzero(mask & ~in_bands(plan.problem, mask)).tolist()
    if not 0 < len(chosen) <= MOST_EXAMINED:
        return Examination([])
    alike = _alike(plan, mask)
    swaps = [(column, other) for column in chosen for other in alike[column]] if len(chosen) <= MOST_SWAPPED else []
    rises: dict[tuple[int, int | None], float] = {}
    dominant = None
    try:
        [(rises, dominant)] = yield from side_by_side([_trials(plan, shipped, chosen, swaps)], timed=True)
    except TimeUp:
        swaps = []
    columns = []
    for column in chosen:
        importance = rises.get((column, None))
        stand_ins = [
            StandIn(name=dataset.columns[other].name, correlation=correlation, loss_rise=rises.get((column, other)))
            for other, correlation in alike[column].items()
            if importance is None or rises.get((column, other), 0.0) <= abs(importance) / 2
        ]
        columns.append(
            ChosenColumn(
                name=dataset.columns[column].name,
                frequency=None if frequency is None else frequency[column],
                importance=importance,
                stand_ins=stand_ins,
                effect=_effect(dataset, model, column),
            )
        )
    return Examination(columns, None if dominant is None else dataset.columns[dominant].name)


def _trials(
    plan: Plan, shipped: Finalist, chosen: list[int], swaps: list[tuple[int, int]]
) -> Steps[tuple[dict[tuple[int, int | None], float], int | None]]:
    """The rise in loss when a column is left out or swapped for another, and the dominant column, if any."""
    mask = shipped.proposal.mask
    losses_of = partial(held_out_losses, shipped.context, shipped.proposal.candidate)
    changes: list[tuple[int, int | None]] = [*((column, None) for column in chosen), *swaps]
    masks = np.tile(mask, (1 + len(changes), 1))
    for changed, (column, other) in zip(masks[1:], changes, strict=True):
        changed[column] = False
        changed[[] if other is None else other] = True
    losses = yield from losses_of(masks, plan.metric)
    rises: dict[tuple[int, int | None], float] = {
        change: loss - losses[0] for change, loss in zip(changes, losses[1:], strict=True) if loss < np.inf
    }
    if not rises or losses[0] == np.inf:
        return {}, None
    leader = max((change for change in rises if change[1] is None), key=rises.__getitem__)[0]
    trio = np.array([np.zeros_like(mask), np.arange(len(mask)) == leader, mask])
    nothing, alone, whole = yield from losses_of(trio, plan.problem.task.error_metric)
    dominates = nothing - alone >= max(DOMINANT_GAIN * nothing, DOMINANT_SHARE * (nothing - whole)) and nothing > 0
    by_itself = shipped.proposal.candidate.needed(trio)[1].sum() == 1
    return rises, leader if dominates and len(mask) > 1 and by_itself else None


def _alike(plan: Plan, mask: Bools) -> dict[int, dict[int, float]]:
    """For each chosen column, the unchosen ones that correlate most with it."""
    training = training_set_of(plan.problem, SAMPLE)
    source = training.coding.source
    chosen, owners = _unit_length(training.coded(mask[source])), source[mask[source]]
    weakest = np.zeros((len(mask), np.count_nonzero(mask)))
    for block in training.blocks(~mask[source]):
        others, starts = np.unique(source[block], return_index=True)
        # A category is replaced only if each of its levels is: take the weakest of their best matches.
        best = np.maximum.reduceat(np.abs(_unit_length(training.coded(block)) @ chosen.T), starts)
        weakest[others] = np.minimum.reduceat(best, np.unique(owners, return_index=True)[1], axis=1)
    alike = {}
    for column, closeness in zip(np.flatnonzero(mask).tolist(), weakest.T, strict=True):
        nearest = np.argsort(-closeness, kind="stable")[:STAND_INS]
        alike[column] = {
            other: min(closeness[other], 1.0) for other in nearest if closeness[other] >= LEAST_CORRELATION
        }
    return alike


def _unit_length(inputs: Floats) -> Floats:
    inputs /= np.maximum(np.sqrt(np.einsum("ij,ij->i", inputs, inputs)), 1e-12)[:, None]
    return inputs


def _effect(dataset: Dataset, model: FittedModel, column: int) -> Effect:
    """Partial dependence: the mean prediction for some real rows, with this column set to each of a few values."""
    problem, levels = dataset.problem, dataset.columns[column].levels
    cells = problem.x[column][~np.isnan(problem.x[column])]
    values, counts = np.unique(cells, return_counts=True)
    if problem.categorical[column]:
        values = np.sort(values[np.argsort(-counts, kind="stable")[:EFFECT_POINTS]])
    elif len(values) > EFFECT_POINTS:
        low, high = np.quantile(cells, [0.02, 0.98])
        values = np.linspace(low, high, EFFECT_POINTS) if low < high else values[[0, -1]]
    elif (gaps := len(values) - 1) > 1:  # a design's peak lies between its levels
        values = np.interp(np.linspace(0, gaps, EFFECT_POINTS // gaps * gaps + 1), np.arange(gaps + 1), values)
    # Spread evenly over the outcome, so few rows have about the mean prediction of all.
    places = np.unique(((np.arange(EFFECT_ROWS) + 0.5) * len(problem.y) / EFFECT_ROWS).astype(np.int64))
    rows: Ints = np.argsort(problem.y, kind="stable")[places]
    x = np.tile(problem.x[np.ix_(model.columns, rows)], len(values))
    x[model.columns == column] = np.repeat(values, len(rows))
    means = problem.task.expected(model.predict(x).outputs).reshape(len(values), len(rows), -1).mean(axis=1)
    names = problem.task.output_names(dataset.spec.target, dataset.classes)
    return Effect(
        values=[levels[int(code)] for code in values] if levels else values.tolist(),
        curves=dict(zip(names, means.T.tolist(), strict=True)),
    )
