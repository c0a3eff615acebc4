"""Running a comparison's jobs, and keeping each finished one in a folder of its own."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import JsonValue, ValidationError
from pydantic_core import to_jsonable_python

from leanfit.comparison.page import render_comparison
from leanfit.comparison.result import Comparison, spelt
from leanfit.comparison.standings import Standings
from leanfit.comparison.variants import Variant, variants_of
from leanfit.errors import InputError
from leanfit.interface.keywords import job_inputs
from leanfit.interface.running import study
from leanfit.joint_result import results_of
from leanfit.outputs import REPORT_FILE, RESULT_FILE, job_files, open_files, read_files
from leanfit.outputs.folder import OutputFolder, claim, key_of
from leanfit.release import VERSION
from leanfit.spec.messages import Terms, as_keyword
from leanfit.study.plan import Plan
from leanfit.table import Table

COMPARISON_FILE = "comparison.json"

Runner = Callable[[Variant, Plan, OutputFolder], Mapping[str, bytes]]
"""Runs one job, here or on a service, and returns its files."""


def compare(
    data: Any,
    target: Any = None,
    *,
    vary: Mapping[str, Iterable[Any]],
    out: str | PathLike[str] | None = None,
    workers: int | None = None,
    **spec: Any,
) -> Comparison:
    """Run a job for each combination of the values in `vary`, on the same outer folds, and test which differ.

    A key of `vary` is a spec key, or a dotted one such as `search.population`; the rest is as for `run`. With `out`,
    each job is saved in a folder within it, and a job that has already finished there is not run again.
    """
    table, base, family = job_inputs(data, {"target": target, **spec})
    if family and out is not None:
        raise InputError('No spec can name this estimator, so it cannot be saved. Leave "out" out.', "model")
    variants = variants_of(table, base, _listed(vary), family)

    def run_job(_: Variant, plan: Plan, folder: OutputFolder) -> Mapping[str, bytes]:
        with folder.answers() as log:
            return job_files(study(plan, workers, log))

    if out is not None:
        return compare_in(Path(out).expanduser(), table, variants, run_job, as_keyword)
    standings = Standings(variants[0].plan(table))
    for variant in variants:
        plan = variant.plan(table)
        standings.enter(variant, _folder_name(variant, plan), results_of(study(plan, workers).result)[plan.spec.target])
    return standings.comparison()


def compare_in(out: Path, table: Table, variants: Sequence[Variant], run_job: Runner, terms: Terms) -> Comparison:
    """The comparison of the jobs saved in `out`, having run those that are not there yet."""
    _check_ours(out)
    standings = Standings(variants[0].plan(table))
    for variant in variants:
        plan = variant.plan(table)
        path = out / _folder_name(variant, plan)
        with claim(path, key_of(plan)) as folder:
            if not _finished(path):
                folder.write(run_job(variant, plan, folder))
            files = read_files(path)
        standings.enter(variant, path.name, results_of(open_files(files, path)[0])[plan.spec.target])
    comparison, staged = standings.comparison(), out / ".leanfit-comparison"
    summary, report = comparison.model_dump_json(indent=2) + "\n", render_comparison(comparison, terms)
    for name, text in ((COMPARISON_FILE, summary), (REPORT_FILE, report)):
        staged.write_bytes(text.encode())
        staged.replace(out / name)
    return comparison


def _folder_name(variant: Variant, plan: Plan) -> str:
    """It does not depend on the other jobs, so a wider comparison finds those of a narrower one."""
    words = re.findall("[A-Za-z0-9]+", " ".join(map(spelt, variant.values.values())))
    return "-".join([*"-".join(words)[:40].split(), key_of(plan)[:8]])


def _finished(path: Path) -> bool:
    if not (path / RESULT_FILE).exists():
        return False
    return open_files(read_files(path), path)[0].provenance.versions["leanfit"] == VERSION


def _check_ours(out: Path) -> None:
    """An earlier comparison's summary and report may be replaced, as its jobs stay."""
    present = [out / name for name in (COMPARISON_FILE, REPORT_FILE) if (out / name).exists()]
    try:
        if present:
            Comparison.model_validate_json(present[0].read_bytes())
    except (ValidationError, OSError):
        raise InputError(
            f'"{present[0]}" is not a comparison\'s and would be replaced. Choose another folder.'
        ) from None


def _listed(vary: Mapping[str, Iterable[Any]]) -> dict[str, list[JsonValue]]:
    """NumPy's numbers and arrays, ranges and tuples become their JSON kind."""
    try:
        listed = to_jsonable_python(
            vary, fallback=lambda value: value.tolist() if hasattr(value, "tolist") else list(value)
        )
    except (TypeError, ValueError):
        listed = None
    if not (isinstance(listed, dict) and all(isinstance(values, list) for values in listed.values())):
        raise InputError('"vary" maps keys to lists of plain values, as in {"model": ["ridge", "forest"]}.', "vary")
    return listed
