"""Least squares on main effects, interactions and squares. A product is only ever chosen with its main effects."""

import numpy as np
from pydantic import JsonValue

from leanfit.arrays import Arrays, Bools, Floats, Ints
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, CrossPredictions, CrossValidation, Family, Sample, Variance, one_fold
from leanfit.models.least_squares import FoldLayout, blank_scores, layout_of
from leanfit.models.rules import Leaf
from leanfit.models.settings import Setting
from leanfit.models.surface.stepwise import Room, predict_by_fold
from leanfit.stopping import check

MOST_PAIRED, MOST_INPUTS = 16, 60
"""Of more inputs than these, a fit screens for those that may have products, and for those that may be used at all."""


class Quadratic(Family):
    """Its arrays are `factors` (terms, 2), as in `stepwise.py`, `coefficients` (terms,), the constant's first,
    their `covariance` (terms, terms), the `noise` (1,), and each input's `importance`.
    """

    name = "quadratic"
    tasks = ("regression",)
    ranks_inputs = True
    tuning_rows = 3000
    settings = (
        Setting("penalty", 1.0, (0.0, 100.0), tuned=(0.9, 3.0), log=True),
        Setting("terms", 60, (1, 200), integer=True),
    )

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        inputs = _screened(sample, settings) if len(sample.x) > MOST_PAIRED else np.arange(len(sample.x))
        factors, coefficients = _choose(sample, inputs, settings, MOST_PAIRED)
        table = terms_at(factors, sample.x)
        weighted = table * sample.weights
        moments, residuals = weighted @ table.T, sample.y - coefficients @ table
        noise = sample.weights @ residuals**2 / max(len(residuals) - len(factors), 1)
        shares = coefficients**2 * np.maximum(moments.diagonal() / moments[0, 0] - (moments[0] / moments[0, 0]) ** 2, 0)
        return {
            "factors": factors,
            "coefficients": coefficients,
            "covariance": noise * np.linalg.inv(moments),
            "noise": np.array([noise]),
            "importance": np.sqrt(np.bincount(factors.ravel(), shares.repeat(2), len(sample.x) + 1)[1:]),
        }

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        values: Floats = arrays["coefficients"] @ terms_at(arrays["factors"], x)
        return values[:, None]

    def variance(self, arrays: Arrays, x: Floats) -> Variance:
        table = terms_at(arrays["factors"], x)
        return Variance((arrays["covariance"] @ table * table).sum(axis=0).clip(0), float(arrays["noise"][0]))

    def describe(self, params: dict[str, JsonValue]) -> str:
        return "quadratic, with every term" if params.get("penalty") == 0 else "quadratic, with its terms chosen"

    def complexity(self, arrays: Arrays) -> float:
        return len(arrays["factors"]) - 1.0

    def importance(self, arrays: Arrays) -> Floats:
        return arrays["importance"]

    def rules(self, arrays: Arrays) -> tuple[Leaf]:
        (lower, higher), weights = arrays["factors"].T, arrays["coefficients"]
        linear = np.bincount(higher, weights * (lower == 0), len(arrays["importance"]) + 1).astype(np.float64)
        terms = zip(lower.tolist(), higher.tolist(), weights.tolist(), strict=True)
        products = tuple((one - 1, other - 1, weight) for one, other, weight in terms if one)
        return (Leaf(float(linear[0]), linear[1:], products),)

    def check(self, arrays: Arrays, inputs: int, outputs: int) -> bool:
        terms = arrays["coefficients"].size if "coefficients" in arrays else 0
        shapes = {"factors": (terms, 2), "coefficients": (terms,), "covariance": (terms, terms)}
        if {name: array.shape for name, array in arrays.items()} != shapes | {"noise": (1,), "importance": (inputs,)}:
            return False
        factors = arrays["factors"]
        ascending = (np.diff(factors, prepend=0, append=inputs) >= 0).all()
        return outputs == 1 and factors.dtype == np.int64 and bool(ascending)

    def prepare(self, sample: Sample, folds: Folds) -> tuple[FoldLayout, Bools]:
        return layout_of(sample, folds), _two_level(sample.x)

    def cross_predict(self, cv: CrossValidation, batch: Batch) -> CrossPredictions:
        (layout, two_level), scores, sizes = cv.prepared, blank_scores(cv, batch), np.diff(batch.starts)
        if len(narrow := np.flatnonzero(sizes <= MOST_PAIRED)):
            size = int(sizes[narrow].max())
            given = cv.sample, layout, cv.folds, batch, narrow, two_level, size, Room.of(size, size)
            predict_by_fold(*given, scores.predictions, scores.complexity)
        for wide in np.flatnonzero(sizes > MOST_PAIRED):
            alone = Batch(batch.starts[wide : wide + 2], batch.inputs, batch.settings[wide : wide + 1])
            crossed = super().cross_predict(cv, alone)
            scores.predictions[wide], scores.complexity[wide] = crossed.predictions[0], crossed.complexity[0]
        return scores


def terms_at(factors: Ints, x: Floats) -> Floats:
    """(inputs, rows) -> (terms, rows)"""
    padded = np.concatenate([np.ones((1, x.shape[1])), x])
    table: Floats = padded[factors[:, 0]] * padded[factors[:, 1]]
    return table


def _two_level(x: Floats) -> Bools:
    """(inputs,): those with two values, but for missing cells, which are 0. A 0 midway between is a third level."""
    low, high = x.min(axis=1), x.max(axis=1)
    ends = (x == low[:, None]) | (x == high[:, None])
    two: Bools = ends.all(axis=1) | ((ends | (x == 0)).all(axis=1) & (abs(low + high) > 1e-9))
    return two


def _choose(sample: Sample, inputs: Ints, settings: Floats, paired: int) -> tuple[Ints, Floats]:
    """The chosen terms' factors, numbered as the sample's inputs are, and their coefficients."""
    own, folds = sample._replace(x=sample.x.take(inputs, axis=0)), one_fold(len(sample.y))
    room = Room.of(len(inputs), min(paired, len(inputs)), len(sample.x) - len(inputs))
    batch = Batch.of_one(len(inputs), settings)
    given = own, layout_of(own, folds), folds, batch, np.zeros(1, np.int64), _two_level(own.x), paired, room
    predict_by_fold(*given, np.empty((1, 0, 1)), np.zeros(1))
    check()
    return np.sort(np.append(0, inputs + 1)[room.factors[room.best]], axis=1), room.coefficients[room.best]


def _screened(sample: Sample, settings: Floats) -> Ints:
    """The most promising inputs, best first: those of a model of main effects, then by what they add to it."""
    weights, x = sample.weights / sample.weights.sum(), sample.x

    def explained(y: Floats) -> Floats:
        """By each input and by its square."""
        centred = weights * (y - weights @ y)
        sums = [
            (each @ centred) ** 2 / np.maximum(each**2 @ weights - (each @ weights) ** 2, 1e-6) for each in (x, x * x)
        ]
        total: Floats = sums[0] + sums[1]
        return total

    likely = np.argsort(-explained(sample.y), kind="stable")[:MOST_INPUTS]
    factors, coefficients = _choose(sample, likely, settings, 0)
    promise = explained(sample.y - coefficients @ terms_at(factors, x))
    promise[factors[1:, 1] - 1] = promise.max() + abs(coefficients[1:])
    return np.argsort(-promise, kind="stable")[:MOST_INPUTS]


FAMILY = Quadratic()
