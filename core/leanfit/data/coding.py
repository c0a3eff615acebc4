"""Imputation, category coding and scaling, learnt from training rows alone."""

from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Bools, Floats, Ints

NUMBER = -1
MOST_LEVELS = 64
"""Only the commonest levels of a category get an input; the others count as missing."""
STRAY = 3.0
"""A value this many spreads outside the bulk of its column is a stray, and does not widen the fences."""
MARGIN = 0.5
"""The fences stand this share of a column's range outside that range."""
BLOCK_CELLS = 2**16
"""Columns are worked on in blocks that stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class Coding:
    """Turns columns into *inputs* with mean 0, each column's inputs together having variance 1.

    A number is held between its fences `low` and `high`, so that one wild cell cannot decide a fit. A
    category gives an indicator for each level, or a single one if it has two. A missing cell or an unknown
    level is the mean. The first six arrays have one entry an input.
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

    def apply(self, x: Floats) -> Floats:
        """(columns, rows) -> (inputs, rows), C order."""
        inputs: Floats = np.ascontiguousarray(x[self.source])
        for column in set(self.known[0].tolist()):
            own, known = _run_of(column, self.source), self.known[1, _run_of(column, self.known[0])]
            seen = (x[column] == known[:, None]).any(axis=0)
            inputs[own] = np.where(seen, inputs[own] == self.level[own, None], np.nan)
        for own in _blocks(*inputs.shape):
            block = inputs[own]
            block.clip(self.low[own, None], self.high[own, None], out=block)
            block -= self.mean[own, None]
            block /= self.scale[own, None]
            block[np.isnan(block)] = 0.0
        return inputs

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
        )


@dataclass(frozen=True)
class TargetCoding:
    """Standardises a regression target, after its logarithm if `log`. Classes use the identity."""

    mean: float = 0.0
    scale: float = 1.0
    log: bool = False

    @classmethod
    def learn(cls, y: Floats, log: bool) -> "TargetCoding":
        values = np.log(y) if log else y
        return cls(float(values.mean()), float(values.std()) or 1.0, log)

    def apply(self, y: Floats) -> Floats:
        coded: Floats = ((np.log(y) if self.log else y) - self.mean) / self.scale
        return coded

    def restore(self, coded: Floats) -> Floats:
        values = coded * self.scale + self.mean
        return np.exp(np.minimum(values, self.mean + 100.0)) if self.log else values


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
    return Coding(source[order], level[order], low[order], high[order], mean[order], scales[order], np.hstack(known))


def _blocks(columns: int, rows: int) -> list[slice]:
    step = BLOCK_CELLS // (rows + 1) + 1
    return [slice(start, start + step) for start in range(0, columns + 1, step)]


def _run_of(column: int, ascending: Ints) -> slice:
    return slice(*ascending.searchsorted((column, column + 1)))


def _commonest_levels(codes: Floats) -> tuple[Ints, Floats]:
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.int64), minlength=1)
    if not counts.any():
        return np.array([-2]), np.ones(1)  # a level that no cell has
    commonest = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    levels = np.sort(commonest[counts[commonest] > 0])
    return levels, counts[levels] / counts[levels].sum()


def _describe_numbers(x: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Each column's fences, mean and deviation."""
    ordered = np.sort(x, axis=1)
    ordered[np.isnan(ordered[:, 0]), 0] = 0.0
    present = ~np.isnan(ordered)
    count, each = present.sum(axis=1), np.arange(len(x))
    trim = np.where(count >= 10, np.maximum(1, count // 100), 0)
    bottom, top = ordered[each, trim], ordered[each, count - 1 - trim]
    reach = np.where(top > bottom, STRAY * (top - bottom), np.inf)
    least = ordered[each, (ordered < (bottom - reach)[:, None]).sum(axis=1)]
    most = ordered[each, (ordered <= (top + reach)[:, None]).sum(axis=1) - 1]
    span = most - least
    low, high = least - MARGIN * span, most + MARGIN * span
    # Moments are taken in units of the span, so that neither 1e200 nor 1e-200 overflows when squared.
    unit = np.where(span > 0, span, 1.0)
    np.clip(ordered, low[:, None], high[:, None], out=ordered)
    ordered -= least[:, None]
    ordered /= unit[:, None]
    ordered[~present] = 0.0
    mean = ordered.sum(axis=1) / count
    deviation = np.sqrt(np.maximum(np.einsum("ij,ij->i", ordered, ordered) / count - mean**2, 0.0))
    return low, high, least + mean * unit, np.where(span > 0, deviation * unit, 1.0)
