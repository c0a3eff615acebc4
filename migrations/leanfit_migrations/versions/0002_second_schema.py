"""The sessions of browsers, the readings that were corrected on the pages, and the parsed tables of active jobs."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "sessions",
        sa.Column("digest", sa.Text),
        sa.Column("expires", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_sessions"),
    )
    op.create_table(
        "corrections",
        sa.Column("dataset", sa.Text),
        sa.Column("options", sa.JSON, nullable=False),
        sa.Column("rows", sa.Integer, nullable=False),
        sa.Column("columns", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("dataset", name="pk_corrections"),
        sa.ForeignKeyConstraint(["dataset"], ["datasets.id"], name="fk_corrections_dataset", ondelete="CASCADE"),
    )
    op.create_table(
        "parsed",
        sa.Column("dataset", sa.Text),
        sa.Column("reading", sa.Text),
        sa.Column("position", sa.Integer),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("dataset", "reading", "position", name="pk_parsed"),
        sa.ForeignKeyConstraint(["dataset"], ["datasets.id"], name="fk_parsed_dataset", ondelete="CASCADE"),
    )
