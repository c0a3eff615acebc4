"""Spectra in words. Neighbouring wavelengths are named as one band, in the form that a spec takes for a range."""

from leanfit.result import Result, Spectrum

NAMED_SINGLY = 2
STEPS = {"snv": "normalises them", "derivative": "takes their slope", "second-derivative": "takes their curvature"}
SPECTRAL_STEPS = {
    "snv": "the standard normal variate",
    "derivative": "a Savitzky-Golay first derivative",
    "second-derivative": "a Savitzky-Golay second derivative",
}
"""As a paper names them."""


def by_band(result: Result) -> dict[str, list[str]]:
    """The chosen columns in order, under their own names or their bands'."""
    bands = [band for spectrum in result.spectra for band in spectrum.bands if len(band) > NAMED_SINGLY]
    labels = {name: f"{band[0]}..{band[-1]}" for band in bands for name in band}
    named: dict[str, list[str]] = {}
    for name in result.features:
        named.setdefault(labels.get(name, name), []).append(name)
    return named


def spectrum_sentences(spectrum: Spectrum) -> str:
    used = sum(map(len, spectrum.bands))
    share = "all" if used == spectrum.wavelengths else f"{used:,}" if used else "none"
    whole = f'The {spectrum.wavelengths:,} columns from "{spectrum.first}" to "{spectrum.last}"'
    steps = ", then ".join(f"{STEPS[step]} ({step})" for step in spectrum.steps)
    sentence = f"{whole} are taken as a spectrum, and the model uses {share} of them."
    return f"{sentence} It first {steps}, so give it raw values." if steps else sentence
