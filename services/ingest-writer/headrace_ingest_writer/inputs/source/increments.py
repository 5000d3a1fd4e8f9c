"""One poll of an incremental source: each host is read from its cursor to its end."""

import asyncio
from datetime import datetime, timedelta
from functools import partial

import msgspec
import pyarrow as pa
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from headrace_ingest_writer.errors import NeedsAction, TransientError
from headrace_ingest_writer.inputs.source.completeness import answered
from headrace_ingest_writer.inputs.source.cursors import HostCursor, Stored, kind_of
from headrace_ingest_writer.inputs.source.deduplication import (
    Unsent,
    in_parts,
    stored_ties,
    unsent_rows,
)
from headrace_ingest_writer.inputs.source.paging import Page, Scan, Span
from headrace_ingest_writer.inputs.source.polls import Poll
from headrace_ingest_writer.inputs.source.replies import HostRows, rows_by_host
from headrace_ingest_writer.outbox import sent_rows
from headrace_ingest_writer.outbox.dead_letters import Cause, Letter
from headrace_ingest_writer.state.store import Transaction
from headrace_shared.models.runs import HostOutcome, RunRecord
from headrace_shared.sql.analysis.paging import CannotPage, QueryOrder, cursor_in_input, order_of
from headrace_shared.sql.analysis.stream_totals import (
    MINUTE,
    StreamTotals,
    last_closed_minute,
    minute_of,
    stream_totals,
)

_AMBIGUOUS_ROW = Cause(
    "in_doubt",
    "This row may be new, or an update of a row with the same cursor value that was sent before "
    "`cursor.key` was set or changed. Look for it in the table, then replay or delete it.",
)
_WINDOW_FILLED = (
    "The stream has filled its window, which gave events a new `_received_at`, so rows could be "
    "missed or repeated. The pipeline waits until those events have left the query's period. To "
    "read them, use `_timestamp` instead."
)


class IncrementalPoll:
    def __init__(self, poll: Poll, dialect: str, most_fetched: dict[str, int]) -> None:
        """`most_fetched` is each host's largest reply, and is kept up to date."""
        assert poll.input.cursor
        self._poll = poll
        self._cursor = poll.input.cursor
        self._source = poll.input.cursor_source
        self._join_input = poll.input.cursor_input
        self._dialect = dialect
        self._most_fetched = most_fetched
        self._cursors = dict(poll.progress.cursors.get(self._cursor.column, {}))
        self._started_at = poll.sender.clock()
        self._scans: dict[str, Scan] = {}
        self._host_errors: list[NeedsAction] = []
        self._upserts = False
        self._totals: StreamTotals | None = None
        self._last_closed_minute: datetime | None = None

    async def run(self) -> None:
        """Raises `PipelineError`. An error of one host is raised after the others are read."""
        self._upserts = await self._poll.sender.upserts()
        run, table = await self._run_source(None)
        orders, hosts = await asyncio.to_thread(self._plan, run), answered(run)
        all_hosts = [host.host for host in run.hosts]
        self._poll.follows_a_gap = self._follows_a_gap(run)
        for host in hosts:
            most_fetched = self._most_fetched.get(host, 0)
            self._scans[host] = Scan(host, self._cursor.column, orders[host], most_fetched)
        while True:
            spans, starved = await asyncio.to_thread(self._receive, hosts, run, table, orders)
            for part in in_parts(spans):
                await self._deliver(part)
            done = [host for host, scan in self._scans.items() if scan.is_done]
            self._poll.end_doubt(done, all_hosts)
            await self._settle(done)
            if not self._scans:
                break
            # If no host got enough of the shared `max_rows` to make progress, query one alone.
            hosts = starved[:1] if starved == hosts else list(self._scans)
            run, table = await self._run_source(hosts)
        if self._host_errors:
            raise self._host_errors[0]

    async def _run_source(self, hosts: list[str] | None) -> tuple[RunRecord, pa.Table]:
        """Steps that mix hosts need all of them in every run."""
        only = hosts if self._source.collection and not self._poll.mixes_hosts else None
        by_host = {}
        for host in self._cursors if only is None else only:
            after = self._scans[host].after if host in self._scans else None
            after = self._cursors.get(host, HostCursor()).after if after is None else after
            if after is not None:
                by_host[host] = {self._cursor.parameter: msgspec.to_builtins(after)}
        options = {"only_hosts": only, "values_for_input": self._join_input}
        given = {name: value for name, value in options.items() if value}
        run, table = await self._poll.run(values_by_host=by_host, **given)
        if run.window and run.window.filled_events and self._may_follow_arrival():
            raise TransientError("window_filled", _WINDOW_FILLED)
        # A join's other inputs are read whole each time, and have no cursors.
        hosts_read = [host for host in run.hosts if host.source == self._join_input]
        return run.model_copy(update={"hosts": hosts_read}), table

    def _may_follow_arrival(self) -> bool:
        """Whether the cursor may come from `_received_at`, by any expression or step."""
        names = f"{self._cursor.column} {self._source.model_dump_json()}"
        return not self._join_input and "_received_at" in names.lower()

    def _plan(self, run: RunRecord) -> dict[str, QueryOrder]:
        """What is known of each host's query, which depends on its engine."""
        self._totals = stream_totals(self._poll.input)
        if self._totals and not self._upserts:
            if self._totals.cannot_append:
                raise NeedsAction("cursor_stuck", self._totals.cannot_append)
            self._last_closed_minute = last_closed_minute(run.started_at)
        dialects = {host.host: host.connection_type or self._dialect for host in run.hosts}
        join, name = self._poll.source, self._join_input
        try:
            cursor = cursor_in_input(join, name, self._cursor) if name else self._cursor
            orders = {
                dialect: order_of(self._source, dialect, cursor, run.request.values)
                for dialect in dict.fromkeys(dialects.values())
            }
        except CannotPage as refusal:
            raise NeedsAction("cursor_stuck", str(refusal)) from None
        return {host: orders[dialect] for host, dialect in dialects.items()}

    def _follows_a_gap(self, run: RunRecord) -> bool:
        """Whether a stream's rows have left the query's period since the last poll."""
        before, now, totals = self._poll.progress.ran_at, run.started_at, self._totals
        if before is None or self._join_input:  # a join's window is that of a lookup
            return False
        if totals is None:
            return bool(run.window and (now - before).total_seconds() > run.window.seconds)
        first_unread = minute_of(before) if self._upserts else last_closed_minute(before) + MINUTE
        return not totals.cannot_append and totals.first_whole_minute(now) > first_unread

    def _receive(
        self, hosts: list[str], run: RunRecord, table: pa.Table, orders: dict[str, QueryOrder]
    ) -> tuple[list[tuple[str, Span]], list[str]]:
        """The spans known to be complete, and the hosts that got too little of `max_rows`."""
        is_fleet = self._source.collection is not None
        by_host = rows_by_host(run, table, self._cursor, is_fleet=is_fleet)
        outcomes = {each.host: each for each in run.hosts if each.outcome == "answered"}
        fetched = sum(each.row_count for each in run.hosts)
        spans, starved = list[tuple[str, Span]](), []
        for host in hosts:
            if (outcome := outcomes.get(host)) is None:  # the next poll reads it from its cursor
                del self._scans[host]
                continue
            try:
                scan = self._scans[host]
                page = self._page(run, outcome, by_host.get(host, HostRows()))
                is_usable = orders[host].by_cursor and page.value_to_ask_from() is not None
                if outcome.truncated and outcome.row_count < fetched and not is_usable:
                    starved.append(host)
                    continue
                spans += [(host, self._whole_minutes(span, run)) for span in scan.receive(page)]
                if scan.is_done:
                    self._poll.runs.note_read_to_end(host)
            except NeedsAction as error:
                self._stop_host(host, error)
        return spans, starved

    def _page(self, run: RunRecord, outcome: HostOutcome, rows: HostRows) -> Page:
        host, after = outcome.host, self._scans[outcome.host].after
        if rows.values:
            cursor = self._cursors.get(host) or HostCursor(start=self._start_of(run))
            floor = cursor.value_like(rows.values[0])
            after = floor if after is None else after
            self._cursors[host] = replace(cursor, kind=kind_of(rows.values[0]))
        return Page(
            after, rows.values, outcome.row_count, outcome.truncated, rows.came_in_order, rows.table
        )

    def _start_of(self, run: RunRecord) -> Stored | None:
        is_per_host = run.request.time_zone == "local"
        return None if is_per_host else run.request.values.get(self._cursor.parameter)

    def _whole_minutes(self, span: Span, run: RunRecord) -> Span:
        """Leaves out the minutes of a rollup that the run covers only in part."""
        if not (self._totals and self._totals.by_minute):
            return span
        ended_at = run.started_at + timedelta(milliseconds=run.duration_ms or 0)
        first = self._totals.first_whole_minute(ended_at)
        if self._upserts:  # keep the current minute, which a later poll replaces
            first = min(first, minute_of(run.started_at))
        return span.within(first, self._last_closed_minute)

    async def _deliver(self, part: list[tuple[str, Span]]) -> None:
        async with self._poll.sender.state_store.read() as transaction:
            stored = [await self._stored(transaction, host, span) for host, span in part]
        found = await asyncio.to_thread(self._unsent, part, stored)
        if not found:
            return
        new, in_doubt = list[bytes](), list[bytes]()
        for host, each in found:  # an upsert table is not harmed by a row that it has already
            is_in_doubt = self._poll.is_in_doubt(host) and not self._upserts
            (in_doubt if is_in_doubt else new).extend(each.messages)
        prepared = await self._poll.prepare(new, in_doubt)
        if self._cursor.key:
            ambiguous = (row for _, each in found for row in each.ambiguous)
            prepared.letters += [Letter(_AMBIGUOUS_ROW, [row]) for row in ambiguous]
        digests = [(self._id_of(host), each.digests) for host, each in found]
        self._poll.move_cursors(
            self._cursor.column, {host: self._cursors[host] for host, _ in found}
        )
        await self._poll.commit(prepared, partial(sent_rows.save, digests=digests))

    def _unsent(
        self, part: list[tuple[str, Span]], stored: list[dict[bytes, bytes]]
    ) -> list[tuple[str, Unsent]]:
        key, found = () if self._upserts else tuple(self._cursor.key or ()), []
        for (host, span), known in zip(part, stored, strict=True):
            if host in self._scans:
                unsent = unsent_rows(span, known, key, upserts=self._upserts)
                found += [(host, unsent)] if unsent.digests else []
                if unsent.ambiguous and not key:
                    self._stop_host(host, self._ambiguity_error(host))
        return found

    async def _stored(self, transaction: Transaction, host: str, span: Span) -> dict[bytes, bytes]:
        lowest, highest = span.page.values[span.start], span.page.values[span.stop - 1]
        cursor = self._cursors[host]
        stored = await sent_rows.between(transaction, self._id_of(host), lowest, highest)
        return stored_ties(cursor.value_like(lowest), cursor.ties) | stored

    async def _settle(self, hosts: list[str]) -> None:
        # A stream's totals are grouped by arrival time, so no row can be late.
        seconds = 0 if self._totals else self._cursor.settle_seconds
        now, moved, floors = self._poll.sender.clock(), {}, []
        for host in hosts:
            scan = self._scans.pop(host)
            self._most_fetched[host] = scan.most_fetched
            if scan.reached is not None:
                reached = min(scan.reached, self._last_closed_minute or scan.reached)
                before = self._cursors[host]
                moved[host] = after = before.settled(reached, self._started_at, now, seconds)
                if after.value != before.value:
                    floors.append((self._id_of(host), after.value_like(reached)))
        self._poll.move_cursors(self._cursor.column, moved)
        while floors:
            await self._poll.commit(also=partial(sent_rows.forget_some, floors=floors))

    def _stop_host(self, host: str, error: NeedsAction) -> None:
        del self._scans[host]
        self._host_errors.append(error)

    def _id_of(self, host: str) -> int:
        return xxh3_64_intdigest(f"{self._cursor.column}\0{host}".encode()) >> 1

    def _ambiguity_error(self, host: str) -> NeedsAction:
        return NeedsAction(
            "cursor_ambiguous",
            f"Among the rows of '{host}' that share a value of '{self._cursor.column}', some "
            "differ from those that were sent, and may be either new or updated. Name the columns "
            "that identify a row in `cursor.key`, or write to an upsert table.",
        )
