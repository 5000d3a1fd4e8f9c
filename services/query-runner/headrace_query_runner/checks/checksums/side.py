"""One source of a comparison by checksums: the questions to its hosts, and its own run."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from itertools import chain, zip_longest

import numpy as np
import pyarrow as pa

from headrace_query_runner.checks.checksums import statements
from headrace_query_runner.checks.checksums.buckets import (
    BUCKETS,
    PerBucket,
    Totals,
    in_groups,
    per_bucket,
    zeros,
)
from headrace_query_runner.checks.checksums.hosts import Host
from headrace_query_runner.checks.checksums.layout import HostColumns, host_columns
from headrace_query_runner.checks.checksums.statements import LABEL, HostSql, RowLayout
from headrace_query_runner.drivers.base import NATIVE_TYPE_KEY
from headrace_query_runner.fetch.budget import FetchBudget
from headrace_query_runner.fetch.failures import RunFailed
from headrace_query_runner.fetch.fanout import HostResult
from headrace_query_runner.fetch.union import SOURCE_COLUMN
from headrace_query_runner.runs.binding import BoundSource
from headrace_query_runner.runs.live import LiveRun
from headrace_query_runner.runs.source_run import SourceRunner
from headrace_shared.core.background import all_of
from headrace_shared.core.notices import Code, Notice, name_hosts
from headrace_shared.models.internal.resolved import ResolvedSource
from headrace_shared.models.results import Failure
from headrace_shared.sql.binding.statements import Statement

# A host that is not held connects at each visit, beside those that are.
_UNHELD_AT_ONCE = 16
# A pooler makes other members wait for these. PgBouncer has 20 connections for a database.
_HELD_IN_A_DATABASE = 8
_KEY_HASHES_AT_A_TIME = 2_000_000
_ALL_BUCKETS = range(BUCKETS)


class Side:
    run: LiveRun

    def __init__(
        self,
        resolved: ResolvedSource,
        bound: BoundSource,
        sources: SourceRunner,
        scan_seconds: float,
    ) -> None:
        self.hosts = [Host(each, bound.fleet.caller, scan_seconds) for each in bound.fleet.targets]
        self.columns: dict[Host, HostColumns] = {}
        self.totals = Totals()
        self._resolved = resolved
        self._bound = bound
        self._sources = sources
        self._is_fleet = resolved.members is not None
        self._no_rows: dict[Host, pa.Table] = {}
        self._sql: dict[Host, HostSql] = {}
        self._scanned: list[Host] = []
        self._has_changed = False

    @property
    def answering(self) -> list[Host]:
        return [host for host in self.hosts if not host.error]

    @property
    def row_count(self) -> int:
        return sum(host.row_count for host in self.hosts)

    def hold_up_to(self, count: int) -> int:
        """Gives the number of connections that it will hold."""
        by_database: defaultdict[Hashable, list[Host]] = defaultdict(list)
        for host in (each for each in self.answering if each.engine.has_snapshots):
            by_database[host.database].append(host)
        # First one host of each database, as it can lend its snapshot to the others.
        turns = zip_longest(*(hosts[:_HELD_IN_A_DATABASE] for hosts in by_database.values()))
        held = list(filter(None, chain.from_iterable(turns)))[:count]
        for host in held:
            host.is_held = True
        for hosts in by_database.values():
            for host in hosts:
                host.lends = host.is_held and not hosts[-1].is_held
        return len(held)

    async def close(self) -> None:
        for host in self.hosts:
            await host.close()

    def report_to(self, run: LiveRun) -> None:
        """Call it before `describe`."""
        self.run, listing = run, self._resolved.listing
        run.count_rows = lambda: self.row_count
        run.update_progress(hosts_total=len(self.hosts))
        run.update_record(members_run=listing.run_id if listing else None)

    async def has_more_rows(self, limit: int) -> bool:
        """Each host stops counting at the limit. One that runs out of time has too many."""
        total = 0

        async def count(host: Host) -> None:
            nonlocal total
            if total <= limit:
                await host.connect()
                counting = statements.count_up_to(host.query, limit - total + 1)
                counted = await host.ask(counting, self._bound.fleet.timeout_seconds)
                total += counted.column(0)[0].as_py()

        await self._on_each_host(count)
        errors = [host.error.code for host in self.hosts if host.error]
        return total > limit or "query_timeout" in errors

    async def describe(self) -> None:
        async def describe(host: Host) -> None:
            await host.connect()
            no_rows, seconds = statements.no_rows(host.query), self._bound.fleet.timeout_seconds
            self._no_rows[host] = described = await host.ask(no_rows, seconds)
            if sql := host.engine.native_types_sql(described.column_names, str(no_rows.query)):
                listed = await host.ask(replace(no_rows, query=sql), seconds)
                natives = [column[0].as_py() for column in listed.columns]
            else:
                natives = [each.metadata[NATIVE_TYPE_KEY].decode() for each in described.schema]
            self.columns[host] = host_columns(
                host.engine, described.schema, natives, is_fleet=self._is_fleet
            )

        await self._on_each_host(describe)
        self._find_lenders()

    def _find_lenders(self) -> None:
        lenders = {host.database: host for host in self.answering if host.lends}
        for host in (each for each in self.answering if not each.is_held):
            host.lender = lenders.get(host.database)

    async def probe_hashes(self) -> set[object]:
        """The answers to `Engine.hash_probe`."""
        answers: set[object] = set()

        async def probe(host: Host) -> None:
            answer = await host.ask(Statement(str(host.engine.hash_probe)))
            answers.add(tuple(column[0].as_py() for column in answer.columns))

        await self._on_each_host(probe)
        return answers

    def use(self, layout: RowLayout, number: int) -> None:
        """Raises `CannotChecksum`."""
        for host in self.answering:
            own, query = self.columns[host], host.query
            columns = {name: own[name] for name in layout.types if name in own}
            if self._is_fleet and SOURCE_COLUMN in columns:
                query = host.engine.with_label(query, host.target.label, LABEL)
            self._sql[host] = HostSql(host.engine, query, columns, layout, number)

    async def scan(self) -> None:
        async def scan(host: Host) -> None:
            self.totals.add(await host.ask(self._sql[host].checksums()))
            self._scanned.append(host)

        await self._on_each_host(scan, lambda host: self.run.finished_hosts.append(host.outcome))

    def keeps_each_key_on_one_host(self, keys: Sequence[str]) -> bool:
        return len(self.hosts) == 1 or SOURCE_COLUMN in keys

    async def count_repeats(self, keys: Sequence[str]) -> PerBucket | None:
        """By bucket, the scanned rows that repeat a key. None if a host has failed since."""
        repeats = zeros()

        async def count(host: Host) -> None:
            limit, sql = host.engine.max_keys_grouped, self._sql[host]
            for buckets in in_groups(_ALL_BUCKETS, self.totals.rows, limit) if limit else [None]:
                repeats[:] += per_bucket(await host.ask(sql.repeats(buckets)), 1)

        if self.keeps_each_key_on_one_host(keys):
            await self._on_each_host(count)
        else:
            for buckets in in_groups(_ALL_BUCKETS, self.totals.rows, _KEY_HASHES_AT_A_TIME):
                repeats += await self._repeats_across_hosts(buckets)
        return None if self._has_lost_a_host else repeats

    async def _repeats_across_hosts(self, buckets: Sequence[int]) -> PerBucket:
        """No host can tell that another has its key, so here each sends a hash for every row."""
        tables = []

        async def collect(host: Host) -> None:
            hashes = await host.ask(self._sql[host].key_hashes(buckets))
            columns = [column.cast(pa.int64()) for column in hashes.columns]
            tables.append(pa.table(columns, names=["bucket", "hash"]))

        def count() -> PerBucket:
            rows = pa.concat_tables(tables)
            distinct = rows.group_by(["bucket", "hash"]).aggregate([])
            all_rows, keys = (np.bincount(t["bucket"], minlength=BUCKETS) for t in (rows, distinct))
            return all_rows - keys

        await self._on_each_host(collect)
        return await asyncio.to_thread(count) if tables else zeros()

    async def fetch(self, buckets: Sequence[int], budget: FetchBudget) -> pa.Table | None:
        """As a run of the source would give these buckets' rows, and with the same notices.

        With no buckets, it asks no host. None if no host answers: the run then has the error.
        """
        label = {host: host.target.label if self._is_fleet else None for host in self.hosts}
        rows = {host: budget.for_host(label[host]) for host in self.hosts}
        hashes: list[pa.ChunkedArray] = []

        async def fetch(host: Host) -> None:
            await host.fetch(self._sql[host].rows(buckets), rows[host])
            host.row_count += rows[host].row_count
            hashes.extend(table.column(1) for table in rows[host].tables)
            rows[host].tables = [t.select(range(2, t.num_columns)) for t in rows[host].tables]

        with closing(budget):
            if self.totals.rows[list(buckets)].any():
                await self._on_each_host(fetch)
                self._has_changed |= not self.totals.agree_with(buckets, hashes)
            for host, own in rows.items():
                if host.error:
                    own.discard()
                else:
                    own.tables = own.tables or [self._no_rows[host]]
                    own.notices = list(dict.fromkeys([*host.notices, *own.notices]))
            return await self._as_result([HostResult(h.outcome, rows[h]) for h in rows])

    async def _as_result(self, results: list[HostResult]) -> pa.Table | None:
        run, listing = self.run, self._resolved.listing
        columns = run.record.fetched_columns
        try:
            if listing and listing.error:
                raise RunFailed(listing.error.code, listing.error.detail)
            run.end_fetch(results)
            table = await self._sources.combine(self._resolved, self._bound, results, run)
            if columns:  # later fetches have only those that are compared
                run.update_record(fetched_columns=columns)
            return await self._sources.shape(self._resolved.source, self._bound, table, run)
        except RunFailed as failure:
            run.update_record(error=Failure(code=failure.code, detail=failure.detail))
            return None
        finally:
            others = [*self._snapshot_notices(), *(listing.notices if listing else ())]
            run.set_notices(list(dict.fromkeys([*run.notices, *others])))

    @property
    def _has_lost_a_host(self) -> bool:
        return any(host.error for host in self._scanned)

    def _snapshot_notices(self) -> list[Notice]:
        unheld = [h for h in self.answering if h.engine.has_snapshots and not h.is_held]
        is_unexplained = self._has_changed and not (unheld or self._has_lost_a_host)
        if is_unexplained or any(host.has_changed for host in self.hosts):
            cause = (
                "Its rows changed between two readings. Compare rows that are at rest and a query "
                'that repeats its answer, or set "method": "rows" in `compare`.'
            )
            return [Notice(Code.CHANGED_WHILE_READ, cause)]
        unheld = [host for host in unheld if not host.lender]
        cause = (
            f"There are too many hosts to keep a transaction open on each. On "
            f"{name_hosts(host.target.label for host in unheld)}, the rows around the differences "
            "were read later than the checksums."
        )
        return [Notice(Code.SNAPSHOT_NOT_HELD, cause)] if unheld else []

    async def _on_each_host(
        self,
        work: Callable[[Host], Awaitable[None]],
        on_done: Callable[[Host], None] = lambda _: None,
    ) -> None:
        unheld = asyncio.Semaphore(_UNHELD_AT_ONCE)

        async def visit(host: Host) -> None:
            if not host.error:
                async with nullcontext() if host.is_held else unheld, host.visit():
                    await work(host)
            on_done(host)

        await all_of(map(visit, self.hosts))
