import json
import re

import pytest

from leanfit.study.joint import running
from leanfit_cli.main import run_command
from tests.services import CSV, ServeProcess

JOB = ["compare", "planted.csv", "--target", "y", "--strategy", "steady-state", "--set", "search.generations=3"]
SIZES = ["--model", "ridge", "--vary", "max-size=1,2"]


@pytest.fixture
def leanfit(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "planted.csv").write_bytes(CSV)

    def call(*flags, status=0):
        returned = run_command([*JOB, *flags])
        captured = capsys.readouterr()
        assert returned == status, captured.err
        return captured

    return call


def test_the_table_has_a_line_for_each_job_and_names_the_best(leanfit):
    warning, *lines = leanfit(*SIZES, "--repeats", "2").out.splitlines()
    assert warning.startswith('! "x1" alone')
    assert warning.endswith("--drop x1")
    assert re.fullmatch(
        r" +max_size +columns +honest [a-z ]+ +95% interval +p +winner +search +median +deviation", lines[0]
    )
    assert [(line.split()[:2], "best" in line) for line in lines[1:3]] == [(["1", "1"], False), (["2", "2"], True)]
    assert "max_size=2; it beats all others." in lines[4]


def test_values_are_words_numbers_or_json(leanfit, tmp_path):
    vary = ["--vary", "cv=3-fold, 4", "--vary", 'keep=["x0","x2"],null', "--vary", "params.alpha=0.5"]
    printed = json.loads(leanfit("--model", "ridge", *vary, "--outer", "none", "--json", "--out", "here").out)
    assert printed == json.loads((tmp_path / "here" / "comparison.json").read_text())
    assert printed["entries"][2]["values"] == {"cv": 4, "keep": ["x0", "x2"], "params.alpha": 0.5}
    assert {"x0", "x2"} <= set(printed["entries"][2]["features"])


def test_after_an_interrupt_only_the_unfinished_job_runs(leanfit, monkeypatch):
    run_study = running.run_study

    def stop_the_second(plan, *rest):
        if plan.spec.max_size == 2:
            raise KeyboardInterrupt
        return run_study(plan, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(running, "run_study", stop_the_second)
        leanfit(*SIZES, status=130)
    assert re.findall(r"Job (\d) of 2", leanfit(*SIZES).err) == ["2"]


@pytest.mark.parametrize(
    ("flags", "words"), [([], "--vary"), (["--vary", "model"], "KEY=A,B"), (["--vary", "size=1,x"], "With size=x")]
)
def test_bad_flags_get_a_sentence_and_leave_no_folder(flags, words, leanfit, tmp_path):
    assert words in leanfit("--model", "ridge", *flags, status=2).err
    assert not (tmp_path / "leanfit-out").exists()


def test_a_service_gives_the_comparison_that_this_machine_gives(leanfit, monkeypatch):
    here = json.loads(leanfit(*SIZES, "--json", "--out", "here").out)
    with ServeProcess() as server:
        monkeypatch.setenv("LEANFIT_TOKEN", server.token)
        remote = leanfit(*SIZES, "--json", "--out", "there", "--server", server.url)
    there = json.loads(remote.out)
    for entry in (*here["entries"], *there["entries"]):
        del entry["seconds"]
    assert remote.err.count("Submitted the job") == 2
    assert there == here
