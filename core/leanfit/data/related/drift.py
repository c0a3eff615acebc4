"""Drift along the order of the rows, a date or a rising number. A table that was merely sorted has none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.correlation import correlation, normal_scores
from leanfit.data.related.scores import (
    CERTAIN,
    CLEAR,
    FEW_LEVELS,
    LIKELY,
    RankedTable,
    combined,
    counts_off,
    firsts,
    group_means,
    many,
    renumbered,
    unexplained,
)
from leanfit.names import words
from leanfit.reading.identifiers import named_as_quantity, serial_numbers
from leanfit.table import Column

SMALL_STEP = 1.1
_FEWEST_TIMES = 10
_LEAST_CORRELATION = 0.2
_MARKED_CORRELATION = 0.5
_STRONG_CORRELATION = 0.72
_WINDOWS = (1, 6)
_STRETCHES, _STRETCH_ROWS = 8, 400
_MOST_ORDERS = 3
_PASTED_FILES = 3
"""This many files, each sorted by class, may have been pasted together."""
_CALENDAR = frozenset({"day", "date", "week", "month", "year", "timestamp", "run", "order", "sequence", "seq"})


@dataclass(frozen=True, eq=False)
class Drift:
    column: Column | None
    """None for the order of the rows."""
    times: Ints
    """(rows,): ranks, equal for equal times."""


def find_drift(scores: RankedTable, columns: Sequence[Column], units: Ints) -> Drift | None:
    """Each unit counts once, or rows of one batch that lie side by side would pass for drift."""
    rows = np.arange(len(units))
    along_rows = _drifts_along(scores, rows, units, None)
    for column in _clocks(scores, columns):
        if along_rows and column.kind == "number" and not _counts_off(column.values):
            continue  # one of the inputs that drift
        times = renumbered(np.nan_to_num(column.values, nan=np.nanmin(column.values)))
        if _drifts_along(scores, times, units, column):
            return Drift(column, times)
    if not along_rows:
        return None
    rising = [column for column in columns if column.kind == "number" and _is_monotone(column.values)]
    clock = max(rising, key=lambda column: (_counts_off(column.values), len(np.unique(column.values))), default=None)
    if clock and len(np.unique(clock.values)) >= _FEWEST_TIMES and len(scores.columns) > 1:
        return Drift(clock, renumbered(clock.values))
    return Drift(None, rows)


def steps_between(scores: RankedTable, times: Ints, units: Ints) -> tuple[float, float]:
    """The inputs' mean squared step from one row to the next, across units and within: 2 if they are independent."""
    order = np.argsort(times, kind="stable")
    x = scores.x[scores.numeric & (scores.levels > FEW_LEVELS)][:, order]
    across = np.diff(units[order]) != 0
    if not len(x) or across.all():
        return 2.0, 2.0
    squares = np.diff(x) ** 2
    return float(np.median(squares[:, across].mean(axis=1))), float(np.median(squares[:, ~across].mean(axis=1)))


def can_test_forward(times: Ints, units: Ints) -> bool:
    """Whether enough units begin late, and are over soon. Subjects that are followed side by side are not."""
    order = np.argsort(times, kind="stable")
    window = np.empty(len(times), np.int64)
    window[order] = np.searchsorted(times[order], times[order]) * 6 // len(times)
    first = np.full(units.max() + 1, 6)
    np.minimum.at(first, units, window)
    return bool(np.mean((window >= 2) & (first[units] == window)) > 0.3)


def _is_monotone(values: Floats) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _counts_off(values: Floats) -> bool:
    return counts_off(values, 0.3) and len(np.unique(values)) >= 2 * _FEWEST_TIMES


def _clocks(scores: RankedTable, columns: Sequence[Column]) -> Iterator[Column]:
    """Dates first, then the few other columns along which neighbouring outcomes are most alike."""
    serials = ((column, serial_numbers(column)) for column in columns if column.kind == "id")
    timed = [replace(column, values=numbers, levels=()) for column, numbers in serials if numbers is not None]
    timed += [column for column in columns if not column.levels and not column.fault and column.kind != "empty"]
    shuffled = np.random.default_rng(0).permutation(len(scores.outcomes))[: _STRETCHES * _STRETCH_ROWS]
    blanks = [np.isnan(column.values).mean() for column in timed]
    timed = [column for column, share in zip(timed, blanks, strict=True) if share <= 0.05 * (column.kind == "date")]
    yield from [column for column in timed if column.kind == "date"][:_MOST_ORDERS]
    numbers = [column for column in timed if column.kind != "date"]
    if not numbers or len(scores.columns) < 2:
        return
    # Ties are broken at random, or a table sorted by its outcome would lend its order to every column.
    values = np.array([column.values[shuffled] for column in numbers])
    y = scores.y[0, shuffled][np.argsort(values, axis=1, kind="stable")]
    # Only what changes from one neighbour to the next counts, so that strong inputs do not crowd out a clock.
    alike = _autocorrelations(y, _WINDOWS[-1])[0]
    promise = alike + [column.kind == "id" or _counts_off(column.values) for column in numbers]
    promise += (alike > _LEAST_CORRELATION) & _evenly_spread(values)
    promise += [_is_monotone(column.values) for column in numbers]
    yield from (numbers[at] for at in np.argsort(promise, kind="stable")[::-1][:_MOST_ORDERS] if promise[at] > 0.15)


def _drifts_along(scores: RankedTable, times: Ints, units: Ints, column: Column | None) -> bool:
    rows = np.arange(len(units)) if steps_between(scores, times, units)[0] < SMALL_STEP else firsts(units)
    rows = rows[firsts(times[rows])]
    if len(rows) < _FEWEST_TIMES:
        return False
    if len(rows) > _STRETCHES * _STRETCH_ROWS:
        rows = np.concatenate([part[:_STRETCH_ROWS] for part in np.array_split(rows, _STRETCHES)])
    is_input = column is not None and column.kind == "number"
    in_order = column is None or _is_monotone(column.values)
    dated = column is not None and column.kind == "date"
    # Any measured column puts the rows in some order, and one that is not plainly a clock needs more.
    doubtful = column is not None and is_input and not (in_order or _counts_off(column.values))
    if column and doubtful and not _evenly_spread(column.values[None])[0]:
        return False
    ordered = scores.at(rows)
    along = partial(_Evidence.along, ordered)
    evidence = along(sorted_by_inputs=True, clock=dated)
    if evidence.sorted_by_outcome and evidence.inputs_drift:  # a drifting class, too, comes in long runs
        evidence = along(sorted_by_inputs=True, clock=True)
    if column and (dated or is_input) and _is_clock(column, evidence, ordered):
        trends = along(sorted_by_inputs=False, clock=True)
        diary = not _CALENDAR.isdisjoint(words(column.name)) and times.max() + 1 == len(times) and not dated
        if (trends.inputs_drift or diary) and (not doubtful or trends.memory > _STRONG_CORRELATION):
            evidence = trends
    if doubtful:
        if evidence.memory <= _MARKED_CORRELATION or evidence.outcome <= CERTAIN:
            return False
        ranked = times.astype(np.float64)
        return bool(np.median([abs(correlation(ranked, other)) for other in scores.x]) < _STRONG_CORRELATION)
    return evidence.is_drift


def _evenly_spread(values: Floats) -> Bools:
    """Which series fill their range as evenly as the times of a log do. Measurements thin out at the ends."""
    rising = np.sort(values / (np.abs(values).max(axis=1, keepdims=True) + 1e-300))
    count, shares = values.shape[1], (rising - rising[:, :1]) / (np.ptp(rising, axis=1, keepdims=True) + 1e-300)
    # Kolmogorov's distance and the widest gap, at levels that uniform draws pass about 19 times in 20.
    straight = np.abs(shares - np.linspace(0, 1, count)).max(axis=1) < max(1.36 / np.sqrt(count), 0.1)
    # A few bell-shaped values pass both, so a flat density must also be far likelier than a normal one.
    flat = np.sqrt(2 * np.pi * np.e) * shares.std(axis=1) > np.exp(6 / count)
    return np.asarray(straight & flat & (np.diff(shares).max(axis=1) < (np.log(count) + 4) / count))


def _wander(series: Floats) -> bool:
    """Whether many series rise and fall by turns. What follows a setting seldom turns more than once."""
    means = group_means(series, np.arange(len(series.T)) * _STRETCHES // len(series.T))
    slow = _autocorrelations(series, 1)[1] > CERTAIN
    return many(slow & (np.abs(np.diff(means)).sum(axis=1) > 1.5 * np.ptp(means, axis=1)))


def _is_clock(column: Column, evidence: "_Evidence", ordered: RankedTable) -> bool:
    """Whether a smooth trend along this input is drift too, and not its effect as a setting."""
    dated, even, x = column.kind == "date", _evenly_spread(column.values[None])[0], ordered.x[ordered.numeric]
    if (dated or even) and _wander(x):
        return True
    distinct = np.unique(column.values)
    if dated or len(distinct) < 2 * _FEWEST_TIMES:
        return False
    if not _CALENDAR.isdisjoint(words(column.name)):
        return True
    steps, share = np.diff(distinct), len(distinct) / len(column.values)
    # Settings are planned in like steps, and are repeated. Entries in a log come when they come.
    if even and share > 0.9 and _is_monotone(column.values) and (steps / steps.mean()).std() > 0.5:
        return many((_autocorrelations(x, _WINDOWS[-1])[1] > CLEAR) & ~_ramps(x))
    counts = not (distinct % 1).any() and (share == 1 or steps.min() == 1)
    return _counts_off(column.values) and (evidence.inputs_drift or (counts and not named_as_quantity(column.name)))


@dataclass(frozen=True)
class _Evidence:
    outcome: float
    """How surely neighbours' outcomes are alike beyond what causes explain; 0 if by too little to matter."""
    inputs_drift: bool
    memory: float
    """The inputs' median correlation from one row to the next. No sorting makes that strong."""
    sorted_by_outcome: bool

    @property
    def is_drift(self) -> bool:
        if self.memory > _STRONG_CORRELATION:
            return self.sorted_by_outcome or self.outcome > 0
        return not self.sorted_by_outcome and self.outcome > (LIKELY if self.inputs_drift else CERTAIN)

    @classmethod
    def along(cls, scores: RankedTable, sorted_by_inputs: bool, clock: bool) -> "_Evidence":
        """From rows in order, after taking out whatever the keys of a sort could explain."""
        rows = len(scores.outcomes)
        stepped = _stepped(scores) & sorted_by_inputs
        ramps = np.flatnonzero(scores.numeric & _ramps(scores.x) & sorted_by_inputs)
        cells = combined(scores.codes[stepped])
        by_outcome = _sorted_by_outcome(scores, cells, 1 if clock else _PASTED_FILES)
        free = scores.numeric & ~stepped & (np.ptp(scores.codes, axis=1) > 0)
        free[ramps] = False
        series = np.vstack([scores.y, scores.x[free], scores.regressors])
        before = series.var(axis=1)
        series -= group_means(series, cells)[:, cells]
        keys = [*scores.values[ramps[:3]], *([scores.outcomes] if by_outcome else [])]
        for key in keys:
            series = _without_curves(series, key)
        series[series.var(axis=1) < 0.01 * before] = 0.0  # what is left is only the error of those curves
        y, x, regressors = np.split(series, np.cumsum([len(scores.y), free.sum()]))
        correlations, deviates = _autocorrelations(x, 1)
        memory = float(np.median(correlations)) if len(x) >= 2 else 0.0
        drift = len(x) >= 2 and many((deviates > CLEAR) & (correlations > _LEAST_CORRELATION))
        # Enough drifting inputs bridge any short stretch.
        errors = unexplained(regressors, y, np.arange(rows) * (3 if drift else _STRETCHES) // rows)
        if not drift:  # the errors of separate fits differ in level, which must not count
            errors = min(errors, y, key=lambda each: float((np.diff(each) ** 2).sum()))
        # Many tables are in some loose order. Without a clock, that must be enough to sway the estimate.
        slow = _autocorrelations(x, _WINDOWS[-1])[0] > np.maximum(correlations + 0.05, _MARKED_CORRELATION)
        lasting = many(slow | (correlations > _STRONG_CORRELATION))
        least = _LEAST_CORRELATION if clock or lasting else _MARKED_CORRELATION
        least = least if not keys else _LEAST_CORRELATION if drift else _MARKED_CORRELATION / 2  # curves take some
        tests = [_autocorrelations(errors, window) for window in _WINDOWS]
        if drift and lasting:  # such inputs explain any trend in the outcome, whether or not they cause it
            tests.append(_autocorrelations(y, _WINDOWS[-1]))
        outcome = max(float(np.where(size > least, deviate, 0.0).max()) for size, deviate in tests)
        return cls(outcome, drift, memory, by_outcome)


def _stepped(scores: RankedTable) -> Bools:
    """The columns of a few levels that stay the same from row to row far more often than chance has it."""
    rows = len(scores.outcomes)
    few = (scores.levels <= FEW_LEVELS) | ~scores.numeric
    stepped = np.zeros(len(few), np.bool_)
    for column in np.flatnonzero(few):
        codes = scores.codes[column]
        chance = np.sum((np.bincount(codes) / rows) ** 2)
        excess = np.mean(codes[1:] == codes[:-1]) - chance
        stepped[column] = excess > max(0.3 * (1 - chance), LIKELY * np.sqrt(chance * (1 - chance) / rows))
    return stepped


def _ramps(series: Floats) -> Bools:
    """Which series only rise, or only fall, apart from a few large steps back: the keys of a sort."""
    steps = np.diff(series)
    steps *= np.where((steps > 0).sum(axis=1) >= (steps < 0).sum(axis=1), 1, -1)[:, None]
    forward, back = (steps > 0).sum(axis=1), (steps < 0).sum(axis=1)
    step_forward = np.maximum(steps, 0).sum(axis=1) / np.maximum(forward, 1)
    step_back = np.maximum(-steps, 0).sum(axis=1) / np.maximum(back, 1)
    resets = (forward - back > CLEAR * np.sqrt(forward + back)) & (2 * back <= forward) & (step_back > 2 * step_forward)
    return np.asarray((forward > 1) & ((back <= 0.02 * forward) | resets))


def _sorted_by_outcome(scores: RankedTable, cells: Ints, files: int) -> bool:
    outcomes = renumbered(scores.task.sort_key(scores.outcomes))
    if outcomes.max() >= max(FEW_LEVELS, scores.strata.max() + 1):  # many values, and more than there are strata
        steps = np.diff(outcomes)
        longest = max(np.diff(np.flatnonzero(np.r_[True, turns, True])).max() for turns in (steps < 0, steps > 0))
        if _ramps(normal_scores(outcomes)[None])[0] or longest >= max(2 * _FEWEST_TIMES, len(outcomes) / 3):
            return True
        if not (outcomes := scores.strata).any():
            return False
    blocks = len(firsts(cells * len(outcomes) + outcomes)) if 4 * cells.max() < len(cells) else 0
    return bool(np.count_nonzero(np.diff(outcomes)) < max(blocks, files * (outcomes.max() + 1)))


def _without_curves(series: Floats, key: Floats) -> Floats:
    """What is left of each series after a broken line in the key is fitted to each stretch in which that rises."""
    steps = np.sign(np.diff(key))
    resets = np.flatnonzero(steps == (-1 if steps.sum() >= 0 else 1)) + 1
    left = np.zeros_like(series)
    for rows in np.split(np.arange(len(key)), resets):
        knots = np.unique(np.quantile(key[rows], np.linspace(0, 1, int(np.clip(np.sqrt(len(rows)), 4, 12)))))
        if len(rows) > len(knots):
            basis = np.array([np.interp(key[rows], knots, hat) for hat in np.eye(len(knots))])
            left[:, rows] = series[:, rows] - series[:, rows] @ np.linalg.pinv(basis) @ basis
    return left


def _autocorrelations(series: Floats, window: int) -> tuple[Floats, Floats]:
    """Each series' correlation with the mean of the `window` values before, and its deviate.

    A few large values, such as those beside a step, count for no more than their number.
    """
    centred = series - series.mean(axis=1, keepdims=True)
    sums = np.cumsum(centred, axis=1)[:, :-1]
    past, now = sums - np.pad(sums, ((0, 0), (window, 0)))[:, :-window], centred[:, 1:]
    products = past * now
    scale = np.sqrt((past**2).sum(axis=1) * (now**2).sum(axis=1)) + 1e-20
    deviation = np.maximum(scale / np.sqrt(now.shape[1]), products.std(axis=1) * np.sqrt(now.shape[1]))
    return products.sum(axis=1) / scale, products.sum(axis=1) / deviation
