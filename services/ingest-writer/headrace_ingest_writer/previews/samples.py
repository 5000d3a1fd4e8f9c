"""The messages that a preview maps, and how those given in its request are decoded."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from msgspec.structs import replace

from headrace_ingest_writer.delivery.decoding import InputDecoder
from headrace_ingest_writer.mapping.changes import OPERATION, mark_deletes
from headrace_ingest_writer.mapping.decoded import DecodedMessages, MessageDetails
from headrace_ingest_writer.mapping.fields import Fields
from headrace_ingest_writer.messages import KafkaMessage, Message
from headrace_shared.kafka.decoding import NULL
from headrace_shared.models.internal.resolved import ResolvedConnection
from headrace_shared.models.pipelines import KafkaInput, Pipeline, SourceInput

_UNTYPED = (
    "Samples lack the types of the source's columns, so a step may treat a date or a decimal "
    "differently. Leave out `messages` to run the source."
)


@dataclass(frozen=True)
class Samples:
    messages: Sequence[Message]
    decoded: DecodedMessages
    """All of them but the tombstones that the pipeline skips."""
    indexes: Sequence[int]
    """Where each of `decoded` is in `messages`."""
    complete: bool = True
    warnings: Sequence[str] = ()
    refusal: str | None = None
    """Why the pipeline would write none of them, whatever its mapping."""


async def given_samples(
    pipeline: Pipeline,
    connections: Mapping[str, ResolvedConnection],
    samples: Sequence[bytes],
    headers: Mapping[str, str | None],
) -> Samples:
    """JSON, whatever the format. With an envelope, each is a change event or a row with `_op`."""
    if not isinstance(given := pipeline.input, KafkaInput):
        warnings = [_UNTYPED] * (isinstance(given, SourceInput) and pipeline.has_steps)
        return Samples(
            samples, DecodedMessages.of_json(samples), range(len(samples)), warnings=warnings
        )
    pairs = [(name, None if text is None else text.encode()) for name, text in headers.items()]
    texts, details = list(samples), [MessageDetails(pairs) for _ in samples]
    if given.envelope:
        operations = Fields({OPERATION}).find(samples)[0][OPERATION]
        events = [row for row, operation in enumerate(operations) if operation is NULL]
        as_json = pipeline.model_copy(update={"input": given.model_copy(update={"format": None})})
        with closing(InputDecoder(as_json, connections)) as decoder:
            # Without the headers, which could name a schema that this JSON was not written with.
            decoded = await decoder.decode([KafkaMessage(texts[row]) for row in events])
        for row, text, found in zip(events, decoded.texts, decoded.details, strict=True):
            texts[row], details[row] = text, replace(found, headers=pairs)
        mark_deletes(texts, details)
    decoded = DecodedMessages(texts, samples, samples.__getitem__, details)
    return Samples(samples, decoded, range(len(samples)))
