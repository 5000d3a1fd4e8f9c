"""A preview's sample messages, which are JSON whatever the format of the pipeline's topic."""

from collections.abc import Mapping, Sequence
from contextlib import closing

from msgspec.structs import replace

from headrace_ingest_writer.delivery.decoding import InputDecoder
from headrace_ingest_writer.mapping.changes import OPERATION, mark_deletes
from headrace_ingest_writer.mapping.decoded import MessageDetails
from headrace_ingest_writer.mapping.fields import Fields
from headrace_ingest_writer.messages import KafkaMessage
from headrace_ingest_writer.pipelines.worker import Worker
from headrace_shared.kafka.decoding import NULL
from headrace_shared.models.pipelines import KafkaInput


async def decoded_samples(
    worker: Worker, samples: Sequence[bytes], headers: Mapping[str, str | None]
) -> tuple[Sequence[bytes], Sequence[MessageDetails]]:
    """With an envelope, a sample is a change event, or its row if it has `_op`."""
    if not isinstance(given := worker.pipeline.input, KafkaInput):
        return samples, ()
    pairs = [(name, None if text is None else text.encode()) for name, text in headers.items()]
    texts, details = list(samples), [MessageDetails(pairs) for _ in samples]
    if given.envelope:
        operations = Fields({OPERATION}).find(samples)[0][OPERATION]
        events = [row for row, operation in enumerate(operations) if operation is NULL]
        as_json = {"input": given.model_copy(update={"format": None})}
        pipeline = worker.pipeline.model_copy(update=as_json)
        with closing(InputDecoder(pipeline, worker.definition.connections)) as decoder:
            # Without the headers, which could name a schema that this JSON was not written with.
            decoded = await decoder.decode([KafkaMessage(texts[row]) for row in events])
        for row, text, found in zip(events, decoded.texts, decoded.details, strict=True):
            texts[row], details[row] = text, replace(found, headers=pairs)
        mark_deletes(texts, details)
    return texts, details
