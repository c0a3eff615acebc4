import csv
import io
import json
import re
import shutil
import sys

import numpy as np
import pytest

import leanfit
from leanfit.evaluation import pool
from leanfit.evaluation.answering import answer
from leanfit.outputs.answer_file import AnswerFile
from leanfit_cli import main
from leanfit_cli.main import COMMANDS, run_command
from tests.problems import timeless
from tests.trials import CAUSES, QUICK_FLAGS, forming, quick_run

ODD_NAMES = ["<script>", "=1+1", "a,b", "ñ°", "[bold]", "bell\a\x9b"]


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    forming().drop(columns="quality").to_csv("trials.csv", index=False)


@pytest.fixture
def leanfit_command(capsys):
    def call(*arguments, status=0):
        returned = run_command(arguments)
        captured = capsys.readouterr()
        assert returned == status, captured.err
        return captured

    return call


@pytest.fixture
def run(leanfit_command):
    def call(*flags, data="trials.csv", target="depth", status=0):
        return leanfit_command("run", data, "--target", target, *QUICK_FLAGS, *flags, status=status)

    return call


def test_run_saves_a_new_folder_each_time_and_prints_it(run, tmp_path):
    folders = [re.search(r"Saved in (\S+):", run().out)[1] for _ in range(2)]
    assert folders[0] != folders[1]
    for folder in folders:
        names = {path.name for path in (tmp_path / folder).iterdir()}
        assert names == {"result.json", "model.leanfit", "held_out.csv", "report.html"}


def test_json_is_the_saved_result_and_what_python_gives(run, tmp_path):
    printed = run("--json", "--out", "out").out
    assert printed == (tmp_path / "out/result.json").read_text()
    assert timeless(leanfit.Result.model_validate_json(printed)) == timeless(quick_run("trials.csv", "depth").result)


def test_the_summary_has_warnings_first_and_every_part(run):
    forming().assign(inches=lambda frame: frame.depth / 25.4, twin=lambda frame: frame.thickness_mm * 2).to_csv("l.csv")
    assert run(data="l.csv").out.startswith('Check first: "inches" looks like "depth" in other units')
    text = run("--drop", "inches,quality", "--max-size", "3", "--search", "generations=20", data="l.csv").out
    for part in ("regression", "Useful", "guessing the average", "Do not quote", "of folds", "(r 1.00)", "each size"):
        assert part in text


def test_a_result_can_be_run_again_from_its_own_spec(run, leanfit_command):
    first = json.loads(run("--json", "--out", "out", "--seed", "5").out)
    again = json.loads(leanfit_command("run", "trials.csv", "--spec", "out/result.json", "--json", "--out", "out").out)
    assert again | {"seconds": 0} == first | {"seconds": 0}


def test_another_jobs_folder_is_refused_until_overwrite(run):
    run("--out", "out")
    assert "different job" in run("--out", "out", "--seed", "1", status=2).err
    assert leanfit.load("out").spec.seed == 0
    run("--out", "out", "--seed", "1", "--overwrite")
    assert leanfit.load("out").spec.seed == 1


def test_predict_writes_only_csv_to_stdout(run, leanfit_command):
    run("--out", "out", "--size", "3", "--keep", ",".join(CAUSES))
    forming()[["trial", *CAUSES]].assign(wall_angle_deg=[999, *forming().wall_angle_deg[1:]]).to_csv("new.csv")
    captured = leanfit_command("predict", "out", "new.csv", "--carry", "trial")
    rows = list(csv.DictReader(io.StringIO(captured.out)))
    assert list(rows[0]) == ["row", "prediction", "low", "high", "outside", "trial"]
    assert [row["outside"] for row in rows[:2]] == ["wall_angle_deg", ""]
    np.testing.assert_allclose(
        [float(row["prediction"]) for row in rows[1:]], leanfit.load("out").predict(forming()[1:])
    )
    assert "outside what the model has seen" in captured.err
    assert "Such intervals held" in captured.err
    wider = leanfit_command("predict", "out", "new.csv", "--level", "0.95")
    highs = [float(row["high"]) for row in csv.DictReader(io.StringIO(wider.out))]
    np.testing.assert_allclose(highs[1:], leanfit.load("out").predict_frame(forming()[1:], level=0.95).high)
    assert highs[1] > float(rows[1]["high"])
    assert "95% interval" in wider.err
    notes = leanfit_command("predict", "out/model.leanfit", "new.csv", "--missing", "999").err
    assert '"wall_angle_deg" is missing in row 1' in notes
    assert "outside what the model has seen" not in notes


def test_score_and_formula_use_the_saved_model(run, leanfit_command):
    run("--out", "out", "--metric", "rmse")
    forming(90, seed=1).to_csv("other.csv", index=False)
    model = leanfit.load("out")
    validation = model.score("other.csv")
    assert json.loads(leanfit_command("score", "out", "other.csv", "--json").out) == validation.model_dump(mode="json")
    assert f"(RMSE) of {validation.estimate.value:.2f}" in leanfit_command("score", "out", "other.csv").out
    assert leanfit_command("score", "out", "trials.csv").out.startswith("Check first: These are the rows")
    assert leanfit_command("formula", "out").out == f"{model.formula()}\n"
    assert json.loads(leanfit_command("formula", "out", "--json").out)["cells"][-1]["heading"] == "high"


def test_inspect_shows_kinds_and_what_is_left_out(leanfit_command):
    inspection = json.loads(leanfit_command("inspect", "trials.csv", "--json", "--categorical", "stages").out)
    columns = {column["name"]: column for column in inspection["columns"]}
    assert (inspection["rows"], columns["stages"]["kind"]) == (40, "category")
    assert columns["depth"]["mean"] == pytest.approx(forming().depth.mean())
    assert re.search(r"trial +id +0 +an identifier.* 1 to 40", leanfit_command("inspect", "trials.csv").out)


def test_odd_names_stay_plain_text_everywhere(run, leanfit_command):
    numbers = forming().select_dtypes("number").drop(columns=["trial", "depth"]).iloc[:, : len(ODD_NAMES)]
    numbers.set_axis(ODD_NAMES, axis=1).assign(**{"[red]y": forming().depth}).to_csv("odd.csv", index=False)
    keeping = [part for name in ODD_NAMES for part in ("--keep", name)]
    texts = [
        run(*keeping, "--out", "out", data="odd.csv", target="[red]y").out,
        leanfit_command("inspect", "odd.csv").out,
        leanfit_command("formula", "out").out,
        leanfit_command("predict", "out", "trials.csv", status=2).err,
    ]
    for text in texts:
        assert all(name in text for name in [*ODD_NAMES[:-1], r"bell\x07\x9b"])
        assert text.replace("\n", "").isprintable()
    header = leanfit_command("predict", "out", "odd.csv", "--carry", "=1+1", "--carry", "a,b").out.splitlines()[0]
    assert header.endswith(',\'=1+1,"a,b"')


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run nothing.csv --target y", 'no file "nothing.csv"'),
        ("run trials.csv", "--target"),
        ("run trials.csv --target dept", 'Did you mean "depth"'),
        ("run empty.csv --target y", "no rows"),
        ("run flat.csv --target y", "constant"),
        ("run flat.csv --target z", "one class"),
        ("run eight.csv --target depth --cv 10-fold", "needs 10 rows"),
        ("run trials.csv --target depth --size 5 --max-size 2", '"size" 5'),
        ("run trials.csv --target depth --max-size many", '"max_size" cannot be'),
        ("run trials.csv --target depth --maxsize 2", "--max-size"),
        ("run trials.csv --target depth --workers 0", "--workers"),
        ("run trials.csv --target depth --workers 2 --server http://127.0.0.1", "--workers"),
        ("run trials.csv --target depth --out trials.csv", "Cannot write"),
        ("predict nowhere trials.csv", 'no folder "nowhere"'),
        ("predict trials.csv trials.csv", '"trials.csv" is damaged, or is not a leanfit model'),
        ("score . trials.csv", "holds no model"),
        ("inspect trials.csv --header first", '"header" cannot be'),
        ("inspect", "DATA"),
        ("rum", "rum"),
    ],
)
def test_bad_input_gets_one_line_and_status_2_before_any_work(leanfit_command, tmp_path, arguments, cause):
    (tmp_path / "empty.csv").write_text("x,y\n")
    (tmp_path / "flat.csv").write_text("x,y,z\n" + "".join(f"{row**2},1,ok\n" for row in range(9)))
    forming(8).to_csv("eight.csv", index=False)
    captured = leanfit_command(*arguments.split(), status=2)
    assert (captured.out, captured.err.count("\n")) == ("", 1)
    assert cause in captured.err
    assert not (tmp_path / "leanfit-out").exists()


def test_nineteen_rows_run_with_ten_folds(run):
    forming(19).to_csv("small.csv", index=False)
    assert json.loads(run("--cv", "10-fold", "--json", data="small.csv").out)["rows"] == 19


@pytest.mark.parametrize(
    "error", [leanfit.JobError("All failed."), ZeroDivisionError("oops"), MemoryError(), OSError()]
)
def test_any_other_failure_gets_one_line_and_status_1(leanfit_command, monkeypatch, error):
    def fail(_):
        raise error

    monkeypatch.setattr(main, "build_app", fail)
    assert leanfit_command("run", status=1).err.count("\n") == 1


def test_a_time_limit_ends_the_search_with_the_best_so_far(run):
    run()  # compiles
    result = json.loads(run("--search", "generations=5000,population=200", "--time-limit", "1", "--json").out)
    assert any("time limit" in note for note in result["notes"])
    assert result["verdict"] == "useful"


def test_help_lists_every_command_and_every_spec_key(leanfit_command):
    assert all(name in leanfit_command().out for name in COMMANDS)
    flags = leanfit_command("run", "--help").out
    assert all(f"--{key.replace('_', '-')} " in flags for key in leanfit.JobSpec.model_fields)
    assert "balanced_accuracy" in flags
    assert leanfit_command("--version").out == f"leanfit {leanfit.__version__}\n"


def test_a_terminal_gets_a_progress_bar_that_is_cleared(run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    bar = run().err
    assert re.search(r"\r\[[#-]{30}\] +\d+%", bar)
    assert bar.endswith("\r\x1b[K")


def test_resuming_asks_only_for_the_answers_that_are_lacking(run, monkeypatch, tmp_path):
    answered, stop_at = [], []

    def counting(problem, request):
        answered.append(request)
        return answer(problem, request)

    def record(log, key, content, original=AnswerFile.record):
        original(log, key, content)
        if stop_at and len(answered) >= stop_at[0]:
            raise KeyboardInterrupt

    monkeypatch.setattr(pool, "answer", counting)
    monkeypatch.setattr(AnswerFile, "record", record)
    flags = ("--workers", "1", "--search", "generations=30", "--out")
    run(*flags, "whole")
    whole = len(answered)
    stop_at.append(whole + whole * 3 // 4)
    run(*flags, "out", status=130)
    shutil.copytree(tmp_path / "out", tmp_path / "other")
    answered.clear()
    stop_at.clear()
    assert "Resuming" in run(*flags, "out").err
    assert 0 < len(answered) < whole / 2
    assert "Starting afresh" in run(*flags, "other", "--seed", "1").err


def test_reading_flags_correct_a_file_and_the_model_keeps_them(run, leanfit_command, tmp_path):
    forming().drop(columns="quality").T.to_csv("turned.txt", sep=":")
    run("--transpose", "--separator", ":", "--out", "out", data="turned.txt")
    turned, plain = (leanfit_command("predict", "out", data).out for data in ("turned.txt", "trials.csv"))
    assert turned == plain == leanfit_command("predict", "out", "trials.csv", "--no-transpose").out


def test_files_with_accents_start_with_the_mark_that_excel_needs(run, leanfit_command, tmp_path, monkeypatch):
    forming().assign(grade=lambda frame: np.where(frame.depth > frame.depth.median(), "gut", "mäßig")).to_csv("g.csv")
    run("--out", "out", data="g.csv", target="grade")
    assert leanfit_command("predict", "out", "g.csv").out.startswith("row,")
    with (tmp_path / "new.csv").open("w") as stream, monkeypatch.context() as patched:
        patched.setattr(sys, "stdout", stream)
        assert run_command(["predict", "out", "g.csv"]) == 0
    for name in ("new.csv", "out/held_out.csv"):
        assert (tmp_path / name).read_text("utf-8").startswith("\ufeffrow,")


def test_several_targets_go_through_every_command(run, leanfit_command):
    forming().to_csv("both.csv", index=False)
    assert "== All the targets ==" in run("--target", "quality", "--out", "both", data="both.csv").out
    again = leanfit_command("run", "both.csv", "--spec", "both/result.json", "--out", "both", "--json")
    assert list(json.loads(again.out)["targets"]) == ["depth", "quality"]
    assert leanfit_command("predict", "both", "trials.csv").out.startswith("row,depth_prediction,depth_low,")
    assert '"quality" is not scored' in leanfit_command("score", "both", "trials.csv").out
    assert "For quality" in leanfit_command("formula", "both").out
    refused = leanfit_command("compare", "both.csv", "--target", "depth,quality", "--vary", "max_size=1,2", status=2)
    assert "one target" in refused.err
