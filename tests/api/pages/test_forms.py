import html
import re

import pytest

from leanfit.spec.job import JobSpec, parse_spec
from leanfit_api.pages.spec_form import OPTIONS, to_keys, to_texts
from leanfit_worker.coordinator import Coordinator
from tests.api.pages.acting import mistakes
from tests.problems import planted
from tests.services import TABLE, ended, submit, upload


def test_the_form_offers_every_key_of_the_spec():
    assert {"drop", *(option.key for option in OPTIONS)} == JobSpec.model_fields.keys()


def test_a_spec_survives_the_form():
    keys = {
        "header": 0,
        "missing": ["-9,99", "n/a"],
        "keep": ["a,b", "c"],
        "together": [["d..f"], ["g"]],
        "costs": {"x = y": 2.5},
        "search": {"variant": "dfs", "ranges": {"alpha": [1, 2]}},
        "model": "sklearn.pipeline.Pipeline",
        "params": {"steps": [["a=b", {"model": "sklearn.linear_model.Ridge"}]]},
        "budget": 0,
    }
    assert parse_spec({"target": "y", **to_keys(to_texts(keys))}) == parse_spec({"target": "y", **keys})


@pytest.mark.parametrize(
    ("field", "text", "words"),
    [
        ("target", "", "Choose the column"),
        ("max_size", "many", "integer"),
        ("keep", "x11", 'Did you mean "x1"'),
        ("search", "populatoin = 9", "search.population"),
        ("costs", "x1", "name = value"),
        ("metric", "f1", "not for regression"),
        ("model", "subprocess.Popen", "LEANFIT_ESTIMATORS"),
        ("header", "-1", "greater than"),
    ],
)
def test_a_mistake_is_shown_beside_its_field_and_no_job_starts(rest, visitor, field, text, words):
    form = {"target": "y", "strategy": "steady-state", "seed": "77", "drop": ["x3"], field: text}
    response = visitor.post(f"/datasets/{upload(rest).json()['id']}", data=form)
    assert list(mistakes(response)) == [field]
    assert words in mistakes(response)[field]
    assert 'value="77"' in response.text
    assert 'value="x3" checked' in response.text
    assert rest.get("/v1/jobs").json()["total"] == 0


def test_a_file_that_cannot_be_read_is_refused_beside_the_field(visitor):
    assert mistakes(visitor.post("/datasets", files={"file": ("e.csv", b"")})) == {"file": "The file is empty."}


def test_a_file_is_read_again_with_other_options(rest, visitor):
    path = f"/datasets/{upload(rest).json()['id']}"
    assert '<option value="">category' not in visitor.get(path).text
    assert '<option value="">category' in visitor.post(path, data={"read": "", "target": "y", "categorical": "x2"}).text
    assert rest.get("/v1/jobs").json()["total"] == 0


def test_thousands_of_columns_can_be_ticked(rest, visitor):
    content = planted(20, 4000, lambda x: x[:, 0]).round(2).to_csv(index=False).encode()
    drop = [f"x{place}" for place in range(5, 4000)]
    visitor.post(f"/datasets/{upload(rest, content).json()['id']}", data={"target": "y", "drop": [*drop, "y"]})
    assert rest.get("/v1/jobs").json()["items"][0]["spec"]["drop"] == drop


def test_running_again_starts_from_the_jobs_options_with_ranges_ticked(rest, visitor):
    page = visitor.get(f"/jobs/{submit(rest, drop='x2..x3', seed=41).json()['id']}/again").text
    assert re.findall(r'value="(\w+)" checked', page) == ["x2", "x3"]
    for kept in ('value="y" selected', 'value="41"', "population = 16"):
        assert kept in page


def test_long_lists_are_paged(rest, visitor):
    for number in range(51):
        upload(rest, b"a,b\n1,2\n3,4\n", f"table-{number}.csv")
    first, second = (visitor.get(f"/datasets?offset={offset}").text for offset in (0, 50))
    assert (first.count(".csv</a>"), second.count(".csv</a>")) == (50, 1)
    assert 'href="?offset=50"' in first


def test_a_model_of_no_column_has_a_report_and_predicts_the_mean(service, rest, visitor):
    noise = planted(40, 3, lambda x: 5, seed=1)
    with Coordinator(service.database, service.backend):
        form = visitor.post("/datasets", files={"file": ("noise.csv", noise.to_csv(index=False))})
        job = ended(rest, visitor.post(form.url, data={"target": "y"}).url.path.rpartition("/")[2])["id"]
    assert "No column was shown to predict y" in visitor.get(f"/jobs/{job}").text
    assert "no signal</span> 0 columns" in visitor.get("/jobs").text
    what_if = visitor.get(f"/jobs/{job}/what-if").text
    assert f"<b>{noise['y'].mean():.2f}</b>" in what_if
    assert "the saved one only guesses" in what_if


def test_what_if_repeats_the_reports_warnings_and_says_when_there_is_no_estimate(service, rest, visitor):
    leaky = upload(rest, TABLE.assign(inches=TABLE["y"] / 25.4).to_csv(index=False).encode()).json()["id"]
    with Coordinator(service.database, service.backend):
        job = ended(rest, submit(rest, leaky, outer="none").json()["id"])["id"]
    page = visitor.get(f"/jobs/{job}/what-if").text
    link = html.unescape(re.search(r'run again with <a [^>]*href="([^"]+)">Leave out: inches', page)[1])
    assert 'value="inches" checked' in visitor.get(link).text
    assert link in html.unescape(visitor.get(f"/jobs/{job}").text)
    assert "There is no estimate for new data" in page


def test_messages_name_keys_and_never_flags(service, rest, visitor):
    table = TABLE.assign(**{"<u>": TABLE["y"] / 25.4, "café": ["broken", *TABLE["x0"][1:]]})
    content = table.to_csv(index=False).encode("cp1252")
    dataset, file = upload(rest, content).json()["id"], {"file": ("new.csv", content)}
    with Coordinator(service.database, service.backend):
        job = ended(rest, submit(rest, dataset, drop="café").json()["id"])["id"]
    answers = [
        (submit(rest, dataset), 'use "missing": "broken"'),
        (visitor.post(f"/datasets/{dataset}", data={"target": "y"}), ">Missing values: broken</button>"),
        (rest.get(f"/v1/datasets/{dataset}/inspect"), '"categorical": "café" or "drop": "café"'),
        (rest.get(f"/v1/datasets/{dataset}/inspect?header=1"), 'with "encoding"'),
        (visitor.get(f"/jobs/{job}"), 'run again with "<u>" in the field "Leave out"'),
        (visitor.post(f"/jobs/{job}/what-if/file", files=file), ">Encoding</a>"),
        *((rest.post(f"/v1/jobs/{job}/{route}", files=file), 'with "encoding"') for route in ("predict", "score")),
    ]
    for response, words in answers:
        text = html.unescape(response.text).replace('\\"', '"')
        assert words in text
        assert re.findall(r" --\w+", text) == []
    assert "<u>" not in answers[4][0].text


def test_a_file_in_another_code_page_goes_through_the_form_and_the_routes(service, rest, visitor):
    content = TABLE.rename(columns={"x1": "Сила", "y": "Глубина"}).to_csv(index=False).encode("cp1251")
    form = visitor.post("/datasets", files={"file": ("ru.csv", content)})
    assert "Глубина" not in form.text
    assert "Глубина" in visitor.post(form.url, data={"read": "", "encoding": "cp1251"}).text
    assert list(mistakes(visitor.post(form.url, data={"read": "", "encoding": "cp125"}))) == ["encoding"]
    dataset = upload(rest, content, encoding="cp1251").json()["id"]
    with Coordinator(service.database, service.backend):
        job = ended(rest, submit(rest, dataset, target="Глубина").json()["id"])["id"]
    assert "Сила" in rest.get(f"/v1/jobs/{job}/result").json()["features"]
    predicted = rest.post(f"/v1/jobs/{job}/predict", files={"file": ("new.csv", content)}).json()
    assert len(predicted["predictions"]) == len(TABLE)
