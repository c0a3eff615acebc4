"""The target is the time to an event, which some rows had not reached when they were last seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.correlation import normal_scores
from leanfit.errors import InputError
from leanfit.result import Label, Result
from leanfit.spec.messages import Message, Remedy
from leanfit.tasks.base import Target, Task
from leanfit.tasks.calibration import TargetCoding
from leanfit.tasks.events import MOST_STATES
from leanfit.tasks.follow_up import FollowUp
from leanfit.tasks.held_out import Forecasts, HeldOutTargets
from leanfit.tasks.prediction import Labels, Prediction, Sheet
from leanfit.tasks.regression import Regression

FEW_EVENTS = 30
FEW_AT_HORIZON = 10
SURE = 1e-9
"""No chance is nearer than this to 0 or 1, as a risk must be finite."""


def time_text(time: float) -> str:
    return f"{time:.10g}"


def surprises(truth: HeldOutTargets, risks: Floats) -> Floats:
    """Of `risks` (candidates, slots). A repetition's folds are pooled, so that even one row has others at risk."""
    losses = np.empty(risks.shape)
    for own in truth.repetition == np.arange(truth.repetitions)[:, None]:
        losses[:, own] = FollowUp.of(truth.y[own], truth.weights[own]).surprises(risks[:, own])
    return losses


@dataclass(frozen=True)
class Survival(Task):
    """`y` is the time of the event, or minus the time of censoring. Families get it in multiples of the horizon.

    The one output is a *risk*: the logarithm of the cumulative hazard at the horizon for which the model was fitted.
    """

    horizon: float = 1.0
    shift: float = 0.0
    """What takes a risk to `horizon`, where that is not the model's own."""

    name, column_kind = "survival", "number"
    linear_family = nonlinear_family = mixture_family = guess_family = "cox"
    usual_metric, error_metric, squared_metric = "brier", "brier", "brier"
    ranking_metrics = ("concordance",)
    quoted_metrics = ("concordance", "brier")
    column_price = 0.0005  # a deviance is near 1, and even a good model takes only a tenth off it
    column_evidence = 0.25  # the effects on a time to an event are mostly many and weak
    ratio_of = "hazard"
    tested_loss = "its chances of the event by the horizon"
    tails, bootstrap, link, view = "followed", "logarithmic", "hazard", "risk"

    def __str__(self) -> str:
        return self.name

    @property
    def smooth_metric(self) -> str:
        return "deviance"

    @property
    def chance_heading(self) -> str:
        return f"p_event_by_{time_text(self.horizon)}"

    def by_horizon(self, y: Floats) -> Bools:
        return (y > 0) & (y <= self.horizon)

    def ideal(self, y: Floats) -> Floats:
        """Events by the horizon, each counting also for like rows that were lost. The mean is Kaplan and Meier's."""
        return (self.by_horizon(y) * FollowUp.of(y).censoring_weights(self.horizon))[:, None]

    def expected(self, outputs: Floats) -> Floats:
        """The chance of the event by the horizon."""
        return -np.expm1(-np.exp(np.minimum(outputs + self.shift, 50.0)))

    def outputs_for(self, expected: Floats) -> Floats:
        return np.log(-np.log1p(-np.clip(expected, SURE, 1 - SURE))) - self.shift

    def admissible(self, outputs: Floats) -> Floats:
        return self.outputs_for(outputs)

    def for_families(self, y: Floats) -> Floats:
        return y / self.horizon

    def stand_in(self, y: Floats) -> tuple[Task, Floats]:
        """Least squares on this is about one step of Newton's method for Cox's model, from the guess."""
        follow_up = FollowUp.of(y)
        guess = self.outputs_for(np.array(follow_up.at(follow_up.chance(), self.horizon)))
        return Regression(), guess + follow_up.residuals() * len(y) / max(int(np.count_nonzero(y > 0)), 1)

    def strata(self, y: Floats) -> Ints:
        return (y > 0).astype(np.int64)

    def sort_key(self, y: Floats) -> Floats:
        return np.abs(y)

    def contrasts(self, y: Floats) -> Floats:
        """Ranks would follow the censoring, which is shorter for rows that joined a study later."""
        residuals = FollowUp.of(y).residuals()
        spread = normal_scores(np.arange(len(y))).std() / (residuals.std() or 1.0)
        return np.asarray(residuals * spread)[None]

    def copy_marks(self, y: Floats) -> Floats:
        return np.where(y > 0, y, -1.0 - np.arange(len(y)))  # replicates, too, are censored together

    def may_disguise(self, x: Floats, order: Ints, pairs: Ints) -> Bools:
        # In that order the times fall and then rise. So does a copy of them, and one of the event starts out level.
        steps = np.sign(x[:, order[2 * pairs + 1]] - x[:, order[2 * pairs]])
        turns = (steps[:, 1:] * steps[:, :-1] < 0).sum(axis=1)
        return np.asarray((turns <= 1) | ~steps[:, :3].any(axis=1))

    def is_disguise(self, values: Floats, y: Floats) -> bool:
        """A copy of the time, or a few values that tell who had the event."""
        states, codes = np.unique(values, return_inverse=True)
        few = len(states) <= min(MOST_STATES, len(y) / 10) and np.ptp(self.strata(y)) > 0
        tells = few and len(np.unique(2 * codes + self.strata(y))) == len(states)
        return bool(tells) or Regression().is_disguise(values, np.abs(y))

    def notes(self, target: Target, rows: Ints, log: bool) -> list[str]:
        y, notes = target.y, []
        if (events := np.count_nonzero(y > 0)) < FEW_EVENTS:
            notes.append(f"Only {events} rows had the event. It is their number that limits what can be learnt.")
        sides = {
            "had the event by": np.count_nonzero(self.by_horizon(y)),
            "were known to be without the event at": np.count_nonzero((y > self.horizon) | (-y >= self.horizon)),
        }
        for what, count in sides.items():
            if count < FEW_AT_HORIZON <= events / 3:
                doubt = f"Only {count} of the rows {what} {time_text(self.horizon)}, so chances by then are rough. "
                notes.append(Message(doubt, "Try another ", Remedy("horizon"), "."))
        return notes

    def settled(self, target: Target) -> dict[str, Any]:
        return {"horizon": self.horizon, "positive": target.event and target.event.positive}

    def default_metric(self, y: Floats, weights: Floats, can_rank: Callable[[], bool]) -> str:
        return "concordance" if can_rank() else self.usual_metric

    def squared_errors(self, truth: HeldOutTargets, outputs: Floats) -> Floats:
        """The Brier score at the horizon, weighted for censoring."""
        known = FollowUp.of(truth.y, truth.weights).censoring_weights(self.horizon)
        return (self.expected(outputs[..., 0]) - self.by_horizon(truth.y)) ** 2 * known

    def surprises(self, truth: HeldOutTargets, effects: Floats, factors: Floats) -> Floats:
        return surprises(truth, factors[:, None] * effects[:, 0]) * truth.weights

    def needs_calibration(self, coding: TargetCoding, calibrated: bool) -> bool:
        return False

    def calibrate(self, coding: TargetCoding, truth: HeldOutTargets, outputs: Floats) -> tuple[TargetCoding, None]:
        return coding, None

    def prediction(self, outputs: Floats, class_weights: Floats | None) -> "Risks":
        return Risks(outputs, self)

    def spelt(self, y: Floats | Ints, labels: Sequence[Label]) -> Floats | Ints:
        return y

    def outcome_columns(self, y: Floats, labels: Sequence[Label]) -> Sheet:
        return {"actual": np.abs(y), "event": self.strata(y)}

    def forecasts(self, truth: HeldOutTargets, outputs: Floats) -> Forecasts:
        known = FollowUp.of(truth.y, truth.weights).censoring_weights(self.horizon)
        seen = self.by_horizon(truth.y).astype(np.float64)
        return Forecasts(self.expected(outputs[:, 0]), seen, truth.weights * known, chances=True)

    def outcomes(self, y: Floats, labels: Sequence[Label]) -> Labels:
        return Labels(("censored", "event"), self.strata(y))

    def log_ratios(self, scores: Floats) -> Floats:
        return scores[:, 0]

    def output_names(self, target: str, labels: Sequence[Label]) -> list[str]:
        return [self.chance_heading]

    def sentence(self, result: Result) -> str:
        spec = result.spec
        return Message(
            f'"{result.target}" is treated as the time to an event (survival), from {result.rows:,} rows. '
            f'In {result.events:,} of them it came: "{spec.event}" is "{spec.positive}". The others are censored. '
            f"Chances are of the event by {time_text(spec.horizon or 0)}. To change these, use ",
            *(Remedy("positive"), " or ", Remedy("horizon"), "."),
        )

    def guessing(self, metric: str) -> str:
        return "Giving every row the same risk"


@dataclass(frozen=True, eq=False)
class Risks(Prediction):
    task: Survival

    heading: ClassVar[str] = "risk"

    @property
    def point(self) -> Floats:
        return self.outputs[:, 0]

    def columns(self, labels: Sequence[Label]) -> dict[str, Floats]:
        return {self.task.chance_heading: self.task.expected(self.point)}

    @property
    def probabilities(self) -> Floats:
        raise InputError("Only a classifier has probabilities. For the chance of the event, use predict_frame.")
