"""The query runner's settings."""

import hmac
from pathlib import Path

from pydantic import Field, HttpUrl
from pydantic_core import to_json

from headrace_shared.core.services import DEFAULT_PORTS
from headrace_shared.core.settings import Settings


class QueryRunnerSettings(Settings):
    files_dir: Path = Field(
        default_factory=lambda given: given["data_dir"] / "files",
        description="The folder that a connection's `path` is relative to. Defaults to `files` in "
        "the data folder.",
    )
    max_text_file_mb: int = Field(
        200, gt=0, description="The largest CSV or JSON file that a source may read."
    )
    max_workbook_mb: int = Field(
        50,
        gt=0,
        description="The largest workbook that a source may read. Uncompressed, it may be 20 times "
        "as large.",
    )
    file_cache_mb: int = Field(
        256, ge=0, description="The memory for caching parsed CSV, JSON and Excel files."
    )
    result_memory_mb: int = Field(
        1024,
        gt=0,
        description="The memory for the rows of all results, runs and downloads. A run is "
        "truncated at half of it. One user's runs and downloads may use three quarters.",
    )
    run_retention_days: float = Field(
        30, gt=0, le=36_500, description="How long a run's record is kept."
    )
    max_runs_per_user: int = Field(
        100,
        gt=0,
        description="How many runs one user may have in progress, including the runs of a check's "
        "sources. Starting another returns 429.",
    )
    max_sql_depth: int = Field(
        200,
        gt=0,
        description="How deeply brackets may nest in a source's SQL. Deeper SQL returns 422. "
        "DuckDB has its own limit of 1,000 levels.",
    )
    hosts_at_once_per_run: int = Field(
        64, gt=0, description="How many hosts of its collection one run queries at a time."
    )
    hosts_at_once: int = Field(
        128,
        gt=0,
        description="How many hosts all runs together query at a time. Each run may also query one "
        "host outside this limit, so a small query never waits behind a large collection.",
    )
    drain_seconds: float = Field(
        10, ge=0, description="How long runs may continue after SIGTERM before they are failed."
    )
    sandbox_workers: int = Field(
        2,
        gt=0,
        description="How many DuckDB queries one replica runs at a time. One more may run for a "
        "user who has none running.",
    )
    sandbox_memory_mb: int = Field(1024, gt=0, description="The memory for one DuckDB query.")
    compare_timeout_seconds: float = Field(
        300, gt=0, description="How long a check may take to compare one part of the fetched rows."
    )
    checksum_timeout_seconds: float = Field(
        3600,
        gt=0,
        le=86_400,
        description="How long a database may take over one scan of a comparison by checksums, "
        "unless the source sets `timeout_seconds`.",
    )
    scheduled_checks_at_once: int = Field(
        4, gt=0, description="How many scheduled checks one replica runs at a time. Others wait."
    )
    public_url: HttpUrl = Field(
        HttpUrl(f"http://127.0.0.1:{DEFAULT_PORTS['gateway']}"),
        description="The address at which people open Headrace, for links in Slack messages. "
        "`headrace serve` defaults it to the address that it prints.",
    )
    max_connections: int = Field(
        256,
        gt=0,
        description="How many connections one replica may have open to users' databases, including "
        "idle ones. Keep it above `HOSTS_AT_ONCE`.",
    )
    connection_idle_seconds: float = Field(
        120, gt=0, description="How long an unused connection to a user's database stays open."
    )
    max_reply_mb: int = Field(
        64, gt=0, description="The largest single reply that a source may read from Redis or HTTP."
    )
    sqlite_memory_mb: int = Field(
        512,
        ge=64,
        description="The memory for all SQLite queries of one replica. A single value may use a "
        "quarter of it.",
    )
    schema_refresh_seconds: float = Field(
        3600, gt=0, description="How often a cached schema is read again from its database."
    )
    schema_timeout_seconds: float = Field(
        60, gt=0, description="How long a database may take to list its tables."
    )

    def keyed_hash(self, *parts: object) -> str:
        """A hash that is safe to store even when the parts include a connection's secrets."""
        text = to_json(parts, bytes_mode="hex", inf_nan_mode="strings")
        return hmac.digest(self.service_key.get_secret_value().encode(), text, "sha256")[:16].hex()
