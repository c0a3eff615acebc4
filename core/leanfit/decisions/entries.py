"""Entries such as `depth>=40` and `feed=600..900`, and the values that they allow."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.errors import InputError, unknown
from leanfit.names import expand_names, find_name
from leanfit.reading.labels import label_key, text_of
from leanfit.reading.numbers import parse_number
from leanfit.reading.quantities import parse_duration
from leanfit.result import Label

_RELATION = re.compile(r"[<>=!]=|=[<>]|[<>=≤≥≠]")
_SPELLINGS = {"==": "=", "≤": "<=", "≥": ">=", "≠": "!=", "=<": "<=", "=>": ">="}
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_FORMS = {"aim": "=40", "require": "<=3.2", "fix": "=2", "range": "=1..5", "step": "=0.5"}
LONGEST = 10_000
LARGEST = 1e100


@dataclass(frozen=True)
class Limit:
    """The values that are allowed: from `low` to `high`, and of those only the ones `among` some."""

    low: float = -math.inf
    high: float = math.inf
    among: frozenset[float] | None = None

    def __and__(self, other: "Limit") -> "Limit":
        lists = [among for among in (self.among, other.among) if among is not None]
        among = frozenset.intersection(*lists) if lists else None
        return Limit(max(self.low, other.low), min(self.high, other.high), among)

    @property
    def is_empty(self) -> bool:
        return self.low > self.high if self.among is None else not self.admits(np.array([*self.among])).any()

    def admits(self, values: Floats) -> Bools:
        within = (self.low <= values) & (values <= self.high)
        return within if self.among is None else within & np.isin(values, list(self.among))


class Entry(NamedTuple):
    """`field` is the key that it was given under. A bare name has neither `relation` nor `text`."""

    field: str
    name: str
    relation: str = ""
    text: str = ""

    def __str__(self) -> str:
        return f'"{self.name}{self.relation}{self.text}"'

    def fault(self, reason: str) -> InputError:
        return InputError(f'{self} in "{self.field}" {reason}.', self.field)

    def number(self, text: str | None = None) -> float:
        text = (self.text if text is None else text).strip()
        if _THOUSANDS.fullmatch(text):
            raise self.fault(f"is ambiguous: write {text.replace(',', '')} or {text.replace(',', '.')}")
        value = parse_duration(text, self.name) if ":" in text else parse_number(text)
        if value is None or abs(value) > LARGEST:
            raise self.fault(f'needs a number in place of "{text}"')
        return value

    def limit(self, levels: Sequence[Label] = ()) -> Limit:
        """What it allows of a number or, as their places, of `levels`."""
        if not levels:
            return self._of_numbers()
        keys = [label_key(level) for level in levels]
        if self.relation in ("=", "!=") and (".." not in self.text or label_key(self.text) in keys):
            named = self._named(levels)
            places = named if self.relation == "=" else set(range(len(levels))) - named
        elif any(is_word for is_word, _, _ in keys):
            raise self.fault(f'compares labels, which have no order: write "{self.name}={levels[0]}"')
        else:
            places = set(np.flatnonzero(self._of_numbers().admits(np.array([key[1] for key in keys]))).tolist())
        return Limit(among=frozenset(places))

    def _named(self, levels: Sequence[Label]) -> set[int]:
        spelt = {text_of(level): place for place, level in enumerate(levels)}
        alike = {label_key(level): place for place, level in enumerate(levels)}
        places = set()
        for text in [self.text] if label_key(self.text) in alike else _labels_in(self.text, spelt):
            if (place := spelt.get(text, alike.get(label_key(text)))) is None:
                raise unknown(f'"{self.name}" called', text, spelt, self.field)
            places.add(place)
        return places

    def _of_numbers(self) -> Limit:
        if self.relation == "!=":
            raise self.fault("cannot be used for a number: give a limit with <= or >=")
        if self.relation != "=":
            value, above = self.number(), self.relation[0] == ">"
            if "=" not in self.relation:
                value = math.nextafter(value, math.inf if above else -math.inf)
            return Limit(low=value) if above else Limit(high=value)
        if ".." not in self.text:
            texts = self.text.split(",") if self.field == "range" else [self.text]
            return Limit(among=frozenset(map(self.number, texts)))
        first, last = map(str.strip, self.text.split("..", 1))
        limit = Limit(self.number(first) if first else -math.inf, self.number(last) if last else math.inf)
        if limit.is_empty:
            raise self.fault(f'runs backwards: write "{self.name}={last}..{first}"')
        return limit


def _labels_in(text: str, labels: Collection[str]) -> Iterator[str]:
    """Split at its commas, but for those within one of the `labels`."""
    pieces, longest = text.split(","), 1 + max(label.count(",") for label in labels)
    while pieces:
        counts = range(longest, 1, -1)
        count = next((count for count in counts if ",".join(pieces[:count]).strip() in labels), 1)
        yield ",".join(pieces[:count]).strip()
        del pieces[:count]


def parse_entries(texts: Iterable[str], names: Collection[str], field: str) -> list[Entry]:
    """Each text holds one entry, or several with commas between. A real name is never split."""
    entries: list[Entry] = []
    for text in texts:
        if len(text) > LONGEST:
            raise InputError(f'An entry of "{field}" is longer than {LONGEST:,} characters.', field)
        if field not in _FORMS and (find_name(text, names) or not _RELATION.search(text)):
            entries += [Entry(field, name) for name in expand_names([text], names, field)]
        else:
            entries += _statements(text, names, field)
    for entry in entries:
        if field != "require" and entry.relation not in ("", "="):
            raise entry.fault(f'needs "=" in place of "{entry.relation}"')
        if entry.relation and not entry.text:
            raise entry.fault("has no value")
    return entries


def _statements(text: str, names: Collection[str], field: str) -> list[Entry]:
    if (first := _opening(text, names, field)) is None:
        name = _RELATION.split(text)[0].strip()
        if known := find_name(name, names):
            raise Entry(field, known).fault(f'needs a value, as in "{known}{_FORMS[field]}"')
        raise unknown("column", name, names, field)
    entries, parts = [first], first.text.split(",")
    entries[0] = first._replace(text=parts[0])
    for part in parts[1:]:
        if following := _opening(part, names, field):
            entries.append(following)
        elif _RELATION.search(part[1:]):
            raise unknown("column", _RELATION.split(part)[0].strip(), names, field)
        else:
            entries[-1] = entries[-1]._replace(text=f"{entries[-1].text},{part}")
    return [entry._replace(text=entry.text.strip()) for entry in entries]


def _opening(text: str, names: Collection[str], field: str) -> Entry | None:
    for sign in reversed(list(_RELATION.finditer(text))[:5]):
        if name := find_name(text[: sign.start()].strip(), names):
            return Entry(field, name, _SPELLINGS.get(sign[0], sign[0]), text[sign.end() :].strip())
    return None


def check_percentages(entries: Iterable[Entry], usual: Mapping[str, float]) -> None:
    """`80%` is 0.8, which is wrong for a column whose numbers count percent. `usual` has a value of each number."""
    for entry in entries:
        if "%" in entry.text and entry.name in usual and (abs(usual[entry.name]) > 1 or "%" in entry.name):
            held = f'"{entry.name}" holds numbers such as {usual[entry.name]:.3g}'
            raise entry.fault(f"would be divided by 100, and {held}: write it as they are, with no % sign")


def joined(entries: Sequence[Entry], levels: Sequence[Label] = ()) -> Limit:
    """What all the entries on one column allow, which must be something."""
    limit = Limit()
    for place, entry in enumerate(entries):
        if (own := entry.limit(levels)).is_empty:
            raise entry.fault("allows no value")
        if (limit := limit & own).is_empty:
            earlier = " and ".join(map(str, entries[:place]))
            raise InputError(f"{entry} contradicts {earlier}: no value meets them all.", entry.field)
    return limit
