"""Finds spectra: long runs of columns in which each is almost its neighbour, and less like those further off."""

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data.coding import Coding, Scale
from leanfit.data.fences import fences
from leanfit.errors import InputError

Spectra = tuple[tuple[int, int], ...]
"""Each one's first column, and the column after its last."""

FEWEST_COLUMNS = 20
LEAST_SHARE = 0.1
"""Of the columns, for all spectra together. Among thousands of genes, a few runs are alike too."""
MOST_ROWS = 100
LINKED, USUAL = 0.8, 0.9
"""The correlation of neighbours along a stretch, and the least that its median may be in a whole spectrum."""
FAINT, BLOCK = 0.5, 5
"""Noise can hide a link. Where neighbours correlate faintly, so many columns on each side stand for them."""
SHORTEST_STRETCH = 4
"""Links. Noisy regions part a spectrum into stretches, and are bridged if they are shorter than those together."""
JUMP = 4.0
"""Neighbours whose deviations differ by this factor are not in the same units."""
ORDERED = 0.8
"""Neighbours leave at most this part of what columns a third of the spectrum apart leave unexplained of each other."""


def find_spectra(x: Floats, categorical: Bools) -> Spectra:
    """Of `x` (columns, rows). The target plays no part, so nothing that a fold holds out is learnt from."""
    if np.count_nonzero(~categorical) < FEWEST_COLUMNS:
        return ()
    units, deviations = _unit_length(x[:, :: -(-x.shape[1] // MOST_ROWS)])
    deviations[categorical] = 0.0
    alike = (deviations[1:] < JUMP * deviations[:-1]) & (deviations[:-1] < JUMP * deviations[1:])
    near = np.einsum("ij,ij->i", units[1:], units[:-1])
    if np.count_nonzero(near > FAINT) < FEWEST_COLUMNS // 2:
        return ()
    links = np.where(near > FAINT, np.maximum(near, _between_blocks(units)), near)
    stretches, joined = runs_of(alike & (links > LINKED)), list[tuple[int, int]]()
    for start, stop in stretches[stretches[:, 1] - stretches[:, 0] >= SHORTEST_STRETCH].tolist():
        first, last = joined[-1] if joined else (0, 0)
        if joined and alike[last:start].all() and start - last < last - first + stop - start:
            joined[-1] = first, stop
        else:
            joined.append((start, stop))
    found = tuple(
        (start, stop + 1)
        for start, stop in joined
        if stop + 1 - start >= FEWEST_COLUMNS
        and np.median(links[start:stop]) >= USUAL
        and _is_ordered(units[start : stop + 1], near[start:stop])
    )
    return found if sum(stop - start for start, stop in found) >= LEAST_SHARE * len(x) else ()


def as_asked(found: Spectra, categorical: Bools) -> Spectra:
    """Where the user asks for a spectrum's steps and none is found, the longest run of numbers is taken for one."""
    if found:
        return found
    runs = runs_of(~categorical)
    start, stop = max(runs.tolist(), key=lambda run: run[1] - run[0], default=(0, 0))
    if stop - start < 3:
        raise InputError(
            '"preprocess" asks for a spectrum, which is 3 or more columns of numbers in a row.', "preprocess"
        )
    return ((start, stop),)


def kept_whole(spectra: Spectra, coding: Coding, x: Floats, raw: Floats) -> Coding:
    """`coding`, with all wavelengths on their own scale and within wide fences. It resets their cells in `x` too.

    A model of a spectrum rests on small differences between large values, which a logarithm or a fence at some
    wavelengths would spoil. Only a spike, a wild cell between ordinary neighbours, is made missing.
    """
    inputs = np.flatnonzero(in_spectra(spectra, coding.source))
    cells = raw[coding.source[inputs]]
    low, high = fences(cells)
    wild = np.pad((cells < low[:, None]) | (cells > high[:, None]), ((1, 1), (0, 0)))
    cells[wild[1:-1] & ~wild[2:] & ~wild[:-2]] = np.nan
    x[coding.source[inputs]] = cells
    return coding.rescaled(inputs, Scale(low - (high - low), high + (high - low), np.full(len(low), np.nan)), cells)


def in_spectra(spectra: Spectra, columns: Ints) -> Bools:
    inside: Bools = np.searchsorted(np.ravel(spectra), columns, side="right") % 2 == 1
    return inside


def runs_of(flags: Bools) -> Ints:
    """(runs, 2): where each run of True starts and stops."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def _unit_length(x: Floats) -> tuple[Floats, Floats]:
    """The centred columns at a length of 1, with 0 for a missing cell, and their deviations."""
    known = ~np.isnan(x)
    values, count = np.where(known, x, 0.0), np.maximum(known.sum(axis=1, keepdims=True), 1)
    size = np.maximum(abs(values).max(axis=1, keepdims=True), 1e-300)  # so that no square overflows
    values /= size
    values = (values - values.sum(axis=1, keepdims=True) / count) * known
    lengths = np.sqrt(np.einsum("ij,ij->i", values, values))[:, None]
    return values / np.maximum(lengths, 1e-300), (lengths / np.sqrt(count) * (size / JUMP))[:, 0]


def _between_blocks(units: Floats) -> Floats:
    """(columns - 1,): the correlation of the sums of the columns before each link and after it."""
    sums = np.pad(units, ((BLOCK, BLOCK - 1), (0, 0))).cumsum(axis=0)
    blocks = sums[BLOCK:] - sums[:-BLOCK]
    blocks /= np.maximum(np.sqrt(np.einsum("ij,ij->i", blocks, blocks)), 1e-9)[:, None]
    correlations: Floats = np.einsum("ij,ij->i", blocks[:-BLOCK], blocks[BLOCK:])
    return correlations


def _is_ordered(units: Floats, near: Floats) -> bool:
    """Many measures of one thing are all alike, in whatever order they stand."""
    gap = len(units) // 3
    far = np.einsum("ij,ij->i", units[gap:], units[:-gap])
    return bool(1 - np.median(near) < ORDERED * (1 - np.median(far)) - 1e-12)
