"""Figures of how the prediction moves with each chosen column."""

import numpy as np

from leanfit.reading.labels import text_of
from leanfit.report.axes import Axis, axis, share_axis
from leanfit.report.figures import CLASS_TONES, Figure, Mark, Plot, Series, Strip, Strips
from leanfit.report.held_out import shown_classes
from leanfit.report.labels import percent
from leanfit.report.risks import chance_title
from leanfit.report.summary import by_importance, number
from leanfit.result import ChosenColumn
from leanfit.study.finished import FinishedJob
from leanfit.table import Column

MOST_EFFECTS = 12


def effects(finished: FinishedJob) -> list[Figure]:
    """For the most important columns, on one scale so that their slopes can be compared."""
    shown = by_importance(finished.result)[:MOST_EFFECTS]
    curves, scale = SCALES[finished.model.task.view](finished, shown)
    sources = {column.name: column for column in finished.dataset.columns}
    return [_effect(chosen, sources[chosen.name], curves, scale) for chosen in shown]


def _in_own_units(finished: FinishedJob, shown: list[ChosenColumn]) -> tuple[list[str], Axis]:
    target = finished.result.target
    return [target], axis(target, [value for chosen in shown for value in chosen.effect.curves[target]])


def _as_shares(finished: FinishedJob, shown: list[ChosenColumn]) -> tuple[list[str], Axis]:
    curves = [str(finished.result.classes[code]) for code in shown_classes(finished)]
    return curves, _chance_axis(f"Probability of {curves[0]}" if len(curves) == 1 else "Probability", curves, shown)


def _as_chances(finished: FinishedJob, shown: list[ChosenColumn]) -> tuple[list[str], Axis]:
    curves = finished.model.task.output_names(finished.result.target, ())
    return curves, _chance_axis(chance_title(finished.result), curves, shown)


def _chance_axis(title: str, curves: list[str], shown: list[ChosenColumn]) -> Axis:
    return share_axis(title, max((max(each.effect.curves[name]) for each in shown for name in curves), default=1.0))


SCALES = {"quantity": _in_own_units, "probabilities": _as_shares, "risk": _as_chances}
"""The curves to draw, and their axis."""


def _effect(chosen: ChosenColumn, source: Column, curves: list[str], scale: Axis) -> Figure:
    drawn = [
        (chosen.effect.curves[name], tone, name if len(curves) > 1 else "")
        for name, tone in zip(curves, CLASS_TONES, strict=False)
    ]
    if source.kind == "number" and len(chosen.effect.values) > 2:
        x = np.array(chosen.effect.values, np.float64)
        series = [Series("line", x, curve, tone, label) for curve, tone, label in drawn]
        return Plot(chosen.name, axis("", x), scale, series)
    rows = [
        Strip(
            str(np.datetime64(int(value), "s").astype("M8[m]")) if source.kind == "date" else text_of(value),
            (percent if scale.is_share else number)(drawn[0][0][place]) if len(drawn) == 1 else "",
            [Mark("dot", curve[place], tone=tone, label=label) for curve, tone, label in drawn],
        )
        for place, value in enumerate(chosen.effect.values)
    ]
    return Strips(chosen.name, scale, rows)
