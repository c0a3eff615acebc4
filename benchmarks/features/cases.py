"""The features, each as the same work done in three ways."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd
from sqlalchemy import select

import leanfit
from benchmarks.features import tables
from benchmarks.targets import TARGETS
from leanfit_service.store.database import Database
from leanfit_service.store.tables import jobs
from tests.services import ServeProcess

Table = Callable[[int, int], pd.DataFrame]
SMALL, TALL, WIDE, MANY_ROWS = (60, 16), (2000, 16), (100, 1000), (100_000, 16)
PUBLISHED, PUBLISHED_SHAPE = "model", (200, 16)


@dataclass(frozen=True)
class Ways:
    command: str
    python: Callable[[], object] | None
    rest: Callable[[], object]


class Bench:
    """A service, and a folder in which the commands run."""

    def __init__(self, server: ServeProcess, client: leanfit.Client) -> None:
        self.server, self.client, self.folder = server, client, server.folder

    def file(self, table: Table, rows: int, columns: int) -> Path:
        table(rows, columns).to_csv(path := self.folder / f"{table.__name__}-{rows}x{columns}.csv", index=False)
        return path

    @cached_property
    def model(self) -> leanfit.LeanModel:
        """A default job's, saved in the folder and published, both as PUBLISHED."""
        model = self.client.run(self.file(tables.quantity, *PUBLISHED_SHAPE), "y")
        model.save(self.folder / PUBLISHED)
        self.client.publish(PUBLISHED, model)
        return model


def job(table: Table, keys: dict[str, Any], bench: Bench, rows: int, columns: int) -> Ways:
    path, keys = bench.file(table, rows, columns), {"target": "y"} | keys
    (bench.folder / "spec.json").write_text(json.dumps(keys))

    def saved(**where: Any) -> None:
        leanfit.run(path, **keys, **where).save(bench.folder / "out", overwrite=True)

    return Ways(f"run {path.name} --spec spec.json --out out --overwrite", saved, partial(saved, server=bench.client))


def intervals(bench: Bench, rows: int, columns: int) -> Ways:
    path = bench.file(tables.quantity, rows, columns)
    here = partial(bench.model.predict_frame, path, level=0.95)
    there = partial(bench.client.predict_csv, bench.model, path, {}, level=0.95)
    return Ways(f"predict {PUBLISHED} {path.name} --level 0.95", here, there)


def published(bench: Bench, rows: int, columns: int) -> Ways:
    path, _ = bench.file(tables.quantity, rows, columns), bench.model
    line = f"predict {PUBLISHED} {path.name} --server {bench.server.url}"
    return Ways(line, None, partial(bench.client.predict, PUBLISHED, path))


def score(bench: Bench, rows: int, columns: int) -> Ways:
    path = bench.file(tables.shifted, rows, columns)
    there = partial(bench.client.score, PUBLISHED, path)
    return Ways(f"score {PUBLISHED} {path.name}", partial(bench.model.score, path), there)


def optimize(bench: Bench, rows: int, columns: int) -> Ways:
    model = bench.client.run(bench.file(tables.quantity, rows, columns), "y", keep="x0..x9", outer="2-fold")
    model.save(bench.folder / "out", overwrite=True)
    there = partial(bench.client.optimize, model, maximize="y")
    return Ways("optimize out --maximize y", partial(model.optimize, maximize="y"), there)


def suggest(bench: Bench, rows: int, columns: int) -> Ways:
    path = bench.file(tables.quantity, rows, columns)
    here, there = (partial(each.suggest, path, maximize="y") for each in (leanfit, bench.client))
    return Ways(f"suggest {path.name} --maximize y", here, there)


def search(bench: Bench, rows: int, _: int) -> Ways:
    """Adds `rows` copies of a finished job to the service's database. One in ten matches."""
    with Database(f"sqlite:///{bench.server.home / 'leanfit.db'}") as database:
        job_id = bench.model.job_id
        with database.write() as connection:
            row = dict(connection.execute(select(jobs).where(jobs.c.id == job_id)).mappings().one())
            del row["number"], row["idempotency_key"]
            names = ({"id": f"{rows:08x}{at:08x}", "name": f"Trial {at}, lot{at % 10}"} for at in range(rows))
            connection.execute(jobs.insert(), [row | name for name in names])
    return Ways(
        f"jobs list --search lot7 --server {bench.server.url}", None, partial(bench.client.jobs, "lot7", limit=20)
    )


def _job(table: Table, **keys: Any) -> Callable[[Bench, int, int], Ways]:
    return partial(job, table, keys)


FEATURES: dict[str, tuple[Callable[[Bench, int, int], Ways], list[tuple[int, int]]]] = {
    "A plain job": (_job(tables.quantity), [SMALL, TALL, WIDE]),
    "`gaussian-process`": (_job(tables.quantity, model="gaussian-process"), [SMALL, TALL]),
    "`quadratic`": (_job(tables.quantity, model="quadratic"), [SMALL, TALL, WIDE]),
    "`pls`": (_job(tables.spectra, model="pls"), [(60, 60), WIDE]),
    "Spectra": (_job(tables.spectra), [(60, 60), WIDE, (200, 4000)]),
    "Replicates": (_job(tables.replicates), [SMALL, TALL]),
    "Drift": (_job(tables.drift), [SMALL, TALL]),
    "Five targets": (_job(tables.five_targets, target=TARGETS), [SMALL, WIDE]),
    "Five targets, `max_size` 10": (_job(tables.five_targets, target=TARGETS, max_size=10), [SMALL, WIDE]),
    "Sensitivity and added value": (_job(tables.markers, sensitivity=0.9, keep="x0"), [SMALL, TALL, WIDE]),
    "Survival": (_job(tables.lifetimes, event="event"), [SMALL, TALL, WIDE]),
    "scikit-learn's `Ridge`": (_job(tables.quantity, model="sklearn.linear_model.Ridge"), [SMALL, TALL]),
    "`predict` with intervals": (intervals, [SMALL, MANY_ROWS]),
    "A published model": (published, [SMALL, MANY_ROWS]),
    "`score` with shift": (score, [SMALL, MANY_ROWS]),
    "`optimize`": (optimize, [SMALL, TALL]),
    "`suggest`": (suggest, [SMALL, TALL, (100, 300)]),
    "Searching jobs": (search, [(60, 0), (10_000, 0)]),
}
"""How each is set up, and its tables' rows and columns, the smallest first."""
