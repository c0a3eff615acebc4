"""Goals joined to a saved model: what `optimize` and the operating window both begin with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.data.factors import Factor
from leanfit.data.mixtures import USUAL_TOTALS, MixtureConstraint
from leanfit.decisions.entries import Entry, check_percentages
from leanfit.decisions.forecasts import Forecast
from leanfit.decisions.recipes import mixtures_of
from leanfit.decisions.saved import Exposure, SavedOutcome, Settings
from leanfit.decisions.space import Space
from leanfit.decisions.wishes import Wishes, entries_of, wishes_of
from leanfit.errors import InputError
from leanfit.joint_result import AnyResult, results_of
from leanfit.prediction.predictor import Predictor
from leanfit.prediction.trials import MOST_FACTORS
from leanfit.result import Label, Verdict
from leanfit.spec.goals import Goals
from leanfit.spec.messages import Message, message_of

Verdicts = Mapping[str, Verdict | None]
"""By target, from the job's result. Only a model of leanfit 0.2 or earlier needs them."""


def verdicts_of(result: AnyResult) -> Verdicts:
    return {target: each.verdict for target, each in results_of(result).items()}


@dataclass(frozen=True, eq=False)
class Question:
    outcomes: dict[str, SavedOutcome]
    """All that have a signal, whether the goals name them or not."""
    wishes: Wishes
    factors: dict[str, Factor]
    """Every column that the model knows of."""
    entries: list[Entry]
    """Those on settings."""
    mixtures: list[MixtureConstraint]
    matter: list[str]
    """The columns on which the goals and requirements depend."""
    space: Space
    echoed: dict[str, Label]
    """Categories that the model neither uses nor has the labels of, each at the first that the user allows."""

    def settings(self, x: Floats) -> Settings:
        return dict(zip(self.space.names, x, strict=True))

    def forecasts(self, x: Floats, names: Sequence[str]) -> dict[str, Forecast]:
        settings = self.settings(x)
        numbers = (axis for axis in self.space.axes if axis.is_number and axis.name in self.matter)
        distance = sum((axis.deviations(settings[axis.name]) for axis in numbers), start=np.zeros(x.shape[1]))
        return {
            name: self.outcomes[name].forecast(settings, Exposure(self.wishes.feared_sides(name), distance))
            for name in names
        }

    def supported(self, x: Floats) -> Bools:
        """A number that the user has sent beyond the trials is judged as if it stood at their edge."""
        settings = {
            axis.name: values.clip(axis.factor.low, axis.factor.high) if axis.is_number else values
            for axis, values in zip(self.space.axes, x, strict=True)
        }
        supported: Bools = np.min([self.outcomes[name].supported(settings) for name in self.wishes.outcomes], axis=0)
        return supported


def pose(targets: Mapping[str, Predictor], goals: Goals, verdicts: Verdicts, also: Sequence[str] = ()) -> Question:
    """Or an InputError that says why there is no answer. The columns `also` get an axis, needed or not."""
    outcomes = {
        name: SavedOutcome(each, each.metadata.trials.verdict if each.metadata.trials else verdicts.get(name))
        for name, each in targets.items()
    }
    remembered = [each.metadata.trials for each in targets.values() if each.metadata.trials]
    factors = {factor.name: factor for trials in remembered for factor in trials.factors} | _needed(outcomes)
    try:
        entries = entries_of(goals, [*outcomes, *factors])
        found = list(dict.fromkeys(mixture for trials in remembered for mixture in trials.mixtures))
        mixtures = mixtures_of(goals.mixture, factors, found, lambda parts: _usual_total(parts, outcomes))
    except InputError as error:
        if any(trials.whole for trials in remembered) or not str(error).startswith("No column"):
            raise
        why = f"of over {MOST_FACTORS} columns" if remembered else "from leanfit 0.2 or earlier"
        way = "with fewer columns" if remembered else "again"
        known = f" A model {why} knows only the columns that it chose: to name others, run its job {way}."
        raise InputError(Message(message_of(error), known), error.field) from None
    means = {name: each.metadata.guess[0] for name, each in targets.items() if each.model.task.has_units}
    check_percentages(entries, means | {name: each.typical for name, each in factors.items() if each.kind == "number"})
    wishes = wishes_of(entries, {name: outcome.labels for name, outcome in outcomes.items()})
    _check(wishes, outcomes)
    outcomes = {name: each for name, each in outcomes.items() if each.has_signal}
    matter = list(dict.fromkeys(column for name in wishes.outcomes for column in outcomes[name].needs))
    entries = [entry for entry in entries if entry.name in factors]
    unlabelled = {name for name, factor in factors.items() if factor.kind == "category" and not factor.levels}
    shown = {*also, *(entry.name for entry in entries), *(name for each in outcomes.values() for name in each.needs)}
    mixtures = [mixture for mixture in mixtures if goals.mixture or not shown.isdisjoint(mixture.parts)]
    shown = shown.union(*(mixture.parts for mixture in mixtures)) - unlabelled
    used = [factor for name, factor in factors.items() if name in shown]
    space = Space.of(used, entries, mixtures, held=shown.difference(matter, also))
    echoed: dict[str, Label] = {
        entry.name: entry.text if entry.field == "fix" else entry.text.split(",")[0]
        for entry in sorted(entries, key=lambda entry: entry.field == "fix")
        if entry.name in unlabelled and entry.relation == "=" and entry.field != "step"
    }
    return Question(outcomes, wishes, factors, entries, mixtures, matter, space, echoed)


def _needed(outcomes: Mapping[str, SavedOutcome]) -> dict[str, Factor]:
    """Where targets had different rows, a column keeps to what all of them have seen."""
    factors: dict[str, Factor] = {}
    for factor in (factor for outcome in outcomes.values() for factor in outcome.factors):
        other = factors.get(factor.name, factor)
        low, high = max(factor.low, other.low), min(factor.high, other.high)
        tried = tuple(value for value in factor.tried if value in other.tried) or other.tried
        factors[factor.name] = other.model_copy(
            update={"low": low, "high": high, "tried": tried} if low <= high else {}
        )
    return factors


def _usual_total(parts: Sequence[str], outcomes: Mapping[str, SavedOutcome]) -> float | None:
    """Of a model that does not remember its mixtures: the sum of the parts' means, if that is 1 or 100."""
    for outcome in outcomes.values():
        coding = outcome.predictor.model.coding
        if set(parts) <= set(outcome.needs):
            total = coding.mean[np.isin(coding.source, [outcome.needs.index(part) for part in parts])].sum()
            return next((usual for usual in USUAL_TOTALS if abs(total / usual - 1) < 0.01), None)
    return None


def _check(wishes: Wishes, outcomes: Mapping[str, SavedOutcome]) -> None:
    example = next(iter(outcomes))
    if not wishes.outcomes:
        raise InputError(
            f'Say what is wanted of "{example}", with "maximize", "minimize", "aim" or "require".', "maximize"
        )
    for name in wishes.outcomes:
        if not outcomes[name].has_signal:
            raise InputError(
                f'The model predicts "{name}" no better than a guess, so it cannot advise on settings: '
                '"suggest" picks the trials that would teach the most.'
            )
