"""Figures of held-out risks against the times that were seen."""

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.report.axes import axis, share_axis
from leanfit.report.calibration import calibration_plot
from leanfit.report.figures import Figure, Plot, Series
from leanfit.result import Result
from leanfit.study.finished import FinishedJob
from leanfit.tasks.follow_up import FollowUp
from leanfit.tasks.held_out import HeldOut, HeldOutTargets
from leanfit.tasks.survival import time_text

GROUPS = {2: {"Lower": "main", "Higher": "accent"}, 3: {"Low": "main", "Middle": "green", "High": "accent"}}
EVENTS_A_GROUP = 15
MOST_BINS = 8
MOST_STEPS = 150
FEWEST_AT_RISK = 3
"""A curve ends where fewer are followed, as each of them would then move it by a third or more."""


def chance_title(result: Result) -> str:
    return f"Chance of the event by {time_text(result.spec.horizon or 0)}"


def risk_figures(finished: FinishedJob, held_out: HeldOut) -> list[Figure]:
    return [_curves(finished.result, held_out), _calibration(finished.result, held_out)]


def risk_groups(truth: HeldOutTargets, risks: Floats, count: int) -> Ints:
    """(slots,): from 0 for the lowest risks. Each fold is cut at its own quantiles, as each has its own model."""
    folds = np.split(risks, truth.starts[1:-1]) if np.diff(truth.starts).mean() >= 2 * count else [risks]
    return np.concatenate([np.searchsorted(np.quantile(own, np.arange(1, count) / count), own) for own in folds])


def _follow_up(truth: HeldOutTargets, members: Bools) -> FollowUp:
    return FollowUp.of(truth.y[members], truth.weights[members])


def _curves(result: Result, held_out: HeldOut) -> Plot:
    truth, horizon = held_out.truth, result.spec.horizon or 0
    first = truth.repetition == 0
    count = 3 if np.count_nonzero(truth.y[first] > 0) >= 3 * EVENTS_A_GROUP else 2
    groups = risk_groups(truth, held_out.predictions[:, 0], count)
    tones = {f"{name} risk": tone for name, tone in GROUPS[count].items()}
    if not (result.features and np.ptp(groups)):
        groups, tones = np.zeros_like(groups), {"All rows": "main"}
    series, counts, end = [Series("line", [horizon, horizon], [0, 1], "guide")], [], horizon
    for code, (name, tone) in enumerate(tones.items()):
        if (members := first & (groups == code)).any():
            times, free = _steps(_follow_up(truth, members))
            series.append(Series("line", times, free, tone, name))
            counts.append(f"{name}: {np.count_nonzero(truth.y[members] > 0):,} of {np.count_nonzero(members):,}")
            end = max(end, times[-1])
    return Plot(
        "Risk groups",
        axis(result.target, [0, end]),
        share_axis("Share without the event"),
        series,
        "Kaplan-Meier curves of rows that were grouped by a model which had not seen them. The upright line is the "
        f"horizon. Rows with the event: {'; '.join(counts).lower()}.",
    )


def _steps(follow_up: FollowUp) -> tuple[Floats, Floats]:
    """The corners of the curve, at no more points than can be seen."""
    shown = max(np.count_nonzero(follow_up.followed >= FEWEST_AT_RISK), 1)
    free = 1 - follow_up.chance()[:shown]
    kept = np.diff(np.floor(free * MOST_STEPS), prepend=MOST_STEPS) < 0
    kept[-1] = True
    return np.append(0.0, follow_up.times[:shown][kept].repeat(2)), np.append(1.0, free[kept]).repeat(2)[:-1]


def _calibration(result: Result, held_out: HeldOut) -> Plot:
    truth, horizon = held_out.truth, result.spec.horizon or 0
    given = truth.task.expected(held_out.predictions)[:, 0]
    bins = int(np.clip(np.count_nonzero(truth.y > 0) / truth.repetitions // EVENTS_A_GROUP, 2, MOST_BINS))
    place = np.searchsorted(np.quantile(given, np.arange(1, bins) / bins), given) * bool(result.features)
    said, seen = [], []
    for members in place == np.unique(place)[:, None]:
        follow_up = _follow_up(truth, members)
        said.append(float(np.average(given[members], weights=follow_up.weights)))
        seen.append(follow_up.at(follow_up.chance(), horizon))
    caption = "Rows in groups of like chance. On the dashed line, the chances can be taken at their word."
    return calibration_plot((chance_title(result), "Share that had it (Kaplan-Meier)"), said, seen, caption)
