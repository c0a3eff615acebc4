"""Normalising and derivatives of spectra. They take only a model's own wavelengths, so no other need be measured."""

from dataclasses import dataclass, replace

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.coding import Coding
from leanfit.data.preprocessing.base import FittedStep, PreprocessingStep
from leanfit.data.spectra import Spectra, in_spectra
from leanfit.errors import InputError
from leanfit.spec.preprocess import SPECTRAL

SNV = SPECTRAL.index("snv")
"""The code of any other operation is the order of its derivative."""
SHORTEST = 3
"""Fewer wavelengths have no shape, and are left as they are."""
FLAT = 1e-9
"""What varies by less than this share of the spectrum's size is rounding."""
WINDOW_CELLS = 2**16
"""A derivative gathers so many cells at a time, which stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class Treatment(FittedStep):
    """Takes some inputs back to their own units, applies the `operations`, and standardises them again."""

    name = "spectral"
    operations: Ints
    """Places in SPECTRAL."""
    places: Ints
    """(4, wavelengths): the input, its spectrum, its run of neighbours, and the width of a derivative's window."""
    before: Floats
    """(2, wavelengths): the mean and deviation that made the inputs."""
    after: Floats
    """(2, wavelengths): the mean of the treated values, and the inverse of their deviation."""

    @property
    def normalises(self) -> bool:
        return SNV in self.operations

    def apply(self, inputs: Floats) -> Floats:
        return self.outputs(inputs, self.treated(inputs))

    def outputs(self, inputs: Floats, treated: Floats) -> Floats:
        outputs = inputs.copy()
        outputs[self.places[0]] = (treated - self.after[0, :, None]) * self.after[1, :, None]
        return outputs

    def treated(self, inputs: Floats) -> Floats:
        """(wavelengths, rows), before they are standardised."""
        values: Floats = inputs[self.places[0]]
        if self.normalises:
            _fill_blanks(values, self.places[1])
        values *= self.before[1, :, None]
        values += self.before[0, :, None]
        raw = values
        for operation in self.operations:
            values = _normalised(values, raw, self.places[1]) if operation == SNV else self._derived(values, operation)
        return values

    def restricted(self, outputs: Ints) -> tuple["Treatment", Ints]:
        return self, outputs

    def weights_on_inputs(self, weights: Floats) -> Floats:
        if self.normalises:
            raise InputError("The model normalises a spectrum and is not linear in it, so it has no short formula.")
        on_inputs, own = weights.copy(), self.places[0]
        on_inputs[own] = self.traced(weights[own] * self.after[1], self.operations) * self.before[1]
        return on_inputs

    def traced(self, weights: Floats, derivatives: Ints) -> Floats:
        """Weights (wavelengths,) on what these derivatives give, as weights on what they take."""
        for order in derivatives[::-1]:
            windows, shares = _savitzky_golay(self.places, order)
            weights = np.bincount(windows.ravel(), (shares * weights).ravel(), len(weights)).astype(np.float64)
        return weights

    def _derived(self, values: Floats, order: int) -> Floats:
        derived, (windows, shares) = np.empty_like(values), _savitzky_golay(self.places, order)
        step = WINDOW_CELLS // (len(windows) * values.shape[1] + 1) + 1
        for own in (slice(first, first + step) for first in range(0, len(values), step)):
            np.einsum("wi,wij->ij", shares[:, own], values[windows[:, own]], out=derived[own])
        return derived


@dataclass(frozen=True)
class SpectralSteps(PreprocessingStep):
    of_chosen = True
    spectra: Spectra
    operations: tuple[str, ...]
    """Of SPECTRAL, in the order in which they are applied."""

    def fit(self, inputs: Floats, coding: Coding) -> Treatment:
        return self.fit_and_apply(inputs, coding)[0]

    def fit_and_apply(self, inputs: Floats, coding: Coding) -> tuple[Treatment, Floats]:
        own = np.flatnonzero(in_spectra(self.spectra, coding.source))
        columns, (starts, stops) = coding.source[own], np.transpose(self.spectra)
        spectrum = starts.searchsorted(columns, side="right") - 1
        runs = (np.diff(columns + spectrum, prepend=-2) != 1).cumsum()
        places = np.array([own, spectrum, runs, window_of(stops - starts)[spectrum]])
        before = np.array([coding.mean[own], coding.scale[own]])
        step = Treatment(np.array([SPECTRAL.index(name) for name in self.operations], np.int64), places, before, before)
        values = step.treated(inputs)
        # Where the operations are linear this is the mean too, and leaves a formula no constant to account for.
        mean = values.mean(axis=1) if step.normalises else step.treated(np.zeros((len(inputs), 1)))[:, 0]
        size = max(abs(values).max(initial=0.0), 1e-300)
        deviation = (values / size).std(axis=1)
        step = replace(step, after=np.array([mean, (deviation > FLAT) / np.maximum(deviation, FLAT) / size]))
        return step, step.outputs(inputs, values)


def window_of(lengths: Ints) -> Ints:
    """How many wavelengths a derivative smooths over, in spectra of these lengths."""
    widths: Ints = np.clip(lengths // 30 | 1, 5, 25)
    return widths


def _savitzky_golay(places: Ints, order: int) -> tuple[Ints, Floats]:
    """(window, wavelengths) twice: what each derivative is a weighted sum of, and the weights.

    It is that of a parabola fitted to the window, which stays within the run. The parabola's polynomials are
    orthogonal, so each has a coefficient in closed form.
    """
    _, _, runs, widths = places
    own, start, stop = np.arange(len(runs)), runs.searchsorted(runs), runs.searchsorted(runs, side="right")
    width = np.minimum(widths, stop - start)
    first, steps = np.clip(own - width // 2, start, stop - width), np.arange(width.max(initial=0))[:, None]
    windows, count = first + np.minimum(steps, width - 1), np.maximum(width, SHORTEST)
    line, squares = steps - (count - 1) / 2, count**2 - 1.0
    bend = 2 * (line**2 - squares / 12) / (count * squares * (squares - 3) / 180)
    shares = bend if order == 2 else line / (count * squares / 12) + (own - first - (count - 1) / 2) * bend
    return windows, np.where(width < SHORTEST, windows == own, shares) * (steps < width)


def _normalised(values: Floats, raw: Floats, spectrum: Ints) -> Floats:
    """The standard normal variate: each row of each spectrum less its mean, over its deviation. Overwrites."""
    for own, measured in zip(_by_spectrum(values, spectrum), _by_spectrum(raw, spectrum), strict=True):
        if len(own) >= SHORTEST:
            own /= np.maximum(abs(measured).max(axis=0), 1e-300)
            own -= own.mean(axis=0)
            deviation = np.sqrt(np.einsum("ij,ij->j", own, own) / len(own))
            own *= (deviation > FLAT) / np.maximum(deviation, FLAT)
    return values


def _fill_blanks(inputs: Floats, spectrum: Ints) -> None:
    """A blank is coded as exactly 0, the column's mean. That would be a spike, so it takes its neighbours' value."""
    for own in _by_spectrum(inputs, spectrum):
        blank = own == 0
        if len(rows := np.flatnonzero(blank.any(axis=0) & ~blank.all(axis=0))):
            # The rows are laid end to end. A gap at either end of one looks no further than its own nearest cell.
            cells, known = own.T[rows], ~blank.T[rows]
            row, gap = np.nonzero(~known)
            first, last = known.argmax(axis=1), len(own) - 1 - known[:, ::-1].argmax(axis=1)
            places = row * len(own) + gap.clip(first[row], last[row])
            own[gap, rows[row]] = np.interp(places, np.flatnonzero(known), cells[known])


def _by_spectrum(values: Floats, spectrum: Ints) -> list[Floats]:
    """Views of each spectrum's wavelengths."""
    return np.split(values, np.flatnonzero(np.diff(spectrum)) + 1)
