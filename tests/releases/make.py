"""Saves what this release stores, for every later release to open: python -m tests.releases.make [FOLDER]

Run it once for a release that changes the schema or the model file, and never edit what it wrote. The table is
synthetic.
"""

import gzip
import json
import sqlite3
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from leanfit.data.dataset import read_for_job
from leanfit.evaluation.pool import ThreadPool
from leanfit.models.family import load_family
from leanfit.outputs import job_files
from leanfit.prediction.joint import predictor_of
from leanfit.prediction.model_file import dump_model
from leanfit.release import VERSION
from leanfit.spec.job import parse_spec
from leanfit.spec.reading import ReadOptions
from leanfit.spec.registry import FAMILIES
from leanfit.study.joint.plan import plan_targets
from leanfit.study.joint.running import run_job
from leanfit.study.progress import Progress
from leanfit_api.service import Service
from leanfit_migrations import open_database
from leanfit_service.settings import Settings
from leanfit_service.store import answers, leases, users
from leanfit_worker.backend import open_backend
from leanfit_worker.coordinator import Coordinator
from tests.problems import planted
from tests.services import TOKEN, client_of, ended, serving, upload

SPEC = {"target": "y", "drop": ["grade", "life"], "strategy": "steady-state", "model": "ridge", "outer": "2-fold"}
SPEC |= {"cv": "3-fold", "size": 3, "keep": ["alloy"], "search": {"population": 8, "generations": 3}}
CLASSES = {"target": "grade", "drop": ["y", "life"]}
TIMES = {"target": "life", "event": "grade", "positive": "GOOD", "drop": ["y"]}
KEYS = {"regression": {}, "classification": CLASSES, "survival": TIMES}
SMALL = {name: {"trees": 5} for name in ("forest", "extra-trees", "boosting")}
PLAIN = {"target": "y", "drop": ["grade", "life"], "outer": "2-fold", "cv": "3-fold", "max_size": 3}
STEPS = [["scale", {"model": "sklearn.preprocessing.StandardScaler"}], ["fit", {"model": "sklearn.linear_model.Ridge"}]]
JOBS = {
    "default": PLAIN,
    "targets": PLAIN | {"target": ["y", "grade"], "drop": ["life"]},
    "survival": PLAIN | TIMES,
    "pipeline": SPEC | {"model": "sklearn.pipeline.Pipeline", "params": {"steps": STEPS}},
    "estimator": SPEC | CLASSES | {"model": "sklearn.tree.DecisionTreeClassifier", "params": {"max_depth": 2}},
}
"""Jobs that store more than one family's model of one target."""


class Log(dict):
    recall, record = dict.get, dict.__setitem__


def table():
    frame = planted(40, 4, lambda x: 2 * x[:, 1] - x[:, 3]).assign(alloy=list("ABCA") * 10)
    frame.loc[5, "x1"], frame["life"] = np.nan, np.exp(-frame.y / 3)
    return frame.assign(grade=np.where(frame.y > 0, "GOOD", "BAD")).round(3).to_csv(index=False).encode()


def study(keys, log=None):
    spec = parse_spec(keys)
    with ThreadPool(1) as pool:
        return run_job(plan_targets(read_for_job(table(), spec), spec), pool.evaluator, log)


@contextmanager
def database_saved_as(path):
    with tempfile.TemporaryDirectory() as home:
        with open_database(Settings(home=home, database_url=None)) as database:
            yield database
        with closing(sqlite3.connect(Path(home, "leanfit.db"))) as connection:
            connection.execute("VACUUM")
        path.write_bytes(gzip.compress(Path(home, "leanfit.db").read_bytes(), mtime=0))


def save_database(folder):
    """Three jobs with one spec: finished, running with half of its log, and queued."""
    log = Log()
    findings = study(SPEC, log)
    with database_saved_as(folder / "leanfit.db.gz") as database:
        service = Service(database, TOKEN)
        dataset = service.upload(table(), "table.csv", ReadOptions())
        for _ in range(3):
            service.submit(dataset.id, SPEC)
        end = Progress(1.0, None, findings.result.seconds, 0.0)
        leases.finish(database, leases.claim(database), job_files(findings), findings.individuals, end)
        lease = leases.claim(database)
        answers.open_log(database, lease, findings.dataset.problem.digest)
        answers.append_answers(database, lease, dict(list(log.items())[: len(log) // 2]))


def save_team(folder):
    """What two users store through REST, and what each is then told. Their tokens open nothing but this file."""
    with database_saved_as(folder / "team.db.gz") as database, serving(Service(database, TOKEN)) as admin:
        tokens = {name: users.add_user(database, name) for name in ("lab", "line")}
        with client_of(admin.base_url, tokens["lab"]) as lab, client_of(admin.base_url, tokens["line"]) as line:
            with open_backend(None) as backend, Coordinator(database, backend):
                dataset, jobs, advice = work_as(lab)
            goal = {"minimize": "y", "count": 2}
            queued = line.post("/v1/models/depth/optimize?wait=0", json=goal).raise_for_status().json()["id"]
            paths = ["me", "jobs", "datasets", f"datasets/{dataset}", "models", "models/depth/versions"]
            paths += [f"jobs/{job}{part}" for job in jobs for part in ("", "/result")]
            paths += [f"advice/{each}" for each in advice]
            rows = {"rows": pd.read_csv(folder / "table.csv").head(3).to_dict("records")}
            calls = [("GET", path, None) for path in paths]
            calls += [
                ("POST", f"{model}/predict", rows) for model in ("models/depth", *(f"jobs/{job}" for job in jobs))
            ]
            told = [
                [name, method, path, body, reply.status_code, reply.json() if reply.is_success else None]
                for name, client in (("lab", lab), ("line", line))
                for method, path, body in calls
                for reply in [client.request(method, f"/v1/{path}", json=body)]
            ]
    team = {"tokens": tokens, "queued": {"line": queued}, "told": told}
    (folder / "team.json.gz").write_bytes(gzip.compress(json.dumps(team).encode(), mtime=0))


def work_as(client):
    """A private data set; named jobs, of which one is shared; a name that has moved back; and answered advice."""
    dataset, jobs = upload(client, table(), "table.csv").json()["id"], {}
    for name, spec in JOBS.items():
        submitted = client.post("/v1/jobs", json={"dataset": dataset, "spec": spec, "name": name})
        jobs[name] = submitted.raise_for_status().json()["id"]
        assert ended(client, jobs[name])["status"] == "done", name
    client.patch(f"/v1/jobs/{jobs['targets']}", json={"shared": True}).raise_for_status()
    for name in ("default", "pipeline", "default"):
        client.put("/v1/models/depth", json={"job": jobs[name]}).raise_for_status()
    client.delete(f"/v1/jobs/{jobs.pop('default')}").raise_for_status()
    questions = {
        f"jobs/{jobs['targets']}/optimize": {"maximize": "y", "require": ["grade=GOOD"]},
        "models/depth/optimize": {"maximize": "y"},
        f"datasets/{dataset}/suggest": {"maximize": "y", "drop": ["grade", "life"]},
    }
    advice = [
        client.post(f"/v1/{path}?wait=60", json=keys).raise_for_status().json() for path, keys in questions.items()
    ]
    assert {each["status"] for each in advice} == {"done"}
    return dataset, list(jobs.values()), [each["id"] for each in advice]


def save_models(folder):
    """One model of each family and task and of each of JOBS, and what it predicts for the table's first rows."""
    jobs, expected = dict(JOBS), {}
    for family in FAMILIES:
        for task in load_family(family).tasks:
            jobs[f"{family}-{task}"] = SPEC | {"model": family, "params": SMALL.get(family, {})} | KEYS[task]
    for job, keys in jobs.items():
        predictor, name = predictor_of(study(keys)), f"{job}.leanfit"
        (folder / name).write_bytes(dump_model(predictor))
        expected[name] = predictor.predict(table()).records()[:6]
    lines = [f"{json.dumps(name)}: {json.dumps(records)}" for name, records in sorted(expected.items())]
    (folder / "predictions.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / VERSION
    folder.mkdir()
    (folder / "table.csv").write_bytes(table())
    save_database(folder)
    save_team(folder)
    save_models(folder)
