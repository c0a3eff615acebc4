"""Puts the searches for related rows together, and says what they found."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from leanfit.arrays import Ints
from leanfit.data.related.designs import as_planned
from leanfit.data.related.drift import SMALL_STEP, Drift, can_test_forward, find_drift, steps_between
from leanfit.data.related.labels import Label, candidate_labels, fixes_outcome, names_groups, names_subjects
from leanfit.data.related.repeats import near_copies, repeated_settings
from leanfit.data.related.scores import RankedTable, firsts, renumbered
from leanfit.data.roles import Roles, why_unusable
from leanfit.names import fold
from leanfit.spec.job import NONE, JobSpec
from leanfit.spec.messages import Message, Remedy
from leanfit.table import Column
from leanfit.tasks.base import Target

_END_COLUMNS = 60
"""In a wide table, a number is taken for a label or a clock only among this many columns at either end."""


@dataclass(frozen=True, eq=False)
class Grouping:
    groups: Ints
    finding: str
    on: str
    other_on: str
    column: Column | None = None
    """The label, where it is a whole column."""


@dataclass(frozen=True, eq=False)
class Related:
    """What the job's folds must respect beyond the spec."""

    grouping: Grouping | None = None
    drift: Drift | None = None
    left_out: list[str] = field(default_factory=list)
    """The columns that are no inputs on that account."""
    notes: list[str] = field(default_factory=list)


def find_related(
    columns: Sequence[Column], target: Target, spec: JobSpec, roles: Roles, units: Ints | None, times: Ints | None
) -> Related:
    """`columns` have no other role. `units` and `times` are the spec's own, if it names them."""
    inputs = [c for c in columns if c.name not in roles.drop and not c.fault and c.kind in ("number", "category")]
    ends = {*inputs[:_END_COLUMNS], *inputs[-_END_COLUMNS:]}
    inputs = [column for column in _sample(inputs) if not why_unusable(column)]
    if not inputs or (spec.groups is not None and spec.groups != NONE and spec.time is not None):
        return Related()
    scores = RankedTable.of(as_planned(inputs), target)
    free = [
        c for c in columns if c.name not in roles.keep and (c.kind != "number" or c in ends or c.name in roles.drop)
    ]
    if len(inputs) == 1:
        free = [column for column in free if column is not inputs[0]]
    grouping, label = (None, None) if units is not None else _grouping(scores, free)
    if grouping and times is not None and not can_test_forward(times, grouping.groups):
        grouping = None
    if units is None:
        units = grouping.groups if grouping else np.arange(len(target.y))
    drift = find_drift(scores, free, units) if spec.time is None else None
    if drift and grouping and not label and _are_stretches(scores, drift.times, units):
        grouping = None
    elif drift and not can_test_forward(drift.times, units):
        drift = None
    related = Related()
    as_categories = set(map(fold, spec.categorical))
    if grouping and spec.groups is None:
        related = _with_groups(grouping)
    elif label and not label.stem and fixes_outcome(label, scores) and fold(label.column.name) not in as_categories:
        related = Related(left_out=[label.column.name], notes=[_left_out(label.column.name)])
    return _with_drift(related, drift) if drift else related


def _are_stretches(scores: RankedTable, times: Ints, clusters: Ints) -> bool:
    """Drifting rows lie in clusters too, but pass from one to the next in an ordinary step."""
    across, within = steps_between(scores, times, clusters)
    return across < min(SMALL_STEP, 6 * within)


def _sample(inputs: list[Column]) -> list[Column]:
    return inputs[:: 1 + len(inputs) // 400]


def _grouping(scores: RankedTable, columns: Sequence[Column]) -> tuple[Grouping | None, Label | None]:
    """The coarsest grouping that has evidence of its own: a factor of each specimen is no batch for their repeats."""
    found, named = _repeats(scores), None
    for label in candidate_labels(columns, scores):
        rows = np.arange(len(label.groups))
        if found:
            leaders = firsts(found.groups)
            # Clusters found without a label are rough, and may join two of its groups.
            agree = np.count_nonzero(label.groups == label.groups[leaders][found.groups]) - len(leaders)
            holds_them = agree > (0.8 if named else 0.4) * (len(rows) - len(leaders))
            if holds_them and len(leaders) >= (1.5 if named else 3) * label.count:
                rows = np.sort(leaders)
            elif named or not (holds_them or names_subjects(label) or 0.5 < label.count / len(leaders) < 3):
                continue
        if (names_subjects(label) and not named) or names_groups(label, scores, rows):
            found, named = _by_label(label), label
    return found, named


def _repeats(scores: RankedTable) -> Grouping | None:
    if (groups := near_copies(scores)) is not None:
        finding = f"The rows form {groups.max() + 1:,} sets of near-copies, like repeated measurements of a specimen"
        return Grouping(groups, finding, "new specimens", "repeats of a specimen in the table")
    if (groups := repeated_settings(scores)) is not None:
        finding = f"The rows repeat {groups.max() + 1:,} settings, and the repeats have like outcomes"
        return Grouping(groups, finding, "new settings", "repeats of a setting in the table")
    return None


def _by_label(label: Label) -> Grouping:
    name, groups = label.column.name, renumbered(label.groups)
    if label.stem:
        finding = f'Rows whose "{name}" has the same stem, such as "{label.stem}", are alike'
        return Grouping(groups, finding, f'rows with a new stem of "{name}"', f'more rows of a known stem of "{name}"')
    why = "names subjects that have several rows" if names_subjects(label) else "marks rows that are alike"
    finding = f'"{name}" {why}, and is used as groups, not as a feature'
    return Grouping(groups, finding, f'rows from a new "{name}"', f'more rows of a known "{name}"', label.column)


def _with_groups(grouping: Grouping) -> Related:
    note = Message(
        f"{grouping.finding}, so each set stays on one side of every split and the estimate is for {grouping.on}; use ",
        Remedy("groups", NONE),
        " to turn that off.",
    )
    return Related(grouping, None, [grouping.column.name] if grouping.column else [], [note])


def _left_out(name: str) -> str:
    return Message(
        f'Left out "{name}": several rows share each of its values, and the target is the same within each. With '
        "groups none, its rows are split apart, which flatters the estimate. Name it in ",
        Remedy("categorical"),
        " to use it as a feature.",
    )


def _with_drift(related: Related, drift: Drift) -> Related:
    along = f'"{drift.column.name}", which is used as time' if drift.column else "the order of the rows"
    note = Message(
        f"The outcome drifts along {along}, so models are tested only on rows that follow their training rows "
        "and the estimate is for later rows; use ",
        Remedy("time", NONE),
        " to turn that off.",
    )
    left_out = [*related.left_out, *([drift.column.name] if drift.column else [])]
    return replace(related, drift=drift, left_out=left_out, notes=[*related.notes, note])
