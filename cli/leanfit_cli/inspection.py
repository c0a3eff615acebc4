"""`leanfit inspect`: how a file is read, and what a job would leave out."""

from typing import Any

from leanfit.report.summary import counted
from leanfit.spec.reading import ReadOptions
from leanfit.spec.validation import validated
from leanfit_cli.run import AsJson, Data
from leanfit_cli.spec_flags import spec_flags
from leanfit_cli.summary import show_notes
from leanfit_cli.terminal import print_json, say, table


@spec_flags(ReadOptions)
def command(data: Data, keys: dict[str, Any], as_json: AsJson = False) -> None:
    """Show each column's kind, missing cells and range or labels, and what a job would leave out and why."""
    from leanfit.data.inspection import inspect_table
    from leanfit.reading import read_table

    inspection = inspect_table(read_table(data, validated(ReadOptions, keys)))
    if as_json:
        print_json(inspection)
        return
    say(f"{counted(inspection.rows, 'row')}, {counted(len(inspection.columns), 'column')}", bold=True)
    rows = [
        [column.name, column.kind, f"{column.missing:,}", column.left_out or "", column.summary]
        for column in inspection.columns
    ]
    table(["column", "kind", "missing", "left out as", "values"], rows, right={2})
    show_notes([*(column.problem for column in inspection.columns if column.problem), *inspection.notes])
