"""Runs a source on an interval, and delivers its rows."""

import asyncio
import importlib

import msgspec
import xxhash

from headrace_ingest_writer.delivery.sender import BatchSender
from headrace_ingest_writer.errors import PipelineError
from headrace_ingest_writer.inputs.source.cursors import INPUT_PARTITION, SourcePosition
from headrace_ingest_writer.state.store import Claim
from headrace_shared.clients.peers import Peers
from headrace_shared.models.pipelines import SourceInput

LONGEST_WAIT_AFTER_FAILURE_SECONDS = 60


class SourcePoller:
    def __init__(
        self, sender: BatchSender, settings: SourceInput, dialect: str, peers: Peers
    ) -> None:
        self.sender = sender
        self._input = settings
        self._digest = xxhash.xxh3_64_hexdigest(settings.model_dump_json().encode())
        self._dialect = dialect
        self._peers = peers
        self._most_fetched: dict[str, int] = {}

    async def run(self) -> None:
        claim = await self.sender.take_over([INPUT_PARTITION])
        async with self.sender.state_store.read() as transaction:
            stored = (await transaction.positions())[INPUT_PARTITION]
        progress = msgspec.convert(stored or {}, SourcePosition)
        while True:
            if (pause_seconds := self._seconds_until_due(progress)) > 0:
                self.sender.health.set_running()
                await asyncio.sleep(pause_seconds)
            try:
                progress = await self._poll(claim, progress)
            except PipelineError as error:  # the usual backoff would query a fleet too often
                every_seconds = self._input.every_seconds
                error.wait_seconds = min(every_seconds, LONGEST_WAIT_AFTER_FAILURE_SECONDS)
                raise

    async def _poll(self, claim: Claim, before: SourcePosition) -> SourcePosition:
        # Arrow and the SQL parser are large and slow to import, and most pipelines need neither.
        await asyncio.to_thread(importlib.import_module, f"{__package__}.increments")
        from headrace_ingest_writer.inputs.source import increments, polls, replies

        started_at, prepared = self.sender.clock(), None
        poll = await asyncio.to_thread(
            polls.Poll, self.sender, claim, self._input, self._peers, before
        )
        try:
            if self._input.cursor:
                await increments.IncrementalPoll(poll, self._dialect, self._most_fetched).run()
            else:
                _, table = await poll.run()
                prepared = await poll.prepare(await asyncio.to_thread(replies.messages_of, table))
        except PipelineError:
            if poll.runs.summary():  # so that `last_run` shows the run that failed
                await poll.commit()
            raise
        poll.progress = SourcePosition(self._digest, started_at, poll.progress.cursors)
        await poll.commit(prepared)
        self.sender.health.set_running()
        return poll.progress

    def _seconds_until_due(self, progress: SourcePosition) -> float:
        if progress.ran_at is None or progress.input_digest != self._digest:
            return 0
        waited_seconds = (self.sender.clock() - progress.ran_at).total_seconds()
        return self._input.every_seconds - max(waited_seconds, 0)
