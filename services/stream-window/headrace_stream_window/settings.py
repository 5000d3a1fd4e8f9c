"""The stream window's settings."""

from pydantic import Field

from headrace_shared.core.settings import Settings
from headrace_shared.models.streams.stream import MAX_COLUMNS


class StreamWindowSettings(Settings):
    stream_idle_seconds: float = Field(
        900, gt=0, description="An unpinned stream goes idle this long after it was last used."
    )
    stream_max_active: int = Field(
        100, gt=0, description="The most streams awake on one replica. Waking another gets a 503."
    )
    stream_max_lag_seconds: float = Field(
        5, ge=2, description="A stream that falls further behind skips to the end of its topic."
    )
    stream_max_columns: int = Field(
        500,
        gt=0,
        le=MAX_COLUMNS,
        description="The most columns inferred for a stream. Further fields are listed as ignored.",
    )
    stream_max_message_kb: int = Field(
        8192, gt=0, description="The largest Kafka message to read. Larger ones count as skipped."
    )
    stream_memory_mb: int = Field(
        2048,
        ge=64,
        description="The memory shared by all of a replica's streams, for windows, unsaved rollups "
        "and messages being read. The largest streams are sampled to fit.",
    )
    stream_window_mb: int = Field(
        1024, gt=0, description="The largest size of one window. Its stream is sampled to fit."
    )
    stream_sketch_mb: float = Field(
        256, gt=0, description="Storage for a stream's sketches. When full, the oldest are dropped."
    )
    stream_query_workers: int = Field(
        4, ge=2, description="Stream queries that a replica runs at once. One user may use half."
    )
    stream_query_memory_mb: int = Field(
        1024, ge=64, description="The memory that one query on a stream may use."
    )
    stream_query_seconds: float = Field(
        300, gt=0, description="The time limit for a stream query. It caps `timeout_seconds`."
    )
