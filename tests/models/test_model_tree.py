import numpy as np
import pytest

from leanfit.models.family import Sample
from leanfit.models.rules import Branch, Leaf
from leanfit.models.trees.model_tree import FAMILY


def fit(x, y, min_leaf=2, weights=None, classes=0):
    return FAMILY.fit(Sample(x, y, np.ones(len(y)) if weights is None else weights, classes), np.array([min_leaf]), 0)


def follow(rule, row):
    while isinstance(rule, Branch):
        rule = rule.low if row[rule.input] <= rule.threshold else rule.high
    return rule.intercept + rule.slopes @ row


def penalised(residuals, parameters):
    rows = len(residuals)
    return np.sqrt(np.mean(residuals**2)) * (rows + parameters) / (rows - parameters) if rows > parameters else np.inf


def plain_m5(x, y, min_leaf, floor):
    """M5' by brute force on (rows, inputs): the tested inputs, residuals, parameters and the smoothed predictor."""
    cuts = [
        (left.sum() * y[left].std() + (~left).sum() * y[~left].std(), column, cut)
        for column in range(x.shape[1] if y.std() >= floor else 0)
        for cut in np.sort(x[:, column])[min_leaf - 1 : len(y) - min_leaf]
        for left in [x[:, column] <= cut]
    ]
    if not cuts:
        return set(), y - y.mean(), 1, lambda row: y.mean()
    _, column, cut = min(cuts)
    left = x[:, column] <= cut
    low, high = (plain_m5(x[side], y[side], min_leaf, floor) for side in (left, ~left))
    tested = {column} | low[0] | high[0]

    def regression(used):
        design = np.c_[x[:, sorted(used)], np.ones(len(y))]
        terms = np.linalg.lstsq(design, y)[0]
        return penalised(y - design @ terms, len(terms)), sorted(used), terms, y - design @ terms

    error, used, terms, residuals = regression(tested)
    while used and (fewer := min(regression(set(used) - {other}) for other in used))[0] <= error:
        error, used, terms, residuals = fewer

    def own(row):
        return np.r_[row[used], 1] @ terms

    def smoothed(row):
        side, rows = (low, left.sum()) if row[column] <= cut else (high, (~left).sum())
        return (rows * side[3](row) + 15 * own(row)) / (rows + 15)

    below, parameters = np.r_[low[1], high[1]], low[2] + high[2] + 1
    if error <= penalised(below, parameters):
        return tested, residuals, len(terms), own
    return tested, below, parameters, smoothed


@pytest.mark.parametrize("seed", range(3))
def test_it_equals_a_brute_force_m5(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(4, 160))
    y = np.abs(x[0]) * 2 + (x[1] > 0) * x[2] + 0.2 * random.normal(size=160)
    arrays, predict = fit(x, y, 8), plain_m5(x.T, y, 8, 0.05 * y.std())[3]
    assert FAMILY.complexity(arrays) > 2
    assert FAMILY.predict(arrays, x)[:, 0] == pytest.approx([predict(row) for row in x.T])


def test_a_plane_is_pruned_to_one_leaf_even_with_a_copied_input():
    x = np.random.default_rng(0).normal(size=(4, 200))
    x[3] = x[0]
    (rule,) = FAMILY.rules(fit(x, 2 * x[0] - 3 * x[1] + 1))
    assert isinstance(rule, Leaf)
    assert [rule.slopes[0] + rule.slopes[3], *rule.slopes[1:3], rule.intercept] == pytest.approx([2, -3, 0, 1])


def test_a_leafs_model_is_weighted_least_squares():
    random = np.random.default_rng(0)
    x, weights = random.normal(size=(1, 60)), random.uniform(0.1, 1.9, 60)
    y = 3 * x[0] + 0.1 * random.normal(size=60)
    (rule,) = FAMILY.rules(fit(x, y, 25, weights))
    assert [rule.slopes[0], rule.intercept] == pytest.approx(np.polyfit(x[0], y, 1, w=np.sqrt(weights)))


def test_the_rules_give_the_predictions():
    x, new = np.random.default_rng(0).normal(size=(2, 3, 300))
    arrays = fit(x, np.abs(x[0]) + x[1] * x[2])
    (rules,) = FAMILY.rules(arrays)
    new[rules.input, :2] = rules.threshold + np.array([-1e-13, 1e-13])
    assert [follow(rules, row) for row in new.T] == pytest.approx(FAMILY.predict(arrays, new)[:, 0])


def test_classes_are_told_apart_by_a_tree_each():
    x, new = np.random.default_rng(0).normal(size=(2, 3, 400))
    arrays = fit(x, (x[0] > 0) * (1.0 + (x[1] > 0)), classes=3)
    assert np.mean(FAMILY.predict(arrays, new).argmax(axis=1) == (new[0] > 0) * (1 + (new[1] > 0))) > 0.95
