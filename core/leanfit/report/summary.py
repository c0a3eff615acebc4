"""A result in plain sentences, for the terminal, the report and Python alike. None of it is markup."""

import math

from leanfit.joint_result import AnyResult
from leanfit.models.family import load_family, with_settings
from leanfit.report.bands import spectrum_sentences
from leanfit.result import ChosenColumn, Estimate, Result, Verdict
from leanfit.spec.job import NONE
from leanfit.spec.messages import Message, Remedy
from leanfit.spec.packages import is_dotted
from leanfit.spec.registry import FAMILIES
from leanfit.stats.metrics import METRICS
from leanfit.tasks.base import Task
from leanfit.tasks.distribution import LEVEL, percent
from leanfit.tasks.intervals import Interval
from leanfit.tasks.survival import time_text
from leanfit.tasks.target import stored_task

VERDICTS: dict[Verdict, str] = {
    "useful": "Useful: the model beats guessing beyond reasonable doubt.",
    "unclear": "Unclear: these rows do not show that the model beats guessing. Collect more before you rely on it.",
    "no-signal": "No signal: these rows do not show that the model beats guessing. Use neither it nor its columns.",
}
NO_ESTIMATE = Message(
    "There is no estimate for new data, as ", Remedy("outer"), " is none. Run without it before you trust this model."
)
LEAST_COVERAGE = 0.85
"""A 90% interval that held less than this share of rows is called too narrow."""


def metric_label(metric: str) -> str:
    return METRICS[metric].label


def number(value: float) -> str:
    """Three significant digits, and an exponent only for the very large or small."""
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:z.3g}"
    magnitude = math.floor(math.log10(abs(float(f"{value:.3g}"))))  # after rounding, as 0.9996 is 1.00
    return f"{value:,.{max(0, 2 - magnitude)}f}"


def score_text(metric: str, value: float) -> str:
    return f"{value:z.1%}" if METRICS[metric].is_share else number(value)


def range_text(metric: str, low: float, high: float) -> str:
    return f"{score_text(metric, low)} to {score_text(metric, high)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def beats(metric: str, score: float, other: float) -> bool:
    """Whether `score` is the better one as both are printed, so that no sentence rests on an unseen digit."""
    return score_text(metric, score) != score_text(metric, other) and METRICS[metric].sign * (other - score) > 0


def is_doubtful(result: Result) -> bool:
    """Whether the model was tested, and not shown to beat guessing."""
    return result.verdict in ("unclear", "no-signal")


def task_of(result: Result) -> Task:
    return stored_task(result.task, result.classes)


def task_sentence(result: Result) -> str:
    return task_of(result).sentence(result)


def error_sentences(result: Result, interval: Interval | None) -> list[str]:
    """How far one prediction may be off, and then the averages."""
    return [*miss_sentences(result, interval), *estimate_sentences(result)]


def miss_sentences(result: Result, interval: Interval | None) -> list[str]:
    if interval is None or result.estimate is None:
        return []
    units = "" if interval.log else f', in the units of "{result.target}"'
    sentences = [f"About nine times in ten, a prediction is off by no more than {half_width_text(interval)}{units}."]
    if round(interval.coverage, 2) < LEAST_COVERAGE:
        sentences = [
            f"A prediction may well be off by {half_width_text(interval)}{units}, or more: that bound should hold nine "
            f"times in ten, but held {interval.coverage:.0%} of the rows that it was checked on."
        ]
    if not interval.log and result.scores["rmse"].value > interval.half_width:
        sentences.append("A few misses are far larger, and they dominate the averages.")
    return sentences


def half_width_text(interval: Interval) -> str:
    return f"a factor of {number(math.exp(interval.half_width))}" if interval.log else number(interval.half_width)


def tested_on(result: Result) -> str:
    """What the estimate is for, as in "on later rows"."""
    if result.scope:
        return result.scope.on
    if result.spec.groups not in (None, NONE):
        return f'rows from a new "{result.spec.groups}"'
    return "later rows" if result.spec.time not in (None, NONE) else "new rows"


def follows_recent_rows(result: Result) -> bool:
    """Whether the guess to beat is that of the latest rows, and not of all."""
    return bool(result.scope and result.scope.recent_guess)


def estimate_sentences(result: Result) -> list[str]:
    """How well the model will do on new data, beside guessing and beside using every column."""
    if result.estimate is None:
        return []
    metric, scope = result.metric, result.scope
    sentences = [f"On {tested_on(result)}, expect {measure(metric, result.estimate, result.target)}."]
    if constant := result.baselines.constant:
        sentences.append(guessing_sentence(task_of(result), metric, constant, follows_recent_rows(result)))
    if everything := result.baselines.all_features:
        columns = counted(result.usable_columns, "column")
        sentence = f"A model of all {columns} gives {score_text(result.metric, everything.value)}"
        ends = (everything.low, everything.high)
        if is_doubtful(result) and constant and all(beats(result.metric, end, constant.value) for end in ends):
            sentence += ": many columns may each tell a little, or that may be chance"
        sentences.append(f"{sentence}.")
    if scope and scope.other:
        sentences.append(
            f"On {scope.other_on}, a model could reach about {score_text(metric, scope.other.value)}, "
            f"which says nothing about {scope.on}."
        )
    # It comes last, or the baselines would be taken to be in these units too.
    if not METRICS[result.metric].in_target_units and (rmse := result.scores.get("rmse")):
        sentences.append(
            f'The chosen model has a typical error of {number(rmse.value)}, in the units of "{result.target}".'
        )
    if result.features:
        sentences += horizon_sentences(result.scores, result.baselines.constant_scores, metric, result.spec.horizon)
    by_likelier_class = result.features and not result.threshold
    return [*sentences, *(class_rates(result.scores, result.positive) if by_likelier_class else ())]


def horizon_sentences(
    scores: dict[str, Estimate], guessing: dict[str, float], metric: str, horizon: float | None
) -> list[str]:
    """For times to an event: the quoted metric that is not the job's, and what both mean."""
    if horizon is None:
        return []
    others = [
        f"The chosen model's {metric_label(name)} is {number(own.value)} "
        f"(95% interval {range_text(name, own.low, own.high)}), and guessing's is {number(guess)}."
        for name, guess in guessing.items()
        if name != metric and (own := scores.get(name))
    ]
    meaning = "Concordance is how often, of two rows, the one with the higher risk has the event first. "
    meaning *= "concordance" in scores
    return [*others, f"{meaning}The Brier score is the squared error of the chances by {time_text(horizon)}."]


def r2_sentence(result: Result) -> str | None:
    """Where a useful model explains nothing by R², as when the target drifts or batches differ."""
    if result.verdict != "useful" or "r2" not in result.scores or result.scores["r2"].value > 0:
        return None
    return "R² is not above 0 because it compares with the tested rows' own average, which is not known beforehand."


def rare_class_advice(result: Result) -> str | None:
    """Where a useful model still calls most rows of one class wrongly, as it gives each row its likelier class."""
    low = [name for name in ("sensitivity", "specificity") if name in result.scores and result.scores[name].value < 0.5]
    if result.verdict != "useful" or not low or result.threshold or METRICS[result.metric].rebalance:
        return None
    return Message(
        "Each row is given its likelier class, so most rows of one class are missed. "
        "To find more of them, at the cost of false alarms, require a level, as with ",
        Remedy(low[0], 0.9),
        ".",
    )


def method_sentence(result: Result) -> str | None:
    if result.estimate is None:
        return None
    return f"These figures come from rows that were held out from the search and the fit ({result.estimate.method})."


def search_flatters(result: Result) -> bool:
    """Whether the search's score is better than the estimate, as it usually is, or there is none to compare."""
    return result.estimate is None or beats(result.metric, result.search_score, result.estimate.value)


def search_label(result: Result, name: str = "Search score") -> str:
    return f"{name} ({'optimistic' if search_flatters(result) else 'not for quoting'})"


def search_sentence(result: Result) -> str:
    bias = "which tends to make it optimistic" if search_flatters(result) else "and so is no test on new rows"
    return (
        f"The search's own score, {score_text(result.metric, result.search_score)}, was measured while choosing "
        f"among {counted(result.evaluations, 'candidate')}, {bias}. Do not quote it."
    )


def model_sentence(result: Result) -> str:
    budget = "" if result.spec.budget is None else f", of a budget of {result.spec.budget:g}"
    cost = "" if result.cost is None else f" Its columns cost {result.cost:g} to measure{budget}."
    name = result.model.family
    if is_dotted(name):
        saving = "The saved model may hold training rows, so share it only as you would the data."
    elif name not in FAMILIES:
        saving = "No spec can name your estimator, so it can be pickled but not saved."
    elif result.model.keeps_rows:
        saving = "The saved model holds training rows, so share it only as you would the data."
    else:
        saving = "The saved model holds no training rows."
    if not result.features:
        return f"The model only guesses. {saving}"
    return " ".join([f"The model is {model_text(result)}.{cost}", *map(spectrum_sentences, result.spectra), saving])


def model_text(result: Result) -> str:
    name, params = result.model.family, result.model.params
    return load_family(name).describe(params) if name in FAMILIES else with_settings(name, params)


def interval_sentence(task: Task, interval: Interval | None, outer: str | None = None, level: float = LEVEL) -> str:
    """Empty where the task has no intervals. `outer` is the spec's key, where it is known."""
    if interval is None:
        reason = 'the job ran with "outer" none' if outer == NONE else "too few rows were held out to set and check one"
        return task.without_interval.format(reason)
    narrow = ", so expect them to be too narrow" if round(interval.coverage, 2) < LEAST_COVERAGE else ""
    blanks = ", or further where a cell is blank" if interval.blanks else ""
    size = f", reaching {half_width_text(interval)} either way{blanks}" if level == LEVEL else ""
    if interval.growth:
        size = ", which is wider away from the training rows and where a cell is blank"
    return (
        f"Each prediction comes with its {percent(level)} interval{size}. "
        f"{'Such' if level == LEVEL else 'At 90%, such'} intervals held {interval.coverage:.0%} of "
        f"{counted(interval.rows, 'row')} that had no part in setting them{narrow}."
    )


def repeats_sentence(result: Result) -> str | None:
    if len(result.runs) < 2:
        return None
    statistics, metric = result.run_statistics, result.metric
    sizes = ", ".join(f"{counted(size, 'column')} in {count}" for size, count in statistics.sizes.items())
    return (
        f"Over {len(result.runs)} repeats the search's score had mean {score_text(metric, statistics.mean)}, median "
        f"{score_text(metric, statistics.median)} and deviation {score_text(metric, statistics.deviation)}; "
        f"it chose {sizes}."
    )


def has_honest_front(result: Result) -> bool:
    return any(point.low is not None for point in result.front)


def by_importance(result: Result) -> list[ChosenColumn]:
    return sorted(result.columns, key=lambda column: -(column.importance or 0))


def other_notes(result: AnyResult) -> list[str]:
    """The notes that are not warnings."""
    return [note for note in result.notes if note not in result.warnings]


def measure(metric: str, estimate: Estimate, target: str) -> str:
    name = metric_label(metric)
    units = f', in the units of "{target}"' if METRICS[metric].in_target_units else ""
    return (
        f"{'an' if name[0] in 'aeF' else 'a'} {name} of {score_text(metric, estimate.value)}{units} "
        f"(95% interval for that figure: {range_text(metric, estimate.low, estimate.high)})"
    )


def guessing_sentence(task: Task, metric: str, constant: Estimate, recent: bool = False) -> str:
    guess = "Guessing from the latest rows" if recent else task.guessing(metric)
    return f"{guess} gives {score_text(metric, constant.value)}."


def class_rates(scores: dict[str, Estimate], positive: object) -> list[str]:
    if "sensitivity" not in scores or "specificity" not in scores:
        return []
    return [
        f'The chosen model finds {scores["sensitivity"].value:.1%} of the "{positive}" rows (sensitivity), '
        f"and is right on {scores['specificity'].value:.1%} of the others (specificity)."
    ]
