"""What a page shows beside advice: the operating window, the trade-off, and the way to What if."""

from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlencode

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.decisions.advice import Advice, Row
from leanfit.decisions.question import Question, Verdicts
from leanfit.decisions.window import Window, operating_window
from leanfit.decisions.wishes import Goal
from leanfit.prediction.joint import AnyPredictor, needed_columns
from leanfit.reading.labels import text_of
from leanfit.report.axes import Axis, axis
from leanfit.report.contours import Contours, Level, contours
from leanfit.report.figures import Plot, Series
from leanfit.spec.goals import Goals

FINE, COARSE = 61, 7
"""The values of a number in a map, and in a table."""
LEVELS = {0.0: "", 0.1: "10%", 0.5: "50%", 0.7: "70%", 0.9: "90%"}
MOST_NUMBERED = 12


@dataclass(frozen=True)
class WindowView:
    window: Window
    figure: Contours | None
    """None where a table serves better, as for labels."""

    @property
    def chances(self) -> list[list[float]]:
        return list(_shown(self.window).tolist())

    @property
    def supported(self) -> bool:
        """Whether any of it is."""
        return bool(np.any(self.window.supported))


def _shown(window: Window) -> Floats:
    """NaN where the trials do not support the model, unless that would leave nothing to show."""
    chances = np.array(window.chances, float)
    return np.where(window.supported, chances, np.nan) if np.any(window.supported) else chances


def window_view(
    model: AnyPredictor, goals: Goals, verdicts: Verdicts, row: Row, columns: tuple[str, str] | None
) -> WindowView:
    coarse = operating_window(model.targets, goals, row, columns, COARSE, verdicts)
    names = coarse.across, coarse.up
    known = needed_columns(model)
    labelled = any(known[name].levels for name in names if name in known)
    sides = coarse.across_values, coarse.up_values
    if labelled or any(len(values) < 3 or isinstance(values[0], str) for values in sides):
        return WindowView(coarse, None)
    window = operating_window(model.targets, goals, row, names, FINE, verdicts)
    x, y = np.array(window.across_values, float), np.array(window.up_values, float)
    chances = _shown(window).T
    here = [[value if isinstance(value := row.get(name), int | float) else np.nan] for name in names]
    dot = Series("dots", here[0], here[1], "accent", "This setting" if np.isfinite(here).all() else "")
    across, up = (f"{name}, in seconds" if isinstance(row.get(name), str) else name for name in names)
    plot = Plot("", axis(across, x), axis(up, y), [dot])
    return WindowView(window, contours(plot, x, y, chances, LEVELS))


def trade_off(question: Question, advice: Advice) -> Contours | None:
    """The settings by their first two goals, each with its number. None if one setting is the best for both."""
    if len(goals := question.wishes.goals[:2]) < 2:
        return None
    (x, across), (y, up) = (_along(goal, question, advice) for goal in goals)
    if (_is_best(goals[0], x, advice) & _is_best(goals[1], y, advice)).any():
        return None
    tips = [f"Setting {number}" for number in range(1, len(x) + 1)]
    places = list(zip(across.at(x).tolist(), (95 - up.at(y)).tolist(), strict=True))[:MOST_NUMBERED]
    numbers = [Level("", "", str(number), place) for number, place in enumerate(places, 1)]
    caption = "Each dot is one of the settings above, as predicted. Ask for more settings to fill in the curve."
    return Contours("", across, up, [Series("dots", x, y, "accent", tips=tips)], caption, numbers)


def _along(goal: Goal, question: Question, advice: Advice) -> tuple[Floats, Axis]:
    parts, labels = advice.outcomes[goal.outcome], question.outcomes[goal.outcome].labels
    if goal.among and goal.among.among:
        wanted = [text_of(labels[int(place)]) for place in sorted(goal.among.among)]
        shares = [name for part, name in parts.items() if part.startswith("p_")]
        names = [shares[int(place)] for place in goal.among.among]
        title, scale = f"Chance that {goal.outcome} is {' or '.join(wanted)}, %", 100
    else:
        names, title, scale = list(parts.values())[:1], goal.outcome, 1
        title += "" if "prediction" in parts else f": {next(iter(parts))}"
    values = scale * np.array([[row[name] for name in names] for row in advice.rows], float).sum(axis=1)
    return values, axis(title, [*values, *([np.floor(values.min()), np.ceil(values.max())] if goal.among else [])])


def _is_best(goal: Goal, values: Floats, advice: Advice) -> Bools:
    """An outcome with no prediction is a time, shown as its risk."""
    sign = goal.sign if "prediction" in advice.outcomes[goal.outcome] else -goal.sign
    merits = sign * values if goal.aim is None else -np.abs(values - goal.aim)
    best: Bools = merits == merits.max()
    return best


def what_if_query(model: AnyPredictor, row: Row) -> str:
    """The setting as the fields of What if."""
    fields = {}
    for place, (name, column) in enumerate(needed_columns(model).items()):
        if (value := row.get(name)) is None:
            continue
        if column.kind == "date":
            value = datetime.fromisoformat(str(value)).isoformat()
        mark = "." if column.levels else column.notation.decimal or "."
        fields[f"value-{place}"] = str(value).replace(".", mark)
    return urlencode(fields)
