"""What the service does beyond a single query. The REST routes and the web pages both call it."""

import hmac
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Protocol, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Request

from leanfit.data.inspection import Inspection, inspect_table
from leanfit.errors import InputError
from leanfit.outputs import MODEL_FILE
from leanfit.prediction.joint import AnyPredictor, each_changed
from leanfit.prediction.model_file import load_model
from leanfit.reading import read_table
from leanfit.spec.job import parse_spec
from leanfit.spec.messages import parts_of
from leanfit.spec.reading import ReadOptions
from leanfit.study.joint.plan import JointPlan, plan_targets
from leanfit_api.model_cache import ModelCache, unpacked_size
from leanfit_service.store import datasets, jobs, models, parsed, users
from leanfit_service.store.database import Database
from leanfit_service.store.errors import NotFoundError, StoreError
from leanfit_service.store.records import ADMIN, Job, PublishedModel, Stored, StoredDataset, User
from leanfit_service.store.sign_in import digest_of

Value = TypeVar("Value")
TABLES_AT_ONCE = 4
MOST_PROBABILITIES = 5_000_000
"""A score needs about 100 bytes for each."""

logger = logging.getLogger("leanfit.api")


class Backend(Protocol):
    """Whatever evaluates candidates. Each of its workers has the attributes, or the keys, of a `Worker`."""

    def workers(self) -> Sequence[object]: ...

    def reachable(self) -> bool: ...


class Worker(Stored):
    name: str
    release: str
    slots: int
    """How many batches it can run at once."""
    busy: int
    """How many it is running."""
    has: tuple[str, ...] = ()
    """The packages of estimators and the plug-ins that it can run, with their versions."""


@dataclass(frozen=True)
class Service:
    """The API validates, stores and reads; it never trains. It has no `backend` if it cannot see one.

    It acts for its `user`. Each request gets a copy with its own.
    """

    database: Database
    token: str = field(repr=False)
    backend: Backend | None = field(default=None, compare=False)
    public_url: str | None = None
    user: User = ADMIN
    _table_turns: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(TABLES_AT_ONCE))
    _brief_turns: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(TABLES_AT_ONCE))
    _models: ModelCache[AnyPredictor] = field(default_factory=ModelCache)

    async def user_with(self, token: str) -> User | None:
        """The admin's token needs no database, so the metrics can say that it is away."""
        token = token.strip()
        if hmac.compare_digest(digest_of(token), digest_of(self.token)):
            return ADMIN
        return await to_thread.run_sync(users.user_with_token, self.database, token)

    def job(self, job_id: str) -> Job:
        """If the user may read it."""
        jobs.require_job(self.database, self.user, job_id)
        return jobs.get_job(self.database, job_id)

    def dataset(self, dataset_id: str) -> StoredDataset:
        """If the user may read it."""
        datasets.require_dataset(self.database, self.user, dataset_id)
        return datasets.get_dataset(self.database, dataset_id)

    def sees_table_of(self, job: Job) -> bool:
        """Sharing a job does not share its data set."""
        try:
            datasets.require_dataset(self.database, self.user, job.dataset)
        except NotFoundError:
            return False
        return True

    async def in_turn(self, work: Callable[..., Value], *arguments: Any) -> Value:
        """Run work that holds a whole table. A queue of it neither fills the memory nor holds up status calls."""
        return await to_thread.run_sync(work, *arguments, limiter=self._table_turns)

    async def briefly(self, work: Callable[..., Value], *arguments: Any) -> Value:
        """Run work on a few rows, which must not wait behind whole tables."""
        return await to_thread.run_sync(work, *arguments, limiter=self._brief_turns)

    async def streamed(self, pieces: Iterator[bytes]) -> AsyncIterator[bytes]:
        """The body of a StreamingResponse. Each piece is made in a turn of its own, so a slow reader holds none."""
        while (piece := await self.in_turn(next, pieces, None)) is not None:
            yield piece

    def upload(self, content: bytes, name: str, options: ReadOptions) -> StoredDataset:
        """Store a file, if it can be read as a table."""
        inspection = inspect_table(read_table(content, options, name=name))
        return datasets.add_dataset(
            self.database, content, name, options, inspection.model_dump(mode="json", context=parts_of), self.user.name
        )

    def inspect(self, dataset_id: str, changes: Mapping[str, Any] | None = None) -> Inspection:
        """How the data set was read, or how it would be with the options that `changes` sets."""
        dataset = datasets.get_dataset(self.database, dataset_id)
        try:
            return self.inspect_with(dataset, dataset.options.model_copy(update=changes))
        except InputError:
            if changes:
                raise
            return self._stored_inspection(dataset)  # an earlier release read it, and this one has a question

    def inspect_with(self, dataset: StoredDataset, options: ReadOptions) -> Inspection:
        """As this release reads it. What an earlier one stored has no first rows, and is not used."""
        if options == dataset.options and (stored := self._stored_inspection(dataset)).first_rows:
            return stored
        return inspect_table(read_table(datasets.read_content(self.database, dataset.id), options, name=dataset.name))

    def _stored_inspection(self, dataset: StoredDataset) -> Inspection:
        return Inspection.model_validate(datasets.read_inspection(self.database, dataset.id))

    def submit(
        self, dataset_id: str, keys: Mapping[str, Any], idempotency_key: str | None = None, name: str | None = None
    ) -> Job:
        """Queue a job, if it can run. The data set's reading options stand in for those that `keys` lack."""
        dataset, name = self.dataset(dataset_id), jobs.checked_name(name)
        spec = parse_spec({**dataset.options.model_dump(exclude_defaults=True), **keys})
        table = parsed.table_for(self.database, dataset_id, spec)
        plan = plan_targets(table, spec)
        spec = plan.spec if isinstance(plan, JointPlan) else spec
        parsed.keep_table(self.database, dataset_id, spec, table)
        job = jobs.add_job(self.database, dataset_id, spec, idempotency_key, self.user.name, name)
        logger.info("job %s: accepted, on data set %s", job.id, dataset_id)
        return job

    def model(self, job_id: str) -> AnyPredictor:
        """It is shared between requests."""
        jobs.require_done(self.database, job_id)
        return self._models.get(job_id, lambda: _loaded(jobs.read_file(self.database, job_id, MODEL_FILE)))

    def published(self, name: str) -> tuple[AnyPredictor, PublishedModel]:
        """The model and its record. The name is looked up each time, so a move holds at once in every process."""
        model = models.get_model(self.database, ADMIN, name)
        loaded = self._models.get(str(model.job), lambda: _loaded(models.read_model_file(self.database, model)))
        return loaded, model

    def workers(self) -> list[Worker]:
        return [Worker.model_validate(worker) for worker in self.backend.workers()] if self.backend else []

    def unreachable(self) -> list[str]:
        """The parts that do not answer."""
        parts = [] if self.backend is None or self.backend.reachable() else ["broker"]
        try:
            jobs.count_jobs(self.database, ADMIN)
        except StoreError:
            parts.append("database")
        return parts


def _loaded(content: bytes) -> tuple[AnyPredictor, int]:
    model = each_changed(load_model(content), lambda each: replace(each, most_held=MOST_PROBABILITIES))
    return model, unpacked_size(content)


async def _service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return replace(service, user=request.state.user)


TheService = Annotated[Service, Depends(_service_of)]
