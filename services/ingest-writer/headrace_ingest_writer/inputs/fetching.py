"""Reads partitions on from given offsets, with a fetch waiting at each of their leaders."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Self

from aiokafka.errors import OffsetOutOfRangeError
from aiokafka.protocol.fetch import FetchRequest

from headrace_ingest_writer.inputs.cluster import READ_COMMITTED, Cluster
from headrace_ingest_writer.outbox.ledger import ClaimLost
from headrace_shared.kafka import Address, Brokers, raise_for, translated
from headrace_shared.record_batches import Record, Run, committed_run
from headrace_shared.settings import MB

REPLY_BYTES = 4 * MB
PARTITION_BYTES = 2 * MB
REPLY_SECONDS = 120  # for a slow link or a quota. `Cluster` notices a dead broker sooner.
BROKER_WAIT_MS = 1000
CHUNK = 512  # records unpacked at a time, so that they stay in the cache


class Fetcher:
    """Raises `KafkaFailure` when a leader moves or is away. The next one finds the new leader."""

    def __init__(self, cluster: Cluster, offsets: Mapping[int, int]) -> None:
        self.offsets = dict(offsets)
        """The next to take, which is past any aborted records and transaction markers."""
        self._cluster = cluster
        # Its own, since a fetch holds a connection.
        self._brokers = Brokers(cluster.connection, REPLY_SECONDS)
        self._led = defaultdict[Address, deque[int]](deque)
        self._fetches: dict[Address, asyncio.Task[list[Run]]] = {}
        self._untaken = deque[tuple[Run, Iterator[Record]]]()

    async def __aenter__(self) -> Self:
        for leader, partitions in (await self._cluster.partitions_by_leader()).items():
            if own := self.offsets.keys() & partitions:
                self._led[leader].extend(own)
        return self

    async def __aexit__(self, *details: object) -> None:
        for fetch in self._fetches.values():
            fetch.cancel()
        try:
            await asyncio.gather(*self._fetches.values(), return_exceptions=True)
        finally:
            self._brokers.close()

    @property
    def has_untaken(self) -> bool:
        """Whether `take` would answer without a fetch."""
        return bool(self._untaken)

    async def take(self, most: int, timeout_seconds: float) -> tuple[int, list[Record]]:
        """A partition and its next records. Without records, ask again: the time may not be up."""
        if not self._untaken:
            await self._wait_for_a_reply(timeout_seconds)
        if not self._untaken:
            return 0, []
        (run, untaken), most = self._untaken[0], min(most, CHUNK)
        with translated(self._cluster.connection):
            records = list(islice(untaken, most))
        if len(records) < most:
            self._untaken.popleft()
        self.offsets[run.partition] = (
            run.next_offset if len(records) < most else records[-1].offset + 1
        )
        return run.partition, records

    async def _wait_for_a_reply(self, timeout_seconds: float) -> None:
        """Only once all is taken, so memory holds at most one reply of each leader."""
        if not self._led:  # there are more replicas than partitions
            return await asyncio.sleep(timeout_seconds)
        for leader in self._led.keys() - self._fetches.keys():
            self._fetches[leader] = asyncio.create_task(self._fetch(leader))
        await asyncio.wait(
            self._fetches.values(), timeout=timeout_seconds, return_when=asyncio.FIRST_COMPLETED
        )
        for leader in [leader for leader, fetch in self._fetches.items() if fetch.done()]:
            for run in self._fetches.pop(leader).result():
                self._untaken.append((run, chain.from_iterable(run.batches)))
        return None

    async def _fetch(self, leader: Address) -> list[Run]:
        partitions, topic = self._led[leader], self._cluster.topic
        partitions.rotate()  # a reply is filled in the order asked
        wanted = [(each, self.offsets[each], PARTITION_BYTES) for each in partitions]
        request = FetchRequest(BROKER_WAIT_MS, 1, REPLY_BYTES, READ_COMMITTED, [(topic, wanted)])
        runs = []
        with translated(self._cluster.connection):
            for _, replies in (await self._brokers.send(leader, request)).topics:
                for reply in replies:
                    partition, error_code, *_ = reply
                    if error_code == OffsetOutOfRangeError.errno:
                        raise ClaimLost  # the next claim finds out why
                    raise_for(error_code, topic)
                    runs.append(committed_run(reply, self.offsets[partition]))
        return [run for run in runs if run.next_offset > self.offsets[run.partition]]
