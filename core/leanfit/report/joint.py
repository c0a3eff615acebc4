"""A job with several targets in words: what must be measured, and how each target fared."""

from leanfit.errors import listing
from leanfit.joint_result import JointResult
from leanfit.report import summary
from leanfit.report.summary import counted, metric_label, range_text, score_text
from leanfit.result import Result, Verdict

VERDICT_WORDS: dict[Verdict | None, str] = {
    "useful": "useful",
    "unclear": "unclear",
    "no-signal": "no signal",
    None: "not tested",
}
"""From best to worst."""


def shown_columns(result: JointResult) -> list[str]:
    """Those of `features` that serve a target whose model is not in doubt."""
    doubtful = {name for each in result.targets.values() if summary.is_doubtful(each) for name in each.features}
    sound = {name for each in result.targets.values() if not summary.is_doubtful(each) for name in each.features}
    return [name for name in result.features if name in sound or name not in doubtful]


def title(result: JointResult) -> str:
    *others, last = result.targets
    names = f"{', '.join(others)} and {last}" if len(others) < 4 else counted(len(result.targets), "target")
    if not shown_columns(result):
        return f"No column was shown to predict {names.replace(f' and {last}', f' or {last}')}"
    return f"Predicting {names} with {_share_of_columns(result)}"


def headline(result: JointResult) -> str:
    if not shown_columns(result):
        return f"No column was shown to predict any of {listing(result.targets)}."
    cost = "" if result.cost is None else f" Together they cost {result.cost:g}."
    return f"Chose {_share_of_columns(result)} for {listing(result.targets)}: {listing(result.features, 20)}.{cost}"


def doubt_sentence(result: JointResult) -> str | None:
    shown = shown_columns(result)
    if not shown or not (idle := [name for name in result.features if name not in shown]):
        return None
    return f"Only a model that was not shown to beat guessing needs {listing(idle)}."


def estimate_text(result: Result) -> str:
    if not (estimate := result.estimate):
        return ""
    figure, interval = score_text(result.metric, estimate.value), range_text(result.metric, estimate.low, estimate.high)
    return f"{metric_label(result.metric)} {figure} ({interval})"


def guess_text(result: Result) -> str:
    return score_text(result.metric, result.baselines.constant.value) if result.baselines.constant else ""


def worst_verdict(result: JointResult) -> Verdict | None:
    return max((each.verdict for each in result.targets.values()), key=list(VERDICT_WORDS).index)


def verdicts_sentence(result: JointResult) -> str:
    return "; ".join(f"{target}: {VERDICT_WORDS[each.verdict]}" for target, each in result.targets.items()) + "."


def own_result(result: JointResult, target: str) -> Result:
    """A target's result without the notes that the job gives once for all."""
    own = result.targets[target]
    return own.model_copy(update={"notes": [n for n in own.notes if n in own.warnings or n not in result.notes]})


def methods_sentence(result: JointResult) -> str:
    return (
        f"The {len(result.targets)} targets shared their outer folds, and none was an input for another. On the "
        "training rows of each fold, quick models of all the targets settled which columns each could choose from, "
        "so that a column measured for one was free for the others and any limit held for all together."
    )


def brief(result: JointResult) -> list[str]:
    """The few sentences that must not be missed, warnings first."""
    lines = (f"{target}: {VERDICT_WORDS[own.verdict]}. {estimate_text(own)}" for target, own in result.targets.items())
    return [*result.warnings, headline(result), *filter(None, [doubt_sentence(result)]), *map(str.strip, lines)]


def _share_of_columns(result: JointResult) -> str:
    return f"{len(result.features):,} of {counted(result.usable_columns, 'column')}"
