"""Synthetic samples, folds and batches, as the families take them."""

import numpy as np

from leanfit.data.folds import Folds
from leanfit.models.family import Batch, CrossValidation, Sample
from leanfit.models.settings import encode_settings

SCHEMES = ["k-fold", "repeated", "loo", "forward"]


def sample_of(rows, inputs, classes, seed=0):
    """The first two inputs carry the signal, and the weights differ."""
    random = np.random.default_rng(seed)
    x, weights = random.normal(size=(inputs, rows)), random.uniform(0.5, 1.5, rows)
    y = (x[0] - x[min(1, inputs - 1)] * 0.8 + 0.2 * random.normal(size=rows)) / 1.3
    if classes:
        y = (y.argsort().argsort() * classes // rows).astype(float)
    return Sample(x, y, weights, classes)


def folds_of(rows, scheme):
    random = np.random.default_rng(1)
    blocks, repetitions = {"k-fold": (4, 1), "repeated": (2, 2), "loo": (rows, 1), "forward": (4, 1)}[scheme]
    block_of = np.array([random.permutation(rows) % blocks for _ in range(repetitions)]) - (scheme == "forward")
    tests = [np.flatnonzero(line == block) for line in block_of for block in range(line.max() + 1)]
    if scheme == "forward":
        tests[0] = tests[0][1:]  # as for a row whose group was seen earlier
    starts = np.cumsum([0, *map(len, tests)])
    return Folds(block_of, len(tests) // repetitions, scheme == "forward", np.concatenate(tests), starts)


def task_of(family, sample, folds):
    return CrossValidation(sample, folds, 3, family.prepare(sample, folds))


def batch_of(family, subsets, classes, **params):
    sizes = np.array([len(subset) for subset in subsets])
    settings = family.resolve(np.tile(encode_settings(family.settings, params), (len(sizes), 1)), sizes, classes)
    return Batch(np.cumsum([0, *sizes]), np.concatenate(subsets).astype(np.int64), settings)


def settings_of(family, size, classes, **params):
    return batch_of(family, [range(size)], classes, **params).settings[0]
