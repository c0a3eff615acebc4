"""Times to an event, from a table's two columns to a target, and from a model's risks to chances by any time."""

from bisect import bisect_right
from typing import Self

import numpy as np
from pydantic import model_validator

from leanfit.arrays import Bools, Floats, Ints
from leanfit.errors import InputError, listing
from leanfit.reading.labels import text_of
from leanfit.result import Record
from leanfit.spec.job import JobSpec
from leanfit.spec.messages import Message, Remedy
from leanfit.table import Column, Table
from leanfit.tasks.base import Target
from leanfit.tasks.events import EventCoding, read_events, which_is_the_event
from leanfit.tasks.follow_up import SPAN, FollowUp
from leanfit.tasks.survival import Survival, time_text

FEWEST_EVENTS = 5
FEWEST_PILED, PILED = 3, 0.25
"""So many of the events, and this share of them, make a pile."""
MOST_STEPS = 1000
"""A saved curve keeps so many of the event times, evenly spread among them."""


def survival_target(name: str, times: Floats, status: Column, rows: Ints, spec: JobSpec) -> Target:
    """No time and no status is missing. `rows` are their numbers in the source."""
    coding = read_events(status, spec.positive)
    y = signed_times(name, times, coding.signs(status), rows)
    if spec.positive is None and coding.censored and _ends_in_events(y):
        raise which_is_the_event(
            f'"{status.name}" is "{coding.positive}" in every row with the longest "{name}", {time_text(y.max())}, as '
            "if it marked the rows that outlasted the study."
        )
    if (count := np.count_nonzero(y > 0)) < FEWEST_EVENTS:
        have = f'"{status.name}" is "{coding.positive}" in only {count}' if count else "no event is in any"
        cause = f"Too few events: a model needs {FEWEST_EVENTS}, and {have} of the {len(y):,} rows. "
        raise InputError(
            Message(cause, "If another value is the event, name it with ", Remedy("positive"), "."), "event"
        )
    if not _has_pairs(y):
        raise InputError(
            f'Every event has the same "{name}", and no row lasted longer, so nothing can be ranked.', "target"
        )
    horizon = spec.horizon or _usual_horizon(y)
    check_horizon(horizon, y, name)
    notes = []
    if zeros := np.count_nonzero(times == 0):
        notes.append(f'"{name}" is 0 in {zeros:,} of the rows. That counts as half of the shortest other time.')
    if len(coding.censored) > 1:
        notes.append(
            f'Rows where "{status.name}" is {listing(map(text_of, coding.censored))} all count as censored. If one of '
            "those rules the event out, as a death from another cause does, chances are for a world without it, "
            "and so too high."
        )
    return Target(name, Survival(horizon=horizon), y, event=coding, notes=tuple(notes))


def signed_times(name: str, times: Floats, signs: Floats, rows: Ints) -> Floats:
    """`y` as `Survival` has it. Only the order of times counts, so one of 0 is moved to where it can take a sign."""
    if (negative := times < 0).any():
        first = negative.argmax()
        raise InputError(
            Message(
                f'"{name}" is {times[first]:g} in row {rows[first]}, and a time to an event cannot be negative. '
                "If that means that there is no value, use ",
                Remedy("missing", time_text(times[first])),
                ".",
            ),
            "target",
        )
    shortest = times[times > 0].min() if (times > 0).any() else 1.0
    return np.where(times == 0, shortest / 2, times) * signs


def _ends_in_events(y: Floats) -> bool:
    """Whether events pile up at the last time, with no row censored then. That is what censored rows do."""
    last, events = int(np.count_nonzero(y == np.abs(y).max())), int(np.count_nonzero(y > 0))
    return last >= max(FEWEST_PILED, PILED * events) and not _is_outlasted(y.max(), y)


def _has_pairs(y: Floats) -> bool:
    return _is_outlasted(y[y > 0].min(), y)


def _is_outlasted(time: float, y: Floats) -> bool:
    return bool(((y > time) | (-y >= time)).any())


def _usual_horizon(y: Floats) -> float:
    """The median time of the events, to as few digits from two up as leave rows on both sides of it."""
    events = np.sort(y[y > 0])
    events = events if _is_outlasted(events[-1], y) else events[events < events[-1]]
    median = float(events[(len(events) - 1) // 2])
    rounded = (float(f"{median:.{digits}g}") for digits in range(2, 18))
    return next(time for time in rounded if events[len(events) // 3] <= time <= events[2 * len(events) // 3])


def check_horizon(horizon: float, y: Floats, name: str, none: str = "no row") -> None:
    if not _is_outlasted(horizon, y):
        cause = f'{none} is known to be without the event by then: the longest "{name}" is {time_text(np.abs(y).max())}'
        raise _unfit(horizon, cause, "an earlier")
    if (first := y[y > 0].min(initial=np.inf)) > horizon:
        raise _unfit(
            horizon, f'{none} had the event by then: the first is at a "{name}" of {time_text(first)}', "a later"
        )


def _unfit(horizon: float, cause: str, better: str) -> InputError:
    sentence = f"There is no chance to give for a horizon of {time_text(horizon)}, as {cause}. Use {better} "
    return InputError(Message(sentence, Remedy("horizon"), "."), "horizon")


class Timing(Record):
    """What a saved model knows of when events come. The curves are steps, which rise at `times`."""

    event: EventCoding
    horizon: float
    longest: float
    """The longest follow-up, signed as in `Survival`."""
    times: tuple[float, ...]
    shifts: tuple[float, ...]
    """The logarithm of the baseline's cumulative hazard, less that at the model's own horizon."""
    chances: tuple[float, ...]
    """Of the event, among all the training rows."""

    @classmethod
    def learn(cls, event: EventCoding, horizon: float, y: Floats, weights: Floats, risks: Floats) -> "Timing":
        follow_up = FollowUp.of(y, weights)
        baseline = follow_up.cumulative_hazard(np.exp(np.maximum(risks - risks.max(), -SPAN)))
        steps = np.flatnonzero(follow_up.events)
        at_horizon = steps[follow_up.times[steps] <= horizon][-1]
        steps = np.union1d(steps[np.linspace(0, len(steps) - 1, MOST_STEPS).round().astype(np.int64)], at_horizon)
        return cls(
            event=event,
            horizon=horizon,
            longest=y[np.abs(y) == follow_up.times[-1]].min(),
            times=follow_up.times[steps].tolist(),
            shifts=np.log(baseline[steps] / baseline[at_horizon]).tolist(),
            chances=follow_up.chance()[steps].tolist(),
        )

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if not 0 <= self._step < len(self.times) == len(self.shifts) == len(self.chances):
            raise ValueError("the curves do not fit together")
        return self

    @property
    def task(self) -> Survival:
        return Survival(horizon=self.horizon, shift=self.shifts[self._step])

    @property
    def guess(self) -> float:
        """The risk that stands for the training rows' own chance."""
        return float(self.task.outputs_for(np.array(self.chances[self._step])))

    @property
    def _step(self) -> int:
        return bisect_right(self.times, self.horizon) - 1

    def at(self, horizon: float, target: str) -> Self:
        """The same curves, for chances by another time."""
        if not 0 < horizon < np.inf:
            raise InputError(f'"horizon" cannot be {horizon:g}: it should be a time above 0.', "horizon")
        check_horizon(horizon, np.array([self.times[0], self.longest]), target, "no training row")
        return self.model_copy(update={"horizon": horizon})

    def outcomes(self, table: Table, target: Column, counted: Bools) -> Column:
        """A new table's times, signed as in `Survival`. The `counted` rows must be able to test the horizon."""
        if (status := table.by_name.get(self.event.column)) is None:
            raise InputError(f'The table has no column "{self.event.column}". A score needs to know the events.')
        y = signed_times(target.name, target.values, self.event.signs(status), table.rows)
        if not (y[counted] > 0).any():
            raise InputError(f'No row has a "{target.name}" that ended in the event, so there is nothing to score.')
        check_horizon(self.horizon, y[counted & ~np.isnan(y)], target.name, "no row of this table")
        return target.holding(y)
