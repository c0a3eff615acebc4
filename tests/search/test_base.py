import re
from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import pytest

from leanfit.interface.running import study
from leanfit.search.base import Proposal, ProposalKey, SearchResult, Strategy
from tests.problems import plan_of, planted

ROOT = Path(__file__).parents[2]
SOURCES = [
    path
    for folder in ("core", "api", "cli", "worker")
    for path in (ROOT / folder).rglob("*")
    if path.suffix in (".py", ".html", ".js") and path.parent.name != "reading"
]
"""The reader cannot import a model, and has "blend" among its words for a column of mixing ratios."""
MODULES = {
    entry.name: entry.module
    for entry in (*entry_points(group="leanfit.strategies"), *entry_points(group="leanfit.families", name="blend"))
    if entry.module.startswith("leanfit.")
}
DEFAULTS = {"auto": ["core/leanfit/spec/job.py"], "blend": ["core/leanfit/tasks/base.py"]}
"""The one line in which each is named as a default."""


@pytest.mark.parametrize("name", ["auto", "steady-state", "parsimony", "rfe-pca", "blend"])
def test_nothing_outside_its_own_module_names_or_imports_it(name):
    home, (package, _, module) = ROOT / "core" / MODULES[name].replace(".", "/"), MODULES[name].rpartition(".")
    mention = re.compile(rf"[\"'`]{name}[\"'`]|{package}\.{module}\b|from {package} import .*\b{module}\b")
    outside = [path for path in SOURCES if not path.with_suffix("").is_relative_to(home)]
    named = [path.relative_to(ROOT).as_posix() for path in outside for _ in mention.findall(path.read_text("utf-8"))]
    assert named == DEFAULTS.get(name, [])


class LeadingColumns(Strategy):
    """Proposes the first column, the first two and the first three. Its own losses favour the first."""

    chooses_on_outer = True

    def complete(self, spec, dataset):
        return spec

    def search(self, context):
        yield from ()
        masks = {size: np.arange(len(context.problem.x)) < size for size in (1, 2, 3)}
        proposals = {
            ProposalKey("leading", size): Proposal(context.candidates(mask[None]), size) for size, mask in masks.items()
        }
        return SearchResult(proposals, [], 3)


class Smallest(LeadingColumns):
    def choose(self, keys, losses, shares, task):
        return np.full(len(shares), np.argmin([key.limit for key in keys]))


@pytest.mark.parametrize(("strategy", "size"), [(LeadingColumns(), 3), (Smallest(), 1)])
def test_any_strategys_rule_chooses_among_its_proposals_and_they_make_an_honest_front(strategy, size):
    plan = plan_of(planted(60, 5, lambda x: x[:, :3].sum(axis=1)), model="ridge")
    result = study(replace(plan, strategy=strategy), 1).result
    assert result.features == ["x0", "x1", "x2"][:size]
    assert [point.size for point in result.front] == [1, 2, 3]
    assert all(point.low < point.score < point.high for point in result.front)
    assert "corrected" in result.estimate.method
    assert result.baselines.all_features.value < result.front[0].score
