"""A whole job: search everywhere, assess on the outer folds, fit the winner, and describe it."""

from collections.abc import Callable
from dataclasses import replace

from leanfit.errors import JobError
from leanfit.evaluation.evaluator import Evaluator
from leanfit.evaluation.width import affords_baseline
from leanfit.search.steps import Steps, TimeUp, ask, side_by_side
from leanfit.spec.job import NONE
from leanfit.study.assessment import assess, with_all_columns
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
    tracker = Tracker(plan.spec.time_limit, watch, excused, log)
    scheduler = Scheduler(evaluator, log, tracker.tick, tracker.note_time)
    return scheduler.run(_study(plan, tracker, scheduler))


def _study(plan: Plan, tracker: Tracker, scheduler: Scheduler) -> Steps[Findings]:
    try:
        searches = yield from search_everywhere(plan, tracker)
        cut_short, whole = scheduler.interrupted or tracker.cut_short, searches[0]
        assessment = (yield from assess(plan, whole, searches[1:])) if plan.outer else None
    except TimeUp:
        raise tracker.nothing_finished() from None
    shipped = assessment.shipped.found if assessment else whole.winner
    front = [pick for outcome in whole.outcomes for pick in outcome.front]
    runs = whole.runs(shipped)
    best = next(repeat for repeat, found in enumerate(runs) if found.pick is shipped.pick)
    if assessment and assessment.front:
        unscored = [*runs, *(point.found for point in assessment.front if plan.spec.outer == NONE)]
        scored = yield from side_by_side([_scored(plan, found) for found in unscored])
        runs, front = scored[: len(runs)], [point.pick for point in scored[len(runs) :]]
    shipped = runs[best]
    fits = yield from side_by_side([ask(found.context.fit(found.pick, found is shipped)) for found in runs])
    final = fits[best]
    if not abs(final.predictions).max() < float("inf"):
        raise JobError("The chosen model gave no finite predictions when fitted to all rows. Try other settings.")
    frequency = assessment.shipped.choices.mean(axis=0) if assessment else None
    # The model is safe. What only describes it may use the rest of the time limit.
    tracker.share, scheduler.interrupted = 1.0, False
    examination = yield from examine(plan, shipped, final.models[0], frequency)
    if assessment and not whole.ladder and affords_baseline(plan.problem):
        assessment = yield from with_all_columns(assessment, searches[1:])
    fitted_runs = [(found, fit.predictions[0]) for found, fit in zip(runs, fits, strict=True)]
    model, out_of_time = final.models[0], scheduler.interrupted
    evidence = Evidence(searches, assessment, shipped, front, model, fitted_runs, examination, cut_short, out_of_time)
    result = describe(plan, evidence, tracker.seconds)
    held_out = assessment.held_out if assessment else None
    return Findings(result, plan.dataset, model, held_out, final_populations(plan, whole))


def _scored(plan: Plan, found: Found) -> Steps[Found]:
    """A pick from a ladder with its search score: a ladder's own losses serve only to compare repeats."""
    [loss] = yield from held_out_losses(found, found.pick.candidate.masks, plan.metric)
    return replace(found, pick=replace(found.pick, loss=float(loss)))
