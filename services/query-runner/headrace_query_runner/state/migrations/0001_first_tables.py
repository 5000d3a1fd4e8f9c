"""The records of runs, and leases."""

import sqlalchemy as sa
from alembic import op

from headrace_shared.state.database import UtcDateTime
from headrace_shared.state.leases import lease_columns

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "query_runner_runs",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("started_at", UtcDateTime, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("source", sa.Text),
        sa.Column("check_name", sa.Text),
        sa.Column("connection_ids", sa.Text, nullable=False),
        sa.Column("identity", sa.Text, nullable=False),
        sa.Column("replica_url", sa.Text, nullable=False),
        sa.Column("record", sa.Text, nullable=False),
        sa.Index("query_runner_runs_by_source", "source", "id"),
        sa.Index("query_runner_runs_by_check", "check_name", "id"),
        sa.Index("query_runner_runs_by_status", "status", "id"),
        sa.Index("query_runner_runs_by_identity", "identity", "id"),
    )
    op.create_table("query_runner_leases", *lease_columns())
