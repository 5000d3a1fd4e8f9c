"""The query runner's settings."""

from pathlib import Path

from pydantic import Field

from headrace_shared.core.settings import Settings


class QueryRunnerSettings(Settings):
    files_dir: Path = Field(
        default_factory=lambda given: given["data_dir"] / "files",
        description="The folder that a connection's `path` lies under. By default, `files` in "
        "the data folder.",
    )
    max_text_file_mb: int = Field(
        200, gt=0, description="The largest CSV or JSON file that is read."
    )
    max_workbook_mb: int = Field(
        50,
        gt=0,
        description="The largest workbook that is read. It may unpack to 20 times as much.",
    )
    file_cache_mb: int = Field(
        256, ge=0, description="The memory for CSV, JSON and Excel files that are already parsed."
    )
    result_memory_mb: int = Field(
        1024,
        gt=0,
        description="The memory for all rows: results, runs and downloads in progress. One run "
        "may fetch half of it, and is truncated there. One user's runs and downloads may take "
        "three quarters.",
    )
    run_retention_days: float = Field(
        30, gt=0, le=36_500, description="How long the record of a run is stored."
    )
    max_runs_per_user: int = Field(
        100,
        gt=0,
        description="How many runs one user may have under way, those of a check's sources "
        "included. More is a 429.",
    )
    max_sql_depth: int = Field(
        200,
        gt=0,
        description="How deeply brackets may nest in a source's SQL. More is a 422. DuckDB stops "
        "at 1,000 levels whatever this is.",
    )
    hosts_at_once_per_run: int = Field(
        64, gt=0, description="How many hosts of its collection one run asks at a time."
    )
    hosts_at_once: int = Field(
        128,
        gt=0,
        description="How many hosts all fleets together ask at a time. Each run may ask one "
        "more, so a small query never waits for a fleet.",
    )
    drain_seconds: float = Field(
        10, ge=0, description="How long runs may go on after SIGTERM. The rest end as failed."
    )
    sandbox_workers: int = Field(
        2,
        gt=0,
        description="How many DuckDB queries one replica runs at a time. One more may run for a "
        "user who has none running.",
    )
    sandbox_memory_mb: int = Field(1024, gt=0, description="The memory for one DuckDB query.")
    compare_timeout_seconds: float = Field(
        300, gt=0, description="How long a check may take to compare the rows of its sources."
    )
    scheduled_checks_at_once: int = Field(
        4, gt=0, description="How many scheduled checks one replica runs at a time. Others wait."
    )
    max_connections: int = Field(
        256,
        gt=0,
        description="How many connections one replica holds to users' databases, idle ones "
        "included. Keep it above `HOSTS_AT_ONCE`.",
    )
    connection_idle_seconds: float = Field(
        120, gt=0, description="How long an unused connection to a user's database stays open."
    )
    max_reply_mb: int = Field(
        64, gt=0, description="The largest single reply that is read from Redis or over HTTP."
    )
    sqlite_memory_mb: int = Field(
        512,
        ge=64,
        description="The memory for all SQLite queries of one replica. One value may take a "
        "quarter of it.",
    )
    schema_refresh_seconds: float = Field(
        3600, gt=0, description="How often a schema that someone has read is renewed."
    )
    schema_timeout_seconds: float = Field(
        60, gt=0, description="How long a database may take to list its tables."
    )
