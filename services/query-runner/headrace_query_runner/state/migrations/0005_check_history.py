"""A run knows its check's id, and a check remembers its differences between runs."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("query_runner_runs", sa.Column("check_id", sa.Text))
    op.create_table(
        "query_runner_tracks",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("check_id", sa.Text, nullable=False),
        sa.Column("basis", sa.Text, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("as_of", sa.DateTime(timezone=True), nullable=False),
        sa.Column("scheduled_at", sa.DateTime(timezone=True)),
        sa.Column("cutoff", sa.BigInteger, nullable=False),
        sa.Column("size_bytes", sa.BigInteger, nullable=False),
    )
    op.create_index("query_runner_tracks_by_check", "query_runner_tracks", ["check_id"])
    op.create_table(
        "query_runner_fingerprints",
        _track_id(primary_key=True),
        sa.Column("part", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("entries", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "query_runner_track_runs",
        sa.Column("run_id", sa.Text, primary_key=True),
        _track_id(),
        sa.Column("as_of", sa.DateTime(timezone=True), nullable=False),
        sa.Column("connection_ids", sa.Text, nullable=False),
        sa.Column("key_columns", sa.JSON, nullable=False),
    )
    op.create_index(
        "query_runner_track_runs_by_track", "query_runner_track_runs", ["track_id", "as_of"]
    )
    op.create_table(
        "query_runner_acceptances",
        sa.Column("id", sa.Text, primary_key=True),
        _track_id(),
        sa.Column("key_fingerprint", sa.BigInteger, nullable=False),
        sa.Column("entries", sa.LargeBinary, nullable=False),
        sa.Column("until", sa.DateTime(timezone=True)),
        sa.Column("connection_ids", sa.Text, nullable=False),
        sa.Column("acceptance", sa.Text, nullable=False),
    )
    op.create_index(
        "query_runner_acceptances_by_key",
        "query_runner_acceptances",
        ["track_id", "key_fingerprint"],
        unique=True,
    )
    op.create_table(
        "query_runner_kept_rows",
        sa.Column("run_id", sa.Text, primary_key=True),
        sa.Column("part", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("check_id", sa.Text, nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("first_row", sa.BigInteger, nullable=False),
        sa.Column("row_count", sa.BigInteger, nullable=False),
        sa.Column("size_bytes", sa.BigInteger, nullable=False),
        sa.Column("arrow", sa.LargeBinary, nullable=False),
    )
    op.create_index(
        "query_runner_kept_rows_by_check", "query_runner_kept_rows", ["check_id", "started_at"]
    )


def _track_id(*, primary_key: bool = False) -> sa.Column[str]:
    track = sa.ForeignKey("query_runner_tracks.id", ondelete="CASCADE")
    return sa.Column("track_id", sa.Text, track, primary_key=primary_key, nullable=False)
