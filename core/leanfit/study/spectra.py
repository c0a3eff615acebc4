"""What the result says of a table's spectra."""

import numpy as np

from leanfit.arrays import Bools
from leanfit.data.preprocessing.spectral import SHORTEST, Treatment
from leanfit.data.problem import Dataset, Problem
from leanfit.data.spectra import runs_of
from leanfit.models.fitted import FittedModel
from leanfit.result import Spectrum
from leanfit.spec.preprocess import SPECTRAL


def spectra_of(dataset: Dataset, mask: Bools, model: FittedModel) -> list[Spectrum]:
    steps = [SPECTRAL[code] for step in model.preprocessing if isinstance(step, Treatment) for code in step.operations]
    names = [column.name for column in dataset.columns]
    return [
        Spectrum(
            first=names[start],
            last=names[stop - 1],
            wavelengths=stop - start,
            bands=[names[first:last] for first, last in (start + runs_of(mask[start:stop])).tolist()],
            steps=steps if np.count_nonzero(mask[start:stop]) >= SHORTEST else [],
        )
        for start, stop in dataset.problem.spectra
    ]


def in_bands(problem: Problem, mask: Bools) -> Bools:
    """The chosen wavelengths that lie in a run of others. Alone, such a one can be neither left out nor varied."""
    inside = np.zeros_like(mask)
    for start, stop in problem.spectra:
        for first, last in (start + runs_of(mask[start:stop])).tolist():
            inside[first:last] = last - first >= SHORTEST
    return inside
