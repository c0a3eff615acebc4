"""The form for goals and limits, as its user left it, and the keys that it stands for."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from leanfit.errors import InputError
from leanfit.spec.goals import statement
from leanfit.spec.messages import message_of
from leanfit_api.pages.spec_form import lines_of
from leanfit_api.pages.typed import typed_number

CHANCES = {f"{share}%": share / 100 for share in (50, 70, 80, 90, 95, 99)}
USUAL_CHANCE = "90%"
Statement = tuple[str, str]
"""A key of the goals, and an entry for it."""


@dataclass(frozen=True)
class Line:
    """A column, as one row of the form."""

    name: str
    levels: tuple[str, ...] = ()
    low: str = ""
    high: str = ""
    """What was tried of a number."""
    usual: str = "free"
    """How a setting is used, until its user says otherwise: `free` or `out`."""
    idle: bool = False
    copied: bool = False
    """Whether it may be an identifier, which comes from the candidates when it is not set."""

    @property
    def choices(self) -> list[tuple[str, str]]:
        return [(level, level) for level in self.levels]

    @property
    def key(self) -> str:
        """By name, so that a job's two forms share their fields."""
        return f"c{hashlib.sha256(self.name.encode()).hexdigest()[:10]}"


@dataclass(frozen=True)
class GoalForm:
    fields: Sequence[tuple[str, str]] = ()
    errors: dict[str, str] = field(default_factory=dict)
    """By a field's name or a line's key, or under `form`."""

    @cached_property
    def _values(self) -> dict[str, list[str]]:
        values = defaultdict(list)
        for name, value in self.fields:
            values[name].append(value)
        return values

    def all(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def text(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def having(self, name: str, values: Sequence[str]) -> Self:
        others = [each for each in self.fields if each[0] != name]
        return replace(self, fields=[*others, *((name, value) for value in values)])

    def for_trials(self) -> Self:
        """Without the count, and with each free column left to the guess at whether it is a setting at all."""
        kept = [(name, value) for name, value in self.fields if not (name.endswith("-use") and value == "free")]
        return replace(self, fields=kept).having("count", [])

    def use_of(self, line: Line) -> str:
        return self.text(f"{line.key}-use") or line.usual

    def touches(self, line: Line) -> bool:
        return self.use_of(line) != line.usual or bool(self.text(f"{line.key}-step")) or line.key in self.errors

    def keys(self, outcomes: Sequence[Line], settings: Sequence[Line], trials: bool) -> dict[str, Any]:
        """Those of `suggest` if it is for `trials`, or else of `optimize`."""
        wishes = {line.name: list(self._wishes(line)) for line in outcomes}
        if not (outcomes if trials else any(wishes.values())):
            raise InputError("Choose an outcome." if trials else "Give an outcome a goal or a requirement.", "outcomes")
        statements = [each for own in wishes.values() for each in own]
        statements += [each for line in settings for each in self._limits(line)]
        if trials:
            statements += [("target", name) for name, own in wishes.items() if not own]
            statements += [("keep", line.name) for line in settings if self.use_of(line) != "out"]
            statements += [("drop", line.name) for line in settings if self.use_of(line) == "out" and not line.copied]
        keys: dict[str, Any] = {"mixture": lines_of(self.text("mixture")), "count": self.text("count").strip() or None}
        for key, entry in statements:
            keys.setdefault(key, []).append(entry)
        if trials:
            return keys | {"candidates": self.text("candidates") or None}
        return keys | {"chance": CHANCES.get(self.text("chance"))}

    def refused(self, error: InputError, lines: Sequence[Line]) -> Self:
        """With the error beside its field, or in the row of the column that it names first."""
        message, place = message_of(error), error.field or "form"
        if place not in ("outcomes", "mixture", "count", "candidates", *(line.key for line in lines)):
            found = ((re.search(rf'"{re.escape(line.name)}["=<>!]', message), line.key) for line in lines)
            place = min(((match.start(), key) for match, key in found if match), default=(0, "form"))[1]
        return replace(self, errors={place: message})

    def _wishes(self, line: Line) -> Iterator[Statement]:
        goal, sign, level = self.text(f"{line.key}-goal").partition("=")
        if goal == "aim":
            yield goal, f"{line.name}={self._number(line, 'aim', 'Give the value to aim at.')}"
        elif goal in ("maximize", "minimize"):
            yield goal, statement(line.name, sign, level)
        if ticked := self.all(f"{line.key}-be"):
            # One entry for each class, as a label may have a comma in it.
            excluded = [statement(line.name, "!=", level) for level in line.levels if level not in ticked]
            entries = excluded if ticked[1:] else [statement(line.name, "=", ticked[0])]
            yield from (("require", entry) for entry in entries)
        ends = zip((">=", "<="), self._span(line, "least", "most"), strict=True)
        yield from (("require", f"{line.name}{relation}{end}") for relation, end in ends if end)

    def _limits(self, line: Line) -> Iterator[Statement]:
        use = self.use_of(line)
        if use == "fix":
            value = self.text(f"{line.key}-at") if line.levels else self._number(line, "at", "Give the value to hold.")
            yield use, statement(line.name, "=", value)
        elif use == "range" and line.levels:
            if not (ticked := self.all(f"{line.key}-among")):
                raise InputError("Tick at least one.", line.key)
            yield use, statement(line.name, "=", ",".join(ticked))
        elif use == "range" and any(span := self._span(line, "from", "to")):
            yield use, f"{line.name}={'..'.join(span)}"
        if use in ("free", "range") and (step := self._number(line, "step")):
            yield "step", f"{line.name}={step}"

    def _span(self, line: Line, first: str, last: str) -> tuple[str, str]:
        low, high = self._number(line, first), self._number(line, last)
        if low and high and ":" not in low + high and float(low) > float(high):
            raise InputError(f"The low end, {low}, is above the high end, {high}.", line.key)
        return low, high

    def _number(self, line: Line, part: str, if_empty: str = "") -> str:
        """With a decimal point, or a length of time such as 1:30:00."""
        if not (text := self.text(f"{line.key}-{part}").strip()) and if_empty:
            raise InputError(if_empty, line.key)
        if not text or ":" in text:
            return text
        if isinstance(number := typed_number(text, line.key), str):
            raise InputError(f'"{text:.60}" is not a number.', line.key)
        return f"{number:.15g}"
