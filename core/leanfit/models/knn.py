"""k nearest neighbours. Every row as near as the k-th votes too, so the order of the rows never decides."""

import math

import numpy as np

from leanfit.arrays import Arrays, Floats
from leanfit.compiled import kernel, subroutine
from leanfit.data.folds import Folds
from leanfit.models.algebra import FULL, gather, squared_distances, training_rows
from leanfit.models.family import Batch, CrossPredictions, CrossValidation, Family, Sample
from leanfit.models.settings import Setting

INVERSE, LINEAR = 1, 2
"""Places among the choices of `weights`."""
NEAREST = 1e-12
"""A floor under distances and votes, so that a copy of a row outweighs the rest and some vote is always cast."""
GROUP, CHUNK = 16, 128
"""Distances are taken between this many queries and this many training rows at a time."""
SORTED_ROWS = 1000
"""With more rows than this, sorting each fold pays for itself."""


class Neighbours(Family):
    """The rows are kept sorted by one input, the key. A search starts where a query's key lies and works outwards."""

    name = "knn"
    settings = (
        Setting("k", 5, limits=(1, 100_000), tuned=(1, 50), log=True, grid=(0.6, 1, 2, 4), integer=True),
        Setting("weights", "equal", tuned=(0, 2), choices=("equal", "inverse", "linear")),
    )
    keeps_rows = True

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        x, step = sample.x, len(sample.y) // 256 + 1
        distinct = np.count_nonzero(np.diff(np.sort(x[:, ::step]), axis=1), axis=1)
        key = distinct.argmax(keepdims=True) if len(x) else distinct
        order = np.argsort(x[key].sum(axis=0), kind="stable")
        arrays = {"x": x.take(order, 1), "y": sample.y[order], "weights": sample.weights[order]}
        return {**arrays, "key": key, "settings": settings.copy(), "outputs": np.array([max(sample.classes, 1)])}

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        rows, y, weights = (np.array(arrays[name], np.float64, order="C") for name in ("x", "y", "weights"))
        train = Sample(rows, y, weights, 0)
        keys = x[arrays["key"]].sum(axis=0)
        order, votes = np.argsort(keys), np.zeros((len(keys), arrays["outputs"][0]))
        train_keys = train.x[arrays["key"]].sum(axis=0)
        _predict(train, train_keys, x.take(order, 1), keys[order], arrays["settings"].astype(np.float64), votes)
        predictions = np.empty_like(votes)
        predictions[order] = votes
        return predictions

    def complexity(self, arrays: Arrays) -> float:
        return float(1 / arrays["settings"][0])

    def check(self, arrays: Arrays, inputs: int, outputs: int) -> bool:
        shapes = {name: array.shape for name, array in arrays.items()}
        rows = (max((*shapes.get("y", ()), 1)),)
        wanted = {"x": (inputs, *rows), "y": rows, "weights": rows, "key": (min(inputs, 1),)}
        return bool(
            shapes == {**wanted, "settings": (2,), "outputs": (1,)}
            and arrays["key"].dtype == arrays["outputs"].dtype == np.int64
            and arrays["outputs"][0] == outputs
            and np.isin(arrays["key"], range(inputs)).all()
            and 1 <= arrays["settings"][0] <= self.settings[0].limits[1]
            and (outputs == 1 or np.isin(arrays["y"], range(outputs)).all())
        )

    def cross_predict(self, task: CrossValidation, batch: Batch) -> CrossPredictions:
        rows, folds = len(task.sample.y), task.folds
        if min(rows, len(folds.test_rows) // folds.total * 10) > SORTED_ROWS:
            return super().cross_predict(task, batch)
        votes = np.zeros((len(batch.settings), len(folds.test_rows), max(task.sample.classes, 1)))
        _cross_predict(task.sample, folds, batch, np.zeros(rows), votes)
        return CrossPredictions(votes, 1 / batch.settings[:, 0])


@kernel
def _cross_predict(sample: Sample, folds: Folds, batch: Batch, no_keys: Floats, votes: Floats) -> None:
    for fold in range(len(folds.test_starts) - 1):
        train, first, last = training_rows(folds, fold), folds.test_starts[fold], folds.test_starts[fold + 1]
        y, weights = np.empty(len(train)), np.empty(len(train))
        for at in range(len(train)):
            y[at], weights[at] = sample.y[train[at]], sample.weights[train[at]]
        for candidate in range(len(batch.settings)):
            inputs = batch.inputs[batch.starts[candidate] : batch.starts[candidate + 1]]
            part = Sample(gather(sample.x, inputs, train), y, weights, sample.classes)
            queries = gather(sample.x, inputs, folds.test_rows[first:last])
            _predict(part, no_keys, queries, no_keys, batch.settings[candidate], votes[candidate, first:last])


@kernel
def _predict(train: Sample, train_keys: Floats, x: Floats, keys: Floats, settings: Floats, votes: Floats) -> None:
    """Fill the zeroed `votes` (queries, outputs). Both sets of keys ascend; equal keys make it a plain scan."""
    (inputs, rows), outputs = train.x.shape, votes.shape[1]
    k, span = min(int(settings[0]), rows), _span(train.x) if settings[1] == LINEAR else 0.0
    group, distances = np.empty((inputs, GROUP)), np.empty((GROUP, rows))
    # For each query: its k nearest so far, nearest first, and the weights and votes of those that tie with the last.
    near, who, ties = np.empty((GROUP, k)), np.empty((GROUP, k)), np.empty((GROUP, outputs + 1))
    middle = 0
    for first in range(0, len(votes), GROUP):
        count = min(GROUP, len(votes) - first)
        for query in range(count):
            for i in range(inputs):
                group[i, query] = x[i, first + query]
            for rank in range(k):
                near[query, rank], who[query, rank] = np.inf, 0.0
            for output in range(outputs + 1):
                ties[query, output] = 0.0
        while middle < rows - 1 and train_keys[middle] < keys[first]:
            middle += 1
        low = high = middle
        while low > 0 or high < rows:
            below = keys[first] - train_keys[low - 1] if low else np.inf
            above = max(train_keys[high] - keys[first + count - 1], 0.0) if high < rows else np.inf
            radius = 0.0
            for query in range(count):
                radius = max(radius, near[query, k - 1])
            if min(below, above) ** 2 > radius:
                break
            if high == rows or (low > 0 and below < above):
                chunk, low = range(max(low - CHUNK, 0), low), max(low - CHUNK, 0)
            else:
                chunk, high = range(high, min(high + CHUNK, rows)), min(high + CHUNK, rows)
            squared_distances(distances, group, train.x, range(count), chunk, range(inputs), FULL)
            _admit(train, distances, count, chunk, near, who, ties)
        for query in range(count):
            _vote(train, near[query], who[query], ties[query], settings[1], span, votes[first + query])


@subroutine
def _span(x: Floats) -> float:
    """The diagonal of the box that holds the rows."""
    total = 0.0
    for i in range(len(x)):
        low = high = x[i, 0]
        for row in range(x.shape[1]):
            low, high = min(low, x[i, row]), max(high, x[i, row])
        total += (high - low) ** 2
    return max(math.sqrt(total), NEAREST)


@subroutine
def _admit(train: Sample, distances: Floats, count: int, chunk: range, near: Floats, who: Floats, ties: Floats) -> None:
    last, outputs = near.shape[1] - 1, ties.shape[1] - 1
    for query in range(count):
        radius = near[query, last]
        for row in range(np.uint64(chunk.start), np.uint64(chunk.stop)):
            distance = distances[query, row]
            if not distance <= radius:
                continue
            spare = np.int64(row)
            if distance < radius:
                spare, rank = np.int64(who[query, last]), last
                while rank > 0 and near[query, rank - 1] > distance:
                    near[query, rank], who[query, rank] = near[query, rank - 1], who[query, rank - 1]
                    rank -= 1
                near[query, rank], who[query, rank] = distance, row
            if near[query, last] < radius:
                radius = near[query, last]
                for output in range(outputs + 1 if ties[query, outputs] else 0):
                    ties[query, output] = 0.0
            elif radius < np.inf:
                weight, y = train.weights[spare], train.y[spare]
                ties[query, int(y) if outputs > 1 else 0] += weight if outputs > 1 else weight * y
                ties[query, outputs] += weight


@subroutine
def _vote(train: Sample, near: Floats, who: Floats, ties: Floats, weighting: float, span: float, votes: Floats) -> None:
    outputs, total, closeness = len(votes), 0.0, 1.0
    for rank in range(len(near)):
        if weighting == INVERSE:
            closeness = 1.0 / max(math.sqrt(near[rank]), NEAREST)
        elif weighting == LINEAR:
            closeness = max(1.0 - math.sqrt(near[rank]) / span, NEAREST)
        weight, y = closeness * train.weights[int(who[rank])], train.y[int(who[rank])]
        votes[int(y) if outputs > 1 else 0] += weight if outputs > 1 else weight * y
        total += weight
    for output in range(outputs):
        votes[output] = (votes[output] + closeness * ties[output]) / (total + closeness * ties[outputs])


FAMILY = Neighbours()
