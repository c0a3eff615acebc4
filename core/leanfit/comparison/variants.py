"""The jobs of a comparison: one for each combination of the varied keys, all on the same outer folds."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import JsonValue

from leanfit.comparison.result import label, spelt
from leanfit.data.folds import make_folds
from leanfit.errors import InputError, LimitError, listing, unknown
from leanfit.models.family import Family
from leanfit.spec.job import NONE, JobSpec, parse_spec
from leanfit.spec.messages import Message, Remedy, message_of
from leanfit.spec.reading import ReadOptions
from leanfit.study.joint.plan import plan_targets
from leanfit.study.plan import Plan
from leanfit.table import Table

MOST_VARIANTS = 200
SMALL_TABLE = 5000
SHARED = (
    "target",
    "task",
    "event",
    "horizon",
    "positive",
    "outer",
    "seed",
    "groups",
    "time",
    "weights",
    *ReadOptions.model_fields,
)
"""The keys that decide the rows, the folds or what counts as right."""
NESTED = ("search", "params", "costs")


@dataclass(frozen=True, eq=False)
class Variant:
    values: dict[str, JsonValue]
    spec: JobSpec
    family: Family | None

    def plan(self, table: Table) -> Plan:
        """Made anew each time, as every plan holds a copy of the table."""
        try:
            plan = plan_targets(table, self.spec, self.family)
        except InputError as error:
            raise _within(self.values, error) from None
        if not isinstance(plan, Plan):
            raise InputError("A comparison is of one target. Compare the jobs for each target in turn.", "target")
        return plan


def variants_of(
    table: Table, spec: JobSpec, vary: Mapping[str, Sequence[JsonValue]], family: Family | None = None
) -> list[Variant]:
    """The last key varies fastest. Raises an InputError unless every job can run, and all can be paired."""
    _check(vary)
    combinations = [dict(zip(vary, values, strict=True)) for values in itertools.product(*vary.values())]
    variants = [Variant(each, _spec_with(spec, each), None if "model" in vary else family) for each in combinations]
    outer = _default_outer(variants[0].plan(table))
    variants = [replace(variant, spec=variant.spec.filled(outer=outer)) for variant in variants]
    tested = _tested(variants[0].plan(table))
    for variant in variants[1:]:
        if _tested(variant.plan(table)) != tested:
            cause = (
                f"With {label(variant.values)}, the rows fall into other outer folds than with "
                f"{label(variants[0].values)}, so they cannot be paired. Vary other keys, or set "
            )
            raise InputError(Message(cause, Remedy("groups"), " and ", Remedy("time"), "."), "vary")
    return variants


def _default_outer(first: Plan) -> str | None:
    """The first job's, unless the table is small: five folds then leave the test too few degrees of freedom."""
    few_folds = first.outer and 0 < first.outer.folds * first.outer.repetitions < 10
    small = len(first.problem.y) <= SMALL_TABLE and first.problem.units.max() + 1 >= 20
    return "10-fold" if few_folds and small else first.spec.outer


def _check(vary: Mapping[str, Sequence[JsonValue]]) -> None:
    for key, values in vary.items():
        name, dot, _ = key.partition(".")
        if name not in JobSpec.model_fields:
            raise unknown("spec key", name, JobSpec.model_fields, "vary")
        if name in SHARED:
            chance = Message("Use ", Remedy("repeats"), " to see the effect of chance.")
            cause = f'"{name}" cannot be varied: all jobs need the same rows and folds. '
            raise InputError(Message(cause, chance if name == "seed" else "Run a comparison for each."), "vary")
        if dot and name not in NESTED:
            raise InputError(f'"{key}" is no key: only {listing(NESTED)} have keys of their own.', "vary")
        if not values or len(set(map(spelt, values))) < len(values):
            raise InputError(f'List the values of "{key}" to compare, each once.', "vary")
    count = math.prod(map(len, vary.values()))
    if count < 2:
        raise InputError("There is nothing to compare. Vary a key over two or more values.", "vary")
    if count > MOST_VARIANTS:
        raise LimitError(f"That makes {count:,} jobs, and the limit is {MOST_VARIANTS}. Vary fewer values.", "vary")


def _spec_with(spec: JobSpec, values: Mapping[str, JsonValue]) -> JobSpec:
    """None stands for the default. A mapping is merged into the one that the spec has."""
    keys: dict[str, Any] = spec.model_dump(exclude_unset=True)
    for key, value in values.items():
        name, dot, inner = key.partition(".")
        given = {inner: value} if dot else value
        keys[name] = (
            _without_none({**keys.get(name, {}), **given}) if name in NESTED and isinstance(given, dict) else given
        )
    try:
        return parse_spec(_without_none(keys))
    except InputError as error:
        raise _within(values, error) from None


def _without_none(keys: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}


def _within(values: Mapping[str, JsonValue], error: InputError) -> InputError:
    return type(error)(Message(f"With {label(values)}: ", message_of(error)), error.field)


def _tested(plan: Plan) -> bytes:
    """The source's rows that each outer fold tests. Dropping a column can make rows copies, and so change them."""
    if not plan.outer or plan.spec.outer == NONE:
        return b""
    folds = make_folds(plan.problem, np.arange(len(plan.problem.y)), plan.outer)
    return plan.dataset.rows[folds.test_rows].tobytes() + folds.test_starts.tobytes()
