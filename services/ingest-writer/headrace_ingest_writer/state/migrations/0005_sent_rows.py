"""Digests of the rows that incremental sources have sent."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    owner = sa.ForeignKey("ingest_writer_pipelines.id", ondelete="CASCADE")
    op.create_table(
        "ingest_writer_sent_rows",
        sa.Column("pipeline_id", sa.Text, owner, primary_key=True),
        sa.Column("cursor_id", sa.BigInteger, primary_key=True),
        sa.Column("value", sa.LargeBinary, primary_key=True),
        sa.Column("digests", sa.LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
