"""A table of trials as `suggest` takes it: which columns are set and which measured, and which rows are done."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from leanfit.arrays import Bools
from leanfit.data import checks
from leanfit.data.dataset import FEWEST_ROWS
from leanfit.data.summary_rows import summary_rows
from leanfit.decisions.entries import Entry, check_percentages
from leanfit.decisions.measured import other_outcomes
from leanfit.decisions.wishes import GOAL_KEYS, LIMIT_KEYS, entries_of
from leanfit.errors import InputError, LimitError, listing
from leanfit.names import expand_names, words
from leanfit.reading.bookkeeping import is_pattern
from leanfit.reading.identifiers import named_as_identifier
from leanfit.reading.missing import NO_CODES
from leanfit.reading.pasted import prediction_columns
from leanfit.spec.goals import SuggestSpec
from leanfit.spec.job import NONE
from leanfit.spec.messages import Message, Remedy
from leanfit.table import BLANK, Column, Table
from leanfit.tasks.censoring import find_status, seems_censored

MOST_COLUMNS = 300
MOST_CLASSES = 20
_NAMING = {
    *("sample", "run", "trial", "experiment", "test", "batch", "lot", "name", "names", "label", "unnamed"),
    *("note", "notes", "remark", "remarks", "comment", "comments"),
}


@dataclass(frozen=True, eq=False)
class Experiments:
    headings: Sequence[str]
    """The table's columns, in its order."""
    entries: list[Entry]
    outcomes: dict[str, Column]
    """Those that the user named. One of classes has `levels`."""
    chief: list[str]
    """Those of them that have more than a requirement; or all, if none has."""
    settings: list[Column]
    insisted: set[str]
    """The settings that the user named."""
    unset: dict[str, Column]
    """Columns that look like outcomes or identifiers, though candidates may show them to be settings."""
    done: Bools
    under_way: Bools
    notes: list[str]


def sort_out(table: Table, spec: SuggestSpec) -> Experiments:
    entries = entries_of(spec, table.by_name)
    numbers = (column for entry in entries if (column := table.by_name[entry.name]).kind == "number")
    check_percentages(entries, {column.name: float(np.nanmedian(column.values)) for column in numbers})
    drop, keep, targets = (expand_names(getattr(spec, key), table.by_name, key) for key in ("drop", "keep", "target"))
    listed = [text if text in table.by_name else text.split("=")[0] for text in spec.mixture if text != NONE]
    insisted = {*keep, *expand_names(listed, table.by_name, "mixture")}
    insisted |= {entry.name for entry in entries if entry.field in LIMIT_KEYS}
    chief = [*(entry.name for entry in entries if entry.field in GOAL_KEYS), *targets]
    required = [entry.name for entry in entries if entry.field == "require" and entry.name not in {*insisted, *chief}]
    if not (named := list(dict.fromkeys(chief + required))):
        ways = ", or if there is no goal with ", Remedy("target"), "."
        raise InputError(Message("Name the outcome with a goal such as ", Remedy("maximize"), *ways), "maximize")
    if clash := [name for name in (*named, *sorted(insisted)) if name in drop]:
        raise InputError(f'"{clash[0]}" is in "drop", so it can have no goal or limit.', "drop")
    if clash := [name for name in named if name in keep]:
        raise InputError(f'"{clash[0]}" is an outcome, so it cannot be in "keep".', "keep")
    own = _without_pasted(table, {*named, *insisted})
    columns, notes = _without_codes([column for column in own if column.name not in drop], named, table, spec)
    real = ~summary_rows(table)
    outcomes = _outcomes([column for column in columns if column.name in named], real)
    done = np.logical_or.reduce([~np.isnan(column.values) for column in outcomes.values()])
    free = [_as_category(column) for column in columns if column.name not in named]
    first = next(place for place, column in enumerate(columns) if column.name in (chief or named))
    settings, unset = _settings(free, insisted, done, real & ~done, {column.name for column in columns[:first]})
    is_set = set(_names(settings))
    last_set = max((place for place, column in enumerate(columns[:first]) if column.name in is_set), default=0)
    if amid := [column.name for column in columns[:last_set] if column.name in required]:
        notes.append(Message(f"Taken as measured: {listing(amid)}. To limit a setting, use ", Remedy("range"), "."))
    if blank := [c.name for c in free if c.kind in ("number", "category") and c.name not in {*is_set, *unset}]:
        notes.append(Message(f"Not set, being mostly blank: {listing(blank)}. To set one, use ", Remedy("keep"), "."))
    if dates := [column.name for column in free if column.kind == "date"]:
        notes.append(f"Not set, being dates or times of day: {listing(dates)}.")
    started = np.logical_or.reduce([~np.isnan(column.values) for column in settings or unset.values()])
    headings = table.numbers or _names(own)
    return Experiments(
        headings, entries, outcomes, chief or named, settings, insisted, unset, done, real & ~done & started, notes
    )


def check_complete(table: Table, trials: Experiments) -> Iterator[str]:
    """Stops at times that were cut short. Only warns where the user has given the column that says so a role."""
    for name, outcome in trials.outcomes.items():
        known = ~np.isnan(outcome.values)
        others = (column.holding(column.values[known]) for column in table.columns if column.name != name)
        if outcome.levels or not (status := find_status(name, outcome.values[known], others)):
            continue
        doubt = f'{seems_censored(name, status)} "suggest" takes every time as complete, so it misjudges such trials.'
        if status.name not in (*trials.insisted, *trials.outcomes):
            way = f' Run a job with "{status.name}" as its event, and use "optimize". If no time was cut short, name'
            roles = " that column in ", Remedy("keep"), " as a setting, or in ", Remedy("target"), " as an outcome."
            raise InputError(Message(doubt, way, *roles), "keep")
        yield doubt


def _names(columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns]


def _without_pasted(table: Table, wanted: Collection[str]) -> list[Column]:
    """The predictions that came with an earlier batch stand last, under their headings or under none."""
    pasted = set(prediction_columns(table)).difference(wanted)
    columns = [column for column in table.columns if column.name not in pasted]
    while not table.numbers and columns[-1].name not in wanted and _is_headless(columns[-1], len(columns)):
        columns.pop()
    return columns


def _is_headless(column: Column, place: int) -> bool:
    """The reader names it by its place, and pandas calls it unnamed. The first trials had no predictions."""
    unnamed = column.name == str(place) or column.name.startswith("Unnamed: ")
    return unnamed and (bool(np.isnan(column.values[0])) or BLANK in column.levels)


def _without_codes(
    columns: list[Column], named: Collection[str], table: Table, spec: SuggestSpec
) -> tuple[list[Column], list[str]]:
    """As a job treats -999 and the like, but a design's highest level is not asked about."""
    notes = [*table.notes, *checks.note_thousands(table)]
    if NO_CODES in spec.missing:
        return columns, notes
    columns, blanked = checks.blank_sure_codes(columns, set())
    coded = checks.missing_codes(columns)
    if coded := {column: code for column, code in coded.items() if column.name in named or (code > 99 and code % 100)}:
        raise InputError(checks.ask_about_codes(coded, table)[0], "missing")
    return columns, notes + blanked


def _as_category(column: Column) -> Column:
    """In a few trials a category's labels hardly repeat, so the reader takes it for an identifier."""
    if column.kind != "id" or not 0 < len(column.levels) <= MOST_CLASSES or is_pattern(column.name, column.levels):
        return column
    if named_as_identifier(column.name) or not _NAMING.isdisjoint(words(column.name)):
        return column
    repeats = len(column.levels) < np.count_nonzero(~np.isnan(column.values))
    numbered = 2 * sum(any(map(str.isdigit, str(level)[-2:])) for level in column.levels) > len(column.levels)
    return replace(column, kind="category") if repeats or not numbered else column


def _outcomes(columns: Sequence[Column], real: Bools) -> dict[str, Column]:
    outcomes = {}
    ticked = [column for column in columns if BLANK in column.levels[:1]]
    measured = [~np.isnan(column.values) for column in columns if column not in ticked]
    for column in columns:
        if column.fault:
            raise InputError(column.fault, "missing")
        if column.kind == "date" or len(column.levels) > MOST_CLASSES:
            raise InputError(f'The outcome "{column.name}" must hold numbers, or up to {MOST_CLASSES} classes.')
        values = np.where(real, column.values, np.nan)
        if column in ticked:  # a blank is a class only beside another outcome that was measured
            values[(values == 0) & ~np.logical_or.reduce(measured)] = np.nan
        if (count := np.count_nonzero(values == values)) < FEWEST_ROWS:
            raise InputError(f'Too few trials: "{column.name}" is known in {count}, and it takes {FEWEST_ROWS}.')
        binary = not column.levels and set(values[values == values].tolist()) == {0, 1}
        outcomes[column.name] = replace(column, values=values, levels=(0, 1) if binary else column.levels)
    return outcomes


def _settings(
    free: Sequence[Column], insisted: Collection[str], done: Bools, open_: Bools, early: Collection[str]
) -> tuple[list[Column], dict[str, Column]]:
    usable = [column for column in free if column.kind in ("number", "category") and _is_mostly_filled(column, done)]
    measured = other_outcomes(usable, open_, early)
    settings, unset = [], {}
    for column in free:
        is_setting = column.name in insisted or (column in usable and column not in measured)
        if is_setting and column.fault:
            raise InputError(column.fault, "missing")
        if is_setting and (column.kind == "date" or np.isnan(column.values).all()):
            raise InputError(
                f'"{column.name}" {"holds dates" if column.kind == "date" else "is empty"}, so it cannot be set.'
            )
        if is_setting:
            settings.append(replace(column, kind="category" if column.levels else "number"))
        elif column.kind not in ("date", "empty") and not column.fault and _is_mostly_filled(column, done):
            unset[column.name] = column
    if len(settings) > MOST_COLUMNS:
        text = f"The table has {len(settings):,} settings, and the most is {MOST_COLUMNS}. Leave some out with "
        raise LimitError(Message(text, Remedy("drop"), "."), "drop")
    return settings, unset


def _is_mostly_filled(column: Column, done: Bools) -> bool:
    return bool(2 * np.count_nonzero(~np.isnan(column.values[done])) > np.count_nonzero(done))


def note_unset(unset: Collection[Column]) -> list[str]:
    notes: list[str] = []
    if measured := [column.name for column in unset if column.kind in ("number", "category")]:
        text = f"Left blank as measured, not set: {listing(measured)}. If one is a setting, name it in "
        notes.append(Message(text, Remedy("keep"), "."))
    if others := [column.name for column in unset if column.kind in ("id", "text")]:
        text = f"Not set, as an identifier or free text: {listing(others)}. If one is a setting, name it in "
        notes.append(Message(text, Remedy("keep"), "."))
    return notes
