"""A whole job: search everywhere, assess on the outer folds, fit the winner, and describe it."""

from collections.abc import Callable
from dataclasses import replace

from leanfit.errors import JobError
from leanfit.evaluation.evaluator import Evaluator
from leanfit.search.steps import Steps, TimeUp, ask, side_by_side
from leanfit.spec.job import NONE
from leanfit.study.assessment import assess
from leanfit.study.columns import examine, held_out_losses
from leanfit.study.description import Evidence, describe, final_populations
from leanfit.study.findings import Findings
from leanfit.study.plan import Plan
from leanfit.study.progress import Progress, Tracker
from leanfit.study.scheduler import AnswerLog, Scheduler
from leanfit.study.searches import Found, search_everywhere


def run_study(
    plan: Plan,
    evaluator: Evaluator,
    log: AnswerLog | None = None,
    watch: Callable[[Progress], None] | None = None,
    excused: Callable[[], float] | None = None,
) -> Findings:
    """Run the job to its end. `watch` is called about ten times a second, and may raise to stop it.

    `excused` gives the seconds so far that the time limit is not charged for, such as those without a worker.
    """
    tracker = Tracker(plan.spec.time_limit, watch, excused)
    scheduler = Scheduler(evaluator, log, tracker.tick)
    return scheduler.run(_study(plan, tracker, scheduler))


def _study(plan: Plan, tracker: Tracker, scheduler: Scheduler) -> Steps[Findings]:
    try:
        searches = yield from search_everywhere(plan, tracker)
        cut_short, whole = scheduler.interrupted, searches[0]
        assessment = (yield from assess(plan, whole, searches[1:])) if plan.outer else None
    except TimeUp:
        raise tracker.nothing_finished() from None
    shipped = assessment.shipped.found if assessment else whole.winner
    front = [pick for outcome in whole.outcomes for pick in outcome.front]
    if assessment and assessment.front:
        unscored = [shipped, *(point.found for point in assessment.front if plan.spec.outer == NONE)]
        shipped, *points = yield from side_by_side([_scored(plan, found) for found in unscored])
        front = [point.pick for point in points]
    # A strategy with a ladder has no winner of its own in each repeat; its runs describe what ships.
    runs = [shipped] * plan.spec.repeats if whole.ladder else whole.winners
    distinct = {id(found.pick): found for found in (*runs, shipped)}
    answers = yield from side_by_side(
        [ask(found.context.fit(found.pick, found is shipped)) for found in distinct.values()]
    )
    fits = dict(zip(distinct, answers, strict=True))
    final = fits[id(shipped.pick)]
    if not abs(final.predictions).max() < float("inf"):
        raise JobError("The chosen model gave no finite predictions when fitted to all rows. Try other settings.")
    frequency = assessment.shipped.choices.mean(axis=0) if assessment else None
    examination = yield from examine(plan, shipped, final.models[0], frequency)
    fitted_runs = [(found, fits[id(found.pick)].predictions[0]) for found in runs]
    evidence = Evidence(searches, assessment, shipped, front, final.models[0], fitted_runs, examination, cut_short)
    result = describe(plan, evidence, tracker.seconds)
    held_out = assessment.held_out if assessment else None
    return Findings(result, plan.dataset, final.models[0], held_out, final_populations(plan, whole))


def _scored(plan: Plan, found: Found) -> Steps[Found]:
    """A pick from a ladder with its search score: a ladder's own losses serve only to compare repeats."""
    [loss] = yield from held_out_losses(found, found.pick.candidate.masks, plan.metric)
    return replace(found, pick=replace(found.pick, loss=float(loss)))
