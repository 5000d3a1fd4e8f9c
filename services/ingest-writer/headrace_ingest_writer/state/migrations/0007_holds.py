"""The hold that `headrace restore` puts on each pipeline."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    pipelines = "ingest_writer_pipelines"
    op.add_column(pipelines, sa.Column("restored_to", sa.DateTime(timezone=True)))
    op.add_column(
        pipelines, sa.Column("restored_number", sa.BigInteger, nullable=False, server_default="0")
    )
