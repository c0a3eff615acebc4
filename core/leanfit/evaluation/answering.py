"""The pure function from a problem and a request to its answer."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.folds import TrainingRows
from leanfit.data.problem import Problem
from leanfit.errors import JobError
from leanfit.evaluation.cache import CACHE
from leanfit.evaluation.evidence import score_by_evidence
from leanfit.evaluation.ranking import rank
from leanfit.evaluation.requests import Answer, Candidates, Fit, Fits, Request, Score, Scores, join
from leanfit.evaluation.training_set import TrainingSet, folds_of, own_steps, training_set_for
from leanfit.models.family import Batch, CrossPredictions, CrossValidation, Learnt, Mixture
from leanfit.models.fitted import FittedModel
from leanfit.spec.schemes import Split
from leanfit.stats.metrics import METRICS
from leanfit.stopping import check
from leanfit.tasks.held_out import HeldOut, HeldOutTargets

MOST_PREDICTIONS = 2**17
"""Candidates are scored in chunks of at most so many predictions. Larger ones cost fresh pages of memory each time."""
MOST_CALIBRATION_ROWS = 4000
FEW_COPIES = 0.95
"""With this share of distinct rows, a mixture may take them all as independent."""
STRETCHES = 5
"""Rows in time are held out of a mixture in so many runs of neighbours."""

Made = TypeVar("Made")


def answer(problem: Problem, request: Request) -> Answer:
    if isinstance(request, Score):
        return score_by_evidence(problem, request) if request.by_evidence else _score(problem, request)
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
    training = training_set_for(problem, rows, candidates)
    folds = folds_of(problem, rows, split)[0]
    sample, batch = training.sample, training.batch(candidates)
    if (steps := own_steps(problem, candidates)) or training.compact:
        sample, batch = training.treated(batch, steps)[0], Batch.of_one(len(batch.inputs), batch.settings[0])
        prepared = family.prepare(sample, folds)
    else:
        key = (rows, split, candidates.preprocessing, candidates.log, family.name)
        prepared = CACHE.get(problem.digest, key, lambda: _whole(family.prepare(sample, folds)))
    crossed = _whole(family.cross_predict(CrossValidation(sample, folds, seed, prepared), batch))
    return crossed, training.target.restore(crossed.predictions)


def _score(problem: Problem, request: Score) -> Scores:
    truth = folds_of(problem, request.rows, request.split)[1]
    step = max(MOST_PREDICTIONS // (len(truth.y) * problem.task.outputs), 1)
    training = training_set_for(problem, request.rows, request.candidates)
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
    failure = crossed.failure or "no finite predictions"
    return Scores(loss, fold_loss, np.where(failed, 0.0, crossed.complexity), failure)


def _fit(problem: Problem, request: Fit, candidate: Candidates) -> Fits:
    training = training_set_for(problem, request.rows, candidate)
    test = training.test if request.with_predictions else training.test[:0]
    unknown = np.full((1, len(test), problem.task.outputs), np.nan)
    try:
        model, held_out = _fit_model(problem, request, candidate, training)
    except JobError:
        if request.with_models or request.with_importance:
            raise
        return Fits(unknown, np.empty((1, 0)), (), *_own_losses(request, candidate, None))
    if request.calibration and problem.task.needs_calibration(model.target, model.family.calibrated):
        model, held_out = _calibrated(problem, request, request.calibration, candidate, model, held_out)
    importance = np.empty((1, 0))
    if request.with_importance:
        by_input = model.family.importance(model.arrays)
        if by_input is None:
            raise JobError(f'The model "{model.family.name}" cannot rank columns. Choose another model or strategy.')
        source = training.source[candidate.masks[0, training.source]]
        importance = np.bincount(source, by_input[: len(source)], len(problem.x))[None].astype(np.float64)
    # A scikit-learn estimator refuses to predict no rows.
    predictions = model.predict(problem.x[model.columns[:, None], test]).outputs[None] if len(test) else unknown
    learnt = replace(candidate, family=model.family, settings=model.settings[None])
    return Fits(predictions, importance, (model,) * request.with_models, *_own_losses(request, learnt, held_out))


def _own_losses(
    request: Fit, learnt: Candidates, held_out: HeldOut | None
) -> tuple[tuple[Floats, ...], tuple[Candidates, ...]]:
    if not request.metrics:
        return (), ()
    losses = np.full(len(request.metrics), np.inf)
    for place, name in enumerate(request.metrics):
        if held_out:
            with np.errstate(all="ignore"):
                [losses[place]] = METRICS[name].losses(held_out.truth, held_out.predictions[None])
    return (np.where(np.isnan(losses), np.inf, losses),), (learnt,)


def _fit_model(
    problem: Problem, request: Fit, candidate: Candidates, training: TrainingSet
) -> tuple[FittedModel, HeldOut | None]:
    """The model and, of a mixture, what it predicted for its own held-out rows, if there is a use for that."""
    family, mask, batch = candidate.family, candidate.needed(candidate.masks)[0], training.batch(candidate)
    (sample, steps), seed = training.treated(batch, own_steps(problem, candidate)), request.seed
    train, settings = training.train, batch.settings[0]
    if request.fold:
        split, fold = request.fold
        rows = folds_of(problem, request.rows, split)[0].train(fold)
        sample, seed, train = sample.part(np.arange(len(sample.x)), rows), seed + fold, train[rows]
    try:
        if isinstance(family, Mixture):
            calibrates = request.calibration and problem.task.needs_calibration(training.target, family.calibrated)
            tested, units = bool(calibrates or request.metrics), _related(problem, train)
            learnt = _whole(family.learn(sample, settings, seed, units, tested=tested, simplest=request.simplest))
        else:
            learnt = Learnt(family, settings, _whole(family.fit(sample, settings, seed)), None)
    except Exception as error:  # a library may raise anything
        raise JobError(f'The model "{family.name}" could not be fitted: {type(error).__name__}: {error}') from error
    inputs = batch.inputs
    for step in reversed(training.preprocessing):
        step, inputs = step.restricted(inputs)
        steps = (step, *steps)
    columns, coding = mask.nonzero()[0], training.coding.select(mask)
    model = FittedModel(problem.task, *learnt[:3], columns, coding, training.target, steps)
    model = replace(model, class_weights=problem.class_weights(training.sample.y, training.sample.weights))
    if learnt.held_out is None:
        return model, None
    known = ~np.isnan(learnt.held_out[:, 0])
    train, starts = train[known], np.array([0, np.count_nonzero(known)])
    truth = HeldOutTargets(problem.task, problem.y[train], problem.weights[train], starts, 1, None, model.class_weights)
    return model, HeldOut(train, truth, model.target.restore(learnt.held_out[known]))


def _related(problem: Problem, train: Ints) -> Ints | None:
    """A code for each row, shared by those that must be held out together; None if no rows must."""
    if problem.times is not None:
        times = problem.times[train]
        return np.sort(times).searchsorted(times) * STRETCHES // len(times)
    units: Ints = problem.units[train]
    return units if np.count_nonzero(np.bincount(units)) < FEW_COPIES * len(units) else None


def _calibrated(
    problem: Problem, request: Fit, split: Split, candidate: Candidates, model: FittedModel, own: HeldOut | None
) -> tuple[FittedModel, HeldOut | None]:
    """By the model's `own` held-out predictions if it has them, which are then calibrated too, or else on `split`."""
    if own:
        truth, held_out = own.truth, own.predictions
    else:
        rows = request.rows
        if len(problem.y) > MOST_CALIBRATION_ROWS:
            rows = rows.at_most(min(rows.most or MOST_CALIBRATION_ROWS, MOST_CALIBRATION_ROWS))
        held_out = _cross_predict(problem, rows, split, candidate, request.seed)[1][0]
        truth = folds_of(problem, rows, split)[1]
    if not np.isfinite(held_out).all():
        return model, own
    target, calibration = problem.task.calibrate(model.target, truth, held_out)
    held_out = calibration.apply(held_out) if calibration else target.restore(model.target.apply(held_out))
    return replace(model, target=target, calibration=calibration), own and replace(own, predictions=held_out)
