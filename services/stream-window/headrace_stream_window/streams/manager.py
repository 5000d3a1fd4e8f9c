"""Starts and stops this replica's consumers, for the streams that are pinned or in use."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.clients.catalog_feed import Follower
from headrace_shared.core.background import repeat, running
from headrace_shared.core.errors import Conflict, NotFound, Unavailable
from headrace_shared.core.identity import SYSTEM, Caller
from headrace_shared.core.settings import MB
from headrace_shared.models.internal.changes import Changes
from headrace_shared.models.internal.resolved import Definition
from headrace_shared.models.results import Failure
from headrace_shared.models.streams.columns import StreamColumn
from headrace_shared.models.streams.stream import Stream
from headrace_shared.state.leases import LeaseLost
from headrace_shared.state.replicas import Replicas
from headrace_stream_window.models import StreamStatus
from headrace_stream_window.settings import StreamWindowSettings
from headrace_stream_window.storage.store import Storage
from headrace_stream_window.streams.consumer import StreamConsumer, origin_of
from headrace_stream_window.streams.memory import MemoryPools
from headrace_stream_window.streams.placement import placed_elsewhere
from headrace_stream_window.window.period import Period
from headrace_stream_window.window.seconds import Span
from headrace_stream_window.window.sizing import LONGEST_SECONDS

RECONCILE_EVERY_SECONDS = 1
EXPIRE_EVERY_SECONDS = 60
FAILURE_EVENT = "stream_maintenance_failed"


class StreamManager:
    def __init__(
        self,
        catalog: CatalogClient,
        replicas: Replicas,
        storage: Storage,
        settings: StreamWindowSettings,
    ) -> None:
        self._catalog = catalog
        self._replicas = replicas
        self._leases = replicas.leases
        self._storage = storage
        self._settings = settings
        self._follower = Follower(catalog.streams, self._apply_changes)
        self._definitions: dict[str, Definition[Stream]] = {}
        self._consumers: dict[str, StreamConsumer] = {}
        self._owner_tasks: dict[str, asyncio.Task[None]] = {}
        """Each task ends once its stream has stopped and released its lease."""
        self._deleted: set[str] = set()
        self._starting = asyncio.Lock()
        self._memory = MemoryPools(settings.stream_memory_mb * MB)
        self._fill_turn = asyncio.Lock()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            async with (
                self._replicas.joined(),
                running(
                    self._follower.follow(),
                    repeat(self._reconcile, RECONCILE_EVERY_SECONDS, FAILURE_EVENT),
                    repeat(
                        lambda: self._storage.expire(time.time()),
                        EXPIRE_EVERY_SECONDS,
                        FAILURE_EVENT,
                    ),
                ),
            ):
                yield
        finally:
            for consumer in self.consumers():
                self._stop(consumer)
            await asyncio.gather(*self._owner_tasks.values())

    async def visible_to(self, caller: Caller) -> dict[str, Definition[Stream]]:
        await self._follower.catch_up(caller)
        grants = await self._catalog.grants(caller)
        every = self._definitions.values()
        return {each.name: each for each in every if each.document.connection in grants}

    async def find(self, name: str, caller: Caller) -> Definition[Stream]:
        if definition := (await self.visible_to(caller)).get(name):
            return definition
        raise NotFound.named("stream", name)

    async def may_query(self, definition: Definition[Stream], caller: Caller) -> bool:
        grant = (await self._catalog.grants(caller)).get(definition.document.connection)
        return grant is not None and grant.access == "query"

    def pinned_names(self) -> list[str]:
        return [each.name for each in self._definitions.values() if each.document.pinned]

    def consumers(self) -> list[StreamConsumer]:
        return list(self._consumers.values())

    def consumer_of(self, definition: Definition[Stream]) -> StreamConsumer | None:
        return self._consumers.get(definition.id)

    def status_of(self, definition: Definition[Stream]) -> StreamStatus:
        if consumer := self.consumer_of(definition):
            return consumer.status()
        window = Period(Span([]), LONGEST_SECONDS).describe("not being watched")
        if not definition.document.pinned:
            return StreamStatus(state="idle", window=window)
        if refusal := self._capacity_error():
            error = Failure(code=refusal.code, detail=refusal.detail)
            return StreamStatus(state="error", error=error, window=window)
        return StreamStatus(state="starting", window=window)

    async def columns_of(self, definition: Definition[Stream]) -> list[StreamColumn]:
        """Does not wake the stream."""
        if definition.document.columns is not None:
            return definition.document.columns
        if consumer := self.consumer_of(definition):
            return consumer.snapshot.columns or []
        inferred = await self._storage.inferred(origin_of(definition), definition.document.format)
        return inferred.columns if inferred else []

    async def other_replica(self, definition: Definition[Stream], *, to_wake: bool) -> str | None:
        """The URL to forward a request to, or None to answer it here."""
        consumer = self.consumer_of(definition)
        # If this process was paused, the lease may have expired without its noticing.
        if consumer and not await self._leases.is_held(consumer.lease):
            self._stop(consumer)
        if definition.id in self._consumers:
            return None
        elsewhere = await placed_elsewhere(self._replicas, [definition.id], if_unowned=to_wake)
        return elsewhere.get(definition.id)

    async def other_owners(self, stream_ids: Collection[str]) -> dict[str, str]:
        """The URL for each of the streams that another replica owns."""
        return await placed_elsewhere(self._replicas, stream_ids, if_unowned=False)

    async def wake(self, definition: Definition[Stream], caller: Caller) -> StreamConsumer:
        """Starts the stream if necessary. A user's request also resets its idle timer."""
        is_user = caller.user != SYSTEM.user
        if not (is_user or definition.document.pinned):
            raise Conflict(
                f"Schedules and pipelines do not keep a stream awake. Pin '{definition.name}'.",
                code="stream_not_pinned",
            )
        used_at = time.time() if is_user else 0
        consumer = self.consumer_of(definition) or await self._start(definition.id, used_at)
        if is_user:
            consumer.last_used_at = time.time()
        await consumer.started()
        return consumer

    @contextmanager
    def refilling(self, consumer: StreamConsumer) -> Iterator[None]:
        """Other columns empty the window, so a stream that fills is stopped, to wake anew."""
        before = consumer.snapshot.columns
        yield
        if consumer.snapshot.fills and before not in (None, consumer.snapshot.columns):
            self._stop(consumer)

    def _capacity_error(self) -> Unavailable | None:
        if len(self._consumers) < self._settings.stream_max_active:
            return None
        return Unavailable(
            f"{len(self._consumers)} streams are awake, which is the limit. Wait for one "
            "to go idle, unpin one, add a replica, or raise HEADRACE_STREAM_MAX_ACTIVE.",
            code="too_many_streams",
            retry_after_seconds=30,
        )

    async def _start(self, stream_id: str, last_used_at: float) -> StreamConsumer:
        async with self._starting:
            if stream_id in self._consumers:
                return self._consumers[stream_id]
            if stopping := self._owner_tasks.get(stream_id):
                await asyncio.shield(stopping)
            if refusal := self._capacity_error():
                raise refusal
            definition = self._definitions.get(stream_id)
            if definition and (lease := await self._leases.acquire(stream_id)):
                with suppress(LeaseLost):
                    await self._storage.set_origin(lease, origin_of(definition), time.time())
                    inferred = await self._storage.inferred(
                        origin_of(definition), definition.document.format
                    )
                    counted = await self._storage.counted_until(origin_of(definition))
                    consumer = StreamConsumer(
                        definition,
                        lease,
                        inferred,
                        counted,
                        self._storage,
                        self._memory,
                        self._fill_turn,
                        self._settings,
                    )
                    consumer.last_used_at, self._consumers[stream_id] = last_used_at, consumer
                    self._owner_tasks[stream_id] = asyncio.create_task(self._own(consumer))
                    await self._apply_edit(consumer)  # it may have been edited while starting
                    return consumer
        raise Unavailable(
            "The stream is moving to another replica. Try again shortly.",
            code="stream_moving",
            retry_after_seconds=1,
        )

    async def _own(self, consumer: StreamConsumer) -> None:
        try:
            with suppress(LeaseLost):
                await self._leases.run_under(consumer.lease, self._run(consumer))
        finally:
            del self._owner_tasks[consumer.definition.id]

    async def _run(self, consumer: StreamConsumer) -> None:
        try:
            await consumer.stop_requested.wait()
        finally:
            self._stop(consumer)
            await consumer.stop()

    def _stop(self, consumer: StreamConsumer) -> None:
        """Returns at once. The last minute is saved in the background."""
        if self._consumers.get(consumer.definition.id) is consumer:
            del self._consumers[consumer.definition.id]
        consumer.stop_requested.set()

    async def _apply_changes(self, changes: Changes[Stream]) -> None:
        if deleted := changes.deleted_ids:
            self._deleted |= deleted & {*await self._storage.stream_ids(), *self._definitions}
        gone, changed = changes.gone_from(self._definitions), {e.id: e for e in changes.changed}
        self._definitions |= changed
        self._deleted -= changed.keys()
        for stream_id in gone:
            del self._definitions[stream_id]
        for stream_id in (*gone, *changed):
            if consumer := self._consumers.get(stream_id):
                await self._apply_edit(consumer)

    async def _apply_edit(self, consumer: StreamConsumer) -> None:
        definition = self._definitions.get(consumer.definition.id)
        if definition and consumer.reads_same_topic(definition):
            with self.refilling(consumer):
                await consumer.edit(definition)
        else:
            self._stop(consumer)

    async def _reconcile(self) -> None:
        idle_before = time.time() - self._settings.stream_idle_seconds
        for consumer in self.consumers():
            if not consumer.definition.document.pinned and consumer.last_used_at <= idle_before:
                self._stop(consumer)
        for stream_id in list(self._deleted):
            await self._storage.delete_stream(stream_id)
            self._deleted.discard(stream_id)
        if not (idle := self._definitions.keys() - self._consumers.keys()):
            return
        last_used = await self._storage.last_used_since(idle_before)
        pinned = {each.id for each in self._definitions.values() if each.document.pinned}
        wanted = idle & (last_used.keys() | pinned)
        elsewhere = await placed_elsewhere(self._replicas, wanted, if_unowned=True)
        for stream_id in sorted(wanted - elsewhere.keys(), key=lambda each: each not in pinned):
            with suppress(Unavailable):
                await self._start(stream_id, last_used.get(stream_id, 0))
