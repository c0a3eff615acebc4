"""A saved model's metrics on a separate table that has the target."""

from dataclasses import replace
from typing import Any

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.errors import InputError, listing
from leanfit.prediction.metadata import ModelMetadata
from leanfit.prediction.predictor import Predictor, TablePredictions
from leanfit.prediction.shift import Shift, find_shifts
from leanfit.result import Appraisal, Estimate, Label, Record, Text, Threshold, Verdict
from leanfit.spec.job import TaskName
from leanfit.spec.messages import Message, Remedy
from leanfit.stats.estimates import Blocks, estimate
from leanfit.stats.metrics import METRICS, REPORTED, predictive_values
from leanfit.stats.verdict import guessing_scores, verdict
from leanfit.study.appraisal import appraise
from leanfit.table import Column, Table
from leanfit.tasks.base import Task
from leanfit.tasks.held_out import HeldOutTargets
from leanfit.tasks.target import LARGEST

METHOD = "bootstrap on a separate table"


class NoOutcomeError(InputError):
    """The table has no true value of the target."""


class Validation(Record):
    """`constant` is the score of the training rows' guess; `coverage`, the share of rows inside their interval."""

    task: TaskName
    target: str
    metric: str
    rows: int
    positive: Label | None
    estimate: Estimate
    scores: dict[str, Estimate]
    constant: Estimate
    constant_scores: dict[str, float]
    horizon: float | None
    verdict: Verdict
    coverage: float | None
    threshold: Threshold | None
    appraisal: Appraisal
    shifts: list[Shift] | None
    """Of the model's columns, since training; None if the rows are too few to tell."""
    warnings: list[Text]
    notes: list[Text]


def score_table(predictor: Predictor, source: Any, *, name: str | None = None) -> Validation:
    """The job's `weights` and `groups` count, where the table has those columns."""
    metadata, model = predictor.metadata, predictor.model
    table = predictor.read(source, name=name, also=_judging_columns(metadata, model.task))
    if metadata.target not in table.by_name:
        raise NoOutcomeError(
            f'The table has no column "{metadata.target}". A score needs the true values of the target.'
        )
    predictions, target = predictor.predict_table(table), table.by_name[metadata.target]
    weights = _weights(metadata, table)
    if metadata.timing:
        target = metadata.timing.outcomes(table, target, weights > 0)
    used = ~np.isnan(target.values) & (weights > 0)
    if not used.any():
        raise NoOutcomeError(
            f'"{metadata.target}" is missing in every row. A score needs the true values of the target.'
        )
    y, task = target.values[used], replace(model.task, classes=max(len(target.levels), len(metadata.classes)))
    if np.abs(y).max() > LARGEST:
        raise InputError(
            Message(
                f'"{metadata.target}" holds {y[np.abs(y).argmax()]:g}, too large to score. Name it in ',
                Remedy("missing"),
                ".",
            )
        )
    weights, starts = weights[used] / weights[used].mean(), np.array([0, len(y)])
    # A class that the model never saw gets no probability, so its rows count as mistakes.
    unseen = (0, task.outputs - model.task.outputs)
    class_weights = None if model.class_weights is None else np.pad(model.class_weights, unseen)
    truth = HeldOutTargets(task, y, weights, starts, model_class_weights=class_weights)
    units = _units(metadata, table)[used]
    blocks = Blocks.of(truth, units, None, seed=0)
    outputs = np.pad(predictions.whole.outputs[used], ((0, 0), unseen))
    guesses = np.tile(np.pad(metadata.guess, unseen), (len(y), 1))

    def measured(metric: str, of: Floats) -> Estimate:
        value, low, high = estimate(METRICS[metric], blocks, of)
        return Estimate(value=value, low=low, high=high, method=METHOD)

    of_decision = predictive_values(truth, outputs) if metadata.threshold else []
    names = dict.fromkeys((*REPORTED, *of_decision, metadata.metric))
    scores = {metric: measured(metric, outputs) for metric in names if _defined(metric, truth)}
    metric = metadata.metric if metadata.metric in scores else task.usual_metric
    columns = [replace(each, values=each.values[used]) for each in (table.by_name[c.name] for c in metadata.columns)]
    return Validation(
        task=task.name,
        target=metadata.target,
        metric=metric,
        rows=len(y),
        positive=task.positive_label(metadata.classes),
        estimate=scores[metric],
        scores=scores,
        constant=measured(metric, guesses),
        constant_scores=guessing_scores(truth, guesses),
        horizon=metadata.timing and metadata.timing.horizon,
        verdict=verdict(METRICS[metric], blocks, outputs, guesses),
        coverage=_coverage(predictions, used, y),
        threshold=metadata.threshold,
        appraisal=appraise((blocks, outputs), task.outcomes(y, target.levels), columns),
        shifts=find_shifts(metadata, model.coding, columns, units),
        warnings=_warnings(metadata, y, columns),
        notes=[*predictions.notes, *_notes(metadata, target, used)],
    )


def _judging_columns(metadata: ModelMetadata, task: Task) -> list[Column]:
    nothing = np.empty(0)
    return [
        Column(metadata.target, task.column_kind, nothing, metadata.classes),
        *([metadata.timing.event.template] if metadata.timing else []),
        *([Column(metadata.groups, "text", nothing)] if metadata.groups else []),
        *([Column(metadata.weights, "number", nothing)] if metadata.weights else []),
    ]


def _weights(metadata: ModelMetadata, table: Table) -> Floats:
    if metadata.weights not in table.by_name:
        return np.ones(len(table.rows))
    weights = table.by_name[metadata.weights].values
    if (wrong := ~(weights >= 0) & ~np.isnan(table.by_name[metadata.target].values)).any():
        raise InputError(f'The weight "{metadata.weights}" in row {table.rows[wrong][0]} must be a number, 0 or more.')
    return weights / (np.nanmax(weights, initial=0.0) or 1.0)


def _units(metadata: ModelMetadata, table: Table) -> Ints:
    alone = np.arange(len(table.rows))
    if metadata.groups not in table.by_name:
        return alone
    groups = table.by_name[metadata.groups].values
    return np.where(np.isnan(groups), -1 - alone, np.unique(groups, return_inverse=True)[1])


def _defined(metric: str, truth: HeldOutTargets) -> bool:
    needs_variety = METRICS[metric].needs_both_classes or METRICS[metric].two_classes_only or metric in ("r2", "nmse")
    serves = METRICS[metric].serves(truth.task) and METRICS[metric].is_defined_for(truth.y)
    return serves and (bool(np.ptp(truth.y)) or not needs_variety)


def _coverage(predictions: TablePredictions, used: Bools, y: Floats) -> float | None:
    if predictions.metadata.interval is None:
        return None
    ends = predictions.with_intervals().columns(())
    return float(np.mean((ends["low"][used] <= y) & (y <= ends["high"][used])))


def _warnings(metadata: ModelMetadata, y: Floats, columns: list[Column]) -> list[str]:
    if not (metadata.seen and metadata.seen.opens([y, *(column.values for column in columns)])):
        return []
    which = "These" if metadata.seen.rows == len(y) else f"The first {metadata.seen.rows:,} of these"
    return [
        f"{which} are the rows that the model was fitted to, so every figure here flatters it. "
        "Score only new rows, or quote the job's own estimate."
    ]


def _notes(metadata: ModelMetadata, target: Column, used: Bools) -> list[str]:
    notes = []
    if count := int(np.count_nonzero(~used)):
        needed = f'"{metadata.target}"' + (f' or "{metadata.timing.event.column}"' if metadata.timing else "")
        notes.append(f"Left out {count:,} row{'s' * (count > 1)} where {needed} is missing or has no weight.")
    if new := target.levels[len(metadata.classes) :]:
        notes.append(f"The model never saw the class {listing(new)}, so those rows count as mistakes.")
    return notes
