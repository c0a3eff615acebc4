"""Figures of how the prediction moves with two columns at once, for the pairs that interact most."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from leanfit.arrays import Floats
from leanfit.report.axes import Axis, axis, share_axis
from leanfit.report.contours import contours
from leanfit.report.effects import SCALES
from leanfit.report.figures import CLASS_TONES, Figure, Mark, Plot, Series, Strip, Strips
from leanfit.report.summary import by_importance
from leanfit.study.finished import FinishedJob

MOST_COLUMNS, MOST_PAIRS = 6, 4
COARSE, FINE = 5, 31
"""The values of a number at which pairs are compared, and at which one is drawn."""
NOTABLE = 0.1
"""A pair is shown if what it adds to its two separate effects varies by this share of what the predictions do."""
MOST_TRIALS = 200
LEAST_SHARE = 1e-3
SEPARATE = "These two act separately: the effect of one hardly depends on the other."


def interactions(finished: FinishedJob) -> list[Figure]:
    """If no pair interacts in a model that is not linear, the map of its two leading numbers."""
    model, columns = finished.model, finished.dataset.columns
    if len(finished.result.columns) < 2 or model.family.linear(model.arrays):
        return []
    places = {columns[column].name: at for at, column in enumerate(model.columns) if columns[column].kind != "date"}
    leading = [places[each.name] for each in by_importance(finished.result) if each.name in places][:MOST_COLUMNS]
    if not (pairs := list(combinations(leading, 2))):
        return []
    surface = _Surface(finished)
    strengths = surface.strengths(pairs)
    if shown := [pairs[at] for at in np.argsort(-strengths, kind="stable")[:MOST_PAIRS] if strengths[at] >= NOTABLE]:
        return [surface.figure(pair) for pair in shown]
    numbers = [at for at in leading if not surface.is_category(at)]
    return [surface.figure(numbers[:2], SEPARATE)] if numbers[1:] else []


class _Surface:
    """The model's predictions with every column but two at its median, or at its commonest level."""

    def __init__(self, finished: FinishedJob) -> None:
        self._model, result, dataset = finished.model, finished.result, finished.dataset
        self._columns = [dataset.columns[column] for column in self._model.columns]
        rows = np.unique(np.linspace(0, len(dataset.rows) - 1, MOST_TRIALS).astype(np.int64))
        self._trials, self._numbers = dataset.problem.x[np.ix_(self._model.columns, rows)], dataset.rows[rows]
        self._typical = np.array([self._typical_of(at) for at in range(len(self._columns))])
        curves, self._scale = SCALES[self._model.task.view](finished, result.columns)
        self._output = self._model.task.output_names(result.target, dataset.classes).index(curves[0])
        self._title = f"Probability of {curves[0]}" if curves[1:] else self._scale.title

    def is_category(self, at: int) -> bool:
        return bool(self._columns[at].levels)

    def strengths(self, pairs: list[tuple[int, int]]) -> Floats:
        """On the scale that was fitted, or of log odds, where separate effects add up."""
        model, values = self._model, {at: self._values(at, COARSE) for at in set(np.ravel(pairs).tolist())}
        grids = [self._grid(one, other, values[one], values[other]) for one, other in pairs]
        outputs = model.family.predict(model.arrays, model.inputs(np.hstack([self._trials, *grids])))
        own = outputs[:, self._output]
        if outputs.shape[1] > 1:
            own = np.log(own + LEAST_SHARE) - np.log(1 - own + LEAST_SHARE)
        usual, *parts = np.split(own, np.cumsum([len(self._numbers), *(grid.shape[1] for grid in grids[:-1])]))
        tables = [part.reshape(len(values[one]), -1) for part, (one, _) in zip(parts, pairs, strict=True)]
        joint = [(table - table.mean(axis=0) - table.mean(axis=1, keepdims=True)).std() for table in tables]
        strengths: Floats = np.array(joint) / max(usual.std(), 1e-9)
        return strengths

    def figure(self, pair: Sequence[int], caption: str = "") -> Figure:
        one, other = sorted(pair, key=lambda at: (self.is_category(at), at))
        across, up = self._columns[one], self._columns[other]
        x, y = self._values(one, FINE), self._values(other, FINE)
        outputs = self._model.predict(self._grid(one, other, x, y)).outputs
        values = self._model.task.expected(outputs)[:, self._output].reshape(len(x), len(y))
        title, scale = f"{across.name} and {up.name}", self._axis(values)
        if not up.levels:
            rows = np.unique(self._trials[[one, other]], axis=1, return_index=True)[1]
            cells, tips = self._trials[:, rows], [f"Row {row}" for row in self._numbers[rows]]
            inside = (x[0] <= cells[one]) & (cells[one] <= x[-1]) & (y[0] <= cells[other]) & (cells[other] <= y[-1])
            trials = Series("dots", np.where(inside, cells[one], np.nan), cells[other], "ink", tips=tips)
            caption = f"{self._title} is constant along each line. {caption}".strip()
            plot = Plot(title, axis(across.name, x), axis(up.name, y), [trials], caption)
            return contours(plot, x, y, values, self._levels(values))
        lines = [
            (curve, tone, f"{up.name} is {up.levels[int(code)]}")
            for curve, tone, code in zip(values.T, CLASS_TONES, y, strict=False)
        ]
        if not across.levels:
            return Plot(title, axis(across.name, x), scale, [Series("line", x, *line) for line in lines])
        strips = [
            Strip(str(across.levels[int(code)]), "", [Mark("dot", curve[at], 0, *style) for curve, *style in lines])
            for at, code in enumerate(x)
        ]
        return Strips(title, scale, strips)

    def _axis(self, values: Floats) -> Axis:
        low, high = values.min(), values.max()
        return share_axis(self._title, high) if self._scale.is_share else axis(self._title, [low, high])

    def _levels(self, values: Floats) -> dict[float, str]:
        """Round values, the first of which lies under the whole map."""
        ticks = axis("", [values.min(), values.max()], room=100, most=11).ticks
        labels = {tick: f"{100 * tick:.10g}%" for tick in ticks} if self._scale.is_share else ticks
        return {float(values.min()): ""} | {tick: labels[tick] for tick in ticks if tick > values.min()}

    def _known(self, at: int) -> Floats:
        values = self._columns[at].values
        known: Floats = values[~np.isnan(values)]
        return known

    def _typical_of(self, at: int) -> float:
        known = self._known(at)
        return float(np.bincount(known.astype(np.int64)).argmax() if self.is_category(at) else np.median(known))

    def _values(self, at: int, count: int) -> Floats:
        """A category's commonest levels, or steps over a number's range but for wild cells."""
        known, coding = self._known(at), self._model.coding
        if self.is_category(at):
            codes, rows = np.unique(known, return_counts=True)
            return np.sort(codes[np.argsort(-rows, kind="stable")[: len(CLASS_TONES)]])
        own = coding.source.searchsorted(at)
        return np.linspace(max(known.min(), coding.low[own]), min(known.max(), coding.high[own]), count)

    def _grid(self, one: int, other: int, x: Floats, y: Floats) -> Floats:
        rows = np.repeat(self._typical[:, None], len(x) * len(y), axis=1)
        rows[one], rows[other] = x.repeat(len(y)), np.tile(y, len(x))
        return rows
