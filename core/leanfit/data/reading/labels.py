"""Cells as labels: which spellings are one label, and the order of the levels."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.names import fold
from leanfit.data.reading.numbers import parse_number
from leanfit.result import Label

Key = tuple[bool, float, str]

_GENOTYPE = re.compile(r"(?:([a-z])\1)+", re.IGNORECASE)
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
    if label.isdecimal() and len(label) < 40:
        return False, int(label), ""
    number = parse_number(label) if label[-1:].isdecimal() else None
    if number is not None:
        return False, number, ""
    return True, 0, label if _GENOTYPE.fullmatch(label) else fold(label)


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
    keys = [None if label is None else label_key(label) for label in labels]
    uses: dict[Key, dict[Label, int]] = {}
    for key, label, count in zip(keys, labels, counts.tolist(), strict=True):
        if key is not None and label is not None and count:
            spellings = uses.setdefault(key, {})
            spellings[label] = spellings.get(label, 0) + count
    places = {label_key(level): place for place, level in enumerate(known)}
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
