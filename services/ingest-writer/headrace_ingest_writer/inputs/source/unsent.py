"""From rows that were read to those that are to be sent, and what to remember of them. No I/O."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest

from headrace_ingest_writer.inputs.source.paging import Span
from headrace_ingest_writer.inputs.source.recognition import Key, Sent, for_append, for_upsert
from headrace_ingest_writer.inputs.source.replies import messages_of
from headrace_ingest_writer.outbox.sent_rows import sortable

ROWS_AT_A_TIME = 10_000

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Sent).decode


@dataclass
class Unsent:
    messages: list[bytes] = field(default_factory=list)
    unclear: list[bytes] = field(default_factory=list)
    """Each may be new, or a row that was sent and has changed."""
    digests: dict[bytes, bytes] = field(default_factory=dict)
    """What to store, by the value."""


def in_parts(spans: Iterable[tuple[str, Span]]) -> Iterator[list[tuple[str, Span]]]:
    """Hosts' spans, cut and gathered so that few rows are objects at once. No value is split."""
    part, room = [], ROWS_AT_A_TIME
    for host, span in spans:
        values, start = span.page.values, span.start
        while start < span.stop:
            stop = bisect_right(values, values[min(start + room, span.stop) - 1])
            part.append((host, Span(span.page, start, stop)))
            room, start = room - (stop - start), stop
            if room <= 0:
                yield part
                part, room = [], ROWS_AT_A_TIME
    if part:
        yield part


def stored_ties(value: Any, ties: list[str]) -> dict[bytes, bytes]:
    return {sortable(value): _encode(Sent([int(tie, 16) for tie in ties]))} if ties else {}


def unsent_rows(span: Span, stored: Mapping[bytes, bytes], key: Key, *, upserts: bool) -> Unsent:
    """Without a key it ends at the first value whose rows are unclear, and keeps none of those."""
    table = span.page.rows.slice(span.start, span.stop - span.start)
    values, messages = span.page.values[span.start : span.stop], messages_of(table)

    @cache
    def digests_by(columns: Key) -> list[int]:
        is_whole = not columns or not set(columns) <= set(table.column_names)
        texts = messages if is_whole else messages_of(table.select(columns))
        return list(map(xxh3_64_intdigest, texts))

    result, start = Unsent(), 0
    while start < len(values):
        stop = bisect_right(values, values[start], start)
        value, digests = sortable(values[start]), digests_by(key)[start:stop]
        as_read = _encode(Sent(sorted(digests), key))
        if (before := stored.get(value)) is None:
            result.messages += messages[start:stop]
            result.digests[value] = as_read
        elif before != as_read:
            sent = _decode(before)
            found = (
                for_upsert(sent, digests)
                if upserts
                else for_append(sent, digests, key, digests_by(sent.key)[start:stop])
            )
            result.unclear += [messages[start + row] for row in found.unclear]
            if found.unclear and not key:
                break
            result.messages += [messages[start + row] for row in found.new]
            if found.sent != sent:
                result.digests[value] = _encode(found.sent)
        start = stop
    return result
