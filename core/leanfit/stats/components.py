"""Principal components, and whether they suit a table."""

from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Floats


def principal_axes(centred: Floats) -> tuple[Floats, Floats]:
    """The axes (components, inputs) and variances of `centred` (inputs, rows), largest first, none of them null."""
    axes, singular, _ = np.linalg.svd(centred, full_matrices=False)
    real = singular > singular[0] * 1e-12
    return axes.T[real], singular[real] ** 2 / centred.shape[1]


@dataclass(frozen=True)
class Suitability:
    """Whether columns are correlated enough for principal components to summarise them."""

    kmo: float
    """Kaiser, Meyer and Olkin's measure, from 0 to 1; above 0.6 is usually called suitable."""
    chi2: float
    p: float
    """Bartlett's test of the hypothesis that no two columns are correlated."""


def suitability(values: Floats) -> Suitability | None:
    """Of the columns in `values` (columns, rows) that vary; None unless their correlations have an inverse."""
    from scipy.special import chdtrc  # slow to import, and few jobs come here

    values = values[np.ptp(values, axis=1) > 0]
    columns, rows = values.shape
    if not 2 <= columns < rows:
        return None
    correlations = np.corrcoef(values)
    spreads, axes = np.linalg.eigh(correlations)
    if spreads[0] < 1e-12 * spreads[-1]:
        return None
    inverse = axes / spreads @ axes.T
    pairs = np.triu_indices(columns, 1)
    simple = (correlations[pairs] ** 2).sum()
    partial = (inverse**2 / np.outer(inverse.diagonal(), inverse.diagonal()))[pairs].sum()
    kmo = simple / (simple + partial) if simple else 0.5  # Zhang et al., equation 1, and its limit
    chi2 = max(-(rows - 1 - (2 * columns + 5) / 6) * np.log(spreads).sum(), 0.0)
    return Suitability(float(kmo), float(chi2), float(chdtrc(len(pairs[0]), chi2)))
