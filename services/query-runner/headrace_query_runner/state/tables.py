"""The query runner's own tables. Result rows are never stored."""

from pathlib import Path

import sqlalchemy as sa

from headrace_shared.state.database import UtcDateTime
from headrace_shared.state.leases import lease_columns

MIGRATIONS = Path(__file__).with_name("migrations")

metadata = sa.MetaData()

runs = sa.Table(
    "query_runner_runs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),  # sorts by start time
    sa.Column("started_at", UtcDateTime, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("author", sa.Text, nullable=False),
    sa.Column("source", sa.Text),
    sa.Column("check_name", sa.Text),
    sa.Column("connection_ids", sa.Text, nullable=False),  # comma-separated
    sa.Column("identity", sa.Text, nullable=False),
    sa.Column("replica_url", sa.Text, nullable=False),
    sa.Column("record", sa.Text, nullable=False),
    sa.Column("origin", sa.Text),  # a `RunOrigin`, for a run that can be retried
    sa.Index("query_runner_runs_by_source", "source", "id"),
    sa.Index("query_runner_runs_by_check", "check_name", "id"),
    sa.Index("query_runner_runs_by_status", "status", "id"),
    sa.Index("query_runner_runs_by_identity", "identity", "id"),
)

leases = sa.Table("query_runner_leases", metadata, *lease_columns())

schedules = sa.Table(
    "query_runner_schedules",
    metadata,
    sa.Column("check_id", sa.Text, primary_key=True),
    sa.Column("timing", sa.Text, nullable=False),  # the cron and time zone that gave `due_at`
    sa.Column("due_at", UtcDateTime, nullable=False),
    sa.Column("last_run_id", sa.Text),
    sa.Column("verdict", sa.Text),
    sa.Column("webhook_error", sa.Text),
)

webhook_calls = sa.Table(
    "query_runner_webhook_calls",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column(
        "check_id", sa.Text, sa.ForeignKey(schedules.c.check_id, ondelete="CASCADE"), nullable=False
    ),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("attempt_at", UtcDateTime, nullable=False),
)
