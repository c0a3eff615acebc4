"""From a table and a spec to a job's data."""

from collections.abc import Iterable
from itertools import compress
from typing import Any

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data import checks
from leanfit.data.leaks import find_suspects
from leanfit.data.problem import Dataset, Problem
from leanfit.data.related.finding import Related, find_related
from leanfit.data.roles import Roles, choose_features, link_sets, resolve_roles
from leanfit.data.spectra import as_asked, find_spectra
from leanfit.data.summary_rows import summary_rows
from leanfit.data.units import group_codes, make_units
from leanfit.errors import InputError, listing
from leanfit.reading import read_table
from leanfit.reading.identifiers import serial_numbers
from leanfit.reading.missing import NO_CODES
from leanfit.reading.pasted import prediction_columns
from leanfit.spec.job import NONE, JobSpec
from leanfit.spec.messages import Message
from leanfit.table import Column, Table
from leanfit.tasks.base import Target
from leanfit.tasks.target import as_numbers, make_target

FEWEST_ROWS = 5


def read_for_job(source: Any, spec: JobSpec, name: str | None = None) -> Table:
    """The table as the spec says to read it."""
    return read_table(source, spec.reading, name=name, target=spec.target)


def build_dataset(table: Table, spec: JobSpec) -> Dataset:
    """Settle each column's role, or raise an InputError that says why the job cannot run on this table."""
    roles = resolve_roles(table, spec)
    used, row_notes = _usable_rows(table, roles)
    columns = table.by_name if used.all() else {c.name: c.holding(c.values[used]) for c in table.columns}
    special, rows = {key: columns[column.name] for key, column in roles.special.items()}, table.rows[used]
    target = make_target(roles.special["target"], special["target"].values, spec, special.get("event"), rows)
    _refuse_codes([Column(target.name, "number", target.task.sort_key(target.y))], table, spec)
    taken = {column.name for column in special.values()} - roles.keep
    if pasted := [name for name in prediction_columns(table) if name not in {*taken, *roles.keep, *roles.drop}]:
        row_notes.append(f"Left out, as the predictions beside pasted trials: {listing(pasted)}.")
    free = [column for name, column in columns.items() if name not in taken and name not in pasted]
    if NO_CODES not in spec.missing:
        free, code_notes = checks.blank_sure_codes(free, roles.drop)
        row_notes += code_notes
    row_notes += target.task.check_columns(target, [c for c in free if c.name not in roles.keep], roles.drop, spec)
    groups, group_notes = group_codes(special["groups"]) if "groups" in special else (None, [])
    times = time_ranks(special["time"]) if "time" in special else None
    related = find_related(free, target, spec, roles, groups, times)
    features, feature_notes = choose_features((c for c in free if c.name not in related.left_out), roles)

    x = np.stack([column.values for column in features])
    _refuse_codes(compress(features, checks.may_hold_codes(x)), table, spec, len(features))
    units, unit_notes = make_units(x, target.y, related.grouping.groups if related.grouping else groups)
    log = spec.transform == "log"
    categorical = np.array([bool(column.levels) for column in features])
    spectra = find_spectra(x, categorical)
    problem = Problem(
        x=x,
        categorical=categorical,
        y=target.y,
        task=target.task,
        weights=_weights(special.get("weights"), len(target.y)),
        units=units,
        times=related.drift.times if related.drift else times,
        log=log,
        spectra=as_asked(spectra, categorical) if spec.spectral_steps else spectra,
        spectral_steps=spec.spectral_steps,
    )
    notes = [*table.notes, *checks.note_thousands(table), *row_notes, *related.notes, *feature_notes]
    notes += [*group_notes, *unit_notes, *_note_unpriced(features, roles)]
    notes += checks.note_imputed(x, features)
    notes += [*target.notes, *target.task.notes(target, rows, log)]
    keep, together = _keep_and_together(features, roles)
    return Dataset(
        problem=problem,
        spec=_filled_spec(spec, target, special, related),
        columns=tuple(column.holding(values) for column, values in zip(features, x, strict=True)),
        classes=target.classes,
        rows=rows,
        keep=keep,
        together=together,
        costs=np.array([roles.costs.get(column.name, 1.0) for column in features]),
        table_hash=table.digest,
        notes=tuple(notes),
        suspects=find_suspects(x, features, target),
        last_number=_last_number(table, roles.special["target"]),
        width=len(table.numbers) or None,
        related=related,
        event=target.event,
    )


def _last_number(table: Table, target: Column) -> str | None:
    """Only its width shows that a new table lacks a column. It may lack one where the target is the last."""
    if not table.numbers:
        return None
    filled = [name for name in table.numbers if name in table.by_name]
    return table.numbers[-2 if filled[:-1] and filled[-1] == target.name else -1]


def _usable_rows(table: Table, roles: Roles) -> tuple[Bools, list[str]]:
    target = roles.special["target"]
    lacking = {f'the target "{target.name}" is missing': np.isnan(target.values)}
    if (summaries := summary_rows(table)).any():
        lacking[f"the cells only sum up other rows, as in row {table.rows[summaries][0]}"] = summaries
    if event := roles.special.get("event"):
        lacking[f'the event "{event.name}" is missing'] = np.isnan(event.values)
    if time := roles.special.get("time"):
        lacking[f'the time "{time.name}" is missing'] = np.isnan(time.values)
    if weights := roles.special.get("weights"):
        lacking[f'the weight "{weights.name}" is zero'] = _checked_weights(weights, table.rows, target) == 0
    used = np.ones(len(table.rows), np.bool_)
    notes = []
    for reason, rows in lacking.items():
        if count := int(np.count_nonzero(used & rows)):
            notes.append(f"Dropped {count:,} row{'s' * (count > 1)} where {reason}.")
        used &= ~rows
    if (count := int(used.sum())) < FEWEST_ROWS:
        have = "only 1 sample" if count == 1 else f"{count} samples"
        raise InputError(" ".join([f"Too few rows: the table has {have}, and a job needs {FEWEST_ROWS}.", *notes]))
    return used, notes


def _checked_weights(column: Column, rows: Ints, target: Column) -> Floats:
    weights = as_numbers(column)
    if weights is None or column.kind == "date":
        raise InputError(f'The weights "{column.name}" must be numbers.', "weights")
    if (wrong := ~(weights >= 0) & ~np.isnan(target.values)).any():
        first = np.argmax(wrong)
        what = "missing" if np.isnan(weights[first]) else f"negative ({weights[first]:g})"
        raise InputError(f'The weight "{column.name}" is {what} in row {rows[first]}. Give 0 or more.', "weights")
    return weights


def _weights(column: Column | None, count: int) -> Floats:
    weights = None if column is None else as_numbers(column)
    if weights is None:
        return np.ones(count)
    scaled: Floats = weights / weights.max()
    return scaled / float(scaled.mean())


def time_ranks(column: Column) -> Ints:
    if (moments := as_numbers(column)) is None and (moments := serial_numbers(column)) is None:
        raise InputError(
            f'The time "{column.name}" holds words such as "{column.levels[-1]}", whose order is unknown. '
            "Give numbers, or dates such as 2024-01-31.",
            "time",
        )
    distinct, ranks = np.unique(moments, return_inverse=True)
    if len(distinct) < 3:
        raise InputError(f'The time "{column.name}" needs at least 3 different values to split on.', "time")
    return ranks


def _refuse_codes(columns: Iterable[Column], table: Table, spec: JobSpec, among: int = 1) -> None:
    """`among` a hundred columns or more, one may repeat a small value such as 99 by chance."""
    coded = {} if NO_CODES in spec.missing else checks.missing_codes(columns)
    if 100 * len(coded) > among or any(code >= 999 for code in coded.values()):
        first, *others = checks.ask_about_codes(coded, table)
        raise InputError(Message(first, *(Message(" ", question) for question in others)), "missing")


def _note_unpriced(features: list[Column], roles: Roles) -> list[str]:
    unpriced = [column.name for column in features if column.name not in roles.costs]
    return [f"No cost is given for {listing(unpriced, 5)}, so each costs 1."] if roles.costs and unpriced else []


def _keep_and_together(features: list[Column], roles: Roles) -> tuple[Bools, Ints]:
    places = {column.name: place for place, column in enumerate(features)}
    sets = ([places[name] for name in names if name in places] for names in roles.together)
    together = link_sets(len(features), sets)
    return np.isin(together, together[[places[name] for name in roles.keep]]), together


def _filled_spec(spec: JobSpec, target: Target, special: dict[str, Column], related: Related) -> JobSpec:
    """Groups or a time that no column names stay open, so that the same job finds them again."""
    names = {"groups": NONE, "time": NONE, "weights": None} | {key: column.name for key, column in special.items()}
    for key, found in (("groups", related.grouping), ("time", related.drift)):
        if found:
            names[key] = found.column.name if found.column else None
    names["positive"] = None if (positive := target.task.positive_label(target.classes)) is None else str(positive)
    return spec.model_copy(update={**names, "task": target.task.name, **target.task.settled(target)})
