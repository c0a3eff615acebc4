"""Ranks, and correlations that cannot overflow."""

import numpy as np

from leanfit.arrays import Floats, Ints

SAME_ORDER = 0.9995
"""With this correlation of ranks, one column is another in disguise."""


def ranks(values: Floats) -> Floats:
    """From 0; equal values share the mean of their ranks."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    shared: Floats = np.cumsum(counts) - (counts + 1) / 2
    return shared[codes]


def correlation(a: Floats, b: Floats) -> float:
    """Pearson's, or 0 if either is constant."""
    a, b = unit_deviations(a), unit_deviations(b)
    return float(a @ b / np.sqrt((a @ a) * (b @ b))) if a.any() and b.any() else 0.0


def unit_deviations(values: Floats) -> Floats:
    """Deviations from the mean, scaled so that their squares cannot overflow."""
    scaled: Floats = values / (np.abs(values).max() or 1.0)
    return scaled - scaled.mean() if np.ptp(scaled) else 0 * scaled


def normal_scores(codes: Ints) -> Floats:
    """Tukey's lambda distribution, which is within 0.02 of the normal here, spares an import of SciPy."""
    counts = np.bincount(codes)
    shares = (np.cumsum(counts) - counts / 2) / len(codes)
    return (4.91 * (shares**0.14 - (1 - shares) ** 0.14))[codes]
