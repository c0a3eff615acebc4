"""Runs the whole search, repeats included, on all rows and again inside each outer fold."""

from dataclasses import dataclass

import numpy as np

from leanfit.data.folds import Rows
from leanfit.evaluation.design import folds_of
from leanfit.search.steps import Steps, side_by_side
from leanfit.search.strategy import Context, Outcome, Pick, Rung
from leanfit.spec.schemes import Split
from leanfit.study.plan import Plan
from leanfit.study.progress import Tracker

MOST_AT_ONCE = 128
"""A search that is under way holds every score that it has seen, so no more than this many run side by side."""


@dataclass(frozen=True, eq=False)
class Found:
    """A pick, and the search that found it."""

    pick: Pick
    context: Context


@dataclass(frozen=True, eq=False)
class Searched:
    """The repeats on one set of rows. Among repeats, the best search score wins."""

    contexts: list[Context]
    outcomes: list[Outcome]

    @property
    def winners(self) -> list[Found]:
        return [Found(outcome.winner, context) for outcome, context in zip(self.outcomes, self.contexts, strict=True)]

    @property
    def winner(self) -> Found:
        return min(self.winners, key=lambda found: found.pick.loss)

    @property
    def ladder(self) -> dict[Rung, Found]:
        ladder: dict[Rung, Found] = {}
        for outcome, context in zip(self.outcomes, self.contexts, strict=True):
            for rung, pick in outcome.ladder.items():
                if rung not in ladder or pick.loss < ladder[rung].pick.loss:
                    ladder[rung] = Found(pick, context)
        return ladder

    def runs(self, shipped: Found) -> list[Found]:
        """Each repeat's winner or, where the outer folds chose a rung, its pick on that rung."""
        rung = next((rung for rung, found in self.ladder.items() if found.pick is shipped.pick), None)
        if rung is None:
            return self.winners
        picks = (outcome.ladder.get(rung) for outcome in self.outcomes)
        return [Found(pick, context) if pick else shipped for pick, context in zip(picks, self.contexts, strict=True)]


def search_everywhere(plan: Plan, tracker: Tracker) -> Steps[list[Searched]]:
    """The searches on all rows, followed by those of each outer fold."""
    scopes = [Rows()]
    if plan.outer:
        scopes += [
            Rows().within(plan.outer, fold) for fold in range(folds_of(plan.problem, Rows(), plan.outer)[0].total)
        ]
    repeats = plan.spec.repeats
    contexts = []
    for scope, rows in enumerate(scopes):
        for repeat in range(repeats):
            # Each search has its own seed: folds that shared a starting population would flatter the stability.
            seed = int(np.random.SeedSequence([plan.spec.seed, scope, repeat]).generate_state(1)[0]) >> 2
            split, report = Split.parse(str(plan.spec.cv), seed), tracker.reporter(shown=not scope and not repeat)
            contexts.append(Context(plan.problem, plan.spec, plan.family, plan.space, rows, split, seed, report))
    # Under a time limit, every search needs its share of the time from the start.
    lanes = len(contexts) if plan.spec.time_limit else min(len(contexts), MOST_AT_ONCE)
    by_lane = yield from side_by_side([_in_turn(plan, contexts[lane::lanes]) for lane in range(lanes)], timed=True)
    outcomes = [by_lane[at % lanes][at // lanes] for at in range(len(contexts))]
    return [
        Searched(contexts[at : at + repeats], outcomes[at : at + repeats]) for at in range(0, len(contexts), repeats)
    ]


def _in_turn(plan: Plan, contexts: list[Context]) -> Steps[list[Outcome]]:
    outcomes = []
    for context in contexts:
        outcomes.append((yield from plan.strategy.search(context)))
    return outcomes
