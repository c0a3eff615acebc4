"""Synthetic tables with related rows and without. Each draw has its own size, spread, order of rows and names."""

import itertools
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.random import Generator

from leanfit.arrays import Floats, Ints

FRESH_UNITS = 400
Drawn = tuple[pd.DataFrame, pd.DataFrame]
"""A table, and rows of new specimens, of new batches or of a later time."""


def _frame(x: Floats, y: Floats, classes: bool, rows: int) -> pd.DataFrame:
    """Classes part at the median of the first `rows`."""
    frame = pd.DataFrame(x.round(4), columns=[f"v{column}" for column in range(x.shape[1])])
    return frame.assign(y=np.where(y > np.median(y[:rows]), "high", "low") if classes else y.round(4))


def _effect(random: Generator, x: Floats, signal: bool) -> Floats:
    """A partly curved function of the first three columns, with a deviation of one to two."""
    shape = np.stack([x[:, 0], x[:, 1], 0.5 * np.abs(x[:, 2])], axis=1) @ random.uniform(0.5, 1.5, 3)
    effect: Floats = signal * random.uniform(1, 2) * shape / shape.std()
    return effect


def _members(random: Generator, units: int, size: int) -> tuple[Ints, int]:
    """Each row's unit, the fresh ones last, and how many rows are not fresh. Sizes are even in half of the draws."""
    count = units + FRESH_UNITS
    sizes = (
        np.full(count, size) if random.random() < 0.5 else random.integers(max(1, size // 2), size * 3 // 2 + 1, count)
    )
    return np.repeat(np.arange(count), sizes), int(sizes[:units].sum())


def _parted(random: Generator, frame: pd.DataFrame, rows: int, shuffled: float = 0.6) -> Drawn:
    return frame.iloc[random.permutation(rows) if random.random() < shuffled else np.arange(rows)], frame.iloc[rows:]


def _name(random: Generator) -> str:
    return "".join(random.choice(list("bcdfghklmpqvwz"), 4))


def replicates(random: Generator, signal: bool) -> Drawn:
    """20 to 60 specimens, measured 2 to 6 times, with no label, a label, or an identifier with a suffix."""
    unit, rows = _members(random, random.integers(20, 61), random.integers(2, 7))
    centres = random.normal(size=(unit[-1] + 1, random.choice([5, 10, 20, 50])))
    x = centres[unit] + random.choice([0, 0.01, 0.05, 0.15, 0.3]) * random.normal(size=(len(unit), centres.shape[1]))
    y = (_effect(random, centres, signal) + random.normal(size=len(centres)))[unit]
    classes = random.random() < 0.4
    frame = _frame(x, y + (not classes) * random.uniform(0, 0.4) * random.normal(size=len(y)), classes, rows)
    repeat = frame.groupby(unit).cumcount()
    spelling = random.choice(["", "", "", "S{0:03}", "S{0:03}_{1}", "{0}-r{1}"])
    if spelling:
        frame.insert(0, _name(random), [spelling.format(*each) for each in zip(unit, repeat + 1, strict=True)])
    return _parted(random, frame, rows)


def batches(random: Generator, signal: bool) -> Drawn:
    """6 to 24 labelled batches, each of which shifts the outcome and, in four draws of five, the inputs."""
    count = random.integers(6, 25)
    marks = count < 8 or random.random() < 0.8
    unit, rows = _members(random, count, random.integers(90, 180) // count)
    columns = random.choice([5, 10, 30, 100])
    shifts = marks * random.uniform(0.5, 2) * random.normal(size=(unit[-1] + 1, columns))
    x = shifts[unit] + random.normal(size=(len(unit), columns))
    y = _effect(random, x, signal) + random.normal(size=len(shifts))[unit]
    frame = _frame(x, y + random.uniform(0.3, 1) * random.normal(size=len(y)), random.random() < 0.4, rows)
    frame.insert(0, _name(random), unit + 1 if random.random() < 0.25 else [f"B{each:02}" for each in unit])
    return _parted(random, frame, rows)


def drift(random: Generator, signal: bool) -> Drawn:
    """Random walks, or series with a long memory, in order or shuffled under a date or a day's number.

    The fresh rows go on for a seventh of the table's length, as far as one forward fold does.
    """
    rows, columns = random.integers(60, 251), random.choice([4, 10, 25])
    total, memory = rows + rows // 7, random.choice([0.9, 0.97, 1.0])
    series = random.normal(size=(total, columns + 1))
    for row in range(1, total):
        series[row] += memory * series[row - 1]
    series = series / series[:rows].std(axis=0) + random.choice([0, 0.1, 0.4]) * random.normal(size=series.shape)
    x = series[:, 1:]
    frame = _frame(x, _effect(random, x, signal) * 1.5 + series[:, 0], random.random() < 0.25, rows)
    clock = random.choice(["none", "none", "date", "number"])
    if clock == "date":
        frame.insert(0, _name(random), pd.date_range("2023-01-01", periods=total))
    elif clock == "number":
        frame.insert(0, _name(random), 17 + 2 * np.arange(total))
    return _parted(random, frame, rows, shuffled=0.0 if clock == "none" else 0.4)


def independent(random: Generator) -> pd.DataFrame:
    """Correlated columns, some skewed or coarse, a factor, and a curved effect of any strength."""
    rows, columns = random.choice([25, 50, 100, 200, 500]), random.choice([3, 5, 10, 40, 200])
    x = random.normal(size=(rows, columns))
    x += random.uniform(0, 2) * random.normal(size=(rows, 2)) @ random.normal(size=(2, columns))
    factor = random.integers(random.choice([2, 3, 4, 6, 15]), size=rows)
    y = _effect(random, x, random.random() < 0.8) + random.choice([0.05, 0.3, 1]) * random.normal(size=rows)
    y += random.choice([0, 1]) * random.normal(size=15)[factor]
    shape = random.choice(3, columns, p=random.dirichlet([2, 1, 1]))
    x = np.where(shape == 0, x, np.where(shape == 1, np.exp(x / 2), x.round()))
    frame = _frame(x, y, random.random() < 0.4, rows)
    # The factor of 15 levels has words for labels, as so many codes cannot be told from batches.
    labels = [f"M{level}" if factor.max() < 6 else "material " + chr(97 + level) for level in factor]
    return frame.assign(**{_name(random): labels}) if random.random() < 0.5 else frame


def sorted_table(random: Generator) -> pd.DataFrame:
    """Independent rows, sorted by the outcome or by one or two columns, and then perhaps numbered."""
    frame = independent(random)
    last = frame.columns[-1]
    keys = [["y"], ["v0"], ["v2"], [last], [last, "v0"], ["y", "v1"]][random.integers(6)]
    frame = frame.sort_values(list(dict.fromkeys(keys)), ascending=bool(random.random() < 0.7))
    return frame.assign(no=np.arange(1, len(frame) + 1)) if random.random() < 0.3 else frame


def _runs(random: Generator, settings: Floats, response: Floats, repeats: int) -> pd.DataFrame:
    """In standard order with repeats side by side, the whole design again and again, or at random."""
    order = [np.repeat, np.tile, np.tile][way := random.integers(3)](np.arange(len(settings)), repeats)
    order = random.permutation(order) if way == 2 else order
    noise = random.choice([0.02, 0.1, 0.5]) * (response.std() or 1) * random.normal(size=len(order))
    idle = random.normal(size=(len(order), random.choice([0, 0, 2, 6])))
    return _frame(np.hstack([settings[order], idle]), response[order] + noise, False, len(order))


def factorial(random: Generator) -> pd.DataFrame:
    """Full and half factorials and central composite designs, with interactions and curvature."""
    factors, kind = random.integers(2, 6), random.choice(["full", "levels", "half", "composite"])
    levels = random.integers(2, 6, min(factors, 3)) if kind == "levels" else [2] * factors
    x = np.array(list(itertools.product(*(np.linspace(-1, 1, count) for count in levels))))
    if kind == "half":
        x = np.column_stack([x, x.prod(axis=1)])
    elif kind == "composite":
        x = np.vstack([x, 1.68 * np.eye(factors), -1.68 * np.eye(factors), np.zeros((5, factors))])
    terms = np.column_stack([x, *(a * b for a, b in itertools.combinations_with_replacement(x.T, 2))])
    sizes = np.where(np.arange(terms.shape[1]) < x.shape[1], 2, random.random(terms.shape[1]) < 0.3)
    return _runs(random, x, terms @ (sizes * random.normal(size=len(sizes))), random.integers(1 + (len(x) < 8), 5))


def dose_series(random: Generator) -> pd.DataFrame:
    """Sigmoid curves for one compound or several, at 5 to 30 doses, with markers that follow the dose in some."""
    doses, compounds = random.choice([5, 8, 12, 30]), random.choice([1, 1, 3, 6])
    compound, step = np.divmod(np.arange(doses * compounds), doses)
    middle = random.uniform(0.3, 0.7, compounds)[compound]
    response = 1 / (1 + np.exp(-random.uniform(5, 20) * (step / doses - middle)))
    dose = 5.0 * step if random.random() < 0.5 else 10 ** (4 * step / doses)
    frame = _runs(random, np.column_stack([dose, compound]), response, random.integers(1 + (len(dose) < 12), 6))
    frame["v1"] = [f"C{each:.0f}" for each in frame["v1"]]
    for marker in range(random.choice([0, 0, 4])):
        frame[f"m{marker}"] = np.log1p(frame["v0"]) + random.uniform(0.05, 1) * random.normal(size=len(frame))
    return frame


RELATED: dict[str, Callable[[Generator, bool], Drawn]] = {"replicates": replicates, "batches": batches, "drift": drift}
UNRELATED: dict[str, Callable[[Generator], pd.DataFrame]] = {
    "independent rows": independent,
    "sorted tables": sorted_table,
    "factorials": factorial,
    "dose series": dose_series,
}
