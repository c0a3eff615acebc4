import random
import time
from types import SimpleNamespace

import numpy as np
import pytest

from leanfit.data.folds import TrainingRows
from leanfit.errors import JobError
from leanfit.evaluation.answering import answer
from leanfit.evaluation.cache import CACHE
from leanfit.evaluation.codec import decode, encode
from leanfit.evaluation.requests import Candidates, Score
from leanfit.models.family import load_family
from leanfit.native.compiling import compile_clock
from leanfit.spec.schemes import Split
from leanfit.stopping import Stopped, check
from leanfit_worker import broker as brokers
from leanfit_worker import dispatcher as dispatchers
from leanfit_worker.broker import Broker, Outcome, Reply, session_of
from leanfit_worker.dispatcher import LOST_CHECKS, MOST_DEATHS, NO_BROKER, NO_WORKER, Dispatcher
from tests.problems import problem_of

RANDOM = np.random.default_rng(0)
PROBLEM = problem_of(RANDOM.normal(size=(30, 12)), RANDOM.normal(size=30))


def request_of(count, seed=0):
    masks = np.random.default_rng(seed).random((count, 12)) < 0.4
    masks[:, 0] = True
    return Score(TrainingRows(), Candidates(load_family("ridge"), masks, np.ones((count, 1))), Split(3, 1, 0), "mse", 0)


def sent(broker, *requests, job="job"):
    dispatcher = Dispatcher(broker, job, PROBLEM)
    for ticket, request in enumerate(requests):
        dispatcher.submit(ticket, request)
    assert dispatcher.collect(0) == []
    return dispatcher


def drain(dispatcher, worker, count=1):
    answers = []
    for _ in range(200):
        worker.work()
        if len(answers := answers + dispatcher.collect(0)) >= count:
            return answers
    raise AssertionError(f"Only {len(answers)} of {count} answers came.")


def check_in(dispatcher, times=LOST_CHECKS):
    for _ in range(times):
        assert dispatcher.collect(0) == []


def is_right(answered, request):
    return encode(answered) == encode(answer(PROBLEM, request))


def test_split_and_merged_requests_get_the_same_bytes_as_a_direct_call(broker, hire, monkeypatch):
    monkeypatch.setattr(brokers, "CHUNK_BYTES", 100)
    worker, requests = hire(slots=3), [request_of(count, count) for count in (40, 1, 7, 2, 90)]
    answers = drain(sent(broker, *requests), worker, len(requests))

    assert len(worker.asked) > len(requests)
    assert sorted(ticket for ticket, _ in answers) == list(range(len(requests)))
    assert all(is_right(answered, requests[ticket]) for ticket, answered in answers)


def sizes_sent(dispatcher, worker):
    check_in(dispatcher, 1)
    return [sum(len(part[2].candidates) for part in decode(batch[2])) for batch in iter(worker.take, None)]


def knowing_the_cost(broker, worker):
    """A dispatcher that has seen a candidate take 10 ms."""
    dispatcher = sent(broker, request_of(1))
    broker.reply(Reply(worker.take()[0], Outcome.ANSWERED, [(0, 0, 0.01, answer(PROBLEM, request_of(1)))]))
    assert len(dispatcher.collect(0)) == 1
    return dispatcher


@pytest.mark.parametrize(("slots", "sizes"), [(2, [12, 12]), (8, [3] * 8), (1000, [1] * 24)])
def test_a_lone_request_is_shared_equally_among_the_slots(broker, hire, slots, sizes):
    worker = hire(slots=slots)
    dispatcher = knowing_the_cost(broker, worker)
    dispatcher.submit(1, request_of(24))

    assert sizes_sent(dispatcher, worker) == sizes


def test_a_request_among_many_is_cut_by_its_share_of_the_work_and_not_by_the_idle_slots(broker, hire):
    worker = hire(slots=16)
    dispatcher = knowing_the_cost(broker, worker)
    for ticket in range(1, 8):
        dispatcher.submit(ticket, request_of(16))
    check_in(dispatcher, 1)
    worker.slots = 24
    worker.heartbeat()
    assert sizes_sent(dispatcher, worker) == [7] * 16
    dispatcher.submit(8, request_of(16))

    assert sorted(sizes_sent(dispatcher, worker)) == [5, 5, 6], "an eighth of the work, so 3 slots of 24"


def test_a_job_waits_and_says_why_until_a_worker_of_its_release_joins(broker, hire):
    dispatcher = sent(broker, request_of(1))
    assert (dispatcher.waiting, broker.queued()) == (NO_WORKER, {})
    assert dispatcher.excused() > 0

    broker.worker_registry.renew("old", ("0.0.1", 4, ()))
    check_in(dispatcher, 1)
    assert "run leanfit 0.0.1" in dispatcher.waiting
    assert broker.queued() == {}

    assert is_right(drain(dispatcher, hire())[0][1], request_of(1))
    assert dispatcher.waiting is None


def test_a_queued_or_slow_batch_is_never_sent_again(broker, hire):
    worker = hire()
    dispatcher = sent(broker, request_of(1))
    first = broker.queued()
    check_in(dispatcher, 3 * LOST_CHECKS)
    assert broker.queued() == first
    assert len(first) == 1

    worker.heartbeat(worker.take()[0])
    check_in(dispatcher, 3 * LOST_CHECKS)
    assert broker.queued() == {}


def test_the_time_that_a_worker_compiles_is_excused(broker, hire, monkeypatch):
    monkeypatch.setattr(dispatchers, "HEARTBEAT_SECONDS", 600)
    worker, excused = hire(), []
    dispatcher = sent(broker, request_of(1))

    def compile_first(problem, request):
        excused.append(dispatcher.excused())
        monkeypatch.setattr(compile_clock, "_seconds", compile_clock.seconds + 1)
        worker.slot.tend()
        check_in(dispatcher, 2)
        excused.append(dispatcher.excused())
        return answer(problem, request)

    worker.answer = compile_first
    drain(dispatcher, worker)
    assert 0 == excused[0] < excused[1]


def test_the_first_answer_wins_and_late_or_duplicate_ones_are_ignored(broker, hire):
    worker, request = hire(), request_of(1)
    dispatcher = sent(broker, request)
    lost = worker.take()
    check_in(dispatcher)
    again = worker.take()
    assert again[0] != lost[0]

    for batch in (lost, lost, again):
        worker.slot.run(*batch)
    ((ticket, answered),) = dispatcher.collect(0)
    assert (ticket, len(worker.asked)) == (0, 3)
    assert is_right(answered, request)
    worker.slot.run(*again)
    check_in(dispatcher)
    assert broker.queued() == {}


def test_losses_without_a_death_never_fail_a_job(broker, keys, hire):
    worker = hire()
    dispatcher = sent(broker, request_of(1))
    for _ in range(MOST_DEATHS):
        assert broker.start(worker.take()[0], "cut off again and again")
        check_in(dispatcher)
        assert broker.start(worker.take()[0], worker.name)
        check_in(dispatcher)
        keys.flushall()
        worker.heartbeat()
        check_in(dispatcher, 1)

    assert is_right(drain(dispatcher, worker)[0][1], request_of(1))


def test_a_request_that_kills_whole_workers_fails_its_job(broker, hire):
    worker = hire()
    dispatcher = sent(broker, request_of(1))
    for death in range(MOST_DEATHS - 1):
        broker.start(worker.take()[0], f"dead {death}")
        check_in(dispatcher)
    broker.start(worker.take()[0], "the last")

    with pytest.raises(JobError, match=f"died {MOST_DEATHS} times"):
        check_in(dispatcher)


def test_a_merged_batch_whose_process_died_is_retried_part_by_part(broker, keys, hire):
    worker = hire()
    dispatcher = sent(broker, request_of(1))
    batch = worker.take()[0]
    broker.reply(Reply(batch, Outcome.ANSWERED, [(0, 0, 1e-6, answer(PROBLEM, request_of(1)))]))
    assert len(dispatcher.collect(0)) == 1
    dispatcher.submit(1, request_of(2))
    dispatcher.submit(2, request_of(3))
    check_in(dispatcher, 1)
    batch, _, parts, _ = worker.take()
    assert len(decode(parts)) == 2

    broker.reply(Reply(batch, Outcome.DIED))
    check_in(dispatcher, 2)
    assert [[part[0] for part in decode(worker.take()[2])] for _ in range(2)] == [[1], [2]]


def test_an_error_in_a_request_fails_the_job_with_its_cause(broker, hire):
    worker = hire()
    worker.answer = lambda *_: 1 / 0

    with pytest.raises(JobError, match="ZeroDivisionError: division by zero"):
        drain(sent(broker, request_of(1)), worker)


def raising(worker, batch):
    worker.answer = lambda *_: 1 / 0
    worker.slot.run(*batch)


def unable_to_read(worker, batch):
    worker.slot.run(*batch[:2], batch[2].replace(b"ridge", b"other"), *batch[3:])


def dying(worker, batch):
    if worker.name in batch[3]:
        worker.slot.run(*batch)
    else:
        worker.broker.reply(Reply(batch[0], Outcome.DIED, worker=worker.name))


@pytest.mark.parametrize("fault", [raising, unable_to_read, dying])
@pytest.mark.parametrize("sound_one_stays", [True, False])
def test_broken_workers_fail_a_job_only_once_no_other_is_left(broker, hire, monkeypatch, fault, sound_one_stays):
    def let_the_broken_go_first():
        for worker in broken * 2 * MOST_DEATHS:
            fault(worker, worker.take())
            check_in(dispatcher, 2)

    monkeypatch.setattr("leanfit_worker.slot.HEARTBEAT_SECONDS", 0)
    broken, sound = [hire(f"broken {number}") for number in range(MOST_DEATHS + 1)], hire("sound")
    dispatcher = sent(broker, request_of(1))
    let_the_broken_go_first()
    assert all(len(worker.asked) <= 1 for worker in broken)

    if sound_one_stays:
        assert is_right(drain(dispatcher, sound)[0][1], request_of(1))
    else:
        broker.worker_registry.remove(sound.name)
        with pytest.raises(JobError):
            let_the_broken_go_first()


def test_a_worker_whose_process_died_once_may_run_the_batch_again_while_the_others_are_busy(broker, hire):
    worker, _busy = hire(), hire("busy")
    dispatcher = sent(broker, request_of(1))
    dying(worker, worker.take())
    check_in(dispatcher, 2)
    worker.work()
    assert len(dispatcher.collect(0)) == 1


@pytest.mark.parametrize("lag", [-0.01, 0.01])
def test_two_workers_that_are_each_to_avoid_a_batch_do_not_pass_them_round_for_ever(broker, hire, monkeypatch, lag):
    def pause(seconds):
        free_at[worker] += seconds

    free_at = {hire("first"): 0.0, hire("second"): lag}
    dispatcher, answers = sent(broker, request_of(1), request_of(1, seed=1)), []
    for worker in free_at:
        raising(worker, worker.take())
        worker.answer = answer
    check_in(dispatcher, 2)
    monkeypatch.setattr("leanfit_worker.slot.time", SimpleNamespace(sleep=pause, perf_counter=time.perf_counter))
    monkeypatch.setattr("leanfit_worker.slot.random", random.Random(0))
    while len(answers) < 2:
        worker = min(free_at, key=free_at.get)
        assert free_at[worker] < 10
        worker.slot.run(*worker.take())
        answers += dispatcher.collect(0) + dispatcher.collect(0)


def test_a_request_cannot_name_a_module_to_import(broker, hire):
    worker = hire()
    dispatcher = sent(broker, request_of(1))
    batch, digest, parts, _ = worker.take()
    worker.slot.run(batch, digest, parts.replace(b"ridge", b"shlex"))

    assert worker.asked == []
    with pytest.raises(JobError, match='No model "shlex"'):
        dispatcher.collect(0)


def test_a_table_that_a_worker_misses_is_put_back(broker, keys, hire):
    worker = hire()
    dispatcher = sent(broker, request_of(1))
    assert keys.delete(*keys.keys("leanfit:table:*")) == 1
    worker.work()
    assert worker.asked == []

    assert is_right(drain(dispatcher, worker)[0][1], request_of(1))


def test_a_job_outlives_its_broker(redis_server, broker, hire):
    worker = hire()
    dispatcher = sent(broker, request_of(5))
    redis_server.stop()
    check_in(dispatcher)
    assert dispatcher.waiting == NO_BROKER
    redis_server.start()

    assert is_right(drain(dispatcher, worker)[0][1], request_of(5))


def test_withdrawn_requests_leave_the_queue_and_are_never_collected(broker, hire):
    worker = hire()
    dispatcher = sent(broker, request_of(1), request_of(1, 1))
    running = worker.take()
    assert len(broker.queued()) == 1
    dispatcher.withdraw([0, 1])
    worker.slot.run(*running)

    check_in(dispatcher)
    assert broker.queued() == {}


def test_an_ended_job_leaves_nothing_in_redis_or_in_a_worker(broker, keys, hire):
    worker = hire()
    first, second = sent(broker, request_of(1)), sent(broker, request_of(50))
    drain(first, worker)
    first.close()
    worker.slot.tend()
    assert list(worker.slot.tables) == [PROBLEM.digest], "the other job still needs the table"
    assert broker.table(PROBLEM.digest)

    check_in(second, 2)
    taken, asked = worker.take(), len(worker.asked)
    assert broker.queued()
    second.close()
    of_the_worker = [f"leanfit:{title}{name}".encode() for title in ("abilities", "workers") for name in ("", ":hand")]
    assert sorted(keys.keys()) == of_the_worker

    answer(PROBLEM, request_of(1))
    used = CACHE.used
    worker.slot.run(*taken)
    worker.slot.tend()
    assert (worker.slot.tables, len(worker.asked)) == ({}, asked)
    assert CACHE.used < used
    assert all(keys.ttl(key) > 0 for key in keys.scan_iter())


def test_a_worker_gives_up_a_batch_when_its_job_ends(broker, hire):
    worker = hire()
    dispatcher = sent(broker, request_of(1))
    batch, digest, *_ = worker.take()

    def cancel_meanwhile(problem, request):
        dispatcher.close()
        worker.slot.tend()
        return answer(problem, request)

    worker.answer = cancel_meanwhile
    worker.slot.run(batch, digest, encode([(ticket, 0, request_of(1)) for ticket in range(5)]))
    assert len(worker.asked) == 1


@pytest.mark.parametrize("early", [False, True], ids=["while it runs", "before it starts"])
def test_a_withdrawn_batch_is_stopped_and_gives_no_answer_while_its_job_goes_on(broker, hire, early):
    worker = hire()
    dispatcher = sent(broker, request_of(1), request_of(1, 1))
    running, stopped = worker.take(), []

    def withdraw_meanwhile(problem, request):
        worker.heartbeat(running[0])
        check_in(dispatcher, 1) if early else dispatcher.withdraw([0])
        worker.slot.tend()
        with pytest.raises(Stopped):
            check()
        stopped.append(request)
        return answer(problem, request)

    dispatcher.withdraw([0] if early else [])
    worker.answer = withdraw_meanwhile
    worker.slot.run(*running)
    assert len(stopped) == 1
    assert [reply.outcome for reply in broker.exchange(dispatcher.session, [], 0)] == [Outcome.MISSING]

    worker.answer = answer
    [(ticket, answered)] = drain(dispatcher, worker)
    assert ticket == 1
    assert is_right(answered, request_of(1, 1))


def test_jobs_of_different_coordinators_share_the_workers_and_use_what_is_left(redis_server, broker, hire):
    def in_queue(dispatcher):
        return sum(session_of(batch) == dispatcher.session for batch in broker.queued())

    def turn(*dispatchers):
        while batch := worker.take():
            broker.reply(Reply(batch[0], Outcome.MISSING))
        for dispatcher in dispatchers * 3:
            check_in(dispatcher, 1)

    worker = hire(slots=4)
    large = sent(broker, request_of(500))
    assert in_queue(large) == 8

    small = sent(Broker(redis_server.url), request_of(1))
    assert in_queue(small) == 1, "it need not wait for the large job"
    turn(large, small)
    assert (in_queue(large), in_queue(small)) == (7, 1)

    small.submit(1, request_of(500))
    check_in(small, 2)
    turn(large, small)
    assert (in_queue(large), in_queue(small)) == (4, 4)
