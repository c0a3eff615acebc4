import html
import re

import pytest

from leanfit.spec.job import parse_spec
from leanfit_service.store import jobs
from tests.api.pages.acting import text_of
from tests.problems import QUICK
from tests.services import TABLE, submit, upload

MANY = [f"column {place}" for place in range(40)]


@pytest.fixture
def add(service, rest):
    def add_job(name="planted.csv", **keys):
        spec = parse_spec({"target": "y", **QUICK, "drop": MANY, **keys})
        return jobs.add_job(service.database, upload(rest, name=name).json()["id"], spec).id

    return add_job


def rows(response):
    return dict(re.findall(r'<tr id="job-(\w+)">(.*?)</tr>', response.text, re.DOTALL))


@pytest.mark.parametrize(
    ("keys", "marked"),
    [
        ({"seed": 9}, "9"),
        ({"drop": [*MANY[:30], "other", *MANY[31:]]}, "other"),
        ({"search": QUICK["search"] | {"elite": 3}}, "elite = 3"),
        ({"sheet": "<b>2"}, "<b>2"),
    ],
)
def test_the_one_difference_between_two_jobs_is_marked(visitor, add, keys, marked):
    add()
    other = add(**keys)
    assert list(map(html.unescape, re.findall("<b>(.*?)</b>", rows(visitor.get("/jobs"))[other]))) == [marked]


def test_a_job_is_found_among_many_by_its_words_status_or_file(rest, visitor, add):
    ids = [add(seed=seed) for seed in range(60)]
    other = add("Prüfung.csv", target="Tiefe %", max_size=3)
    rest.post(f"/v1/jobs/{ids[7]}/cancel")

    def found(**query):
        return list(rows(visitor.get("/jobs", params=query)))

    assert found(q="seed: 1") == found(q="planted SEED=1") == found(q=ids[1][:6]) == [ids[1]]
    assert found(q="PRÜF") == found(q="%") == found(q="max_size") == [other]
    assert found(dataset=rest.get(f"/v1/jobs/{other}").json()["dataset"]) == [other]
    assert found(status="cancelled") == found(q="seed", status="cancelled") == [ids[7]]
    assert "No job matches" in visitor.get("/jobs?q=nothing&status=").text
    older = re.search(r'href="(\?[^"]+)">Older', visitor.get("/jobs?q=planted").text)[1]
    assert list(rows(visitor.get(f"/jobs{html.unescape(older)}"))) == ids[9::-1]


def test_each_jobs_files_have_names_of_their_own(visitor, finished):
    table = TABLE.rename(columns={"y": 'a/"ж"'})
    ids = [finished(table, "one; two.csv", target='a/"ж"', seed=seed, max_size=1) for seed in (1, 2)]
    for job in ids:
        named = visitor.get(f"/jobs/{job}/files/result.json").headers["content-disposition"]
        assert named.endswith(f"''a_%D0%B6-one_two-{job[:6]}-result.json")


def test_a_data_set_in_use_is_named_by_its_file_and_links_its_jobs(rest, visitor):
    job = submit(rest).json()
    submit(rest, upload(rest, name="other.csv").json()["id"])
    refused = visitor.post(f"/datasets/{job['dataset']}/delete")
    assert (refused.status_code, list(rows(refused))) == (409, [job["id"]])
    assert "planted.csv is in use" in text_of(refused.text)
    assert '"planted.csv" is in use' in rest.delete(f"/v1/datasets/{job['dataset']}").json()["detail"]
