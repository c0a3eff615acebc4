"""The memory that a job will need besides its table, estimated before it starts."""

import os
from dataclasses import dataclass

from leanfit.data.problem import Problem
from leanfit.errors import InputError, LimitError
from leanfit.evaluation.width import is_wide, widest_inputs
from leanfit.search.base import Workload
from leanfit.spec.job import JobSpec
from leanfit.spec.messages import Message, Remedy
from leanfit.spec.schemes import Split

GB = 2**30
LIMIT_VARIABLE, USUAL_LIMIT = "LEANFIT_MEMORY_GB", 4.0
SEARCHES_BYTES = GB // 2
"""What the searches that are under way may hold between them."""
COPIES = 3
"""Of a fit's inputs or of held-out predictions, how many exist at the worst moment."""
SCORE_BYTES, INDIVIDUAL_BYTES = 200, 1500
"""Python's own share of a remembered score, and of a member of a final population."""


@dataclass(frozen=True)
class MemoryPlan:
    searches: int
    """How many fit in SEARCHES_BYTES; at least one."""
    bytes: int


@dataclass(frozen=True)
class _Need:
    bytes: int
    purpose: str
    field: str
    remedy: str


def plan_memory(problem: Problem, spec: JobSpec, workload: Workload, outer: Split | None) -> MemoryPlan:
    """Raises a LimitError, which names the largest need, if the needs together pass the limit."""
    limit, inner = _limit(), Split.parse(str(spec.cv))
    (columns, rows), population = problem.x.shape, workload.population
    size = workload.columns or columns
    all_rows = 8 * rows * problem.task.outputs  # one model's predictions
    tested = workload.proposals * all_rows * (outer.repetitions if outer else 1)
    # Each score is remembered with its mask and its folds' losses, in a table that doubles as it grows.
    scores = population * workload.generations * (SCORE_BYTES + columns // 8 + 16 * _folds(inner, problem))
    search = scores + population * (2 * columns + 24 * size)
    needs = [
        _Need(
            search + 32 * population * columns,  # the first population is drawn as floats
            "one search",
            "search.population",
            'Lower "search.population" or "search.generations", or give "cv" fewer folds',
        ),
        _Need(
            spec.repeats * population * (INDIVIDUAL_BYTES + 2 * columns + 16 * size),
            "the final populations",
            "repeats",
            'Lower "repeats" or "search.population"',
        ),
        _Need(
            COPIES * tested + spec.repeats * all_rows,
            "held-out predictions",
            "outer",
            'Use fewer rows or classes, give "outer" no repetitions, or fix the "size"',
        ),
        _Need(COPIES * all_rows * inner.repetitions, "the inner folds", "cv", 'Give "cv" fewer repetitions'),
    ]
    needs.append(_widest_fit(problem, workload, limit - sum(need.bytes for need in needs)))
    if (total := sum(need.bytes for need in needs)) > limit:
        most = max(needs, key=lambda need: need.bytes)
        excess = (
            f"The job would need about {total / GB:,.1f} GB of memory, mostly for {most.purpose}, and the limit is "
            f"{limit / GB:g} GB. "
        )
        raise LimitError(Message(excess, most.remedy, f". With more memory, raise {LIMIT_VARIABLE}."), most.field)
    return MemoryPlan(max(SEARCHES_BYTES // (search + tested // _folds(outer or inner, problem) + 1), 1), total)


def _folds(split: Split, problem: Problem) -> int:
    return (split.folds or int(problem.units.max()) + 1) * split.repetitions


def _widest_fit(problem: Problem, workload: Workload, room: float) -> _Need:
    """A fit counts only where categories make it far larger than the table."""
    inputs, (columns, rows) = widest_inputs(problem), problem.x.shape
    by_size = COPIES * 8 * rows * inputs * is_wide(int(inputs[-1]), columns, rows)
    remedy, fitting = "Drop the categories with the most levels", int(by_size.searchsorted(room, side="right"))
    if fitting and workload.columns:
        remedy = Message(remedy, ", or use ", Remedy("max_size", fitting))
    return _Need(int(by_size[(workload.columns or columns) - 1]), "the levels of its categories", "max_size", remedy)


def _limit() -> float:
    text = os.environ.get(LIMIT_VARIABLE) or USUAL_LIMIT
    try:
        return float(text) * GB
    except ValueError:
        raise InputError(f'{LIMIT_VARIABLE} must be a number of gigabytes, such as 16, and not "{text}".') from None
