"""Each minute's malformed messages, and the inferred columns that have only been null."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column(
        "stream_window_rollup_parts",
        sa.Column("malformed", sa.BigInteger, nullable=False, server_default="0"),
    )
    op.add_column("stream_window_streams", sa.Column("untyped_fields", sa.JSON))
