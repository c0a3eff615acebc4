"""In sentences: the decision at a required sensitivity or specificity, and what columns add to the kept ones."""

from collections.abc import Mapping

from leanfit.errors import listing
from leanfit.report.summary import counted, metric_label, range_text, score_text
from leanfit.result import Estimate, Label, Result, Threshold


def answer_sentences(result: Result) -> list[str]:
    """For the head of the answer. There are none unless the job asked for a level or kept columns."""
    sentences = added_value_sentences(result)
    if result.threshold:
        sentences.append(threshold_sentence(result.threshold, result.positive))
        sentences += rate_sentences(result.scores, result.positive, "On rows that did not set that threshold")
    return sentences


def probability_text(threshold: float) -> str:
    """Three digits of its distance from the nearer of 0 and 1."""
    threshold = min(max(threshold, 0.0), 1.0)
    return f"{threshold:.3g}" if threshold <= 0.9 else f"{1 - float(f'{1 - threshold:.3g}'):.12g}"


def threshold_sentence(threshold: Threshold, positive: Label | None) -> str:
    aim = f"To reach a {threshold.rate} of {100 * threshold.level:g}%"
    if not 0 < threshold.value < 1:
        return f'{aim}, {"every" if threshold.value <= 0 else "no"} row is called "{positive}".'
    return (
        f'{aim}, a row is called "{positive}" if its probability of that is above {probability_text(threshold.value)}.'
    )


def rate_sentences(scores: Mapping[str, Estimate], positive: Label | None, where: str) -> list[str]:
    def figure(name: str) -> str:
        score = scores[name]
        return f"({metric_label(name)}; 95% interval {range_text(name, score.low, score.high)})"

    if "sensitivity" not in scores:
        return []
    share = {name: score_text(name, score.value) for name, score in scores.items()}
    sentences = [
        f'{where}, it finds {share["sensitivity"]} of the "{positive}" rows {figure("sensitivity")}, and is right on '
        f"{share['specificity']} of the others {figure('specificity')}."
    ]
    calls = {"ppv": f'when it says "{positive}"', "npv": f'when it does not say "{positive}"'}
    if parts := [f"{share[name]} of the time {call} {figure(name)}" for name, call in calls.items() if name in scores]:
        sentences.append(f'Where "{positive}" is as common as in this table, it is right {", and ".join(parts)}.')
    return sentences


def added_value_sentences(result: Result) -> list[str]:
    if not (added := result.added_value) or not (alone := result.baselines.kept):
        return []
    metric, gain = result.metric, added.gain
    kept = f"the {counted(len(result.kept), 'kept column')}" if result.kept[1:] else f'"{result.kept[0]}"'
    baseline = f"A model of {kept} alone gives {score_text(metric, alone.value)}."
    if not added.columns:
        return [baseline, "No other column was shown to add to that, and none was chosen."]
    others, many = listing(added.columns, 6), len(added.columns) > 1
    figures = f"{score_text(metric, gain.value)} (95% interval {range_text(metric, gain.low, gain.high)})"
    if not added.shown:
        verb = "were" if many else "was"
        return [baseline, f"{others} {verb} not shown to add to that: the gain in {metric_label(metric)} is {figures}."]
    sentence = f"{'Together, ' * many}{others} add{'s' * (not many)} to that beyond reasonable doubt"
    sentence += ", row by row, though the size of the gain is unsure" if gain.low <= 0 else ""
    return [baseline, f"{sentence}: the gain in {metric_label(metric)} is {figures}."]


def methods_sentences(result: Result) -> list[str]:
    sentences = []
    if (added := result.added_value) and (alone := result.baselines.kept):
        metric, gain = result.metric, added.gain
        sentences.append(
            f"The variables that were always included gave {score_text(metric, alone.value)} alone, on the same folds; "
            f"the gain from the others was {score_text(metric, gain.value)} (95% interval "
            f"{range_text(metric, gain.low, gain.high)}), and was {'' if added.shown else 'not '}borne out by a "
            "one-sided paired test of the held-out losses."
        )
    if threshold := result.threshold:
        sentences.append(
            f"The threshold, {probability_text(threshold.value)}, was set on the held-out predictions for a "
            f"{threshold.rate} of {100 * threshold.level:g}%; to estimate its rates, it was set again without each "
            "outer fold and applied to that fold."
        )
    return sentences
