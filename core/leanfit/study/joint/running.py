"""A whole job, for one target or several: share the columns out in every outer fold, then study each target."""

import hashlib
from collections.abc import Callable, Generator, Iterable
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial

from leanfit.data.folds import TrainingRows
from leanfit.data.problem import Problem
from leanfit.errors import JobError
from leanfit.evaluation.cache import CACHE
from leanfit.evaluation.evaluator import Evaluator
from leanfit.joint_result import JointResult
from leanfit.search.steps import Steps, TimeUp, side_by_side
from leanfit.spec.messages import Message, message_of
from leanfit.study.finished import FinishedJob, FinishedTargets
from leanfit.study.joint.plan import AnyPlan, JointPlan
from leanfit.study.joint.rankings import Rankings, Remembering
from leanfit.study.joint.screening import Screening
from leanfit.study.joint.sharing import Columns, Pending, Sharing
from leanfit.study.plan import Plan
from leanfit.study.progress import Progress, Tracker
from leanfit.study.running import run_study
from leanfit.study.scheduler import AnswerLog, Scheduler
from leanfit.study.searches import MOST_AT_ONCE

Evaluators = Callable[[Problem], AbstractContextManager[Evaluator]]
SHARING = 0.2
"""Of the progress and of a time limit, what sharing the columns out may take."""
CUT_SHORT = "The time limit ended the sharing of the columns early, so the rest were offered by their rank alone."


def run_job(
    plan: AnyPlan,
    evaluators: Evaluators,
    log: AnswerLog | None = None,
    watch: Callable[[Progress], None] | None = None,
    excused: Callable[[], float] | None = None,
) -> FinishedJob | FinishedTargets:
    """`run_study`, for any plan. One of the `evaluators` is open at a time; `excused` counts over them all."""
    if isinstance(plan, Plan):
        with evaluators(plan.problem) as evaluator:
            return run_study(plan, evaluator, log, watch, excused)
    with ExitStack() as stack:
        return _JointStudy(plan, _OneAtATime(evaluators, stack), log, watch, excused or float).run()


class _OneAtATime:
    """Keeps the latest evaluator open, so that a job holds no more on the workers than one target's would."""

    def __init__(self, evaluators: Evaluators, stack: ExitStack) -> None:
        self._evaluators, self._stack = evaluators, stack
        self._open: tuple[Problem, Evaluator] | None = None
        self._rankings: dict[str, Rankings] = {}

    def of(self, problem: Problem) -> Evaluator:
        if not self._open or self._open[0] is not problem:
            self._stack.close()
            evaluator = self._stack.enter_context(self._evaluators(problem))
            self._open = problem, Remembering(evaluator, problem, self._rankings.setdefault(problem.digest, {}))
        return self._open[1]


@dataclass(frozen=True)
class _OwnLog:
    """One target's part of the job's log. A request does not say which problem it is about."""

    log: AnswerLog
    name: str

    def recall(self, key: bytes) -> bytes | None:
        return self.log.recall(self._own(key))

    def record(self, key: bytes, answer: bytes) -> None:
        self.log.record(self._own(key), answer)

    def _own(self, key: bytes) -> bytes:
        return hashlib.sha256(key + self.name.encode()).digest()[: len(key)]


class _JointStudy:
    def __init__(
        self,
        plan: JointPlan,
        evaluators: _OneAtATime,
        log: AnswerLog | None,
        watch: Callable[[Progress], None] | None,
        excused: Callable[[], float],
    ) -> None:
        self._plan, self._evaluators, self._log, self._watch, self._excused = plan, evaluators, log, watch, excused
        self._plans = {each.spec.target: each for each in plan.plans}
        self._tracker = Tracker(plan.spec.time_limit, watch and partial(self._show, 0, 0), excused, log)
        self._report = self._tracker.reporter(shown=False)
        self._earlier, self._done, self._cut_short = self._tracker.searched, 0.0, False

    def run(self) -> FinishedTargets:
        self._tracker.share = SHARING
        try:
            jobs = self._jobs()
            result = self._describe(jobs)
        finally:  # the tracker refers to this study: left in a cycle, a stopped job would keep its table
            del self._tracker, self._report
        folds = {target: scopes[1:] for target, scopes in zip(jobs, self._plan.scopes, strict=True)}
        return FinishedTargets(result, jobs, folds)

    def _jobs(self) -> dict[str, FinishedJob]:
        """Sharing comes back to each target at every step, so its coded rows are kept until its own study has ended."""
        with ExitStack() as stack:
            kept, jobs = {target: stack.enter_context(ExitStack()) for target in self._plans}, {}
            for target, plan in self._plans.items():
                kept[target].enter_context(CACHE.keeping(plan.problem.digest))
            for turn, plan in enumerate(self._with_offers()):
                with kept[plan.spec.target]:
                    jobs[plan.spec.target] = self._study(plan, turn, len(kept))
        return jobs

    def _with_offers(self) -> list[Plan]:
        screening: dict[int, dict[str, Screening]] = {}
        for plan, scopes in zip(self._plan.plans, self._plan.scopes, strict=True):
            for place, scope in enumerate(scopes):
                rows = TrainingRows().within(plan.outer, place - 1) if plan.outer and place else TrainingRows()
                screening.setdefault(scope, {})[plan.spec.target] = Screening(plan, rows)
        for turn, target in enumerate(self._plans, 1):
            own = [each[target] for each in screening.values() if target in each]
            self._answer(target, [each.rank() for each in own], timed=False)
            self._done = 0.6 * SHARING * turn / len(self._plans)
        columns = {target: Columns(plan.dataset) for target, plan in self._plans.items()}
        sharings = {scope: Sharing(self._plan.spec, each, columns) for scope, each in screening.items()}
        self._in_step(sharing.buy() for sharing in sharings.values())
        offers = {scope: sharing.offers() for scope, sharing in sharings.items()}
        return [
            replace(plan, offers=tuple(offers[scope][plan.spec.target] for scope in scopes))
            for plan, scopes in zip(self._plan.plans, self._plan.scopes, strict=True)
        ]

    def _in_step(self, buyers: Iterable[Generator[Pending]]) -> None:
        """Every fold takes one step, and then each target answers for all of them."""
        buying = list(buyers)
        while rounds := [pending for buyer in buying if (pending := next(buyer, None)) is not None]:
            for target in self._plans:
                self._answer(target, [pending[target] for pending in rounds if target in pending])
            if self._cut_short:
                return
            self._done += (SHARING - self._done) / 5

    def _answer(self, target: str, steps: list[Steps[None]], timed: bool = True) -> None:
        plan, tracker = self._plans[target], self._tracker
        at_once = min(plan.memory.searches, MOST_AT_ONCE)
        for start in range(0, 0 if timed and self._cut_short else len(steps), at_once):
            log = self._log and _OwnLog(self._log, f"sharing {target}")
            scheduler = Scheduler(self._evaluators.of(plan.problem), log, tracker.tick, tracker.note_time)
            with suppress(TimeUp):
                scheduler.run(side_by_side(steps[start : start + at_once], timed))
            self._cut_short |= timed and scheduler.interrupted

    def _study(self, plan: Plan, turn: int, count: int) -> FinishedJob:
        """Each target has an equal share of the time that is left, and never less than its share of half the limit."""
        limit, target, excused = self._plan.spec.time_limit, plan.spec.target, self._excused()
        share = limit and max((limit - self._tracker.working) / (count - turn), limit / 2 / count)
        try:
            finished = run_study(
                replace(plan, spec=plan.spec.model_copy(update={"time_limit": share})),
                self._evaluators.of(plan.problem),
                self._log and _OwnLog(self._log, f"study {target}"),
                partial(self._show, SHARING + (1 - SHARING) * turn / count, (1 - SHARING) / count),
                lambda: self._excused() - excused,
            )
        except JobError as error:
            part = f", which had a part of the job's {limit:g} s" if limit else ""
            raise JobError(Message(f'For "{target}"{part}: ', message_of(error))) from error
        return replace(finished, result=finished.result.model_copy(update={"spec": plan.spec}))

    def _show(self, start: float, span: float, own: Progress) -> None:
        """The targets' scores are in different metrics, so none is shown."""
        self._done = max(self._done, start + span * own.fraction)
        self._report(self._done, None)
        self._tracker.note_time()
        if self._watch:
            fraction, seconds = max(self._done, self._earlier), self._tracker.seconds
            self._watch(Progress(fraction, None, seconds, seconds * (1 / fraction - 1) if fraction > 0.02 else None))

    def _describe(self, jobs: dict[str, FinishedJob]) -> JointResult:
        spec, results = self._plan.spec, {target: job.result for target, job in jobs.items()}
        costs = {
            job.dataset.columns[column].name: job.dataset.costs[column]
            for job in jobs.values()
            for column in job.model.columns
        }
        warnings = [warning for result in results.values() for warning in result.warnings]
        first, *others = results.values()
        common = [note for note in first.notes if note not in warnings and all(note in each.notes for each in others)]
        return JointResult(
            spec=spec,
            rows=self._plan.rows,
            usable_columns=len(self._plan.columns),
            features=[name for name in self._plan.columns if name in costs],
            cost=sum(costs.values()) if spec.costs or spec.budget is not None else None,
            targets=results,
            seconds=self._tracker.seconds,
            warnings=warnings,
            notes=[*warnings, *common, *[CUT_SHORT] * self._cut_short],
            provenance=first.provenance,
        )
