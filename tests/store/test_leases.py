from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update

from leanfit.result import Individual
from leanfit.spec.job import JobSpec
from leanfit.spec.reading import ReadOptions
from leanfit.study.progress import Progress
from leanfit_service.store import answers, datasets, jobs, leases, tables
from leanfit_service.store.errors import LeaseLostError

END = Progress(1.0, 0.25, 3.0, 0.0)
EXPIRED = -1.0


def queue(database):
    dataset = datasets.add_dataset(database, b"x,y\n1,2\n", "t.csv", ReadOptions(), {"rows": 1, "columns": []})
    return jobs.add_job(database, dataset.id, JobSpec(target="y")).id


def test_a_finished_job_keeps_its_files_and_population_and_loses_its_log(database):
    job_id = queue(database)
    lease = leases.claim(database)
    assert (lease.job_id, lease.spec) == (job_id, {"target": "y"})
    answers.open_log(database, lease, "digest")
    answers.append_answers(database, lease, {b"key": b"answer"})
    leases.renew(database, lease, Progress(0.5, None, 1.0, 1.0), "Waiting for a worker.")
    job = jobs.get_job(database, job_id)
    assert (job.status, job.detail, job.progress.fraction) == ("running", "Waiting for a worker.", 0.5)
    member = Individual(repeat=0, rank=1, features=["x"], params={}, search_score=0.25)
    leases.finish(database, lease, {"result.json": b"{}"}, [member], END)
    assert jobs.read_file(database, job_id, "result.json") == b"{}"
    assert jobs.list_individuals(database, job_id).items == [member]
    with database.read() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM answers").scalar() == 0


def test_coordinators_claiming_at_once_each_get_different_jobs(database):
    queued = [queue(database) for _ in range(12)]
    with ThreadPoolExecutor(6) as pool:
        claimed = list(pool.map(lambda _: leases.claim(database, 600), range(16)))
    assert sorted(lease.job_id for lease in claimed if lease) == sorted(queued)


def test_a_coordinator_that_lost_its_lease_changes_nothing(database):
    job_id = queue(database)
    stale, fresh = leases.claim(database, EXPIRED), leases.claim(database, 600)
    before = jobs.get_job(database, job_id)
    for write in (
        lambda: leases.renew(database, stale, END),
        lambda: leases.finish(database, stale, {"result.json": b"{}"}, [], END),
        lambda: leases.fail(database, stale, "No."),
        lambda: leases.hand_back(database, stale),
        lambda: answers.open_log(database, stale, "other"),
        lambda: answers.append_answers(database, stale, {b"key": b"stale"}),
    ):
        with pytest.raises(LeaseLostError):
            write()
    assert jobs.get_job(database, job_id) == before
    jobs.cancel_job(database, job_id)
    with pytest.raises(LeaseLostError):
        leases.renew(database, fresh)


def test_the_log_is_kept_for_the_same_problem_and_discarded_for_another(database):
    queue(database)
    lease = leases.claim(database)
    assert answers.open_log(database, lease, "one") == answers.Log({}, discarded=False)
    answers.append_answers(database, lease, {b"a": b"1"})
    answers.append_answers(database, lease, {b"b": b"2"})
    leases.hand_back(database, lease)
    lease = leases.claim(database)
    assert answers.open_log(database, lease, "one") == answers.Log({b"a": b"1", b"b": b"2"}, discarded=False)
    assert answers.open_log(database, lease, "two") == answers.Log({}, discarded=True)


def test_a_job_that_keeps_killing_its_coordinator_fails_and_can_be_retried(database):
    job_id = queue(database)
    for _ in range(leases.MOST_CLAIMS):
        assert leases.claim(database, EXPIRED)
    assert leases.claim(database) is None
    assert jobs.get_job(database, job_id).status == "failed"
    jobs.retry_job(database, job_id)
    assert leases.claim(database).job_id == job_id


def test_queued_jobs_say_why_they_wait_until_claimed_and_an_untried_one_can_go_first(database):
    tried, untried = queue(database), queue(database)
    leases.hand_back(database, leases.claim(database))
    leases.explain_queue(database, "No room.")
    assert leases.claim(database, untried=True).job_id == untried
    assert leases.claim(database, untried=True) is None
    assert [jobs.get_job(database, job).detail for job in (tried, untried)] == ["No room.", None]


def test_a_job_that_is_retried_while_logs_are_pruned_keeps_its_log(database, monkeypatch):
    job_id = queue(database)
    lease = leases.claim(database)
    answers.open_log(database, lease, "digest")
    answers.append_answers(database, lease, {b"key": b"answer"})
    leases.fail(database, lease, "broken")

    def retry_first():
        monkeypatch.undo()
        jobs.retry_job(database, job_id)
        return database.write()

    monkeypatch.setattr(answers, "KEPT_LOGS", 0)
    monkeypatch.setattr(database, "write", retry_first)
    answers.prune_logs(database)
    assert answers.open_log(database, leases.claim(database), "digest").answers == {b"key": b"answer"}


def test_a_job_that_no_coordinator_attends_to_says_so(database):
    job_id = queue(database)

    def detail_once_time_has_passed():
        with database.write() as connection:
            connection.execute(update(tables.jobs).values(lease_expires=tables.jobs.c.lease_expires - 60))
        return jobs.get_job(database, job_id).detail

    assert detail_once_time_has_passed() == jobs.NO_COORDINATOR
    for _ in range(2):
        leases.explain_queue(database, "No room.")
        assert jobs.get_job(database, job_id).detail == "No room."
        assert detail_once_time_has_passed() == jobs.NO_COORDINATOR
    leases.claim(database)
    assert jobs.get_job(database, job_id).detail is None
    assert detail_once_time_has_passed() == jobs.COORDINATOR_LOST
    assert jobs.cancel_job(database, job_id).detail is None
    assert jobs.retry_job(database, job_id).detail is None
