"""The pure function from a problem and a request to its answer."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from leanfit.arrays import Floats
from leanfit.data.folds import TrainingRows
from leanfit.data.problem import Problem
from leanfit.errors import JobError
from leanfit.evaluation.cache import CACHE
from leanfit.evaluation.ranking import rank
from leanfit.evaluation.requests import Answer, Candidates, Fit, Fits, Request, Score, Scores, join
from leanfit.evaluation.training_set import TrainingSet, folds_of, own_steps, training_set_of
from leanfit.models.family import Batch, CrossPredictions, CrossValidation
from leanfit.models.fitted import FittedModel
from leanfit.spec.schemes import Split
from leanfit.stats.metrics import METRICS
from leanfit.stopping import check
from leanfit.tasks.held_out import HeldOutTargets

MOST_PREDICTIONS = 2**17
"""Candidates are scored in chunks of at most so many predictions. Larger ones cost fresh pages of memory each time."""
MOST_CALIBRATION_ROWS = 4000

Made = TypeVar("Made")


def answer(problem: Problem, request: Request) -> Answer:
    if isinstance(request, Score):
        return _score(problem, request)
    if isinstance(request, Fit):
        return join([_fit(problem, request, request.candidates[c : c + 1]) for c in range(len(request.candidates))])
    return rank(problem, request)


def _whole(made: Made) -> Made:
    """A stopped kernel leaves its work unfinished, which must be neither used nor cached."""
    check()
    return made


def _cross_predict(
    problem: Problem, rows: TrainingRows, split: Split, candidates: Candidates, seed: int
) -> tuple[CrossPredictions, Floats]:
    """The family's answer, and its predictions in the target's units. See `_score` for when it takes only one."""
    family = candidates.family
    training = training_set_of(problem, rows, candidates.preprocessing).serving(family)
    folds = folds_of(problem, rows, split)[0]
    sample, batch = training.sample, training.batch(candidates)
    if (steps := own_steps(problem, candidates)) or training.compact:
        sample, batch = training.treated(batch, steps)[0], Batch.of_one(len(batch.inputs), batch.settings[0])
        prepared = family.prepare(sample, folds)
    else:
        key = (rows, split, candidates.preprocessing, family.name)
        prepared = CACHE.get(problem.digest, key, lambda: _whole(family.prepare(sample, folds)))
    crossed = _whole(family.cross_predict(CrossValidation(sample, folds, seed, prepared), batch))
    return crossed, training.target.restore(crossed.predictions)


def _score(problem: Problem, request: Score) -> Scores:
    truth = folds_of(problem, request.rows, request.split)[1]
    step = max(MOST_PREDICTIONS // (len(truth.y) * problem.task.outputs), 1)
    training = training_set_of(problem, request.rows, request.candidates.preprocessing)
    if training.compact or own_steps(problem, request.candidates):  # each candidate then has a sample of its own
        step = 1
    starts = range(0, len(request.candidates), step)
    return join([_score_chunk(problem, request, request.candidates[at : at + step], truth) for at in starts])


def _score_chunk(problem: Problem, request: Score, candidates: Candidates, truth: HeldOutTargets) -> Scores:
    crossed, predictions = _cross_predict(problem, request.rows, request.split, candidates, request.seed)
    metric = METRICS[request.metric]
    with np.errstate(all="ignore"):
        pooled, by_fold = metric.evaluate(truth, predictions)
        if metric.counts_by_class and not request.fold_mean:
            by_fold = metric.pseudo_values(truth, predictions)
        fold_loss = metric.sign * by_fold
        loss = fold_loss.sum(axis=1) / fold_loss.shape[1] if request.fold_mean else metric.sign * pooled
        failed = ~np.isfinite(loss + predictions.reshape(len(loss), -1).sum(axis=1))
    if not failed.any():
        return Scores(loss, fold_loss, crossed.complexity)
    loss[failed], fold_loss[failed] = np.inf, np.inf
    failure = crossed.failure or "the fit gave no finite predictions"
    return Scores(loss, fold_loss, np.where(failed, 0.0, crossed.complexity), failure)


def _fit(problem: Problem, request: Fit, candidate: Candidates) -> Fits:
    training = training_set_of(problem, request.rows, candidate.preprocessing).serving(candidate.family)
    test = training.test if request.with_predictions else training.test[:0]
    unknown = np.full((1, len(test), problem.task.outputs), np.nan)
    try:
        model = _fit_model(problem, request, candidate, training)
    except JobError:
        if request.with_models or request.with_importance:
            raise
        return Fits(unknown, np.empty((1, 0)), ())
    if request.calibration:
        model = _calibrated(problem, request, request.calibration, candidate, model)
    importance = np.empty((1, 0))
    if request.with_importance:
        by_input = model.family.importance(model.arrays)
        if by_input is None:
            raise JobError(f'The model "{model.family.name}" cannot rank columns. Choose another model or strategy.')
        source = training.coding.source[candidate.masks[0, training.coding.source]]
        importance = np.bincount(source, by_input[: len(source)], len(problem.x))[None].astype(np.float64)
    # A scikit-learn estimator refuses to predict no rows.
    predictions = model.predict(problem.x[model.columns[:, None], test]).outputs[None] if len(test) else unknown
    return Fits(predictions, importance, (model,) if request.with_models else ())


def _fit_model(problem: Problem, request: Fit, candidate: Candidates, training: TrainingSet) -> FittedModel:
    family, mask, batch = candidate.family, candidate.needed(candidate.masks)[0], training.batch(candidate)
    (sample, steps), seed = training.treated(batch, own_steps(problem, candidate)), request.seed
    if request.fold:
        split, fold = request.fold
        rows = folds_of(problem, request.rows, split)[0].train(fold)
        sample, seed = sample.part(np.arange(len(sample.x)), rows), seed + fold
    try:
        arrays = _whole(family.fit(sample, batch.settings[0], seed))
    except Exception as error:  # a library may raise anything
        raise JobError(f'The model "{family.name}" could not be fitted: {type(error).__name__}: {error}') from error
    inputs = batch.inputs
    for step in reversed(training.preprocessing):
        step, inputs = step.restricted(inputs)
        steps = (step, *steps)
    columns, coding = mask.nonzero()[0], training.coding.select(mask)
    model = FittedModel(problem.task, family, batch.settings[0], arrays, columns, coding, training.target, steps)
    return replace(model, class_weights=problem.class_weights(training.sample.y, training.sample.weights))


def _calibrated(problem: Problem, request: Fit, split: Split, candidate: Candidates, model: FittedModel) -> FittedModel:
    if not problem.task.needs_calibration(model.target, model.family.calibrated):
        return model
    rows = request.rows
    if len(problem.y) > MOST_CALIBRATION_ROWS:
        rows = rows.at_most(min(rows.most or MOST_CALIBRATION_ROWS, MOST_CALIBRATION_ROWS))
    held_out = _cross_predict(problem, rows, split, candidate, request.seed)[1][0]
    if not np.isfinite(held_out).all():
        return model
    target, calibration = problem.task.calibrate(model.target, folds_of(problem, rows, split)[1], held_out)
    return replace(model, target=target, calibration=calibration)
