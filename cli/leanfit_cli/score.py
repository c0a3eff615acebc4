"""`leanfit score`: a saved model's metrics on a separate table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from leanfit_cli.predict import Horizon, Saved, open_predictor, reading_flags
from leanfit_cli.run import AsJson
from leanfit_cli.terminal import print_json, say, table

if TYPE_CHECKING:
    from leanfit.prediction.scoring import Validation
    from leanfit.report.appraisal import TextTable


@reading_flags
def command(
    saved: Saved,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="Other rows, with the chosen columns and the target.")],
    keys: dict[str, Any],
    horizon: Horizon = None,
    as_json: AsJson = False,
) -> None:
    """Measure a saved model on rows that it has never seen."""
    from leanfit.prediction.by_target import JointValidation, scores_of
    from leanfit_cli.summary import show_notes

    scores = scores_of(open_predictor(saved, keys, horizon), data)
    if as_json:
        print_json(scores)
    elif isinstance(scores, JointValidation):
        for target, validation in scores.targets.items():
            say(f"== {target} ==", bold=True)
            _show_validation(validation)
            say()
        show_notes(scores.notes)
    else:
        _show_validation(scores)


def _show_validation(validation: "Validation") -> None:
    from leanfit.report import appraisal
    from leanfit.report.summary import metric_label, range_text, score_text
    from leanfit.report.verdicts import validation_sentences
    from leanfit_cli.summary import show_notes, show_warnings

    show_warnings(validation.warnings)
    for sentence in validation_sentences(validation):
        say(sentence)
    say()
    rows = [
        [metric_label(metric), score_text(metric, score.value), range_text(metric, score.low, score.high)]
        for metric, score in validation.scores.items()
    ]
    table(["metric", "value", "95% interval"], rows, right={1})
    say()
    for sentence in (
        *appraisal.calibration_sentences(validation.appraisal),
        *appraisal.shift_sentences(validation.shifts),
    ):
        say(sentence)
    if curve := validation.appraisal.decision_curve:
        _show("Net benefit (the decision curve)", appraisal.decision_table(curve))
    if by_outcome := validation.appraisal.by_outcome:
        _show("The rows, by outcome: medians with quartiles, or counts", appraisal.outcome_table(by_outcome))
    show_notes(validation.notes)


def _show(heading: str, cells: "TextTable") -> None:
    say()
    say(heading, bold=True)
    table(cells.headings, cells.rows, right=set(range(1, len(cells.headings))))
