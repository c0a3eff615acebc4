"""Training rows as the table has them, for a family that codes its own columns."""

from collections.abc import Sequence

from leanfit.arrays import Ints
from leanfit.data.problem import Heading
from leanfit.models.family import Sample


class RawSample(Sample):
    """`x` is (columns, rows): numbers in their own units or level codes, and NaN where a cell is missing."""

    table: Sequence[Heading]
    """Of every usable column."""
    headings: Sequence[Heading]
    """Of the columns in `x`."""

    @classmethod
    def of(cls, sample: Sample, table: Sequence[Heading], headings: Sequence[Heading]) -> "RawSample":
        raw = cls(*sample)
        raw.table, raw.headings = table, headings
        return raw

    def part(self, inputs: Ints, rows: Ints) -> "RawSample":
        return self.of(super().part(inputs, rows), self.table, [self.headings[column] for column in inputs])
