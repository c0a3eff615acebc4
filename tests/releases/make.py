"""Saves what this release stores, for every later release to open: python -m tests.releases.make

Run it once for a release that changes the schema or the model file, and never edit what it wrote. The table is
synthetic.
"""

import gzip
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from leanfit.data.dataset import read_for_job
from leanfit.evaluation.pool import ThreadPool
from leanfit.models.family import load_family
from leanfit.outputs import job_files
from leanfit.prediction.model_file import dump_model
from leanfit.prediction.predictor import Predictor
from leanfit.release import VERSION
from leanfit.spec.job import parse_spec
from leanfit.spec.reading import ReadOptions
from leanfit.spec.registry import FAMILIES
from leanfit.study.plan import plan_job
from leanfit.study.progress import Progress
from leanfit.study.running import run_study
from leanfit_api.service import Service
from leanfit_migrations import open_database
from leanfit_service.settings import Settings
from leanfit_service.store import answers, leases
from tests.problems import planted

SPEC = {"target": "y", "drop": ["grade", "life"], "strategy": "steady-state", "model": "ridge", "outer": "2-fold"}
SPEC |= {"cv": "3-fold", "size": 3, "keep": ["alloy"], "search": {"population": 8, "generations": 3}}
CLASSES = {"target": "grade", "drop": ["y", "life"]}
TIMES = {"target": "life", "event": "grade", "positive": "GOOD", "drop": ["y"]}
KEYS = {"regression": {}, "classification": CLASSES, "survival": TIMES}
SMALL = {name: {"trees": 5} for name in ("forest", "extra-trees", "boosting")}


class Log(dict):
    recall, record = dict.get, dict.__setitem__


def table():
    frame = planted(40, 4, lambda x: 2 * x[:, 1] - x[:, 3]).assign(alloy=list("ABCA") * 10)
    frame.loc[5, "x1"], frame["life"] = np.nan, np.exp(-frame.y / 3)
    return frame.assign(grade=np.where(frame.y > 0, "GOOD", "BAD")).round(3).to_csv(index=False).encode()


def study(keys, log=None):
    spec = parse_spec(keys)
    plan = plan_job(read_for_job(table(), spec), spec)
    with ThreadPool(1) as pool, pool.evaluator(plan.problem) as evaluator:
        return run_study(plan, evaluator, log)


def save_database(folder):
    """Three jobs with one spec: finished, running with half of its log, and queued."""
    log = Log()
    findings = study(SPEC, log)
    with tempfile.TemporaryDirectory() as home:
        with open_database(Settings(home=home, database_url=None)) as database:
            service = Service(database, "unused")
            dataset = service.upload(table(), "table.csv", ReadOptions())
            for _ in range(3):
                service.submit(dataset.id, SPEC)
            end = Progress(1.0, None, findings.result.seconds, 0.0)
            leases.finish(database, leases.claim(database), job_files(findings), findings.individuals, end)
            lease = leases.claim(database)
            answers.open_log(database, lease, findings.dataset.problem.digest)
            answers.append_answers(database, lease, dict(list(log.items())[: len(log) // 2]))
        with closing(sqlite3.connect(Path(home, "leanfit.db"))) as connection:
            connection.execute("VACUUM")
        (folder / "leanfit.db.gz").write_bytes(gzip.compress(Path(home, "leanfit.db").read_bytes(), mtime=0))


def save_models(folder):
    """One model of each family and task, and what it predicts for the table's first rows."""
    expected = {}
    for family in FAMILIES:
        for task in load_family(family).tasks:
            keys = SPEC | {"model": family, "params": SMALL.get(family, {})} | KEYS[task]
            predictor, name = Predictor.of(study(keys)), f"{family}-{task}.leanfit"
            (folder / name).write_bytes(dump_model(predictor))
            expected[name] = predictor.predict(table()).records()[:6]
    lines = [f"{json.dumps(name)}: {json.dumps(records)}" for name, records in sorted(expected.items())]
    (folder / "predictions.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    folder = Path(__file__).parent / VERSION
    folder.mkdir()
    (folder / "table.csv").write_bytes(table())
    save_database(folder)
    save_models(folder)
