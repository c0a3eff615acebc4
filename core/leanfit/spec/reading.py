"""How to read a file, where the reader's own guess is wrong."""

from pydantic import BaseModel, ConfigDict, Field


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
    encoding: str | None = Field(
        None, description="The code page of a text file that is not Unicode, such as cp1251; by default cp1252."
    )
    missing: tuple[str, ...] = Field((), description="More spellings of a missing cell, such as -200.")
    categorical: tuple[str, ...] = Field((), description="Columns to read as categories, whatever they hold.")
