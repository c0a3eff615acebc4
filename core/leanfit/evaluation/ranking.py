"""Merits of single columns, for filters and for seeding a search."""

from collections.abc import Callable

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.data.problem import Problem
from leanfit.evaluation.lasso import lasso_merit
from leanfit.evaluation.requests import Rank, Ranking, RankMethod
from leanfit.evaluation.training_set import TrainingSet, training_set_of
from leanfit.evaluation.width import HELD_CELLS

MOST_PAIRED = 1000
MOST_PRODUCTS = 5e8
"""Interactions are sought among this many inputs at most, and fewer where rows times pairs would pass this."""
JOINT: tuple[RankMethod, ...] = ("lasso", "interaction")
"""The methods by which an input's merit depends on the other inputs."""


def rank(problem: Problem, request: Rank) -> Ranking:
    """A column's merit is that of its best input."""
    training = training_set_of(problem, request.rows, log=request.log)
    training = training.stand_in or training
    inputs = request.mask[training.coding.source]
    merit = np.full(len(problem.x), -np.inf)
    np.maximum.at(merit, training.coding.source[inputs], _merits(training, request.method, inputs))
    return Ranking(merit)


def _merits(training: TrainingSet, method: RankMethod, inputs: Bools) -> Floats:
    """In a compact training set, a joint method sees only the best correlated inputs. The rest follow in order."""
    if not training.compact:
        return METHODS[method](training, inputs)
    if method not in JOINT:
        return np.concatenate([METHODS[method](training, block) for block in training.blocks(inputs)])
    merits, screened = _merits(training, "correlation", inputs) - 2.0, np.zeros_like(inputs)
    strongest = np.sort(np.argsort(-merits, kind="stable")[: HELD_CELLS // len(training.train) + 1])
    screened[np.flatnonzero(inputs)[strongest]] = True
    merits[strongest] = METHODS[method](training, screened)
    return merits


def _targets(training: TrainingSet) -> Floats:
    """(outputs, rows)"""
    return np.ascontiguousarray(training.task.ideal(training.sample.y).T, np.float64)


def _variance(training: TrainingSet, inputs: Bools) -> Floats:
    variance: Floats = training.coded(inputs).var(axis=1) * training.coding.scale[inputs] ** 2
    return variance


def _chi2(training: TrainingSet, inputs: Bools) -> Floats:
    """Each class's total of a non-negative column, against what its share of the rows would give."""
    values = training.coded(inputs) * training.coding.scale[inputs, None] + training.coding.mean[inputs, None]
    members = _targets(training) * training.sample.weights
    observed = values @ members.T
    expected = np.outer(observed.sum(axis=1), members.sum(axis=1) / members.sum())
    statistic: Floats = ((observed - expected) ** 2 / np.where(expected > 0, expected, np.inf)).sum(axis=1)
    return statistic


def _standardised(values: Floats, weights: Floats) -> Floats:
    """Rows of mean 0 and length 1 under the weights, so that their dot products are correlations."""
    centred = (values - (values @ weights / weights.sum())[:, None]) * np.sqrt(weights)
    lengths = np.sqrt(np.einsum("ij,ij->i", centred, centred))
    unit: Floats = centred / np.where(lengths > 1e-9, lengths, np.inf)[:, None]
    return unit


def _correlation(training: TrainingSet, inputs: Bools) -> Floats:
    weights = training.sample.weights
    correlations = _standardised(training.coded(inputs), weights) @ _standardised(_targets(training), weights).T
    strongest: Floats = np.abs(correlations).max(axis=1)
    return strongest


def _lasso(training: TrainingSet, inputs: Bools) -> Floats:
    weights = training.sample.weights
    x = np.ascontiguousarray(_standardised(training.coded(inputs), weights))
    return lasso_merit(x, np.ascontiguousarray(_standardised(_targets(training), weights) @ x.T))


def _interaction(training: TrainingSet, inputs: Bools) -> Floats:
    """The z-score of an input's best product with another, against what the strongest single inputs leave over."""
    weights, rows = training.sample.weights, len(training.train)
    x, targets = _standardised(training.coded(inputs), weights), _standardised(_targets(training), weights)
    strongest = np.argsort(-np.abs(x @ targets.T).max(axis=1), kind="stable")
    paired, main = strongest[: min(MOST_PAIRED, int(np.sqrt(MOST_PRODUCTS / rows)))], x[strongest[: min(8, rows // 8)]]
    residuals = targets - np.linalg.lstsq(main.T, targets.T)[0].T @ main
    merit, x = np.zeros(len(x)), x[paired]
    for residual in residuals[: 1 if len(residuals) == 2 else None]:
        products = x * (residual / np.sqrt(weights))
        scores = np.square(products @ x.T) / (np.square(products) @ np.square(x).T + 1e-30)
        np.fill_diagonal(scores, 0.0)
        merit[paired] = np.maximum(merit[paired], scores.max(axis=1))
    return np.sqrt(merit)


METHODS: dict[RankMethod, Callable[[TrainingSet, Bools], Floats]] = {
    "variance": _variance,
    "chi2": _chi2,
    "correlation": _correlation,
    "lasso": _lasso,
    "interaction": _interaction,
}
