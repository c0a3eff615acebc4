"""The operating window: the chance of meeting the requirements over two columns, with the rest held."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.decisions.advice import chance_of
from leanfit.decisions.axes import Axis, limit_of
from leanfit.decisions.entries import Entry
from leanfit.decisions.question import Question, Verdicts, pose
from leanfit.decisions.remarks import without_interval
from leanfit.decisions.space import Space
from leanfit.errors import InputError
from leanfit.names import require_name
from leanfit.prediction.predictor import Predictor
from leanfit.result import Label, Record
from leanfit.spec.goals import Goals

POINTS, MOST_POINTS = 41, 201


class Window(Record):
    """The grids are by `up` and then by `across`."""

    across: str
    up: str
    across_values: list[Label]
    up_values: list[Label]
    chances: list[list[float | None]]
    """None where a mixture cannot add up."""
    supported: list[list[bool]]
    """Whether the trials support the model there."""


def operating_window(
    targets: Mapping[str, Predictor],
    goals: Goals,
    setting: Mapping[str, Label | None],
    columns: tuple[str, str] | None = None,
    points: int = POINTS,
    verdicts: Verdicts | None = None,
) -> Window:
    """`setting` is a row of `optimize`. The `columns` are by default the two on which the chance depends most.

    Each runs over its range, or over what was tried if it is fixed. A mixture's other parts make up the total.
    """
    question = pose(targets, goals, verdicts or {})
    if not question.wishes.required:
        raise InputError('The operating window needs a requirement on an outcome, in "require".', "require")
    if not 2 <= points <= MOST_POINTS:
        raise InputError(f'"points" must be from 2 to {MOST_POINTS}.', "points")
    names = [require_name(name, question.factors) for name in columns or _most_telling(question, setting)]
    question = pose(targets, goals, verdicts or {}, also=names)
    entries = [entry for entry in question.entries if entry.name not in names or entry.field != "fix"]
    question = replace(question, space=Space.of([a.factor for a in question.space.axes], entries, question.mixtures))
    if len(set(names) & set(question.space.names)) < 2:
        raise InputError("The operating window needs two different columns, each a number or one that the model uses.")
    places = [question.space.names.index(name) for name in names]
    across, up = (question.space.axes[place] for place in places)
    ticks = [_ticks(axis, points) for axis in (across, up)]
    x = np.repeat(_held(question, setting)[:, None], len(ticks[0]) * len(ticks[1]), axis=1)
    x[places] = [grid.ravel() for grid in np.meshgrid(*ticks)]
    possible = _make_up(question.space, x, places)
    forecasts = question.forecasts(x, list(question.wishes.required))
    if lacking := without_interval(question, forecasts):
        raise InputError(f'"{lacking[0]}" has no interval, so there is no chance to map.')
    chances = chance_of(forecasts, question.wishes.required, x.shape[1]).astype(object)
    chances[~possible] = None
    supported = question.supported(x) & possible
    for axis, values in zip(question.space.axes, x, strict=True):
        if axis.is_number and axis.name in question.matter:
            supported &= (axis.factor.low <= values) & (values <= axis.factor.high)
    return Window(
        across=across.name,
        up=up.name,
        across_values=_shown(across, ticks[0]),
        up_values=_shown(up, ticks[1]),
        chances=chances.reshape(len(ticks[1]), -1).tolist(),
        supported=supported.reshape(len(ticks[1]), -1).tolist(),
    )


def _ticks(axis: Axis, points: int) -> Floats:
    if axis.choices is not None:
        return axis.choices[:MOST_POINTS]
    return np.unique(axis.snap(axis.at(np.linspace(0, 1, points))))


def _shown(axis: Axis, ticks: Floats) -> list[Label]:
    """A length of time stays a number of seconds, so that it can be drawn."""
    return [tick if axis.factor.duration else axis.spelt(tick) for tick in ticks.tolist()]


def _held(question: Question, setting: Mapping[str, Label | None]) -> Floats:
    """(axes,). A column that the setting lacks is held at its typical value."""
    values = []
    for axis in question.space.axes:
        given = None if axis.factor.kind == "date" else setting.get(axis.name)
        fixed = [] if given is None else [Entry("fix", axis.name, "=", str(given))]
        values.append(min(limit_of(fixed, axis.factor).among or [axis.held().low]))
    return np.array(values, np.float64)


def _make_up(space: Space, x: Floats, shown: list[int]) -> Bools:
    """Scale each mixture's other free parts in `x` to its total. Returns the rows in which that can be done."""
    possible = np.ones(x.shape[1], bool)
    for recipe in space.recipes:
        if others := [p for p in recipe.places if p not in shown and space.axes[p].high > space.axes[p].low]:
            left = recipe.total - x[[place for place in recipe.places if place not in others]].sum(axis=0)
            shares = x[others, :1] if x[others, 0].any() else np.ones((len(others), 1))
            x[others] = (shares / shares.sum() * np.maximum(left, 0.0)).round(12)
        possible &= np.abs(x[recipe.places].sum(axis=0) - recipe.total) <= 1e-6 * recipe.total
    return possible


def _most_telling(question: Question, setting: Mapping[str, Label | None]) -> list[str]:
    """Numbers come before labels. A model of one column gets an idle one beside it."""
    held, required, sways = _held(question, setting), question.wishes.required, {}
    for place, axis in enumerate(question.space.axes):
        ticks = _ticks(axis, 9)
        x = np.repeat(held[:, None], len(ticks), axis=1)
        x[place] = ticks
        sway = float(np.ptp(chance_of(question.forecasts(x, list(required)), required, len(ticks))))
        sways[axis.name] = (sway > 0, axis.is_number, sway)
    spare = [name for name, factor in question.factors.items() if factor.kind == "number" and name not in sways]
    return [*sorted(sways, key=sways.__getitem__, reverse=True), *spare][:2]
