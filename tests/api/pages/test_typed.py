import pytest

from leanfit.errors import InputError
from leanfit.spec.job import parse_spec
from leanfit_api.pages.spec_form import to_keys


def spec_of(**texts):
    return parse_spec(to_keys({"target": "y", **texts}))


@pytest.mark.parametrize(
    "text",
    [
        "Force 1 = 10.5\nÅ = 2",
        "Force 1=10,5\r\n\r\nÅ=2",
        "Force 1\t10,5\r\nÅ\t2\r\n",
        "Column\tCost (€)\nForce 1\t10,50 €\nÅ\t2 €",
        "column,cost\nForce 1,10.5\nÅ,2",
        "Force 1;10,5\nÅ;2",
        "Force 1: $10.50\nÅ: $2",
        "Force 1   10,5\nÅ 2",
    ],
)
def test_costs_are_read_as_they_are_typed_or_pasted(text):
    assert spec_of(costs=text).costs == {"Force 1": 10.5, "Å": 2}


def test_costs_may_be_two_rows_of_a_spreadsheet():
    assert spec_of(costs="900\t902\tc\n1\t2,5\t1,250").costs == {"900": 1, "902": 2.5, "c": 1.25}


def test_any_number_may_have_a_decimal_comma():
    spec = spec_of(budget="10,5", time_limit="0,5", params="alpha = 0,125\nhidden = [1,2]")
    assert (spec.budget, spec.time_limit, spec.params) == (10.5, 0.5, {"alpha": 0.125, "hidden": [1, 2]})


@pytest.mark.parametrize(
    ("key", "text", "words"),
    [
        ("budget", "1,250", "could be 1250 or 1.25"),
        ("costs", "a = 1,250", "could be 1250 or 1.25"),
        ("costs", "a = dear", "dear"),
        ("costs", "a\nb = 2", 'Write "a"'),
        ("time_limit", "soon", "soon"),
    ],
)
def test_a_number_in_doubt_is_refused_by_its_field(key, text, words):
    with pytest.raises(InputError, match=words) as refusal:
        spec_of(**{key: text})
    assert refusal.value.field == key
