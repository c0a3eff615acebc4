"""What the report shows of a spectrum: which of it the model uses, and how often the outer folds agreed."""

import re

import numpy as np

from leanfit.arrays import Floats
from leanfit.report.axes import axis, share_axis
from leanfit.report.figures import Plot, Series
from leanfit.result import Spectrum
from leanfit.study.finished import FinishedJob

MOST_POINTS, MOST_ROWS = 500, 500


def spectrum_figures(finished: FinishedJob) -> list[Plot]:
    return [figure for spectrum in finished.result.spectra if spectrum.bands for figure in _figures(finished, spectrum)]


def _figures(finished: FinishedJob, spectrum: Spectrum) -> list[Plot]:
    result, names = finished.result, [column.name for column in finished.dataset.columns]
    own = slice(names.index(spectrum.first), names.index(spectrum.last) + 1)
    (title, x), places = _positions(names[own]), {name: at for at, name in enumerate(names[own])}
    across, shown = axis(title, x), slice(None, None, -(-len(x) // MOST_POINTS))
    cells = finished.dataset.problem.x[own][shown]
    ordered = np.sort(cells[:, :: -(-cells.shape[1] // MOST_ROWS)], axis=1)
    last = np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0)
    low, median, high = (
        ordered[np.arange(len(last)), (share * last).round().astype(int)] for share in (0.05, 0.5, 0.95)
    )
    scale, edges = axis("Value", [*low, *high]), np.interp(np.arange(len(x) + 1) - 0.5, np.arange(len(x)), x)
    spans = edges[[end for band in spectrum.bands for end in (places[band[0]], places[band[-1]] + 1)]].repeat(2)

    def bands(bottom: float, top: float) -> list[Series]:
        heights = np.tile([bottom, top, top, bottom], len(spectrum.bands))
        return [Series("band", spans, heights, "accent", "In the model")]

    series = [
        *bands(scale.low, scale.high),
        Series("band", np.append(x[shown], x[shown][::-1]), np.append(low, high[::-1]), label="90% of the rows"),
        Series("line", x[shown], median, label="Median"),
    ]
    figures = [Plot("The choice along the spectrum", across, scale, series)]
    if result.stability:
        shares = np.array([result.stability.frequency.get(name, 0.0) for name in names[own]])
        turns = np.flatnonzero(np.diff(shares, prepend=-1, append=-1))
        steps = Series("line", edges[turns].repeat(2)[1:-1], shares[turns[:-1]].repeat(2))
        caption = "Neighbouring bands often say the same, so the folds may differ and still predict equally well."
        scale = share_axis("Share of the outer folds' searches")
        figures.append(Plot("How often each part was chosen", across, scale, [*bands(0, 1), steps], caption))
    return figures


def _positions(names: list[str]) -> tuple[str, Floats]:
    """The numbers in the columns' names, if they rise or fall throughout, and otherwise their places."""
    found = [re.findall(r"\d+(?:[.,]\d+)?", name) for name in names]
    if all(found):
        numbers = np.array([float(each[-1].replace(",", ".")) for each in found])
        if abs(np.sign(np.diff(numbers)).sum()) == len(names) - 1:
            return "The number in the column's name", numbers
    return "Place in the spectrum", np.arange(1.0, len(names) + 1)
