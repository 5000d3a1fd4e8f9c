"""A run keeps the request that started it, so that it can be retried."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("query_runner_runs", sa.Column("origin", sa.Text))
