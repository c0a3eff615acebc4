"""What a paper reports besides the scores, as sentences, tables of text and a figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import numpy as np

from leanfit.report.axes import Axis, axis
from leanfit.report.figures import Plot, Series
from leanfit.report.labels import percent, sentence_case, to_within
from leanfit.report.summary import is_doubtful, number, task_of
from leanfit.result import Appraisal, DecisionCurve, Estimate, Label, Ratio, Result, RowsByOutcome
from leanfit.spec.messages import Message, Remedy

if TYPE_CHECKING:
    from leanfit.prediction.shift import Shift

MOST_SHIFTS = 10
LISTED_THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7)


@dataclass(frozen=True)
class TextTable:
    headings: list[str]
    rows: list[list[str]]


def calibration_sentences(appraisal: Appraisal) -> list[str]:
    if not (line := appraisal.calibration):
        return []
    slope, intercept = line.slope, line.intercept
    sentences = []
    if slope:
        reading = ": the predictions are too extreme" * (slope.high < 1)
        reading += ": the predictions are too timid" * (slope.low > 1)
        sentences.append(f"The calibration slope is {_with_interval(slope)}, where 1 is ideal{reading}.")
    reading = ": predictions are too high overall" * (intercept.high < 0)
    reading += ": predictions are too low overall" * (intercept.low > 0)
    return [*sentences, f"The calibration intercept is {_with_interval(intercept)}, where 0 is ideal{reading}."]


def _with_interval(estimate: Estimate) -> str:
    reach = estimate.high - estimate.value
    digits = min(max(1 - int(np.floor(np.log10(reach))), 0), 9) if reach > 0 else 2
    value, low, high = (f"{each:z,.{digits}f}" for each in (estimate.value, estimate.low, estimate.high))
    return f"{value} (95% interval {low} to {high})"


def decision_plot(appraisal: Appraisal) -> Plot | None:
    if not (curve := appraisal.decision_curve):
        return None
    thresholds, model, everyone = (np.array(each) for each in (curve.thresholds, curve.model, curve.everyone))
    best = max(model.max(), everyone.max(), 0.01)
    # It ends a little after the model last gains anything.
    last = min(max(np.ceil(10 * thresholds[model > 0.02 * best].max(initial=0.0) + 0.5) / 10, 0.3), 1.0)
    shown, across = thresholds <= last, axis("", [0, 100 * last])
    ticks = {tick / 100: f"{label}%" for tick, label in across.ticks.items()}
    return Plot(
        "Decision curve",
        Axis("Chance from which one would act", across.low / 100, across.high / 100, ticks),
        axis("Net benefit", [-0.15 * best, best]),
        [
            Series("line", [0, last], [0, 0], "guide", "Act on none"),
            Series("line", thresholds[shown], everyone[shown], "accent", "Act on all"),
            Series("line", thresholds[shown], model[shown], "main", "Go by the model"),
        ],
        "Cases found for each row, less false alarms weighed by the odds of the threshold. "
        "The model helps where its line is the highest.",
    )


def decision_table(curve: DecisionCurve) -> TextTable:
    listed = (each for each in zip(curve.thresholds, curve.model, curve.everyone, strict=True))
    rows = [[f"{at:.0%}", f"{own:z.3f}", f"{every:z.3f}"] for at, own, every in listed if at in LISTED_THRESHOLDS]
    return TextTable(["acting above", "by the model", "on all rows"], rows)


def outcome_table(table: RowsByOutcome) -> TextTable:
    def counts(name: str, each: Sequence[int]) -> list[str]:
        shares = (percent(count / total) if total else "" for count, total in zip(each, table.rows, strict=True))
        return [name, *(f"{count:,} ({share})" if share else "" for count, share in zip(each, shares, strict=True))]

    rows = [["Rows", *(f"{count:,}" for count in table.rows)]]
    for column in table.columns:
        if column.quartiles:
            rows.append([column.name, *(_quartiles(each, column.kind) for each in column.quartiles)])
        rows += [counts(f"{column.name}: {level}", each) for level, each in column.levels.items()]
        rows += [counts(f"{column.name} is missing", column.missing)] if any(column.missing) else []
    return TextTable(["", *table.outcomes], rows)


def _quartiles(quartiles: tuple[float, float, float] | None, kind: str) -> str:
    if quartiles is None:
        return ""
    low, median, high = (_cell(each, kind, quartiles[2] - quartiles[0]) for each in quartiles)
    return f"{median} ({low} to {high})"


def _cell(value: Label, kind: str, spread: float = 0.0) -> str:
    if kind == "category":
        return str(value)
    if kind == "date":
        return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=float(value))).date().isoformat()
    return f"{value:,.0f}" if float(value).is_integer() and abs(float(value)) < 1e9 else to_within(float(value), spread)


def ratio_table(result: Result) -> TextTable | None:
    """A model that was not shown to beat guessing has no ratios worth quoting."""
    if not result.ratios or is_doubtful(result):
        return None
    rows = [[each.column, _contrast(each), number(each.ratio), _rule(each)] for each in result.ratios]
    return TextTable(["Column", "Compared", f"{sentence_case(task_of(result).ratio_of)} ratio", "In general"], rows)


def _contrast(ratio: Ratio) -> str:
    spread = 0.0 if ratio.kind == "category" else float(ratio.value) - float(ratio.reference)
    return " against ".join(_cell(each, ratio.kind, spread) for each in (ratio.value, ratio.reference))


def _rule(ratio: Ratio) -> str:
    if not ratio.within:
        return ""
    low, high = (_cell(each, ratio.kind, ratio.within[1] - ratio.within[0]) for each in ratio.within)
    if ratio.each is None:
        return f"nearer 1 for each further rise, from {low} to {high}"
    unit = f"for each rise of {ratio.step:,g}" if ratio.step else "for each doubling"
    return f"{to_within(ratio.each, abs(ratio.each - 1))} {unit}, from {low} to {high}"


def shift_sentences(shifts: "Sequence[Shift] | None") -> list[str]:
    if shifts is None:
        return ["These rows are too few to tell whether a column has shifted since training."]
    if not shifts:
        return ["None of the model's columns has clearly shifted since training."]
    more = [f"{len(shifts) - MOST_SHIFTS:,} more columns have shifted."] if shifts[MOST_SHIFTS:] else []
    return [f'"{each.column}" has shifted since training: {_change(each)}.' for each in shifts[:MOST_SHIFTS]] + more


def _change(shift: "Shift") -> str:
    if shift.what == "share":
        return f'"{shift.level}" was {percent(shift.before)} of the rows, and is {percent(shift.now)} here'
    if shift.what == "spread":
        return "it hardly varies here" if shift.now < 0.01 else f"it varies {shift.now:.2g} times as widely here"
    before, now = (_cell(each, shift.what, abs(shift.now - shift.before)) for each in (shift.before, shift.now))
    return f"its centre was {before}, and is {now} here ({shift.size:+.1f} standard deviations)"


def no_ratios(result: Result) -> str:
    task = task_of(result)
    return Message(
        f"Only a linear model has {task.ratio_of} ratios. For those, run again with ",
        Remedy("model", task.linear_family),
        ".",
    )
