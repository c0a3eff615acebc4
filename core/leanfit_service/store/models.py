"""Published models. A name points at one of its versions, each a copy of a job's model file.

Every user can see and call a published model. Only its owner and admins change it, or learn which jobs it came from.
"""

import re
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, insert, select, update

from leanfit.errors import InputError
from leanfit_service.store.database import Database, Now
from leanfit_service.store.errors import ConflictError, ForbiddenError, NotFoundError
from leanfit_service.store.paging import PAGE_SIZE, read_page
from leanfit_service.store.records import JOB_ID, MODEL_NAME, ModelVersion, Page, PublishedModel, User
from leanfit_service.store.tables import model_versions as versions
from leanfit_service.store.tables import models

_VERSION = [versions.c[name] for name in ModelVersion.model_fields]
_CURRENT = models.join(versions, (versions.c.model == models.c.name) & (versions.c.version == models.c.version))
_MODELS = select(models.c.name, models.c.owner, models.c.moved, *_VERSION).select_from(_CURRENT)
_BY_NAME = _MODELS.where(models.c.name == bindparam("name"))


@dataclass(frozen=True)
class NewVersion:
    job: str
    targets: list[str]
    features: list[str]
    summary: str
    content: bytes


def require_model(database: Database, user: User, name: str, change: bool = False) -> None:
    """A name that is free passes, as anyone may take it."""
    if change:
        with database.read() as connection:
            _require_owner(connection, user, name)


def publish(database: Database, user: User, name: str, new: NewVersion) -> PublishedModel:
    """Point the name at this job's model, which becomes a version unless it is one already."""
    if not re.fullmatch(MODEL_NAME, name) or re.fullmatch(JOB_ID, name):
        raise InputError(
            "A model's name has up to 64 letters, digits and . _ -, starts with no sign, and is no job's id.", "name"
        )
    with database.write() as connection:
        # Updating the row locks it, so that versions are numbered in turn.
        model = database.upsert(models).values(name=name, owner=user.name, version=1, numbered=0, moved=Now())
        connection.execute(model.on_conflict_do_update(index_elements=["name"], set_={"moved": Now()}))
        _require_owner(connection, user, name)
        if not (version := connection.scalar(select(versions.c.version).filter_by(model=name, job=new.job))):
            version = connection.execute(select(models.c.numbered + 1).filter_by(name=name)).scalar_one()
            connection.execute(update(models).filter_by(name=name).values(numbered=version))
            connection.execute(insert(versions).values(model=name, version=version, created=Now(), **asdict(new)))
        connection.execute(update(models).filter_by(name=name).values(version=version))
        return _read(connection, user, name)


def move_model(database: Database, user: User, name: str, version: int) -> PublishedModel:
    with database.write() as connection:
        connection.execute(update(models).filter_by(name=name).values(version=version, moved=Now()))
        _require_version(connection, name, version)
        return _read(connection, user, name)


def version_of_job(database: Database, name: str, job_id: str) -> int | None:
    with database.read() as connection:
        version: int | None = connection.scalar(select(versions.c.version).filter_by(model=name, job=job_id))
    return version


def get_model(database: Database, user: User, name: str) -> PublishedModel:
    with database.read() as connection:
        return _read(connection, user, name)


def list_models(
    database: Database, user: User, limit: int = PAGE_SIZE, offset: int = 0, owner: str | None = None
) -> Page[PublishedModel]:
    """By name."""
    query = _MODELS.where(models.c.owner == owner) if owner else _MODELS
    return read_page(database, query.order_by(models.c.name), lambda row: _shown(row, user), limit, offset)


def list_versions(
    database: Database, user: User, name: str, limit: int = PAGE_SIZE, offset: int = 0
) -> Page[ModelVersion]:
    """Newest first."""
    hidden = _hidden(user, get_model(database, user, name).owner)
    query = select(*_VERSION).filter_by(model=name).order_by(versions.c.version.desc())
    return read_page(database, query, lambda row: ModelVersion(**row._asdict() | hidden), limit, offset)


def read_model_file(database: Database, model: PublishedModel) -> bytes:
    """Of the version in `model`, wherever the name points by now. That must be as its owner sees it."""
    with database.read() as connection:
        content: bytes | None = connection.scalar(select(versions.c.content).filter_by(model=model.name, job=model.job))
    if content is None:
        raise _no_model(model.name)
    return content


def delete_model(database: Database, name: str) -> None:
    """With all its versions."""
    with database.deleting() as connection:
        if not connection.execute(delete(models).filter_by(name=name)).rowcount:
            raise _no_model(name)


def delete_version(database: Database, name: str, version: int) -> None:
    with database.deleting() as connection:
        if connection.scalar(select(models.c.version).filter_by(name=name).with_for_update()) == version:
            raise ConflictError(f'Version {version} answers for "{name}". Move the name first, or delete the model.')
        _require_version(connection, name, version)
        connection.execute(delete(versions).filter_by(model=name, version=version))


def _read(connection: Connection, user: User, name: str) -> PublishedModel:
    if (row := connection.execute(_BY_NAME, {"name": name}).first()) is None:
        raise _no_model(name)
    return _shown(row, user)


def _shown(row: Row[Any], user: User) -> PublishedModel:
    return PublishedModel(**row._asdict() | _hidden(user, row.owner))


def _hidden(user: User, owner: str) -> dict[str, Any]:
    return {} if user.may_change(owner) else {"job": None}


def _require_owner(connection: Connection, user: User, name: str) -> None:
    owner = connection.scalar(select(models.c.owner).filter_by(name=name))
    if owner and not user.may_change(owner):
        raise ForbiddenError(f'The model "{name}" belongs to {owner}. You can call it, or choose another name.', "name")


def _require_version(connection: Connection, name: str, version: int) -> None:
    if not (kept := connection.scalars(select(versions.c.version).filter_by(model=name)).all()):
        raise _no_model(name)
    if version not in kept:
        raise NotFoundError(f'The model "{name}" has no version {version}. Its latest is {max(kept)}.', "version")


def _no_model(name: str) -> NotFoundError:
    return NotFoundError(f'There is no published model "{name:.64}".')
