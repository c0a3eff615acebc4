"""Cells of a new table that are unlike anything the model was fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data.coding import Coding
from leanfit.errors import first_few, listing
from leanfit.prediction.combinations import CHUNK_CELLS
from leanfit.prediction.metadata import ModelMetadata, NeededColumn
from leanfit.table import Column, Table
from leanfit.tasks.prediction import Labels

TOLERANCE = 0.1
"""The share of its training range by which a number may pass that range unflagged. With few rows, ordinary new
values often lie a little outside."""
MOST_NAMED = 5
CHUNK_ROWS = 8192
FAR_OFF = "The prediction there may be far off."


@dataclass(frozen=True, eq=False)
class Novelty:
    outside: Labels
    """For each row, the names of the columns in which it is blank or unlike the training rows; mostly ""."""
    notes: list[str]
    remoteness: Floats
    """(rows,): that of a spectrum which is unlike those of training; mostly 0."""


def unusual_cells(metadata: ModelMetadata, coding: Coding, values: Sequence[Floats], rows: int) -> tuple[Bools, Bools]:
    """(columns, rows) each: cells out of range or of an unknown level, and those that make a complete row's mix new."""
    flags, odd = np.zeros((2, len(values), rows), bool)
    ordinary = np.full(rows, True)
    for place, (known, cells) in enumerate(zip(metadata.columns, values, strict=True)):
        missing = np.isnan(cells)
        if known.levels:
            flags[place] = ~missing & ~np.isin(cells, coding.known[1, coding.known[0] == place])
        else:
            flags[place] = _beyond_range(known, coding, place, cells)
        ordinary &= ~(missing | flags[place])
    among, step = np.flatnonzero(ordinary), min(CHUNK_ROWS, CHUNK_CELLS // (len(coding.source) + 1) + 1)
    for region in metadata.regions:
        for start in range(0, len(among), step):
            part = among[start : start + step]
            odd[:, part] |= region.beyond(coding, np.array([cells[part] for cells in values]))
    return flags, odd


def find_novelty(metadata: ModelMetadata, coding: Coding, table: Table) -> Novelty:
    needed, rows, notes = metadata.columns, table.rows, []
    columns = [table.by_name[column.name] for column in needed]
    flags, odd = unusual_cells(metadata, coding, [column.values for column in columns], len(rows))
    unknown = np.zeros_like(flags)
    for place, (known, column) in enumerate(zip(needed, columns, strict=True)):
        missing = np.isnan(column.values)
        unknown[place] = missing | flags[place] if known.levels else missing
        if flags[place].any():
            where = _where(flags[place], rows)
            notes.append(
                _note_levels(column, flags[place], where) if known.levels else _note_range(known, coding, place, where)
            )
        if missing.any():
            notes.append(f'"{known.name}" is missing in {_where(missing, rows)}; the training average is used.')
    if odd.any():
        flags |= odd
        notes.insert(MOST_NAMED, _note_combinations(needed, odd, rows))
    remoteness = np.zeros(len(rows))
    for spectrum in metadata.spectra:
        if (own := spectrum.remoteness(table)).any():
            flags[np.ix_(np.array(spectrum.used), np.flatnonzero(own))], remoteness = True, np.maximum(remoteness, own)
            notes.insert(0, _note_spectrum(spectrum.names, _where(own > 0, rows)))
    if len(notes) > 2 * MOST_NAMED:
        notes[2 * MOST_NAMED :] = [f"There are {len(notes) - 2 * MOST_NAMED:,} more notes like these."]
    if metadata.flags_blanks:
        flags |= unknown
    elif metadata.interval and unknown.any():
        notes.append("Those rows' intervals are too narrow, as this model is from leanfit 0.1. Run its job again.")
    return Novelty(_names_by_row([known.name for known in needed], flags), notes, remoteness)


def known_range(known: NeededColumn, coding: Coding, place: int) -> tuple[float, float]:
    """In a model of format 1, a wild training value stretches the range. It never stretches the fences."""
    assert known.low is not None
    assert known.high is not None
    own = np.searchsorted(coding.source, place)
    return max(known.low, float(coding.low[own])), min(known.high, float(coding.high[own]))


def known_range_text(known: NeededColumn, coding: Coding, place: int) -> str:
    """With the digits that tell its ends apart."""
    low, high = known_range(known, coding, place)
    digits = next((digits for digits in range(6, 16) if high - low > abs(high) * 10.0 ** (3 - digits)), 15)
    return f"{low:.{digits}g} to {high:.{digits}g}"


def _beyond_range(known: NeededColumn, coding: Coding, place: int, cells: Floats) -> Bools:
    low, high = known_range(known, coding, place)
    own, slack = np.searchsorted(coding.source, place), TOLERANCE * (high - low)
    low, high = max(low - slack, coding.low[own]), min(high + slack, coding.high[own])
    return (cells < low) | (cells > high)


def _note_combinations(needed: Sequence[NeededColumn], flags: Bools, rows: Ints) -> str:
    names = listing((needed[place].name for place in np.flatnonzero(flags.any(axis=1)).tolist()), MOST_NAMED)
    where = _where(np.logical_or.reduce(flags), rows)
    return f"The model has not seen such values of {names} together with the other values in {where}. {FAR_OFF}"


def _note_spectrum(names: Sequence[str], where: str) -> str:
    return (
        f'The spectrum from "{names[0]}" to "{names[-1]}" has a shape that the model has not seen in {where}, as after '
        f"a shift of its wavelengths or on another instrument. {FAR_OFF}"
    )


def _note_range(known: NeededColumn, coding: Coding, place: int, where: str) -> str:
    seen = f" ({known_range_text(known, coding, place)})" if known.kind == "number" else ""
    return f'"{known.name}" is outside what the model has seen{seen} in {where}. {FAR_OFF}'


def _note_levels(column: Column, flagged: Bools, where: str) -> str:
    new = [column.levels[int(code)] for code in np.unique(column.values[flagged])]
    return (
        f'"{column.name}" has {"a level" if len(new) == 1 else "levels"} that the model does not know '
        f"({listing(new, MOST_NAMED)}) in {where}; the training average is used."
    )


def _where(flagged: Bools, rows: Ints) -> str:
    numbers = rows[flagged]
    return f"row{'s' * (len(numbers) > 1)} {first_few(numbers[:MOST_NAMED], len(numbers))}"


def _names_by_row(names: list[str], flags: Bools) -> Labels:
    codes, flagged = np.zeros(flags.shape[1], np.int64), np.flatnonzero(flags.any(axis=0))
    if not len(flagged):
        return Labels([""], codes)
    packed = np.ascontiguousarray(np.packbits(flags[:, flagged], axis=0).T)
    _, first, pattern = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    codes[flagged] = pattern + 1
    named = ([names[place] for place in np.flatnonzero(flags[:, row])] for row in flagged[first])
    return Labels(["", *("; ".join(each[:MOST_NAMED]) + "; ..." * (len(each) > MOST_NAMED) for each in named)], codes)
