"""The schema. Times are seconds since 1970 on the database's clock."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    false,
)


class AnyText(TypeDecorator[str]):
    """Text that may come from a user. PostgreSQL refuses NUL, and both databases refuse lone surrogates."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.encode(errors="replace").decode().replace("\0", "?")


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)

users = Table(
    "users",
    metadata,
    Column("name", AnyText, primary_key=True),
    Column("admin", Boolean, nullable=False),
    Column("digest", AnyText, unique=True),  # of the token; the first admin has the service's own
    Column("created", Double, nullable=False),
)

uploads = Table(
    "uploads",
    metadata,
    Column("digest", AnyText, primary_key=True),
)

chunks = Table(
    "chunks",
    metadata,
    Column("digest", ForeignKey("uploads.digest", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

datasets = Table(
    "datasets",
    metadata,
    Column("id", AnyText, primary_key=True),
    Column("digest", ForeignKey("uploads.digest"), nullable=False, index=True),
    Column("name", AnyText, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("rows", Integer, nullable=False),
    Column("columns", Integer, nullable=False),
    Column("options", JSON, nullable=False),
    Column("inspection", JSON, nullable=False),
    Column("created", Double, nullable=False),
    Column("owner", ForeignKey("users.name"), index=True),  # none: deleted, but other users' jobs still need it
    Column("shared", Boolean, nullable=False, server_default=false()),
)

corrections = Table(
    "corrections",
    metadata,
    Column("dataset", ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
    Column("options", JSON, nullable=False),
    Column("rows", Integer, nullable=False),
    Column("columns", Integer, nullable=False),
)

parsed = Table(
    "parsed",
    metadata,
    Column("dataset", ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
    Column("reading", AnyText, primary_key=True),  # a hash of the release, the target and the reading keys
    Column("position", Integer, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("number", Integer, primary_key=True),  # the order of arrival
    Column("id", AnyText, nullable=False, unique=True),
    Column("dataset", ForeignKey("datasets.id"), nullable=False, index=True),
    Column("spec", JSON, nullable=False),
    Column("idempotency_key", AnyText, unique=True),  # the owner, a line break, and the key as it was sent
    Column("status", AnyText, nullable=False),
    Column("detail", AnyText),
    Column("progress", JSON, nullable=False),
    Column("error", AnyText),
    Column("created", Double, nullable=False),
    Column("started", Double),
    Column("finished", Double),
    Column("lease_token", AnyText),
    Column("lease_expires", Double),  # of a queued job: by when a coordinator should have taken or explained it
    Column("claims", Integer, nullable=False),
    Column("log_mark", AnyText),
    Column("owner", ForeignKey("users.name"), index=True),
    Column("shared", Boolean, nullable=False, server_default=false()),
    Column("name", AnyText),
    Index("ix_jobs_status", "status", "number"),
)
RELEASED = {"lease_token": None, "lease_expires": None, "detail": None}
"""The values of a job that no coordinator holds."""

answers = Table(
    "answers",
    metadata,
    Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("job", ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("content", LargeBinary, nullable=False),  # a msgpack map of many answers by their keys
)

files = Table(
    "files",
    metadata,
    Column("job", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("name", AnyText, primary_key=True),
    Column("content", LargeBinary, nullable=False),  # zlib
)

individuals = Table(
    "individuals",
    metadata,
    Column("job", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("content", JSON, nullable=False),
)

sign_in_codes = Table(
    "sign_in_codes",
    metadata,
    Column("digest", AnyText, primary_key=True),
    Column("expires", Double, nullable=False),
    Column("owner", ForeignKey("users.name")),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", AnyText, primary_key=True),
    Column("expires", Double, nullable=False),
    Column("owner", ForeignKey("users.name")),
)

models = Table(
    "models",
    metadata,
    Column("name", AnyText, primary_key=True),
    Column("owner", ForeignKey("users.name"), nullable=False),
    Column("version", Integer, nullable=False),  # the one that answers
    Column("numbered", Integer, nullable=False),  # the highest so far: a deleted version's number is not used again
    Column("moved", Double, nullable=False),
)

model_versions = Table(
    "model_versions",
    metadata,
    Column("model", ForeignKey("models.name", ondelete="CASCADE"), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("job", AnyText, nullable=False),  # no foreign key, as a version outlives its job
    Column("targets", JSON, nullable=False),
    Column("features", JSON, nullable=False),
    Column("summary", AnyText, nullable=False),
    Column("created", Double, nullable=False),
    Column("content", LargeBinary, nullable=False),  # the model file
)

advice = Table(
    "advice",
    metadata,
    Column("id", AnyText, primary_key=True),
    Column("owner", ForeignKey("users.name", ondelete="CASCADE"), nullable=False, index=True),
    Column("job", ForeignKey("jobs.id", ondelete="CASCADE")),
    Column("model", AnyText),
    Column("version", Integer),
    Column("dataset", ForeignKey("datasets.id", ondelete="CASCADE")),
    Column("candidates", ForeignKey("datasets.id", ondelete="CASCADE")),
    Column("status", AnyText, nullable=False, index=True),
    Column("asked", Double, nullable=False),
    Column("lease_expires", Double),
    Column("claims", Integer, nullable=False),
    Column("inquiry", LargeBinary, nullable=False),  # JSON
    Column("answer", LargeBinary),  # JSON
    ForeignKeyConstraint(["model", "version"], ["model_versions.model", "model_versions.version"], ondelete="CASCADE"),
)

OWNED = (jobs, datasets, models)
"""The tables whose rows are handed over when their owner is removed."""
