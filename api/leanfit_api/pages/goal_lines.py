"""What a form for goals is about: a job's model, or a table of trials. Each gives the form's rows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from leanfit.data.factors import Factor, describe_factor
from leanfit.decisions.axes import spelt
from leanfit.decisions.experiments import MOST_CLASSES, MOST_COLUMNS, sort_out
from leanfit.decisions.saved import SavedOutcome
from leanfit.errors import InputError, LimitError
from leanfit.names import expand_names
from leanfit.prediction.joint import needed_columns
from leanfit.reading.labels import text_of
from leanfit.spec.goals import SuggestSpec
from leanfit.spec.job import parse_spec
from leanfit.spec.reading import ReadOptions
from leanfit.table import Column, Table
from leanfit_api.advising import table_of
from leanfit_api.pages.goal_form import Line
from leanfit_api.service import Service
from leanfit_service.store.corrections import as_corrected
from leanfit_service.store.records import Job, StoredDataset

MOST_LEVELS = 200
MOST_LINES = MOST_COLUMNS + 50


@dataclass(frozen=True)
class Subject:
    """With a `dataset`, the form is for the next trials."""

    job: Job | None
    dataset: StoredDataset | None
    outcomes: list[Line]
    settings: list[Line]
    reading: ReadOptions = field(default_factory=ReadOptions)
    addable: list[str] = field(default_factory=list)
    """The columns that could be outcomes too."""
    unlisted: list[str] = field(default_factory=list)
    """Those of a wide table that its job did not choose. They are not set."""

    @property
    def path(self) -> str:
        if self.job:
            return f"/jobs/{self.job.id}/{'suggest' if self.dataset else 'optimize'}"
        return f"/datasets/{self.dataset and self.dataset.id}/suggest"


def of_model(service: Service, job: Job) -> Subject:
    model = service.model(job.id)
    cards, needed = [each.metadata for each in model.targets.values()], needed_columns(model)
    factors = {factor.name: factor for card in cards if card.trials for factor in card.trials.factors}
    factors |= {factor.name: factor for each in model.targets.values() for factor in SavedOutcome(each, None).factors}
    usable = [factor for factor in factors.values() if factor.kind == "number" or factor.levels]
    outcomes = [Line(name, tuple(map(text_of, each.metadata.classes))) for name, each in model.targets.items()]
    return Subject(job, None, outcomes, [replace(_line(each), idle=each.name not in needed) for each in usable])


def of_table(service: Service, dataset: StoredDataset, job: Job | None, named: Sequence[str] | None) -> Subject:
    """`named` are the outcomes; by default the job's targets."""
    reading = parse_spec(job.spec).reading if job else as_corrected(service.database, [dataset])[0].options
    table, dropped, unlisted = table_of(service, dataset, reading), set[str](), list[str]()
    if job:
        model, spec = service.model(job.id), parse_spec(job.spec)
        named = list(model.targets) if named is None else named
        dropped = {*expand_names(spec.drop, table.by_name, "drop"), *map(str, (spec.event, spec.weights, spec.groups))}
        if len(table.columns) > MOST_LINES:
            kept = {*model.targets, *needed_columns(model)}
            unlisted = [name for name in table.by_name if name not in kept]
    hidden = set(unlisted)
    if len(table.columns) - len(hidden) > MOST_LINES:
        way = "Run a job on it, and plan the next trials from there, in the columns that it chose."
        raise LimitError(f"The table has {len(table.columns):,} columns, too many to plan trials in. {way}", "dataset")
    shown = [column for column in table.columns if column.name not in hidden and _is_settable(column)]
    lines = {column.name: _line(describe_factor(column)) for column in shown}
    outcomes = [lines.pop(name) for name in dict.fromkeys(named or ()) if name in lines]
    free = _guessed_settings(table, reading, [line.name for line in outcomes], unlisted) - dropped
    settings = [
        replace(line, usual="free" if name in free else "out", copied=table.by_name[name].kind in ("id", "text"))
        for name, line in lines.items()
    ]
    addable = [line.name for line in settings if len(line.levels) <= MOST_CLASSES]
    return Subject(job, dataset, outcomes, settings if outcomes else [], reading, addable, unlisted)


def _is_settable(column: Column) -> bool:
    return column.kind != "date" and not np.isnan(column.values).all()


def _guessed_settings(table: Table, reading: ReadOptions, outcomes: list[str], unlisted: list[str]) -> set[str]:
    """Where `suggest` would refuse the table, it says so when it is asked."""
    with suppress(InputError):
        spec = SuggestSpec(target=tuple(outcomes), drop=tuple(unlisted), **reading.model_dump())
        return {column.name for column in sort_out(table, spec).settings}
    return {column.name for column in table.columns if column.kind in ("number", "category")}


def _line(factor: Factor) -> Line:
    if factor.levels:
        return Line(factor.name, tuple(text_of(factor.levels[int(code)]) for code in factor.tried[:MOST_LEVELS]))
    ends = (spelt(factor, end) for end in (factor.low, factor.high))
    low, high = (f"{end:.6g}" if isinstance(end, float) else str(end) for end in ends)
    return Line(factor.name, (), low, high)
