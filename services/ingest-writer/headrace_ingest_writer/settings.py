"""The ingest writer's settings."""

from pydantic import Field

from headrace_shared.core.settings import Settings


class IngestWriterSettings(Settings):
    max_batch_mb: float = Field(
        8, gt=0, le=256, description="The largest batch that a pipeline sends to its table."
    )
    max_decompressed_mb: int = Field(
        64,
        ge=2,
        description="The size limit for a decompressed Kafka message. A larger message stops "
        "its partition until you raise this limit or skip the message.",
    )
    max_outbox_mb: float = Field(
        256,
        gt=0,
        description="How much posted data may wait in a pipeline's outbox before posts get a 503.",
    )
    max_dead_letter_rows: int = Field(
        100_000, gt=0, description="A pipeline stops while it has this many dead-letter rows."
    )
    max_dead_letter_mb: float = Field(
        1024, gt=0, description="A pipeline stops while its dead letters total this size."
    )
    max_preview_messages: int = Field(
        10_000, gt=0, description="A pipeline preview with more messages than this gets a 413."
    )
    pipeline_session_seconds: float = Field(
        10,
        ge=1,
        description="The Kafka session timeout: how long a replica can be silent before its "
        "partitions move to another. By default, brokers refuse a value below 6.",
    )
