"""The shape of a spectrum of which a model uses only a part.

A shift hardly shows in a few wavelengths, though it spoils their prediction. So where a new table has the rest of the
spectrum too, that is compared with the training spectra.
"""

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.coding import learn_coding
from leanfit.data.problem import Dataset
from leanfit.prediction.combinations import LEAST_ROWS, Combinations, Positive, Subspace, learn_region
from leanfit.result import Record
from leanfit.table import Table

MOST_WAVELENGTHS = 64


class WholeSpectrum(Record):
    names: tuple[str, ...]
    """Evenly spaced along it."""
    used: tuple[int, ...]
    """The places, among the model's columns, of those that belong to it."""
    means: tuple[float, ...]
    scales: tuple[Positive, ...]
    region: Combinations | Subspace

    def remoteness(self, table: Table) -> Floats:
        """(rows,): as in `Doubts` where a spectrum is unlike those of training. 0 elsewhere, or if it is incomplete."""
        if not table.by_name.keys() >= set(self.names):
            return np.zeros(len(table.rows))
        cells = np.array([table.by_name[name].values for name in self.names])
        with np.errstate(over="ignore", invalid="ignore"):
            distances = self.region.form().distances(((cells.T - self.means) / self.scales).T)
        return np.where(distances > self.region.limit, distances / self.region.typical, 0.0)


def whole_spectra(dataset: Dataset, columns: Ints) -> tuple[WholeSpectrum, ...]:
    """For each spectrum that holds some of the model's `columns`, and some others."""
    problem, found = dataset.problem, []
    for first, stop in problem.spectra:
        used = np.flatnonzero((first <= columns) & (columns < stop))
        spaced = np.linspace(first, stop - 1, min(stop - first, MOST_WAVELENGTHS)).round().astype(np.int64)
        complete = ~np.isnan(problem.x[spaced]).any(axis=0)
        if 0 < len(used) < stop - first and complete.sum() >= LEAST_ROWS:
            x = problem.x[np.ix_(spaced, complete)]
            coding = learn_coding(x, np.zeros(len(x), bool))
            spectrum = WholeSpectrum(
                names=tuple(dataset.columns[column].name for column in spaced),
                used=used.tolist(),
                means=coding.mean.tolist(),
                scales=coding.scale.tolist(),
                region=learn_region(coding, x, problem.units[complete])[0],
            )
            found.append(spectrum)
    return tuple(found)
