"""Which streams this replica consumes: those that are pinned or looked at, and its to own."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from headrace_shared.clients.catalog import CatalogClient
from headrace_shared.clients.catalog_feed import Follower
from headrace_shared.core.background import repeat, running
from headrace_shared.core.errors import Conflict, NotFound, Unavailable
from headrace_shared.core.identity import SYSTEM, Caller
from headrace_shared.core.settings import MB
from headrace_shared.models.internal.changes import Changes
from headrace_shared.models.internal.resolved import Definition
from headrace_shared.models.streams.stream import Stream
from headrace_shared.state.leases import LeaseLost, Leases
from headrace_stream_window.settings import StreamWindowSettings
from headrace_stream_window.storage.store import Storage
from headrace_stream_window.streams.live import LiveStream, origin_of
from headrace_stream_window.streams.memory import Memory
from headrace_stream_window.streams.placement import Placement

TEND_EVERY_SECONDS = 1
EXPIRE_EVERY_SECONDS = 60
FAILED = "tending_streams_failed"


class Streams:
    def __init__(
        self,
        catalog: CatalogClient,
        leases: Leases,
        placement: Placement,
        storage: Storage,
        settings: StreamWindowSettings,
    ) -> None:
        self._catalog = catalog
        self._leases = leases
        self._placement = placement
        self._storage = storage
        self._settings = settings
        self._follower = Follower(catalog.streams, self._apply)
        self._definitions: dict[str, Definition[Stream]] = {}
        self._live: dict[str, LiveStream] = {}
        self._owning: dict[str, asyncio.Task[None]] = {}
        """Each lasts until its stream has stopped, and has given up its lease."""
        self._deleted: set[str] = set()
        self._starting = asyncio.Lock()
        self._memory = Memory(settings.stream_memory_mb * MB)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._placement.announce()
        try:
            async with running(
                self._follower.follow(),
                repeat(self._placement.announce, self._leases.renew_every_seconds, FAILED),
                repeat(self._tend, TEND_EVERY_SECONDS, FAILED),
                repeat(lambda: self._storage.expire(time.time()), EXPIRE_EVERY_SECONDS, FAILED),
            ):
                yield
        finally:
            with suppress(Unavailable):
                await self._placement.withdraw()
            for live in self.active():
                self._stop(live)
            await asyncio.gather(*self._owning.values())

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

    def active(self) -> list[LiveStream]:
        return list(self._live.values())

    def live(self, definition: Definition[Stream]) -> LiveStream | None:
        return self._live.get(definition.id)

    async def other_replica(self, definition: Definition[Stream], *, to_wake: bool) -> str | None:
        """Where to forward a request. A replica that was frozen trusts none of its leases."""
        if (live := self.live(definition)) and not await self._leases.is_held(live.lease):
            self._stop(live)
        if definition.id in self._live:
            return None
        elsewhere = await self._placement.elsewhere([definition.id], if_unowned=to_wake)
        return elsewhere.get(definition.id)

    async def look(self, definition: Definition[Stream], caller: Caller) -> LiveStream:
        is_person = caller.user != SYSTEM.user
        if not (is_person or definition.document.pinned):
            raise Conflict(
                f"Schedules and pipelines do not keep a stream awake. Pin '{definition.name}'.",
                code="stream_not_pinned",
            )
        live = self.live(definition) or await self._start(definition.id, time.time() * is_person)
        if is_person:
            live.looked_at = time.time()
        await live.started()
        return live

    def refusal_of_another(self) -> Unavailable | None:
        if len(self._live) < self._settings.stream_max_active:
            return None
        return Unavailable(
            f"{len(self._live)} streams are active, which is the limit. Wait for one to go idle, "
            "unpin one, add a replica, or raise HEADRACE_STREAM_MAX_ACTIVE.",
            code="too_many_streams",
            retry_after_seconds=30,
        )

    async def _start(self, stream_id: str, looked_at: float) -> LiveStream:
        async with self._starting:
            if stream_id in self._live:
                return self._live[stream_id]
            if stopping := self._owning.get(stream_id):
                await asyncio.shield(stopping)
            if refusal := self.refusal_of_another():
                raise refusal
            definition = self._definitions.get(stream_id)
            if definition and (lease := await self._leases.acquire(stream_id)):
                with suppress(LeaseLost):
                    await self._storage.begin(lease, origin_of(definition), time.time())
                    inferred = await self._storage.inferred(origin_of(definition))
                    live = LiveStream(
                        definition, lease, inferred, self._storage, self._memory, self._settings
                    )
                    live.looked_at, self._live[stream_id] = looked_at, live
                    self._owning[stream_id] = asyncio.create_task(self._own(live))
                    await self._follow_edit(live)  # one may have come meanwhile
                    return live
        raise Unavailable(
            "The stream is changing hands. Try again shortly.",
            code="stream_moving",
            retry_after_seconds=1,
        )

    async def _own(self, live: LiveStream) -> None:
        try:
            with suppress(LeaseLost):
                await self._leases.run_under(live.lease, self._run(live))
        finally:
            del self._owning[live.definition.id]

    async def _run(self, live: LiveStream) -> None:
        try:
            await live.dismissed.wait()
        finally:
            self._stop(live)
            await live.stop()

    def _stop(self, live: LiveStream) -> None:
        """Returns at once. The last minute is saved in the background."""
        if self._live.get(live.definition.id) is live:
            del self._live[live.definition.id]
        live.dismissed.set()

    async def _apply(self, changes: Changes[Stream]) -> None:
        if deleted := changes.deleted_ids:
            self._deleted |= deleted & {*await self._storage.stream_ids(), *self._definitions}
        gone, changed = changes.gone_from(self._definitions), {e.id: e for e in changes.changed}
        self._definitions |= changed
        self._deleted -= changed.keys()
        for stream_id in gone:
            del self._definitions[stream_id]
        for stream_id in (*gone, *changed):
            if live := self._live.get(stream_id):
                await self._follow_edit(live)

    async def _follow_edit(self, live: LiveStream) -> None:
        definition = self._definitions.get(live.definition.id)
        if definition and live.can_become(definition):
            await live.edit(definition)
        else:
            self._stop(live)

    async def _tend(self) -> None:
        idle_before = time.time() - self._settings.stream_idle_seconds
        for live in self.active():
            if not live.definition.document.pinned and live.looked_at <= idle_before:
                self._stop(live)
        for stream_id in list(self._deleted):
            await self._storage.forget(stream_id)
            self._deleted.discard(stream_id)
        if not (asleep := self._definitions.keys() - self._live.keys()):
            return
        looks = await self._storage.looks_since(idle_before)
        pinned = {each.id for each in self._definitions.values() if each.document.pinned}
        wanted = asleep & (looks.keys() | pinned)
        elsewhere = await self._placement.elsewhere(wanted, if_unowned=True)
        for stream_id in sorted(wanted - elsewhere.keys(), key=lambda each: each not in pinned):
            with suppress(Unavailable):
                await self._start(stream_id, looks.get(stream_id, 0))
