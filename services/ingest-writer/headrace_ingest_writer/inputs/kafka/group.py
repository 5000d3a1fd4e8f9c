"""This replica as a member of a pipeline's consumer group.

The group only decides who should read what. Positions and ownership are in the database, so a
rebalance need not wait for a reader, and a member with an outdated assignment does no harm.
"""

import asyncio
import contextlib
import hashlib
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors

from headrace_ingest_writer.inputs.kafka import restores
from headrace_ingest_writer.inputs.kafka.cluster import Cluster
from headrace_ingest_writer.inputs.kafka.positions import PartitionPosition, Positions
from headrace_ingest_writer.settings import IngestWriterSettings
from headrace_ingest_writer.state.store import ClaimLost
from headrace_shared.kafka import protocol
from headrace_shared.kafka.brokers import KafkaFailure, consumer_options, translated

HEARTBEATS_PER_SESSION = 10
LEAVE_SECONDS = 3
COMMIT_SECONDS = 2
ERROR_WAIT_SECONDS = 0.2
NEVER_MS = 2**31 - 1

_leaving: set[asyncio.Task[None]] = set()


@dataclass(frozen=True)
class Assignment:
    """Compared by identity, since a rebalance may assign the same partitions again."""

    partitions: list[int]


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, consumer: Any = None) -> None:
        self._consumer = consumer
        self.assignment: Assignment | None = None
        self.assigned = asyncio.Event()

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self.assignment = None
        self.assigned.clear()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        for partition in assigned:  # the consumer only holds the membership, and reads nothing
            self._consumer.seek(partition, 0)
            self._consumer.pause(partition)
        self.assignment = Assignment(sorted(each.partition for each in assigned))
        self.assigned.set()


class GroupMember:
    """A method that takes an assignment raises `ClaimLost` once the group has rebalanced."""

    def __init__(self, cluster: Cluster, group: str, settings: IngestWriterSettings) -> None:
        self._cluster = cluster
        self._group = group
        self._session_ms = int(1000 * settings.pipeline_session_seconds)
        self._is_only_replica = settings.database_url is None
        replica = hashlib.sha256(settings.advertise_url.encode()).hexdigest()[:12]
        self._client_id = f"headrace-{replica}"
        self._consumer: Any = None
        self._listener = _Listener()

    async def assignment(self, timeout_seconds: float) -> Assignment | None:
        """Joins the group if necessary. None while it is rebalancing."""
        async with self._leaving_on_failure():
            if self._consumer is None:
                await self._join()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(timeout_seconds):
                    await self._listener.assigned.wait()
            await self._raise_any_error()
        return self._listener.assignment

    def require(self, assignment: Assignment) -> None:
        if assignment is not self._listener.assignment:
            raise ClaimLost

    async def confirm(self, assignment: Assignment) -> None:
        """Like `require`, and also raises the consumer's errors."""
        async with self._leaving_on_failure():
            await self._raise_any_error()
        self.require(assignment)

    async def commit(self, commits: Positions) -> bool:
        """Whether they were committed. Kafka's own tools then show the lag."""
        if self._consumer is None:
            return False
        offsets = {
            TopicPartition(self._cluster.topic, each): (at.offset, restores.to_metadata(at))
            for each, at in commits.items()
        }
        try:
            async with asyncio.timeout(COMMIT_SECONDS):
                await self._consumer.commit(offsets)
        except (errors.KafkaError, errors.IllegalStateError, TimeoutError):
            return False
        return True

    async def commits(self, partitions: list[int]) -> dict[int, PartitionPosition]:
        """The last commits of any member. Works without joining the group."""
        request = protocol.committed_offsets(self._group, self._cluster.topic, partitions)
        error_code, committed = await self._cluster.send_to_coordinator(self._group, request)
        self._cluster.brokers.check(error_code, self._group)
        return {each: restores.from_metadata(*found) for each, found in committed.items()}

    async def members(self) -> dict[str, str]:
        """Each member's client id, by its member id. Empty if the broker does not say."""
        with contextlib.suppress(KafkaFailure):
            request = protocol.group_members(self._group)
            return await self._cluster.send_to_coordinator(self._group, request)
        return {}

    async def leave(self) -> None:
        consumer, self._consumer, self._listener = self._consumer, None, _Listener()
        if consumer is not None:
            # If the broker is down, this waits for timeouts, and it must not be cancelled.
            stopping = asyncio.create_task(_stop(consumer))
            _leaving.add(stopping)
            stopping.add_done_callback(_leaving.discard)
            await asyncio.wait([stopping], timeout=LEAVE_SECONDS)

    async def _join(self) -> None:
        # Evicts the member that a crash left behind, or the group would wait out its session.
        with contextlib.suppress(KafkaFailure):
            for member_id, client_id in (await self.members()).items():
                if self._is_only_replica or client_id == self._client_id:
                    request = protocol.leave_group(self._group, member_id)
                    await self._cluster.send_to_coordinator(self._group, request)
        options = consumer_options(self._cluster.connection) | {"client_id": self._client_id}
        self._consumer = AIOKafkaConsumer(
            **options,
            group_id=self._group,
            session_timeout_ms=self._session_ms,
            heartbeat_interval_ms=self._session_ms // HEARTBEATS_PER_SESSION,
            max_poll_interval_ms=NEVER_MS,  # an outage of the sink is no reason to leave
        )
        self._listener = _Listener(self._consumer)
        await self._consumer.start()
        self._consumer.subscribe([self._cluster.topic], listener=self._listener)

    async def _raise_any_error(self) -> None:
        """aiokafka raises its errors only in a fetch, which blocks during a rebalance."""
        with contextlib.suppress(TimeoutError, errors.NoOffsetForPartitionError):
            async with asyncio.timeout(ERROR_WAIT_SECONDS):
                await self._consumer.getmany()

    @contextlib.asynccontextmanager
    async def _leaving_on_failure(self) -> AsyncIterator[None]:
        try:
            with translated(self._cluster.connection):
                yield
        except KafkaFailure:
            await self.leave()
            raise


async def _stop(consumer: Any) -> None:
    with contextlib.suppress(errors.KafkaError):
        await consumer.stop()
