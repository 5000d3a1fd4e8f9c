"""Runs a source on its schedule, and delivers its rows."""

import asyncio
import importlib

import msgspec

from headrace_ingest_writer.delivery.sender import BatchSender
from headrace_ingest_writer.errors import PipelineError
from headrace_ingest_writer.inputs.source.cursors import INPUT_PARTITION, SourcePosition
from headrace_ingest_writer.inputs.source.schedule import Schedule
from headrace_ingest_writer.state.store import Claim, Transaction
from headrace_shared.clients.peers import Peers
from headrace_shared.core.telemetry import new_trace
from headrace_shared.models.pipelines import SourceInput

LONGEST_WAIT_AFTER_FAILURE_SECONDS = 60
CLOCK_CHECK_SECONDS = 30


async def saved_position(transaction: Transaction) -> SourcePosition:
    stored = (await transaction.positions()).get(INPUT_PARTITION)
    return msgspec.convert(stored or {}, SourcePosition)


class SourcePoller:
    def __init__(
        self, sender: BatchSender, settings: SourceInput, dialect: str, peers: Peers
    ) -> None:
        self.sender = sender
        self._input = settings
        self._schedule = Schedule(settings)
        self._dialect = dialect
        self._peers = peers
        self._most_fetched: dict[str, int] = {}

    async def run(self) -> None:
        if self._input.cron:  # first, or a time would be missed while the destination is down
            await self._save_first_time()
        claim = await self.sender.take_over([INPUT_PARTITION])
        async with self.sender.state_store.read() as transaction:
            progress = await saved_position(transaction)
        while True:
            await self._wait_until_due(progress)
            try:
                with new_trace("scheduled pipeline", {"headrace.pipeline": self.sender.name}):
                    progress = await self._poll(claim, progress)
            except PipelineError as error:  # the usual backoff would query a fleet too often
                interval_seconds = self._input.longest_interval_seconds
                error.wait_seconds = min(interval_seconds, LONGEST_WAIT_AFTER_FAILURE_SECONDS)
                raise

    async def _save_first_time(self) -> None:
        async with self.sender.state_store.write() as transaction:
            saved = await saved_position(transaction)
            if (started := self._schedule.started(saved, self.sender.clock())) != saved:
                await transaction.claim([INPUT_PARTITION])  # stops a poll of the earlier input
                await transaction.save_positions({INPUT_PARTITION: msgspec.to_builtins(started)})

    async def _wait_until_due(self, progress: SourcePosition) -> None:
        now = self.sender.clock()
        due_at = self._schedule.next_run_at(progress, now)
        while (seconds_left := (due_at - now).total_seconds()) > 0:
            self.sender.health.set_running()
            if not self._input.cron:
                return await asyncio.sleep(seconds_left)
            # A time of day follows the clock, which can drift or be set during a long sleep.
            await asyncio.sleep(min(seconds_left, CLOCK_CHECK_SECONDS))
            now = self.sender.clock()
        return None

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
                prepared = await poll.prepare_all(
                    await asyncio.to_thread(replies.messages_of, table)
                )
        except PipelineError:
            if poll.runs.summary():  # so that `last_run` shows the run that failed
                await poll.commit()
            raise
        poll.progress = self._schedule.after_poll(poll.progress, started_at)
        await poll.commit(prepared)
        self.sender.health.set_running()
        return poll.progress
