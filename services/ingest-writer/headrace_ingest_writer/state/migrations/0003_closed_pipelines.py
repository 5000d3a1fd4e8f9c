"""A pipeline is closed to new rows while the catalog decides whether to delete it."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("ingest_writer_pipelines", sa.Column("closed_by", sa.Text))
    op.add_column("ingest_writer_pipelines", sa.Column("spared_by", sa.Text))
