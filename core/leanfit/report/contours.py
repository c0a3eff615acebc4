"""A map of a value over two axes, as shaded levels. The macro `contours` in templates/figures.html draws it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from leanfit.arrays import Floats
from leanfit.report.figures import Plot

Node = tuple[int, int]
LABEL_ROOM = np.array([12.0, 7.0])
"""How near, in percent across and down, a label may stand to another."""
LEAST_ROOM = 0.2
"""And what share of that it needs from a dot or an edge."""


@dataclass(frozen=True)
class Level:
    """SVG paths, in percent from the left and from the top: all that is at this level or above, and its border."""

    region: str
    line: str
    label: str
    place: tuple[float, float] | None
    """Of the label; None if there is no room for it."""


@dataclass(frozen=True, eq=False)
class Contours(Plot):
    """A plot whose series are drawn on the `levels` that `levels_of` gives."""

    kind: ClassVar[str] = "contours"
    levels: list[Level] = field(default_factory=list)


def contours(plot: Plot, x: Floats, y: Floats, values: Floats, levels: dict[float, str]) -> Contours:
    """`plot` on a map of `values` (len(x), len(y)), with a labelled line at each of `levels`. NaN is left unshaded."""
    left, top = (np.pad(places, 1, mode="edge") for places in (plot.x.at(x), 100 - plot.y.at(y)))
    padded = np.pad(values, 1, constant_values=np.nan)
    marks = [point[:2] for series in plot.series for point in plot.points(series)]
    labelled, drawn = list[tuple[float, float]](), []
    for level, label in sorted(levels.items()):
        region, line, spots = "", "", []
        for loop in _loops(padded >= level):
            inner, outer = (tuple(nodes) for nodes in np.array(loop).transpose(1, 2, 0))
            share = (padded[inner] - level) / (padded[inner] - padded[outer])
            on_edge, share = np.isnan(share), np.nan_to_num(share)
            sides = zip((left, top), inner, outer, strict=True)
            points = np.column_stack([at[start] + share * (at[end] - at[start]) for at, start, end in sides])
            texts = [f"{across:.1f} {down:.1f}" for across, down in points.tolist()]
            region += f"M{' '.join(texts)}Z"
            for run in _runs(~on_edge):
                line += f"M{' '.join(texts[at] for at in run)}"
            spots += points[~on_edge].tolist()
        if place := _roomiest(spots, marks, labelled):
            labelled.append(place)
        if region:
            drawn.append(Level(region, line, label, place))
    return Contours(plot.title, plot.x, plot.y, plot.series, plot.caption, drawn)


def _loops(inside: np.ndarray) -> Iterator[list[tuple[Node, Node]]]:
    """Marching squares. A loop is the grid's edges that it crosses, each as its node inside and its node outside."""
    count = inside[:-1, :-1].astype(int) + inside[1:, :-1] + inside[1:, 1:] + inside[:-1, 1:]
    following = {}
    for i, j in np.argwhere(count % 4 > 0).tolist():
        corners = [(i, j), (i + 1, j), (i + 1, j + 1), (i, j + 1)]
        within = [inside[corner] for corner in corners]
        for last in range(4):
            if within[last] and not within[last - 3]:
                first = next(at for at in range(last, last - 4, -1) if not within[at - 1])
                following[corners[last], corners[last - 3]] = corners[first], corners[first - 1]
    while following:
        loop = [next(iter(following))]
        while (edge := following.pop(loop[-1])) != loop[0]:
            loop.append(edge)
        yield loop


def _runs(shown: np.ndarray) -> list[list[int]]:
    """The stretches of a loop's points that are shown. A whole loop ends where it began."""
    if shown.all():
        return [[*range(len(shown)), 0]]
    order = np.roll(np.arange(len(shown)), -int(shown.argmin()))
    return [run[1:].tolist() for run in np.split(order, np.flatnonzero(~shown[order])) if len(run) > 2]


def _roomiest(
    spots: list[list[float]], marks: Sequence[tuple[float, float]], labels: list[tuple[float, float]]
) -> tuple[float, float] | None:
    """The spot that is furthest from the dots and the edges, of those that are clear of the other labels."""
    points = np.reshape(spots, (-1, 2))

    def room(others: Sequence[tuple[float, float]]) -> Floats:
        gaps = abs(points[:, None] - np.reshape(others, (-1, 2))) / LABEL_ROOM
        least: Floats = gaps.max(axis=2).min(axis=1, initial=np.inf)
        return least

    clear, edges = room(labels), ((50 - abs(points - 50)) / LABEL_ROOM).min(axis=1)
    merit = np.where(clear >= 1, np.minimum(np.minimum(room(marks), edges), clear / 1.5), -1.0)
    if merit.max(initial=-1.0) < LEAST_ROOM:
        return None
    across, down = points[merit.argmax()].round(1).tolist()
    return across, down
