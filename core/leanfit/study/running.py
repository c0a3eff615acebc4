"""A whole job: search everywhere, assess on the outer folds, fit the chosen model, and describe it."""

from collections.abc import Callable
from dataclasses import replace

from leanfit.errors import JobError
from leanfit.evaluation.evaluator import Evaluator
from leanfit.evaluation.width import affords_baseline
from leanfit.search.steps import Steps, TimeUp, side_by_side
from leanfit.spec.job import NONE
from leanfit.study.added_value import with_kept_alone
from leanfit.study.assessment import assess, with_baseline
from leanfit.study.columns import examine
from leanfit.study.decision import deciding, with_threshold
from leanfit.study.description import RawResults, describe, final_populations
from leanfit.study.finished import FinishedJob
from leanfit.study.plan import Plan
from leanfit.study.progress import Progress, Tracker
from leanfit.study.scheduler import AnswerLog, Scheduler
from leanfit.study.searches import Finalist, search_everywhere
from leanfit.study.shrinkage import shrunk_model


def run_study(
    plan: Plan,
    evaluator: Evaluator,
    log: AnswerLog | None = None,
    watch: Callable[[Progress], None] | None = None,
    excused: Callable[[], float] | None = None,
) -> FinishedJob:
    """Run the job to its end. `watch` is called about ten times a second, and may raise to stop it.

    `excused` gives the seconds so far that the time limit is not charged for, such as those without a worker.
    """
    tracker = Tracker(plan.spec.time_limit, watch, excused, log)
    scheduler = Scheduler(evaluator, log, tracker.tick, tracker.note_time)
    return scheduler.run(_study(plan, tracker, scheduler))


def _study(plan: Plan, tracker: Tracker, scheduler: Scheduler) -> Steps[FinishedJob]:
    try:
        searches = yield from search_everywhere(plan, tracker)
        cut_short, whole = scheduler.interrupted or tracker.cut_short, searches[0]
        assessment = (yield from assess(plan, whole, searches[1:])) if plan.outer else None
    except TimeUp:
        raise tracker.nothing_finished() from None
    assessment = assessment and with_threshold(plan, assessment)
    lowest = min(whole.finalists.values(), key=lambda each: each.proposal.loss)
    chosen = assessment.shipped.finalist if assessment else lowest
    runs = whole.counterparts(chosen)
    best = next(repeat for repeat, run in enumerate(runs) if run.proposal is chosen.proposal)
    # Where no estimate is wanted, the front has search scores.
    points = [point.finalist for point in assessment.front] if assessment and plan.spec.outer == NONE else []
    scored = yield from side_by_side([_scored(plan, each) for each in (*runs, *points)])
    runs, shipped = scored[: len(runs)], scored[best]
    front = [point.proposal for point in scored[len(runs) :]] + [each for run in whole.results for each in run.front]
    fits = yield from side_by_side([run.fit(with_models=run is shipped) for run in runs])
    final = fits[best]
    if not abs(final.predictions).max() < float("inf"):
        raise JobError("The chosen model gave no finite predictions when fitted to all rows. Try other settings.")
    frequency = assessment.shipped.choices.mean(axis=0) if assessment else None
    # The model is safe. What only describes it may use the rest of the time limit.
    tracker.share, scheduler.interrupted = 1.0, False
    if assessment and plan.spec.outer != NONE:
        assessment = yield from with_kept_alone(plan, assessment, searches)
    model = shrunk_model(plan.problem, final.models[0], assessment.shipped.shrinkage if assessment else 1.0)
    examination = yield from examine(plan, shipped, model, frequency)
    if assessment and affords_baseline(plan.problem):
        assessment = yield from with_baseline(plan, assessment, searches[1:])
    fitted_runs = [(run, fit.predictions[0]) for run, fit in zip(runs, fits, strict=True)]
    model, out_of_time = deciding(model, assessment), scheduler.interrupted
    raw = RawResults(searches, assessment, shipped, front, model, fitted_runs, examination, cut_short, out_of_time)
    result = describe(plan, raw, tracker.seconds)
    held_out = assessment.held_out if assessment else None
    return FinishedJob(result, plan.dataset, model, held_out, final_populations(plan, whole))


def _scored(plan: Plan, finalist: Finalist) -> Steps[Finalist]:
    loss = yield from plan.strategy.search_loss(finalist.context, finalist.proposal)
    return replace(finalist, proposal=replace(finalist.proposal, loss=loss))
