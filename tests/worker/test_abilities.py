"""A job goes only to the workers that can run it."""

from dataclasses import replace
from importlib.metadata import EntryPoint, version

import numpy as np
import pytest

from leanfit.errors import JobError
from leanfit.models.estimator import named
from leanfit.spec.registry import METRICS
from leanfit_worker.abilities import abilities
from tests.worker.test_dispatcher import check_in, drain, is_right, request_of, sent

SKLEARN = f"sklearn {version('scikit-learn')}"


def with_estimator(count):
    request, family = request_of(count), named("sklearn.linear_model.Ridge", {}, {})
    return replace(request, candidates=replace(request.candidates, family=family, settings=np.empty((count, 0))))


def test_a_worker_has_the_listed_packages_that_are_installed(monkeypatch):
    monkeypatch.setenv("LEANFIT_ESTIMATORS", "sklearn,absent_package")
    assert abilities() == (SKLEARN,)


def test_a_job_waits_with_the_reason_and_then_goes_only_to_workers_that_can_run_it(broker, hire):
    old, request = hire("old", has=("sklearn 0.1",)), with_estimator(6)
    dispatcher = sent(broker, request)
    assert f"No worker has {SKLEARN}, which this job needs. The nearest has sklearn 0.1." in dispatcher.waiting
    able, other_kind = hire("able", has=(SKLEARN,)), hire("other", has=(SKLEARN, "lightgbm 1"))
    check_in(dispatcher, 1)
    old.work()
    other_kind.work()
    assert (dispatcher.waiting, len(old.asked), len(other_kind.asked)) == (None, 0, 2)
    broker.worker_registry.remove(other_kind.name)
    assert is_right(drain(dispatcher, able)[0][1], request)


def test_batches_leave_the_queue_of_a_kind_of_worker_that_has_gone(broker, hire):
    gone, request = hire("gone", has=(SKLEARN, "lightgbm 1")), with_estimator(2)
    dispatcher = sent(broker, request)
    broker.worker_registry.remove(gone.name)
    assert is_right(drain(dispatcher, hire(has=(SKLEARN,)))[0][1], request)
    assert gone.take() is None


def test_a_plug_in_metric_waits_for_a_worker_that_has_it(broker, hire, monkeypatch):
    monkeypatch.setitem(METRICS, "house", [EntryPoint("house", "house:METRIC", "")])
    hire("plain")
    dispatcher = sent(broker, replace(request_of(2), metric="house"))
    assert 'No worker has the metric "house"' in dispatcher.waiting
    hire("equipped", has=abilities())
    check_in(dispatcher, 1)
    assert dispatcher.waiting is None


def test_a_worker_refuses_a_package_that_it_does_not_list_whatever_it_is_sent(broker, hire, monkeypatch):
    worker = hire(has=(SKLEARN,))
    dispatcher = sent(broker, with_estimator(1))
    monkeypatch.setenv("LEANFIT_ESTIMATORS", "none")
    with pytest.raises(JobError, match="LEANFIT_ESTIMATORS"):
        drain(dispatcher, worker)
    assert not worker.asked
