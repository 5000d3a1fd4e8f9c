"""Keys used are counted apart from the pipelines, so that deleting one takes none away."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "ingest_writer_key_counts",
        sa.Column("credential", sa.Text, primary_key=True),
        sa.Column("pipeline_id", sa.Text, primary_key=True),
        sa.Column("keys_used", sa.BigInteger, nullable=False, server_default="0"),
    )
    op.execute(
        "insert into ingest_writer_key_counts select credential, id, batches_written "
        "from ingest_writer_pipelines where credential is not null"
    )
    # In place: on SQLite, making the table anew would delete every row that refers to it.
    op.execute("alter table ingest_writer_pipelines drop column credential")
