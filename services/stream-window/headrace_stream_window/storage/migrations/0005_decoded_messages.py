"""The types that came from messages' schemas, and why a minute's messages or values are missing."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

STREAMS, PARTS = "stream_window_streams", "stream_window_rollup_parts"


def upgrade() -> None:
    op.add_column(STREAMS, sa.Column("declared_fields", sa.JSON))
    op.add_column(STREAMS, sa.Column("format_digest", sa.Text))
    op.add_column(
        PARTS, sa.Column("unchanged", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column(PARTS, sa.Column("skipped_cause", sa.Text))
    op.add_column(PARTS, sa.Column("malformed_cause", sa.Text))
