"""How to read a file, where the reader's own guess is wrong."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

LIST_KEYS = ("missing", "undetected", "categorical", "numeric")
SEPARATORS = {"tab": "\t", "space": " ", "none": "\x1f"}
"""The separators that go by a name. With `none`, each line is one cell."""
SEPARATOR_NAMES = {mark: name for name, mark in SEPARATORS.items()}
_MARKS = {"comma": ",", "point": ".", "dot": ".", "semicolon": ";", "bar": "|", "\\t": "tab", **SEPARATOR_NAMES}
Entries = Annotated[tuple[str, ...], BeforeValidator(lambda v: (v,) if isinstance(v, str | int | float) else v)]
"""One entry may be given without a list."""


class ReadOptions(BaseModel):
    """The reading keys of a spec. They are also an upload's fields, and are kept with the model."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    sheet: str | None = Field(None, description="The sheet of a workbook, by name or by number from 1.")
    header: int | None = Field(
        None,
        ge=0,
        le=1_000_000,
        description="The line of the file that holds the column names, from 1; 0 if none does.",
    )
    skip: int | None = Field(
        None, ge=0, le=1_000_000, description="How many lines under the header are not data, such as units."
    )
    separator: str | None = Field(None, description="What parts the cells: one character, or tab, space or none.")
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark (. or ,), which settles what 1.234 and 1,234 mean."
    )
    transpose: bool = Field(False, description="Each sample is a column of the file, and each variable a line.")
    encoding: str | None = Field(
        None, description="The code page of a text file that is not Unicode, such as cp1251; by default cp1252."
    )
    missing: Entries = Field((), description="More spellings of a missing cell, such as -200.")
    undetected: Entries = Field((), description="More spellings of a value under the detection limit, such as n.d.")
    categorical: Entries = Field((), description="Columns to read as categories, whatever they hold.")
    numeric: Entries = Field((), description="Columns to read as numbers, though they look like codes.")

    @field_validator("separator", "decimal", mode="before")
    @classmethod
    def _mark_by_name(cls, value: Any) -> Any:
        return _MARKS.get(value.lower(), value) if isinstance(value, str) else value

    @field_validator("separator")
    @classmethod
    def _can_part_cells(cls, value: str | None) -> str | None:
        if value is None or value in SEPARATORS:
            return value
        if len(value) != 1 or value.isalnum() or value in '"\r\n\0':
            raise ValueError("it should be one character that is no letter, digit or quote; or tab, space or none")
        return value

    def for_new_rows(self) -> "ReadOptions":
        """What a model keeps. Its columns' notations stand in for the keys that would harm a file saved otherwise."""
        return self.model_copy(update={"decimal": None, "skip": None, "numeric": ()})
