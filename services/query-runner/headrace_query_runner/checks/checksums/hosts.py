"""A host that is asked several questions about one snapshot of its data."""

import asyncio
import time
from collections.abc import AsyncIterator, Hashable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cached_property

import pyarrow as pa

from headrace_query_runner.checks.checksums.engines import ENGINES
from headrace_query_runner.drivers.base import (
    PING_SECONDS,
    FetchStopped,
    HostError,
    RowSink,
    Session,
    SnapshotSession,
    SnapshotSharingSession,
    VersionedSession,
    ZonedSession,
)
from headrace_query_runner.drivers.values.row_collector import RowCollector
from headrace_query_runner.fetch.failures import RunFailed, host_failure
from headrace_query_runner.fetch.fanout import Target, outcome_of, within_timeout
from headrace_query_runner.fetch.host_spans import describe_host, host_span
from headrace_query_runner.fetch.members import located
from headrace_shared.core.identity import Caller
from headrace_shared.core.notices import Notice
from headrace_shared.models.connections.sql import HostConnection
from headrace_shared.models.runs import HostOutcome, Outcome
from headrace_shared.sql.binding.statements import Statement

_TOO_LARGE = (
    "The rows around the differences do not fit in the result memory that is free. If other runs "
    "were using it, try again. If a key has very many rows, total them in the source's `query` or "
    "add a column to `keys`. Or raise HEADRACE_RESULT_MEMORY_MB."
)


class SessionAllowance:
    """Caps the connections that comparisons hold while they wait for others.

    A comparison takes its whole share at once, so that two can never wait for each other.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._taken = 0
        self._returned = asyncio.Event()

    @asynccontextmanager
    async def take(self, count: int) -> AsyncIterator[None]:
        while self._taken + count > self.capacity:
            self._returned.clear()
            await self._returned.wait()
        self._taken += count
        try:
            yield
        finally:
            self._taken -= count
            self._returned.set()


class _TableCollector(RowCollector):
    def __init__(self) -> None:
        super().__init__()
        self.tables: list[pa.Table] = []

    def add(self, rows: pa.Table) -> None:
        self.tables.append(rows)


class Host:
    """Used by one task at a time. Once it has an `error`, it is asked nothing more."""

    is_truncated = False

    def __init__(self, target: Target, caller: Caller, scan_seconds: float) -> None:
        self.target = target
        self.engine = ENGINES[target.connection.type]
        self.query = target.statement
        self.error = target.error
        self.is_held = False
        """Whether it keeps its connection, and so its snapshot, between visits."""
        self.lender: Host | None = None
        """For one that is not held: a held host of the same database, whose snapshot it uses."""
        self.lends = False
        self.notices: list[Notice] = []
        """From the questions that fetch none of the source's rows."""
        self.time_zone: str | None = None
        self.row_count = 0
        self._caller = caller
        self._scan_seconds = scan_seconds
        self._outcome: Outcome = "failed"
        self._seconds = 0.0
        self._versions: set[Hashable] = set()
        self._session: Session | None = None
        self._connection = AsyncExitStack()
        self._exported: str | None = None

    @cached_property
    def database(self) -> Hashable:
        """The same for members that are schemas of one database."""
        target = self.target
        with suppress(HostError):  # `connect` reports it
            connection = located(target.driver, target.connection, target.member)
            if isinstance(connection, HostConnection):
                bastion = connection.bastion_address
                return bastion, connection.host, connection.port, connection.database
        return self

    @property
    def has_changed(self) -> bool:
        return len(self._versions) > 1

    @property
    def outcome(self) -> HostOutcome:
        return outcome_of(self.target, self._outcome, self.error, self._seconds, self)

    @asynccontextmanager
    async def visit(self) -> AsyncIterator[None]:
        """Ask within this block. What the driver raises there becomes the host's `error`."""
        started = time.perf_counter()
        with host_span(self.target.label, self.target.connection) as span:
            try:
                yield
                self._outcome = "answered"
            except RunFailed:
                raise
            except Exception as cause:
                self._outcome, self.error = host_failure(cause, self.target.connection)
            finally:
                self._seconds += time.perf_counter() - started
            describe_host(span, self._outcome, self.error, None)
        if self.error or not self.is_held:
            await self.close()

    async def close(self) -> None:
        """The pool ends the transaction, and any query that is still running."""
        self._session = None
        await self._connection.aclose()

    async def fetch(
        self, statement: Statement, sink: RowSink, timeout_seconds: float | None = None
    ) -> None:
        session, seconds = await self.connect(), timeout_seconds or self._scan_seconds
        try:
            async with within_timeout(seconds):
                await self._note_version(session)
                await session.fetch(statement, sink, seconds)
                await self._note_version(session)
        except FetchStopped:
            raise RunFailed("too_large", _TOO_LARGE) from None

    async def ask(self, statement: Statement, timeout_seconds: float | None = None) -> pa.Table:
        """For an answer whose size is known to be modest."""
        answer = _TableCollector()
        await self.fetch(statement, answer, timeout_seconds)
        self.time_zone = answer.time_zone or None
        self.notices = list(dict.fromkeys([*self.notices, *answer.notices]))
        return pa.concat_tables(answer.tables, promote_options="permissive")

    async def connect(self) -> Session:
        """After this, `query` has its values in the host's own time zone, if the run uses that."""
        if self._session is None:
            target = self.target
            connection = located(target.driver, target.connection, target.member)
            connecting = target.driver.connect(connection, self._caller)
            session = self._session = await self._connection.enter_async_context(connecting)
            async with within_timeout(min(self._scan_seconds, PING_SECONDS)):
                if target.statement_in and isinstance(session, ZonedSession):
                    self.query = target.statement_in(await session.own_time_zone())
                await self._enter_snapshot(session)
        return self._session

    async def _enter_snapshot(self, session: Session) -> None:
        if self.lender and isinstance(session, SnapshotSharingSession):
            exported = self.lender._exported
            if exported and await session.import_snapshot(exported, self._scan_seconds):
                return
        self.lender = None
        if isinstance(session, SnapshotSession):
            await session.hold_snapshot(self._scan_seconds)
        if self.lends and isinstance(session, SnapshotSharingSession):
            self._exported = await session.export_snapshot()

    async def _note_version(self, session: Session) -> None:
        if isinstance(session, VersionedSession):
            self._versions.add(await session.data_version())
