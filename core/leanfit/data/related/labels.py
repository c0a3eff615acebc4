"""Columns, and stems of identifiers, that name the subject or batch of each row. A true factor stays an input."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.related.designs import are_planned_runs
from leanfit.data.related.scores import (
    CLEAR,
    LIKELY,
    RankedTable,
    constant_within,
    counts_off,
    f_deviate,
    firsts,
    group_means,
    likeness,
    many,
    outcome_likeness,
    renumbered,
)
from leanfit.data.units import FEWEST_GROUPS
from leanfit.names import words
from leanfit.reading.identifiers import SUBJECTS, named_as_identifier, named_as_quantity
from leanfit.table import Column

_BATCHES = frozenset({"batch", "lot", "plate", "site", "family", "litter", "cluster", "group", "molecule", "sample"})
_KINDS = {"material", "grade", "type", "product", "variety", "cultivar", "genotype", "species", "strain", "treatment"}
_FACTORS = _KINDS | {"supplier", "vendor", "town", "region", "country"}
"""Names only break ties: new rows share the levels of these, however much such a label looks like a batch."""
_FEWEST_LEVELS, _SEVERAL_LEVELS, _MANY_LEVELS = 5, 8, 20
_USUAL_BATCHES = range(11, 51)
"""Codes scattered at random over the rows are a factor if they are fewer, and places or products if they are more."""
_SMOOTH = 1.15
"""A series in which only the last dose acts has a ratio just over 1."""
_MOST_TESTED = 12
_STEMS = tuple(
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"(.*[^\W_])[\W_]+[^\W_]+\W*",  # S12_rep2, S12 (2)
        r"(.*\d)[^\W\d_]+\d*",  # S12b, S12r2
        r"(.*[^\W_])[\W_]+[^\W_]+[\W_]+[^\W_]+\W*",  # S12_rep_2, S12_2.raw
        r"[^\W_]+[\W_]+(.+)",  # rep2_S12
        r"([^\W_]+)[\W_].+",  # S12_any_more_parts
    )
)


@dataclass(frozen=True, eq=False)
class Label:
    column: Column
    groups: Ints
    stem: str | None = None
    """If the groups are stems of the column's entries, one of them."""

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1


def candidate_labels(columns: Sequence[Column], scores: RankedTable) -> list[Label]:
    """The few that repeat and say most about the outcome, those with the most levels first."""
    labels = [label for column in columns for label in _labels_in(column) if _repeats(label)]
    labels.sort(key=lambda label: (not _named_as_group(label.column.name), -likeness(scores.y, label.groups)[0].max()))
    return sorted(labels[:_MOST_TESTED], key=lambda label: (-label.count, label.stem is not None))


def _labels_in(column: Column) -> Iterator[Label]:
    values = column.values
    if column.fault or column.kind == "empty" or 0 < len(column.levels) < FEWEST_GROUPS:
        return
    if column.kind == "number" and (values[0] % 1 > 0 or named_as_quantity(column.name) or (values % 1 > 0).any()):
        return
    if column.kind != "number" or _named_as_group(column.name) or _numbers_groups(values):
        yield Label(column, renumbered(values))
    if len(column.levels) < len(values) / 2:
        return
    levels, known = list(map(str, column.levels)), ~np.isnan(values)
    for pattern in _STEMS:
        if not any(map(pattern.fullmatch, levels[:: 1 + len(levels) // 20])):
            continue
        stems = [found[1] if (found := pattern.fullmatch(level)) else level for level in levels]
        places = {stem: place for place, stem in enumerate(dict.fromkeys(stems))}
        codes = np.full(len(values), np.nan)
        codes[known] = np.array([places[stem] for stem in stems])[values[known].astype(np.int64)]
        if len(places) < len(levels):
            yield Label(column, renumbered(codes), stems[0])


def _numbers_groups(values: Floats) -> bool:
    """Whether whole numbers could be those of batches, though the name does not say: 1, 2, 3, serials, or in blocks."""
    codes = renumbered(values)
    levels = int(codes.max()) + 1
    if 2 * levels > len(values):
        return False
    counted = np.nanmax(values) - np.nanmin(values) < 1.3 * levels
    serials = _are_serials(values) and 4 * levels <= len(values)
    return bool(_in_blocks(codes) or serials or (counted and counts_off(codes.astype(np.float64), 1.0)))


def _in_blocks(groups: Ints) -> bool:
    return bool(np.count_nonzero(np.diff(groups)) == groups.max())


def _are_serials(values: Floats) -> bool:
    """Long numbers that nobody would choose as settings: far apart, and not round."""
    distinct = np.unique(values[~np.isnan(values)])
    return bool(distinct[0] >= 1000 and np.ptp(distinct) > 5 * len(distinct) and np.mean(distinct % 5 == 0) < 0.6)


def _repeats(label: Label) -> bool:
    sizes = np.bincount(label.groups)
    fewest = FEWEST_GROUPS if _named_as_group(label.column.name) and not label.stem else _FEWEST_LEVELS - 1
    levels = len(sizes) - np.isnan(label.column.values).sum()
    return bool(levels >= fewest and 4 * sizes[sizes > 1].sum() >= len(label.groups) > 2 * sizes.max())


def _named_as_group(name: str) -> bool:
    parts = words(name)
    return named_as_identifier(name) or (0 < len(parts) <= 2 and parts[0] in _BATCHES and not named_as_quantity(name))


def _coded(column: Column) -> bool:
    """Whether its labels are such as B12 or C, which name nothing that a new row would share, and not words."""
    texts = list(map(str, column.levels))
    patterns = min(len({re.sub(r"\d+", "0", text) for text in texts}), len(set(map(len, texts))))
    return patterns <= max(1, min(3, len(texts) / 4)) and all(
        len(text) <= 2 or any(map(str.isdigit, text)) for text in texts
    )


def names_subjects(label: Label) -> bool:
    """A column called `patient` or `subject_id`, say. One called `subject` may also hold "maths" and "history"."""
    column, parts = label.column, words(label.column.name)
    named = named_as_identifier(column.name) and (parts == ["id"] or not (SUBJECTS | {"sample"}).isdisjoint(parts))
    return named and not label.stem and label.count >= _FEWEST_LEVELS and (column.kind == "id" or _coded(column))


def fixes_outcome(label: Label, scores: RankedTable) -> bool:
    return bool(constant_within(renumbered(scores.outcomes)[None], label.groups)[0])


def names_groups(label: Label, scores: RankedTable, rows: Ints) -> bool:
    """Whether rows that share the label are related, judged on `rows`, which are known to be so in no other way.

    A factor moves the outcome. A batch leaves its mark on the measured columns too, or was filled to a plan.
    """
    column, groups, scores = label.column, renumbered(label.groups[rows]), scores.at(rows)
    count, named = int(groups.max()) + 1, _named_as_group(column.name)
    is_input = column.kind in ("number", "category") and not label.stem
    varying = scores.x[scores.numeric & ~constant_within(scores.codes, groups)]
    deviates, shared = likeness(varying, groups)
    alike = deviates > CLEAR
    marked = many(alike)
    if count < FEWEST_GROUPS + (not named):
        return False
    if column.kind == "number" and not named and _changes_smoothly(np.vstack([scores.y, varying[alike]]), groups):
        return False
    if is_input and not named and not _FACTORS.isdisjoint(words(column.name)):
        return False
    named = named or (column.kind == "number" and _are_serials(column.values))
    if not is_input:
        suits = marked or not are_planned_runs(scores, groups)
    elif marked:
        throughout = bool(alike.mean() > 0.75 or np.median(shared) > 0.25)
        # Four codes may as well be a season or a stage, which moves some columns, or all a little.
        coded = _coded(column) and (count >= _FEWEST_LEVELS or float(np.median(shared)) > 0.25)
        suits = named or coded or (count > _FEWEST_LEVELS and (throughout or _in_blocks(groups)))
    elif named:
        suits = count >= _FEWEST_LEVELS and _coded(column)
    else:
        suits = _filled_like_batches(label, groups, scores)
    return suits and outcome_likeness(scores, groups, labelled=True) > (LIKELY if marked or named else CLEAR)


def _changes_smoothly(values: Floats, groups: Ints) -> bool:
    """Whether neighbouring levels have like means, as doses do. Von Neumann's ratio is about 2 for batch numbers."""
    means = group_means(values, groups)
    ratios = (np.diff(means) ** 2).mean(axis=1) / (means.var(axis=1, ddof=1) + 1e-20)
    scatter = (values - means[:, groups]).var(axis=1) / np.bincount(groups).mean()
    real = np.maximum(1 - scatter / (means.var(axis=1, ddof=1) + 1e-20), 0.2)  # the rest has the ratio 2 anyway
    return bool(np.median(2 - (2 - ratios) / real) < _SMOOTH)


def _filled_like_batches(label: Label, groups: Ints, scores: RankedTable) -> bool:
    """For a label that only moves the outcome: whether it may as well be a batch, which is the cautious reading."""
    sizes, column = np.bincount(groups), label.column
    if len(sizes) < _SEVERAL_LEVELS or not scores.numeric.any():
        return False
    if column.kind == "number":
        steps = np.diff(np.unique(column.values[~np.isnan(column.values)]))
        if np.median(steps) != 1:
            return False
    if scores.strata.any() and constant_within(scores.strata[None], groups)[0]:
        return _in_blocks(groups) or (len(sizes) >= _MANY_LEVELS and column.kind != "number")
    even = f_deviate(sizes.var(ddof=1) / sizes.mean(), len(sizes) - 1, np.inf) < -CLEAR
    return (
        _coded(column) and (_in_blocks(groups) or even or len(sizes) in _USUAL_BATCHES) and not _crossed(groups, scores)
    )


def _crossed(groups: Ints, scores: RankedTable) -> bool:
    """Whether most inputs take the same few values in every group, or one alone: the label is a factor of a design."""
    count = int(groups.max()) + 1
    cells = np.array([len(firsts(codes * count + groups)) for codes in scores.codes])
    return bool(np.mean((cells >= 0.8 * count * scores.levels) | (cells == count)) > 0.6)
