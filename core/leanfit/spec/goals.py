"""What is wanted of a process. Flags, keywords and JSON all become one of these."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from leanfit.spec.reading import Entries, ReadOptions

MOST_SETTINGS = 100
MOST_ENTRIES = 500


def _as_text(value: Any) -> str:
    """A pair of numbers is a range, open where one is None. Any other list is of the values that are allowed."""
    if not isinstance(value, list | tuple):
        return str(value)
    if len(value) == 2 and not any(isinstance(end, str | bool) for end in value):
        return "..".join("" if end is None else str(end) for end in value)
    return ",".join(map(str, value))


def statement(name: str, relation: str, text: str) -> str:
    """A space keeps a label such as `<5` from being read as part of the relation."""
    return f"{name}{relation}{' ' * text.startswith(('<', '>', '='))}{text}"


def _as_entries(given: Any) -> Any:
    if isinstance(given, Mapping):
        return [statement(name, "=", _as_text(value)) for name, value in given.items()]
    return (given,) if isinstance(given, str | int | float) else given


Statements = Annotated[tuple[str, ...], Field(max_length=MOST_ENTRIES), BeforeValidator(_as_entries)]
"""Entries such as `feed=600..900`, which only the columns' names can split. `{"feed": [600, 900]}` gives the same."""


def _flag(form: str, description: str) -> Any:
    return Field((), description=description, examples=[form])


class Goals(BaseModel):
    """The goals and requirements on the outcomes, and the limits on the settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    maximize: Statements = _flag("COL", "An outcome to make high; or COL=CLASS, to make that class likely.")
    minimize: Statements = _flag("COL", "An outcome to make low; or COL=CLASS, to make that class unlikely.")
    aim: Statements = _flag("COL=40", "An outcome to bring near a value.")
    require: Statements = _flag("COL<=3.2", "What an outcome must meet: COL<=3.2, COL=38..42, COL=GOOD, COL!=BAD.")
    fix: Statements = _flag("COL=VALUE", "A setting to hold at one value.")
    range: Statements = _flag("COL=A..B", "The span of a setting, or its values as COL=A,B,C; by default as tried.")
    step: Statements = _flag("COL=0.5", "The steps in which a setting can be made.")
    mixture: Statements = _flag("A,B,C", "Settings with a fixed sum, as tried or as in A,B,C=100; none for no such.")
    count: int | None = Field(None, ge=1, le=MOST_SETTINGS, description="How many: by default 5 settings, or 4 trials.")
    seed: int = Field(0, ge=0, lt=2**32, description="The same seed gives the same answer.")

    @field_validator("mixture", mode="before")
    @classmethod
    def _one_mixture_or_many(cls, value: Any) -> Any:
        """A flat list of plain names is one mixture."""
        if not isinstance(value, list | tuple) or not value:
            return value
        flat = all(isinstance(entry, str) and "," not in entry and ".." not in entry for entry in value)
        entries = [value] if flat else value
        return [",".join(map(str, entry)) if isinstance(entry, list | tuple) else entry for entry in entries]


class OptimizeSpec(Goals):
    """What `optimize` takes."""

    chance: float = Field(0.9, gt=0, lt=1, description="The chance of meeting every requirement that is enough.")


class SuggestSpec(Goals, ReadOptions):
    """What `suggest` takes."""

    target: Entries = Field((), description="Outcomes with no goal: to learn about, and never to set.")
    drop: Entries = Field((), description="Columns that are not settings; a..b is a range.")
    keep: Entries = Field((), description="Columns that are settings, though they do not look it.")

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))
