"""What `optimize` says beside its settings."""

from collections.abc import Iterator, Mapping

import numpy as np

from leanfit.arrays import Floats
from leanfit.decisions.advice import percent
from leanfit.decisions.axes import Axis
from leanfit.decisions.forecasts import Bell, Forecast
from leanfit.decisions.question import Question
from leanfit.errors import listing
from leanfit.spec.messages import Message, Remedy

LIKELY = 0.5
EDGE = 0.02
"""A number within this share of its range from an end is at the edge."""


def without_interval(question: Question, forecasts: Mapping[str, Forecast]) -> list[str]:
    """The required outcomes whose error is unknown."""
    return [name for name in question.wishes.required if _has_no_spread(forecasts[name])]


def _has_no_spread(forecast: Forecast) -> bool:
    return isinstance(forecast, Bell) and not forecast.spread.any()


def on_trust(question: Question, forecasts: Mapping[str, Forecast]) -> Iterator[str]:
    for name in question.wishes.outcomes:
        if (verdict := question.outcomes[name].verdict) != "useful":
            doubt = "It is unclear whether" if verdict else "Nothing here shows that"
            yield f'{doubt} the model predicts "{name}" better than a guess. Take these settings as hints.'
    remembered = (question.outcomes[name].predictor.metadata.trials for name in question.wishes.outcomes)
    if measured := list(dict.fromkeys(name for trials in remembered if trials for name in trials.wavelengths)):
        yield (
            f"The model uses {listing(measured, 3)} of what looks like a spectrum. If that is measured and not set, "
            "no real sample need have these values, and their predictions and chances mean little."
        )
    for name in without_interval(question, forecasts):
        yield f'"{name}" has no interval, so no chance is given: only its prediction is held to the requirement.'


def on_chances(question: Question, forecasts: Mapping[str, Forecast], chances: Floats, wanted: float) -> Iterator[str]:
    if (highest := float(chances.max())) >= wanted:
        return
    alone = {name: forecasts[name].chance(limit)[chances.argmax()] for name, limit in question.wishes.required.items()}
    hardest = f', and the hardest to meet is that on "{min(alone, key=alone.__getitem__)}"' if len(alone) > 1 else ""
    if highest < min(LIKELY, wanted):
        yield f"No setting is likely to meet the requirements: the best chance here is {percent(highest)}{hardest}."
    else:
        text = f"No setting has a {percent(wanted)} chance of meeting the requirements: these have up to "
        way = (" To trade chance for the goal, lower ", Remedy("chance"), ".") if question.wishes.goals else ()
        yield Message(f"{text}{percent(highest)}{hardest}.", *way)


def outside(question: Question, x: Floats) -> list[str]:
    """For each setting, the columns in which it is beyond the trials."""
    axes = [(axis, values) for axis, values in zip(question.space.axes, x, strict=True) if axis.name in question.matter]
    return ["; ".join(axis.name for axis, values in axes if _is_beyond(axis, values[row])) for row in range(x.shape[1])]


def _is_beyond(axis: Axis, value: float) -> bool:
    return axis.is_number and not axis.factor.low <= value <= axis.factor.high


def on_reach(question: Question, x: Floats, held_back: bool) -> Iterator[str]:
    """Where the settings stand to the trials."""
    edges = []
    for axis, values in zip(question.space.axes, x, strict=True):
        if axis.name in question.matter and any(_is_beyond(axis, value) for value in values):
            yield (
                f'"{axis.name}" is set beyond the trials, in which it ran from {axis.factor.low:g} to '
                f"{axis.factor.high:g}. The predictions and chances there may be far off: try it before you rely on it."
            )
        elif axis.name in question.matter and (side := _edge(question, axis, values[0])):
            edges.append(f'the {side} "{axis.name}"')
    if edges:
        text = f"The best setting lies at the edge of the trials, with {' and '.join(edges)} tried so far. "
        yield Message(
            text, 'Better ones may lie beyond: "suggest" plans trials there, given a wider ', Remedy("range"), "."
        )
    if not question.supported(x).all():
        yield "No trial was like these settings, nor like any that the limits allow. The predictions may be far off."
    elif held_back:
        yield (
            "The best setting lies at the edge of the combinations that were tried. The model promises more beyond it, "
            "where no trial supports it."
        )


def _edge(question: Question, axis: Axis, value: float) -> str | None:
    """An end that the user chose is no edge, and neither is one that nothing can lie beyond."""
    factor = axis.factor
    if not axis.is_number or axis.high == axis.low or (factor.tried == (0, 1) and factor.resolution == 1):
        return None
    ranged = [entry.limit() for entry in question.entries if entry.name == axis.name and entry.field != "step"]
    totals = [mixture.total for mixture in question.mixtures if axis.name in mixture.parts]
    position = axis.position(np.array([value]))[0]
    if position <= EDGE and factor.low != 0 and all(not limit.among and np.isinf(limit.low) for limit in ranged):
        return "lowest"
    if position >= 1 - EDGE and factor.high not in totals:
        return "highest" if all(not limit.among and np.isinf(limit.high) for limit in ranged) else None
    return None


def on_trade_off(question: Question, forecasts: Mapping[str, Forecast]) -> Iterator[str]:
    goals = question.wishes.goals
    if len(goals) < 2:
        return
    bests = [int(forecasts[goal.outcome].merit(goal).argmax()) for goal in goals]
    if len(set(bests)) == 1:
        yield f"Setting {bests[0] + 1} is the best of these for every goal."
        return
    names = [forecasts[goal.outcome].figure_name.format(f'"{goal.outcome}"') for goal in goals]
    figures = [forecasts[goal.outcome].figure(goal) for goal in goals]
    ends = [
        f'The best for "{goal.outcome}" is setting {best + 1}, where '
        + " and ".join(f"{name} is {values[best]:.4g}" for name, values in zip(names, figures, strict=True))
        for goal, best in zip(goals, bests, strict=True)
    ]
    yield f"The goals pull apart, and the first setting balances them. {'. '.join(ends)}."


def on_count(found: int, asked: int) -> Iterator[str]:
    if found < asked:
        some = "one setting" if found == 1 else f"{found} settings"
        yield f"Only {some} could be given: any other is much the same, or falls short of what was asked."


def idle(question: Question) -> list[str]:
    """Those that may be set freely: not the parts of a mixture that matters, nor any that is in doubt."""
    tied = {
        part for mixture in question.mixtures if set(mixture.parts) & set(question.matter) for part in mixture.parts
    }
    bound = {*question.matter, *tied, *_followers(question), *_near_misses(question)}
    return [] if _outdone(question) else [name for name in question.factors if name not in bound]


def _outdone(question: Question) -> list[str]:
    remembered = {name: question.outcomes[name].predictor.metadata.trials for name in question.wishes.outcomes}
    return [name for name, trials in remembered.items() if trials and trials.outdone]


def _near_misses(question: Question) -> list[str]:
    remembered = (question.outcomes[name].predictor.metadata.trials for name in question.wishes.outcomes)
    told = {*question.matter, *_followers(question), *(part for each in question.mixtures for part in each.parts)}
    names = (name for trials in remembered if trials for name in trials.near_misses if name not in told)
    return list(dict.fromkeys(names))


def _followers(question: Question) -> dict[str, str]:
    remembered = (question.outcomes[name].predictor.metadata.trials for name in question.wishes.outcomes)
    parts = {part for mixture in question.mixtures for part in mixture.parts}
    pairs = (pair for trials in remembered if trials for pair in trials.follows.items())
    return {name: leader for name, leader in pairs if name not in {*question.matter, *parts}}


def on_idle(question: Question) -> Iterator[str]:
    if names := _near_misses(question):
        yield (
            f"The model does not use {listing(names)}, which may still matter, having often been chosen on "
            'parts of the table. A job with such a column in "keep" gives it a value to set.'
        )
    if names := idle(question):
        yield (
            f"The model found no effect of {listing(names, 20)} on {listing(question.wishes.outcomes)}. "
            "Within what was tried, choose for cost or convenience."
        )
    remembered = (outcome.predictor.metadata.trials for outcome in question.outcomes.values())
    if names := _outdone(question):
        yield (
            f"A model of all the columns predicts {listing(names)} clearly better, so some that this one does not use "
            "matter too. Keep them as in the trials."
        )
    elif not any(trials and trials.whole for trials in remembered):
        yield "The model found no effect of any other column. Within what was tried, choose for cost or convenience."
    for mixture in question.mixtures:
        if len(fillers := [part for part in mixture.parts if part not in question.matter]) > 1:
            yield f"{listing(fillers)} only make up the total: the model does not mind how they share it."
    for name, leader in list(_followers(question).items())[:5]:
        yield f'"{name}" moved with "{leader}" in the trials, so either may be the cause. Keep them in step.'
