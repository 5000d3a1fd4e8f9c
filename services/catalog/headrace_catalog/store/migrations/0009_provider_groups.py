"""Which of the provider's groups gave each user of single sign-on their groups."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    column = sa.Column("provider_groups", sa.JSON, nullable=False, server_default="[]")
    op.add_column("catalog_identity", column)
