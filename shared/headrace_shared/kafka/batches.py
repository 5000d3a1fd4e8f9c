"""The record batches in a fetch's reply, left packed until their records are needed.

Every Kafka message that Headrace reads is unpacked here. aiokafka's consumer would decompress a
batch whole, however large that makes it.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from typing import Any, Protocol

from aiokafka.errors import CorruptRecordException

from headrace_shared.core.settings import MB
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.kafka.decompression import PIECE_BYTES, BlockTooLarge, decompressed
from headrace_shared.kafka.protocol import RecordBatch, decode_varint, is_abort_marker

NO_EPOCH = -1
SNAPPY_BLOCK_BYTES = 64 * MB  # allowed whatever the limit on one message is

# A batch's first offset, the length of the rest, its leader's epoch, and its format.
_PREFIX = struct.Struct(">qiib")
_LENGTH_END, _CODEC_AT, _COUNT_AT, _HEADER_BYTES = 12, 22, 57, 61
_CODEC_MASK = 0b111
_RECORD_PREFIX_BYTES = 21  # at most, up to the end of its offset


Headers = Sequence[tuple[str, bytes | None]]


class Record(Protocol):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


class UnreadableBatch(KafkaFailure):
    def __init__(self, partition: int, offset: int, next_offset: int, why: str) -> None:
        self.offsets = range(offset, max(next_offset, offset + 1))
        super().__init__(
            "unreadable_batch",
            f"The messages of partition {partition} from offset {offset} to before "
            f"{self.offsets.stop} cannot be read: {why}.",
        )


class TooLarge(KafkaFailure):
    def __init__(self, partition: int, offsets: range, max_bytes: int) -> None:
        self.offsets = offsets
        what = "The message" if len(offsets) == 1 else f"A block of {len(offsets)} messages"
        super().__init__(
            "message_too_large",
            f"{what} in partition {partition} at offset {offsets.start} decompresses to more "
            f"than {max_bytes / MB:g} MB.",
        )


Chunk = list[Record] | UnreadableBatch | TooLarge


@dataclass(frozen=True)
class PartitionFetch:
    """Consecutive messages of one partition, still packed as the broker sent them."""

    partition: int
    batches: Sequence[Any]
    """Each is a `_Compressed`, or can be iterated once for its records."""
    count: int
    next_offset: int = 0
    oldest_timestamp_ms: int = 0
    first_offset: int = 0
    epochs: Sequence[tuple[int, int]] = ()
    """For each leader that wrote some of the batches, the first one's offset and its epoch."""
    nbytes: int = 0
    left_out: Sequence[tuple[int, int]] = ()
    """The start and end offsets of each transaction marker and aborted batch."""

    def epoch_before(self, offset: int) -> int:
        return next((epoch for first, epoch in reversed(self.epochs) if first < offset), NO_EPOCH)

    def chunks(self, max_records: int, max_message_bytes: int) -> Iterator[Chunk]:
        """The records in order, with a failure instead of those that cannot be read.

        A step decompresses a few megabytes at most, so a chunk may be short or empty.
        """
        chunk, nbytes = list[Record](), 0
        for batch in self.batches:
            try:
                for part, part_bytes in self._parts(batch, max_message_bytes):
                    if isinstance(part, TooLarge):
                        yield from (chunk, part)
                        chunk = []
                        continue
                    records = chain(part)  # a batch refuses a second `iter`
                    while True:
                        chunk += islice(records, max_records - len(chunk))
                        if len(chunk) < max_records:
                            break
                        yield chunk
                        chunk = []
                    if (nbytes := nbytes + part_bytes) >= PIECE_BYTES:
                        yield chunk
                        chunk, nbytes = [], 0
            except (ValueError, CorruptRecordException):
                offset = max(batch.base_offset, self.first_offset)
                why = "their producer packed them wrongly"
                yield from (chunk, UnreadableBatch(self.partition, offset, batch.next_offset, why))
                chunk = []
        yield chunk

    def _parts(
        self, batch: Any, max_message_bytes: int
    ) -> Iterable[tuple[Iterable[Record] | TooLarge, int]]:
        is_compressed = isinstance(batch, _Compressed)
        parts = batch.parts(self.partition, max_message_bytes) if is_compressed else [(batch, 0)]
        if batch is not self.batches[0]:
            return parts
        return ((_starting_at(self.first_offset, part), nbytes) for part, nbytes in parts)


@dataclass(slots=True)
class _Compressed:
    base_offset: int
    next_offset: int
    packed: memoryview

    def parts(
        self, partition: int, max_message_bytes: int
    ) -> Iterator[tuple[Iterable[Record] | TooLarge, int]]:
        """Its records as uncompressed batches, each with the number of bytes decompressed."""
        codec, data = self.packed[_CODEC_AT] & _CODEC_MASK, self.packed[_HEADER_BYTES:]
        max_block_bytes = max(max_message_bytes, SNAPPY_BLOCK_BYTES)
        pieces = decompressed(codec, data, max_block_bytes)
        try:
            if len(first := next(pieces)) < PIECE_BYTES:
                yield self._uncompressed(first, self.packed[_COUNT_AT:_HEADER_BYTES]), len(first)
            else:
                yield from self._split(chain([first], pieces), partition, max_message_bytes)
        except BlockTooLarge:
            yield TooLarge(partition, range(self.base_offset, self.next_offset), max_block_bytes), 0

    def _split(
        self, pieces: Iterable[bytes], partition: int, max_bytes: int
    ) -> Iterator[tuple[Iterable[Record] | TooLarge, int]]:
        """Splits between records. A record that is too large is dropped, never held whole."""
        pending, to_drop = bytearray(), 0
        for piece in pieces:
            pending += piece[to_drop:]
            to_drop = max(to_drop - len(piece), 0)
            while True:
                count, end, next_bytes = _whole_records(pending, max_bytes)
                batch = self._uncompressed(memoryview(pending)[:end], count.to_bytes(4))
                del pending[:end]
                yield batch, len(piece)
                if next_bytes <= max_bytes or len(pending) < _RECORD_PREFIX_BYTES:
                    break
                offset = self.base_offset + _offset_delta(pending)
                yield TooLarge(partition, range(offset, offset + 1), max_bytes), 0
                to_drop = max(next_bytes - len(pending), 0)
                del pending[:next_bytes]
        if pending or to_drop:
            raise ValueError("the last record is cut short")

    def _uncompressed(
        self, records: bytes | memoryview, count: bytes | memoryview
    ) -> Iterable[Record]:
        batch = bytearray().join([self.packed[:_COUNT_AT], count, records])
        batch[_CODEC_AT] &= ~_CODEC_MASK
        return RecordBatch(batch)  # type: ignore[no-any-return]


def committed_batches(
    partition: int, offset: int, packed: bytes, aborted: Iterable[tuple[int, int]] = ()
) -> PartitionFetch:
    """Leaves out transaction markers and the `aborted` transactions (producer id, first offset).

    The result ends before an unreadable batch. Raises `UnreadableBatch` if that is the first.
    """
    upcoming = sorted(aborted, key=lambda transaction: -transaction[1])
    aborting, left_out = set[int](), list[tuple[int, int]]()
    batches, epochs, count, oldest_ms, first_offset = [], list[tuple[int, int]](), 0, 0, offset
    try:
        for batch, epoch, batch_bytes in _valid_batches(partition, offset, packed):
            base_offset = batch.base_offset
            start, offset = max(offset, base_offset), batch.next_offset
            if not epochs or epochs[-1][1] != epoch:
                epochs.append((base_offset, epoch))
            while upcoming and upcoming[-1][1] <= base_offset:
                aborting.add(upcoming.pop()[0])
            if batch.is_control_batch:
                if any(is_abort_marker(marker.key) for marker in batch):
                    aborting.discard(batch.producer_id)
                left_out.append((start, offset))
            elif batch.is_transactional and batch.producer_id in aborting:
                left_out.append((start, offset))
            else:
                oldest_ms = oldest_ms or batch.max_timestamp
                if batch.compression_type:
                    batches.append(_Compressed(base_offset, offset, batch_bytes))
                else:
                    batches.append(batch)
                count += offset - start
    except UnreadableBatch:
        if offset == first_offset:
            raise
    return PartitionFetch(
        partition, batches, count, offset, oldest_ms, first_offset, epochs, len(packed), left_out
    )


def _valid_batches(
    partition: int, offset: int, packed: bytes
) -> Iterator[tuple[Any, int, memoryview]]:
    """Each batch with its leader epoch and its bytes. A reply may end in part of a batch."""
    view, start = memoryview(packed), 0
    while start + _PREFIX.size <= len(view):
        base_offset, length, epoch, magic = _PREFIX.unpack_from(view, start)
        if (end := start + _LENGTH_END + length) > len(view):
            return
        if magic in (0, 1):
            why = "they are in the format that Kafka used before 0.11"
            raise UnreadableBatch(partition, offset, base_offset + 1, why)
        if end < start + _HEADER_BYTES:
            raise UnreadableBatch(partition, offset, base_offset + 1, "their length is damaged")
        batch = RecordBatch(batch_bytes := view[start:end])
        if not batch.validate_crc():
            why = "their checksum shows that they are damaged"
            raise UnreadableBatch(partition, offset, batch.next_offset, why)
        yield batch, epoch, batch_bytes
        start = end


def _whole_records(records: bytearray, max_bytes: int) -> tuple[int, int, int]:
    """The count and end of the leading records that are whole and fit, and the next one's size."""
    count = end = 0
    while True:
        try:
            length, start = decode_varint(records, end)
        except IndexError:
            return count, end, 0
        if length < 0:
            raise ValueError("a record has a negative length")
        if (nbytes := start + length - end) > max_bytes or end + nbytes > len(records):
            return count, end, nbytes
        count, end = count + 1, end + nbytes


def _offset_delta(record: bytearray) -> int:
    _, attributes_at = decode_varint(record, 0)
    _, offset_at = decode_varint(record, attributes_at + 1)  # past the timestamp
    return int(decode_varint(record, offset_at)[0])


def _starting_at(offset: int, part: Iterable[Record] | TooLarge) -> Iterable[Record] | TooLarge:
    if isinstance(part, TooLarge):
        return part if part.offsets.stop > offset else ()
    records = chain(part)
    return chain(islice(dropwhile(lambda record: record.offset < offset, records), 1), records)
