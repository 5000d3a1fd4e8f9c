"""One look at a topic, from connecting to the reply. It joins no consumer group."""

import asyncio
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, closing

from headrace_shared.core.errors import Incomplete, Invalid, NotFound, Unavailable
from headrace_shared.core.fair_semaphore import FairSemaphore
from headrace_shared.kafka.brokers import Brokers, KafkaFailure
from headrace_shared.kafka.fetch import Fetcher
from headrace_shared.kafka.latest import LatestMessages
from headrace_shared.kafka.topic_log import Message, TopicLog
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_stream_window.preview.contents import Contents, contents_of
from headrace_stream_window.preview.decoders import DecoderPool
from headrace_stream_window.preview.following import NewMessages, cursor_at_end
from headrace_stream_window.preview.models import PreviewRequest, TopicMessages
from headrace_stream_window.preview.rate import expected_window, recent_rate
from headrace_stream_window.settings import StreamWindowSettings

AT_ONCE = 3
WAIT_SECONDS = 30


class TopicPreviewer:
    def __init__(self, settings: StreamWindowSettings) -> None:
        self._settings = settings
        self._slots = FairSemaphore(AT_ONCE)
        self._decoders = DecoderPool()
        # A slow registry must not hold the threads that streams need.
        self._threads = ThreadPoolExecutor(AT_ONCE + 1, "preview")

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._decoders.close()

    async def preview(
        self, connection: KafkaConnection, topic: str, request: PreviewRequest
    ) -> TopicMessages:
        try:
            async with self._slot():
                with closing(Brokers(connection)) as brokers:
                    max_message_bytes = self._settings.stream_max_message_kb * 1024
                    log = TopicLog(Fetcher(brokers, topic), max_message_bytes)
                    await log.open()
                    return await self._read(log, connection, topic, request)
        except KafkaFailure as failure:
            kind = NotFound if failure.code == "topic_not_found" else Incomplete
            raise kind(failure.detail, code=failure.code) from None

    async def _read(
        self, log: TopicLog, connection: KafkaConnection, topic: str, request: PreviewRequest
    ) -> TopicMessages:
        found: NewMessages | LatestMessages
        if request.after:
            found = NewMessages(log, request.after, request.last)
            await found.read()
            rate, cursor, has_more = None, found.cursor, found.has_more
        else:
            found, now = LatestMessages(log, request.last), time.time()
            await found.read()
            rate, cursor, has_more = await recent_rate(log, found, now), cursor_at_end(log), False
        contents = await asyncio.get_running_loop().run_in_executor(
            self._threads, self._decoded, found.messages, connection, topic, request
        )
        losses = log.warnings(found.losses)
        window = None if rate is None else expected_window(rate, contents.row_bytes, self._settings)
        return TopicMessages(
            items=contents.items,
            columns=contents.columns,
            events_per_second=None if rate is None else round(rate, 3),
            window=window,
            cursor=cursor,
            has_more=has_more,
            complete=not losses,
            warnings=[*losses, contents.outage.detail] if contents.outage else losses,
        )

    def _decoded(
        self,
        messages: list[Message],
        connection: KafkaConnection,
        topic: str,
        request: PreviewRequest,
    ) -> Contents:
        is_following = request.after is not None
        with self._decoders.borrowed(connection, request, topic, reuse=is_following) as decoder:
            contents = contents_of(messages, decoder, self._settings.stream_max_columns)
        if contents.outage and contents.outage.code == "invalid_format":
            raise Invalid(contents.outage.detail, code=contents.outage.code)
        return contents

    @asynccontextmanager
    async def _slot(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            try:
                async with asyncio.timeout(WAIT_SECONDS):
                    await held.enter_async_context(self._slots.take())
            except TimeoutError:
                raise Unavailable(
                    "Too many topics are being read at once. Try again.",
                    code="too_many_previews",
                    retry_after_seconds=1,
                ) from None
            yield
