"""The stream window's settings."""

from pydantic import Field

from headrace_shared.core.settings import Settings
from headrace_shared.models.streams.stream import MAX_COLUMNS


class StreamWindowSettings(Settings):
    stream_idle_seconds: float = Field(
        900, gt=0, description="How long a stream that is not pinned runs after the last look."
    )
    stream_max_active: int = Field(
        100, gt=0, description="Streams that one replica consumes at once. One more is a 503."
    )
    stream_max_lag_seconds: float = Field(
        5, ge=2, description="A consumer further behind jumps to the end, and counts the gap."
    )
    stream_max_columns: int = Field(
        500,
        gt=0,
        le=MAX_COLUMNS,
        description="The most columns inferred for a stream. Further fields are listed as ignored.",
    )
    stream_max_message_kb: int = Field(
        8192, gt=0, description="A larger Kafka message is not read, and counts as skipped."
    )
    stream_memory_mb: int = Field(
        2048,
        ge=64,
        description="All of a replica's streams together: windows, rollup minutes and messages "
        "being read. The largest streams are sampled to fit.",
    )
    stream_window_mb: int = Field(
        1024,
        gt=0,
        description="The most Arrow data in one window. Wide messages are sampled to fit.",
    )
    stream_sketch_mb: float = Field(
        256, gt=0, description="Stored sketches for one stream. Past it, the oldest are dropped."
    )
    stream_query_workers: int = Field(
        4, ge=2, description="Window queries that one replica runs at once. One user gets half."
    )
    stream_query_memory_mb: int = Field(
        1024, ge=64, description="The memory that one query on a window may use."
    )
    stream_query_seconds: float = Field(
        300, gt=0, description="The longest query on a window, whatever its `timeout_seconds`."
    )
