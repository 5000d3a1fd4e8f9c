"""The schedules of checks, and the webhook calls not yet made."""

import sqlalchemy as sa
from alembic import op

from headrace_shared.state.database import UtcDateTime

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "query_runner_schedules",
        sa.Column("check_id", sa.Text, primary_key=True),
        sa.Column("timing", sa.Text, nullable=False),
        sa.Column("due_at", UtcDateTime, nullable=False),
        sa.Column("last_run_id", sa.Text),
        sa.Column("verdict", sa.Text),
        sa.Column("webhook_error", sa.Text),
    )
    op.create_table(
        "query_runner_webhook_calls",
        sa.Column("run_id", sa.Text, primary_key=True),
        sa.Column(
            "check_id",
            sa.Text,
            sa.ForeignKey("query_runner_schedules.check_id", ondelete="CASCADE"),
            nullable=False,
        ),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("created_at", UtcDateTime, nullable=False),
        sa.Column("attempt_at", UtcDateTime, nullable=False),
    )
