"""The reference pages name everything that the product offers."""

import re

import pytest

from leanfit.joint_result import JointResult
from leanfit.models.family import load_family
from leanfit.result import Result
from leanfit.search.base import load_strategy
from leanfit.spec.job import JobSpec
from leanfit.spec.registry import FAMILIES, METRICS, STRATEGIES
from leanfit_api.app import create_app
from leanfit_api.service import Service
from leanfit_cli.main import COMMANDS
from leanfit_migrations import open_database
from leanfit_service.settings import Settings
from tests.docs.manual import text_of


def unnamed(page, names):
    text = text_of(f"docs/{page}.md")
    return [name for name in names if not re.search(f"`{re.escape(name)}[` ]", text)]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("command", COMMANDS),
        ("spec", [*JobSpec.model_fields, *METRICS]),
        ("results", Result.model_fields),
        ("targets", JointResult.model_fields),
        ("rest", [f"LEANFIT_{name.upper()}" for name in Settings.model_fields]),
        ("strategies/README", STRATEGIES),
    ],
)
def test_a_page_names_every_key_of_its_topic(page, names):
    assert unnamed(page, names) == []


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_and_its_settings_are_described(name):
    assert unnamed("models", [name, *(setting.name for setting in load_family(name).settings)]) == []


@pytest.mark.parametrize("name", STRATEGIES)
def test_a_strategys_page_names_its_settings(name):
    keys = unnamed(f"strategies/{name}", load_strategy(name).settings.model_fields)
    assert unnamed(f"strategies/{name}", [f"search.{key}" for key in keys]) == []


def test_every_route_is_listed(tmp_path):
    with open_database(Settings(home=tmp_path)) as database:
        paths = create_app(Service(database, "token", None)).openapi()["paths"]
    text = text_of("docs/rest.md")
    assert len(paths) > 10
    assert [path for path in paths if re.sub(r".*/", "/", re.sub(r"\{\w+\}", "{id}", path)) + "`" not in text] == []
