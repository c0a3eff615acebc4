import tomllib
from importlib.metadata import EntryPoint, EntryPoints
from pathlib import Path

import numpy as np
import pytest

import leanfit
from leanfit.models.family import Family, load_family
from leanfit.spec import registry
from leanfit.stats.metrics import METRICS, REPORTED, Metric

OURS = "leanfit.stats.metrics:MAE"


def metrics_of(monkeypatch, *values):
    monkeypatch.setattr(registry, "_INSTALLED", EntryPoints(EntryPoint("name", value, "group") for value in values))
    return registry.Registry("metric", "group")


def test_the_installed_entry_points_are_those_of_the_source():
    groups = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]["entry-points"]
    installed = [list(each) for each in (registry.FAMILIES, registry.STRATEGIES, registry.METRICS)]
    assert installed == [sorted(group) for group in groups.values()]
    assert set(registry.METRICS) < set(REPORTED)


def test_another_package_cannot_take_over_one_of_our_names(monkeypatch):
    assert metrics_of(monkeypatch, "math:pi", OURS).load("name", Metric) is METRICS["mae"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["math:pi", "math:e"], "from math:pi and math:e, is installed more than once"),
        (["absent_module:METRIC"], "cannot be loaded: ModuleNotFoundError"),
        (["math:pi"], "is not an instance of Metric"),
        ([], 'No metric "name"'),
    ],
)
def test_a_faulty_package_is_named_when_it_is_used_and_not_before(monkeypatch, values, message):
    metrics = metrics_of(monkeypatch, *values)
    with pytest.raises(leanfit.InputError, match=message) as raised:
        metrics.load("name", Metric)
    assert raised.value.field == "metric"


@pytest.mark.parametrize("name", registry.FAMILIES)
def test_a_family_declares_that_it_ranks_inputs_just_if_it_does(name):
    family = load_family(name)
    assert family.ranks_inputs == (type(family).importance is not Family.importance)


@pytest.mark.parametrize("strategy", ["auto", "parsimony"])
def test_a_blend_with_every_weight_zero_is_refused_by_field(strategy):
    table, params = np.random.default_rng(0).normal(size=(30, 4)), {"linear": 0, "kernel": 0, "trees": 0}
    with pytest.raises(leanfit.InputError, match="Every member of the blend has the weight 0") as raised:
        leanfit.run(table, target="4", model="blend", params=params, strategy=strategy)
    assert raised.value.field == "params.linear"
