"""Telling identifiers and free text from measurements and categories."""

import re
from collections.abc import Sequence

import numpy as np

from leanfit.arrays import Floats
from leanfit.names import words
from leanfit.result import Label
from leanfit.table import Column, Kind

ROW_NAMES = "row names"
MOST_LEVELS = 1000
_HUNDRED_LEVELS = 100
"""Past this, a label needs three rows on average, and not two, to be worth learning."""
_FEW_LEVELS = 10
_FEWEST_ROWS = 5

_ID = {"id", "uid", "uuid", "guid", "identifier", "barcode", "mrn"}
_COUNTER = {"no", "nr", "num", "number", "code", "index", "idx", "key", "name", "#"}
_SUBJECTS = "subject subj patient participant person individual animal mouse rat donor volunteer specimen"
_OTHERS = "sample row record case run obs observation serial employee customer student order job item part"
SUBJECTS = frozenset(_SUBJECTS.split())
_ENTITIES = SUBJECTS | set(_OTHERS.split()) | {"account", "invoice", "ticket", "test", "trial", "experiment"}
_QUANTITY = re.compile(
    r"\b(?:dose|dosage|conc\w*|temp\w*|pressure|speed|rpm|load|force|power|voltage|current|freq\w*|angle"
    r"|depth|height|length|width|size|distance|thickness|diameter|weight|mass|volume|amount|level|rank|score"
    r"|count|age|time|duration|(?:second|minute|hour|day|week|month|year|cycle|layer|step)s?|pass(?:es)?"
    r"|ph|mm|cm|km|mg|kg|ml|min|sec|percent|pct)\b"
)


def named_as_identifier(name: str) -> bool:
    """True for `id`, `PatientID`, `sample no` and `subject`; not for `octane number`."""
    parts = words(name)
    if not parts or parts[-1] in _ID or (len(parts) == 2 and parts[0] in _ID and parts[1].isalpha()):
        return bool(parts)
    if len(parts) == 1:
        return parts[0] in SUBJECTS
    return parts[-1] in _COUNTER and parts[-2] in _ENTITIES


def named_as_quantity(name: str) -> bool:
    return bool(_QUANTITY.search(" ".join(words(name))) or re.search(r"[(\[].+[)\]]", name))


def kind_of_numbers(name: str, values: Floats) -> Kind:
    """`id` on the evidence of the name or of plain counting, never for being distinct or sorted alone."""
    if values[0] % 1 > 0 or values[-1] % 1 > 0:
        return "number"
    named = named_as_identifier(name)
    if not named and (len(values) < _FEWEST_ROWS or len(set(values[:_FEWEST_ROWS].tolist())) < _FEWEST_ROWS):
        return "number"
    present = values[~np.isnan(values)]
    if present.min() < 0 or (present != np.floor(present)).any():
        return "number"
    if named:
        distinct = len(np.unique(present))
        return "id" if distinct > _FEW_LEVELS or distinct == len(present) else "category"
    parts = words(name)
    rising = bool((np.diff(present) > 0).all())
    if name == ROW_NAMES or parts[:1] == ["unnamed"] or (len(parts) == 1 and parts[0] in _ENTITIES | _COUNTER):
        # "NO" may be nitric oxide, and "index" a score.
        certain = not _COUNTER.intersection(parts) and len(np.unique(present)) == len(present)
        if rising or certain:
            return "id"
    return "id" if not named_as_quantity(name) and _counts_rows(present, rising) else "number"


def _counts_rows(values: Floats, rising: bool) -> bool:
    """Every whole number from a start such as 0, 1, 101 or 5000, once each."""
    low = values.min()
    if values.max() - low != len(values) - 1 or not (low <= 1 or low % 100 == 1 or low >= 1000):
        return False
    if 1800 <= low <= 2100:
        return False
    return rising or (len(values) >= 20 and len(np.unique(values)) == len(values))


def looks_like_serials(values: Floats) -> bool:
    """Long, unrounded and nearly all distinct: all that marks an identifier in a file with no header."""
    present = values[~np.isnan(values)]
    if len(present) < 20 or present.min() <= 0 or (present % 1).any() or np.median(present) < 1e5:
        return False
    return bool(len(np.unique(present)) >= 0.9 * len(present) and np.mean(present % 10 == 0) < 0.3)


def serial_numbers(column: Column) -> Floats | None:
    """(rows,): the number in each label, if the labels differ in nothing else, as R007 and R012 do."""
    labels = list(map(str, column.levels))
    if not labels or not (last := re.fullmatch(r"(.*?)\d+(\D*)", labels[0])):
        return None
    pattern = re.compile(rf"{re.escape(last[1])}(\d{{1,15}}){re.escape(last[2])}")
    numbers = [float(found[1]) for label in labels if (found := pattern.fullmatch(label))]
    if len(numbers) < len(labels):
        return None
    return np.array([*numbers, np.nan])[np.nan_to_num(column.values, nan=-1).astype(np.int64)]


def kind_of_labels(name: str, levels: Sequence[Label], filled: int) -> Kind:
    """`category` where labels repeat enough to learn from; else `text` for phrases, or `id`."""
    sample = levels[:: 1 + len(levels) // 100]
    length = sum(len(str(level).split()) for level in sample) / len(sample)
    most = min(MOST_LEVELS, max(_HUNDRED_LEVELS, filled / 3))
    repeats = len(levels) <= min(most, max(2, filled / 2, min(15, 0.75 * filled)))
    if len(levels) > _FEW_LEVELS and named_as_identifier(name):
        return "id"
    if repeats and (length < 6 or len(levels) <= min(_FEW_LEVELS, filled / 3)):
        return "category"
    return "text" if length >= 2.5 and name != ROW_NAMES else "id"
