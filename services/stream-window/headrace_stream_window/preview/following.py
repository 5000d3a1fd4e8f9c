"""Reads the messages that a topic has gained since a cursor, and reports any that it has lost."""

import asyncio
import heapq
from contextlib import suppress

from headrace_shared.kafka.topic_log import SHOWN_BYTES, Message, Readable, TopicLog, end_of
from headrace_stream_window.preview.models import TopicCursor


def cursor_at_end(log: TopicLog) -> TopicCursor:
    ends = {partition: offsets.stop for partition, offsets in log.offsets.items()}
    return TopicCursor(
        topic_id=log.topic_id, offsets=list(map(ends.get, range(log.partition_count)))
    )


class NewMessages:
    """Each offset that the cursor moves past is in `messages` or `losses`, or holds no message."""

    def __init__(self, log: TopicLog, after: TopicCursor, count: int) -> None:
        self.losses: list[str] = []
        self._log = log
        self._room, self._room_bytes = count, SHOWN_BYTES
        self._by_partition: dict[int, list[Message]] = {}
        earlier = dict(enumerate(after.offsets))
        if after.topic_id != log.topic_id:
            self.losses.append(
                "The topic was deleted and created again, so the old one's last messages may be "
                "missing. Reading continues from the new one's first message."
            )
            earlier = {}
        self._next = {
            partition: self._resumed(partition, earlier.get(partition, 0))
            for partition in range(log.partition_count)
        }

    @property
    def messages(self) -> list[Message]:
        return list(heapq.merge(*self._by_partition.values(), key=lambda each: each.timestamp_ms))

    @property
    def cursor(self) -> TopicCursor:
        return TopicCursor(topic_id=self._log.topic_id, offsets=list(self._next.values()))

    @property
    def has_more(self) -> bool:
        return bool(self._behind())

    async def read(self) -> None:
        with suppress(TimeoutError):
            while (starts := self._behind()) and self._has_room and not self._log.is_spent:
                await asyncio.to_thread(self._take_all, await self._log.fetch(starts))

    @property
    def _has_room(self) -> bool:
        return self._room > 0 and self._room_bytes > 0

    def _resumed(self, partition: int, offset: int | None) -> int | None:
        if (held := self._log.offsets.get(partition)) is None:
            return offset
        if offset is None:
            self.losses.append(
                f"Partition {partition} answers now. Its messages until now are not shown."
            )
            return held.stop
        if offset < held.start:
            self.losses.append(
                f"Kafka removed offsets {offset} to {held.start - 1} of partition {partition} "
                "before they were read."
            )
            return held.start
        if offset > held.stop:
            self.losses.append(
                f"Partition {partition} went back from offset {offset} to {held.stop}, so messages "
                "may be missing or repeated. Reading continues from its end."
            )
            return held.stop
        return offset

    def _behind(self) -> dict[int, int]:
        """The least behind come first, so that a busy partition does not hold up a quiet one."""
        unread = {
            partition: range(offset, self._log.offsets[partition].stop)
            for partition, offset in self._next.items()
            if offset is not None and partition not in self._log.failures
        }
        by_length = sorted(unread.items(), key=lambda each: len(each[1]))
        return {partition: offsets.start for partition, offsets in by_length if offsets}

    def _take_all(self, replies: dict[int, Readable]) -> None:
        in_order = [partition for partition in self._behind() if partition in replies]
        for done, partition in enumerate(in_order):
            share = max(self._room // (len(in_order) - done), 1)
            self._take(partition, replies[partition], share)

    def _take(self, partition: int, fetched: Readable, share: int) -> None:
        end = self._log.offsets[partition].stop
        for each in self._log.unpack(fetched, end):
            if not (share and self._has_room):
                return
            share, self._room = share - 1, self._room - 1
            if isinstance(each, Message):
                self._by_partition.setdefault(partition, []).append(each)
                self._room_bytes -= each.nbytes
                self._next[partition] = each.offset + 1
            else:
                self.losses.append(each.detail)
                self._next[partition] = min(each.offsets.stop, end)
        self._next[partition] = min(end_of(fetched), end)
