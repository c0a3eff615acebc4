"""Principal components as further inputs, and whether they suit a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data.coding import Coding
from leanfit.data.preprocessing.base import FittedStep, PreprocessingStep
from leanfit.result import Components


@dataclass(frozen=True, eq=False)
class Projection(FittedStep):
    """The inputs `picked` as they are, followed by `loadings` (components, inputs) times all inputs."""

    name = "projection"
    picked: Ints
    loadings: Floats

    def apply(self, inputs: Floats) -> Floats:
        return np.vstack([inputs[self.picked], self.loadings @ inputs])

    def restricted(self, outputs: Ints) -> tuple["Projection", Ints]:
        picked = self.picked[outputs[outputs < len(self.picked)]]
        return Projection(picked, self.loadings), np.arange(self.loadings.shape[1])

    def weights_on_inputs(self, weights: Floats) -> Floats:
        on_inputs: Floats = weights[len(self.picked) :] @ self.loadings
        on_inputs[self.picked] += weights[: len(self.picked)]
        return on_inputs


@dataclass(frozen=True)
class PrincipalComponents(PreprocessingStep):
    """They are of the unscaled columns, as in Zhang et al., and are then standardised themselves."""

    notes = ("The model uses principal components of all the columns, so every column must still be measured.",)
    count: int

    def fit(self, inputs: Floats, coding: Coding) -> Projection:
        axes, variances = principal_axes(inputs * coding.scale[:, None])
        loadings = axes[: self.count] * coding.scale / np.sqrt(variances[: self.count, None])
        return Projection(np.arange(len(inputs)), loadings)

    def needed(self, masks: Bools) -> Bools:
        return np.ones_like(masks)

    def result_keys(self, inputs: Floats, coding: Coding, categorical: Bools) -> dict[str, Any]:
        variances = principal_axes(inputs * coding.scale[:, None])[1]
        # A category's indicators add up to a constant, which would leave the correlations without an inverse.
        kmo, chi2, p = suitability(inputs[~categorical[coding.source]]) or (None, None, None)
        count, shares = min(self.count, len(variances)), (variances / variances.sum()).tolist()
        components = Components(count=count, explained_variance=shares, kmo=kmo, bartlett_chi2=chi2, bartlett_p=p)
        return {"components": components}


def principal_axes(centred: Floats) -> tuple[Floats, Floats]:
    """The axes (components, inputs) and variances of `centred` (inputs, rows), largest first, none of them null."""
    axes, singular, _ = np.linalg.svd(centred, full_matrices=False)
    real = singular > singular[0] * 1e-12
    return axes.T[real], singular[real] ** 2 / centred.shape[1]


def suitability(values: Floats) -> tuple[float, float, float] | None:
    """Whether the columns of `values` (columns, rows) that vary are correlated enough for components to sum them up.

    Returns the Kaiser-Meyer-Olkin measure, and the chi-square and p of Bartlett's test that no two are correlated;
    None unless their correlations have an inverse.
    """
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
    return float(kmo), float(chi2), float(chdtrc(len(pairs[0]), chi2))
