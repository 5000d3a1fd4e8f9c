"""A schedule remembers what its webhook has been told, and manual runs of checks get an index."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("query_runner_schedules", sa.Column("notification_state", sa.Text))
    is_manual = sa.text(
        "check_id is not null and coalesce(source, '') = '' and author <> '(headrace)'"
    )
    op.create_index(
        "query_runner_manual_check_runs",
        "query_runner_runs",
        ["check_id", "id", "status"],
        sqlite_where=is_manual,
        postgresql_where=is_manual,
    )
