"""Users, who own what is stored; jobs' names; published models; and advice. What was stored becomes the admin's."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _add_users()
    op.add_column("jobs", sa.Column("name", sa.Text))
    _add_models()
    _add_advice()


def _add_users() -> None:
    users = op.create_table(
        "users",
        sa.Column("name", sa.Text),
        sa.Column("admin", sa.Boolean, nullable=False),
        sa.Column("digest", sa.Text),
        sa.Column("created", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_users"),
        sa.UniqueConstraint("digest", name="uq_users_digest"),
    )
    op.bulk_insert(users, [{"name": "admin", "admin": True, "created": time.time()}])
    for table in ("datasets", "jobs", "sessions", "sign_in_codes"):
        # Alembic would rebuild a SQLite table to add a foreign key, and dropping `jobs` deletes every result.
        op.execute(f"ALTER TABLE {table} ADD COLUMN owner TEXT CONSTRAINT fk_{table}_owner REFERENCES users (name)")
        op.execute(f"UPDATE {table} SET owner = 'admin'")
    for table in ("datasets", "jobs"):
        op.add_column(table, sa.Column("shared", sa.Boolean, nullable=False, server_default=sa.false()))
        op.create_index(f"ix_{table}_owner", table, ["owner"])
    op.execute("UPDATE jobs SET idempotency_key = 'admin\n' || idempotency_key")


def _add_models() -> None:
    op.create_table(
        "models",
        sa.Column("name", sa.Text),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("numbered", sa.Integer, nullable=False),
        sa.Column("moved", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_models"),
        sa.ForeignKeyConstraint(["owner"], ["users.name"], name="fk_models_owner"),
    )
    op.create_table(
        "model_versions",
        sa.Column("model", sa.Text),
        sa.Column("version", sa.Integer),
        sa.Column("job", sa.Text, nullable=False),
        sa.Column("targets", sa.JSON, nullable=False),
        sa.Column("features", sa.JSON, nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("model", "version", name="pk_model_versions"),
        sa.ForeignKeyConstraint(["model"], ["models.name"], name="fk_model_versions_model", ondelete="CASCADE"),
    )


def _add_advice() -> None:
    subjects = {"owner": "users.name", "job": "jobs.id", "dataset": "datasets.id", "candidates": "datasets.id"}
    version = ["model_versions.model", "model_versions.version"]
    op.create_table(
        "advice",
        sa.Column("id", sa.Text),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("job", sa.Text),
        sa.Column("model", sa.Text),
        sa.Column("version", sa.Integer),
        sa.Column("dataset", sa.Text),
        sa.Column("candidates", sa.Text),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("asked", sa.Double, nullable=False),
        sa.Column("lease_expires", sa.Double),
        sa.Column("claims", sa.Integer, nullable=False),
        sa.Column("inquiry", sa.LargeBinary, nullable=False),
        sa.Column("answer", sa.LargeBinary),
        sa.PrimaryKeyConstraint("id", name="pk_advice"),
        sa.ForeignKeyConstraint(["model", "version"], version, name="fk_advice_model", ondelete="CASCADE"),
        *(
            sa.ForeignKeyConstraint([column], [subject], name=f"fk_advice_{column}", ondelete="CASCADE")
            for column, subject in subjects.items()
        ),
    )
    for column in ("owner", "status"):
        op.create_index(f"ix_advice_{column}", "advice", [column])
