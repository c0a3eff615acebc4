from contextlib import closing

import pytest

from leanfit.outputs import answer_file
from leanfit.outputs.answer_file import AnswerFile

ANSWERS = {bytes([count]) * 16: b"answer" * count for count in range(1, 4)}


@pytest.fixture
def path(tmp_path):
    with closing(AnswerFile(tmp_path / "log", "job")) as log:
        assert not log.resumed
        assert not log.ignored
        for key, answer in ANSWERS.items():
            log.record(key, answer)
    return tmp_path / "log"


def recalled(path, job="job"):
    with closing(AnswerFile(path, job)) as log:
        return [answer for answer in map(log.recall, [*ANSWERS, b"z" * 16]) if answer is not None]


def test_answers_come_back_in_another_run(path):
    assert recalled(path) == list(ANSWERS.values())


def test_a_file_cut_anywhere_keeps_its_whole_records_and_can_be_added_to(path):
    content, answers = path.read_bytes(), list(ANSWERS.values())
    ends = [content.index(answer, content.index(b"\n")) + len(answer) for answer in answers]
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with closing(AnswerFile(path, "job")) as log:
            log.record(b"z" * 16, b"later")
        assert recalled(path) == [*answers[: sum(end <= length for end in ends)], b"later"]


@pytest.mark.parametrize("spoil", [lambda content: content[:-1] + b"?", lambda content: content[:-42] + bytes(99)])
def test_a_garbled_record_is_dropped(path, spoil):
    path.write_bytes(spoil(path.read_bytes()))
    assert recalled(path) == list(ANSWERS.values())[:2]


@pytest.mark.parametrize(("job", "release"), [("other", answer_file.VERSION), ("job", "99.0")])
def test_another_jobs_or_releases_answers_are_ignored(path, monkeypatch, job, release):
    monkeypatch.setattr(answer_file, "VERSION", release)
    with closing(AnswerFile(path, job)) as log:
        assert log.ignored
        assert log.recall(next(iter(ANSWERS))) is None


def test_writes_are_grouped_until_the_interval_has_passed(tmp_path, monkeypatch):
    with closing(AnswerFile(tmp_path / "log", "job")) as log:
        monkeypatch.setattr(answer_file, "FLUSH_SECONDS", 1e9)
        log.record(b"a" * 16, b"first")
        assert b"first" not in (tmp_path / "log").read_bytes()
        monkeypatch.setattr(answer_file, "FLUSH_SECONDS", 0.0)
        log.record(b"b" * 16, b"second")
        assert b"first" in (tmp_path / "log").read_bytes()
