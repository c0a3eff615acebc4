"""From the column names that a user types to those that a table has."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from leanfit.errors import InputError, unknown
from leanfit.spec.targets import entries_of

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+|#")
_FILLER = re.compile(r"[()\[\]]|(?<!\d)[_ ]|[_ ](?!\d)|\.(?!\d)|(?<=[^\W\d])-(?=[^\W\d])")


def fold(text: str) -> str:
    """The text without its differences of case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def loosely(name: str) -> str:
    """`Thickness (mm)`, `thickness_mm` and R's `Thickness..mm.` are alike. `CD4+` and `CD4-` are not."""
    return _FILLER.sub("", fold(name))


def words(name: str) -> list[str]:
    """`EmployeeNumber` and `employee_number` both give `employee`, `number`."""
    return [word.casefold() for word in _WORD.findall(name)]


def find_name(name: str, names: Collection[str]) -> str | None:
    """That very name; or else the only one that differs from it just in case, or just in how its words are joined."""
    if name in names:
        return name
    for key in (fold, loosely):
        wanted = key(name)
        if alike := [other for other in names if key(other) == wanted]:
            return alike[0] if len(alike) == 1 else None
    return None


def require_name(name: str, names: Collection[str], field: str | None = None) -> str:
    found = find_name(name, names)
    if found is None:
        raise unknown("column", name, names, field)
    return found


def expand_names(entries: Iterable[str], names: Iterable[str], field: str) -> list[str]:
    """The columns meant by entries such as `a`, `a,b` and `a..d`. A real name is never split."""
    places = {name: place for place, name in enumerate(names)}
    found: list[str] = []
    for entry in entries:
        parts = entry.split(",")
        while parts:
            meant, used = _longest_match(parts, places, field)
            found += meant
            parts = parts[used:]
    return list(dict.fromkeys(found))


def target_names(target: str, names: Collection[str]) -> list[str]:
    """The columns that a spec's `target` means. An entry that is no list or range stands even if it is unknown."""
    found = []
    for entry in entries_of(target):
        name, listed = find_name(entry, names), "," in entry or ".." in entry
        found += expand_names([entry], names, "target") if listed and name is None else [name or entry]
    return list(dict.fromkeys(found)) or [target]


def _longest_match(parts: list[str], places: dict[str, int], field: str) -> tuple[list[str], int]:
    """The columns meant by the longest run of leading parts that means any, and that run's length."""
    most = 1 + 2 * max((name.count(",") for name in places), default=0) if len(parts) > 1 else 1
    for used in range(min(most, len(parts)), 0, -1):
        if meant := _name_or_range(",".join(parts[:used]), places, field):
            return meant, used
    if not parts[0].strip():
        return [], 1
    ends = [end for end in parts[0].split("..", 1) if end and find_name(end, places) is None]
    raise unknown("column", (ends or parts)[0].strip(), places, field)


def _name_or_range(text: str, places: dict[str, int], field: str) -> list[str]:
    if (name := find_name(text, places)) is not None:
        return [name]
    for dots in re.finditer(r"(?=\.\.)", text):
        first, last = find_name(text[: dots.start()], places), find_name(text[dots.start() + 2 :], places)
        if first is None or last is None:
            continue
        if places[first] > places[last]:
            raise InputError(f'The range "{text}" runs backwards. Write "{last}..{first}".', field)
        return list(places)[places[first] : places[last] + 1]
    return []
