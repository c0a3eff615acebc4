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
    outcomes = yield from side_by_side([plan.strategy.search(context) for context in contexts], timed=True)
    return [
        Searched(contexts[at : at + repeats], outcomes[at : at + repeats]) for at in range(0, len(contexts), repeats)
    ]
