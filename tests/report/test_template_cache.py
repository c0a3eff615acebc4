import platformdirs
import pytest
from jinja2 import DictLoader, Environment

from leanfit.report.template_cache import TemplateCache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path / name)
    return tmp_path / "leanfit"


def render(source):
    environment = Environment(loader=DictLoader({"page": source}), bytecode_cache=TemplateCache())
    return environment.get_template("page").render(x=2)


def test_a_template_is_compiled_again_only_when_it_changes(folder, monkeypatch):
    assert render("{{ x + 1 }}") == "3"
    assert render("{{ x + 2 }}") == "4"
    monkeypatch.delattr(Environment, "compile")
    assert render("{{ x + 2 }}") == "4"


def test_a_damaged_file_is_passed_over(folder):
    render("{{ x }}")
    [file] = folder.glob("*/*")
    file.write_bytes(file.read_bytes()[:30])
    assert render("{{ x }}") == "2"


def test_a_folder_that_cannot_be_made_is_passed_over(folder):
    folder.write_text("a file in its place")
    assert render("{{ x }}") == "2"
