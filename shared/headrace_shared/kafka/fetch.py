"""Fetches a topic's committed records, and says why a partition gave none.

The caller decides where to start, how much to read, and what to do about a fault.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from aiokafka.errors import CorruptRecordException, OffsetOutOfRangeError

from headrace_shared.kafka import protocol
from headrace_shared.kafka.batches import NO_EPOCH, PartitionFetch, committed_batches
from headrace_shared.kafka.brokers import Brokers, KafkaFailure, translated
from headrace_shared.kafka.protocol import (
    Address,
    FetchLimits,
    FetchOffset,
    PartitionReply,
    TopicMetadata,
)

_OTHER_TOPIC_ERRORS = (100, 103)  # UNKNOWN_TOPIC_ID and INCONSISTENT_TOPIC_ID, which aiokafka lacks
_OTHER_TOPIC = "The broker does not have the topic that was being read."


@dataclass(frozen=True)
class OutOfRange:
    """The log does not continue from the offset. Its start and end offsets may show why."""


@dataclass(frozen=True)
class Diverged:
    """The log has lost the record last read. Up to this epoch, it now ends before `end_offset`."""

    epoch: int
    end_offset: int


class CorruptLog(KafkaFailure):
    """The broker itself cannot read its log at the offset."""


class RecordsWithheld(KafkaFailure):
    """An empty reply before the log's end, as when a damaged length reaches past a file's end."""


Fault = OutOfRange | Diverged | KafkaFailure


class Fetcher:
    """Never retries or prefetches. Raises only `KafkaFailure`."""

    def __init__(self, brokers: Brokers, topic: str) -> None:
        self.brokers = brokers
        self._topic = topic

    async def metadata(self, broker: Address | None = None) -> TopicMetadata:
        """From the given broker, or else from any."""
        request = protocol.topic_metadata(self._topic)
        reply = self.brokers.send(broker, request) if broker else self.brokers.send_to_any(request)
        metadata = await reply
        self.brokers.check(metadata.error_code, self._topic)
        return metadata

    async def offsets(
        self, leader: Address, partitions: list[int], at: int
    ) -> tuple[dict[int, int], dict[int, KafkaFailure]]:
        """The offsets at `EARLIEST`, `LATEST` or a time, and the failures of the other partitions.

        A time is in milliseconds. It gives the first message stamped then or later, or else -1.
        """
        found = await self.brokers.send(leader, protocol.list_offsets(self._topic, partitions, at))
        return (
            {each: offset for each, code, offset in found if not code},
            {each: self.brokers.failure(code, self._topic) for each, code, _ in found if code},
        )

    async def fetch(
        self,
        leader: Address,
        topic_id: str | None,
        offsets: Mapping[int, FetchOffset],
        limits: FetchLimits,
    ) -> dict[int, PartitionFetch | Fault]:
        """With a `topic_id`, never returns the records of a later topic of the same name.

        The broker fills its reply in the order of `offsets`, so rotate them between calls.
        """
        request = protocol.fetch(self._topic, topic_id, offsets, limits)
        reply = await self.brokers.send(leader, request)
        if reply.error_code:
            raise self._failure(reply.error_code)
        if topic_id and not reply.is_by_id:
            metadata = await self.brokers.send(leader, protocol.topic_metadata(self._topic))
            if metadata.topic_id != topic_id:
                raise KafkaFailure("kafka_failed", _OTHER_TOPIC)
        results, has_room = {}, True
        for each in reply.partitions:
            results[each.partition] = self._result(each, offsets[each.partition], has_room=has_room)
            has_room = has_room and not each.batches
        return results

    def _result(
        self, reply: PartitionReply, start: FetchOffset, *, has_room: bool
    ) -> PartitionFetch | Fault:
        """`has_room`: the reply has no batch yet, so the broker ignores the size limits."""
        offset = start.offset
        if reply.error_code == OffsetOutOfRangeError.errno:
            return OutOfRange()
        if reply.error_code:
            return self._failure(reply.error_code)
        if reply.diverging:
            return Diverged(*reply.diverging)
        try:
            with translated(self.brokers.connection):
                fetch = committed_batches(reply.partition, offset, reply.batches, reply.aborted)
        except KafkaFailure as unreadable:
            return unreadable
        if has_room and fetch.next_offset == offset < reply.last_stable_offset:
            return RecordsWithheld(
                "kafka_failed",
                f"Its broker has messages from offset {offset} but returns none, so its log "
                "may be damaged.",
            )
        return fetch if _continues_from(start, fetch) else OutOfRange()

    def _failure(self, error_code: int) -> KafkaFailure:
        if error_code in _OTHER_TOPIC_ERRORS:
            return KafkaFailure("kafka_failed", _OTHER_TOPIC)
        failure = self.brokers.failure(error_code, self._topic)
        is_corrupt = error_code == CorruptRecordException.errno
        return CorruptLog(failure.code, failure.detail) if is_corrupt else failure


def _continues_from(start: FetchOffset, fetch: PartitionFetch) -> bool:
    """Detects a truncation from the batches' epochs, for a broker too old to check them itself."""
    if not fetch.epochs or start.epoch == NO_EPOCH:
        return True
    first_offset, epoch = fetch.epochs[0]
    return epoch == start.epoch if first_offset < start.offset else epoch >= start.epoch
