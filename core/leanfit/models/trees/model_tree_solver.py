"""Grows, prunes and smooths one tree of `model-tree`."""

import numpy as np

from leanfit.arrays import Arrays, Bools, Floats, Ints
from leanfit.models.family import Sample
from leanfit.models.trees.grower import grow
from leanfit.models.trees.nodes import LEAF
from leanfit.models.trees.splits import Growth
from leanfit.native.compiling import kernel
from leanfit.native.polling import stopped
from leanfit.stopping import check

SMOOTHING = 15
COLLINEAR = 1e-8
"""An input is left out of a node's model if the others explain all but this share of its variance."""
EXACT = 1e-12
"""A mean squared error that counts as none, so that rounding does not choose between perfect fits."""
MANY_COLUMNS = 32
"""With more, a row is slow enough to ask whether to stop."""


def fit_tree(sample: Sample, min_leaf: int) -> Arrays:
    inputs, rows = sample.x.shape
    grown = grow(sample, Growth(1, inputs, min_leaf, by_deviation=True), seed=0)  # the seed only settles ties
    feature, threshold, child = grown["feature"].copy(), grown["threshold"], grown["child"]
    table = np.empty((rows, inputs + 1))
    table[:, :-1], table[:, -1] = sample.x.T, sample.y
    order, spans = _spans(table, feature, threshold, child)
    models = np.zeros((len(child), inputs + 1))
    _prune(table[order], sample.weights[order], spans, feature, child, models, np.zeros(models.shape, bool))
    check()
    kept = np.flatnonzero(_smooth(spans, feature, child, models))
    leaves = feature[kept] == LEAF
    return {
        "feature": feature[kept],
        "threshold": threshold[kept],
        "child": np.where(leaves, np.cumsum(leaves) - 1, kept.searchsorted(child[kept])).astype(np.int32),
        "values": models[kept[leaves]],
        "importance": grown["importance"][None],
    }


@kernel
def _spans(table: Floats, feature: Ints, threshold: Floats, child: Ints) -> tuple[Ints, Ints]:
    """An order of the rows in which each node's are together, and each node's (start, stop) in it."""
    order, spans = np.arange(len(table)), np.empty((len(child), 2), np.int64)
    spans[0, 0], spans[0, 1] = 0, len(table)
    for node in range(len(child)):
        if feature[node] != LEAF:
            middle = start = spans[node, 0]
            for at in range(start, spans[node, 1]):
                if np.float32(table[order[at], feature[node]]) <= threshold[node]:
                    order[at], order[middle] = order[middle], order[at]
                    middle += 1
            spans[child[node], 0], spans[child[node], 1] = start, middle
            spans[child[node] + 1, 0], spans[child[node] + 1, 1] = middle, spans[node, 1]
    return order, spans


@kernel
def _expected_error(squares: float, rows: int, parameters: int) -> float:
    """The root mean squared error, times (n + v) / (n - v) for having been measured on the training rows."""
    if rows <= parameters:
        return np.inf
    return float(np.sqrt(max(squares / rows, EXACT))) * (rows + parameters) / (rows - parameters)


@kernel
def _sweep(gram: Floats, pivot: int) -> None:
    """Puts an input into the regression, or takes it out again (Goodnight 1979)."""
    scale, gram[pivot, pivot] = 1 / gram[pivot, pivot], 1.0
    for column in range(len(gram)):
        gram[pivot, column] *= scale
    for row in range(len(gram)):
        if row != pivot:
            factor, gram[row, pivot] = gram[row, pivot], 0.0
            for column in range(len(gram)):
                gram[row, column] -= factor * gram[pivot, column]


@kernel
def _moments(table: Floats, weights: Floats, columns: Ints) -> tuple[Floats, Floats]:
    """The columns' weighted means, and their sums of centred products."""
    count, total = len(columns), 0.0
    means, centred, gram = np.zeros(count), np.zeros(count), np.zeros((count, count))
    for row in range(len(table)):
        total += weights[row]
        for at in range(count):  # from the first row, so that a constant column centres to exactly zero
            means[at] += weights[row] * (table[row, columns[at]] - table[0, columns[at]])
    for at in range(count):
        means[at] = table[0, columns[at]] + means[at] / total
    for row in range(len(table)):
        if count > MANY_COLUMNS and stopped():
            break
        for at in range(count):
            centred[at] = table[row, columns[at]] - means[at]
        for at in range(count):
            factor = weights[row] * centred[at]
            for other in range(count):
                gram[at, other] += factor * centred[other]
    return means, gram


@kernel
def _regress(table: Floats, weights: Floats, columns: Ints, model: Floats) -> tuple[float, int]:
    """Fits the last of `columns` on the others, less those whose removal lowers the expected error.

    Fills `model`, and returns its sum of squared errors and its number of parameters.
    """
    means, gram = _moments(table, weights, columns)
    last, rows, parameters = len(columns) - 1, len(table), 1
    spread, inside = np.zeros(last), np.zeros(last)
    for at in range(last):
        spread[at] = gram[at, at]
    for at in range(last):
        if gram[at, at] > COLLINEAR * spread[at]:
            _sweep(gram, at)
            inside[at], parameters = 1, parameters + 1
    while parameters > 1:
        weakest, rise = 0, np.inf
        for at in range(last):
            if inside[at] and gram[at, last] ** 2 / gram[at, at] < rise:
                weakest, rise = at, gram[at, last] ** 2 / gram[at, at]
        squares = gram[last, last]
        if _expected_error(squares + rise, rows, parameters - 1) > _expected_error(squares, rows, parameters):
            break
        _sweep(gram, weakest)
        inside[weakest], parameters = 0, parameters - 1
    model[-1] = means[last]
    for at in range(last):
        if inside[at]:
            model[columns[at]] = gram[at, last]
            model[-1] -= gram[at, last] * means[at]
    return gram[last, last], parameters


@kernel
def _prune(
    table: Floats, weights: Floats, spans: Ints, feature: Ints, child: Ints, models: Floats, tested: Bools
) -> None:
    """From the leaves up, fits each node on the inputs tested at or below it, and makes it a leaf if that is better."""
    squares, parameters = np.zeros(len(child)), np.empty(len(child), np.int64)
    columns = np.empty(table.shape[1], np.int64)
    for node in range(len(child) - 1, -1, -1):
        if stopped():
            return
        start, stop, low, count = spans[node, 0], spans[node, 1], child[node], 0
        for column in range(0 if feature[node] == LEAF else table.shape[1] - 1):
            if column == feature[node] or tested[low, column] or tested[low + 1, column]:
                tested[node, column], columns[count] = True, column
                count += 1
        columns[count] = table.shape[1] - 1
        own, terms = _regress(table[start:stop], weights[start:stop], columns[: count + 1], models[node])
        squares[node], parameters[node] = own, terms
        if feature[node] != LEAF:
            below, more = squares[low] + squares[low + 1], parameters[low] + parameters[low + 1] + 1
            if _expected_error(below, stop - start, more) < _expected_error(own, stop - start, terms):
                squares[node], parameters[node] = below, more
            else:
                feature[node] = LEAF


@kernel
def _smooth(spans: Ints, feature: Ints, child: Ints, models: Floats) -> Floats:
    """Folds p' = (n p + k q) / (n + k), along the way to the root, into the leaves' models.

    Returns each node's own share in its blend, which is zero where it was pruned away.
    """
    share, inherited = np.zeros(len(child)), np.zeros(models.shape)
    share[0] = 1.0
    for node in range(len(child)):
        if share[node] and feature[node] != LEAF:
            for below in range(child[node], child[node] + 2):
                passed_on = share[node] * SMOOTHING / (spans[below, 1] - spans[below, 0] + SMOOTHING)
                share[below] = max(share[node] - passed_on, 1e-300)
                for term in range(models.shape[1]):
                    inherited[below, term] = inherited[node, term] + passed_on * models[node, term]
        elif share[node]:
            for term in range(models.shape[1]):
                models[node, term] = inherited[node, term] + share[node] * models[node, term]
    return share
