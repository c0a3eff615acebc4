"""From a table and a spec to a plan, for one target or several."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leanfit.data.dataset import build_dataset
from leanfit.data.problem import Dataset
from leanfit.errors import InputError, LimitError
from leanfit.models.family import Family
from leanfit.names import expand_names, target_names
from leanfit.spec.job import NONE, JobSpec
from leanfit.spec.schemes import Split
from leanfit.spec.targets import MOST_TARGETS, TargetList
from leanfit.study.joint.keys import about, keys_by_target, spec_for, with_keys_that_suit
from leanfit.study.joint.structure import SharedRows, own_blocks
from leanfit.study.own_model import with_named_columns
from leanfit.study.plan import Plan, plan_dataset, plan_job
from leanfit.table import Table


@dataclass(frozen=True, eq=False)
class JointPlan:
    spec: JobSpec
    """As it was given, with the targets as the table spells them."""
    plans: list[Plan]
    scopes: list[list[int]]
    """For each plan, a number for its search on all rows and for each outer fold. Equal numbers share their rows."""
    columns: list[str]
    """Those that any target can use, in the table's order."""
    rows: int

    @property
    def table_hash(self) -> str:
        return self.plans[0].table_hash


AnyPlan = Plan | JointPlan
ALL_ROWS = -1


def digest_of(plan: AnyPlan) -> str:
    """Of all that its answers depend on."""
    digests = [each.problem.digest for each in plan.plans] if isinstance(plan, JointPlan) else [plan.problem.digest]
    return digests[0] if len(digests) == 1 else hashlib.sha256(" ".join(digests).encode()).hexdigest()


def plan_targets(table: Table, spec: JobSpec, family: Family | None = None) -> AnyPlan:
    """`plan_job`, for a spec that may have several targets."""
    names = [table.column(name, "target").name for name in target_names(spec.target, table.by_name)]
    if len(names) > MOST_TARGETS:
        raise LimitError(f"There are {len(names):,} targets, and a job takes at most {MOST_TARGETS}.", "target")
    spec = with_named_columns(table, spec, family, names)
    own = keys_by_target(spec, names)
    if len(names) == 1:
        return plan_job(table, spec_for(spec, names[0], own[names[0]]), family)
    outcomes = {name: [name, *_event_of(table, keys)] for name, keys in own.items()}
    every = list(dict.fromkeys([*(event for _, *events in outcomes.values() for event in events), *names]))
    foreign = {name: [column for column in every if column not in outcomes[name]] for name in names}
    spec = spec.model_copy(update={"target": TargetList(names)})
    spelt_out = _without_ranges(table, spec, every)
    tables = {name: _without(table, foreign[name]) for name in names}

    built: list[Dataset] = []

    def build(each: JobSpec) -> Dataset:
        built.append(_with_cells_of(built, build_dataset(tables[each.target], table.settle(each))))
        return built[-1]

    def checked(each: JobSpec) -> Dataset:
        plan_dataset(dataset := build(each), family)
        return dataset

    alone = with_keys_that_suit(spelt_out, own, checked)
    shared = SharedRows.of(table, [dataset for _, dataset, _ in alone.values()])
    found, plans = [dataset.related for _, dataset, _ in alone.values()], []
    labels = sorted({column for related in found for column in related.left_out})
    for name, (suited, dataset, notes) in alone.items():
        try:
            if labels:  # a column that marks related rows for one target is an input for none
                keys = {"groups": spec.groups or NONE, "time": spec.time or NONE, "drop": (*suited.drop, *labels)}
                dataset = build(suited.model_copy(update=keys))
                dataset = replace(dataset, spec=dataset.spec.model_copy(update={"drop": suited.drop}))
            dataset = _in_whole_table(shared.imposed_on(dataset, found), table, every, foreign[name], notes)
            plans.append(plan_dataset(dataset, family))
        except InputError as error:
            raise about(name, error, error.field) from None
    plans, scopes = _on_shared_folds(plans, shared)
    usable = {column.name for plan in plans for column in plan.dataset.columns}
    return JointPlan(spec, plans, scopes, [name for name in table.by_name if name in usable], len(shared.numbers))


def _event_of(table: Table, keys: Mapping[str, Any]) -> list[str]:
    return [table.column(str(keys["event"]), "per_target").name] if "event" in keys else []


def _without_ranges(table: Table, spec: JobSpec, outcomes: Collection[str]) -> JobSpec:
    """Each target's table lacks the other outcomes, at which a range may end. A range may also pass over them."""

    def inputs(entries: Sequence[str], key: str) -> tuple[str, ...]:
        names = expand_names(entries, table.by_name, key)
        named = [name for name in names if name in outcomes]
        if named and key != "costs" and not any(".." in entry for entry in entries):
            raise InputError(f'"{named[0]}" is an outcome, so it cannot be in "{key}".', key)
        return tuple(name for name in names if name not in outcomes)

    for key in ("groups", "time", "weights"):
        if (name := getattr(spec, key)) not in (None, NONE) and table.column(name, key).name in outcomes:
            raise InputError(f'"{name}" cannot be both an outcome and the {key}.', key)
    costs = sorted(((inputs([entry], "costs"), cost) for entry, cost in spec.costs.items()), key=lambda p: -len(p[0]))
    keys = {
        "drop": inputs(spec.drop, "drop"),
        "keep": inputs(spec.keep, "keep"),
        "together": tuple(inputs(entries, "together") for entries in spec.together),
        "costs": {name: cost for names, cost in costs for name in names},
    }
    return spec.model_copy(update=keys)


def _without(table: Table, outcomes: Collection[str]) -> Table:
    """Dropping the other outcomes would not do: a dropped column may still be taken for groups or for a time."""
    return replace(table, columns=tuple(c for c in table.columns if c.name not in outcomes))


def _with_cells_of(others: Sequence[Dataset], dataset: Dataset) -> Dataset:
    """Targets with the same rows and columns hold one copy of the cells."""
    names = [column.name for column in dataset.columns]
    for other in others:
        if np.array_equal(other.rows, dataset.rows) and names == [column.name for column in other.columns]:
            return replace(dataset, problem=replace(dataset.problem, x=other.problem.x), columns=other.columns)
    return dataset


def _in_whole_table(
    dataset: Dataset, table: Table, outcomes: list[str], others: list[str], notes: list[str]
) -> Dataset:
    """Its spec drops the `others` among the job's `outcomes`, so that it can be run by itself."""
    last = next((name for name in reversed(table.numbers) if name not in outcomes), None)
    return replace(
        dataset,
        spec=dataset.spec.model_copy(update={"drop": (*dataset.spec.drop, *others)}),
        table_hash=table.digest,
        last_number=last,
        notes=(*dataset.notes, *notes),
    )


def _on_shared_folds(plans: list[Plan], shared: SharedRows) -> tuple[list[Plan], list[list[int]]]:
    """The target that allows the fewest folds sets their number."""
    if not (splits := [plan.outer for plan in plans if plan.outer]):
        return plans, [[ALL_ROWS] for _ in plans]
    outer = min(splits, key=lambda split: (split.folds or np.inf, split.repetitions))
    blocks, joined, scopes = shared.blocks([plan.dataset for plan in plans], outer), [], []
    for plan in plans:
        rows, inner = shared.numbers.searchsorted(plan.dataset.rows), Split.parse(str(plan.spec.cv))
        try:
            own, folds = own_blocks(plan.problem, blocks[:, rows], inner)
        except InputError as error:
            raise about(plan.spec.target, error, error.field) from None
        dataset = replace(plan.dataset, problem=replace(plan.problem, shared_split=outer, shared_blocks=own))
        spec = plan.spec if plan.spec.outer == NONE else plan.spec.model_copy(update={"outer": str(outer)})
        joined.append(replace(plan, dataset=dataset, spec=spec, outer=outer))
        scopes.append([ALL_ROWS, *folds])
    return joined, scopes
