"""Penalised least squares with a free intercept, one fit at a time, for `ridge` and `kernel-ridge`."""

import numpy as np

from leanfit.arrays import Floats
from leanfit.models.family import Sample

LEAST_ALPHA = 1e-8
"""A smaller penalty would be lost in rounding, and identical inputs would then have no solution."""


def targets_of(sample: Sample) -> Floats:
    """(outputs, rows): the target, or class indicators scaled so that a softmax of their fit is about right."""
    if not sample.classes:
        return sample.y[None].copy()
    # At a scale of `classes` the softmax has the slope of the fit itself; a real signal calls for a little more.
    indicators: Floats = (sample.y == np.arange(sample.classes)[:, None]) * (sample.classes + 1.0)
    return indicators


def solve_primal(x: Floats, targets: Floats, weights: Floats, alpha: float) -> tuple[Floats, Floats]:
    """Coefficients (inputs, outputs) and intercept (outputs,), solved in the smaller of inputs and rows."""
    shares, roots = weights / weights.sum(), np.sqrt(weights)
    centre, level = x @ shares, targets @ shares
    x, targets = (x - centre[:, None]) * roots, ((targets - level[:, None]) * roots).T
    if len(x) <= len(weights):
        coefficients = solve_penalised(x @ x.T, x @ targets, alpha)
    else:
        coefficients = x @ solve_penalised(x.T @ x, targets, alpha)
    return coefficients, level - centre @ coefficients


def solve_penalised(gram: Floats, right: Floats, alpha: float) -> Floats:
    """(gram + alpha I)^-1 right. It overwrites `gram`."""
    gram.flat[:: len(gram) + 1] += max(alpha, LEAST_ALPHA)
    return np.ascontiguousarray(np.linalg.solve(gram, right), np.float64)
