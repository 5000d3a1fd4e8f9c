"""Fetches the schemas of old messages ahead of their flush, which live flushes would wait for."""

from collections.abc import Iterable
from itertools import chain

from headrace_shared.kafka.batches import Record
from headrace_shared.kafka.formats.decoder import MessageDecoder
from headrace_stream_window.fill.timeline import PastSecond

_PREFIX_BYTES = 5  # a zero, then the schema's id


def load_schemas(decoder: MessageDecoder, seconds: Iterable[PastSecond]) -> None:
    """Decodes one message for each schema. Blocks, and raises `KafkaFailure` during an outage."""
    batches = (fetch.batches[0] for each in seconds for fetch in each.fetched.fetches)
    records = chain.from_iterable(batches)
    examples = {_schema_ids(each): each for each in records if each.value is not None}.values()
    decoded = decoder.decode(
        [each.value for each in examples],
        [each.key for each in examples],
        [each.headers for each in examples],
    )
    if decoded.outage:
        raise decoded.outage


def _schema_ids(record: Record) -> tuple[bytes | None, ...]:
    framed = (each for each in (record.value, record.key) if each and not each[0])
    return (
        *(each[:_PREFIX_BYTES] for each in framed),
        *(value for name, value in record.headers if name.endswith("_schema_id")),
    )
