"""Clusters of rows that lie within a radius of each other, in time that grows about as the rows do."""

from collections.abc import Iterator

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.related.scores import renumbered

_LEAF_ROWS = 500
_TREES = 4
_NEIGHBOURS = 6


def squared_distances(a: Floats, b: Floats) -> Floats:
    distances: Floats = np.maximum((a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T, 1e-9)
    return distances


def clusters_within(points: Floats, radius: float, largest: int) -> Ints:
    """A code for each of the `points` (rows, columns). The radius is squared."""
    return _linked(len(points), _close_pairs(points, radius), largest)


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
            distances = squared_distances(points[rows], points[rows])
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
