"""What the store's queries return, which is also what the REST interface sends."""

from datetime import datetime
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from leanfit.spec.reading import ReadOptions

Status = Literal["queued", "running", "done", "failed", "cancelled"]
ACTIVE: tuple[Status, ...] = ("queued", "running")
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


class Page(Stored, Generic[Item]):
    """Up to `limit` of `total` items, after the first `offset`."""

    items: list[Item]
    total: int
    limit: int
    offset: int
