"""What the spec says of each column, and which columns a job can use."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from leanfit.arrays import Ints
from leanfit.errors import InputError, listing
from leanfit.names import expand_names
from leanfit.spec.job import NONE, JobSpec
from leanfit.spec.messages import Message, Remedy
from leanfit.table import Column, Table

_REASONS = {
    "empty": "empty",
    "date": "dates or times",
    "text": "free text",
    "id": "an identifier or row number",
}


@dataclass(frozen=True)
class Roles:
    """The spec's column names, as the table spells them. `special` maps target, event, groups, time and weights."""

    special: dict[str, Column]
    drop: frozenset[str]
    keep: frozenset[str]
    together: tuple[list[str], ...]
    costs: dict[str, float]


def resolve_roles(table: Table, spec: JobSpec) -> Roles:
    named = {key: getattr(spec, key) for key in ("target", "event", "groups", "time", "weights")}
    special: dict[str, Column] = {}
    role_of: dict[str, str] = {}
    for key, name in named.items():
        if name is None or (name == NONE and key not in ("target", "event")):
            continue
        column = special[key] = table.column(name, key)
        if column.fault:
            raise InputError(column.fault, key)
        if column.kind == "empty":
            raise InputError(f'The {key} column "{column.name}" has no values.', key)
        # The day of a batch is both its group and its time.
        if (other := role_of.setdefault(column.name, key)) != key and (other, key) != ("groups", "time"):
            raise InputError(f'"{column.name}" cannot be both the {other} and the {key}.', key)

    def expand(entries: Sequence[str], field: str, barred: Collection[str]) -> list[str]:
        """A range may pass over a column that has another role; naming one is a mistake."""
        names = expand_names(entries, table.by_name, field)
        clashes = [name for name in names if role_of.get(name) in barred]
        if clashes and not any(".." in entry for entry in entries):
            raise InputError(
                f'"{clashes[0]}" is the {role_of[clashes[0]]} column, so it cannot be in "{field}".', field
            )
        return [name for name in names if name not in clashes]

    never_features = ("target", "event", "groups", "weights")
    drop = frozenset(expand(spec.drop, "drop", ("target",)))
    keep = frozenset(expand(spec.keep, "keep", never_features))
    together = tuple(expand(entries, "together", never_features) for entries in spec.together)
    if both := drop & keep:
        raise InputError(f'{listing(sorted(both))} cannot be in both "keep" and "drop".', "keep")
    # A cost given by name overrides one given by a range, and a short range a long one.
    entries = sorted(spec.costs.items(), key=lambda entry: -len(expand([entry[0]], "costs", ())))
    costs = {name: cost for entry, cost in entries for name in expand([entry], "costs", ())}
    return Roles(special, drop, keep, together, costs)


def why_unusable(column: Column) -> str | None:
    """What a job leaves this column out for being, if it does."""
    if column.kind in _REASONS:
        return _REASONS[column.kind]
    return _why_useless(column)


def _why_useless(column: Column) -> str | None:
    low = np.fmin.reduce(column.values)
    if low != low:
        return "empty"
    if low != np.fmax.reduce(column.values):
        return None
    return "constant wherever it is filled in" if np.isnan(column.values).any() else "constant"


def choose_features(columns: Iterable[Column], roles: Roles) -> tuple[list[Column], list[str]]:
    """The usable ones of the columns that have no other role, and notes on the rest."""
    usable = []
    left_out: dict[str, list[str]] = defaultdict(list)
    for column in columns:
        if column.name in roles.drop:
            continue
        if column.fault and (column.kind != "date" or column.name in roles.keep):
            raise InputError(column.fault, "missing")
        if column.name in roles.keep:
            usable.append(_insisted_on(column))
        elif reason := why_unusable(column):
            left_out[reason].append(column.name)
        else:
            usable.append(column)
    if not usable:
        why = "; ".join(f"{listing(names, 5)}: {reason}" for reason, names in left_out.items())
        anyway = Message(
            f" ({why}). To use one anyway, name it in ", Remedy("keep"), " or ", Remedy("categorical"), "."
        )
        advice = anyway if why else ". Add some, or drop fewer."
        raise InputError(Message("No usable column is left to predict the target from", advice))
    return usable, [f"Left out as {reason}: {listing(names)}." for reason, names in left_out.items()]


def _insisted_on(column: Column) -> Column:
    if reason := _why_useless(column):
        raise InputError(f'"{column.name}" is {reason}, so it cannot be in "keep".', "keep")
    return column if column.kind == "date" else replace(column, kind="category" if column.levels else "number")


def link_sets(count: int, sets: Iterable[Sequence[int]]) -> Ints:
    """A code for each of `count` items, from 0 in order of first appearance; sets that overlap share one."""
    parent = list(range(count))

    def root(item: int) -> int:
        while parent[item] != item:
            parent[item] = parent[parent[item]]
            item = parent[item]
        return item

    for members in sets:
        for member in members[1:]:
            first, second = sorted((root(members[0]), root(member)))
            parent[second] = first
    return np.unique([root(item) for item in range(count)], return_inverse=True)[1]
