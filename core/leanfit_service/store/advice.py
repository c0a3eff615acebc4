"""Questions for `optimize` and `suggest`, from their asking to their answer.

The same question always has the same answer, so any coordinator may write it, and no lease needs a token.
"""

import hashlib
import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from sqlalchemy import delete, exc, exists, func, insert, select, update

from leanfit.errors import InputError, JobError, LimitError
from leanfit.release import VERSION
from leanfit.spec.messages import Message, message_of, parts_of
from leanfit_service.store.database import Database, Now
from leanfit_service.store.errors import ConflictError, NotFoundError
from leanfit_service.store.leases import LEASE_SECONDS
from leanfit_service.store.ownership import changeable
from leanfit_service.store.records import ACTIVE, User
from leanfit_service.store.tables import advice, model_versions, users

MOST_BYTES = 2**20
MOST_WAITING, MOST_KEPT = 10, 100
"""For each user. The oldest answers go."""
MOST_CLAIMS = 3
GAVE_UP = f"The coordinator stopped {MOST_CLAIMS} times while working this out. It may need more memory."


@dataclass(frozen=True)
class Inquiry:
    """For the best settings by a `job` or by a `model` at a `version`, or for the next trials of a `dataset`."""

    keys: dict[str, Any]
    """Of an OptimizeSpec or a SuggestSpec."""
    job: str | None = None
    """With a `dataset`, the job from whose page it was asked."""
    model: str | None = None
    version: int | None = None
    chosen_only: bool = False
    """Whether the asker may learn only of the columns that the model chose."""
    dataset: str | None = None
    candidates: str | None = None
    """A data set."""
    candidates_reading: dict[str, Any] = field(default_factory=dict)
    """Its own reading keys."""
    rows: list[dict[str, Any]] | None = None
    """Candidates that came with the question."""
    verdicts: dict[str, Any] = field(default_factory=dict)
    form: list[tuple[str, str]] = field(default_factory=list)
    """The fields of the page that asked, as they were filled in."""


@dataclass(frozen=True)
class Consultation:
    id: str
    owner: str
    status: Literal["queued", "running", "done", "failed"]
    inquiry: Inquiry
    answer: bytes | None
    """An Advice as JSON or, once it has failed, the error."""

    @property
    def error(self) -> InputError | JobError | None:
        if self.status != "failed":
            return None
        stored = json.loads(self.answer or b"")
        message = Message.of(stored["parts"])
        return InputError(message, stored["field"]) if stored["refused"] else JobError(message)


_SUBJECTS = ("job", "model", "version", "dataset", "candidates")
_WHOLE = select(advice.c.id, advice.c.owner, advice.c.status, advice.c.inquiry, advice.c.answer)
_WAITING = advice.c.status.in_(ACTIVE)
_FREE = _WAITING & (func.coalesce(advice.c.lease_expires, 0.0) < Now())
_ANY_FREE = select(exists().where(_FREE))
_RUNNING = advice.c.status == "running"
"""One that was deleted and asked anew is queued. Its name may stand for another model, so it begins again."""


def ask(database: Database, owner: str, inquiry: Inquiry) -> str:
    """Queue it, and give its id. Asked again, it keeps its id and its answer, unless it failed."""
    try:
        content = json.dumps(vars(inquiry), ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise InputError("The request holds text that is not valid Unicode.") from None
    if len(content) > MOST_BYTES:
        raise LimitError("The request is over the limit of 1 MB. Upload many candidates as a data set.")
    new_id = hashlib.sha256(f"{VERSION}\n{owner}\n".encode() + content).hexdigest()[:16]
    this, own = advice.c.id == new_id, advice.c.owner == owner
    subjects = {key: getattr(inquiry, key) for key in _SUBJECTS}
    try:
        with database.write() as connection:
            # Locking the user makes questions that are asked together take turns.
            connection.execute(select(users.c.name).filter_by(name=owner).with_for_update(key_share=True))
            if connection.execute(update(advice).where(this, advice.c.status != "failed").values(asked=Now())).rowcount:
                return new_id
            if connection.execute(select(func.count()).where(own, _WAITING)).scalar_one() >= MOST_WAITING:
                raise ConflictError(f"You have {MOST_WAITING} requests for advice waiting. Ask again once one is done.")
            oldest = select(advice.c.id).where(own).order_by(advice.c.asked.desc()).offset(MOST_KEPT - 1)
            connection.execute(delete(advice).where(this | (advice.c.id.in_(oldest) & ~_WAITING)))
            new = insert(advice).values(id=new_id, owner=owner, status="queued", claims=0, asked=Now())
            connection.execute(new.values(inquiry=content, **subjects))
    except exc.IntegrityError:
        raise NotFoundError("What you asked about has just been deleted.") from None
    return new_id


def require_advice(database: Database, user: User, advice_id: str, change: bool = False) -> None:
    """It is never shared."""
    with database.read() as connection:
        if not connection.scalar(select(advice.c.id).where(advice.c.id == advice_id, changeable(advice, user))):
            raise _no_advice(advice_id)


def is_waiting(database: Database, advice_id: str) -> bool:
    with database.read() as connection:
        return connection.scalar(select(advice.c.id).where(advice.c.id == advice_id, _WAITING)) is not None


def get_advice(database: Database, advice_id: str) -> Consultation:
    with database.read() as connection:
        row = connection.execute(_WHOLE.where(advice.c.id == advice_id)).first()
    if row is None:
        raise _no_advice(advice_id)
    return _consultation(row)


def delete_advice(database: Database, advice_id: str) -> None:
    with database.deleting() as connection:
        if not connection.execute(delete(advice).where(advice.c.id == advice_id)).rowcount:
            raise _no_advice(advice_id)


def read_published(database: Database, inquiry: Inquiry) -> bytes:
    """The file of the version that answered for the name when it was asked."""
    query = select(model_versions.c.content).filter_by(model=inquiry.model, version=inquiry.version)
    with database.read() as connection:
        content: bytes | None = connection.scalar(query)
    if content is None:
        raise NotFoundError(f'The model "{inquiry.model}" has been deleted.')
    return content


def claim(database: Database, held: Collection[str], busy_owners: Collection[str]) -> Consultation | None:
    """The oldest that is queued or whose lease has run out, but for those `held` and those of the `busy_owners`."""
    with database.read() as connection:
        if not connection.scalar(_ANY_FREE):
            return None
    free = _FREE & advice.c.id.not_in(held) & advice.c.owner.not_in(busy_owners)
    oldest = _WHOLE.where(free).order_by(advice.c.asked).limit(1)
    with database.write() as connection:
        fatal = update(advice).where(free, advice.c.claims >= MOST_CLAIMS)
        connection.execute(fatal.values(status="failed", answer=_stored(JobError(GAVE_UP))))
        if (row := connection.execute(oldest.with_for_update(skip_locked=True)).first()) is None:
            return None
        take = update(advice).where(advice.c.id == row.id).values(status="running", claims=advice.c.claims + 1)
        connection.execute(take.values(lease_expires=Now() + LEASE_SECONDS))
    return _consultation(row)


def renew(database: Database, held: Collection[str]) -> set[str]:
    """Gives those of them that are still wanted."""
    if not held:
        return set()
    _change(database, held, lease_expires=Now() + LEASE_SECONDS)
    with database.read() as connection:
        return set(connection.scalars(select(advice.c.id).where(advice.c.id.in_(held), _RUNNING)))


def hand_back(database: Database, held: Collection[str]) -> None:
    """These claims do not count against them."""
    _change(database, held, status="queued", lease_expires=None, claims=advice.c.claims - 1)


def finish(database: Database, advice_id: str, answer: bytes | InputError | JobError) -> None:
    status, content = ("done", answer) if isinstance(answer, bytes) else ("failed", _stored(answer))
    _change(database, [advice_id], status=status, answer=content)


def _change(database: Database, ids: Collection[str], **values: Any) -> None:
    if ids:
        with database.write() as connection:
            connection.execute(update(advice).where(advice.c.id.in_(ids), _RUNNING).values(**values))


def _stored(error: InputError | JobError) -> bytes:
    facts = {"refused": isinstance(error, InputError), "field": getattr(error, "field", None)}
    return json.dumps({"parts": parts_of(message_of(error)), **facts}, default=asdict).encode()


def _consultation(row: Any) -> Consultation:
    return Consultation(row.id, row.owner, row.status, Inquiry(**json.loads(row.inquiry)), row.answer)


def _no_advice(advice_id: str) -> NotFoundError:
    return NotFoundError(f'There is no advice "{advice_id:.64}". Only your latest {MOST_KEPT} are kept: ask again.')
