import io
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from leanfit import InputError
from leanfit.outputs import FILES, job_files, open_files
from leanfit.outputs.folder import LOG_FILE, claim, new_folder, write_files
from tests.problems import finished_job
from tests.trials import CAUSES, QUICK, forming


def files_of(seed, seconds=1):
    result = {"provenance": {"table_hash": "abc"}, "spec": {"seed": seed}, "seconds": seconds}
    return dict.fromkeys(FILES, f"{seed} {seconds}".encode()) | {"result.json": json.dumps(result).encode()}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def held_out_of(finished):
    return pd.read_csv(io.BytesIO(job_files(finished)["held_out.csv"]))


def test_held_out_rows_give_the_estimate_and_name_their_source_rows():
    frame = forming()[CAUSES].assign(y=forming().depth)
    frame.loc[4, "y"] = np.nan
    finished = finished_job(frame, **QUICK, outer="2x3", metric="mse")
    held_out = held_out_of(finished)
    assert list(held_out) == ["row", "repetition", "fold", "actual", "predicted"]
    assert list(held_out.row) == [row for row in range(1, 41) if row != 5] * 2
    assert set(zip(held_out.repetition, held_out.fold, strict=True)) == {(r, f) for r in (1, 2) for f in (1, 2, 3)}
    np.testing.assert_array_equal(held_out.actual, frame.y[held_out.row - 1])
    assert ((held_out.actual - held_out.predicted) ** 2).mean() == pytest.approx(finished.result.estimate.value)


def test_held_out_classes_have_labels_and_probabilities_that_give_the_estimate():
    finished = finished_job(forming(80)[CAUSES].assign(y=forming(80).quality), **QUICK, metric="balanced_accuracy")
    held_out = held_out_of(finished)
    np.testing.assert_allclose(held_out.p_BAD + held_out.p_GOOD, 1)
    recalls = (held_out.actual == held_out.predicted).groupby(held_out.actual).mean()
    assert recalls.mean() == pytest.approx(finished.result.estimate.value)


def test_the_files_give_back_the_result_even_without_outer_folds():
    finished = finished_job(forming()[CAUSES].assign(y=forming().depth), **QUICK, outer="none")
    files = job_files(finished)
    assert files.keys() == set(FILES)
    assert open_files(files)[0] == finished.result
    assert held_out_of(finished).empty
    with pytest.raises(InputError, match=r'result\.json" is damaged'):
        open_files(files | {"result.json": files["result.json"][:99]})


def test_the_same_job_may_replace_its_files_and_others_are_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_bytes(b"mine")
    write_files(tmp_path, files_of(0))
    write_files(tmp_path, files_of(0, seconds=2))
    assert contents(tmp_path) == files_of(0, seconds=2) | {"notes.txt": b"mine"}


def test_the_same_job_is_recognised_in_a_result_that_lacks_the_newer_keys(tmp_path):
    files = job_files(finished_job(forming()[CAUSES].assign(y=forming().depth), **QUICK))
    earlier = json.loads(files["result.json"])
    for key in ("skip", "separator", "decimal", "transpose", "undetected", "numeric"):
        del earlier["spec"][key]
    (tmp_path / "result.json").write_text(json.dumps(earlier))
    other = earlier | {"spec": earlier["spec"] | {"skip": 1}}
    with pytest.raises(InputError, match="different job"):
        write_files(tmp_path, files | {"result.json": json.dumps(other).encode()})
    write_files(tmp_path, files)
    assert contents(tmp_path) == files


def test_a_different_job_is_replaced_only_when_told(tmp_path):
    write_files(tmp_path, files_of(0))
    with pytest.raises(InputError, match=r"different job.*overwrite=True"):
        write_files(tmp_path, files_of(1))
    assert contents(tmp_path) == files_of(0)
    write_files(tmp_path, files_of(1), overwrite=True)
    assert contents(tmp_path) == files_of(1)


@pytest.mark.parametrize("name", FILES)
def test_a_users_file_of_the_same_name_is_kept(tmp_path, name):
    (tmp_path / name).write_bytes(b"[1]")
    with pytest.raises(InputError, match=name):
        write_files(tmp_path, files_of(0))
    assert contents(tmp_path) == {name: b"[1]"}


def test_a_file_that_appears_while_the_job_runs_is_kept(tmp_path):
    with claim(tmp_path, "job") as folder:
        (tmp_path / "report.html").write_bytes(b"mine")
        with pytest.raises(InputError, match=r"report\.html"):
            folder.write(files_of(0))
    assert contents(tmp_path) == {"report.html": b"mine"}


@pytest.mark.parametrize("renames", range(1, 2 * len(FILES)))
def test_a_job_killed_while_it_renames_leaves_no_result_and_can_finish(tmp_path, monkeypatch, renames):
    write_files(tmp_path, files_of(1))
    rename, allowed = Path.replace, iter(range(renames))

    def dying(path, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        rename(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", dying)
        with pytest.raises(KeyboardInterrupt):
            write_files(tmp_path, files_of(0), overwrite=True)
    assert not (tmp_path / "result.json").exists()
    write_files(tmp_path, files_of(0))
    assert contents(tmp_path) == files_of(0)


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_windows_holds_open_is_named_and_nothing_is_lost(tmp_path, monkeypatch, name):
    def refusing(change):
        def guarded(*paths):
            if tmp_path / name in map(Path, paths):
                raise PermissionError(13, "The file is being used by another process")
            change(*paths)

        return guarded

    write_files(tmp_path, files_of(0))
    with monkeypatch.context() as patch:
        for change in ("replace", "rename", "unlink"):
            patch.setattr(os, change, refusing(getattr(os, change)))
        with pytest.raises(InputError, match=f"{name}.*close it"), claim(tmp_path, "job", overwrite=True) as folder:  # noqa: PT012
            with folder.answers() as log:
                log.record(bytes(16), b"an answer")
            folder.write(files_of(1))

    left = contents(tmp_path)
    assert left.pop(LOG_FILE).endswith(b"an answer")
    assert left == files_of(0)


def test_two_jobs_cannot_share_a_folder(tmp_path):
    with claim(tmp_path, "job"), pytest.raises(InputError, match="Another job is running"):
        write_files(tmp_path, files_of(0))


def test_a_file_in_place_of_the_folder_is_refused(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(InputError, match="Cannot write to the folder"):
        write_files(tmp_path / "out", files_of(0))


def test_the_default_folder_is_new_unless_its_job_was_interrupted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = new_folder("../my trials depth/mm", "abcdef123")
    assert first == Path("leanfit-out/my-trials-depth-mm-abcdef")
    first.mkdir(parents=True)
    assert new_folder("../my trials depth/mm", "abcdef123") == first
    write_files(first, files_of(0))
    assert new_folder("../my trials depth/mm", "abcdef123").name == f"{first.name}-2"
