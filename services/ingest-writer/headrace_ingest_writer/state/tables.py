"""The ingest writer's tables. Users' rows are stored only in the outbox and the dead letters."""

from pathlib import Path

import sqlalchemy as sa

from headrace_shared.state.database import UtcDateTime
from headrace_shared.state.leases import lease_columns

MIGRATIONS = Path(__file__).with_name("migrations")
# A batch is a megabyte that is soon deleted. Some builds of SQLite would overwrite it with zeros.
SQLITE_PRAGMAS = ("page_size = 16384", "secure_delete = fast")

metadata = sa.MetaData()


def _pipeline_id() -> sa.Column[str]:
    owner = sa.ForeignKey("ingest_writer_pipelines.id", ondelete="CASCADE")
    return sa.Column("pipeline_id", sa.Text, owner, primary_key=True)


def _number() -> sa.Column[int]:
    return sa.Column("number", sa.BigInteger, primary_key=True)


def _counter(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default="0")


pipelines = sa.Table(
    "ingest_writer_pipelines",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _counter("last_number"),  # one sequence numbers epochs, batches, messages and dead letters
    _counter("rows_written"),
    _counter("batches_written"),
    _counter("rows_skipped"),
    _counter("rows_filtered"),
    _counter("rows_ambiguous"),
    _counter("rows_dead_lettered"),
    _counter("gaps_skipped"),
    _counter("gaps_of_unknown_size"),
    _counter("rows_passed_over"),
    _counter("waiting_rows"),
    _counter("waiting_bytes"),
    _counter("dead_rows"),
    _counter("dead_bytes"),
    sa.Column("closed_by", sa.Text),  # the id of a deletion request that is being decided
    sa.Column("spared_by", sa.Text),  # the last request that did not delete it
    sa.Column("last_refusal", sa.JSON(none_as_null=True)),
    sa.Column("last_run", sa.JSON(none_as_null=True)),
    sa.Column("null_streaks", sa.JSON(none_as_null=True)),  # see `mapping.null_streaks`
    sa.Column("restored_to", UtcDateTime),  # while it is held, the time of the backup
    _counter("restored_number"),  # `last_number` in that backup
)

# A Kafka partition, a source, or the posted messages. Each has one owner and delivers in order.
input_partitions = sa.Table(
    "ingest_writer_lanes",
    metadata,
    _pipeline_id(),
    sa.Column("lane", sa.Text, key="name", primary_key=True),
    _counter("epoch"),
    sa.Column("position", sa.JSON(none_as_null=True)),
)

batches = sa.Table(
    "ingest_writer_batches",
    metadata,
    _pipeline_id(),
    _number(),
    sa.Column("lane", sa.Text, key="input_partition", nullable=False),
    sa.Column("place", sa.BigInteger, key="sequence", nullable=False),
    sa.Column("first_row", sa.Integer, nullable=False),
    sa.Column("row_count", sa.Integer, nullable=False),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("table_name", sa.Text, nullable=False),
    sa.Column("replaces_table", sa.Boolean, nullable=False),
    sa.Column("sink_type", sa.Text, nullable=False, server_default="tidepool"),
    sa.Column("layout", sa.JSON(none_as_null=True)),
    # Set just before a request, and cleared if it is known to have written nothing.
    sa.Column("sent_at", UtcDateTime),
    sa.Column("sent_with", sa.Text),
    sa.Column("keys_before", sa.BigInteger),
)

# Separate from `batches`, because SQLite rewrites a whole row to change one column.
contents = sa.Table(
    "ingest_writer_batch_contents",
    metadata,
    sa.Column("pipeline_id", sa.Text, primary_key=True),
    _number(),
    sa.Column("body", sa.LargeBinary, nullable=False),
    sa.Column("messages", sa.LargeBinary, nullable=False),
    sa.ForeignKeyConstraint(
        ["pipeline_id", "number"], [batches.c.pipeline_id, batches.c.number], ondelete="CASCADE"
    ),
)

# Outlives the pipeline, as Tidepool's keys do. Each pipeline has its own row, to avoid lock waits.
key_counts = sa.Table(
    "ingest_writer_key_counts",
    metadata,
    sa.Column("credential", sa.Text, primary_key=True),
    sa.Column("pipeline_id", sa.Text, primary_key=True),
    _counter("keys_used"),
)

waiting = sa.Table(
    "ingest_writer_waiting_messages",
    metadata,
    _pipeline_id(),
    _number(),
    sa.Column("received_at", UtcDateTime, nullable=False),
    sa.Column("row_count", sa.Integer, nullable=False),
    sa.Column("byte_count", sa.BigInteger, nullable=False),
    sa.Column("messages", sa.LargeBinary, nullable=False),
)

receipts = sa.Table(
    "ingest_writer_receipts",
    metadata,
    _pipeline_id(),
    sa.Column("key_digest", sa.Text, primary_key=True),
    sa.Column("messages_digest", sa.Text, nullable=False),
    sa.Column("received_at", UtcDateTime, nullable=False, index=True),
)

dead_letters = sa.Table(
    "ingest_writer_dead_letters",
    metadata,
    _pipeline_id(),
    _number(),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("row_count", sa.Integer, nullable=False),
    sa.Column("byte_count", sa.BigInteger, nullable=False),
    sa.Column("cause", sa.JSON, nullable=False),
    sa.Column("messages", sa.LargeBinary, nullable=False),
)

sent_rows = sa.Table(
    "ingest_writer_sent_rows",
    metadata,
    _pipeline_id(),
    sa.Column("cursor_id", sa.BigInteger, primary_key=True),  # a hash of the column and the host
    sa.Column("value", sa.LargeBinary, primary_key=True),  # see `sent_rows.sortable`
    sa.Column("digests", sa.LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

replicas = sa.Table(
    "ingest_writer_replicas",
    metadata,
    sa.Column("url", sa.Text, primary_key=True),
    sa.Column("reported_at", UtcDateTime, nullable=False),
    sa.Column("conditions", sa.JSON, key="tasks", nullable=False),
)

leases = sa.Table("ingest_writer_leases", metadata, *lease_columns())
