"""The coordinator on threads and SQLite. A gate in front of the evaluation holds a job wherever a test wants it."""

import gc
import json
import threading
import weakref
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from sqlalchemy import func, select, update

from benchmarks.cluster.trial import TABLE, run_locally, timeless
from leanfit.evaluation import pool
from leanfit.evaluation.answering import answer
from leanfit.outputs import RESULT_FILE
from leanfit.spec.job import parse_spec
from leanfit.spec.reading import ReadOptions
from leanfit_migrations import open_database
from leanfit_service.settings import Settings
from leanfit_service.store import answers, datasets, jobs, leases, tables, users
from leanfit_worker import coordinator, job_runner
from leanfit_worker.backend import ClusterBackend, ThreadBackend
from leanfit_worker.coordinator import Coordinator
from leanfit_worker.dispatcher import NO_WORKER
from tests.problems import QUICK
from tests.servers import wait_until

SMALL = QUICK | {"target": "y", "outer": "none"}
ENDLESS = SMALL | {"metric": "r2", "repeats": 50, "search": {"population": 50, "generations": 5000}}


class Service:
    def __init__(self, database, backend):
        self.database, self.backend = database, backend
        self.dataset = datasets.add_dataset(database, TABLE, "table.csv", ReadOptions(), {"rows": 60, "columns": []}).id
        self.asked = []
        self.before = lambda request: None

    def answer(self, problem, request):
        self.before(request)
        self.asked.append(request)
        return answer(problem, request)

    def coordinator(self):
        return Coordinator(self.database, self.backend)

    def submit(self, keys, owner="admin"):
        return jobs.add_job(self.database, self.dataset, parse_spec(keys), owner=owner).id

    def job(self, job):
        return jobs.get_job(self.database, job)

    def ended(self, job):
        wait_until(lambda: self.job(job).finished)
        return self.job(job)

    def result(self, job):
        assert self.ended(job).status == "done", self.job(job).error
        return timeless(json.loads(jobs.read_file(self.database, job, RESULT_FILE)))

    def logged(self, job):
        with self.database.read() as connection:
            return connection.scalar(select(func.count()).where(tables.answers.c.job == job))

    def candidates(self):
        """How many were evaluated since the last call."""
        asked, self.asked = self.asked, []
        return sum(len(getattr(request, "candidates", ())) for request in asked)


@pytest.fixture
def service(tmp_path, monkeypatch):
    monkeypatch.setattr(job_runner, "WRITE_SECONDS", 0.05)
    with ExitStack() as stack:
        database = stack.enter_context(open_database(Settings(home=tmp_path)))
        service = Service(database, ThreadBackend(stack.enter_context(pool.ThreadPool(1))))
        monkeypatch.setattr(pool, "answer", service.answer)
        yield service


@pytest.fixture(scope="module")
def expected():
    return timeless(run_locally(TABLE, SMALL))


def test_a_small_job_passes_a_large_one_which_stops_when_cancelled(expected, service):
    large = service.submit(ENDLESS)
    with service.coordinator():
        wait_until(lambda: service.logged(large))
        assert service.result(small := service.submit(SMALL)) == expected
        assert service.job(large).status == "running"
        assert (service.job(small).progress.fraction, service.logged(small)) == (1.0, 0)

        jobs.cancel_job(service.database, large)
        wait_until(lambda: service.backend.workers()[0].busy == 0 and not service.backend._pool._jobs)
    assert service.job(large).status == "cancelled"


def test_a_small_job_passes_large_ones_that_fill_the_coordinator(expected, service, monkeypatch):
    monkeypatch.setattr(coordinator, "MOST_JOBS", 1)
    monkeypatch.setattr(coordinator, "TRIAL_SECONDS", 0.2)
    first, second, small = (service.submit(keys) for keys in (ENDLESS, ENDLESS, SMALL))
    with service.coordinator():
        assert service.result(small) == expected
        wait_until(lambda: service.job(second).detail == coordinator.NO_ROOM)
        assert [service.job(job).status for job in (first, second)] == ["running", "queued"]

        jobs.cancel_job(service.database, first)
        wait_until(lambda: service.job(second).status == "running")
    assert service.job(second).detail is None


def test_a_job_makes_way_for_another_users_and_later_goes_on(expected, service, monkeypatch):
    monkeypatch.setattr(coordinator, "MOST_JOBS", 2)
    monkeypatch.setattr(coordinator, "TRIAL_SECONDS", 10**6)
    users.add_user(service.database, "lab")
    large = [service.submit(ENDLESS) for _ in range(3)]
    with service.coordinator():
        wait_until(lambda: all(map(service.logged, large)))
        assert service.result(service.submit(SMALL, "lab")) == expected
        wait_until(lambda: [service.job(job).status for job in large] == ["running"] * 3)


def test_a_job_that_kills_its_coordinator_does_not_take_its_neighbour_with_it(expected, service, monkeypatch):
    """Each coordinator here claims what it can, and then dies before any of its jobs has begun."""
    killer, neighbour = service.submit(SMALL), service.submit(SMALL)
    with monkeypatch.context() as patch:
        patch.setattr(job_runner.JobRunner, "start", lambda _: None)
        for _ in range(leases.MOST_CLAIMS):
            service.coordinator()._claim()
            with service.database.write() as connection:
                connection.execute(update(tables.jobs).values(lease_expires=0))
    with service.coordinator():
        assert service.result(neighbour) == expected
    assert "coordinator stopped 5 times" in service.job(killer).error


def test_a_broken_job_fails_alone_and_its_retry_goes_on_from_the_log(expected, service):
    def break_midway(request):
        if len(service.asked) >= 5:
            raise RuntimeError("the fan fell off")

    with service.coordinator():
        service.result(service.submit(SMALL))
        whole = service.candidates()
        service.before = break_midway
        broken = service.ended(service.submit(SMALL))
        assert broken.status == "failed"
        assert "RuntimeError: the fan fell off" in broken.error

        service.before = lambda request: None
        service.candidates()
        jobs.retry_job(service.database, broken.id)
        assert service.result(broken.id) == expected
        assert 0 < service.candidates() < whole


@pytest.mark.parametrize(("end", "target"), [("cancelled", "y"), ("failed", "y"), ("cancelled", "y,x1")])
def test_a_stopped_job_s_table_is_freed_without_the_garbage_collector(service, monkeypatch, request, end, target):
    """An idle coordinator might not collect for days."""
    seen, plan_targets = [], job_runner.plan_targets

    def remember(*arguments):
        plan = plan_targets(*arguments)
        seen.append(weakref.ref(getattr(plan, "plans", [plan])[0].problem.x))
        return plan

    run_locally(TABLE, SMALL)  # loading a kernel leaves cycles of its own
    monkeypatch.setattr(job_runner, "plan_targets", remember)
    monkeypatch.setattr(job_runner.logger, "disabled", True)  # pytest keeps its records, tracebacks included
    request.addfinalizer(gc.enable)
    gc.disable()
    job = service.submit(ENDLESS | {"repeats": 1, "target": target})
    with service.coordinator():
        wait_until(lambda: service.logged(job))
        if end == "cancelled":
            jobs.cancel_job(service.database, job)
        else:
            monkeypatch.setattr(job_runner.StoredLog, "record", lambda *_: 1 / 0)
        assert service.ended(job).status == end
        monkeypatch.undo()
        service.result(service.submit(SMALL))  # a thread of the pool holds its last job
        wait_until(lambda: seen[0]() is None, 10)


def test_a_job_that_cannot_be_planned_fails_with_its_sentence_and_others_run(expected, service):
    bad, good = service.submit(SMALL | {"target": "why"}), service.submit(SMALL)
    with service.coordinator():
        assert service.ended(bad).error.startswith('No column "why"')
        assert service.result(good) == expected


def hand_over_midway(service):
    reached, gate = threading.Event(), threading.Event()
    service.before = lambda request: len(service.asked) < 5 or (reached.set(), gate.wait())
    job = service.submit(SMALL)
    with service.coordinator():
        assert reached.wait(120)
        wait_until(lambda: service.logged(job))
    assert service.job(job).status == "queued"
    gate.set()
    return job


def test_a_job_is_handed_back_without_waiting_for_a_slow_fit(expected, service, caplog):
    job = hand_over_midway(service)
    with caplog.at_level("INFO", "leanfit"), service.coordinator():
        assert service.result(job) == expected
    assert f"job {job}: running, with" in caplog.text
    assert "with 0 answers" not in caplog.text


def test_a_log_of_another_release_is_ignored_and_the_status_says_so(expected, service):
    job, gate = hand_over_midway(service), threading.Event()
    with service.database.write() as connection:
        connection.execute(update(tables.jobs).values(log_mark="0.0.1 table"))
    service.before = lambda request: gate.wait()
    with service.coordinator():
        wait_until(lambda: service.job(job).detail == job_runner.BEGAN_AGAIN)
        gate.set()
        assert service.result(job) == expected


def test_with_no_worker_a_job_says_so_and_its_time_limit_does_not_run(service, broker, hire):
    service.backend = ClusterBackend(broker)
    job = service.submit(SMALL | {"time_limit": 1})
    with service.coordinator():
        wait_until(lambda: service.job(job).detail == NO_WORKER)
        wait_until(lambda: service.job(job).progress.seconds > 1.5)
        assert service.job(job).progress.fraction < 0.9

        worker = hire()
        wait_until(lambda: worker.work() or service.job(job).finished)
    assert service.job(job).status == "done", service.job(job).error


def test_only_the_latest_stopped_jobs_keep_their_logs(service, monkeypatch):
    monkeypatch.setattr(answers, "KEPT_LOGS", 2)
    held = []
    for _ in range(5):
        service.submit(SMALL)
        held.append(lease := leases.claim(service.database))
        answers.open_log(service.database, lease, "table")
        answers.append_answers(service.database, lease, {b"key": b"answer"})
    for place, lease in enumerate(held[1:]):
        leases.fail(service.database, lease, "broken")
        with service.database.write() as connection:
            connection.execute(update(tables.jobs).where(tables.jobs.c.id == lease.job_id).values(finished=place))
    answers.prune_logs(service.database)

    assert [service.logged(lease.job_id) for lease in held] == [1, 0, 0, 1, 1]


def test_a_coordinator_does_not_take_over_from_itself(service):
    job = service.submit(SMALL)
    leases.claim(service.database, seconds=-1)

    assert leases.claim(service.database, held=[job]) is None
    assert leases.claim(service.database).job_id == job


def test_the_status_says_when_kernels_are_being_compiled(service, monkeypatch):
    clock = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(job_runner, "compile_clock", clock)
    job = service.submit(ENDLESS)

    def compiling():
        clock.seconds += 1
        return service.job(job).detail == job_runner.COMPILING

    with service.coordinator():
        wait_until(compiling)
        wait_until(lambda: service.job(job).detail is None)
        assert service.job(job).status == "running"
