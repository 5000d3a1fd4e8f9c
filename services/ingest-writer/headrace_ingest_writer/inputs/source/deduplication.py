"""Finds which of the rows read have not been sent, by comparing digests. No I/O."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest

from headrace_ingest_writer.inputs.source.paging import Span
from headrace_ingest_writer.inputs.source.replies import messages_of
from headrace_ingest_writer.outbox.sent_rows import sortable

ROWS_AT_A_TIME = 10_000

Key = tuple[str, ...]
"""The columns that identify a row. Empty for all of them."""


class Sent(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """The sent rows that have one value of the cursor."""

    digests: list[int]
    """In ascending order."""
    key: Key = ()
    """The columns that the digests cover."""
    some_missing: bool = False
    """Some of these rows were missing from a later read."""


Comparison = tuple[Sent, list[int], list[int]]
"""What to store, the indexes of the new rows, and those of the ambiguous rows."""

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Sent).decode


@dataclass
class Unsent:
    messages: list[bytes] = field(default_factory=list)
    ambiguous: list[bytes] = field(default_factory=list)
    """Each may be new, or a row that was sent and has changed."""
    digests: dict[bytes, bytes] = field(default_factory=dict)
    """The digests to store, by the cursor's value."""


def in_parts(spans: Iterable[tuple[str, Span]]) -> Iterator[list[tuple[str, Span]]]:
    """Regroups hosts' spans into parts of bounded size. Rows with one value stay together."""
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
    """Without a key, it stops before the first value that has ambiguous rows."""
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
            if upserts:  # the table removes duplicates itself, so every row that differs is sent
                found: Comparison = Sent(sorted(digests)), _diff(sent.digests, digests)[0], []
            else:
                found = _compare_for_append(sent, digests, key, digests_by(sent.key)[start:stop])
            after, new, ambiguous = found
            result.ambiguous += [messages[start + row] for row in ambiguous]
            if ambiguous and not key:
                break
            result.messages += [messages[start + row] for row in new]
            if after != sent:
                result.digests[value] = _encode(after)
        start = stop
    return result


def _compare_for_append(sent: Sent, digests: list[int], key: Key, as_sent: list[int]) -> Comparison:
    """`digests` cover the columns in `key`, and `as_sent` those in `sent.key`."""
    unknown, gone = _diff(sent.digests, as_sent)
    same_key = sent.key == key
    if not gone or (key and same_key):
        return Sent(sorted(digests + gone), key), unknown, []
    if not unknown:  # a missing row may come back
        return Sent(sorted(digests + gone * same_key), key, some_missing=True), [], []
    were_updated = len(unknown) == len(gone) and not sent.some_missing
    return Sent(sorted(digests), key), [], [] if were_updated else unknown


def _diff(known: list[int], seen: list[int]) -> tuple[list[int], list[int]]:
    """The indexes of the seen digests that are not known, and the known ones that were not seen."""
    left, unknown = Counter(known), []
    for position, digest in enumerate(seen):
        if left[digest]:
            left[digest] -= 1
        else:
            unknown.append(position)
    return unknown, list(left.elements())
