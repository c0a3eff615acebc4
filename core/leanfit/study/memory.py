"""The memory that a job will need besides its table, estimated before it starts."""

import os
from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Ints
from leanfit.data.problem import Problem
from leanfit.errors import InputError, LimitError
from leanfit.evaluation.width import is_wide, widest_inputs
from leanfit.models.family import Family
from leanfit.models.settings import encode_settings
from leanfit.search.base import Workload
from leanfit.spec.job import JobSpec
from leanfit.spec.messages import Message, Remedy
from leanfit.spec.schemes import Split

GB = 2**30
LIMIT_VARIABLE, USUAL_LIMIT = "LEANFIT_MEMORY_GB", 4.0
SEARCHES_BYTES = GB // 2
"""What the searches that are under way may hold between them."""
COPIES = 3
"""Of a fit's inputs, its model or held-out predictions, how many exist at the worst moment."""
LEAST_CUT = 8
"""A job is refused rather than held to fewer columns than this, unless its user asks for that."""
SCORE_BYTES, INDIVIDUAL_BYTES = 200, 1500
"""Python's own share of a remembered score, and of a member of a final population."""
POPULATION, GENERATIONS = Remedy("search.population"), Remedy("search.generations")


@dataclass(frozen=True)
class MemoryPlan:
    searches: int
    """How many fit in SEARCHES_BYTES; at least one."""
    bytes: int
    max_size: int | None
    """If the spec has none, and wider models would pass the limit."""


@dataclass(frozen=True)
class _Need:
    bytes: int
    purpose: str
    field: str
    remedy: str


def plan_memory(
    problem: Problem, spec: JobSpec, family: Family, workload: Workload, outer: Split | None, smallest: int
) -> MemoryPlan:
    """Raises a LimitError, which names the largest need, if the needs together pass the limit.

    `smallest` is the number of columns in the smallest allowed subset.
    """
    limit, inner = _limit(), Split.parse(str(spec.cv))
    (columns, rows), population = problem.x.shape, workload.population
    size = workload.columns or columns
    all_rows = 8 * rows * problem.task.outputs  # one model's predictions
    tested = workload.proposals * all_rows * (outer.repetitions if outer else 1)
    # Each score is remembered with its mask and its folds' losses, in a table that doubles as it grows.
    scores = population * workload.generations * (SCORE_BYTES + columns // 8 + 16 * _folds(inner, problem))
    search = scores + population * (2 * columns + 24 * size)
    model = family.model_bytes(encode_settings(family.settings, spec.params), rows, problem.task.outputs)
    needs = [
        _Need(
            search + 32 * population * columns,  # the first population is drawn as floats
            "one search",
            "search.population",
            Message("Lower ", POPULATION, " or ", GENERATIONS, ", or give ", Remedy("cv"), " fewer folds"),
        ),
        _Need(
            spec.repeats * population * (INDIVIDUAL_BYTES + 2 * columns + 16 * size),
            "the final populations",
            "repeats",
            Message("Lower ", Remedy("repeats"), " or ", POPULATION),
        ),
        _Need(
            COPIES * tested + spec.repeats * all_rows,
            "held-out predictions",
            "outer",
            Message("Use fewer rows or classes, give ", Remedy("outer"), " no repetitions, or set ", Remedy("size")),
        ),
        _Need(
            COPIES * all_rows * inner.repetitions,
            "the inner folds",
            "cv",
            Message("Give ", Remedy("cv"), " fewer repetitions"),
        ),
        _Need(
            COPIES * model,
            "the fitted model",
            "params",
            Message('Make it smaller in "params", or change ', Remedy("model")),
        ),
    ]
    fits = _widest_fits(problem)
    fitting = int(fits.searchsorted(limit - sum(need.bytes for need in needs), side="right")) if workload.columns else 0
    cut = max(LEAST_CUT, smallest) <= fitting < size and not (spec.size or spec.max_size)
    remedy = Message("Drop the categories with the most levels")
    if fitting >= smallest:
        remedy = Message(remedy, ", or use ", Remedy("max_size", fitting))
    needs.append(_Need(int(fits[(fitting if cut else size) - 1]), "the levels of its categories", "max_size", remedy))
    if (total := sum(need.bytes for need in needs)) > limit:
        most = max(needs, key=lambda need: need.bytes)
        excess = (
            f"The job would need about {total / GB:,.1f} GB of memory, mostly for {most.purpose}, and the limit is "
            f"{limit / GB:g} GB. "
        )
        raise LimitError(Message(excess, most.remedy, f". With more memory, raise {LIMIT_VARIABLE}."), most.field)
    searches = max(SEARCHES_BYTES // (search + tested // _folds(outer or inner, problem) + 1), 1)
    return MemoryPlan(searches, total, fitting if cut else None)


def _folds(split: Split, problem: Problem) -> int:
    return (split.folds or int(problem.units.max()) + 1) * split.repetitions


def _widest_fits(problem: Problem) -> Ints:
    """(columns,): the bytes for one column, two, and so on. They count only if categories make the table wide."""
    inputs, (columns, rows) = widest_inputs(problem), problem.x.shape
    return COPIES * 8 * rows * inputs if is_wide(int(inputs[-1]), columns, rows) else np.zeros_like(inputs)


def _limit() -> float:
    text = os.environ.get(LIMIT_VARIABLE) or USUAL_LIMIT
    try:
        return float(text) * GB
    except ValueError:
        raise InputError(f'{LIMIT_VARIABLE} must be a number of gigabytes, such as 16, and not "{text}".') from None
