"""What saving a pipeline would discard.

No edit drops its outbox, dead letters or positions. These are the rows that it would overwrite or
never read, and the cursors that it would abandon.
"""

from collections.abc import Iterator

from headrace_catalog.documents.review.losses.base import Loss, loss
from headrace_shared.models.pipelines import KafkaInput, Pipeline, PostgresOutput, SourceInput


def losses(before: Pipeline, after: Pipeline) -> Iterator[Loss]:
    table = after.output.table
    is_same_table = (before.output.connection, before.output.table) == (
        after.output.connection,
        table,
    )
    did, will = _overwrites(before) if is_same_table else None, _overwrites(after)
    if will == "all" and did != "all":
        yield loss("rows", f"The next run will replace every row that is now in {table}.")
    if will == "by key" and did is None:
        yield loss(
            "rows",
            f"Rows that are now in {table} will be overwritten by messages with the same key.",
        )
    if (topic := _topic(before)) and topic != _topic(after):
        yield loss(
            "rows",
            f"The pipeline will leave the topic {topic}. Messages there that it has not yet read "
            "will not be written.",
        )
    cursor = _cursor(before)
    if cursor and isinstance(after.input, SourceInput) and cursor != _cursor(after):
        yield loss(
            "rows",
            f"The pipeline will not go on from its cursor on {cursor[0]}, so it may write rows "
            "that it has already written.",
        )


def _overwrites(pipeline: Pipeline) -> str | None:
    if isinstance(pipeline.input, SourceInput) and pipeline.input.mode == "replace":
        return "all"
    upserts = isinstance(pipeline.output, PostgresOutput) and pipeline.output.mode == "upsert"
    return "by key" if upserts else None


def _topic(pipeline: Pipeline) -> str | None:
    return pipeline.input.topic if isinstance(pipeline.input, KafkaInput) else None


def _cursor(pipeline: Pipeline) -> tuple[str, str | None] | None:
    """Cursors are stored by column and host label. Without a collection, that is the connection."""
    if not (isinstance(pipeline.input, SourceInput) and pipeline.input.cursor):
        return None
    source = pipeline.input.cursor_source
    return pipeline.input.cursor.column, None if source.collection else source.connection
