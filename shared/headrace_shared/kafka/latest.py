"""Finds a topic's last messages by reading each partition backwards from its end.

Offsets do not say where messages are: compaction and transactions leave gaps of any length.
"""

import asyncio
import math
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass

from headrace_shared.core.settings import MB
from headrace_shared.kafka.batches import PartitionFetch
from headrace_shared.kafka.topic_log import (
    READ_BYTES,
    READ_SECONDS,
    SHOWN_BYTES,
    Message,
    Readable,
    TopicLog,
    end_of,
)

GROWTH = 4


@dataclass
class _Scan:
    log_start: int
    read_from: int
    """Everything from this offset to the partition's end has been read."""
    step: int
    found: int = 0
    earliest_ms: float = math.inf

    @property
    def next_start(self) -> int:
        return max(self.read_from - self.step, self.log_start)


class LatestMessages:
    """Partitions are merged by timestamp, but each keeps the order of its offsets."""

    def __init__(self, log: TopicLog, count: int) -> None:
        self.losses: list[str] = []
        self._log = log
        self._count = count
        filled = {each: offsets for each, offsets in log.offsets.items() if offsets}
        step = min(2 * count // max(len(filled), 1), count) + 1
        self._scans = {each: _Scan(held.start, held.stop, step) for each, held in filled.items()}
        self._newest_first: list[tuple[float, Message]] = []
        self._too_old_ms = -math.inf
        self._offsets_read = self._offsets_left_out = 0

    @property
    def messages(self) -> list[Message]:
        return [message for _, message in reversed(self._newest_first)]

    @property
    def committed_fraction(self) -> float:
        """Of the offsets read, those that are not a transaction's marker or an aborted message."""
        return 1 - self._offsets_left_out / max(self._offsets_read, 1)

    async def read(self) -> None:
        with suppress(TimeoutError):
            while (starts := self._next_starts()) and not self._log.is_spent:
                await asyncio.to_thread(self._take_all, await self._log.fetch(starts))
        if self._next_starts():
            self.losses.append(
                f"The search stopped at its limit of {READ_SECONDS} seconds or {READ_BYTES // MB} "
                "MB, so some of the last messages may be missing. Ask for fewer."
            )
        if self._too_old_ms > -math.inf and len(self._newest_first) < self._count:
            self.losses.append(
                f"Older messages are left out, because a reply holds {SHOWN_BYTES // MB} MB."
            )

    def _next_starts(self) -> dict[int, int]:
        """Once a message is too old to be shown, so are all before it in its partition."""
        shown = Counter(message.partition for _, message in self._newest_first)
        cutoff_ms = self._newest_first[-1][0] if shown.total() == self._count else -math.inf
        unfinished = [
            (partition, scan)
            for partition, scan in self._scans.items()
            if scan.read_from > scan.log_start
            and scan.found == shown[partition]
            and scan.earliest_ms > cutoff_ms
            and partition not in self._log.failures
        ]
        unfinished.sort(key=lambda each: each[1].found)  # the broker fills its reply in this order
        return {partition: scan.next_start for partition, scan in unfinished}

    def _take_all(self, replies: dict[int, Readable]) -> None:
        for partition, fetched in replies.items():
            scan = self._scans[partition]
            if (unreached := scan.read_from - end_of(fetched)) > 0:
                scan.step = max(unreached // 2, 1)
                continue
            self._keep(scan, self._last_of(fetched, scan))
            start, end = scan.next_start, scan.read_from
            scan.read_from = start
            if isinstance(fetched, PartitionFetch):
                self._offsets_read += end - start
                self._offsets_left_out += sum(
                    len(range(first, min(stop, end))) for first, stop in fetched.left_out
                )
            scan.step *= GROWTH

    def _last_of(self, fetched: Readable, scan: _Scan) -> deque[Message]:
        """As many as could be shown, and one more."""
        messages, nbytes = deque[Message](), 0
        for each in self._log.unpack(fetched, scan.read_from):
            if not isinstance(each, Message):
                self.losses.append(each.detail)
                continue
            messages.append(each)
            nbytes += each.nbytes
            while len(messages) > self._count or (
                len(messages) > 2 and nbytes - messages[0].nbytes > SHOWN_BYTES
            ):
                nbytes -= messages.popleft().nbytes
                scan.found += 1
        return messages

    def _keep(self, scan: _Scan, older: deque[Message]) -> None:
        scan.found += len(older)
        for message in reversed(older):
            # A message counts as no newer than any that follows it in its partition.
            scan.earliest_ms = min(scan.earliest_ms, message.timestamp_ms)
            if scan.earliest_ms > self._too_old_ms:
                self._newest_first.append((scan.earliest_ms, message))
        self._newest_first.sort(key=lambda each: -each[0])  # stable, so offsets stay in order
        del self._newest_first[self._count :]
        nbytes = 0
        for position, (at_ms, message) in enumerate(self._newest_first):
            if (nbytes := nbytes + message.nbytes) > SHOWN_BYTES and position:
                del self._newest_first[position:]
                self._too_old_ms = at_ms  # or a smaller, older one could take its place
                break
