"""Fills a stream's window from the topic's past, newest first, between its live flushes."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from typing import Protocol, TypeVar

import structlog

from headrace_shared.core.notices import Notice
from headrace_shared.core.settings import MB
from headrace_shared.kafka.brokers import KafkaFailure
from headrace_shared.kafka.formats.decoder import MessageDecoder
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_shared.models.streams.stream import Stream
from headrace_stream_window.fill.examples import Examples, examples_budget
from headrace_stream_window.fill.minutes import filled_minutes, usable
from headrace_stream_window.fill.progress import Progress
from headrace_stream_window.fill.timeline import PastSecond, Scan, Timeline
from headrace_stream_window.models import FillStatus
from headrace_stream_window.schema.decoding import decode_within
from headrace_stream_window.settings import StreamWindowSettings
from headrace_stream_window.streams.memory import Allocation, MemoryPools
from headrace_stream_window.streams.state import StreamState
from headrace_stream_window.topic.history import HistoryReader
from headrace_stream_window.topic.position import TopicPosition
from headrace_stream_window.window.presampling import KEY_AND_HEADER_BYTES
from headrace_stream_window.window.sizing import LONGEST_SECONDS

SLICE_OFFSETS = 20_000
MEMORY_BYTES = 32 * MB  # a quarter for a reply, and the rest for its unpacked messages
STEP_SECONDS = 0.03
RETRY_SECONDS = 1
MAX_OUT_OF_PERIOD = 1_000_000

T = TypeVar("T")

log = structlog.get_logger()


class LiveConsumer(Protocol):
    def connection(self) -> KafkaConnection:
        """The current one. Raises `KafkaFailure` if it cannot be used."""

    async def between_flushes(self, work: Callable[[], None]) -> None:
        """Runs it in the flush thread, when no live messages are being read or flushed."""

    async def in_other_thread(self, work: Callable[[], T]) -> T:
        """Waits as `between_flushes` does, but leaves the flush thread free."""


class _Stopped(Exception):
    """Its argument is the reason, as a clause."""


class Filler:
    def __init__(
        self,
        state: StreamState,
        live: LiveConsumer,
        stream: Stream,
        woke: TopicPosition,
        counted: TopicPosition | None,
        settings: StreamWindowSettings,
    ) -> None:
        """Live reading began at `woke`. The saved rollups end at `counted`, if that is known."""
        self.woke = woke
        self._state = state
        self._live = live
        self._stream = stream
        self._history = HistoryReader(stream.topic, woke, live.connection)
        self._counted = usable(counted, woke)
        self._timeline = Timeline(woke, self._counted)
        self._max_message_bytes = settings.stream_max_message_kb * 1024 + KEY_AND_HEADER_BYTES
        self._memory: Allocation
        self._decoder: MessageDecoder | None = None
        self._progress = Progress(self._timeline, math.ceil(woke.at))

    def status(self) -> FillStatus:
        snapshot = self._state.snapshot
        return self._progress.status(snapshot.fill_goal, snapshot.filled_events)

    def notices(self, since: float, *, for_run: bool) -> list[Notice]:
        return self._progress.notices(max(since, self._state.snapshot.fill_goal), for_run=for_run)

    async def run(self, memory: MemoryPools) -> None:
        self._memory = Allocation(memory.fetched)
        try:
            with closing(self._history), closing(self._memory):
                is_whole = await self._fill_window()
            await self._fill_rollups()
            if not is_whole:
                raise _Stopped("too many of the topic's timestamps are missing or out of order")
            self._progress.phase = "done"
        except _Stopped as stopped:
            self._progress.stop(stopped.args[0])
        except Exception:
            log.exception("fill_failed")
            self._progress.stop("of an error. See Headrace's log for the cause")
        finally:
            if self._decoder:
                self._decoder.close()
        self._timeline.clear()

    async def _fill_window(self) -> bool:
        """Goes back in slices of time, each about `SLICE_OFFSETS` long. False if it gave up."""
        timeline, step_seconds = self._timeline, LONGEST_SECONDS + 1
        while (room_seconds := timeline.read_after - self._goal()) > 0:
            step_seconds = min(step_seconds, room_seconds)
            second = timeline.read_after - step_seconds
            starts = await self._retrying(partial(self._history.offsets_to_cover, second))
            count = sum(map(len, self._unread(starts).values()))
            if count <= 2 * SLICE_OFFSETS or step_seconds == 1:
                if not await self._read_back_to(starts):
                    await self._store(timeline.pop_all())
                    return timeline.read_after <= self._goal()
                await self._store(timeline.pop_after(second), is_whole=True)
            step_seconds = max(int(step_seconds * min(SLICE_OFFSETS / max(count, 1), 4)), 1)
        return True

    def _goal(self) -> int:
        """The second that the window reaches back to. It moves with the rate and the budget."""
        snapshot = self._state.snapshot
        if snapshot.fill_refusal:
            raise _Stopped(snapshot.fill_refusal)
        self._timeline.too_old = max(self._timeline.too_old, snapshot.buffer.dropped_until)
        return max(snapshot.fill_goal, self._timeline.too_old)

    def _unread(self, starts: dict[int, int]) -> dict[int, range]:
        ends = self._timeline.read_from
        return {
            each: range(start, ends[each]) for each, start in starts.items() if start < ends[each]
        }

    async def _read_back_to(self, starts: dict[int, int]) -> bool:
        """A large slice is read in rounds, so that its newest messages are still the first."""
        timeline = self._timeline
        while (unread := self._unread(starts)) and self._goal() < timeline.read_after:
            if timeline.out_of_period + timeline.from_the_future > MAX_OUT_OF_PERIOD:
                return False
            rounds = math.ceil(sum(map(len, unread.values())) / (2 * SLICE_OFFSETS))
            await self._read(
                {
                    partition: timeline.scan(partition, offsets[-math.ceil(len(offsets) / rounds)])
                    for partition, offsets in unread.items()
                }
            )
        return not unread

    async def _read(self, scans: dict[int, Scan]) -> None:
        while scans := {each: scan for each, scan in scans.items() if scan.remaining}:
            nbytes = self._memory.reserve_guaranteed(MEMORY_BYTES)
            wanted = {each: scan.remaining for each, scan in scans.items()}
            for result in await self._retrying(partial(self._history.fetch, wanted, nbytes // 4)):
                steps = scans[result.partition].take(result, self._max_message_bytes)
                while await self._live.in_other_thread(
                    partial(self._is_full_after, steps, nbytes * 3 // 4)
                ):
                    for scan in scans.values():
                        scan.release()
                    await self._store(self._timeline.pop_all())

    def _is_full_after(self, steps: Iterator[None], max_bytes: int) -> bool:
        """Takes steps until memory is full, or there are none left."""
        return any(self._timeline.held_bytes > max_bytes for _ in chain(steps, [None]))

    async def _store(self, seconds: list[PastSecond], *, is_whole: bool = False) -> None:
        decoder = await self._retrying(partial(self._decoder_for, seconds))
        if self._state.snapshot.columns is None:
            infer = partial(self._state.infer_from, Examples.newest(seconds), decoder)
            await self._live.between_flushes(infer)
        waiting = deque(seconds)
        while waiting and waiting[0].at > self._goal():
            await self._live.between_flushes(
                lambda: self._state.fill(_for_one_step(waiting), decoder)
            )
            if is_whole:
                stored_after = waiting[0].at if waiting else self._timeline.read_after
                self._progress.stored_after = min(self._progress.stored_after, stored_after)
        if waiting:  # they are left out, so no later part may claim their seconds
            self._timeline.too_old = max(self._timeline.too_old, waiting[0].at)

    async def _decoder_for(self, seconds: list[PastSecond]) -> MessageDecoder:
        """The fill has its own, because it waits for the registry outside the flush thread."""
        connection = self._live.connection()
        if not self._decoder or self._decoder.connection != connection:
            if self._decoder:
                self._decoder.close()
            self._decoder = MessageDecoder(connection, self._stream, self._stream.topic)
        if connection.schema_registry:
            examples = await self._live.in_other_thread(partial(Examples.of_each_schema, seconds))
            decode = partial(decode_within, examples_budget(), self._decoder, *examples)
            if outage := (await asyncio.to_thread(decode)).outage:
                raise outage
        return self._decoder

    async def _fill_rollups(self) -> None:
        snapshot = self._state.snapshot
        if snapshot.fill_refusal:
            raise _Stopped(snapshot.fill_refusal)
        if self._counted is None:
            return
        minutes, matches_after = filled_minutes(
            snapshot.buffer, snapshot.plans, self._timeline, self._counted, self.woke
        )
        del snapshot  # it would keep rows that the window drops meanwhile
        for minute in minutes:
            await self._live.in_other_thread(minute.partials)
        await self._live.between_flushes(partial(self._state.add_minutes, minutes, matches_after))

    async def _retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Until the time that is left to fill has passed out of the window."""
        while True:
            try:
                result = await attempt()
            except KafkaFailure as failure:
                self._progress.problem = failure.detail
                if self._goal() >= self._progress.stored_after:
                    raise _Stopped("the topic or its schemas could not be read in time") from None
                await asyncio.sleep(RETRY_SECONDS)
            else:
                self._progress.problem = None
                return result


def _for_one_step(waiting: deque[PastSecond]) -> Iterator[PastSecond]:
    until = time.monotonic() + STEP_SECONDS
    yield waiting.popleft()
    while waiting and time.monotonic() < until:
        yield waiting.popleft()
