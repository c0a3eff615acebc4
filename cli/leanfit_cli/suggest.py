"""`leanfit suggest`: the trials to run next, as CSV."""

from pathlib import Path
from typing import Annotated, Any

import typer

from leanfit.spec.goals import SuggestSpec
from leanfit.spec.validation import validated
from leanfit_cli.optimize import show
from leanfit_cli.predict import Server
from leanfit_cli.spec_flags import spec_flags


@spec_flags(SuggestSpec)
def command(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="The trials so far: five or more with an outcome.")],
    keys: dict[str, Any],
    candidates: Annotated[Path | None, typer.Option(metavar="FILE", help="The trials to choose from.")] = None,
    bare: Annotated[bool, typer.Option("--bare", help="No header and no predictions: lines for a text file.")] = False,
    server: Server = None,
) -> None:
    """Write CSV to stdout, best first: a varied batch of trials in the columns of DATA, to paste under it, and then
    what to expect of each. Rows of DATA with no outcome yet count as under way.

    With --target and no goal, they are the trials that would teach the most about that outcome. With --server, the
    files are uploaded, and stay among your data sets.
    """
    spec = validated(SuggestSpec, keys)
    if server:
        from leanfit_service.client import Client

        with Client(server) as client:
            show(client.next_trials(data, spec, candidates), bare)
        return

    from leanfit.decisions.suggesting import suggest
    from leanfit.reading import read_table

    show(suggest(read_table(data, spec.reading), spec, candidates), bare)
