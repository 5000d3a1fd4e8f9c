"""The catalog's tables."""

from pathlib import Path

import sqlalchemy as sa

from headrace_shared.state.database import UtcDateTime

MIGRATIONS = Path(__file__).with_name("migrations")

metadata = sa.MetaData()

# Lists come in the same order from either database.
_Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

documents = sa.Table(
    "catalog_document",
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("name", _Name, primary_key=True),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("version", sa.BigInteger, nullable=False),
    sa.Column("body", sa.JSON, nullable=False),
    sa.Column("secrets", sa.JSON, nullable=False),
)

# What each document uses. It answers "is this in use?" and "who may see this?".
links = sa.Table(
    "catalog_link",
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("name", _Name, primary_key=True),
    sa.Column("target_kind", sa.Text, primary_key=True),
    sa.Column("target_name", _Name, primary_key=True),
    sa.Index("catalog_link_by_target", "target_kind", "target_name"),
)

tokens = sa.Table(
    "catalog_token",
    metadata,
    sa.Column("id", _Name, primary_key=True),
    sa.Column("user_name", _Name, nullable=False),
    sa.Column("sha256", sa.Text, nullable=False),
    sa.Column("description", sa.Text, nullable=False),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("expires_at", UtcDateTime),
    sa.Column("scopes", sa.JSON(none_as_null=True)),
    sa.Column("session_client", sa.Text),  # null unless it is a session of single sign-on
    sa.Index("catalog_token_by_hash", "sha256", unique=True),
    sa.Index("catalog_token_by_user", "user_name"),
)
IS_SESSION = tokens.c.session_client.is_not(None)

# Finds the user of single sign-on whose document has this `identity`.
identities = sa.Table(
    "catalog_identity",
    metadata,
    sa.Column("user_name", _Name, primary_key=True),
    sa.Column("issuer", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    # Those of the last sign-in's claim that gave the user a group.
    sa.Column("provider_groups", sa.JSON, nullable=False, server_default="[]"),
    sa.Index("catalog_identity_by_subject", "issuer", "subject", unique=True),
)

pins = sa.Table(
    "catalog_pin",
    metadata,
    sa.Column("user_name", _Name, primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("position", sa.BigInteger, nullable=False),
    sa.Column("source_name", _Name, nullable=False),
    sa.Column("parameter_values", sa.JSON, nullable=False),
    sa.Column("time_zone", sa.Text),
    sa.Index("catalog_pin_by_source", "source_name"),
)

audit = sa.Table(
    "catalog_audit",
    metadata,
    sa.Column("revision", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("at", UtcDateTime, nullable=False),
    sa.Column("user_name", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("fields", sa.JSON, nullable=False),
    sa.Column("request_id", sa.Text),
)

# Another service deletes a document's state only when it finds the document here.
deletions = sa.Table(
    "catalog_deletion",
    metadata,
    sa.Column("revision", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("document_id", sa.Text, nullable=False),
    sa.Column("forced", sa.Boolean, nullable=False),
)

deletion_requests = sa.Table(
    "catalog_deletion_request",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("pipeline_ids", sa.JSON, nullable=False),
    sa.Column("dry_run", sa.Boolean, nullable=False),
    sa.Column("expires_at", UtcDateTime, nullable=False),
    sa.Column("answer", sa.JSON(none_as_null=True)),
)

# One row. Every change locks it first and raises it, so changes happen one after another.
revision = sa.Table(
    "catalog_revision",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
)
