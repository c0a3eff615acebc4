"""Figures on the choice of columns: against the baselines, against other sizes, and across the outer folds."""

import numpy as np

from leanfit.errors import listing
from leanfit.report.axes import Axis, count_axis, score_axis
from leanfit.report.bands import by_band
from leanfit.report.figures import Mark, Plot, Series, Strip, Strips
from leanfit.report.firmness import chosen_point, front_sentences
from leanfit.report.summary import counted, follows_recent_rows, has_honest_front, score_text, search_label
from leanfit.result import Estimate, FrontPoint, Result

MOST_FREQUENCIES = 10


def against_baselines(result: Result) -> Strips | None:
    if not result.estimate:
        return None
    contenders = [
        ("This model", result.estimate, "main"),
        (f"All {counted(result.usable_columns, 'column')}", result.baselines.all_features, "grey"),
        ("Kept columns alone", result.baselines.kept, "grey"),
        ("The latest rows" if follows_recent_rows(result) else "Guessing", result.baselines.constant, "grey"),
    ]
    shown = [(label, estimate, tone) for label, estimate, tone in contenders if estimate]
    scale = estimates_axis(result.metric, [estimate for _, estimate, _ in shown])
    return Strips(
        "", scale, [estimate_strip(label, result.metric, estimate, scale, tone) for label, estimate, tone in shown]
    )


def estimates_axis(metric: str, estimates: list[Estimate]) -> Axis:
    """Holds every value, and the intervals as far as they do not dwarf the rest."""
    values, lows, highs = np.array([(each.value, each.low, each.high) for each in estimates]).T
    margin = max(2 * np.median(highs - lows), np.ptp(values))
    return score_axis(metric, [max(lows.min(), values.min() - margin), min(highs.max(), values.max() + margin)])


def estimate_strip(label: str, metric: str, estimate: Estimate, scale: Axis, tone: str, legend: str = "") -> Strip:
    low, high = max(estimate.low, scale.low), min(estimate.high, scale.high)
    marks = [Mark("whisker", low, high, tone), Mark("dot", estimate.value, tone=tone, label=legend)]
    return Strip(label, score_text(metric, estimate.value), marks)


def front(result: Result) -> Plot | None:
    points, honest, by_cost = result.front, has_honest_front(result), result.cost is not None
    if len(points) < 2:
        return None

    def dots(shown: list[FrontPoint], tone: str, label: str = "") -> Series:
        tips = [
            f"{score_text(result.metric, each.score)} with {listing(each.features) or 'no column'}" for each in shown
        ]
        x = [each.size if each.cost is None else each.cost for each in shown]
        return Series("dots", x, [each.score for each in shown], tone, label, tips)

    every = dots(points, "main")
    x = np.asarray(every.x)
    series = [Series("line", x, every.y, label="On new data" if honest else search_label(result)), every]
    if honest:
        estimates = [_as_estimate(point) for point in points]
        outline = [*(each.low for each in estimates), *(each.high for each in reversed(estimates))]
        series.append(Series("band", np.concatenate([x, x[::-1]]), outline, label="95% interval"))
        scale = estimates_axis(result.metric, estimates)
    else:
        marked = [result.estimate.value] if result.estimate else []
        series += [Series("line", x[[0, -1]], [value] * 2, "guide", "Chosen model on new data") for value in marked]
        scale = score_axis(result.metric, [*(point.score for point in points), *marked])
    if chosen := chosen_point(result):
        series.append(dots([chosen], "accent", "Chosen"))
    return Plot(
        "What more spending gains" if by_cost else "What more columns gain",
        count_axis("Cost of the columns" if by_cost else "Columns", x.tolist()),
        scale,
        series,
        " ".join(front_sentences(result)),
    )


def _as_estimate(point: FrontPoint) -> Estimate:
    low, high = (point.score if end is None else end for end in (point.low, point.high))
    return Estimate(value=point.score, low=low, high=high, method="")


def importance_axis(result: Result) -> Axis:
    return Axis("", 0, max([0, *(column.importance or 0 for column in result.columns)]) or 1, {})


def frequencies(result: Result) -> Strips | None:
    if not result.stability or not result.features or len(by_band(result)) < len(result.features):
        return None
    chosen = set(result.features)
    shares = dict.fromkeys(result.features, 0.0) | result.stability.frequency
    shares = {name: share for name, share in shares.items() if name not in result.kept}
    commonest = sorted(shares, key=lambda name: (-shares[name], name not in chosen))[:MOST_FREQUENCIES]
    styles = {True: ("main", "In the model"), False: ("grey", "Not in the model")}
    rows = [
        Strip(name, f"{shares[name]:.0%}", [Mark("bar", 0, shares[name], *styles[name in chosen])])
        for name in commonest
    ]
    caption = "The folds share rows, which flatters their agreement."
    if len(shares) > len(rows):
        caption += f" These are the commonest {len(rows)} of {len(shares):,} columns."
    scale = Axis("Share of the outer folds' searches", 0, 1, {0: "0%", 0.5: "50%", 1: "100%"})
    return Strips("How often each column was chosen", scale, rows, caption) if rows else None
