"""What the store's queries return, which is also what the REST interface sends."""

from datetime import datetime
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from leanfit.spec.reading import ReadOptions
from leanfit.spec.targets import as_target

Status = Literal["queued", "running", "done", "failed", "cancelled"]
ACTIVE: tuple[Status, ...] = ("queued", "running")
JOB_ID, MODEL_NAME, USER_NAME = r"[0-9a-f]{16}", r"\w[\w.-]{0,63}", r"\w[\w.@+-]{0,63}"
Item = TypeVar("Item")


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True, use_attribute_docstrings=True)


class User(Stored):
    name: str
    admin: bool
    """Whether the user sees and can change everything, and manages the users."""

    def may_change(self, owner: str | None) -> bool:
        return self.admin or owner == self.name


ADMIN = User(name="admin", admin=True)
"""Every service has this user, whose token is the service's own."""


class Users(Stored):
    items: list[User]


class Credentials(Stored):
    name: str
    token: str = Field(repr=False)


class Handover(Stored):
    """What a removed user had, and who has it now."""

    heir: str
    counts: dict[str, int] = Field(examples=[{"jobs": 12, "datasets": 3, "models": 1}])

    def __str__(self) -> str:
        had = ", ".join(f"{kind.replace('datasets', 'data sets')}: {count:,}" for kind, count in self.counts.items())
        return f"Nothing was deleted. What the user had now belongs to {self.heir} ({had})."


class StoredDataset(Stored):
    """An uploaded file, and how to read it."""

    id: str
    name: str
    rows: int
    columns: int
    size: int
    """Of the file, in bytes."""
    digest: str
    """The file's SHA-256."""
    options: ReadOptions
    created: datetime
    owner: str | None
    """None if its owner has deleted it, while other users' jobs still need it."""
    shared: bool
    """Whether every user can read and use it."""


class JobProgress(Stored):
    fraction: float = 0.0
    """From 0 to 1."""
    best_score: float | None = None
    """The search score so far, in the job's metric. It is optimistic."""
    seconds: float = 0.0
    seconds_left: float | None = None


class Job(Stored):
    id: str
    name: str | None
    owner: str
    shared: bool
    """Whether every user can read and use it. Its data set is shared separately."""
    status: Status
    detail: str | None
    """Why the job is waiting, or that it began again."""
    progress: JobProgress
    error: str | None
    """Why the job failed."""
    dataset: str
    dataset_name: str
    spec: dict[str, JsonValue] = Field(description="The keys that were given, with the data set's reading options.")
    created: datetime
    started: datetime | None
    finished: datetime | None

    @property
    def target(self) -> str:
        """Its name, or their names."""
        return as_target(self.spec["target"])


class ModelVersion(Stored):
    version: int
    job: str | None
    """The job that made it, which may be gone. Only the model's owner and admins are told."""
    targets: list[str]
    features: list[str]
    """The columns that it needs."""
    summary: str
    """Its size, honest estimate and verdict."""
    created: datetime


class PublishedModel(ModelVersion):
    """A name, with the version that answers for it."""

    name: str
    owner: str
    moved: datetime
    """When the name was last pointed at a version."""


class Page(Stored, Generic[Item]):
    """Up to `limit` of `total` items, after the first `offset`."""

    items: list[Item]
    total: int
    limit: int
    offset: int
