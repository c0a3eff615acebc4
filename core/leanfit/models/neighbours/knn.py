"""k nearest neighbours. Every row as near as the k-th votes too, so the order of the rows never decides."""

import numpy as np

from leanfit.arrays import Arrays, Floats
from leanfit.models.family import Batch, CrossPredictions, CrossValidation, Family, Sample, one_fold
from leanfit.models.neighbours.voting import cross_vote
from leanfit.models.settings import Setting

FURTHEST_INPUT = 1e100
"""Beyond this, a squared distance could overflow."""


class Neighbours(Family):
    name = "knn"
    settings = (
        Setting("k", 5, limits=(1, 100_000), tuned=(1, 50), log=True, grid=(0.6, 1, 2, 4), integer=True),
        Setting("weights", "equal", tuned=(0, 2), choices=("equal", "inverse", "linear")),
    )
    keeps_rows = True

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        outputs = np.array([max(sample.classes, 1)])
        arrays = {"x": sample.x, "y": sample.y, "weights": sample.weights, "settings": settings, "outputs": outputs}
        return {name: array.copy() for name, array in arrays.items()}

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        rows, y, weights, settings, queries = (
            np.array(array, np.float64, order="C")
            for array in (arrays["x"], arrays["y"], arrays["weights"], arrays["settings"], x)
        )
        train, count = Sample(rows, y, weights, int(arrays["outputs"][0])), x.shape[1]
        fold = one_fold(len(y))._replace(test_rows=np.arange(count), test_starts=np.array([0, count]))
        queries.clip(-FURTHEST_INPUT, FURTHEST_INPUT, out=queries)
        votes: Floats = cross_vote(train, fold, Batch.of_one(len(x), settings), queries)[0]
        return votes

    def complexity(self, arrays: Arrays) -> float:
        return float(1 / arrays["settings"][0])

    def check(self, arrays: Arrays, inputs: int, outputs: int) -> bool:
        shapes = {name: array.shape for name, array in arrays.items()}
        rows = (max((*shapes.get("y", ()), 1)),)
        wanted = {"x": (inputs, *rows), "y": rows, "weights": rows}
        return bool(
            shapes == {**wanted, "settings": (2,), "outputs": (1,)}
            and arrays["outputs"].dtype == np.int64
            and arrays["outputs"][0] == outputs
            and 1 <= arrays["settings"][0] <= self.settings[0].limits[1]
            and (outputs == 1 or np.isin(arrays["y"], range(outputs)).all())
        )

    def cross_predict(self, cv: CrossValidation, batch: Batch) -> CrossPredictions:
        return CrossPredictions(cross_vote(cv.sample, cv.folds, batch), 1 / batch.settings[:, 0])


FAMILY = Neighbours()
