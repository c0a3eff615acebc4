"""`leanfit compare`: a job for each combination of the varied keys, and which of them differ."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from leanfit.comparison.conclusions import conclusions, p_text, standing
from leanfit.comparison.result import Comparison, Entry, label, spelt
from leanfit.errors import InputError
from leanfit.report.summary import metric_label, range_text, score_text
from leanfit_cli.run import AsJson, Data, Out, Server, Workers, checked_spec, run_here, run_there
from leanfit_cli.spec_flags import spec_flags
from leanfit_cli.terminal import as_flag, print_json, say, table, tell

if TYPE_CHECKING:
    from leanfit.comparison.variants import Variant
    from leanfit.outputs.folder import OutputFolder
    from leanfit.study.plan import Plan

Vary = Annotated[
    list[str], typer.Option(metavar="KEY=A,B,...", help="A spec key, such as model or search.step, and its values.")
]


@spec_flags()
def command(
    data: Data,
    vary: Vary,
    keys: dict[str, Any],
    out: Out = None,
    as_json: AsJson = False,
    workers: Workers = None,
    server: Server = None,
) -> None:
    """Run a job on DATA for each combination of the --vary keys, on the same outer folds, and test which differ.

    Finished jobs are kept: the same command goes on where it was stopped.
    """
    spec, varied = checked_spec(keys, server, workers), _varied(vary)

    from leanfit.comparison.running import COMPARISON_FILE, compare_in
    from leanfit.comparison.variants import variants_of
    from leanfit.data.dataset import read_for_job
    from leanfit.outputs.folder import key_of, new_folder

    source = read_for_job(data, spec)
    variants = variants_of(source, spec, varied)
    out = out or new_folder(f"{data.stem} {spec.target} compare", key_of(variants[0].plan(source)))

    def run_job(variant: "Variant", plan: "Plan", folder: "OutputFolder") -> Mapping[str, bytes]:
        tell(f"Job {variants.index(variant) + 1} of {len(variants)}: {label(variant.values)}")
        return run_there(server, data, variant.spec) if server else run_here(plan, folder, workers)

    comparison = compare_in(out, source, variants, run_job, as_flag)
    saved = f"Saved in {out}: {COMPARISON_FILE}, report.html and a folder for each job."
    if as_json:
        print_json(comparison)
        tell(saved)
    else:
        _show(comparison)
        say(saved)


def _varied(options: list[str]) -> dict[str, list[Any]]:
    varied: dict[str, list[Any]] = {}
    for option in options:
        path, equals, text = option.partition("=")
        if not equals:
            raise InputError(f'--vary takes KEY=A,B,..., such as model=ridge,forest, not "{option}".', "vary")
        name, dot, inner = path.strip().partition(".")
        varied.setdefault(name.replace("-", "_") + dot + inner, []).extend(_values(text))
    return varied


def _values(text: str) -> list[Any]:
    """JSON values, which may hold commas of their own; or else words, and numbers among them."""
    try:
        return list(json.loads(f"[{text}]"))
    except ValueError:
        return [value for word in text.split(",") for value in _values(word)] if "," in text else [text.strip()]


def _show(comparison: Comparison) -> None:
    entries, name = comparison.entries, metric_label(comparison.metric)
    for warning in dict.fromkeys(warning for entry in entries for warning in entry.warnings):
        say(warning, bullet="! ")
    keys = list(entries[0].values)
    header = [*keys, "columns", f"honest {name}", "95% interval", "p", "winner", "search", "median", "deviation", "in"]
    rows = [[*map(spelt, entry.values.values()), *_cells(comparison, at, entry)] for at, entry in enumerate(entries)]
    table(header, rows, right={len(keys) + place for place in (0, 1, 3, 5, 6, 7)})
    say()
    for place, sentence in enumerate(conclusions(comparison)):
        say(sentence, bold=not place)


def _cells(comparison: Comparison, at: int, entry: Entry) -> list[str]:
    metric, estimate, runs = comparison.metric, entry.estimate, entry.runs
    honest = [score_text(metric, estimate.value), range_text(metric, estimate.low, estimate.high)] if estimate else []
    repeated = sum(runs.sizes.values()) > 1
    return [
        f"{round(entry.mean_size, 1):g}",
        *(honest or ["", ""]),
        p_text(comparison, at),
        standing(comparison, at),
        score_text(entry.metric, runs.mean),
        *(score_text(entry.metric, value) if repeated else "" for value in (runs.median, runs.deviation)),
        metric_label(entry.metric) if {other.metric for other in comparison.entries} != {metric} else "",
    ]
