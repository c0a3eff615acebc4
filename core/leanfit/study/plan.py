"""Everything that can be settled, or refused, before any work starts."""

from dataclasses import dataclass, replace

import numpy as np

from leanfit.arrays import Ints
from leanfit.data.dataset import build_dataset
from leanfit.data.folds import TrainingRows, locate, make_folds
from leanfit.data.problem import Dataset, Problem
from leanfit.errors import InputError, LimitError, listing
from leanfit.evaluation.width import affords_baseline
from leanfit.models.family import Family, load_family
from leanfit.models.settings import encode_settings
from leanfit.search.base import Strategy, load_strategy
from leanfit.search.space import SubsetSpace, subset_space
from leanfit.spec import registry
from leanfit.spec.job import NONE, SCORER, JobSpec, MetricName
from leanfit.spec.messages import Message, Remedy
from leanfit.spec.schemes import LEAVE_ONE_OUT, MOST_FOLDS, Split
from leanfit.spec.validation import validated
from leanfit.stats.metrics import METRICS, any_fold_mixed
from leanfit.study.memory import LIMIT_VARIABLE, MemoryPlan, plan_memory
from leanfit.study.own_model import own_family
from leanfit.table import Table
from leanfit.tasks.held_out import HeldOutTargets

MOST_SEARCHES = 5000
"""Outer folds times repeats."""
FORWARD_FOLDS = 10
"""In place of `loo`."""
MOST_SLOTS = 10_000_000
"""Rows times the repetitions of a scheme."""
NO_BASELINE = "There is no comparison with a model on all columns: their categories have too many levels in all."
CUT_FOR_MEMORY = (
    "Models have at most {} columns, as the levels of more categories would not fit in memory. "
    f"With more memory, raise {LIMIT_VARIABLE}."
)


@dataclass(frozen=True, eq=False)
class Plan:
    dataset: Dataset
    spec: JobSpec
    """With every default filled in."""
    strategy: Strategy
    family: Family
    space: SubsetSpace
    outer: Split | None
    memory: MemoryPlan
    offers: tuple[SubsetSpace, ...] = ()
    """With several targets: the columns that the others leave to this one, on all rows and in each outer fold."""

    @property
    def problem(self) -> Problem:
        return self.dataset.problem

    @property
    def table_hash(self) -> str:
        return self.dataset.table_hash

    @property
    def metric(self) -> MetricName:
        assert self.spec.metric
        return self.spec.metric


def plan_job(table: Table, spec: JobSpec, family: Family | None = None) -> Plan:
    """Raises an InputError if the job cannot run. `family` stands in for `spec.model`, in this process only."""
    return plan_dataset(build_dataset(table, table.settle(spec)), family)


def plan_dataset(dataset: Dataset, family: Family | None = None) -> Plan:
    spec = dataset.spec
    problem, strategy = dataset.problem, load_strategy(spec.strategy)
    search = validated(strategy.settings, spec.search, "search.").model_dump(mode="json")
    given = dataset.spec.model_copy(update={"search": search, "model": family.name if family else spec.model})
    if (family := own_family(given, family)) and family.wants_raw:
        problem = replace(problem, headings=tuple((column.name, column.levels) for column in dataset.columns))
        dataset = replace(dataset, problem=problem)
    spec = strategy.complete(given, dataset)
    spec, dataset = _with_schemes_that_suit(spec, given, dataset)
    if required := spec.required:
        _check_required(required[0], given, problem)
        spec = spec.model_copy(update={"metric": given.metric})  # a strategy's own may count mistakes
    spec = spec.filled(metric=spec.metric or _default_metric(spec, problem))
    default_outer = _fitting(f"{strategy.outer_folds(dataset)}-fold", spec, problem)
    spec = spec.filled(outer=default_outer)
    if given.cv is None:
        spec = spec.model_copy(update={"cv": _fitting(str(spec.cv), spec, problem)})
    family = family or load_family(spec.model or problem.task.linear_family)  # a strategy may pick its own
    _check_family(family, spec, problem)
    if str(spec.metric).startswith(SCORER):
        spec = _with_scorer(spec, dataset)
    _check_metric(spec, problem)
    _check_scheme("cv", spec, problem)
    scheme = default_outer if spec.outer == NONE and (strategy.chooses_on_outer or required) else spec.outer
    outer = None if scheme == NONE else Split.parse(str(scheme), spec.seed)
    if spec.outer != NONE:
        _check_scheme("outer", spec, problem)
    _check_nesting(spec, problem, outer)
    strategy.check(spec, dataset, family)
    shape_tails = "log" in spec.preprocess or (strategy.shapes_tails and spec.may_try("log"))
    problem = replace(problem, rebalance=METRICS[str(spec.metric)].rebalance, shape_tails=shape_tails)
    dataset = replace(dataset, problem=problem)
    space = subset_space(dataset, spec)
    smallest = int(space.limits.sizes[space.limits.fallback].sum())
    memory = plan_memory(problem, spec, family, strategy.workload(spec, problem, space), outer, smallest)
    if memory.max_size:
        spec = spec.filled(max_size=memory.max_size)
        dataset = replace(dataset, notes=(*dataset.notes, CUT_FOR_MEMORY.format(memory.max_size)))
        space = subset_space(dataset, spec)
    if spec.outer != NONE and not affords_baseline(problem):
        dataset = replace(dataset, notes=(*dataset.notes, NO_BASELINE))
    return Plan(dataset, spec, strategy, family, space, outer, memory)


def _with_schemes_that_suit(spec: JobSpec, given: JobSpec, dataset: Dataset) -> tuple[JobSpec, Dataset]:
    """The user chose `cv` and `outer` without knowing of the related rows that were found, so those give way."""
    related, units = dataset.related, _units(dataset.problem)
    for key in ("cv", "outer") if related.grouping or related.drift else ():
        if (scheme := getattr(given, key)) in (None, NONE):
            continue
        asked = Split.parse(scheme)
        if related.drift:
            split = Split(min(asked.folds or FORWARD_FOLDS, units))
        else:
            split = replace(asked, folds=min(asked.folds, units))
        if split != asked:
            note = f'"{key}" {asked} cannot keep the related rows apart, so {split} stands for it.'
            spec, dataset = spec.model_copy(update={key: str(split)}), replace(dataset, notes=(*dataset.notes, note))
    return spec, dataset


def _default_metric(spec: JobSpec, problem: Problem) -> MetricName:
    schemes = {str(spec.cv), "5-fold" if spec.outer in (None, NONE) else str(spec.outer)}
    splits = [Split.parse(scheme, spec.seed) for scheme in schemes]

    def can_rank() -> bool:
        return all(_can_rank(problem, split) for split in splits)

    if spec.required:
        return problem.task.ranking_metrics[0] if can_rank() else problem.task.squared_metric
    return problem.task.default_metric(problem.y, problem.weights, can_rank)


def _can_rank(problem: Problem, split: Split) -> bool:
    """Whether most folds hold two classes, as the area under the ROC curve is taken fold by fold."""
    if split.folds == LEAVE_ONE_OUT or 2 * split.folds > _units(problem):
        return False
    folds = make_folds(problem, np.arange(len(problem.y)), Split(split.folds, 1, split.seed))
    return bool(np.mean([np.ptp(problem.y[folds.test(fold)]) > 0 for fold in range(folds.total)]) > 0.5)


def _units(problem: Problem) -> int:
    return int(problem.units.max()) + 1


def _fitting(scheme: str, spec: JobSpec, problem: Problem) -> str:
    """A default scheme, cut down to what the table allows."""
    split, most = Split.parse(scheme), _units(problem)
    if METRICS[str(spec.metric)].needs_both_classes and len(np.unique(problem.y * most + problem.units)) == most:
        most //= 3  # each unit is of one class, so a fold needs two, also inside an outer fold
    repetitions = 1 if problem.times is not None else split.repetitions
    return str(Split(max(min(split.folds, most), 2), repetitions))


def _check_family(family: Family, spec: JobSpec, problem: Problem) -> None:
    if spec.task not in family.tasks:
        cause = f'The model "{family.name}" cannot do {spec.task}. Choose another, such as '
        raise InputError(Message(cause, Remedy("model", problem.task.linear_family), "."), "model")
    if family.most_rows and len(problem.y) > family.most_rows:
        raise LimitError(
            f'The model "{family.name}" takes at most {family.most_rows:,} rows, and the table has '
            f"{len(problem.y):,}. Choose another.",
            "model",
        )
    family.validate(encode_settings(family.settings, spec.params), problem.weights)


def _with_scorer(spec: JobSpec, dataset: Dataset) -> JobSpec:
    """It is tried on guesses, so that one which does not suit the job says why before any work."""
    from leanfit.stats.scorers import scorer_named, with_labels

    problem, name = dataset.problem, with_labels(str(spec.metric), dataset.classes)
    if (scorer := scorer_named(name)).serves(problem.task):
        truth = HeldOutTargets(problem.task, problem.y, problem.weights, np.array([0, len(problem.y)]))
        scorer.try_on(truth, np.tile(problem.guess(), (len(problem.y), 1)))
    return spec.model_copy(update={"metric": name})


def _check_metric(spec: JobSpec, problem: Problem) -> None:
    if not METRICS[str(spec.metric)].serves(problem.task):
        usable = [name for name in registry.METRICS if METRICS[name].serves(problem.task)]
        raise InputError(
            f'The metric "{spec.metric}" is not for {problem.task}. Choose from {listing(usable)}.', "metric"
        )
    if not METRICS[str(spec.metric)].is_defined_for(problem.y):
        cause = f'The metric "{spec.metric}" divides by "{spec.target}", which is 0 in some rows. '
        raise InputError(Message(cause, "Use ", Remedy("metric", "mae"), "."), "metric")


def _check_required(rate: str, given: JobSpec, problem: Problem) -> None:
    if not METRICS[rate].serves(problem.task):
        raise InputError(f'"{rate}" is for a target of two classes, and not for {problem.task}.', rate)
    if given.metric and METRICS[given.metric].judges_decisions:
        cause = f'The metric "{given.metric}" wants a threshold of its own, so it cannot be optimised with "{rate}". '
        remedy = Remedy("metric", problem.task.ranking_metrics[0])
        raise InputError(Message(cause, "Leave it out, as it is still reported, or use ", remedy, "."), "metric")


def _check_scheme(key: str, spec: JobSpec, problem: Problem) -> None:
    split, units = Split.parse(getattr(spec, key)), _units(problem)
    named = f'"{key}" {split}'
    noun = "rows" if units == len(problem.y) else "distinct rows" if spec.groups == NONE else "groups"
    if problem.times is not None and (split.folds == LEAVE_ONE_OUT or split.repetitions > 1):
        cause = f'{named} would train on later rows of "{spec.time}".'
        raise InputError(Message(f"{cause} Use K-fold, or ", Remedy("time", NONE), "."), key)
    if split.folds > units:
        raise InputError(f"{named} needs {split.folds} {noun}, and the table has {units}. Use fewer folds.", key)
    if split.folds == LEAVE_ONE_OUT and units > MOST_FOLDS:
        raise LimitError(f"{named} would make {units:,} folds, and the limit is {MOST_FOLDS:,}. Use K-fold.", key)
    if split.repetitions > 1 and split.repetitions * len(problem.y) > MOST_SLOTS:
        raise LimitError(f"{named} would hold out over {MOST_SLOTS:,} rows in all. Use fewer repetitions.", key)
    _check_both_classes(key, spec, problem, np.arange(len(problem.y)))


def _check_both_classes(key: str, spec: JobSpec, problem: Problem, rows: Ints) -> None:
    """With one class in each fold, such a metric gives every model the same score."""
    split, y = Split.parse(getattr(spec, key), spec.seed), problem.y[rows]
    if not (METRICS[str(spec.metric)].needs_both_classes and np.ptp(y)):
        return
    folds = make_folds(problem, rows, split)
    if split.folds == LEAVE_ONE_OUT or not any_fold_mixed(y[folds.test_rows], folds.test_starts):
        raise InputError(
            f'The metric "{spec.metric}" is undefined with "{key}" {split}, as a fold needs unlike outcomes. '
            "Use fewer folds, or another metric.",
            key,
        )


def _check_nesting(spec: JobSpec, problem: Problem, outer: Split | None) -> None:
    """The outer fold that is first in time, or any one otherwise, must leave enough rows for inner folds."""
    rows = TrainingRows()
    if outer:
        searches = make_folds(problem, np.arange(len(problem.y)), outer).total * spec.repeats
        if searches > MOST_SEARCHES:
            raise LimitError(
                f'"outer" and "repeats" make {searches:,} searches, and the limit is {MOST_SEARCHES:,}.', "outer"
            )
        rows = rows.within(outer, 0)
    train = locate(problem, rows)[0]
    make_folds(problem, train, Split.parse(str(spec.cv)))
    if problem.times is None:
        _check_both_classes("cv", spec, problem, train)
