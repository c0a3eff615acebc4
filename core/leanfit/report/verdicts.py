"""The answer in words: what was shown, how sure that is, and why where the figures seem to say otherwise."""

from typing import TYPE_CHECKING

from leanfit.errors import listing
from leanfit.report import decision, summary
from leanfit.report.bands import by_band
from leanfit.report.preprocessing import added_inputs
from leanfit.report.summary import VERDICTS, beats, counted, metric_label, range_text, task_of
from leanfit.result import Estimate, Result, Verdict
from leanfit.stats.metrics import METRICS
from leanfit.tasks.base import Task
from leanfit.tasks.intervals import Interval
from leanfit.tasks.target import stored_task

if TYPE_CHECKING:
    from leanfit.prediction.scoring import Validation


def title(result: Result) -> str:
    """For the head of the report."""
    if summary.is_doubtful(result) or not result.features:
        return f"No column was shown to predict {result.target}"
    return f"Predicting {result.target} with {_share_of_columns(result)}"


def headline(result: Result) -> str:
    if not result.features:
        columns = counted(result.usable_columns, "column")
        return f'Chose none of {columns}: these rows do not show that any helps to predict "{result.target}".'
    chosen, names = _share_of_columns(result), listing(by_band(result), 20)
    if summary.is_doubtful(result):
        return f'No column was shown to predict "{result.target}". The search ended on {chosen}, perhaps by chance.'
    return f'Chose {chosen} to predict "{result.target}": {names}.'


def _share_of_columns(result: Result) -> str:
    chosen = f"{len(result.features):,} of {counted(result.usable_columns, 'column')}"
    return chosen + added_inputs(result, "them all")


def verdict_sentence(result: Result) -> str:
    if not (result.verdict and result.estimate and result.baselines.constant):
        return summary.NO_ESTIMATE
    if not result.features:
        return "No signal: no model was clearly better than guessing, so the saved one only guesses."
    return _explained(task_of(result), result.verdict, result.metric, result.estimate, result.baselines.constant)


def _explained(task: Task, verdict: Verdict, metric: str, own: Estimate, guess: Estimate) -> str:
    """The verdict is a paired test of a loss of its own, so the job's metric and its interval can seem to differ."""
    name, tested = metric_label(metric), task.tested_loss
    ahead = beats(metric, own.value, guess.value)
    clear = beats(metric, own.low, guess.value) and beats(metric, own.high, guess.value)
    if not ahead and METRICS[metric].sign * (guess.value - own.value) > 0:  # the lead is in a digit that is not printed
        why = "" if verdict == "no-signal" else "Any lead is too small to see in these figures."
    elif verdict == "useful" and not ahead:  # as in a result of 0.1.0
        return f"Useful in part: {tested} beat guessing beyond reasonable doubt, but its {name} does not."
    elif verdict == "useful" and not clear:
        why = f"Its interval takes in guessing's figure, but row by row {tested} are clearly ahead."
    elif verdict == "unclear" and not ahead:
        why = f"Its {name} is no better than guessing's, although its predictions do follow the outcome."
    elif verdict == "unclear":
        why = f"Its lead in {name} may be chance"
        why += f", as guessing's own figure could be {range_text(metric, guess.low, guess.high)}." if clear else "."
    elif verdict == "no-signal" and ahead:  # as in a result of 0.1.0
        why = f"Its lead in {name} is not borne out by {tested}."
    else:
        why = ""
    return f"{VERDICTS[verdict]} {why}".rstrip()


def brief(result: Result, interval: Interval | None) -> list[str]:
    """The few sentences that must not be missed, warnings first."""
    figures = [*summary.error_sentences(result, interval), *decision.answer_sentences(result)]
    return [*result.warnings, headline(result), verdict_sentence(result), *figures]


def validation_sentences(validation: "Validation") -> list[str]:
    metric, own, guess = validation.metric, validation.estimate, validation.constant
    task = stored_task(validation.task)
    sentences = [
        f"On these {counted(validation.rows, 'row')}, the model has {summary.measure(metric, own, validation.target)}.",
        summary.guessing_sentence(task, metric, guess),
        _explained(task, validation.verdict, metric, own, guess),
    ]
    sentences += summary.horizon_sentences(validation.scores, validation.constant_scores, metric, validation.horizon)
    if validation.threshold:
        sentences.append(decision.threshold_sentence(validation.threshold, validation.positive))
        sentences += decision.rate_sentences(validation.scores, validation.positive, "On these rows")
    else:
        sentences += summary.class_rates(validation.scores, validation.positive)
    if validation.coverage is not None:
        sentences.append(f"Its 90% intervals hold {validation.coverage:.0%} of these rows.")
    return sentences
