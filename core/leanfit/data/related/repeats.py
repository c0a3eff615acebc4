"""Rows that measure one thing again, found from the inputs alone: equal settings, and near-copies."""

from collections.abc import Iterator

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.related.designs import are_planned_runs, distinct_factors
from leanfit.data.related.scores import (
    CERTAIN,
    CLEAR,
    LIKELY,
    Scores,
    combined,
    constant_within,
    firsts,
    outcome_likeness,
    renumbered,
    unexplained,
)

FEWEST_UNITS = 6
_LEAST_SHARE = 0.1
"""Fewer related rows than this cannot move an estimate much."""
_MANY_VALUES = 15
_SEVERAL_COLUMNS, _MANY_COLUMNS = 8, 16
_MOST_DISTANCES = 3_000_000
_LEAF_ROWS = 1000
_TREES = 4
_NEIGHBOURS = 6
_CLEAR_GAP, _FAINT_GAP = 2.0, 1.1


def repeated_settings(scores: Scores) -> Ints | None:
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
    originals = np.sort(firsts(combined(np.vstack([scores.codes, renumbered(scores.outcomes)]))))
    distinct = scores if scores.classes or len(originals) == rows else scores.at(originals)
    for groups in sorted(partitions, key=np.max):
        tested = groups if distinct is scores else renumbered(groups[originals])
        if _enough(tested) and not are_planned_runs(distinct, tested) and outcome_likeness(distinct, tested) > LIKELY:
            return groups
    return None


def near_copies(scores: Scores) -> Ints | None:
    """Small clusters that stand apart, and whose outcomes are alike."""
    measured = scores.numeric & (scores.levels >= _MANY_VALUES)
    if (scores.numeric & ~measured).sum() >= _MANY_COLUMNS:  # so many coarse columns no longer form a grid
        measured = scores.numeric
    if measured.sum() < 2:
        return None
    same = combined(scores.codes[measured])
    distinct = firsts(same)
    points = np.ascontiguousarray(scores.x[measured][:, distinct].T)
    if len(points) < 3 * FEWEST_UNITS or not (gap := _gap(points)):
        return None
    neighbours, radius, width = gap
    pairs = _close_pairs(points, radius)
    clusters = _linked(len(points), pairs, largest=int((2 * neighbours + 2) * max(1.5, width)))
    groups = clusters[same]
    if not _enough(clusters) or are_planned_runs(scores, groups):
        return None
    once = scores.at(distinct)
    # In a few columns, or as a few large clusters, rows often gather where the experimenter looked closely.
    if width >= _CLEAR_GAP * (1 if points.shape[1] >= _SEVERAL_COLUMNS else 2):
        return groups if outcome_likeness(once, clusters) > LIKELY else None
    if points.shape[1] < _SEVERAL_COLUMNS and (points.shape[1] < 3 or clusters.max() < 2 * FEWEST_UNITS):
        return None
    errors = unexplained(once.regressors, once.y, clusters)
    ends = _likeness_ends_at(points, once.y, radius) or (
        width >= _CLEAR_GAP and _likeness_ends_at(points, errors, radius)
    )
    return groups if ends and outcome_likeness(once, clusters) > CERTAIN else None


def _enough(groups: Ints) -> bool:
    sizes = np.bincount(groups)
    shared = sizes[sizes > 1]
    return (
        len(shared) >= FEWEST_UNITS - 1
        and shared.sum() >= _LEAST_SHARE * len(groups)
        and 3 * sizes.max() <= len(groups)
    )


def _squared_distances(a: Floats, b: Floats) -> Floats:
    distances: Floats = np.maximum((a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T, 1e-9)
    return distances


def _probed(points: Floats) -> tuple[Ints, Floats]:
    """Some rows, or all of a small table, and their squared distances (probes, rows) to every other."""
    probes = np.random.default_rng(0).permutation(len(points))[: max(_MOST_DISTANCES // len(points), 60)]
    distances = _squared_distances(points[probes], points)
    distances[np.arange(len(probes)), probes] = np.inf
    return probes, distances


def _gap(points: Floats) -> tuple[float, float, float] | None:
    """The number of neighbours after which distances jump, a squared radius in that gap, and the gap's width.

    Among independent rows, the number within a distance r grows as a power of r, or more slowly further out. So the
    step in log r that doubles the neighbours from c to 2c is at most that from 2c to 4c. The width is their ratio.
    """
    probes, distances = _probed(points)
    logs = np.log(np.sort(distances, axis=None)[: distances.size * 2 // 3])
    neighbours = np.geomspace(_LEAST_SHARE, len(points) / FEWEST_UNITS * 0.95, 60)
    counts = (neighbours * len(probes)).astype(np.int64)
    inner, middle, outer = (logs[np.minimum(times * counts, len(logs) - 1)] for times in (1, 2, 4))
    widths = (middle - inner) / np.maximum(outer - middle, 0.02)
    # Each step is a sum of exponential spacings, one for each pair; a pair of probes is counted twice.
    errors = np.sqrt(1.5 * (1 + len(probes) / len(points)) / np.maximum(counts, 1))
    deviates = np.log(np.maximum(widths, 1e-9)) / errors
    possible = np.where(
        widths >= _CLEAR_GAP, deviates > CERTAIN, (widths > _FAINT_GAP) & (deviates > 1) & (neighbours > 0.7)
    )
    if not possible.any():
        return None
    best = int(np.where(possible, np.minimum(widths, 1e3) ** 0.5 * np.minimum(deviates, 2 * CERTAIN), 0).argmax())
    gap, reach = logs[counts[best] : 2 * counts[best] + 1], 1 + counts[best] // 10
    sparsest = int((gap[reach:] - gap[:-reach]).argmax())
    radius = (gap[sparsest] + gap[sparsest + reach] if widths[best] >= _CLEAR_GAP else gap[0] + gap[-1]) / 2
    return float(neighbours[best]), float(np.exp(radius)), float(widths[best])


def _likeness_ends_at(points: Floats, y: Floats, radius: float) -> bool:
    """Whether outcomes are alike within the radius and hardly so just past it. A real effect fades more slowly."""
    probes, distances = _probed(points)
    inside = int(np.count_nonzero(distances <= radius))
    nearest = np.argpartition(
        distances, [inside, min(2 * inside, distances.size - 1), min(4 * inside, distances.size - 1)], axis=None
    )
    y = y - y.mean(axis=1, keepdims=True)

    def correlation(pairs: Ints) -> float:
        a, b = y[:, probes[pairs // len(points)]], y[:, pairs % len(points)]
        return float(2 * (a * b).sum() / ((a**2 + b**2).sum() + 1e-20))

    near, far = correlation(nearest[:inside]), correlation(nearest[2 * inside : 4 * inside])
    return near > 2.5 * far and (near - far) * np.sqrt(min(inside, 2 * len(points)) / 3) > CLEAR


def _leaves(points: Floats, rows: Ints, random: np.random.Generator) -> Iterator[Ints]:
    """Halves the rows along random directions. Close rows seldom part, and the work grows as n log n."""
    if len(rows) <= _LEAF_ROWS:
        yield rows
        return
    ends = points[random.choice(rows, 2, replace=False)]
    for half in np.array_split(rows[np.argsort(points[rows] @ (ends[0] - ends[1]), kind="stable")], 2):
        yield from _leaves(points, half, random)


def _close_pairs(points: Floats, radius: float) -> Ints:
    """(pairs, 2): each row with its few nearest within the squared radius, the closest pairs first."""
    random, count = np.random.default_rng(0), len(points)
    keys, lengths = [], []
    for _ in range(1 if count <= _LEAF_ROWS else _TREES):
        for rows in _leaves(points, np.arange(count), random):
            distances = _squared_distances(points[rows], points[rows])
            np.fill_diagonal(distances, np.inf)
            a, b = np.nonzero(distances <= np.minimum(np.sort(distances)[:, _NEIGHBOURS - 1, None], radius))
            keys.append(np.minimum(rows[a], rows[b]) * count + np.maximum(rows[a], rows[b]))
            lengths.append(distances[a, b])
    distinct, places = np.unique(np.concatenate(keys), return_index=True)
    return np.stack(np.divmod(distinct[np.argsort(np.concatenate(lengths)[places], kind="stable")], count), axis=1)


def _linked(count: int, pairs: Ints, largest: int) -> Ints:
    """Single linkage, except that no cluster grows past `largest`: clusters that touch would form one long chain."""
    cluster, members = list(range(count)), [[row] for row in range(count)]
    for a, b in pairs.tolist():
        kept, ended = members[cluster[a]], members[cluster[b]]
        if kept is not ended and len(kept) + len(ended) <= largest:
            if len(kept) < len(ended):
                kept, ended = ended, kept
            for row in ended:
                cluster[row] = cluster[kept[0]]
            kept += ended
    return renumbered(np.array(cluster))
