"""Uploads, data sets, jobs, their logs and results, and sign-in codes."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table("uploads", sa.Column("digest", sa.Text), sa.PrimaryKeyConstraint("digest", name="pk_uploads"))
    op.create_table(
        "chunks",
        sa.Column("digest", sa.Text),
        sa.Column("position", sa.Integer),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("digest", "position", name="pk_chunks"),
        sa.ForeignKeyConstraint(["digest"], ["uploads.digest"], name="fk_chunks_digest", ondelete="CASCADE"),
    )
    op.create_table(
        "datasets",
        sa.Column("id", sa.Text),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("rows", sa.Integer, nullable=False),
        sa.Column("columns", sa.Integer, nullable=False),
        sa.Column("options", sa.JSON, nullable=False),
        sa.Column("inspection", sa.JSON, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_datasets"),
        sa.ForeignKeyConstraint(["digest"], ["uploads.digest"], name="fk_datasets_digest"),
        sa.Index("ix_datasets_digest", "digest"),
    )
    op.create_table(
        "jobs",
        sa.Column("number", sa.Integer),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("dataset", sa.Text, nullable=False),
        sa.Column("spec", sa.JSON, nullable=False),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("detail", sa.Text),
        sa.Column("progress", sa.JSON, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("started", sa.Double),
        sa.Column("finished", sa.Double),
        sa.Column("lease_token", sa.Text),
        sa.Column("lease_expires", sa.Double),
        sa.Column("claims", sa.Integer, nullable=False),
        sa.Column("log_mark", sa.Text),
        sa.PrimaryKeyConstraint("number", name="pk_jobs"),
        sa.UniqueConstraint("id", name="uq_jobs_id"),
        sa.UniqueConstraint("idempotency_key", name="uq_jobs_idempotency_key"),
        sa.ForeignKeyConstraint(["dataset"], ["datasets.id"], name="fk_jobs_dataset"),
        sa.Index("ix_jobs_dataset", "dataset"),
        sa.Index("ix_jobs_status", "status", "number"),
    )
    op.create_table(
        "answers",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite")),
        sa.Column("job", sa.Text, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("number", name="pk_answers"),
        sa.ForeignKeyConstraint(["job"], ["jobs.id"], name="fk_answers_job", ondelete="CASCADE"),
        sa.Index("ix_answers_job", "job"),
    )
    op.create_table(
        "files",
        sa.Column("job", sa.Text),
        sa.Column("name", sa.Text),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("job", "name", name="pk_files"),
        sa.ForeignKeyConstraint(["job"], ["jobs.id"], name="fk_files_job", ondelete="CASCADE"),
    )
    op.create_table(
        "individuals",
        sa.Column("job", sa.Text),
        sa.Column("position", sa.Integer),
        sa.Column("content", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("job", "position", name="pk_individuals"),
        sa.ForeignKeyConstraint(["job"], ["jobs.id"], name="fk_individuals_job", ondelete="CASCADE"),
    )
    op.create_table(
        "sign_in_codes",
        sa.Column("digest", sa.Text),
        sa.Column("expires", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_sign_in_codes"),
    )
