import copy
import re
import shlex
from pathlib import Path

import pytest

import leanfit
from leanfit.data.inspection import Inspection
from leanfit.spec.labels import as_field
from leanfit.spec.messages import Message, Remedy, as_json, as_keyword, parts_of, worded
from leanfit_cli.terminal import as_flag

ODD = Message('"a --drop b" is odd. Use ', Remedy("missing", "n.d. x"), " or ", Remedy("max_size"), ".")


@pytest.mark.parametrize(
    ("text", "remedies"),
    [
        (ODD, 'missing="n.d. x" or "max_size"'),
        (worded(ODD, as_flag), "--missing 'n.d. x' or --max-size"),
        (worded(ODD, as_json), '"missing": "n.d. x" or "max_size"'),
        (worded(ODD, as_field), '"n.d. x" in the field "Missing values" or the field "Most columns"'),
    ],
)
def test_each_interface_words_the_remedies_and_leaves_the_users_text(text, remedies):
    assert text == f'"a --drop b" is odd. Use {remedies}.'


@pytest.mark.parametrize(
    ("terms", "text"),
    [
        (as_keyword, 'search={"eliminate": False}'),
        (as_json, '"search": {"eliminate": false}'),
        (as_flag, "--search eliminate=False"),
        (as_field, '"eliminate = False" in the field "Search settings"'),
    ],
)
def test_a_dotted_key_is_worded_within_its_parent(terms, text):
    assert terms(Remedy("search.eliminate", False)) == text


def test_a_flag_can_be_pasted_into_a_shell():
    assert shlex.split(as_flag(Remedy("drop", "it's $HOME; `x`"))) == ["--drop", "it's $HOME; `x`"]


def test_parts_outlive_joining_copying_and_storing():
    assert Message("Note: ", ODD).parts == ("Note: ", *ODD.parts)
    assert copy.deepcopy(ODD).parts == ODD.parts
    inspection = Inspection(rows=1, columns=[], notes=[ODD])
    assert Inspection.model_validate_json(inspection.model_dump_json(context=parts_of)).notes[0].parts == ODD.parts
    assert inspection.model_dump()["notes"] == [str(ODD)]


def test_the_library_names_no_flag():
    files = [path for path in Path(leanfit.__file__).parent.rglob("*") if path.suffix in (".py", ".html")]
    assert len(files) > 100
    assert not [path.name for path in files if re.search(r"(?<![\w(-])--[a-z]", path.read_text("utf-8"))]
