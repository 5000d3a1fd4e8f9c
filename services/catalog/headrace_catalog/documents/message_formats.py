"""What the `format` of a stream or a Kafka input must pass when it is saved."""

import asyncio
from contextlib import suppress
from typing import Any

from headrace_shared.core.errors import Invalid
from headrace_shared.models.base import Document
from headrace_shared.models.pipelines import KafkaInput, Pipeline
from headrace_shared.models.streams.encoding import MessageFormat
from headrace_shared.models.streams.stream import Stream


async def check_format(document: Document, old_body: dict[str, Any] | None) -> None:
    """Refuses a schema that does not compile. One that is stored already is not compiled again."""
    old = old_body or {}
    match document:
        case Stream(format=MessageFormat() as given):
            field, stored = "format.schema", old.get("format")
        case Pipeline(input=KafkaInput(format=MessageFormat() as given)):
            field, stored = "input.format.schema", old.get("input", {}).get("format")
        case _:
            return
    if stored is None or MessageFormat.model_validate(stored) != given:
        await asyncio.to_thread(_compile, given, field)


def _compile(given: MessageFormat, field: str) -> None:
    # These take long to load, and the catalog needs them for nothing else.
    from headrace_shared.kafka.brokers import KafkaFailure
    from headrace_shared.kafka.formats.readers.loading import compile_format
    from headrace_shared.kafka.formats.schema import InvalidSchema

    try:
        # The service that reads the topic may have an extra that the catalog lacks.
        with suppress(KafkaFailure):
            compile_format(given)
    except InvalidSchema as invalid:
        raise Invalid.at(field, f"The schema cannot be used: {invalid}.") from None
