"""The identities of single sign-on, and sessions, which are stored as tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.add_column("catalog_token", sa.Column("session_client", sa.Text))
    op.create_table(
        "catalog_identity",
        sa.Column("user_name", name, primary_key=True),
        sa.Column("issuer", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
    )
    op.create_index(
        "catalog_identity_by_subject", "catalog_identity", ["issuer", "subject"], unique=True
    )
