"""Partial least squares: a linear model on the few sums of the inputs that covary most with the target."""

import numpy as np
from pydantic import JsonValue

from leanfit.arrays import Arrays, Floats
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, CrossPredictions, CrossValidation, Sample, Variance
from leanfit.models.least_squares import as_predictions, blank_scores, targets_of
from leanfit.models.linear.base import Linear
from leanfit.models.linear.pls_solver import MOST_TRIED, Room, best_count, extract, predict_by_fold
from leanfit.models.settings import Setting


class PartialLeastSquares(Linear):
    """Besides a linear model's arrays it has the number of its `components` (1,) and, for a quantity's variance,
    the inputs' `centre` (inputs,), the `directions` (components, inputs) and the `noise` and total `weight` (1,).
    """

    name = "pls"
    settings = (
        Setting("components", 0, (0, 100), integer=True),
        Setting("nested", "yes", choices=("no", "yes")),
    )

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        (size, rows), targets, weights = sample.x.shape, targets_of(sample), sample.weights
        count, inputs, total = min(int(settings[0]) or MOST_TRIED, size), np.arange(size), weights.sum()
        room, centre = Room.of(count, size, rows), sample.x @ weights / total
        count = count if settings[0] else best_count(sample.x, inputs, targets, weights, count, room)
        coefficients = np.empty((size, len(targets)))
        for output, target in enumerate(targets):
            extract(sample.x, inputs, target, weights, count, room)
            coefficients[:, output] = room.slopes[:count] @ room.directions[:count, :size]
        arrays = {
            "coefficients": coefficients,
            "intercept": targets @ weights / total - centre @ coefficients,
            "components": np.array([count]),
        }
        if sample.classes:
            return arrays
        noise = weights @ room.residuals[count, :rows] ** 2 / max(rows - count - 1, 1)
        directions = room.directions[:count, :size].copy()
        return arrays | {"centre": centre, "directions": directions, "noise": noise[None], "weight": total[None]}

    def variance(self, arrays: Arrays, x: Floats) -> Variance | None:
        if "noise" not in arrays:
            return None
        scores, noise = arrays["directions"] @ x - (arrays["directions"] @ arrays["centre"])[:, None], arrays["noise"]
        return Variance(noise * (np.square(scores).sum(axis=0) + 1 / arrays["weight"]), float(noise[0]))

    def describe(self, params: dict[str, JsonValue]) -> str:
        count = params.get("components")
        return f"pls ({count} component{'s' * (count != 1)})" if count else "pls (components by cross-validation)"

    def complexity(self, arrays: Arrays) -> float:
        return float(arrays["components"][0])

    def check(self, arrays: Arrays, inputs: int, outputs: int) -> bool:
        shapes = {name: array.shape for name, array in arrays.items()}
        wanted: dict[str, tuple[int, ...]] = {"coefficients": (inputs, outputs), "intercept": (outputs,)}
        if outputs == 1:
            directions = (*shapes.get("directions", ())[:1], inputs)
            wanted |= {"centre": (inputs,), "directions": directions, "noise": (1,), "weight": (1,)}
        return shapes == wanted | {"components": (1,)} and len(wanted.get("directions", (0, 0))) == 2

    def prepare(self, sample: Sample, folds: Folds) -> Floats:
        return targets_of(sample)

    def cross_predict(self, cv: CrossValidation, batch: Batch) -> CrossPredictions:
        scores, size = blank_scores(cv, batch), int(np.diff(batch.starts).max())
        room = Room.of(min(max(int(batch.settings[:, 0].max()), MOST_TRIED), size), size, len(cv.sample.y))
        predict_by_fold(cv.sample, cv.prepared, cv.folds, batch, room, scores.predictions, scores.complexity)
        return as_predictions(scores)


FAMILY = PartialLeastSquares()
