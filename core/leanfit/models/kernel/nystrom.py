"""Kernel ridge's loss, over functions of a few rows alone, the *centres* (Nyström's method, or subset of regressors).

The settings are alpha, gamma and the number of centres.
"""

from collections.abc import Iterator

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.folds import Folds
from leanfit.models.family import Sample
from leanfit.models.kernel import kernel_ridge_solver
from leanfit.models.least_squares import targets_of
from leanfit.native.cholesky import back_substitute, cholesky
from leanfit.native.compiling import kernel
from leanfit.native.memory import workspace, zeros
from leanfit.native.products import DEPTH, FULL, UPPER, exponentiate, multiply, squared_distances
from leanfit.stopping import check

MOST_CELLS = 2**16
"""Rows meet the centres in chunks of about this many pairs, which stay in the cache."""
MOST_POOLED = 2**24
"""The most moments that are kept for a repetition's folds to share."""
JITTER = 1e-10
"""For each row, a penalty that keeps the centres' equations solvable when centres nearly coincide."""

Solution = tuple[Floats, Floats, Floats]
"""The centres (inputs, centres), their coefficients (centres, outputs) and the intercept (outputs,)."""


def fit(sample: Sample, settings: Floats, seed: int) -> Solution:
    alpha, gamma, count = settings
    centres = sample.x.take(np.random.default_rng(seed).choice(len(sample.y), int(count), replace=False), 1)
    moments = _penalty(centres, max(sample.classes, 1), alpha, gamma)
    _add_rows(moments, sample, centres, gamma)
    return _solve(moments, sample.weights.sum(), centres)


def worth_pooling(sample: Sample, folds: Folds, count: int) -> bool:
    """Whether one pass with every fold's `count` centres is cheaper than a pass each, and its moments fit."""
    if folds.forward:
        return False
    pooled = count / (1 - np.diff(folds.test_starts).max() / len(sample.y))
    moments = folds.blocks * (pooled + 1 + max(sample.classes, 1)) ** 2
    return bool(pooled**2 < (folds.blocks - 1) * count**2 and moments < MOST_POOLED)


def pooled_fits(sample: Sample, folds: Folds, settings: Floats, seed: int) -> Iterator[Solution]:
    """Each fold's model. Its centres are its first training rows in one random order, so the folds share most of them.

    A held-out row is never a centre: with no training row to hold it in place, it would spoil its own prediction.
    """
    (alpha, gamma, count), inputs, outputs = settings, np.arange(len(sample.x)), max(sample.classes, 1)
    order = np.random.default_rng(seed).permutation(len(sample.y))
    for block_of in folds.block_of:
        places = [np.flatnonzero(block_of[order] != block)[: int(count)].copy() for block in range(folds.blocks)]
        pool = sample.x.take(order[: np.max(places) + 1], 1)
        total = _penalty(pool, outputs, alpha, gamma)
        parts = [zeros(*total.shape) for _ in places]
        for block, part in enumerate(parts):
            _add_rows(part, sample.part(inputs, np.flatnonzero(block_of == block)), pool, gamma)
            total += part
        moments = workspace(int(count) + 1 + outputs, int(count) + 1 + outputs)
        for block, own in enumerate(places):
            _pick_difference(moments, total, parts[block], np.append(own, np.arange(pool.shape[1], len(total))))
            yield _solve(moments, sample.weights[block_of != block].sum(), pool.take(own, 1))


def _penalty(centres: Floats, outputs: int, alpha: float, gamma: float) -> Floats:
    """The moments of no rows, over the centres' kernels, a constant and the targets."""
    count = centres.shape[1]
    moments = workspace(count + 1 + outputs, count + 1 + outputs)
    kernel_ridge_solver.kernel_matrix(moments, centres, len(centres), count, gamma)
    moments *= alpha
    return moments


def _add_rows(moments: Floats, sample: Sample, centres: Floats, gamma: float) -> None:
    targets, count, width = targets_of(sample), centres.shape[1], len(moments)
    step = DEPTH * max(MOST_CELLS // (DEPTH * count), 1)
    table = workspace(step, width)
    for first in range(0, len(sample.y), step):
        part = slice(first, first + step)
        roots = np.sqrt(sample.weights[part])
        table[: len(roots), count], table[: len(roots), count + 1 : width] = 1.0, targets[:, part].T
        _add_moments(moments, table, width, sample.x[:, part].copy(), roots, centres, gamma)
        check()


def _solve(moments: Floats, weight: float, centres: Floats) -> Solution:
    count, width = centres.shape[1], len(moments)
    moments[np.diag_indices(count)] += JITTER * weight
    if not cholesky(moments, count + 1, width):
        raise np.linalg.LinAlgError("alpha is too small for these rows")
    solution = moments[: count + 1, count + 1 : width].T.copy()
    for line in solution:
        back_substitute(moments, count + 1, line)
    return centres, solution[:, :count].T.copy(), solution[:, count].copy()


@kernel
def _pick_difference(out: Floats, total: Floats, part: Floats, places: Ints) -> None:
    for i in range(len(places)):
        for j in range(i, len(places)):
            out[i, j] = total[places[i], places[j]] - part[places[i], places[j]]


@kernel
def _add_moments(
    moments: Floats, table: Floats, width: int, x: Floats, roots: Floats, centres: Floats, gamma: float
) -> None:
    """The columns of `table` after the centres' already hold a constant and the targets."""
    rows, count = range(len(roots)), centres.shape[1]
    squared_distances(table, x, centres, rows, range(count), range(len(x)), FULL)
    for row in rows:
        exponentiate(table[row, :count], -gamma)
        root = roots[row]
        for column in range(width):
            table[row, column] *= root
    multiply(moments, 1.0, 1.0, table, table, range(count + 1), range(width), rows, UPPER)
