"""Decompresses one second's messages, and drops early those that sampling is sure to drop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from headrace_shared.core.settings import MB
from headrace_shared.kafka.batches import Headers, PartitionFetch, Record, TooLarge, UnreadableBatch
from headrace_shared.models.streams.stream import SampleBy
from headrace_stream_window.window.busy_keys import KeyCounts
from headrace_stream_window.window.ranks import (
    TOP_LEVEL,
    Array,
    key_ranks,
    position_ranks,
    survives,
)
from headrace_stream_window.window.seconds import RankedBy

CHUNK_MESSAGES = 1024  # fits the CPU cache, and lets other threads run between chunks
HEADER_BYTES = 150  # the Python objects of one header
KEY_AND_HEADER_BYTES = MB  # allowed on top of the value when a message is decompressed


class RecordMetadata(NamedTuple):
    """What is known of each message before it is parsed."""

    ranks: Array = np.empty(0, np.uint64)
    position_ranks: Array = np.empty(0, np.uint64)
    is_ranked_by_position: Array = np.empty(0, bool)
    partitions: Array = np.empty(0, np.int64)
    offsets: Array = np.empty(0, np.int64)
    timestamps_ms: Array = np.empty(0, np.int64)

    def only(self, is_wanted: Array) -> "RecordMetadata":
        return RecordMetadata(*(column[is_wanted] for column in self))


@dataclass
class Presampler:
    """Keeps the messages that survive `level`, and counts all. `level` rises until they fit.

    Records are released chunk by chunk, or the garbage collector would scan them repeatedly.
    """

    level: int
    sample_by: SampleBy
    key_counts: KeyCounts
    max_message_bytes: int
    reserve: Callable[[int], int]
    """Takes the bytes wanted, and returns the bytes granted."""
    overhead_bytes: int
    decoded_per_raw_byte: float = 0
    """The size of the JSON that decoding is expected to add."""
    keys: list[bytes | None] = field(default_factory=list)
    values: list[bytes] = field(default_factory=list)
    headers: list[Headers] = field(default_factory=list)
    nbytes: int = 0
    """The size of the values and headers."""
    received: int = 0
    tombstones: int = 0
    oversized: int = 0
    unreadable: int = 0
    no_memory: int = 0
    """Skipped messages, each too large for the memory granted."""
    overload: int = 0
    """The N that was needed to fit in memory, or 0."""
    ranked_by: RankedBy = RankedBy.NONE
    _metadata: list[RecordMetadata] = field(default_factory=list)
    _key_bytes: int = 0

    def add(self, fetch: PartitionFetch) -> None:
        for chunk in fetch.chunks(CHUNK_MESSAGES, self.max_message_bytes + KEY_AND_HEADER_BYTES):
            if isinstance(chunk, TooLarge):
                self.oversized += len(chunk.offsets)
            elif isinstance(chunk, UnreadableBatch):
                self.unreadable += len(chunk.offsets)
            else:
                events = [record for record in chunk if record.value is not None]
                self.received += len(chunk)
                self.tombstones += len(chunk) - len(events)
                if events:
                    self._add_events(fetch.partition, events)
                    self._fit_in_memory()

    def metadata(self) -> RecordMetadata:
        return RecordMetadata(*map(np.concatenate, zip(*self._metadata, strict=True)))

    @property
    def held_bytes(self) -> int:
        return self.nbytes + self._key_bytes + len(self.values) * self.overhead_bytes

    def _fit_in_memory(self) -> None:
        while True:
            wanted = self.held_bytes + int(self.nbytes * self.decoded_per_raw_byte)
            if (granted := self.reserve(wanted)) == wanted:
                return
            sizes = _sizes(self.values) + _sizes(self.keys) + _header_sizes(self.headers)
            fits_alone = sizes * (1 + self.decoded_per_raw_byte) + self.overhead_bytes <= granted
            if fits_alone.all() and self.level < TOP_LEVEL:
                self.level += 1
                self.overload = 2**self.level
                self._keep(self._may_survive(*self.metadata()[:2]))
            else:  # more sampling would drop small messages, and still not make room
                is_kept = ~fits_alone if fits_alone.all() else fits_alone
                left_out = len(self.values) - int(np.count_nonzero(is_kept))
                self.no_memory += left_out
                self.received -= left_out
                self._keep(is_kept)

    def _may_survive(self, ranks: Array, positions: Array) -> Array:
        """Which keys are busy is not known until the whole second is counted."""
        if self.sample_by == "auto":
            ranks = np.minimum(ranks, positions)
        return survives(ranks, self.level)

    def _keep(self, is_kept: Array) -> None:
        self._metadata = [self.metadata().only(is_kept)]
        self.keys = list(compress(self.keys, is_kept))
        self.values = list(compress(self.values, is_kept))
        self.headers = list(compress(self.headers, is_kept))
        self.nbytes = message_bytes(self.values, self.headers)
        self._key_bytes = _nbytes(self.keys)

    def _add_events(self, partition: int, events: list[Any]) -> None:
        positions = position_ranks(partition, _offsets(events))
        ranks, by_position = self._rank(events, positions)
        self.key_counts.add(ranks[~by_position], keyless=int(np.count_nonzero(by_position)))
        if self.level:
            is_kept = self._may_survive(ranks, positions)
            events = [events[index] for index in np.flatnonzero(is_kept).tolist()]
            ranks, by_position = ranks[is_kept], by_position[is_kept]
        values = [event.value for event in events]
        sizes = np.fromiter(map(len, values), np.int64, len(values))
        if not (fits := sizes <= self.max_message_bytes).all():
            oversized = len(events) - np.count_nonzero(fits)
            self.oversized += int(oversized)
            self.received -= int(oversized)
            events, values = list(compress(events, fits)), list(compress(values, fits))
            ranks, by_position, sizes = ranks[fits], by_position[fits], sizes[fits]
        self.keys += (keys := [event.key for event in events])
        self._key_bytes += _nbytes(keys)
        self.values += values
        self.nbytes += int(sizes.sum())
        self._add_headers(events)
        offsets, timestamps = _offsets(events), _integers(events, "timestamp")
        positions, partitions = position_ranks(partition, offsets), np.full(len(events), partition)
        self._metadata.append(
            RecordMetadata(ranks, positions, by_position, partitions, offsets, timestamps)
        )

    def _add_headers(self, events: list[Any]) -> None:
        if any(map(attrgetter("headers"), events)):
            self.headers += (headers := [event.headers for event in events])
            self.nbytes += int(_header_sizes(headers).sum())
        else:  # each record has its own empty list, which is not worth keeping
            self.headers += [()] * len(events)

    def _rank(self, events: list[Any], positions: Array) -> tuple[Array, Array]:
        by_key = self.sample_by != "position"
        keys = [event.key for event in events] if by_key else [None] * len(events)
        if all(keys) or None not in keys:
            self.ranked_by |= RankedBy.KEY
            return key_ranks(keys), np.zeros(len(keys), bool)  # type: ignore[arg-type]
        self.ranked_by |= RankedBy.NO_KEY if by_key else RankedBy.POSITION
        ranks = positions.copy()
        by_position = np.ones(len(keys), bool)
        if keyed := [index for index, key in enumerate(keys) if key is not None]:
            self.ranked_by |= RankedBy.KEY
            ranks[keyed] = key_ranks([events[index].key for index in keyed])
            by_position[keyed] = False
        return ranks, by_position


def message_bytes(values: Sequence[bytes], headers: Sequence[Headers]) -> int:
    return sum(map(len, values)) + int(_header_sizes(headers).sum())


def _offsets(records: Sequence[Record]) -> Array:
    if records and records[-1].offset - records[0].offset == len(records) - 1:
        return np.arange(records[0].offset, records[-1].offset + 1)  # the usual case, and faster
    return _integers(records, "offset")


def _integers(records: Sequence[Record], name: str) -> Array:
    return np.fromiter(map(attrgetter(name), records), np.int64, len(records))


def _sizes(parts: Sequence[bytes | None]) -> Array:
    return np.fromiter((len(part or b"") for part in parts), np.int64, len(parts))


def _header_sizes(headers: Sequence[Headers]) -> Array:
    if not any(headers):
        return np.zeros(len(headers), np.int64)
    sizes = (
        sum(HEADER_BYTES + len(name) + len(value or b"") for name, value in each)
        for each in headers
    )
    return np.fromiter(sizes, np.int64, len(headers))


def _nbytes(parts: Sequence[bytes | None]) -> int:
    return sum(map(len, filter(None, parts)))
