"""`svm`: support vector machines for classes (C-SVC) and regression (epsilon-SVR), as libsvm defines them.

docs/kernels.md says how they are solved.
"""

from itertools import combinations, pairwise
from typing import Any

import numpy as np

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, CrossPredictions, CrossValidation, Family, Sample
from leanfit.models.settings import Setting
from leanfit.stopping import check

KERNELS = ("rbf", "poly", "linear")
INVERSE_TEMPERATURE = 2.0
MOST_VALUES = 2**20
"""Kernel values and decisions are computed in chunks of this many."""


class SupportVectorMachine(Family):
    name = "svm"
    settings = (
        Setting("kernel", "rbf", choices=KERNELS),
        Setting("C", 1.0, (1e-12, 1e12), tuned=(1e-5, 1e3), log=True, grid=(0.5, 3, 20)),
        Setting("gamma", None, (1e-12, 1e6), tuned=(1e-5, 1), log=True, grid=(0.1, 1)),
        Setting("epsilon", 0.1, (0, 1e6), tuned=(1e-2, 1), log=True),
        Setting("degree", 3, (1, 10), integer=True),
        Setting("coef0", 1.0, (0, 1e6)),
    )
    keeps_rows = True
    most_rows = 1_000_000  # the solver keeps a row's position in 20 bits

    def resolve(self, settings: Floats, sizes: Ints, classes: int) -> Floats:
        return np.where(np.isnan(settings), 1 / np.maximum(sizes, 1)[:, None], settings)

    def prepare(self, sample: Sample, folds: Folds) -> Any:
        from leanfit.models.svm.solver import lay_out  # predicting needs no Numba

        return lay_out(sample, folds)

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        from leanfit.models.svm.solver import cross_decide, lay_out

        inputs, layout = len(sample.x), lay_out(sample, None)
        batch = Batch.of_one(inputs, _for_solver(settings[None], sample.classes)[0])
        room = cross_decide(sample, layout, None, batch)[2]
        support = np.flatnonzero(room.whole.any(axis=0))
        return {
            "vectors": sample.x[:, layout.order[support]],
            "labels": layout.labels[support].astype(np.int64),
            "coefficients": room.whole[:, support],
            "intercepts": room.intercepts,
            "kernel": batch.settings[0, [1, 3, 4]],
            "classes": np.array([sample.classes]),
        }

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        classes = int(arrays["classes"][0])
        outputs = np.empty((x.shape[1], max(classes, 1)))
        step = max(MOST_VALUES // max(len(arrays["labels"]), classes**2, 1), 1)
        for at in range(0, len(outputs), step):
            check()
            outputs[at : at + step] = _outputs(_decisions(arrays, x[:, at : at + step]), classes)
        return outputs

    def complexity(self, arrays: Arrays) -> float:
        return float(len(arrays["labels"]))

    def check(self, arrays: Arrays, inputs: int, outputs: int) -> bool:
        count = arrays["labels"].size if "labels" in arrays else 0
        classes = outputs if outputs > 1 else 0
        shapes = {
            "vectors": (inputs, count),
            "labels": (count,),
            "coefficients": (max(outputs - 1, 1), count),
            "intercepts": (_pairs(outputs),),
            "kernel": (3,),
            "classes": (1,),
        }
        return {name: array.shape for name, array in arrays.items()} == shapes and bool(arrays["classes"] == classes)

    def cross_predict(self, cv: CrossValidation, batch: Batch) -> CrossPredictions:
        from leanfit.models.svm.solver import cross_decide

        classes, folds = cv.sample.classes, cv.folds
        settings = _for_solver(batch.settings, classes)
        predictions = np.empty((len(settings), len(folds.test_rows), max(classes, 1)))
        supports, step = np.empty(len(settings)), max(MOST_VALUES // (len(folds.test_rows) * _pairs(classes)), 1)
        for at in range(0, len(settings), step):
            part = Batch(batch.starts[at : at + step + 1], batch.inputs, settings[at : at + step])
            decisions, supports[at : at + step], _ = cross_decide(cv.sample, cv.prepared, folds, part)
            predictions[at : at + step] = _outputs(decisions, classes)
        return CrossPredictions(predictions, supports / folds.total)


def _pairs(classes: int) -> int:
    return max(classes * (classes - 1) // 2, 1)


def _for_solver(settings: Floats, classes: int) -> Floats:
    """Cost, gamma, epsilon, degree and coef0. The RBF has degree 0, and the linear kernel is a polynomial."""
    kinds, numbers = settings[:, 0], settings[:, 1:].copy()
    numbers[kinds == KERNELS.index("rbf"), 3] = 0
    numbers[np.flatnonzero(kinds == KERNELS.index("linear"))[:, None], [1, 3, 4]] = 1, 1, 0
    if classes:
        numbers[:, 2] = 0
    return numbers


def _decisions(arrays: Arrays, x: Floats) -> Floats:
    """(pairs, rows); above zero for the first class of the pair."""
    vectors, coefficients, (gamma, degree, coef0) = arrays["vectors"], arrays["coefficients"], arrays["kernel"]
    values = vectors.T @ x
    if degree:
        base = gamma * values + coef0
        values = np.copysign(np.abs(base) ** degree, base if degree % 2 else 1.0)  # pow is slow below zero
    else:
        values = np.exp(np.minimum(gamma * (2 * values - (vectors**2).sum(axis=0)[:, None] - (x**2).sum(axis=0)), 0))
    bounds = np.searchsorted(arrays["labels"], np.arange(len(coefficients) + 2))
    against = np.array([coefficients[:, start:stop] @ values[start:stop] for start, stop in pairwise(bounds)])
    first, second = np.triu_indices(len(against), 1)
    decisions: Floats = against[first, second - 1] + against[second, first] + arrays["intercepts"][:, None]
    return decisions


def _outputs(decisions: Floats, classes: int) -> Floats:
    """(pairs, ...) -> (..., outputs)"""
    if not classes:
        return np.moveaxis(decisions, 0, -1)
    # At exactly zero libsvm votes for the second class, and so must the probabilities.
    odds = np.exp(INVERSE_TEMPERATURE * np.clip(np.where(decisions == 0, -1e-9, decisions), -15, 15))
    if classes == 2:
        return np.stack([odds[0] / (1 + odds[0]), 1 / (1 + odds[0])], axis=-1)
    shape = (classes, *decisions.shape[1:])
    votes, against = np.zeros(shape, np.int32), np.ones(shape)
    for pair, (first, second) in enumerate(combinations(range(classes), 2)):
        wins = decisions[pair] > 0
        votes[first] += wins
        votes[second] += ~wins
        against[first] += 1 / odds[pair]
        against[second] += odds[pair]
    ranks = votes * classes - np.arange(classes, dtype=np.int32).reshape(-1, *[1] * (votes.ndim - 1))
    shares = 1 / against
    shares = np.maximum(shares, (ranks == ranks.max(axis=0)) * (shares.max(axis=0) * (1 + 1e-9)))
    probabilities: Floats = np.moveaxis(shares / sum(shares), 0, -1)
    return probabilities


FAMILY = SupportVectorMachine()
