"""A pool of one thread, whose work is stopped. Where the slot is not freed, the next answer never comes."""

import threading
from dataclasses import dataclass, field

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor

import leanfit
from leanfit.data.folds import TrainingRows
from leanfit.evaluation import pool as pools
from leanfit.evaluation.answering import answer
from leanfit.evaluation.codec import encode
from leanfit.evaluation.pool import ThreadPool
from leanfit.evaluation.requests import Candidates, Score
from leanfit.models.constant import Constant
from leanfit.models.family import load_family
from leanfit.models.settings import encode_settings
from leanfit.spec.schemes import Split
from leanfit.stopping import check
from tests.problems import problem_of

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(400, 4)), RANDOM.normal(size=400)
PROBLEM = problem_of(X, Y)
pytestmark = pytest.mark.timeout(120)


@dataclass
class Stuck(Constant):
    """Its fits wait until they are let go, and `deaf` ones take no notice of a stop."""

    deaf: bool = False
    began: threading.Event = field(default_factory=threading.Event)
    let_go: threading.Event = field(default_factory=threading.Event)
    threads: list = field(default_factory=list)

    def fit(self, sample, settings, seed):
        self.threads.append(threading.current_thread())
        self.began.set()
        while not self.let_go.wait(0.005):
            if not self.deaf:
                check()
        return super().fit(sample, settings, seed)


def request_of(family, **params):
    candidates = Candidates(family, np.ones((1, 4), bool), encode_settings(family.settings, params)[None])
    return Score(TrainingRows(), candidates, Split(4, 1, 0), "mse", 0)


def gather(job, count=1):
    answers = []
    while len(answers) < count:
        answers += job.collect(0.02)
    return {ticket: encode(answered) for ticket, answered in answers}


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr(pools, "PATIENCE_SECONDS", 0.05)
    with ThreadPool(1) as pool:
        yield pool


QUICK = request_of(Constant())
RIGHT = encode(answer(PROBLEM, QUICK))


def test_a_job_that_ends_leaves_the_slot_of_its_endless_network_to_the_next(pool):
    with pool.evaluator(PROBLEM) as waiting:
        with pool.evaluator(PROBLEM) as cancelled:
            endless = request_of(load_family("network"), hidden=1000, epochs=10**6, validation=0)
            cancelled.submit(0, Score(TrainingRows(), endless.candidates, Split(400, 10, 0), "mse", 0))
            while not pool.busy:
                assert cancelled.collect(0.2) == []
            waiting.submit(0, QUICK)
        assert gather(waiting) == {0: RIGHT}


@pytest.mark.parametrize("deaf", [False, True])
def test_a_withdrawn_fit_gives_no_answer_and_the_rest_of_its_batch_is_answered(pool, deaf):
    stuck = Stuck(deaf)
    with pool.evaluator(PROBLEM) as job:
        job._foreign, job._backlog._kinds["Score", "constant", None].cost = True, 1e-4  # so that all go in one batch
        for ticket, request in enumerate([QUICK, request_of(stuck), QUICK]):
            job.submit(ticket, request)
        assert job.collect(0) == []
        stuck.began.wait()
        job.withdraw([1])
        assert gather(job, 2) == {0: RIGHT, 2: RIGHT}
        stuck.let_go.set()
        assert job.collect(0.1) == []
        assert (pool.busy, len(stuck.threads)) == (0, 1)


def test_a_fit_that_was_expected_to_be_brief_does_not_keep_the_jobs_own_thread(pool):
    stuck = Stuck()
    with pool.evaluator(PROBLEM) as job:
        kind = job._backlog._kinds["Score", "constant", None]
        kind.cost, kind.columns = 1e-4, 4
        job.submit(0, request_of(stuck))
        assert job.collect(0) == []
        stuck.let_go.set()
        assert gather(job) == {0: RIGHT}
    assert stuck.threads[0] is threading.current_thread()
    assert stuck.threads[-1] is not threading.current_thread()


def test_a_users_estimator_that_hangs_does_not_keep_the_best_so_far_from_being_fitted():
    fits, let_go = [], threading.Event()

    class Hangs(DummyRegressor):
        def fit(self, x, y, sample_weight=None):
            fits.append(len(y))
            if len(fits) == 40:
                let_go.wait()  # as in a library's compiled code, which nothing interrupts
            return super().fit(x, y)

    search = {"population": 4, "generations": 5000}
    keys = {"strategy": "parsimony", "search": search, "cv": "2-fold", "outer": "none", "time_limit": 2}
    x = np.random.default_rng(1).normal(size=(400, 12))
    result = leanfit.run(np.column_stack([x, Y]), target="13", model=Hangs(), workers=1, **keys)
    let_go.set()
    assert len(Y) in fits[40:]
    assert result.features
