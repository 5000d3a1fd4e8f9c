"""What admins have passed over in a pipeline's topic."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for name in ("gaps_skipped", "gaps_of_unknown_size", "rows_passed_over"):
        column = sa.Column(name, sa.BigInteger, nullable=False, server_default="0")
        op.add_column("ingest_writer_pipelines", column)
