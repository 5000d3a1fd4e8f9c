"""One poll of a source: its runs, and the delivery of their rows."""

import asyncio
from collections.abc import Collection, Mapping, Sequence

import msgspec
import pyarrow as pa
from msgspec.structs import replace

from headrace_ingest_writer.delivery.batching import Prepared
from headrace_ingest_writer.delivery.sender import Advance, BatchSender
from headrace_ingest_writer.errors import NeedsAction, TransientError
from headrace_ingest_writer.inputs.source.completeness import (
    PollRuns,
    answered,
    require_deliverable,
)
from headrace_ingest_writer.inputs.source.cursors import INPUT_PARTITION, HostCursor, SourcePosition
from headrace_ingest_writer.inputs.source.replies import read_run, types_after
from headrace_ingest_writer.mapping.decoded import DecodedMessages
from headrace_ingest_writer.outbox.dead_letters import Cause, Letter
from headrace_ingest_writer.outbox.restored import IN_DOUBT
from headrace_ingest_writer.outbox.waiting import MESSAGES_PER_ENTRY
from headrace_ingest_writer.state.store import Claim, Transaction
from headrace_shared.clients.peers import Peers
from headrace_shared.core.errors import Problem, Unavailable
from headrace_shared.models.pipelines import SourceInput
from headrace_shared.models.runs import RunRecord
from headrace_shared.models.sources.source import Source
from headrace_shared.sql.analysis.rows import mixes_hosts


async def run_source(
    peers: Peers, given: SourceInput, **options: object
) -> tuple[RunRecord, pa.Table]:
    """As Headrace itself, so it wakes no stream. Raises `PipelineError` if it cannot start."""
    request = given.model_dump(mode="json", include={"source", "values", "time_zone"})
    try:
        reply = await peers.call("query-runner", "POST", "/internal/runs", body=request | options)
    except Unavailable:
        raise
    except Problem as refusal:
        if refusal.code == "unknown_host":  # the next poll starts from the new members
            cause = "A member left the collection while it was being read."
            raise TransientError("members_changed", cause) from None
        raise NeedsAction("run_refused", f"The source cannot run. {refusal.detail}") from None
    return await asyncio.to_thread(read_run, reply.content)


class Poll:
    def __init__(
        self,
        sender: BatchSender,
        claim: Claim,
        settings: SourceInput,
        peers: Peers,
        before: SourcePosition,
    ) -> None:
        assert isinstance(settings.source, Source)
        self.sender = sender
        self.input = settings
        self.source = settings.source
        self.mixes_hosts = mixes_hosts(self.source)
        self.runs = PollRuns()
        self.progress = before
        """Stored with the next transaction."""
        self.follows_a_gap = False
        """The gap is counted once, when the poll ends."""
        self._stored_progress = before
        self._claim = claim
        self._peers = peers

    async def run(self, **options: object) -> tuple[RunRecord, pa.Table]:
        """Runs the source. Raises `PipelineError` if none of its rows may be delivered."""
        run, table = await run_source(self._peers, self.input, **options)
        self.runs.add(run)
        # A run on part of a fleet fails if none of those hosts answers, but the poll goes on.
        is_missing_part = "only_hosts" in options and run.hosts and not answered(run)
        if not is_missing_part:
            require_deliverable(run, self.input.mode, mixes_hosts=self.mixes_hosts)
        types = types_after(self.progress.types, self.input, run, table)
        self.progress = replace(self.progress, types=types)
        return run, table

    async def prepare_all(self, messages: Sequence[bytes]) -> Prepared:
        """For a source that is read whole each time."""
        is_in_doubt = self.progress.in_doubt_except is not None and self.input.mode != "replace"
        if is_in_doubt and not await self.sender.upserts():
            prepared = await self.prepare([], in_doubt=messages)
        else:
            prepared = await self.prepare(messages)
        self.progress = replace(self.progress, in_doubt_except=None)
        return prepared

    async def prepare(self, messages: Sequence[bytes], in_doubt: Sequence[bytes] = ()) -> Prepared:
        """Refuses all the rows if too many cannot be mapped, since they can be read again."""
        rows = DecodedMessages(
            messages, messages, messages.__getitem__, source_types=self.progress.types
        )
        prepared = await self.sender.prepare(rows)
        replaces, count = self.input.mode == "replace", len(prepared.letters)
        if count > (0 if replaces else self.sender.settings.max_dead_letter_rows):
            why = "would vanish from the table" if replaces else "would overfill the dead letters"
            raise NeedsAction(
                "rows_not_mapped",
                f"The source's rows were not written, as {count:,} of them cannot be mapped and "
                f"{why}. The first: {prepared.letters[0].cause.detail}",
            )
        prepared.letters += [
            Letter(Cause("in_doubt", IN_DOUBT), in_doubt[start : start + MESSAGES_PER_ENTRY])
            for start in range(0, len(in_doubt), MESSAGES_PER_ENTRY)
        ]
        return prepared.as_replacement() if replaces else prepared

    def move_cursors(self, column: str, cursors: Mapping[str, HostCursor]) -> None:
        moved = {**self.progress.cursors.get(column, {}), **cursors}
        self.progress = replace(self.progress, cursors=self.progress.cursors | {column: moved})

    def is_in_doubt(self, host: str) -> bool:
        spared = self.progress.in_doubt_except
        return spared is not None and host not in spared

    def end_doubt(self, read: Collection[str], hosts: Collection[str]) -> None:
        """For the hosts that were `read` to their end. A host that is down stays in doubt."""
        if (before := self.progress.in_doubt_except) is not None:
            spared = {*before, *read}
            remaining = None if spared.issuperset(hosts) else sorted(spared)
            self.progress = replace(self.progress, in_doubt_except=remaining)

    async def commit(self, prepared: Prepared | None = None, also: Advance | None = None) -> None:
        """Delivers the batches, and saves the progress in the transaction that stores them."""

        async def advance(transaction: Transaction) -> None:
            if also:
                await also(transaction)
            if self.progress != self._stored_progress:
                await transaction.save_positions(
                    {INPUT_PARTITION: msgspec.to_builtins(self.progress)}
                )
            if self.follows_a_gap and self.progress.ran_at != self._stored_progress.ran_at:
                transaction.totals.gaps_skipped += 1
                transaction.totals.gaps_of_unknown_size += 1
            if last_run := self.runs.summary():
                transaction.totals.last_run = last_run.model_dump(mode="json")

        has_no_rows = prepared is None
        await self.sender.deliver(
            self._claim, prepared or Prepared(), advance, even_if_closed=has_no_rows
        )
        self._stored_progress = self.progress
