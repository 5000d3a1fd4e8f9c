"""Pipelines' totals and positions, the outbox and the dead letters."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from headrace_shared.state.leases import lease_columns

revision = "0001"
down_revision = None

COUNTERS = (
    "last_number",
    "rows_written",
    "batches_written",
    "rows_skipped",
    "rows_dead_lettered",
    "waiting_rows",
    "waiting_bytes",
    "dead_rows",
    "dead_bytes",
)


def upgrade() -> None:
    instant = sa.DateTime(timezone=True)
    op.create_table(
        "ingest_writer_pipelines",
        sa.Column("id", sa.Text, primary_key=True),
        *(sa.Column(name, sa.BigInteger, nullable=False, server_default="0") for name in COUNTERS),
        sa.Column("credential", sa.Text),
        sa.Column("last_refusal", sa.JSON),
        sa.Column("last_run", sa.JSON),
    )
    op.create_table(
        "ingest_writer_lanes",
        *_key("lane", sa.Text),
        sa.Column("epoch", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("position", sa.JSON),
    )
    op.create_table(
        "ingest_writer_batches",
        *_key("number", sa.BigInteger),
        *_required(lane=sa.Text, place=sa.BigInteger, first_row=sa.Integer, row_count=sa.Integer),
        *_required(key=sa.Text, table_name=sa.Text, replaces_table=sa.Boolean),
        sa.Column("sent_at", instant),
        sa.Column("sent_with", sa.Text),
        sa.Column("keys_before", sa.BigInteger),
    )
    op.create_table(
        "ingest_writer_batch_contents",
        sa.Column("pipeline_id", sa.Text, primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True),
        *_required(body=sa.LargeBinary, messages=sa.LargeBinary),
        sa.ForeignKeyConstraint(
            ["pipeline_id", "number"],
            ["ingest_writer_batches.pipeline_id", "ingest_writer_batches.number"],
            ondelete="CASCADE",
        ),
    )
    if op.get_bind().dialect.name == "postgresql":  # too short-lived to be worth compressing
        op.execute(
            "alter table ingest_writer_batch_contents "
            "alter body set storage external, alter messages set storage external"
        )
    op.create_table(
        "ingest_writer_waiting_messages",
        *_key("number", sa.BigInteger),
        *_required(received_at=instant, row_count=sa.Integer, byte_count=sa.BigInteger),
        *_required(messages=sa.LargeBinary),
    )
    op.create_table(
        "ingest_writer_receipts",
        *_key("key_digest", sa.Text),
        *_required(messages_digest=sa.Text),
        sa.Column("received_at", instant, nullable=False, index=True),
    )
    op.create_table(
        "ingest_writer_dead_letters",
        *_key("number", sa.BigInteger),
        *_required(created_at=instant, row_count=sa.Integer, byte_count=sa.BigInteger),
        *_required(cause=sa.JSON, messages=sa.LargeBinary),
    )
    op.create_table(
        "ingest_writer_replicas",
        sa.Column("url", sa.Text, primary_key=True),
        *_required(reported_at=instant, conditions=sa.JSON),
    )
    op.create_table("ingest_writer_leases", *lease_columns())


def _key(name: str, kind: Any) -> list[sa.Column[Any]]:
    owner = sa.ForeignKey("ingest_writer_pipelines.id", ondelete="CASCADE")
    return [
        sa.Column("pipeline_id", sa.Text, owner, primary_key=True),
        sa.Column(name, kind, primary_key=True),
    ]


def _required(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]
