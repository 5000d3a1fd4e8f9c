"""The few old messages that are read ahead of their flush, for their schemas and columns."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple, Self

from headrace_shared.core.settings import MB
from headrace_shared.kafka.batches import Headers, Record
from headrace_shared.kafka.formats.framing import KEY_HEADER, PREFIX_BYTES, VALUE_HEADER
from headrace_stream_window.fill.timeline import PastSecond, events_of
from headrace_stream_window.schema.decoding import DecodingBudget

INFERRED_FROM_MESSAGES = 1000
INFERRED_FROM_BYTES = MB
DECODED_BYTES = 4 * MB


class Examples(NamedTuple):
    values: list[bytes]
    keys: list[bytes | None]
    headers: list[Headers]

    @classmethod
    def of_each_schema(cls, seconds: Iterable[PastSecond]) -> Self:
        return cls._of([*{_schema_ids(each): each for each in events_of(seconds)}.values()])

    @classmethod
    def newest(cls, seconds: Iterable[PastSecond]) -> Self:
        """A slow topic's newest second has too few events to infer columns from."""
        records, nbytes = [], 0
        for record in islice(events_of(seconds), INFERRED_FROM_MESSAGES):
            if (nbytes := nbytes + len(record.value or b"")) > INFERRED_FROM_BYTES:
                break
            records.append(record)
        return cls._of(records)

    @classmethod
    def _of(cls, records: list[Record]) -> Self:
        values = [each.value or b"" for each in records]
        return cls(values, [each.key for each in records], [each.headers for each in records])


def examples_budget() -> DecodingBudget:
    return DecodingBudget(DECODED_BYTES, lambda wanted_bytes: min(wanted_bytes, DECODED_BYTES))


def _schema_ids(record: Record) -> tuple[bytes | None, ...]:
    framed = (each for each in (record.value, record.key) if each and not each[0])
    return (
        *(each[:PREFIX_BYTES] for each in framed),
        *(value for name, value in record.headers if name in (KEY_HEADER, VALUE_HEADER)),
    )
