"""The kinds of figure, as data. templates/figures.html draws them, and escapes every label."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from leanfit.report.axes import Axis

CLASS_TONES = ("main", "accent", "green", "pink", "amber", "sky")
"""A tone is a style in report.css. These are from Okabe and Ito's palette, and each has its own dashes."""
MOST_BESIDE = 4
HEADING_ROOM = {False: 30, True: 90}
"""The characters that fit across a confusion matrix: beside other figures, and alone."""


@dataclass(frozen=True, eq=False)
class Series:
    """A `band` is an outline to fill; a `cloud` is many faint dots. One with a `label` is in the legend."""

    shape: Literal["line", "band", "dots", "cloud"]
    x: ArrayLike
    y: ArrayLike
    tone: str = "main"
    label: str = ""
    tips: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Plot:
    kind: ClassVar[str] = "plot"
    title: str
    x: Axis
    y: Axis
    series: list[Series]
    caption: str = ""

    def points(self, series: Series) -> list[tuple[float, float, str]]:
        """The finite points, in percent from the left and from the top, each with its tooltip."""
        left, top = self.x.at(series.x), np.round(100 - self.y.at(series.y), 2)
        tips = series.tips or [""] * len(left)
        return [
            (x, y, tip) for x, y, tip in zip(left.tolist(), top.tolist(), tips, strict=True) if math.isfinite(x + y)
        ]

    @property
    def legend(self) -> list[Series]:
        return [series for series in self.series if series.label]


@dataclass(frozen=True)
class Mark:
    """On a strip: a `dot` or a `tick` at `start`, or a `whisker`, `bar` or `box` from `start` to `end`."""

    shape: Literal["dot", "tick", "whisker", "bar", "box"]
    start: float
    end: float = 0.0
    tone: str = "main"
    label: str = ""


@dataclass(frozen=True)
class Strip:
    label: str
    value: str
    marks: list[Mark]


@dataclass(frozen=True)
class Strips:
    """Labelled rows along one axis. The labels are ordinary text, so long names wrap."""

    kind: ClassVar[str] = "strips"
    title: str
    x: Axis
    rows: list[Strip]
    caption: str = ""

    @property
    def legend(self) -> list[Mark]:
        return list({mark.label: mark for row in self.rows for mark in row.marks if mark.label}.values())


@dataclass(frozen=True)
class Confusion:
    kind: ClassVar[str] = "confusion"
    title: str
    labels: list[str]
    counts: list[list[int]]
    """[actual][predicted]"""
    caption: str = ""

    @property
    def numbered(self) -> bool:
        """Whether the labels are too long to head the columns, which then bear the rows' numbers."""
        return len(self.labels) > 2 and max(map(len, self.labels)) * len(self.labels) > HEADING_ROOM[self.wide]

    @property
    def wide(self) -> bool:
        """Whether it needs the page's whole width."""
        return len(self.labels) > MOST_BESIDE


Figure = Plot | Strips | Confusion


def box(values: Sequence[float]) -> list[Mark]:
    """The range, the quartiles and the median."""
    least, lower, median, upper, most = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
    return [Mark("whisker", least, most), Mark("box", lower, upper), Mark("tick", median)]
