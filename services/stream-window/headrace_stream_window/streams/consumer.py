"""Consumes one stream: one loop reads and flushes each second, and another saves rollups."""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from typing import TypeVar

import structlog

from headrace_shared.core.background import stop
from headrace_shared.core.errors import Unavailable
from headrace_shared.core.notices import Notice, warnings_of
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_shared.models.internal.resolved import Definition, ResolvedConnection
from headrace_shared.models.results import Failure
from headrace_shared.models.streams.stream import Stream
from headrace_shared.state.leases import Lease, LeaseLost
from headrace_stream_window.models import StreamStatus
from headrace_stream_window.rollups.minute import Minute
from headrace_stream_window.schema.additions import Proposal
from headrace_stream_window.schema.inference import InferredSchema
from headrace_stream_window.settings import StreamWindowSettings
from headrace_stream_window.storage.store import Origin, Storage
from headrace_stream_window.streams.filler import Filler
from headrace_stream_window.streams.memory import MemoryPools, MemoryShare
from headrace_stream_window.streams.snapshot import Snapshot
from headrace_stream_window.streams.state import StreamState
from headrace_stream_window.topic.position import TopicPosition
from headrace_stream_window.topic.reader import Fetched, TopicReader

SAVE_EVERY_SECONDS = 1
CHECKPOINT_SECONDS = 20
CHEAP_CHECKPOINT_ROWS = 10_000
START_SECONDS = 5
FILL_WAIT_SECONDS = 5

_INTERNAL_ERROR = Failure(
    code="internal_error",
    detail="Headrace could not read some messages. See its log for the cause.",
)

_T = TypeVar("_T")

log = structlog.get_logger()


def connection_of(definition: Definition[Stream]) -> ResolvedConnection:
    return definition.connections[definition.document.connection]


def origin_of(definition: Definition[Stream]) -> Origin:
    """An envelope changes what every field means, so its events are kept apart too."""
    stream = definition.document
    parts = filter(None, (connection_of(definition).id, stream.topic, stream.envelope))
    return Origin(definition.id, "/".join(parts))


class StreamConsumer:
    def __init__(
        self,
        definition: Definition[Stream],
        lease: Lease,
        inferred: InferredSchema | None,
        counted: TopicPosition | None,
        storage: Storage,
        memory: MemoryPools,
        fill_turn: asyncio.Lock,
        settings: StreamWindowSettings,
    ) -> None:
        self.definition = definition
        self.origin = origin_of(definition)
        self.lease = lease
        self.last_used_at = 0.0
        self.lag_messages = 0
        self.stop_requested = asyncio.Event()
        self.share = MemoryShare(memory)
        self._storage = storage
        self._settings = settings
        self._state = StreamState(definition.document, inferred, self.share, settings)
        # A dedicated thread serialises flushes and edits, and queries cannot starve it.
        self._thread = ThreadPoolExecutor(1, "flush")
        self._has_flushed = asyncio.Event()
        self._is_between_flushes = asyncio.Event()
        self._counted = counted
        """Set before each flush, so that no rollup that is saved with it has a later message."""
        self._memory = memory
        self._fill_turn = fill_turn
        """A replica's fills share it, so together they use one thread at a time."""
        self._wants_fill = definition.document.on_wake == "fill"
        self._filler: Filler | None = None
        self._saving = asyncio.Lock()
        self._saved = (inferred, self.last_used_at)
        self._checkpoint = (0.0, 0)
        self._loops = [
            asyncio.create_task(loop) for loop in (self._consume_loop(), self._save_loop())
        ]

    @property
    def snapshot(self) -> Snapshot:
        return self._state.snapshot

    async def started(self) -> None:
        """Messages produced after this returns are read, unless the broker is slow or failing."""
        with suppress(TimeoutError):
            async with asyncio.timeout(START_SECONDS):
                await self._has_flushed.wait()

    async def filled(self, at_most_seconds: float = math.inf) -> None:
        """Waits for a fill to end, but only in its first seconds. The other loops never end."""
        if self._filler:
            seconds_left = self._filler.woke.at + FILL_WAIT_SECONDS - time.time()
            if (seconds := min(seconds_left, FILL_WAIT_SECONDS, at_most_seconds)) > 0:
                await asyncio.wait(
                    self._loops, timeout=seconds, return_when=asyncio.FIRST_COMPLETED
                )

    def status(self) -> StreamStatus:
        if not self._filler:
            return self.snapshot.status(time.time())
        fill, warnings = self._filler.status(), warnings_of(self._filler.notices(0, for_run=False))
        status = self.snapshot.status(time.time())
        return status.model_copy(update={"fill": fill, "warnings": status.warnings + warnings})

    def fill_notices(self, since: float) -> list[Notice]:
        """For a period that starts at `since`."""
        return self._filler.notices(since, for_run=True) if self._filler else []

    def connection(self) -> KafkaConnection:
        connection = connection_of(self.definition)
        if connection.unusable or not isinstance(connection.settings, KafkaConnection):
            failure = connection.unusable or _INTERNAL_ERROR
            raise KafkaFailure(failure.code, failure.detail)
        return connection.settings

    async def between_flushes(self, work: Callable[[], None]) -> None:
        await self._is_between_flushes.wait()
        async with self._fill_turn:
            await self._in_flush_thread(work)

    async def in_other_thread(self, work: Callable[[], _T]) -> _T:
        await self._is_between_flushes.wait()
        async with self._fill_turn:
            return await asyncio.to_thread(work)

    def reads_same_topic(self, definition: Definition[Stream]) -> bool:
        """Whether the current offsets and rows are still valid for the edited definition."""
        old, new = (
            (
                origin_of(each),
                each.document.format,
                getattr(connection_of(each).settings, "bootstrap_servers", None),
            )
            for each in (self.definition, definition)
        )
        return old == new

    async def edit(self, definition: Definition[Stream]) -> None:
        before, self.definition = self.definition, definition
        if definition.document != before.document:
            await self._in_flush_thread(lambda: self._state.edit(definition.document, time.time()))

    async def infer(self) -> Proposal:
        proposal = await self._in_flush_thread(self._state.infer)
        with suppress(LeaseLost):
            await self._save()
        return proposal

    async def stop(self) -> None:
        await stop(*self._loops)
        # A cancelled task's traceback refers to `self`, and that cycle would keep the window alive.
        self._loops.clear()
        self._filler = None
        with closing(self.share), suppress(LeaseLost, Unavailable):
            await self._in_flush_thread(self._state.close)
            await self._in_flush_thread(self._state.disconnect)
            await self._save()

    async def _in_flush_thread(self, work: Callable[[], _T]) -> _T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    async def _consume_loop(self) -> None:
        reader = TopicReader(
            self.definition.document.topic,
            self._settings.stream_max_lag_seconds,
            self.share.fetched.reserve,
        )
        counted_at_wake = self._counted
        try:
            while True:
                next_second = int(time.time()) + 1
                self._is_between_flushes.clear()
                with self.share.fetched.released_on_exit():
                    flushed_at = await self._flush_once(reader)
                if self._wants_fill and self.snapshot.covered_until is not None:
                    self._start_fill(reader.start(flushed_at), counted_at_wake)
                self._is_between_flushes.set()
                self._has_flushed.set()
                # A timer may fire a little early, and two flushes would then share a second.
                await asyncio.sleep(min(next_second + 0.01 - time.time(), 1.01))
        finally:
            reader.close()

    def _start_fill(self, woke: TopicPosition, counted: TopicPosition | None) -> None:
        stream, self._wants_fill = self.definition.document, False
        self._filler = Filler(self._state, self, stream, woke, counted, self._settings)
        self._loops.append(asyncio.create_task(self._filler.run(self._memory)))

    def _note_position(self, reader: TopicReader, now: float) -> None:
        if reader.has_found_topic:
            # A fill may count the rest of the first second as watched.
            is_first = self.snapshot.covered_until is None
            self._counted = reader.position(math.ceil(now) if is_first else now)

    async def _flush_once(self, reader: TopicReader) -> float:
        """Returns the time of the flush."""
        fetched, now = Fetched(), time.time()
        try:
            try:
                connection = self.connection()
            except KafkaFailure as unusable:
                fetched.fail(unusable)
            else:
                fetched = await reader.read(connection)
                await self._in_flush_thread(partial(self._state.connect, connection))
            if self.snapshot.covered_until is None:
                now = time.time()  # coverage starts when the end is found, which can take a while
            self.lag_messages = fetched.unread
            self._note_position(reader, now)
            await self._in_flush_thread(lambda: self._state.flush(fetched, now))
        except Exception:  # such as a batch that does not decompress
            log.exception("flush_failed", stream=self.definition.name)
            lost = Fetched(
                [], fetched.skipped + fetched.count, fetched.has_break, failure=_INTERNAL_ERROR
            )
            await self._in_flush_thread(lambda: self._state.flush(lost, now))
        return now

    async def _save_loop(self) -> None:
        while True:
            try:
                await self._save()
            except (LeaseLost, Unavailable):
                pass  # lease renewal handles the first, and the next pass retries after the second
            except Exception:
                log.exception("saving_rollups_failed", stream=self.definition.name)
            await asyncio.sleep(SAVE_EVERY_SECONDS)

    async def _save(self) -> None:
        async with self._saving:
            snapshot = self.snapshot
            closed = [each for each in snapshot.minutes if each.is_closed and not each.is_stored]
            partials = [await asyncio.to_thread(minute.partials) for minute in closed]
            if (current := (snapshot.inferred, self.last_used_at)) != self._saved:
                form = self.definition.document.format
                await self._storage.save_stream(self.lease, self.origin, *current, form)
                self._saved = current
            for minute, final in zip(closed, partials, strict=True):
                await self._storage.save_partials(
                    self.lease, self.origin, final, self._counted, is_final=True
                )
                minute.is_stored = True
            if snapshot.minutes and self._needs_checkpoint(snapshot.minutes[-1], snapshot):
                checkpoint = (time.monotonic(), snapshot.counts.received)
                so_far = await asyncio.to_thread(snapshot.minutes[-1].partials)
                await self._storage.save_partials(
                    self.lease, self.origin, so_far, self._counted, is_final=False
                )
                self._checkpoint = checkpoint

    def _needs_checkpoint(self, minute: Minute, snapshot: Snapshot) -> bool:
        """A checkpoint limits what a crash loses, but has to read all of the minute's rows."""
        saved_at, saved_messages = self._checkpoint
        is_cheap = sum(second.counts.kept for second in minute.seconds) <= CHEAP_CHECKPOINT_ROWS
        has_new_messages = snapshot.counts.received != saved_messages
        is_due = time.monotonic() - saved_at >= CHECKPOINT_SECONDS
        return not minute.is_closed and (is_due or (has_new_messages and is_cheap))
