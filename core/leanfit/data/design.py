"""Subjects and order in time that are evident from the table, though the spec does not name them."""

from collections.abc import Iterable, Sequence

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.names import words
from leanfit.data.reading.identifiers import SUBJECTS, named_as_identifier, named_as_quantity
from leanfit.data.suspicions import correlation, ranks
from leanfit.data.table import Column
from leanfit.data.target import Target

_BATCHES = frozenset({"batch", "lot", "plate", "site", "family", "litter", "cluster", "group", "molecule", "sample"})
_FEWEST_SUBJECTS = 5
_MANY_SUBJECTS = 20
_CHANCE = 1e-3
_FEWEST_TIMES = 10
_CLEAR_CORRELATION = 0.3


def subjects_that_fix_target(columns: Sequence[Column], target: Target) -> Column | None:
    """A column whose rows come several to a subject, each subject with a single value of the target."""
    _, outcomes, counts = np.unique(target.y, return_inverse=True, return_counts=True)
    if len(counts) > 0.8 * len(outcomes):
        return None
    found = []
    for column in filter(_may_name_subjects, columns):
        codes = _repeated_codes(column)
        if codes is not None and _fixes(codes, outcomes) and _is_subject(column, codes, columns):
            found.append((not _named_as_group(column.name), codes.max(), column))
    return min(found, key=lambda entry: entry[:2])[2] if found else None


def subjects_by_name(columns: Iterable[Column]) -> Column | None:
    """A column called `patient` or `subject_id`, say, whose codes repeat."""
    for column in columns:
        # "subject" may hold "maths" and "history".
        coded = column.kind == "id" or (
            column.kind == "category" and all(any(map(str.isdigit, str(level))) for level in column.levels)
        )
        if not coded or not named_as_identifier(column.name):
            continue
        parts = words(column.name)
        if (parts == ["id"] or (SUBJECTS | {"sample"}).intersection(parts)) and _repeated_codes(column) is not None:
            return column
    return None


def _named_as_group(name: str) -> bool:
    parts = words(name)
    return named_as_identifier(name) or (0 < len(parts) <= 2 and parts[0] in _BATCHES and not named_as_quantity(name))


def _may_name_subjects(column: Column) -> bool:
    if column.kind != "number":
        return column.kind in ("category", "id", "text")
    values = column.values
    if column.fault or values[0] % 1 > 0 or values[-1] % 1 > 0 or named_as_quantity(column.name):
        return False
    # Bare numbers are codes only if they count off blocks of rows: 1, 1, 2, 2, 2, 3...
    return _named_as_group(column.name) or (values[-1] - values[0] >= 7 and set(np.diff(values)) == {0, 1})


def _repeated_codes(column: Column) -> Ints | None:
    """Each row's subject, if there are enough subjects and most rows share theirs with another."""
    if 0 < len(column.levels) < _FEWEST_SUBJECTS:
        return None
    _, codes, sizes = np.unique(column.values, return_inverse=True, return_counts=True, equal_nan=False)
    enough = len(sizes) - np.isnan(column.values).sum() >= _FEWEST_SUBJECTS
    return codes if enough and 2 * sizes[sizes > 1].sum() >= len(codes) > 2 * sizes.max() else None


def _fixes(codes: Ints, outcomes: Ints) -> bool:
    """Whether each subject has one outcome, and rows dealt at random would hardly ever do that."""
    last = np.empty(codes.max() + 1, np.int64)
    last[codes] = outcomes
    if (last[codes] != outcomes).any():
        return False
    shares = np.log(np.bincount(outcomes) / len(outcomes))
    sizes, subjects = np.unique(np.bincount(codes), return_counts=True)
    return bool(np.logaddexp.reduce(np.outer(sizes, shares), axis=1) @ subjects < np.log(_CHANCE))


def _is_subject(column: Column, codes: Ints, columns: Sequence[Column]) -> bool:
    """A category that simply decides the target has few levels, and rows that are otherwise unrelated."""
    subjects = int(codes.max()) + 1
    in_blocks = np.count_nonzero(np.diff(codes)) + 1 == subjects
    if _named_as_group(column.name) or subjects >= _MANY_SUBJECTS or (in_blocks and subjects >= 8):
        return True
    others = [other.values for other in columns if other.kind == "number" and other is not column][:50]
    alike = [_share_between(ranks(np.nan_to_num(values)), codes) for values in others]
    return subjects >= 8 and bool(alike) and float(np.median(alike)) > 0.5


def _share_between(values: Floats, codes: Ints) -> float:
    """The share of the variance that lies between subjects, beyond what chance puts there."""
    within = values - (np.bincount(codes, values) / np.bincount(codes))[codes]
    variance = values.var(ddof=1)
    return float(1 - within @ within / (len(codes) - codes.max() - 1) / variance) if variance else 0.0


def dates_that_order_target(columns: Iterable[Column], target: Target) -> tuple[Column, bool] | None:
    """A column of dates along which neighbours have like targets, and whether the rows are in its order."""
    found = []
    for column in columns:
        if column.kind != "date" or column.fault or len(np.unique(column.values)) < _FEWEST_TIMES:
            continue
        dated = np.flatnonzero(~np.isnan(column.values))
        steps = np.diff(column.values[dated])
        rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        in_order = min(rises, falls) <= 0.02 * max(rises, falls) and len(dated) >= 0.95 * len(target.y)
        if not in_order:
            # Ties are broken at random, or a table sorted by its target would seem to be ordered in time.
            dated = np.random.default_rng(0).permutation(dated)
            dated = dated[np.argsort(column.values[dated], kind="stable")]
        if _neighbours_alike(target.y[dated], bool(target.classes)) > max(_CLEAR_CORRELATION, 3 / len(dated) ** 0.5):
            found.append((column, bool(in_order)))
    return max(found, key=lambda entry: entry[1], default=None)


def _neighbours_alike(y: Floats, classes: bool) -> float:
    """The rank correlation of each row with the next or, for classes, Cohen's kappa."""
    if not classes:
        ranked = ranks(y)
        return correlation(ranked[:-1], ranked[1:])
    chance = np.sum((np.bincount(y.astype(np.int64)) / len(y)) ** 2)
    return float((np.mean(y[:-1] == y[1:]) - chance) / (1 - chance)) if chance < 1 else 0.0
