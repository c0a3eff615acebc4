"""Turns what a study found into the Result, with names in place of masks and scores in place of losses."""

import platform
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.data.folds import TrainingRows
from leanfit.data.mixtures import is_ingredient
from leanfit.data.preprocessing.base import PreprocessingStep
from leanfit.data.problem import Problem
from leanfit.errors import listing
from leanfit.evaluation.training_set import training_set_of
from leanfit.models.fitted import FittedModel
from leanfit.models.settings import decode_settings
from leanfit.release import VERSION
from leanfit.result import (
    Baselines,
    Estimate,
    FrontPoint,
    Individual,
    ModelDescription,
    Provenance,
    Result,
    Run,
    RunStatistics,
    Stability,
    Verdict,
)
from leanfit.search.base import Proposal
from leanfit.spec.job import NONE
from leanfit.spec.messages import Message, Remedy
from leanfit.stats.estimates import corrected_estimate, estimate
from leanfit.stats.metrics import METRICS, REPORTED, any_fold_mixed, predictive_values
from leanfit.stats.paired import fold_scores
from leanfit.stats.stability import stability_index
from leanfit.stats.verdict import guessing_scores, verdict
from leanfit.study.added_value import added_value
from leanfit.study.appraisal import appraise
from leanfit.study.assessment import Assessment
from leanfit.study.columns import Examination
from leanfit.study.decision import blocks_for, no_surer_than_fitted, too_few_cases
from leanfit.study.plan import Plan
from leanfit.study.ratios import ratios_of
from leanfit.study.scope import scope_of
from leanfit.study.searches import Finalist, Repeats
from leanfit.study.shrinkage import note_shrinkage
from leanfit.study.spectra import spectra_of
from leanfit.study.terms import terms_of
from leanfit.study.wild_cells import note_wild_cells
from leanfit.tasks.held_out import HeldOutTargets

LIBRARIES = ("numpy", "numba", "scipy")
FEW_TESTED = 1 / 3
"""Half of the share of the rows that folds in time usually test."""


@dataclass(frozen=True, eq=False)
class RawResults:
    searches: list[Repeats]
    """On all rows, then in each outer fold."""
    assessment: Assessment | None
    shipped: Finalist
    front: list[Proposal]
    """By search score; unused where the outer folds give an honest front."""
    model: FittedModel
    runs: list[tuple[Finalist, Floats]]
    """Each repeat's model, and its predictions for the whole table."""
    examination: Examination
    cut_short: bool
    """Whether the time limit ended the searches."""
    out_of_time: bool
    """Whether it ended the work that follows the last fit."""


def describe(plan: Plan, raw: RawResults, seconds: float) -> Result:
    dataset, spec, model, proposal = plan.dataset, plan.spec, raw.model, raw.shipped.proposal
    assessment = None if spec.outer == NONE else raw.assessment
    searches = [search for repeats in raw.searches for search in repeats.results]
    fitted = next(predictions for run, predictions in raw.runs if run is raw.shipped)
    scores = no_surer_than_fitted(plan, _scores(plan, assessment) if assessment else {}, model, fitted)
    runs, warnings = _runs(plan, raw), [*_warnings(plan, raw), *too_few_cases(plan, raw.assessment)]
    failures = sum(search.failures for search in searches)
    needed = [dataset.columns[column] for column in model.columns]
    judged = _verdict(plan, assessment) if assessment else None
    tested = (assessment.blocks, assessment.shipped.predictions) if assessment else None
    return Result(
        task=plan.problem.task.name,
        target=spec.target,
        metric=plan.metric,
        spec=spec,
        rows=len(dataset.rows),
        usable_columns=len(dataset.columns),
        classes=list(dataset.classes),
        positive=plan.problem.task.positive_label(dataset.classes),
        events=dataset.event and int(plan.problem.task.strata(plan.problem.y).sum()),
        features=dataset.names(proposal.mask),
        kept=dataset.names(dataset.keep),
        cost=_cost(plan, proposal),
        model=ModelDescription(
            family=model.family.name,
            params=decode_settings(model.family.settings, model.settings),
            keeps_rows=model.family.keeps_rows,
            log=model.target.log,
        ),
        estimate=scores.get(plan.metric),
        scope=assessment and scope_of(plan, assessment.blocks, assessment.held_out, assessment.recent_guess),
        scores=scores,
        fold_scores=_fold_scores(assessment, scores) if assessment else {},
        verdict=judged,
        search_score=_score(plan, proposal.loss),
        baselines=_baselines(plan, assessment) if assessment else Baselines(),
        added_value=assessment and added_value(plan, assessment, judged),
        threshold=raw.assessment and raw.assessment.threshold,
        appraisal=appraise(tested, plan.problem.task.outcomes(plan.problem.y, dataset.classes), needed),
        ratios=ratios_of(model, needed),
        front=_front(plan, raw, assessment),
        stability=assessment and _stability(plan, assessment.shipped.choices),
        columns=raw.examination.columns,
        terms=terms_of(dataset, model),
        spectra=spectra_of(dataset, proposal.mask, model),
        runs=runs,
        run_statistics=_run_statistics(runs),
        evaluations=sum(search.evaluations for search in searches),
        failures=failures,
        seconds=seconds,
        warnings=warnings,
        notes=[*warnings, *dataset.notes, *_notes(plan, raw, failures)],
        provenance=Provenance(table_hash=dataset.table_hash, versions=_versions()),
        **_of_preprocessing(plan.problem, proposal.candidate.preprocessing),
    )


def final_populations(plan: Plan, whole: Repeats) -> list[Individual]:
    individuals = []
    for repeat, search in enumerate(whole.results, 1):
        if search.population:
            candidates, losses = search.population
            individuals += [
                Individual(
                    repeat=repeat,
                    rank=rank + 1,
                    features=plan.dataset.names(candidates.masks[rank]),
                    params=decode_settings(candidates.family.settings, candidates.settings[rank]),
                    search_score=METRICS[search.metric or plan.metric].sign * loss if loss < np.inf else None,
                )
                for rank, loss in enumerate(losses)
            ]
    return individuals


def _of_preprocessing(problem: Problem, steps: tuple[PreprocessingStep, ...]) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for place, step in enumerate(steps):
        before = training_set_of(problem, TrainingRows(), steps[:place])
        inputs = before.coded(np.ones(len(before.coding.source), bool))
        keys |= step.result_keys(inputs, before.coding, problem.categorical)
    return keys


def _score(plan: Plan, loss: float) -> float:
    return METRICS[plan.metric].sign * float(loss)


def _cost(plan: Plan, proposal: Proposal) -> float | None:
    measured = proposal.candidate.needed(proposal.candidate.masks)[0]
    return float(plan.dataset.costs[measured].sum()) if plan.spec.costs or plan.spec.budget is not None else None


def _estimate(plan: Plan, figures: tuple[float, float, float], corrected: bool) -> Estimate:
    value, low, high = figures
    folds = "cross-validation" if plan.problem.times is None else "forward validation in time"
    correction = ", corrected by bootstrap for the choice of model and size" if corrected else ""
    return Estimate(value=value, low=low, high=high, method=f"nested {plan.outer} {folds}{correction}")


def _scores(plan: Plan, assessment: Assessment) -> dict[str, Estimate]:
    shipped, truth = assessment.shipped, assessment.blocks.truth
    mixed_folds = any_fold_mixed(truth.y, truth.starts)
    of_decision = predictive_values(truth, shipped.predictions) if assessment.threshold else []
    return {
        name: _estimate(
            plan, corrected_estimate(metric, blocks, shipped.predictions, shipped.uncorrected), assessment.corrected
        )
        for name in dict.fromkeys((*REPORTED, *of_decision, plan.metric))
        for metric, blocks in [(METRICS[name], blocks_for(name, assessment))]
        if metric.is_defined_for(truth.y)
        if name == plan.metric or (metric.serves(truth.task) and (mixed_folds or not metric.needs_both_classes))
    }


def _fold_scores(assessment: Assessment, metrics: Iterable[str]) -> dict[str, list[list[float]]]:
    truth, predictions = assessment.blocks.truth, assessment.shipped.predictions
    return {name: fold_scores(METRICS[name], truth, predictions).folds.tolist() for name in metrics}


def _verdict(plan: Plan, assessment: Assessment) -> Verdict:
    if not assessment.shipped.finalist.proposal.mask.any():
        return "no-signal"  # even where the average beats a guess that follows the latest rows
    return verdict(METRICS[plan.metric], assessment.blocks, assessment.shipped.predictions, assessment.guesses)


def _baselines(plan: Plan, assessment: Assessment) -> Baselines:
    constant, all_features, kept = (
        None
        if predictions is None
        else _estimate(plan, estimate(METRICS[plan.metric], assessment.blocks, predictions), corrected=False)
        for predictions in (assessment.guesses, assessment.all_columns, assessment.kept_alone)
    )
    quoted = guessing_scores(assessment.blocks.truth, assessment.guesses)
    return Baselines(constant=constant, constant_scores=quoted, all_features=all_features, kept=kept)


def _front(plan: Plan, raw: RawResults, assessment: Assessment | None) -> list[FrontPoint]:
    def point(proposal: Proposal, score: float, low: float | None = None, high: float | None = None) -> FrontPoint:
        names, cost, family = plan.dataset.names(proposal.mask), _cost(plan, proposal), proposal.candidate.family.name
        return FrontPoint(size=len(names), features=names, score=score, low=low, high=high, cost=cost, family=family)

    if assessment and assessment.front:
        metric, blocks = METRICS[plan.metric], assessment.blocks
        points = [
            point(each.finalist.proposal, *corrected_estimate(metric, blocks, each.predictions, each.uncorrected))
            for each in assessment.front
        ]
    else:
        proposals = [raw.shipped.proposal, *sorted(raw.front, key=lambda proposal: proposal.loss)]
        points = [point(proposal, _score(plan, proposal.loss)) for proposal in proposals]
    first_of_each = {(each.cost, each.size): each for each in reversed(points)}
    return sorted(first_of_each.values(), key=lambda each: (each.cost or 0, each.size))


def _stability(plan: Plan, choices: Bools) -> Stability:
    shares = choices.mean(axis=0)
    commonest = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    frequency = {plan.dataset.columns[column].name: shares[column] for column in commonest}
    return Stability(index=stability_index(choices), frequency=frequency)


def _runs(plan: Plan, raw: RawResults) -> list[Run]:
    problem = plan.problem
    one_fold, class_weights = np.array([0, len(problem.y)]), problem.class_weights(problem.y, problem.weights)
    truth = HeldOutTargets(problem.task, problem.y, problem.weights, one_fold, model_class_weights=class_weights)
    return [
        Run(
            features=plan.dataset.names(run.proposal.mask),
            search_score=_score(plan, run.proposal.loss),
            whole_table_score=METRICS[plan.metric].evaluate(truth, predictions[None])[0][0],
            history=search.history,
            history_metric=search.metric or plan.metric,
        )
        for (run, predictions), search in zip(raw.runs, raw.searches[0].results, strict=True)
    ]


def _run_statistics(runs: list[Run]) -> RunStatistics:
    scores = np.array([run.search_score for run in runs])
    return RunStatistics(
        mean=scores.mean(),
        median=float(np.median(scores)),
        deviation=scores.std(ddof=1) if len(runs) > 1 else 0.0,
        sizes=dict(sorted(Counter(len(run.features) for run in runs).items())),
    )


def _warnings(plan: Plan, raw: RawResults) -> list[str]:
    target, dominant = plan.spec.target, raw.examination.dominant
    suspects, kept = plan.dataset.suspects, plan.dataset.names(plan.dataset.keep)
    doubts = dict.fromkeys(suspects.disguises, f'looks like "{target}" in other units')
    explained = dominant in (*suspects.designed, *suspects.terms)
    if dominant and not explained and not is_ingredient(dominant, plan.dataset.columns):
        doubts.setdefault(dominant, f'alone gives most of what the model knows about "{target}"')
    warnings: list[str] = [
        Message(f'"{name}" {doubt}. Is it known before the outcome? If not, run again with ', Remedy("drop", name))
        for name, doubt in doubts.items()
        if name not in kept
    ]
    if terms := [name for name in suspects.terms if name not in kept]:
        question = (
            f'{listing(suspects.terms)} together give "{target}" almost exactly, as if it were worked out from them. '
            "Are they all known before the outcome? If not, run again with "
        )
        warnings.append(Message(question, Remedy("drop", ",".join(terms))))
    return warnings


def _notes(plan: Plan, raw: RawResults, failures: int) -> list[str]:
    notes = note_wild_cells(plan.dataset, raw.model)
    if raw.cut_short:
        notes.append("The time limit ended the search early, in the outer folds too; this is the best found so far.")
    assessment = raw.assessment
    notes += note_shrinkage(assessment.shipped.shrinkage) if assessment else []
    if raw.out_of_time and plan.spec.outer != NONE and assessment and assessment.all_columns is None:
        notes.append("The time limit left no time to compare with a model of all the columns.")
    if raw.out_of_time and plan.spec.keep and assessment and assessment.kept_alone is None:
        notes.append("The time limit left no time to compare with a model of the kept columns alone.")
    rows = len(plan.problem.y)
    if assessment and (tested := len(assessment.held_out.rows)) < FEW_TESTED * rows:
        notes.append(
            f"Only {tested:,} of the {rows:,} rows could be tested on: a row must come after the training rows in "
            "time, and be of a group that they do not hold."
        )
    if failures:
        notes.append(f"{failures:,} of the candidates could not be fitted, and were ranked last.")
    return notes + [note for step in raw.shipped.proposal.candidate.preprocessing for note in step.notes]


def _versions() -> dict[str, str]:
    libraries = {name: sys.modules[name].__version__ for name in LIBRARIES}
    return {"leanfit": VERSION, "python": platform.python_version(), **libraries}
