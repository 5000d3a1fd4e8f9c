"""The first tables, and the built-in user `admin`."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    instant = sa.DateTime(timezone=True)
    documents = op.create_table(
        "catalog_document",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("name", name, primary_key=True),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("body", sa.JSON, nullable=False),
        sa.Column("secrets", sa.JSON, nullable=False),
    )
    op.create_table(
        "catalog_link",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("name", name, primary_key=True),
        sa.Column("target_kind", sa.Text, primary_key=True),
        sa.Column("target_name", name, primary_key=True),
        sa.Index("catalog_link_by_target", "target_kind", "target_name"),
    )
    op.create_table(
        "catalog_token",
        sa.Column("id", name, primary_key=True),
        sa.Column("user_name", name, nullable=False),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("description", sa.Text, nullable=False),
        sa.Column("created_at", instant, nullable=False),
        sa.Column("expires_at", instant),
        sa.Index("catalog_token_by_hash", "sha256", unique=True),
        sa.Index("catalog_token_by_user", "user_name"),
    )
    op.create_table(
        "catalog_audit",
        sa.Column("revision", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("at", instant, nullable=False),
        sa.Column("user_name", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("fields", sa.JSON, nullable=False),
        sa.Column("request_id", sa.Text),
    )
    counter = op.create_table(
        "catalog_revision",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )
    op.bulk_insert(counter, [{"id": 1, "revision": 0}])
    admin = {"name": "admin", "description": "", "groups": [], "admin": True}
    row = {"kind": "users", "name": "admin", "id": "admin", "version": 1, "secrets": {}}
    op.bulk_insert(documents, [{**row, "body": admin}])
