"""Which sink each batch was encoded for, and the counts of filtered rows and null columns."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    batches, pipelines = "ingest_writer_batches", "ingest_writer_pipelines"
    sink_type = sa.Column("sink_type", sa.Text, nullable=False, server_default="tidepool")
    op.add_column(batches, sink_type)
    op.add_column(batches, sa.Column("layout", sa.JSON(none_as_null=True)))
    rows_filtered = sa.Column("rows_filtered", sa.BigInteger, nullable=False, server_default="0")
    op.add_column(pipelines, rows_filtered)
    op.add_column(pipelines, sa.Column("null_streaks", sa.JSON(none_as_null=True)))
