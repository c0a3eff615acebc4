"""Real processes, PostgreSQL and Redis. `Trial.run` checks that the fault struck mid-job, and compares the results."""

import subprocess
import sys

import pytest
from lightgbm import LGBMRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import leanfit
from benchmarks.cluster import faults
from benchmarks.cluster.rig import small_cluster
from benchmarks.cluster.trial import TABLE, Trial, spec_of, timeless
from leanfit.release import VERSION
from tests.servers import wait_until


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with small_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.mark.parametrize(
    "fault",
    [
        faults.worker_killed,
        faults.coordinator_killed,
        faults.coordinator_paused,
        faults.redis_wiped,
        faults.coordinator_terminated,
        faults.poison_request,
    ],
)
def test_a_job_ends_with_the_result_of_an_undisturbed_run(cluster, fault):
    trial = Trial(cluster, seed=0)
    trial.run(fault)

    assert cluster.job(trial.job).status == "done"
    assert all(process.popen.poll() is None for process in cluster.processes)
    assert any(f"batch {trial.job}" in one.log or f"job {trial.job}" in one.log for one in cluster.coordinators)
    for process in cluster.processes:
        for secret in (cluster.redis.password, cluster.postgres.password, cluster.environment["LEANFIT_TOKEN"]):
            assert secret not in process.log


def test_several_targets_on_workers_end_with_the_local_result(cluster):
    keys = spec_of(1) | {"target": ["y", "x1"], "max_size": 3, "search": {"population": 8, "generations": 2}}
    job = cluster.submit(cluster.upload(TABLE), keys)
    wait_until(lambda: cluster.job(job).finished)

    local = leanfit.run(TABLE, **keys, workers=1).result.model_dump(mode="json")
    assert list(map(timeless, cluster.result(job)["targets"].values())) == list(
        map(timeless, local["targets"].values())
    )


def test_a_users_pipeline_is_tuned_on_workers_and_served_as_it_is_here(cluster):
    pipeline = make_pipeline(StandardScaler(), LGBMRegressor(n_estimators=5, min_child_samples=5))
    search = {"population": 4, "generations": 1, "ranges": {"lgbmregressor__num_leaves": [2, 9]}}
    keys = {"model": pipeline, "strategy": "parsimony", "search": search, "cv": "2-fold", "outer": "none"}
    client = leanfit.Client(f"http://127.0.0.1:{cluster.port}", cluster.environment["LEANFIT_TOKEN"])
    there, here = leanfit.run(TABLE, "y", server=client, **keys), leanfit.run(TABLE, "y", workers=1, **keys)

    assert timeless(there.result.model_dump()) == timeless(here.result.model_dump())
    assert (there.predict(TABLE) == here.predict(TABLE)).all()
    served = cluster.client.post(f"/v1/jobs/{there.job_id}/predict", files={"file": ("table.csv", TABLE)})
    assert served.is_success, served.text
    refused = cluster.client.post(
        "/v1/jobs", json={"dataset": cluster.upload(TABLE), "spec": {"target": "y", "model": "this.Zen"}}
    )
    assert (refused.status_code, "LEANFIT_ESTIMATORS" in refused.text) == (422, True)


def test_workers_are_listed_and_one_that_is_stopped_leaves_the_list(cluster):
    def listed():
        return [(one["release"], one["slots"]) for one in cluster.client.get("/v1/workers").json()["items"]]

    wait_until(lambda: listed() == [(VERSION, 1)] * 2)
    assert cluster.workers[0].terminate() == 0
    assert listed() == [(VERSION, 1)]
    cluster.workers[0].start()
    wait_until(lambda: len(listed()) == 2)


def test_a_worker_of_another_release_is_refused_by_name(cluster):
    older = "import leanfit.release as r; r.VERSION = '0.0.1'; from leanfit_cli.main import main; main()"
    wait_until(lambda: cluster.keys.exists(f"leanfit:releases:{VERSION}"))
    command = [sys.executable, "-c", older, "worker"]
    ended = subprocess.run(command, env=cluster.environment, capture_output=True, text=True, timeout=120)

    assert ended.returncode == 2
    assert "This worker is leanfit 0.0.1" in ended.stderr
    assert f"is leanfit {VERSION}. Install" in ended.stderr
