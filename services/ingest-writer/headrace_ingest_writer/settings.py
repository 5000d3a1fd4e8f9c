"""The ingest writer's settings."""

from pydantic import Field

from headrace_shared.core.settings import Settings


class IngestWriterSettings(Settings):
    max_batch_mb: float = Field(
        8, gt=0, le=256, description="A pipeline's batch closes at this size, whatever its buffer."
    )
    max_decompressed_mb: int = Field(
        64,
        ge=2,
        description="The largest that a compressed Kafka message may become. A larger one holds "
        "its partition until this is raised or the message is skipped.",
    )
    max_outbox_mb: float = Field(
        256,
        gt=0,
        description="Posted messages that may wait in one pipeline's outbox. More is a 503.",
    )
    max_dead_letter_rows: int = Field(
        100_000, gt=0, description="A pipeline stops while its dead letters hold this many rows."
    )
    max_dead_letter_mb: float = Field(
        1024, gt=0, description="A pipeline stops while its dead letters are this large."
    )
    max_preview_messages: int = Field(
        10_000, gt=0, description="The most messages in one preview of a pipeline. More is a 413."
    )
    pipeline_session_seconds: float = Field(
        10,
        ge=1,
        description="How long a Kafka consumer group waits for a silent replica before it moves "
        "that replica's partitions. Brokers refuse less than 6 by default.",
    )
