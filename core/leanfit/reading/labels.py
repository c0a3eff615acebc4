"""Cells as labels: which spellings are one label, and the order of the levels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.names import fold, words
from leanfit.reading.numbers import parse_number, plain_numbers
from leanfit.result import Label
from leanfit.table import BLANK

Key = tuple[bool, float, str]

_GENOTYPE = re.compile(r"(?:([a-z])\1)+", re.IGNORECASE)
_CODE_NAME = re.compile("lot|batch|code|version|id|recipe|section|revision|plot|site")
FEW_CODES = 20
_SOON = 32
"""A column of codes repeats itself within this many rows."""
_CODE = re.compile(r"(\d+)(?:[.,]0*|([.,]\d+))?")
_PADDED = re.compile(r"^ *0\d|[.,]\d{0,9}[1-9]0{1,9} *$", re.MULTILINE)
_FRACTION_OR_ZERO = re.compile(r"^ *0\d|[.,]0*[1-9]", re.MULTILINE)
_TRUTHS = (("0", "false", "no", "n", "falsch", "faux", BLANK), ("1", "true", "yes", "y", "wahr", "vrai", "x"))
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00\u200b\ufeff]")


def tidy(text: str) -> str:
    """The text without outer spaces and invisible marks, and with its accents composed."""
    if text.isascii() and text.isprintable():
        return text.strip()
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).strip()


def text_of(cell: Any) -> str:
    """A cell as a spreadsheet shows it."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return "" if cell is None else str(cell)


def label_key(label: Label) -> Key:
    """Equal for two spellings of one label (`1` and `1.0`, `Good` and `GOOD`); sorts numbers first."""
    if isinstance(label, bool):
        return True, 0, str(label).lower()
    if not isinstance(label, str):
        return False, label, ""
    if label.removeprefix("-").isdecimal() and len(label) < 40:
        return False, int(label), ""
    number = parse_number(label) if label[-1:].isdecimal() else None
    if number is not None:
        return False, number, ""
    return True, 0, label if _GENOTYPE.fullmatch(label) else fold(label)


def named_as_code(name: str) -> bool:
    return bool(_CODE_NAME.search(name.lower())) and any(map(_CODE_NAME.fullmatch, words(name)))


def _code_key(label: Label) -> Key:
    """As `label_key`, but `1.10` is not `1.1`, nor `01` `1`."""
    code = _CODE.fullmatch(text_of(label))
    return (False, label_key(label)[1], "".join(code.groups("")).replace(",", ".")) if code else label_key(label)


def twin_codes(labels: Iterable[Any]) -> list[str]:
    """Those of the distinct labels that are another's number with more or fewer zeros."""
    texts = [text_of(label) for label in labels if label is not None]
    if not _PADDED.search("\n".join(texts)):
        return []
    codes = {_code_key(text): text for text in texts if _CODE.fullmatch(text)}
    uses = Counter(key[1] for key in codes)
    return [text for key, text in codes.items() if uses[key[1]] > 1]


def _are_few(cells: Sequence[str]) -> bool:
    """Whether the cells repeat enough to be codes, whatever their column's name."""
    return len(set(cells)) <= min(FEW_CODES, 0.75 * len(cells))


def may_be_codes(cells: Sequence[str]) -> bool:
    """Whether a later cell may be the twin of one of these first ones."""
    return _are_few(cells) and bool(_FRACTION_OR_ZERO.search("\n".join(cells)))


def plain_column(cells: Sequence[str], decimal: str) -> Floats | None:
    """As `plain_numbers`, and None too where numbers would lose the difference between two codes."""
    if len(cells[0]) > 15 and cells[0].isdecimal():
        return None
    repeats = _are_few(cells[:_SOON]) and len("".join(cells)) > len(cells)
    if repeats and _PADDED.search("\n".join(distinct := set(cells))) and twin_codes(distinct):
        return None
    return plain_numbers(cells, decimal)


def natural(labels: Sequence[Label]) -> tuple[Label, ...]:
    """A file's labels as ints, floats or bools, where those print exactly as the file has them."""
    for convert in (int, float, {"True": True, "False": False}.__getitem__):
        try:
            converted: tuple[Label, ...] = tuple(convert(str(label)) for label in labels)
        except (ValueError, KeyError):
            continue
        if all(str(new) == str(old) and not str(new).islower() for new, old in zip(converted, labels)):  # noqa: B905
            return converted
    return tuple(labels)


def merge_labels(
    labels: Sequence[Label | None], counts: Ints, known: Sequence[Label] = ()
) -> tuple[tuple[Label, ...], Floats]:
    """The levels, and each label's index among them (NaN for None).

    Levels are the `known` ones, then the others in sorted order, each in its commonest spelling.
    """
    key_of = _code_key if twin_codes(known or labels) else label_key
    keys = [None if label is None else key_of(label) for label in labels]
    uses: dict[Key, dict[Label, int]] = {}
    for key, label, count in zip(keys, labels, counts.tolist(), strict=True):
        if key is not None and label is not None and count:
            spellings = uses.setdefault(key, {})
            spellings[label] = spellings.get(label, 0) + count
    places = {key_of(level): place for place, level in enumerate(known)}
    # Two levels that say yes and no take every other way to say so.
    answers = [next((places[key] for key in map(key_of, truth) if key in places), -1) for truth in _TRUTHS if known]
    if len(known) == 2 and -1 not in answers:
        places = {key_of(word): place for truth, place in zip(_TRUTHS, answers, strict=True) for word in truth} | places
    levels = list(known)
    for key in sorted(uses.keys() - places.keys()):
        places[key] = len(levels)
        levels.append(min(uses[key].items(), key=lambda use: (-use[1], str(use[0])))[0])
    return tuple(levels), np.array([places.get(key) if key else None for key in keys], np.float64)


def verbatim_labels(labels: Sequence[Label | None]) -> tuple[tuple[Label, ...], Floats]:
    """As `merge_labels`, for identifiers and text: every spelling is its own, in order of first appearance."""
    distinct: dict[Any, None] = dict.fromkeys(labels)
    if len(distinct) == len(labels) and None not in distinct:
        return tuple(distinct), np.arange(len(labels), dtype=np.float64)
    distinct.pop(None, None)
    places = dict(zip(distinct, range(len(distinct)), strict=True))
    return tuple(distinct), np.array(list(map(places.get, labels)), np.float64)
