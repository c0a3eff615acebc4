"""A service's data sets, jobs, published models and users. The commands and `leanfit.Client` are this one class.

NumPy and the library are imported only by the methods that need them, so that `leanfit jobs` starts fast.
"""

import json
import re
import secrets
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from leanfit.errors import JobError, LeanfitError
from leanfit.spec.job import parse_spec
from leanfit.spec.messages import Message
from leanfit.spec.reading import ReadOptions
from leanfit.spec.validation import validated
from leanfit_service.client.connection import POLL_SECONDS, Connection
from leanfit_service.client.paths import Known, dataset_path, id_of, job_path, model_path, predictor_path, user_path
from leanfit_service.store.records import (
    ACTIVE,
    JOB_ID,
    Credentials,
    Handover,
    Job,
    ModelVersion,
    PublishedModel,
    Status,
    StoredDataset,
    User,
    Users,
)

if TYPE_CHECKING:
    import httpx
    import pandas as pd

    from leanfit.decisions.advice import Advice
    from leanfit.interface.running import LeanModel
    from leanfit.spec.goals import OptimizeSpec, SuggestSpec


class Client(Connection):
    """A job or a data set is given by its id, or by the record that another method returned.

    `data` is a path, a file's bytes, a DataFrame or an array. `reading` are reading keys, such as `missing`.
    Lists are whole unless `limit` is given; `search` keeps the items that have all its words.
    """

    def upload(self, data: Any, name: str | None = None, **reading: Any) -> StoredDataset:
        """The same table, name and keys give the same data set."""
        return self.record(StoredDataset, "POST", "/v1/datasets", **_form(data, name, reading))

    def datasets(self, search: str = "", *, owner: str = "", limit: int | None = None) -> list[StoredDataset]:
        """Newest first."""
        return self.items(StoredDataset, "/v1/datasets", limit, q=search, owner=owner)

    def dataset(self, dataset: Known) -> StoredDataset:
        return self.record(StoredDataset, "GET", dataset_path(dataset))

    def download_dataset(self, dataset: Known) -> bytes:
        """The file as it was uploaded. A table from memory was uploaded as Parquet."""
        return self.send("GET", f"{dataset_path(dataset)}/file").content

    def share_dataset(self, dataset: Known, shared: bool = True) -> StoredDataset:
        return self.record(StoredDataset, "PATCH", dataset_path(dataset), json={"shared": shared})

    def delete_dataset(self, dataset: Known) -> None:
        self.send("DELETE", dataset_path(dataset))

    def run(self, data: Any, target: Any = None, *, name: str | None = None, **spec: Any) -> "LeanModel":
        """`leanfit.run` on the service. An interrupt cancels the job."""
        from leanfit.interface.sending import job_to_send

        content, file_name, checked = job_to_send(data, {"target": target, **spec})
        dataset = self.upload(content, file_name, **checked.reading.model_dump(exclude_defaults=True))
        job = self.submit(dataset, name=name, **checked.model_dump(mode="json", exclude_unset=True))
        try:
            return self.load(job)
        except KeyboardInterrupt:
            with suppress(LeanfitError):
                self.cancel(job)
            raise

    def submit(self, dataset: Known, target: Any = None, *, name: str | None = None, **spec: Any) -> Job:
        """Queue a job, and return at once. The other keywords are the keys of a JobSpec."""
        keys = parse_spec({"target": target, **spec}).model_dump(mode="json", exclude_unset=True)
        body = {"dataset": id_of(dataset), "spec": keys, "name": name}
        return self.record(Job, "POST", "/v1/jobs", json=body, headers={"Idempotency-Key": secrets.token_hex(16)})

    def jobs(
        self,
        search: str = "",
        *,
        status: Status | None = None,
        dataset: Known = "",
        owner: str = "",
        limit: int | None = None,
    ) -> list[Job]:
        """Newest first."""
        return self.items(Job, "/v1/jobs", limit, q=search, status=status, dataset=id_of(dataset), owner=owner)

    def job(self, job: Known) -> Job:
        return self.record(Job, "GET", job_path(job))

    def follow(self, job: Known) -> Iterator[Job]:
        """The job as it stands, again and again until it is done. Raises a JobError if it ends otherwise."""
        began = time.monotonic()
        while (now := self.job(job)).status in ACTIVE:
            yield now
            # A brief job is asked after more often, so that the pause adds little to its time.
            time.sleep(min((POLL_SECONDS + time.monotonic() - began) / 10, POLL_SECONDS))
        if now.status != "done":
            raise JobError(now.error or f"The job {now.id} was cancelled.")

    def wait(self, job: Known) -> Job:
        for _ in self.follow(job):
            pass
        return self.job(job)

    def load(self, job: Known) -> "LeanModel":
        """Wait for the job, and fetch what it found."""
        from leanfit.interface.running import LeanModel
        from leanfit.outputs import open_files

        files = self.files(self.wait(job))
        model = LeanModel(*open_files(files), files)
        model.job_id = id_of(job)
        return model

    def files(self, job: Known) -> dict[str, bytes]:
        """Those that `leanfit run` saves, by name."""
        from leanfit.outputs import HELD_OUT_FILE, MODEL_FILE, REPORT_FILE, RESULT_FILE
        from leanfit.prediction.sheet import for_excel

        routes = {RESULT_FILE: "result", MODEL_FILE: "model", HELD_OUT_FILE: "held-out", REPORT_FILE: "report"}
        files = {name: self.send("GET", f"{job_path(job)}/{route}").content for name, route in routes.items()}
        return files | {HELD_OUT_FILE: for_excel(files[HELD_OUT_FILE])}

    def rename(self, job: Known, name: str | None) -> Job:
        return self.record(Job, "PATCH", job_path(job), json={"name": name})

    def share(self, job: Known, shared: bool = True) -> Job:
        return self.record(Job, "PATCH", job_path(job), json={"shared": shared})

    def cancel(self, job: Known) -> Job:
        return self.record(Job, "POST", f"{job_path(job)}/cancel")

    def retry(self, job: Known) -> Job:
        return self.record(Job, "POST", f"{job_path(job)}/retry")

    def delete(self, job: Known) -> None:
        self.send("DELETE", job_path(job))

    def publish(self, name: str, job: Known | None = None, *, version: int | None = None) -> PublishedModel:
        """Point the name at a finished job's model, or back at an earlier version."""
        return self.record(
            PublishedModel, "PUT", model_path(name), json={"job": job and id_of(job), "version": version}
        )

    def models(self, search: str = "", *, owner: str = "", limit: int | None = None) -> list[PublishedModel]:
        return self.items(PublishedModel, "/v1/models", limit, q=search, owner=owner)

    def model(self, name: str) -> PublishedModel:
        return self.record(PublishedModel, "GET", model_path(name))

    def versions(self, name: str) -> list[ModelVersion]:
        """Newest first."""
        return self.items(ModelVersion, f"{model_path(name)}/versions", None)

    def download_model(self, name: str) -> bytes:
        return self.send("GET", f"{model_path(name)}/model").content

    def delete_model(self, name: str, version: int | None = None) -> None:
        """One version, or else the name with all of them."""
        self.send("DELETE", model_path(name) + ("" if version is None else f"/versions/{version:d}"))

    def predict(
        self,
        model: Known,
        data: Any,
        carry: str | Sequence[str] = (),
        *,
        level: float | None = None,
        horizon: float | None = None,
        **reading: Any,
    ) -> "pd.DataFrame":
        """What `LeanModel.predict_frame` gives. `model` is a published name or a job."""
        import pandas as pd

        from leanfit.interface.running import PredictionWarning

        answer = self._ask(model, "predict", data, reading, carry=carry, level=level, horizon=horizon).json()
        for note in answer["notes"]:
            warnings.warn(note, PredictionWarning, stacklevel=2)
        return pd.DataFrame(answer["predictions"], index=data.index if isinstance(data, pd.DataFrame) else None)

    def predict_csv(self, model: Known, data: Any, reading: Mapping[str, Any], **query: Any) -> tuple[bytes, list[str]]:
        """What `leanfit predict` writes, and its notes."""
        response = self._ask(model, "predict", data, reading, "text/csv", **query)
        return response.content, list(map(Message.of, json.loads(response.headers.get("Leanfit-Notes", "[]"))))

    def score(self, model: Known, data: Any, **reading: Any) -> dict[str, Any]:
        """What `leanfit score --json` prints."""
        return dict(self._ask(model, "score", data, reading).json())

    def optimize(self, model: Known, **goals: Any) -> "pd.DataFrame":
        """What `LeanModel.optimize` gives. `model` is a published name or a job."""
        from leanfit.interface.deciding import as_frame, spec_of
        from leanfit.spec.goals import OptimizeSpec

        return as_frame(self.best_settings(model, spec_of(OptimizeSpec, goals)))

    def best_settings(self, model: Known, spec: "OptimizeSpec") -> "Advice":
        """What `leanfit optimize` shows."""
        return self._advice(f"{predictor_path(model)}/optimize", spec.model_dump(mode="json", exclude_unset=True))

    def suggest(self, data: Any, *, candidates: Any = None, **goals: Any) -> "pd.DataFrame":
        """What `leanfit.suggest` gives. `data` and `candidates` are data sets, or tables, which are uploaded first."""
        import pandas as pd

        from leanfit.interface.deciding import as_frame, spec_of
        from leanfit.spec.goals import SuggestSpec

        advice = self.next_trials(data, spec_of(SuggestSpec, goals), candidates)
        places = advice.candidates
        return as_frame(advice, candidates.index[places or []] if isinstance(candidates, pd.DataFrame) else places)

    def next_trials(self, data: Any, spec: "SuggestSpec", candidates: Any = None) -> "Advice":
        """What `leanfit suggest` shows."""
        trials = self._stored(data, **spec.reading.model_dump(exclude_defaults=True))
        pool = None if candidates is None else self._stored(candidates)
        keys = spec.model_dump(mode="json", exclude_unset=True) | {"candidates": pool}
        return self._advice(f"{dataset_path(trials)}/suggest", keys)

    def me(self) -> User:
        return self.record(User, "GET", "/v1/me")

    def users(self) -> list[User]:
        return self.record(Users, "GET", "/v1/users").items

    def add_user(self, name: str, admin: bool = False) -> str:
        """The new user's token."""
        return self.record(Credentials, "POST", "/v1/users", json={"name": name, "admin": admin}).token

    def replace_token(self, name: str) -> str:
        """The old one stops working, in this client too if it is its own."""
        return self.record(Credentials, "POST", f"{user_path(name)}/token").token

    def end_sessions(self, name: str) -> None:
        self.send("DELETE", f"{user_path(name)}/sessions")

    def remove_user(self, name: str, heir: str = "admin") -> Handover:
        return self.record(Handover, "DELETE", user_path(name), params={"heir": heir})

    def _stored(self, data: Any, **reading: Any) -> str:
        known = isinstance(data, StoredDataset) or (isinstance(data, str) and re.fullmatch(JOB_ID, data))
        return id_of(data if known else self.upload(data, **reading))

    def _advice(self, path: str, keys: Mapping[str, Any]) -> "Advice":
        from leanfit.decisions.advice import Advice

        response = self.send("POST", path, json=keys)
        while response.status_code == 202:
            response = self.send("GET", f"/v1/advice/{response.json()['id']}")
        answer = response.json()
        return Advice.model_validate(answer | answer["parts"])

    def _ask(
        self, model: Known, route: str, data: Any, reading: Mapping[str, Any], accept: str = "*/*", **query: Any
    ) -> "httpx.Response":
        given = {key: value for key, value in query.items() if value is not None}
        path, form = f"{predictor_path(model)}/{route}", _form(data, None, reading)
        return self.send("POST", path, params=given, headers={"Accept": accept}, **form)


def _form(data: Any, name: str | None, reading: Mapping[str, Any]) -> dict[str, Any]:
    from leanfit.reading.packing import as_file

    options = validated(ReadOptions, dict(reading))
    content, own_name = as_file(data, options.transpose)
    fields = options.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    return {"data": fields, "files": {"file": (name or own_name, content)}}
