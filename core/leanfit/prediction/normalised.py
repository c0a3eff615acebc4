"""The formula of a linear model that first normalises a spectrum.

A weighted sum of a standard normal variate is a weighted sum of the spectrum itself, over one standard deviation.
"""

from collections.abc import Callable

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.preprocessing.spectral import SHORTEST, SNV, Treatment
from leanfit.models.rules import Leaf
from leanfit.prediction.terms import Terms, readable

BLANKS = "The formula needs every wavelength, and gives #N/A for a blank one. leanfit takes its neighbours' value."


class Normalised:
    """Defines each spectrum's spread, in `lines` and by `add(heading, expression)`, and then writes sums."""

    def __init__(self, step: Treatment, terms: Terms, add: Callable[[str, str], str]) -> None:
        self._step, self._terms, self._add = step, terms, add
        turn = step.operations.tolist().index(SNV)
        self._earlier, self._later = step.operations[:turn], step.operations[turn + 1 :]
        spectra = np.split(np.arange(step.places.shape[1]), np.flatnonzero(np.diff(step.places[1])) + 1)
        self.lines: list[str] = []
        self._spreads = [
            (own, *self._spread(own, f"spread{count if spectra[1:] else ''}"))
            for count, own in enumerate(spectra, 1)
            if len(own) >= SHORTEST
        ]

    def in_words(self, leaf: Leaf, spread: float) -> str:
        rest, ratios = self._parts(leaf)
        # Dividing by a small spread magnifies rounding.
        sums = [f" + ({self._terms.in_words(part, spread * size)}) / {name}" for part, name, _, size in ratios]
        return self._terms.in_words(rest, spread) + "".join(sums)

    def in_cells(self, leaf: Leaf) -> str:
        rest, ratios = self._parts(leaf)
        sums = [f"+({self._terms.in_cells(part, self._add)})/{cell}" for part, _, cell, _ in ratios]
        return self._terms.in_cells(rest, self._add) + "".join(sums)

    def _parts(self, leaf: Leaf) -> tuple[Leaf, list[tuple[Leaf, str, str, float]]]:
        """What is not normalised, and for each spectrum the sum that its spread divides."""
        step, ratios = self._step, []
        treated = leaf.slopes[step.places[0]] * step.after[1]
        weights = step.traced(treated.copy(), self._later)
        for own, name, cell, size in self._spreads:
            centred = np.zeros_like(weights)
            centred[own], weights[own] = weights[own] - weights[own].mean(), 0.0
            ratios.append((self._sum(centred), name, cell, size))
        rest, slopes = self._sum(weights), leaf.slopes.copy()
        slopes[step.places[0]] = rest.slopes[step.places[0]]
        return Leaf(leaf.intercept + rest.intercept - treated @ step.after[0], slopes), ratios

    def _sum(self, weights: Floats) -> Leaf:
        """A weighted sum of the values that are normalised, as one of the coded inputs."""
        step, slopes = self._step, np.zeros(len(self._terms.coding.source))
        raw = step.traced(weights, self._earlier)
        slopes[step.places[0]] = raw * step.before[1]
        return Leaf(float(raw @ step.before[0]), slopes)

    def _spread(self, own: Ints, name: str) -> tuple[str, str, float]:
        """Its name and cell, and a size that it is seldom far below."""
        terms, places = self._terms, self._step.places
        sums = [self._sum(1.0 * (np.arange(places.shape[1]) == at)) for at in own]
        columns = terms.coding.source[places[0, own]].tolist()
        size = float(np.std([each.intercept for each in sums])) or 1.0
        names = [readable(terms.columns[column].name) for column in columns]
        if len(self._earlier):
            names = [f"derived({each})" for each in names]
            self.lines += [f"{to} = {terms.in_words(each, size / 100)}" for to, each in zip(names, sums, strict=True)]
        self.lines.append(f"{name} = deviation({', '.join(names)})")
        values = [terms.in_cells(each, self._add) for each in sums]  # first, as they may add cells of their own
        cells = [
            self._add(f"treated_{terms.columns[column].name}", f"IF({terms.unknown_in_cells(column)},NA(),{value})")
            for column, value in zip(columns, values, strict=True)
        ]
        return name, self._add(name, f"STDEVP({cells[0]}:{cells[-1]})"), size / 10
