"""Workers and a coordinator's places go to users in equal parts, however many jobs each has."""

from collections import Counter
from contextlib import ExitStack

from hypothesis import given
from hypothesis import strategies as st

from leanfit.evaluation import pool
from leanfit.spec.job import JobSpec
from leanfit.spec.reading import ReadOptions
from leanfit_service.store import datasets, jobs, leases, users
from leanfit_service.store.records import ADMIN
from leanfit_worker import coordinator, job_runner
from leanfit_worker.broker import Broker, WorkerLoad
from leanfit_worker.dispatcher import VERSION, Dispatcher, fair_share
from tests.evaluation.test_backlog import fit_of
from tests.worker.test_dispatcher import PROBLEM


def queue(database, **counts):
    dataset = datasets.add_dataset(database, b"x,y\n1,2\n", "t.csv", ReadOptions(), {"rows": 1, "columns": []})
    for owner, count in counts.items():
        users.add_user(database, owner)
        for _ in range(count):
            jobs.add_job(database, dataset.id, JobSpec(target="y"), owner=owner)


def test_users_take_turns_in_the_queue(database):
    queue(database, lab=4, line=2, pilot=1)
    order = [leases.claim(database, 600).owner for _ in range(7)]
    assert order == ["lab", "line", "pilot", "lab", "line", "lab", "lab"]


def test_a_full_coordinator_gives_a_late_user_half_of_its_places_and_then_rests(database, monkeypatch):
    handed = []

    def hand_back(runner):
        handed.append(runner)
        leases.hand_back(database, runner._lease)
        del own._runners[runner._lease.job_id]

    monkeypatch.setattr(job_runner.JobRunner, "start", lambda _: None)
    monkeypatch.setattr(job_runner.JobRunner, "hand_back", hand_back)
    monkeypatch.setattr(leases.claim, "__defaults__", (600, *leases.claim.__defaults__[1:]))
    own = coordinator.Coordinator(database, None)
    queue(database, lab=12)
    own._claim()
    queue(database, line=6)
    for _ in range(10):
        own._claim()
    running = Counter(job.owner for job in jobs.list_jobs(database, ADMIN, status="running").items)
    assert (running, len(handed)) == ({"lab": 5, "line": 4}, 4)


@given(st.integers(1, 500), st.lists(st.integers(1, 20), min_size=1, max_size=5))
def test_users_have_equally_many_batches_in_flight_but_for_rounding(total, counts):
    owners = [str(user) for user, count in enumerate(counts) for _ in range(count)]
    shares = [fair_share(total, owner, owners[:at] + owners[at + 1 :]) for at, owner in enumerate(owners)]
    held = [
        sum(share for share, owner in zip(shares, owners, strict=True) if owner == str(user))
        for user in range(len(counts))
    ]
    assert min(shares) >= 1
    assert max(held) - min(held) <= max(counts)
    assert total - len(owners) <= sum(held) <= total + 2 * len(counts) * max(counts)


def test_dispatchers_learn_each_others_owners_through_the_broker(redis_server):
    broker = Broker(redis_server.url)
    dispatchers = [Dispatcher(broker, f"job{at}", PROBLEM, owner) for at, owner in enumerate(["lab"] * 3 + ["line"])]
    for dispatcher in dispatchers:
        dispatcher._in_flight = 100
        dispatcher._check_in()
    for dispatcher in dispatchers:
        dispatcher._take_share([WorkerLoad("worker", VERSION, 6, 6)])
    assert [dispatcher._window for dispatcher in dispatchers] == [2, 2, 2, 6]
    broker.close()


def test_a_pools_thread_alternates_between_users():
    threads = pool.ThreadPool(1)
    with ExitStack() as stack:
        evaluators = [stack.enter_context(threads.evaluator(PROBLEM, owner)) for owner in ["lab"] * 3 + ["line"]]
        for evaluator in evaluators:
            evaluator.submit(0, fit_of(1))
        order = [evaluators.index(threads._next_job()) for _ in range(8)]
    assert order == [0, 3, 1, 3, 2, 3, 0, 3]
