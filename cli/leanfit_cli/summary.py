"""A result on the terminal."""

from typing import TYPE_CHECKING

from leanfit.joint_result import AnyResult
from leanfit.report import decision, firmness, joint, summary, verdicts
from leanfit.result import FrontPoint, Result
from leanfit_cli.terminal import say, table

if TYPE_CHECKING:
    from leanfit.prediction.joint import AnyPredictor
    from leanfit.prediction.predictor import Predictor

MOST_LINES = 15
MOST_NAMES = 6


def show_warnings(warnings: list[str]) -> None:
    for warning in warnings:
        say(warning, "Check first: ", bold=True)
        say()


def show_summary(result: AnyResult, predictor: "AnyPredictor") -> None:
    show_warnings(result.warnings)
    if isinstance(result, Result):
        _show_target(result, predictor.targets[result.target])
        return
    for number, (target, own) in enumerate(predictor.targets.items(), 1):
        say(f"== Target {number} of {len(result.targets)}: {target} ==", bold=True)
        _show_target(joint.own_result(result, target), own)
        say()
    say("== All the targets ==", bold=True)
    say(joint.headline(result), bold=True)
    _bullets(joint.doubt_sentence(result))
    rows = [
        [
            target,
            joint.VERDICT_WORDS[own.verdict],
            joint.estimate_text(own),
            joint.guess_text(own),
            str(len(own.features)),
        ]
        for target, own in result.targets.items()
    ]
    say()
    table(["target", "verdict", "on new data (95% interval)", "guessing", "columns"], rows, right={3, 4})
    show_notes(summary.other_notes(result))


def _show_target(result: Result, predictor: "Predictor") -> None:
    say(verdicts.headline(result), bold=True)
    say(summary.task_sentence(result))
    say()
    say(verdicts.verdict_sentence(result), bold=True)
    interval = summary.interval_sentence(predictor.model.task, predictor.metadata.interval, result.spec.outer)
    _bullets(*summary.error_sentences(result, predictor.metadata.interval), summary.rare_class_advice(result))
    _bullets(*decision.answer_sentences(result))
    _bullets(summary.r2_sentence(result) if result.metric == "r2" else None)
    _bullets(summary.method_sentence(result), summary.search_sentence(result))
    _show_columns(result)
    _show_front(result)
    _heading("The model")
    _bullets(summary.model_sentence(result), interval, summary.repeats_sentence(result))
    show_notes(summary.other_notes(result))


def show_notes(notes: list[str]) -> None:
    if notes:
        _heading("Notes")
        _bullets(*notes)


def _heading(text: str) -> None:
    say()
    say(text, bold=True)


def _bullets(*sentences: str | None) -> None:
    for sentence in filter(None, sentences):
        say(sentence, "  - ")


def _share_of_folds(frequency: float | None) -> str:
    return "" if frequency is None else f"{frequency:.0%} of folds"


def _show_columns(result: Result) -> None:
    if not result.features:
        return
    _heading("The columns that the search ended on" if summary.is_doubtful(result) else "The chosen columns")
    columns = summary.by_importance(result)
    rows = [
        [
            column.name,
            "kept" if column.name in result.kept else _share_of_folds(column.frequency),
            "" if column.importance is None else firmness.worth_text(result.metric, column.importance),
            firmness.stand_ins_text(column),
        ]
        for column in columns[:MOST_LINES]
    ]
    if rows:
        table(["column", "chosen in", "without it", "could be replaced by"], rows, right={1, 2})
    rest = len(result.features) - len(rows)
    _bullets(f"{rest:,} {'more ' * bool(rows)}are in result.json." if rest else None)
    _bullets(*firmness.firmness_sentences(result))


def _show_front(result: Result) -> None:
    if len(result.front) < 2:
        return
    honest = summary.has_honest_front(result)
    what = "cost" if result.cost is not None else "size"
    _heading(f"The best model of each {what}" + ("" if honest else summary.search_label(result, ", by search score")))
    chosen = firmness.chosen_point(result)
    points = [point for place, point in enumerate(result.front) if place < MOST_LINES or point is chosen]
    rows = [["*" * (point is chosen), *_front_cells(result.metric, point)] for point in points]
    table(["", "size", "cost", result.metric, "95% interval", "columns"], rows, right={1, 2, 3})
    if chosen:
        _bullets("The saved model has the star.", *firmness.front_sentences(result))


def _front_cells(metric: str, point: FrontPoint) -> list[str]:
    more = f" and {point.size - MOST_NAMES} more" if point.size > MOST_NAMES else ""
    return [
        str(point.size),
        "" if point.cost is None else f"{point.cost:g}",
        summary.score_text(metric, point.score),
        "" if point.low is None or point.high is None else summary.range_text(metric, point.low, point.high),
        ", ".join(point.features[:MOST_NAMES]) + more or "(no column)",
    ]
