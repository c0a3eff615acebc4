"""Real workers beside a dispatcher. Each is told, by a `sitecustomize`, how to start its processes or how to break."""

import os
import signal
import subprocess
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.cluster.rig import Process
from leanfit.data.folds import TrainingRows
from leanfit.errors import JobError
from leanfit.evaluation.answering import answer
from leanfit.evaluation.requests import Candidates, Score
from leanfit.interface.running import plan_for, study
from leanfit.models.family import load_family
from leanfit.models.settings import encode_settings
from leanfit.spec.schemes import Split
from leanfit.study.running import run_study
from leanfit_worker.dispatcher import Dispatcher
from tests.lives import lives
from tests.problems import problem_of
from tests.servers import wait_until
from tests.services import LEANFIT
from tests.worker.test_dispatcher import PROBLEM, is_right, request_of

IN_PLACE_OF_ANSWER = "import os, time, leanfit.evaluation.answering as module; module.answer = lambda *_: {}"
DYING = IN_PLACE_OF_ANSWER.format("os._exit(9)")
ENDLESS = IN_PLACE_OF_ANSWER.format("time.sleep(3600)")


@pytest.fixture(params=["fork", "spawn"])
def start(request, redis_server, tmp_path_factory):
    def start_worker(customising="", slots=1):
        folder = tmp_path_factory.mktemp("worker")
        (folder / "sitecustomize.py").write_text(customising)
        # A test run that was started in the background passes on an ignored SIGINT.
        program = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        program += f"import leanfit_worker.worker as w; w.START_METHOD = {request.param!r}; {LEANFIT[-1]}"
        command = [*LEANFIT[:-1], program, "worker", "--concurrency", str(slots)]
        environment = os.environ | {"LEANFIT_BROKER_URL": redis_server.url, "PYTHONPATH": str(folder)}
        return stack.enter_context(closing(Process(command, environment, folder / "log", "is connected")))

    with ExitStack() as stack:
        yield start_worker


def asking(broker, count=1):
    dispatcher = Dispatcher(broker, "job", PROBLEM)
    for ticket in range(count):
        dispatcher.submit(ticket, request_of(3, ticket))
    return dispatcher


def assert_answered(dispatcher, count=1):
    answers = {}
    wait_until(lambda: answers.update(dispatcher.collect(0.1)) or len(answers) == count, 300)
    assert all(is_right(answers[ticket], request_of(3, ticket)) for ticket in range(count))


def wait_until_busy(dispatcher, broker):
    wait_until(lambda: dispatcher.collect(0.1) or any(worker.busy for worker in broker.workers()))


def test_a_worker_whose_processes_die_fails_a_job_only_if_there_is_no_other(start, broker):
    broken = start(DYING)
    with closing(asking(broker)) as alone, pytest.raises(JobError, match="died 4 times"):
        assert_answered(alone)

    start().wait_ready()
    deaths = broken.log.count("ended with status 9")
    while broken.log.count("ended with status 9") == deaths:
        with closing(asking(broker, 8)) as dispatcher:
            assert_answered(dispatcher, 8)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stopped_worker_hands_back_a_fit_of_an_hour(start, broker, number):
    worker, dispatcher = start(ENDLESS), asking(broker)
    wait_until_busy(dispatcher, broker)
    os.killpg(worker.popen.pid, number)

    assert worker.popen.wait(60) == 0
    assert "Traceback" not in worker.log
    assert broker.workers() == {}
    assert [reply.outcome for reply in broker.exchange(dispatcher.session, [], 0)] == ["returned"]


@pytest.mark.parametrize("deaf", [False, True], ids=["a network", "a fit that ignores the stop"])
def test_an_endless_fit_leaves_its_slot_to_the_next_job(start, broker, deaf):
    ignoring = "import time, leanfit.models.network.family as m; m.Network.cross_predict = lambda *_: time.sleep(3600)"
    worker, network = start(ignoring if deaf else ""), load_family("network")
    settings = encode_settings(network.settings, {"hidden": 1000, "epochs": 10**6, "validation": 0})
    candidate, random = Candidates(network, np.ones((1, 4), bool), settings[None]), np.random.default_rng(0)
    problem = problem_of(random.normal(size=(400, 4)), random.normal(size=400))
    answer(
        problem,
        Score(TrainingRows(), replace(candidate, settings=np.array([[1.0, 0, 0, 1]])), Split(2, 1, 0), "mse", 0),
    )
    with closing(Dispatcher(broker, "endless", problem)) as cancelled:  # the line above has compiled its kernel
        cancelled.submit(0, Score(TrainingRows(), candidate, Split(400, 10, 0), "mse", 0))
        wait_until_busy(cancelled, broker)

    assert_answered(asking(broker))
    assert ("Its process ends" in worker.log) == deaf
    assert "Traceback" not in worker.log


def test_a_busy_slot_takes_no_second_batch_and_ends_with_its_worker(start, broker):
    worker, dispatcher = start(ENDLESS), asking(broker, 2)
    wait_until_busy(dispatcher, broker)
    assert len(broker.queued()) == 1
    worker.kill()

    living = ["pgrep", "--pgroup", str(worker.popen.pid), "--runstates", "R,S,D"]
    wait_until(lambda: not subprocess.run(living, capture_output=True).stdout)


def test_a_worker_whose_processes_cannot_start_says_why_and_never_joins(start):
    worker = start("import sys; sys.modules['kombu.transport.redis'] = None")

    assert worker.popen.wait(120) == 1
    assert "kombu.transport.redis" in worker.log
    assert "processes cannot start" in worker.log
    assert "is connected" not in worker.log


@pytest.mark.parametrize("start", ["fork"], indirect=True)
def test_a_survival_job_on_a_worker_gives_the_local_result(start, broker):
    start()
    plan = plan_for(lives(80, 4), {"target": "days", "event": "died", "outer": "2-fold", "max_size": 2})
    results = run_study(plan, Dispatcher(broker, "job", plan.problem)).result, study(plan, 1).result
    remote, local = (result.model_dump(exclude={"seconds"}) for result in results)
    assert remote == local
    assert local["features"]
