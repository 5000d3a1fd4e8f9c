"""Columns and rollups are kept for each topic that a stream has read, and each grouping."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

STREAMS, PARTS = "stream_window_streams", "stream_window_rollup_parts"


def upgrade() -> None:
    op.add_column(STREAMS, sa.Column("left_at", sa.DateTime(timezone=True)))
    op.add_column(PARTS, sa.Column("origin", sa.Text, nullable=False, server_default=""))
    op.execute(
        f"update {PARTS} set origin = {STREAMS}.origin "
        f"from {STREAMS} where {STREAMS}.id = {PARTS}.stream_id"
    )
    _set_primary_key(STREAMS, ["id", "origin"])
    _set_primary_key(PARTS, ["stream_id", "origin", "rollup", "minute", "id", "grouping"])


def _set_primary_key(table: str, columns: list[str]) -> None:
    # SQLite's key has no name, so it gets the one that PostgreSQL gave.
    with op.batch_alter_table(table, naming_convention={"pk": "%(table_name)s_pkey"}) as batch:
        batch.drop_constraint(f"{table}_pkey", type_="primary")
        batch.create_primary_key(f"{table}_pkey", columns)
