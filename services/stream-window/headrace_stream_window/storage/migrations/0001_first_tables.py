"""Leases, what is remembered of each stream, and its rollups."""

import sqlalchemy as sa
from alembic import op

from headrace_shared.state.leases import lease_columns

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table("stream_window_leases", *lease_columns())

    op.create_table(
        "stream_window_streams",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("origin", sa.Text, nullable=False),
        sa.Column("looked_at", sa.DateTime(timezone=True)),
        sa.Column("inferred_columns", sa.JSON),
    )

    op.create_table(
        "stream_window_rollup_parts",
        sa.Column("stream_id", sa.Text, primary_key=True),
        sa.Column("rollup", sa.Text, primary_key=True),
        sa.Column("minute", sa.BigInteger, primary_key=True, index=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("grouping", sa.Text, nullable=False),
        sa.Column("watched_seconds", sa.Integer, nullable=False),
        sa.Column("events", sa.BigInteger, nullable=False),
        sa.Column("skipped", sa.BigInteger, nullable=False),
        sa.Column("mistyped", sa.Boolean, nullable=False),
        sa.Column("one_in", sa.BigInteger, nullable=False),
        sa.Column("is_skewed", sa.Boolean, nullable=False),
        sa.Column("accuracy", sa.JSON, nullable=False),
        sa.Column("has_tail", sa.Boolean, nullable=False),
        sa.Column("sketch_bytes", sa.BigInteger, nullable=False),
        sa.Column("states", sa.LargeBinary),
        sa.Column("sketches", sa.LargeBinary),
    )
