"""Imputation, category coding and scaling, learnt from training rows alone."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data.fences import fences

NUMBER = -1
BLOCK_CELLS = 2**16
"""Columns are worked on in blocks that stay in the processor's cache."""


class Scale(NamedTuple):
    """How some numbers are measured: held between `low` and `high`, and then as log(value - origin)."""

    low: Floats
    high: Floats
    origin: Floats
    """Below `low`; NaN where no logarithm is taken."""

    def of(self, which: Any) -> "Scale":
        """Of some of the numbers, by a slice, a list of positions or a mask."""
        return Scale(self.low[which], self.high[which], self.origin[which])

    def measure(self, x: Floats) -> Floats:
        """Overwrites `x` (numbers, rows), and returns it."""
        x.clip(self.low[:, None], self.high[:, None], out=x)
        logged = ~np.isnan(self.origin)
        if logged.any():
            x[logged] = np.log(x[logged] - self.origin[logged, None])
        return x

    def moments(self, x: Floats) -> tuple[Floats, Floats]:
        """The mean and deviation of the measured cells; the deviation of a constant is 1."""
        low, high = self.measure(np.stack([self.low, self.high], axis=1)).T
        # They are taken in units of the fences' span, so that neither 1e200 nor 1e-200 overflows when squared.
        middle, unit = low + (high - low) / 2, np.where(high > low, high - low, 1.0)
        values = self.measure(x.copy())
        values -= middle[:, None]
        values /= unit[:, None]
        missing = np.isnan(values)
        values[missing] = 0.0
        count = np.maximum(x.shape[1] - missing.sum(axis=1), 1)
        mean = values.sum(axis=1) / count
        deviation = np.sqrt(np.maximum(np.einsum("ij,ij->i", values, values) / count - mean**2, 0.0))
        return middle + mean * unit, np.where(deviation > 0, deviation * unit, 1.0)

    def standardise(self, x: Floats) -> Floats:
        """The inputs that a coding learnt on `x` gives for it."""
        return _standardise(self.measure(x.copy()), *self.moments(x))


def _standardise(values: Floats, mean: Floats, scale: Floats) -> Floats:
    values -= mean[:, None]
    values /= scale[:, None]
    values[np.isnan(values)] = 0.0
    return values


@dataclass(frozen=True, eq=False)
class Coding:
    """Turns columns into *inputs* with mean 0, each column's inputs together having variance 1.

    A number is measured as `Scale` says, and `mean` and `scale` are of that measure. A category gives an
    indicator for each level, or a single one if it has two. A missing cell or an unknown level is the mean.
    All arrays but `known` have one entry an input.
    """

    source: Ints
    """The column that an input comes from, ascending."""
    level: Ints
    """The level code that it indicates, or NUMBER."""
    low: Floats
    high: Floats
    mean: Floats
    scale: Floats
    known: Ints
    """(2, levels): the column, ascending, and the code of each level that was seen."""
    origin: Floats

    def apply(self, x: Floats) -> Floats:
        """(columns, rows) -> (inputs, rows), C order."""
        inputs: Floats = np.ascontiguousarray(x[self.source])
        for column in set(self.known[0].tolist()):
            own, known = _run_of(column, self.source), self.known[1, _run_of(column, self.known[0])]
            seen = (x[column] == known[:, None]).any(axis=0)
            inputs[own] = np.where(seen, inputs[own] == self.level[own, None], np.nan)
        scale = Scale(self.low, self.high, self.origin)
        for own in _blocks(*inputs.shape):
            _standardise(scale.of(own).measure(inputs[own]), self.mean[own], self.scale[own])
        return inputs

    def rescaled(self, inputs: Ints, scale: Scale, x: Floats) -> "Coding":
        """With these inputs on another scale, learnt on their cells `x` (inputs, rows)."""
        arrays = {name: getattr(self, name).copy() for name in (*scale._fields, "mean", "scale")}
        for array, values in zip(arrays.values(), (*scale, *scale.moments(x)), strict=True):
            array[inputs] = values
        return replace(self, **arrays)

    def of_inputs(self, inputs: Ints) -> "Coding":
        """Of these inputs alone, with the columns numbered as they are."""
        names = ("source", "level", "low", "high", "mean", "scale", "origin")
        return replace(self, **{name: getattr(self, name)[inputs] for name in names})

    def select(self, mask: Bools) -> "Coding":
        """The coding of the columns in `mask` alone, numbered afresh from 0."""
        own, position = mask[self.source], np.cumsum(mask) - 1
        known = self.known[:, mask[self.known[0]]]
        return Coding(
            position[self.source[own]],
            self.level[own],
            self.low[own],
            self.high[own],
            self.mean[own],
            self.scale[own],
            np.stack([position[known[0]], known[1]]),
            self.origin[own],
        )


def learn_coding(x: Floats, categorical: Bools) -> Coding:
    """The coding of `x` (columns, rows). Every column gets at least one input."""
    numbers = np.flatnonzero(~categorical)
    blocks = (numbers[block] for block in _blocks(len(numbers), x.shape[1]))
    parts = [(block, np.full(len(block), NUMBER), *_describe_numbers(x[block])) for block in blocks]
    known = [np.empty((2, 0), np.int64)]
    for column in np.flatnonzero(categorical):
        levels, shares = _commonest_levels(x[column])
        known.append(np.stack([np.full(len(levels), column), levels]))
        if len(levels) == 2:
            levels, shares = levels[1:], shares[1:]
        ones = np.ones(len(levels))
        scale = np.sqrt(np.sum(shares * (1 - shares))) or 1.0
        parts.append((np.full(len(levels), column), levels, 0 * ones, ones, shares, scale * ones))
    source, level, low, high, mean, scales = (np.concatenate(field) for field in zip(*parts, strict=True))
    order = np.argsort(source, kind="stable")
    arrays = source[order], level[order], low[order], high[order], mean[order], scales[order]
    return Coding(*arrays, np.hstack(known), np.full(len(order), np.nan))


def _blocks(columns: int, rows: int) -> list[slice]:
    step = BLOCK_CELLS // (rows + 1) + 1
    return [slice(start, start + step) for start in range(0, columns + 1, step)]


def _run_of(column: int, ascending: Ints) -> slice:
    return slice(*ascending.searchsorted((column, column + 1)))


def most_levels(rows: int) -> int:
    """How many of a category's commonest levels get an input; the others count as missing.

    Past 64, a level needs three rows on average to be learnt, and the inputs stay within some four million cells.
    """
    return max(64, min(256, rows // 3, 2**22 // rows))


def _commonest_levels(codes: Floats) -> tuple[Ints, Floats]:
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.int64), minlength=1)
    if not counts.any():
        return np.array([-2]), np.ones(1)  # a level that no cell has
    commonest = np.argsort(-counts, kind="stable")[: most_levels(len(codes))]
    levels = np.sort(commonest[counts[commonest] > 0])
    return levels, counts[levels] / counts[levels].sum()


def _describe_numbers(x: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Each column's fences, mean and deviation."""
    low, high = fences(x)
    return low, high, *Scale(low, high, np.full(len(x), np.nan)).moments(x)
