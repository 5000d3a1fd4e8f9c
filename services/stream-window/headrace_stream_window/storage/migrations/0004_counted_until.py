"""How far a stream had read its topic when it last saved a rollup."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("stream_window_streams", sa.Column("counted_until", sa.JSON))
