"""Which sink each batch was encoded for, and more counts for a pipeline's status."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    batches, pipelines = "ingest_writer_batches", "ingest_writer_pipelines"
    sink_type = sa.Column("sink_type", sa.Text, nullable=False, server_default="tidepool")
    op.add_column(batches, sink_type)
    op.add_column(batches, sa.Column("layout", sa.JSON(none_as_null=True)))
    for counter in "rows_filtered", "rows_ambiguous":
        op.add_column(
            pipelines, sa.Column(counter, sa.BigInteger, nullable=False, server_default="0")
        )
    op.add_column(pipelines, sa.Column("null_streaks", sa.JSON(none_as_null=True)))
