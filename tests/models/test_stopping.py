"""Each of these fits would take from minutes to days."""

import threading
import time

import numba
import numpy as np
import pytest
from sklearn.linear_model import SGDRegressor

from leanfit.data.folds import Folds
from leanfit.models.estimator import Estimator
from leanfit.models.family import Batch, load_family
from leanfit.native.cholesky import cholesky
from leanfit.native.memory import workspace
from leanfit.native.products import FULL, multiply, squared_distances
from leanfit.stopping import Stop, Stopped, check
from tests.models.samples import batch_of, folds_of, sample_of, task_of

ENDLESS = {"epochs": 10**6, "validation": 0}
CASES = {
    "network": ("network", 400, 5, 0, {"hidden": 1000} | ENDLESS),
    "network by Adam": ("network", 3000, 20, 0, {"hidden": 1000} | ENDLESS),
    "svm": ("svm", 20_000, 20, 0, {"kernel": "poly", "C": 1e9}),
    "svm by pivoting": ("svm", 400, 5, 3, {"kernel": "poly", "C": 1e9}),
    "boosting": ("boosting", 9000, 50, 0, {"trees": 10_000, "leaves": 256, "rate": 1e-4}),
    "forest": ("forest", 9000, 50, 0, {"trees": 2000}),
    "model-tree": ("model-tree", 20_000, 100, 0, {}),
    "logistic": ("logistic", 3000, 300, 20, {"C": 1e8}),
    "knn": ("knn", 20_000, 20, 0, {"k": 10_000}),
    "ridge": ("ridge", 1500, 700, 0, {}),
    "quadratic": ("quadratic", 3000, 16, 0, {"penalty": 0, "terms": 200}),
    "pls": ("pls", 20_000, 300, 0, {}),
    "kernel-ridge": ("kernel-ridge", 2000, 5, 0, {}),
    "kernel-ridge on centres": ("kernel-ridge", 20_000, 5, 0, {}),
    "gaussian-process": ("gaussian-process", 3000, 20, 3, {"centres": 2000}),
    "gaussian-process on centres": ("gaussian-process", 20_000, 5, 3, {"steps": 0}),
    "blend": ("blend", 20_000, 50, 0, {}),
}


def stop_midway(work):
    """Raises unless the work is still going after a moment, and then ends within the promised five seconds."""
    stop, began = Stop(), time.thread_time()
    threading.Timer(0.2, stop.request).start()
    with pytest.raises(Stopped), stop:
        work()
    assert time.thread_time() - began < 5


def many_folds(rows, repetitions=20):
    one = folds_of(rows, "k-fold")
    starts = np.append(0, np.tile(np.diff(one.test_starts), repetitions).cumsum())
    return Folds(one.block_of.repeat(repetitions, axis=0), 4, False, np.tile(one.test_rows, repetitions), starts)


@pytest.mark.parametrize(("name", "rows", "inputs", "classes", "params"), CASES.values(), ids=CASES)
def test_a_long_cross_validation_ends_when_it_is_stopped(name, rows, inputs, classes, params):
    family, folds = load_family(name), many_folds(rows, 20_000 // rows)
    count = min(10**7 // (len(folds.test_rows) * max(classes, 1)), 1000)
    one = batch_of(family, [range(inputs)], classes, **params)
    batch = Batch(np.arange(count + 1) * inputs, np.tile(one.inputs, count), one.settings.repeat(count, axis=0))
    task = task_of(family, sample_of(rows, inputs, classes), folds)
    small = task_of(family, sample_of(40, 2, classes), folds_of(40, "k-fold"))
    family.cross_predict(small, batch_of(family, [[0, 1]], classes))  # compiles
    stop_midway(lambda: family.cross_predict(task, batch))


def test_a_users_estimator_is_interrupted_in_its_python_code():
    class Sleeper(SGDRegressor):
        def fit(self, x, y, sample_weight=None):
            while True:
                time.sleep(0.01)

    stop_midway(lambda: Estimator(Sleeper()).fit(sample_of(20, 2, 0), np.empty(0), 0))


def test_large_products_and_factors_are_left_unfinished_by_a_stopped_thread_alone():
    @numba.njit
    def fill(product, distances, factor, ones, twos):
        multiply(product, 0.0, 1.0, ones, ones, range(300), range(300), range(300), FULL)
        squared_distances(distances, ones, twos, range(300), range(300), range(300), FULL)
        cholesky(factor, len(factor), len(factor))

    def last_cells():
        ones, product, distances, factor = (workspace(300, 300) for _ in range(4))
        ones[:] = 1.0
        np.fill_diagonal(factor, 4.0)
        fill(product, distances, factor, ones, 2 * ones)
        cells.append([matrix[299, 299] for matrix in (product, distances, factor)])

    def in_this_thread_and_another():
        last_cells()
        other = threading.Thread(target=last_cells)
        other.start()
        other.join()

    cells, stop = [], Stop()
    stop.request()
    with pytest.raises(Stopped), stop:
        in_this_thread_and_another()
    last_cells()
    assert cells == [[0, 0, 4], [300, 300, 2], [300, 300, 2]]


def test_an_error_that_follows_from_a_stop_is_not_reported_as_a_failure():
    stop = Stop()
    stop.request()
    with pytest.raises(Stopped), stop:
        np.linalg.cholesky(np.zeros((2, 2)))
    check()
