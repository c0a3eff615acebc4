"""Runs the whole search, repeats included, on all rows and again inside each outer fold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from leanfit.data.folds import Rows
from leanfit.evaluation.design import folds_of
from leanfit.search.steps import Steps, TimeUp, side_by_side
from leanfit.search.strategy import Context, Outcome, Pick, Rung
from leanfit.spec.schemes import Split
from leanfit.study.plan import Plan
from leanfit.study.progress import Tracker

MOST_AT_ONCE = 128
"""Without a time limit, no more searches than this run side by side, even if memory allows."""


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
    outcomes: dict[int, Outcome] = {}

    def ended(scope: int) -> list[int]:
        return [at for at in range(scope * repeats, (scope + 1) * repeats) if at in outcomes]

    def searched(scope: int) -> Searched:
        return Searched([contexts[at] for at in ended(scope)], [outcomes[at] for at in ended(scope)])

    def in_turn(places: range) -> Steps[None]:
        for turn, at in enumerate(places, 1):
            steps = plan.strategy.search(contexts[at])
            if plan.spec.time_limit and turn < len(places):
                # The last search gets two shares, as those before it overrun theirs by a step.
                steps = _until(steps, partial(tracker.makes_way, at, turn / (len(places) + 1)))
            outcomes[at] = yield from steps
            contexts[at].report(1.0, None)
            if scope := at // repeats:
                outcomes.update(zip(ended(scope), _for_assessment(searched(scope)), strict=True))

    lanes = min(len(contexts), plan.memory.searches, len(contexts) if plan.spec.time_limit else MOST_AT_ONCE)
    yield from side_by_side([in_turn(range(lane, len(contexts), lanes)) for lane in range(lanes)], timed=True)
    return [searched(scope) for scope in range(len(scopes))]


def _for_assessment(fold: Searched) -> list[Outcome]:
    """An outer fold's outcomes, without their populations or any pick that another repeat has beaten."""
    best = fold.ladder
    return [
        replace(
            outcome,
            # A pick's mask may be a view of its whole population.
            winner=replace(outcome.winner, candidate=outcome.winner.candidate[[0]], held_out=None),
            front=[],
            history=[],
            population=None,
            ladder={rung: pick for rung, pick in outcome.ladder.items() if best[rung].pick is pick},
        )
        for outcome in fold.outcomes
    ]


def _until(steps: Steps[Outcome], is_over: Callable[[], bool]) -> Steps[Outcome]:
    """The same search, which gets TimeUp in place of its next answer once `is_over`."""
    try:
        wish = next(steps)
        while True:
            try:
                if is_over():
                    raise TimeUp
                answer = yield wish
            except TimeUp as time_up:
                wish = steps.throw(time_up)
            else:
                wish = steps.send(answer)
    except StopIteration as stop:
        outcome: Outcome = stop.value
        return outcome
