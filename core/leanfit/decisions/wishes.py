"""The goals as they bear on each outcome."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Floats
from leanfit.decisions.entries import Entry, Limit, joined, parse_entries
from leanfit.errors import InputError, listing
from leanfit.reading.labels import label_key
from leanfit.result import Label
from leanfit.spec.goals import Goals

GOAL_KEYS = ("maximize", "minimize", "aim")
LIMIT_KEYS = ("fix", "range", "step")
_NO_AND_YES = (("false", "true"), ("no", "yes"), ("n", "y"))


@dataclass(frozen=True)
class Goal:
    """To raise an outcome if `sign` is 1, or lower it; or to be near `aim`. Of classes, the chance of those `among`."""

    outcome: str
    sign: int = 1
    aim: float | None = None
    among: Limit | None = None


@dataclass(frozen=True)
class Wishes:
    goals: tuple[Goal, ...]
    required: dict[str, Limit]
    """By outcome."""

    @property
    def outcomes(self) -> list[str]:
        return list(dict.fromkeys([*(goal.outcome for goal in self.goals), *self.required]))

    def feared_sides(self, outcome: str) -> tuple[bool, bool]:
        """Whether it would disappoint by being lower than predicted, and by being higher."""
        limit = self.required.get(outcome, Limit())
        signs = [goal.sign for goal in self.goals if goal.outcome == outcome and goal.aim is None]
        return 1 in signs or limit.low > Limit().low, -1 in signs or limit.high < Limit().high


def entries_of(goals: Goals, names: Collection[str]) -> list[Entry]:
    """All but the mixtures, with the columns' names as `names` spell them."""
    keys = (*GOAL_KEYS, "require", *LIMIT_KEYS)
    return list(dict.fromkeys(entry for key in keys for entry in parse_entries(getattr(goals, key), names, key)))


def wishes_of(entries: Sequence[Entry], outcomes: Mapping[str, Sequence[Label]]) -> Wishes:
    """`outcomes` gives the labels of each, or none for a quantity. Entries on settings are passed over."""
    goals: dict[str, Entry] = {}
    for entry in entries:
        if entry.field in LIMIT_KEYS and entry.name in outcomes:
            raise entry.fault('names an outcome, which cannot be set: put it in "require" or "aim"')
        if entry.field in GOAL_KEYS and entry.name not in outcomes:
            raise entry.fault(f"is a setting, and a goal needs an outcome of the model: {listing(outcomes)}")
        if entry.field in GOAL_KEYS and (earlier := goals.setdefault(entry.name, entry)) != entry:
            raise InputError(
                f'"{entry.name}" has two goals, in "{earlier.field}" and "{entry.field}": keep one.', entry.field
            )
    required = {}
    for name, levels in outcomes.items():
        if own := [entry for entry in entries if entry.name == name and entry.field == "require"]:
            limit = required[name] = joined(own, levels)
            if not levels and (limit.among or limit.low == limit.high):
                raise own[-1].fault(f'asks a quantity for one exact value: give a span, as in "{name}=A..B", or an aim')
    return Wishes(tuple(_goal(entry, outcomes[name]) for name, entry in goals.items()), required)


def _goal(entry: Entry, levels: Sequence[Label]) -> Goal:
    sign = -1 if entry.field == "minimize" else 1
    if levels:
        return Goal(entry.name, sign, among=joined([entry], levels) if entry.text else _higher(entry, levels))
    if entry.field == "aim":
        return Goal(entry.name, aim=entry.number())
    if entry.text:
        raise entry.fault('gives a quantity a value: name it alone, or use "aim"')
    return Goal(entry.name, sign)


def _higher(entry: Entry, levels: Sequence[Label]) -> Limit:
    """The 1 of 0 and 1, or the yes of no and yes."""
    keys = [label_key(level) for level in levels]
    words = tuple(sorted(word for _, _, word in keys))
    if words != ("", "") and words not in _NO_AND_YES:
        raise entry.fault(f'holds classes: name one, as in "{entry.name}={levels[-1]}"')
    return Limit(among=frozenset([keys.index(max(keys))]))


def goal_weights(goals: int, count: int) -> Floats:
    """(count, goals): weights that lean evenly to the goals first, then to each alone, and then between those."""
    if goals < 2:
        return np.ones((count, goals))
    if goals == 2:
        between = np.linspace(0, 1, max(count, 3) | 1)
        first = np.array(sorted(between, key=lambda share: (share != 0.5, -abs(share - 0.5), -share)))
        return np.column_stack([first, 1 - first])[:count]
    mixed = np.random.default_rng(0).dirichlet(np.ones(goals), count)
    return np.vstack([np.full(goals, 1 / goals), np.eye(goals), mixed])[:count]
