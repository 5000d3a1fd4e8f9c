"""Sorts old messages into seconds by their timestamps, and knows which seconds are whole. No I/O.

Each partition is read in ranges of offsets, from where live reading began backwards. Second N has
the messages stamped after N - 1, up to N. What has no usable time of its own takes that of the
message after it: a message stamped in the future, one that cannot be read, and a missing offset.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from headrace_shared.kafka.batches import PartitionFetch, Record, TooLarge
from headrace_stream_window.topic.history import Unreadable
from headrace_stream_window.topic.position import TopicPosition
from headrace_stream_window.topic.reader import Fetched
from headrace_stream_window.window.presampling import CHUNK_MESSAGES, HEADER_BYTES
from headrace_stream_window.window.sizing import LONGEST_SECONDS

RECORD_BYTES = 250  # the Python objects of an unpacked message
CLOCK_TOLERANCE_MS = 5000


class PastSecond(NamedTuple):
    """A second's messages, or some of them."""

    at: int
    fetched: Fetched
    fraction: float
    """Of the messages that this second is known to have, so that sampling sees its whole rate."""
    covered_seconds: int
    """1 in a second's first part."""
    minute: int | None
    """Of their timestamps, or None if a rollup has them. A minute's second 0 spans two."""
    complete_after: int
    """With this part, every message of the later seconds has been given."""


def events_of(seconds: Iterable[PastSecond]) -> Iterator[Record]:
    """Without tombstones."""
    batches = (fetch.batches[0] for each in seconds for fetch in each.fetched.fetches)
    return (record for record in chain.from_iterable(batches) if record.value is not None)


@dataclass
class _Part:
    records: dict[int, list[Record]] = field(default_factory=lambda: defaultdict(list))
    skipped: int = 0
    nbytes: int = 0

    def fetched(self) -> Fetched:
        fetches = [PartitionFetch(p, [each], len(each)) for p, each in self.records.items()]
        return Fetched(fetches, self.skipped)


class Timeline:
    def __init__(self, woke: TopicPosition, counted: TopicPosition | None) -> None:
        """Rollups have no message at or after `counted`. With None, they may have any."""
        self.woke_ms = int(woke.at * 1000)
        self.read_from = dict(woke.offsets)
        """Each partition's lowest offset in any scan."""
        self.read_after = math.ceil(woke.at)
        """The seconds after this one have been given."""
        self.missing_until = 0
        """Messages of this second, or earlier ones, may have been removed from the topic."""
        self.too_old = self.read_after - LONGEST_SECONDS - 1
        """The window has no room for this second, or earlier ones."""
        self.held_bytes = 0
        self.out_of_period = 0
        """Offsets that were read for messages too old for the window, or with no usable time."""
        self.from_the_future = 0
        self.saw_oversized = False
        self._counted = (counted or woke).offsets
        self._counted_second = int(counted.at) if counted else self.read_after
        self._oldest_uncounted = math.inf
        self._following_ms = dict.fromkeys(woke.offsets, self.woke_ms)
        self._parts = defaultdict[int, dict[int | None, _Part]](lambda: defaultdict(_Part))
        """By second, and then by `PastSecond.minute`."""
        self._given = Counter[int]()

    def scan(self, partition: int, start: int) -> "Scan":
        """For the offsets from `start` up to the partition's last scan, which must have ended."""
        offsets = range(start, self.read_from[partition])
        self.read_from[partition] = start
        return Scan(self, partition, offsets, self._following_ms)

    def pop_after(self, second: int) -> list[PastSecond]:
        """Call it once every message stamped after `second` has been scanned. Newest first."""
        seconds = {at for at in self._parts if at > second}
        popped = []
        for at in sorted(seconds.union(range(second + 1, self.read_after + 1)), reverse=True):
            is_empty_and_whole = at not in seconds and at > self.missing_until
            parts = self._pop(at) or [self._past(at, Fetched(), 1, covers=is_empty_and_whole)]
            self.read_after = min(self.read_after, at - 1)
            popped += [*parts[:-1], parts[-1]._replace(complete_after=self._complete_after)]
        return popped

    def pop_all(self) -> list[PastSecond]:
        """To free memory. No second becomes whole by it."""
        return [part for at in sorted(self._parts, reverse=True) for part in self._pop(at)]

    def clear(self) -> None:
        self._parts.clear()
        self._given.clear()

    def has_all_uncounted_after(self, second: int) -> bool:
        """Whether every message that no rollup has was given, in a second after this one."""
        second = max(second, self.read_after, self.too_old)
        is_read = all(low <= self._counted.get(p, 0) for p, low in self.read_from.items())
        return is_read and self._oldest_uncounted > second

    def add(self, partition: int, record: Record, at_ms: int, nbytes: int) -> None:
        if part := self._part(partition, record.offset, at_ms):
            part.records[partition].append(record)
            part.nbytes += nbytes
        else:
            self.held_bytes -= nbytes
            self.out_of_period += 1

    def add_skipped(self, partition: int, offsets: range, at_ms: int) -> None:
        if part := self._part(partition, offsets[-1], at_ms):
            part.skipped += len(offsets)

    def add_missing(self, partition: int, offset: int, at_ms: int) -> None:
        at = _second_of(at_ms)
        if offset >= self._counted.get(partition, 0):
            self._oldest_uncounted = 0
        else:  # it was already there when the stream last read the topic
            at = min(at, self._counted_second)
        self.missing_until = max(self.missing_until, at)

    @property
    def _complete_after(self) -> int:
        return max(self.read_after, self.missing_until, self.too_old)

    def _part(self, partition: int, offset: int, at_ms: int) -> _Part | None:
        at, is_uncounted = _second_of(at_ms), offset >= self._counted.get(partition, 0)
        if is_uncounted and at < self._oldest_uncounted:
            self._oldest_uncounted = at
        minute = at_ms // 60_000 if is_uncounted else None
        return self._parts[at][minute] if at > self.too_old else None

    def _pop(self, at: int) -> list[PastSecond]:
        parts = self._parts.pop(at, {})
        self.held_bytes -= sum(part.nbytes for part in parts.values())
        fetched = {minute: part.fetched() for minute, part in parts.items()}
        total = self._given[at] + sum(each.count for each in fetched.values())
        return [
            self._past(at, each, each.count / total if each.count else 1, minute=minute)
            for minute, each in fetched.items()
        ]

    def _past(
        self,
        at: int,
        fetched: Fetched,
        fraction: float,
        *,
        covers: bool = True,
        minute: int | None = None,
    ) -> PastSecond:
        covered = int(covers and at not in self._given)
        self._given[at] += fetched.count
        return PastSecond(at, fetched, fraction, covered, minute, self._complete_after)


class Scan:
    """Passes one range of a partition's offsets to the timeline, in order."""

    def __init__(
        self, timeline: Timeline, partition: int, offsets: range, following_ms: dict[int, int]
    ) -> None:
        self._timeline = timeline
        self._partition = partition
        self._next, self._end = offsets.start, offsets.stop
        self._following_ms = following_ms
        self._after_range_ms = following_ms[partition]
        self._newest_ms = -1
        self._left_out: dict[int, int] = {}
        # These wait for the time of the next message.
        self._untimed: list[Record | range] = []
        self._missing: int | None = None

    @property
    def remaining(self) -> range:
        return range(self._next, self._end)

    def take(self, result: PartitionFetch | Unreadable, max_message_bytes: int) -> Iterator[None]:
        """Yields after each few megabytes, so that the caller can free memory."""
        if isinstance(result, Unreadable):
            self._skip(range(self._next, result.next_offset))
        else:
            self._left_out = dict(result.left_out)
            for chunk in result.chunks(CHUNK_MESSAGES, max_message_bytes):
                if isinstance(chunk, list):
                    self._add(chunk)
                else:
                    self._timeline.saw_oversized |= isinstance(chunk, TooLarge)
                    self._skip(chunk.offsets)
                if not self.remaining:
                    break
                yield
            self._move_to(result.next_offset)
        if not self.remaining:
            self._place_waiting(max(self._after_range_ms, self._newest_ms))

    def release(self) -> None:
        """To free memory, the messages that wait take the time of the first one after the range."""
        self._place_untimed(max(self._after_range_ms, self._newest_ms))

    def _add(self, records: list[Record]) -> None:
        timeline = self._timeline
        for record in records:
            if record.offset != self._next:
                self._move_to(record.offset)
            if not record.offset == self._next < self._end:
                continue
            self._next += 1
            if (at_ms := record.timestamp) < 0:
                self._missing = record.offset
                timeline.out_of_period += 1
                continue
            timeline.held_bytes += (nbytes := _size_of(record))
            if at_ms > timeline.woke_ms:
                self._untimed.append(record)
                timeline.from_the_future += at_ms > timeline.woke_ms + CLOCK_TOLERANCE_MS
                continue
            if at_ms > self._newest_ms:
                if self._newest_ms < 0:
                    self._following_ms[self._partition] = at_ms
                self._newest_ms = at_ms
            if self._untimed or self._missing is not None:
                self._place_waiting(self._newest_ms)  # this message's own time may be far too old
            timeline.add(self._partition, record, at_ms, nbytes)

    def _skip(self, offsets: range) -> None:
        self._move_to(offsets.start)
        if skipped := range(self._next, min(offsets.stop, self._end)):
            self._untimed.append(skipped)
            self._next = skipped.stop

    def _move_to(self, offset: int) -> None:
        """Offsets that are passed over are missing, unless they belong to a transaction."""
        offset = min(offset, self._end)
        while self._next < offset and self._next in self._left_out:
            self._next = self._left_out[self._next]
        if self._next < offset:
            self._timeline.out_of_period += offset - self._next
            self._missing, self._next = offset - 1, offset

    def _place_waiting(self, at_ms: int) -> None:
        self._place_untimed(at_ms)
        if self._missing is not None:
            self._timeline.add_missing(self._partition, self._missing, at_ms)
            self._missing = None

    def _place_untimed(self, at_ms: int) -> None:
        for each in self._untimed:
            if isinstance(each, range):
                self._timeline.add_skipped(self._partition, each, at_ms)
            else:
                self._timeline.add(self._partition, each, at_ms, _size_of(each))
        self._untimed = []


def _second_of(at_ms: int) -> int:
    return -(-at_ms // 1000)


def _size_of(record: Record) -> int:
    nbytes = RECORD_BYTES + len(record.value or b"") + len(record.key or b"")
    for name, value in record.headers:
        nbytes += HEADER_BYTES + len(name) + len(value or b"")
    return nbytes
