"""Rows that measure one thing again, with no label to say so: equal settings, and near-copies."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data.related.designs import are_planned_runs, distinct_factors
from leanfit.data.related.linkage import clusters_within, squared_distances
from leanfit.data.related.scores import (
    CERTAIN,
    CLEAR,
    LIKELY,
    RankedTable,
    combined,
    constant_within,
    firsts,
    likeness,
    outcome_likeness,
    renumbered,
    unexplained,
)

FEWEST_UNITS = 6
_LEAST_SHARE = 0.1
"""Fewer related rows than this cannot move an estimate much."""
_MANY_VALUES = 15
_CURVE_COLUMNS, _SEVERAL_COLUMNS, _MANY_COLUMNS = 5, 8, 16
_TURNS = 5
_MOST_DISTANCES = 2_000_000
_MOST_COMPONENTS = 10
_CLEAR_GAP, _SOME_GAP = 2.0, 1.5
_LOOSE_REPEATS = (1, 2, 3, 5, 9)


def repeated_settings(scores: RankedTable) -> Ints | None:
    """Rows that are equal in every input, or in three or more that tell the groups apart as a name would."""
    rows = len(scores.outcomes)
    repeating = np.flatnonzero(scores.numeric & (scores.levels >= FEWEST_UNITS) & (scores.levels <= 0.6 * rows))
    partitions = [combined(scores.codes)]
    for column in repeating[np.argsort(-scores.levels[repeating], kind="stable")[:3]]:
        # Rounded values coincide by chance, so a second column has to split them.
        for groups in (scores.codes[column], combined(scores.codes[repeating[:2]])):
            fixed = constant_within(scores.codes, groups)
            if fixed.sum() >= 3 and len(distinct_factors(scores.codes[fixed & scores.numeric])) >= 3:
                partitions.append(groups)
    # Whole copies of a row are dealt with already, and would pass for evidence.
    originals = np.sort(
        firsts(combined(np.vstack([scores.codes, renumbered(scores.task.copy_marks(scores.outcomes))])))
    )
    distinct = scores if len(originals) == rows else scores.at(originals)
    for groups in sorted(partitions, key=np.max):
        tested = groups if distinct is scores else renumbered(groups[originals])
        if _enough(tested) and not are_planned_runs(distinct, tested) and outcome_likeness(distinct, tested) > LIKELY:
            return groups
    return None


def near_copies(scores: RankedTable) -> Ints | None:
    """Small clusters that stand apart and whose outcomes are alike, or to which like outcomes are confined."""
    measured = _measured(scores)
    same = combined(scores.codes[measured])
    if measured.sum() < 2 or same.max() < 3 * FEWEST_UNITS - 1:
        return None
    once = scores.at(firsts(same))
    for points in _views(once, measured):
        share = _LEAST_SHARE if points.shape[1] == measured.sum() else 0.5  # a search among views needs more
        probes = _Probes.of(points)
        clusters = _set_apart(probes, once)
        clusters = _loosely_gathered(probes, once) if clusters is None else clusters
        if clusters is not None and _enough(clusters, share) and not _are_kinds(once, clusters):
            return None if are_planned_runs(scores, clusters[same]) else clusters[same]
    return None


def _measured(scores: RankedTable) -> Bools:
    """Columns of few values put rows on a grid, whose gaps mean nothing, unless there are many of them."""
    binary, coarse = scores.numeric & (scores.levels == 2), scores.numeric & (scores.levels < _MANY_VALUES)
    coarse &= ~binary
    bits = scores.codes[binary]
    one_hot = bits.sum(axis=0).var() < 0.5 * bits.var(axis=1).sum()
    unused = (coarse & (coarse.sum() < _SEVERAL_COLUMNS)) | (binary & (binary.sum() < _MANY_COLUMNS or one_hot))
    measured: Bools = scores.numeric & ~unused
    return measured


def _views(scores: RankedTable, measured: Bools) -> Iterator[Floats]:
    """The rows (rows, columns); their main components, if one outweighs the rest as in spectra; and without noise."""
    points = np.ascontiguousarray(scores.x[measured].T)
    yield _unranked(scores, measured) if points.shape[1] < _CURVE_COLUMNS else points
    if points.shape[1] >= _SEVERAL_COLUMNS:
        variances, axes = np.linalg.eigh(points.T @ points)
        floor = max(5 * float(np.median(variances[-len(points) :])), 1e-3 * variances[-1])
        main = np.flatnonzero(variances > floor)[-_MOST_COMPONENTS:]
        if len(main) >= 3 and variances[-1] > 0.3 * variances.sum():
            yield points @ (axes[:, main] / np.sqrt(variances[main] / len(points)))
        if 3 <= (repeatable := _repeatable(points, scores.y)).sum() < 0.7 * len(repeatable):
            yield points[:, repeatable]


def _unranked(scores: RankedTable, measured: Bools) -> Floats:
    """Normal scores kept at a few knots, and straight between. Ranks spread repeats as far apart as their specimens."""
    places = np.linspace(0, len(scores.outcomes) - 1, 4).astype(np.int64)
    pairs = zip(scores.values[measured], scores.x[measured], strict=True)
    return np.array([np.interp(values, np.sort(values)[places], np.sort(x)[places]) for values, x in pairs]).T


def _repeatable(points: Floats, y: Floats) -> Bools:
    """The columns in which rows resemble their neighbours, as found from the outcome and the best other columns.

    Two sets of columns take turns to find the neighbours and to be judged, so that no column vouches for itself.
    """
    rows = np.random.default_rng(0).permutation(len(points))[: max(_MOST_DISTANCES // 10 // len(points), 60)]
    outcomes = (y / (y.std(axis=1, keepdims=True) + 1e-9)).T
    deviates = judged = np.abs(outcomes.T @ points).max(axis=0) / np.sqrt(len(points))
    for _ in range(_TURNS):
        guides = np.argsort(-judged, kind="stable")[: int(np.clip((judged > CERTAIN).sum() // 2, 2, 8))]
        view = np.hstack([2 * outcomes, points[:, guides]])
        distances = squared_distances(view[rows], view)
        distances[np.arange(len(rows)), rows] = np.inf
        around = points[np.argpartition(distances, 2)[:, :2]].mean(axis=1)
        judged = (points[rows] * around).sum(axis=0) / np.sqrt(2 * (around**2).sum(axis=0) + 1e-9)
        judged[guides] = -np.inf
        deviates = np.where(judged > -np.inf, judged, deviates)
    return np.asarray(deviates > max(CLEAR, deviates.max() / 2))


def _enough(groups: Ints, share: float = _LEAST_SHARE) -> bool:
    sizes = np.bincount(groups)
    shared = sizes[sizes > 1]
    return len(shared) >= FEWEST_UNITS and shared.sum() >= share * len(groups) and 3 * sizes.max() <= len(groups)


def _are_kinds(scores: RankedTable, clusters: Ints) -> bool:
    """Whether the clusters are so few that they are the strata themselves, or their varieties."""
    count, strata = np.count_nonzero(np.bincount(clusters) > 1), scores.strata.max() + 1
    return bool(strata > 1 and count < max(10, 3 * strata) and likeness(scores.y, clusters)[1].mean() > 0.8)


@dataclass(frozen=True, eq=False)
class _Probes:
    """Some rows, or all of a small table, and how far they are from every other."""

    points: Floats
    rows: Ints
    logs: Floats
    """The logarithms of those squared distances, in rising order."""
    nearest: Ints
    """(probes, neighbours), nearest first."""

    @classmethod
    def of(cls, points: Floats) -> "_Probes":
        rows = np.random.default_rng(0).permutation(len(points))[: max(_MOST_DISTANCES // len(points), 60)]
        distances = squared_distances(points[rows], points)
        distances[np.arange(len(rows)), rows] = np.inf
        count = min(3 * _LOOSE_REPEATS[-1] + 3, len(points) - 1)
        nearest = np.argpartition(distances, count - 1)[:, :count]
        nearest = np.take_along_axis(nearest, np.take_along_axis(distances, nearest, 1).argsort(kind="stable"), 1)
        return cls(points, rows, np.log(np.sort(distances, axis=None)[: distances.size * 2 // 3]), nearest)

    @cached_property
    def gaps(self) -> tuple[Floats, Floats, Floats]:
        """Numbers c of neighbours, the width of the gap beyond each, and its deviate.

        Among independent rows, the number within a distance r grows as a power of r, or more slowly further out. So the
        step in log r that doubles the neighbours from c to 2c is at most that from 2c to 4c. The width is their ratio.
        """
        neighbours = np.geomspace(_LEAST_SHARE, len(self.points) / FEWEST_UNITS * 0.95, 60)
        counts = (neighbours * len(self.rows)).astype(np.int64)
        inner, middle, outer = (self.logs[np.minimum(times * counts, len(self.logs) - 1)] for times in (1, 2, 4))
        widths = np.maximum((middle - inner) / np.maximum(outer - middle, 0.02), 1e-9)
        # Each step is a sum of exponential spacings, one for each pair; a pair of probes is counted twice.
        return neighbours, widths, np.log(widths) / np.sqrt(1.5 * (1 + len(self.rows) / len(self.points)) / counts)


def _set_apart(probes: _Probes, scores: RankedTable) -> Ints | None:
    """Clusters with a gap around them."""
    points, logs, (neighbours, widths, deviates) = probes.points, probes.logs, probes.gaps
    # In a few columns, or coarse ones, rows often gather where the experimenter looked closely.
    few_columns = points.shape[1] < _SEVERAL_COLUMNS or np.median(scores.levels) < _MANY_VALUES
    least = np.where(few_columns | (neighbours < 1), _CLEAR_GAP, _SOME_GAP)
    possible = (widths >= least) & (deviates > np.where(widths > 2 * _CLEAR_GAP, 2.5, CERTAIN))
    if not possible.any():
        return None
    best = int(np.where(possible, np.minimum(widths, 1e3) ** 0.5 * np.minimum(deviates, 2 * CERTAIN), 0).argmax())
    count = int(neighbours[best] * len(probes.rows))
    gap, reach = logs[count : 2 * count + 1], 1 + count // 10
    sparsest = int((gap[reach:] - gap[:-reach]).argmax())
    plain = widths[best] >= _CLEAR_GAP * (1 + few_columns)
    if few_columns and not plain:
        errors = unexplained(scores.regressors, scores.y, np.arange(len(points)))
        if not any(_confined_to(probes, each) for each in (scores.y, errors)):
            return None
    radius = float(np.exp((gap[sparsest] + gap[sparsest + reach]) / 2))
    clusters = clusters_within(points, radius, int((2 * neighbours[best] + 2) * max(1.5, widths[best])))
    return clusters if outcome_likeness(scores, clusters) > (LIKELY if plain else CERTAIN) else None


def _confined_to(probes: _Probes, y: Floats) -> int:
    """How many nearest rows share a row's outcome, if those just beyond do not; else 0. A real effect fades slowly."""
    y = y - y.mean(axis=1, keepdims=True)
    profile = (y[:, probes.rows, None] * y[:, probes.nearest]).sum(axis=0).mean(axis=0) / (y.var(axis=1).sum() or 1.0)
    deviates = {}
    for count in (count for count in _LOOSE_REPEATS if 4 * count + 2 <= len(probes.points) / 3):
        near, far = profile[:count].mean(), profile[(3 * count + 1) // 2 : 5 * count // 2 + 3].mean()
        if near > max(0.25, (2.5 + count / 8) * far) and (
            count == 1 or profile[count // 2 : count].mean() > 0.6 * profile[0]
        ):
            deviates[count] = (near - max(far, 0.0)) * np.sqrt(min(count, 1.5) * len(probes.rows) / 1.5)
    return max((count for count, deviate in deviates.items() if deviate > CERTAIN), default=0)


def _loosely_gathered(probes: _Probes, scores: RankedTable) -> Ints | None:
    """Clusters that overlap, and so leave no gap. Once their outcomes have shown them, those help to part them."""
    points = probes.points
    count = _confined_to(probes, scores.y)
    # A curve in a few columns, or a class's region of ten rows, ends as sharply, but does not draw its rows together.
    may_be_effect = points.shape[1] < _CURVE_COLUMNS or count == _LOOSE_REPEATS[-1]
    if not count or (may_be_effect and probes.gaps[-1].max() < CLEAR):
        return None
    radius = float(np.exp(probes.logs[(count + 2) * len(probes.rows)]))
    outcomes = scores.y.T * np.sqrt(radius / scores.y.var(axis=1).sum())
    clusters = clusters_within(np.hstack([points, outcomes]), 1.1 * radius, 3 * count + 3)
    return clusters if _confined_to(probes, unexplained(scores.regressors, scores.y, clusters)) else None
