"""Scores sets of columns by a Bayesian model's marginal likelihood, which needs no folds."""

import math

import numpy as np

from leanfit.arrays import Floats
from leanfit.data.problem import Problem
from leanfit.evaluation.cache import CACHE
from leanfit.evaluation.requests import Score, Scores
from leanfit.evaluation.training_set import TrainingSet, own_steps, training_set_of
from leanfit.models.family import Batch
from leanfit.stopping import check

MOST_EXPONENT = 600.0


def score_by_evidence(problem: Problem, request: Score) -> Scores:
    """See `Score.by_evidence`. Classes are taken as their indicators: a likelihood of their own chooses no better."""
    candidates = request.candidates
    training = training_set_of(problem, request.rows, candidates.preprocessing, candidates.log)
    training = training.stand_in or training
    targets = CACHE.get(problem.digest, (request.rows, candidates.log, "targets"), lambda: _targets(training))
    batch, steps = training.batch(candidates), own_steps(problem, candidates)
    evidence, failure = np.full(len(candidates), -np.inf), ""
    for place, inputs in enumerate(np.split(batch.inputs, batch.starts[1:-1])):
        sample = training.treated(Batch(batch.starts[:0], inputs, batch.settings), steps)[0]
        try:
            evidence[place] = candidates.family.evidence(sample.x, targets, sample.weights, batch.settings[place])
        except np.linalg.LinAlgError as error:
            failure = f"LinAlgError: {error}"
        check()
    gains = evidence + targets.size / 2 * math.log(2 * math.pi * math.e)
    exponents = np.clip(-2 * gains / targets.shape[1], -MOST_EXPONENT, MOST_EXPONENT)
    loss = np.where(np.isfinite(evidence), np.exp(exponents), np.inf)
    return Scores(loss, np.empty((len(loss), 0)), np.diff(batch.starts).astype(np.float64), failure)


def _targets(training: TrainingSet) -> Floats:
    """(outputs, rows), of mean 0 and variance 1 over all. Of two classes' indicators, one says it all."""
    weights, ideal = training.sample.weights, training.task.ideal(training.sample.y).T.astype(np.float64)
    centred = (ideal - (ideal @ weights / weights.sum())[:, None])[len(ideal) == 2 :]
    return np.ascontiguousarray(centred / (np.sqrt(np.mean(centred**2 * weights)) or 1.0))
