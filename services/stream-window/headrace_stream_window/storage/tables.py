"""The stream window's own tables. A stream is identified by its id in the catalog."""

from pathlib import Path

import sqlalchemy as sa

from headrace_shared.state.database import UtcDateTime
from headrace_shared.state.leases import lease_columns

MIGRATIONS = Path(__file__).with_name("migrations")

metadata = sa.MetaData()

leases = sa.Table("stream_window_leases", metadata, *lease_columns())

streams = sa.Table(
    "stream_window_streams",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("origin", sa.Text, primary_key=True),
    sa.Column("left_at", UtcDateTime),  # when the stream began to read another origin
    sa.Column("looked_at", UtcDateTime),  # when a user last queried or watched it
    sa.Column("inferred_columns", sa.JSON),
    sa.Column("untyped_fields", sa.JSON),
    sa.Column("counted_until", sa.JSON),  # no saved rollup has a message from these offsets on
    sa.Column("declared_fields", sa.JSON),
    sa.Column("format_digest", sa.Text),  # of the `format` that the columns were inferred with
)

rollup_parts = sa.Table(
    "stream_window_rollup_parts",
    metadata,
    sa.Column("stream_id", sa.Text, primary_key=True),
    sa.Column("origin", sa.Text, primary_key=True, server_default=""),
    sa.Column("rollup", sa.Text, primary_key=True),
    sa.Column("minute", sa.BigInteger, primary_key=True, index=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("grouping", sa.Text, primary_key=True),
    sa.Column("watched_seconds", sa.Integer, nullable=False),
    sa.Column("events", sa.BigInteger, nullable=False),
    sa.Column("skipped", sa.BigInteger, nullable=False),
    sa.Column("malformed", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("mistyped", sa.Boolean, nullable=False),
    sa.Column("unchanged", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("skipped_cause", sa.Text),
    sa.Column("malformed_cause", sa.Text),
    sa.Column("one_in", sa.BigInteger, nullable=False),
    sa.Column("is_skewed", sa.Boolean, nullable=False),
    sa.Column("accuracy", sa.JSON, nullable=False),
    sa.Column("has_tail", sa.Boolean, nullable=False),
    sa.Column("sketch_bytes", sa.BigInteger, nullable=False),
    sa.Column("states", sa.LargeBinary),
    sa.Column("sketches", sa.LargeBinary),
)
