"""A table of trials that could be run, read beside those that were."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data.factors import Factor
from leanfit.data.mixtures import ROUNDING, MixtureConstraint
from leanfit.decisions.axes import limit_of, origin_of, step_of
from leanfit.decisions.entries import Entry
from leanfit.decisions.experiments import Experiments
from leanfit.errors import InputError, listing
from leanfit.reading import read_table
from leanfit.reading.identifiers import kind_of_labels, named_as_identifier
from leanfit.result import Label
from leanfit.spec.reading import ReadOptions
from leanfit.table import Column


@dataclass(frozen=True, eq=False)
class CandidateTrials:
    settings: list[Column]
    """With the candidates' values. Their levels begin with those of the trials."""
    names: list[Column]
    """Identifiers, which are only copied."""
    rows: Ints
    """Each one's number in its source, from 1."""
    limited: list[str]
    """Columns with a requirement that were taken for outcomes, and that the candidates show to be settings."""
    notes: list[str]

    def copied(self, place: int) -> dict[str, Label]:
        """The cells that are written as they came: identifiers, and fractions with all their digits."""
        codes = ((column, column.values[place]) for column in self.names)
        cells: dict[str, Label] = {column.name: column.levels[int(code)] for column, code in codes if code == code}
        numbers = {column.name: float(column.values[place]) for column in self.settings if not column.notation.duration}
        return cells | {name: value for name, value in numbers.items() if value % 1 > 0}


def read_candidates(source: Any, trials: Experiments, reading: ReadOptions, name: str | None = None) -> CandidateTrials:
    """A column that the candidates give is a setting, unless they give the outcomes too, as part of a table does."""
    known = {column.name: column for column in (*trials.settings, *trials.unset.values())}
    like = [_template(column) for column in known.values()]
    like += [Column(outcome, "text", np.empty(0)) for outcome in trials.outcomes]
    table = read_table(source, reading, name=name, like=like, only=[column.name for column in like])
    given = {column.name: column for column in table.columns if not np.isnan(column.values).all()}
    copied = not given.keys().isdisjoint(trials.chief)
    limited = [] if copied else [outcome for outcome in trials.outcomes if outcome in given]
    fixed = {entry.name: entry for entry in trials.entries if entry.field == "fix"}
    settings, names, lacking = [], [], []
    for own in (known[each] for each in trials.headings if each in known):
        column = given.get(own.name)
        if column is None and own.name in fixed:
            (value,) = fixed[own.name].limit(own.levels).among or (np.nan,)
            settings.append(own.holding(np.full(len(table.rows), float(value))))
        elif column is None:
            lacking += [own.name] * (own.name not in trials.unset)
        elif own.kind in ("id", "text") and not _repeats(own, column):
            names.append(column)
        elif own.name not in trials.unset or own.kind in ("id", "text") or not copied:
            settings.append(replace(column, kind="category" if column.levels else "number"))
    if given.keys().isdisjoint([*limited, *(column.name for column in settings)]):
        raise InputError(f"The candidates have none of the settings, which are {listing(lacking)}.", "candidates")
    notes = [f"The candidates do not give {listing(lacking)}, so no account is taken of that."] if lacking else []
    return CandidateTrials(settings, names, table.rows, limited, notes)


def _template(column: Column) -> Column:
    if column.kind in ("id", "text"):
        may_repeat = column.levels and not named_as_identifier(column.name)
        return replace(column, kind="category") if may_repeat else Column(column.name, "text", np.empty(0))
    return column


def _repeats(own: Column, column: Column) -> bool:
    """In a few trials, a category's labels may all differ. The candidates show it for what it is."""
    filled = len(own.values) + len(column.values)
    return column.kind == "category" and kind_of_labels(own.name, column.levels, filled) == "category"


def within_limits(
    x: Floats, factors: Sequence[Factor], entries: Sequence[Entry], mixtures: Sequence[MixtureConstraint]
) -> Bools:
    """(rows,): the candidates that keep to what the user asked, of which there must be one."""
    allowed = np.ones(x.shape[1], bool)
    for factor, values in zip(factors, x, strict=True):
        if own := [entry for entry in entries if entry.name == factor.name]:
            allowed &= limit_of(own, factor).admits(values)
            if step := step_of(own, factor):
                steps = (values - origin_of(own)) / step
                allowed &= np.abs(steps - np.rint(steps)) < 1e-6
            if not allowed.any():
                raise InputError(
                    f"No candidate keeps to {' and '.join(map(str, own))} and the other limits.", own[0].field
                )
    for mixture in mixtures:
        sums = x[[factor.name in mixture.parts for factor in factors]].sum(axis=0)
        allowed &= np.abs(sums - mixture.total) <= ROUNDING * mixture.total
        if not allowed.any():
            raise InputError(f"In no candidate do {listing(mixture.parts)} add up to {mixture.total:g}.", "mixture")
    return allowed
