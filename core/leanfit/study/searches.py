"""Runs the whole search, repeats included, on all rows and again inside each outer fold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from leanfit.data.folds import TrainingRows
from leanfit.evaluation.requests import Fits
from leanfit.evaluation.training_set import folds_of
from leanfit.search.base import ALL_COLUMNS, Context, Proposal, ProposalKey, SearchResult
from leanfit.search.steps import Steps, TimeUp, ask, side_by_side
from leanfit.spec.schemes import Split
from leanfit.study.plan import Plan
from leanfit.study.progress import Tracker

MOST_AT_ONCE = 128
"""Without a time limit, no more searches than this run side by side, even if memory allows."""


@dataclass(frozen=True, eq=False)
class Finalist:
    """A proposal with the search that made it, on whose rows it is fitted."""

    proposal: Proposal
    context: Context

    def fit(self, with_models: bool = False) -> Steps[Fits]:
        return ask(self.context.fit(self.proposal, with_models))


@dataclass(frozen=True, eq=False)
class Repeats:
    """The searches on one set of rows."""

    contexts: list[Context]
    results: list[SearchResult]

    @cached_property
    def finalists(self) -> dict[ProposalKey, Finalist]:
        """Under each key, the repeats' proposal with the lowest loss."""
        best: dict[ProposalKey, Finalist] = {}
        for result, context in zip(self.results, self.contexts, strict=True):
            for key, proposal in result.proposals.items():
                if key not in best or proposal.loss < best[key].proposal.loss:
                    best[key] = Finalist(proposal, context)
        return best

    def counterparts(self, chosen: Finalist) -> list[Finalist]:
        """Each repeat's proposal under the same key as `chosen`, which stands in for a repeat that has none."""
        key = next(key for key, each in self.finalists.items() if each.proposal is chosen.proposal)
        return [
            Finalist(result.proposals[key], context) if key in result.proposals else chosen
            for result, context in zip(self.results, self.contexts, strict=True)
        ]


def search_everywhere(plan: Plan, tracker: Tracker) -> Steps[list[Repeats]]:
    """The searches on all rows, followed by those of each outer fold."""
    scopes = [whole := TrainingRows()]
    if plan.outer:
        scopes += [whole.within(plan.outer, fold) for fold in range(folds_of(plan.problem, whole, plan.outer)[0].total)]
    repeats = plan.spec.repeats
    contexts = []
    for scope, rows in enumerate(scopes):
        spec, space = plan.spec, plan.space
        if plan.offers:
            spec, space = spec.model_copy(update={"costs": {}, "budget": None}), plan.offers[scope]
        for repeat in range(repeats):
            # Each search has its own seed: folds that shared a starting population would flatter the stability.
            seed = int(np.random.SeedSequence([plan.spec.seed, scope, repeat]).generate_state(1)[0]) >> 2
            split, report = Split.parse(str(plan.spec.cv), seed), tracker.reporter(shown=not scope and not repeat)
            contexts.append(Context(plan.problem, spec, plan.family, space, rows, split, seed, report))
    results: dict[int, SearchResult] = {}

    def ended(scope: int) -> list[int]:
        return [at for at in range(scope * repeats, (scope + 1) * repeats) if at in results]

    def repeats_of(scope: int) -> Repeats:
        return Repeats([contexts[at] for at in ended(scope)], [results[at] for at in ended(scope)])

    def in_turn(places: range) -> Steps[None]:
        for turn, at in enumerate(places, 1):
            steps = plan.strategy.search(contexts[at])
            if plan.spec.time_limit and turn < len(places):
                # The last search gets two shares, as those before it overrun theirs by a step.
                steps = _until(steps, partial(tracker.makes_way, at, turn / (len(places) + 1)))
            results[at] = yield from steps
            contexts[at].report(1.0, None)
            if scope := at // repeats:
                results.update(zip(ended(scope), _for_assessment(repeats_of(scope)), strict=True))

    at_once = min(len(contexts), plan.memory.searches, len(contexts) if plan.spec.time_limit else MOST_AT_ONCE)
    yield from side_by_side([in_turn(range(first, len(contexts), at_once)) for first in range(at_once)], timed=True)
    on_all, *folds = map(repeats_of, range(len(scopes)))
    return [on_all, *(_up_to(on_all, fold) if plan.offers else fold for fold in folds)]


def _up_to(whole: Repeats, fold: Repeats) -> Repeats:
    """A fold that was offered fewer columns lacks the larger limits. Its nearest smaller proposal stands for each."""
    stand_ins = {}
    for key in whole.finalists:
        limits = (other for other in fold.finalists if other.procedure == key.procedure and other.limit)
        below = [other for other in limits if (other.limit or 0) < (key.limit or 0) < ALL_COLUMNS]
        if below and key not in fold.finalists:
            stand_ins[key] = max(below, key=lambda other: other.limit or 0)
    results = [
        replace(each, proposals=own | {key: own[other] for key, other in stand_ins.items() if other in own})
        for each in fold.results
        for own in [each.proposals]
    ]
    return Repeats(fold.contexts, results)


def _for_assessment(fold: Repeats) -> list[SearchResult]:
    """An outer fold's results, without their populations or any proposal that another repeat has beaten."""

    def unbeaten(result: SearchResult) -> dict[ProposalKey, Proposal]:
        return {
            key: replace(proposal, candidate=proposal.candidate[[0]])  # its mask may be a view of a whole population
            for key, proposal in result.proposals.items()
            if fold.finalists[key].proposal is proposal
        }

    return [
        replace(result, proposals=unbeaten(result), front=(), history=[], population=None) for result in fold.results
    ]


def _until(steps: Steps[SearchResult], is_over: Callable[[], bool]) -> Steps[SearchResult]:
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
        result: SearchResult = stop.value
        return result
