"""The interfaces that a driver implements, and those that the service provides to it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Protocol, TypeVar, runtime_checkable

import pyarrow as pa
from pydantic import BaseModel

from headrace_query_runner.drivers.pool import Pool
from headrace_query_runner.drivers.writable import refuse_if_writable
from headrace_query_runner.files.cache import FileCache
from headrace_query_runner.settings import QueryRunnerSettings
from headrace_shared.clients.peers import Peers
from headrace_shared.core.errors import Invalid
from headrace_shared.core.identity import Caller
from headrace_shared.core.notices import Notice
from headrace_shared.models.connections.base import BaseConnection
from headrace_shared.models.results import ColumnType, TableSchema, Window
from headrace_shared.models.runs import Exchange
from headrace_shared.models.sources.members import Member
from headrace_shared.sandbox import Sandbox
from headrace_shared.sql.binding.dialects import Dialect
from headrace_shared.sql.binding.placeholders import SqlStatement
from headrace_shared.sql.binding.statements import Statement, Value
from headrace_shared.sql.source_rules import bound_read

PING_SECONDS = 30
LISTING_SECONDS = 3600
BACKSTOP_SECONDS = 1
"""A server's own timeout is set this long after the run's, in case a cancel never reaches it."""
COLUMNS_UNKNOWN = {b"headrace.columns_unknown": b"true"}
"""Schema metadata for an empty result whose columns are unknown, because only rows name them."""
NATIVE_TYPE_KEY = b"headrace.native_type"
"""The key in a field's metadata for the server's own type name."""

C = TypeVar("C", bound=BaseConnection)

Query = str | Mapping[str, Any]
Values = Mapping[str, Value]
Group = Literal["databases", "warehouses", "not_relational", "files", "services"]
Verified = Literal["server", "engine", "protocol", "adapter"]


@dataclass(frozen=True)
class DriverMetadata:
    """Describes a driver. It can be read without importing the driver's client."""

    name: str
    group: Group
    verified: Verified | None
    """What it was tested on: the real server, its engine alone, another product, or only mocks."""
    runs_on: str | None = None
    """The connection type whose driver it reuses."""
    module: str | None = None
    """The optional client package that it imports on first use."""
    extra: str | None = None
    """The extra that installs `module`."""
    has_arm_linux_client: bool = True
    limits: tuple[str, ...] = ()
    """Limitations to show to users, one sentence each."""
    takes_queries: bool = True
    """False for a destination, which can only be probed."""


@dataclass(frozen=True)
class Resources:
    """What the service shares among its drivers."""

    settings: QueryRunnerSettings
    peers: Peers
    sandbox: Sandbox
    pool: Pool
    file_cache: FileCache


@dataclass(frozen=True)
class Shard:
    """The shard that a host answered for, and all the shards of its cluster."""

    id: str
    among: frozenset[str]


class HostError(Exception):
    """One host's failure. `detail` is shown to users and must hold no secret. `code` is stable."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail


class Unreachable(HostError):
    """No connection was made."""


class FetchStopped(Exception):
    """The run wants no more rows. A driver stops the query on the server and re-raises this."""


class RowSink(Protocol):
    """Receives one host's result. Call it only from the event loop."""

    @property
    def rows_wanted(self) -> int:
        """The limit to send to the server: one more row than the run can keep."""

    @property
    def bytes_wanted(self) -> int: ...

    def add(self, rows: pa.Table) -> None:
        """Takes a few MB of rows, with the types of `headrace_shared.rows` and distinct names.

        Call it at least once, so that an empty result has its columns. A column's type may differ
        from one call to the next. Raises `FetchStopped` when the run reaches a cap.
        """

    def notify(self, *notices: Notice) -> None: ...

    def set_time_zone(self, name: str) -> None:
        """The zone that the query ran in, for a system whose sessions have one."""

    def set_shard(self, shard: Shard) -> None:
        """For a host that gave only its own part of a cluster's rows."""

    def set_window(self, window: Window) -> None: ...

    def record_exchange(self, exchange: Exchange) -> None:
        """Kept even if the host then fails."""


class Session(Protocol):
    """One open connection, used by one task at a time. Every method raises only `HostError`."""

    async def fetch(self, statement: Statement, sink: RowSink, timeout_seconds: float) -> None:
        """Runs a read. The caller cancels it at the timeout, which must stop the server too."""

    async def ping(self) -> None: ...

    async def tables(self) -> list[TableSchema]: ...


@runtime_checkable
class ZonedSession(Protocol):
    """A session of a system that has a time zone of its own."""

    async def own_time_zone(self) -> str:
        """An IANA name where one can be had, and otherwise the present offset, as in `+09:00`."""


@runtime_checkable
class SnapshotSession(Protocol):
    async def hold_snapshot(self, timeout_seconds: float) -> None:
        """Until the session is given back, every fetch sees the same data and the same `now()`.

        No fetch may take longer than this timeout. After one fails, the session is of no more use.
        """


@runtime_checkable
class SnapshotSharingSession(Protocol):
    async def export_snapshot(self) -> str:
        """Names the snapshot that it holds, for other sessions of the same database."""

    async def import_snapshot(self, name: str, timeout_seconds: float) -> bool:
        """Like `hold_snapshot`, but with its own `now()`. False if that snapshot is gone."""


@runtime_checkable
class VersionedSession(Protocol):
    async def data_version(self) -> Hashable:
        """Changes whenever the data does."""


class DeclaredColumn(NamedTuple):
    table: str
    """As a query would name it: `schema.table` if the session's search path does not find it."""
    name: str
    type: ColumnType
    native_type: str = ""
    """The database's own name for the type, with its size, as in `numeric(10,2)`."""


@runtime_checkable
class DeclaringSession(Protocol):
    """A session that can list more of each column's type than `tables` does."""

    async def declared_columns(self, *, only_own_schema: bool) -> list[DeclaredColumn]:
        """Ordered by table. `only_own_schema` leaves out all but the session's default schema."""


class Driver(ABC, Generic[C]):
    """One instance serves all connections of its type, for the life of the service.

    During a run, the connection's `time_zone` is the run's time zone.
    """

    metadata: ClassVar[DriverMetadata]
    query_model: ClassVar[type[BaseModel] | None] = None
    """The schema of its queries, if they are objects and not SQL text."""

    def __init__(self, resources: Resources) -> None:
        self.resources = resources

    @abstractmethod
    def prepare(self, connection: C, query: Query, values: Values) -> Statement:
        """Binds the values, without I/O. A variable's key is `vars.NAME`. Raises `Invalid`."""

    @abstractmethod
    def connect(self, connection: C, caller: Caller) -> AbstractAsyncContextManager[Session]:
        """Waits for a free slot in the pool, then connects within the connect timeout."""

    async def probe(self, connection: C, caller: Caller) -> None:
        """Raises `HostError` unless a new connection can be made and answers."""
        async with self.connect_anew(connection, caller) as session:
            try:
                async with asyncio.timeout(PING_SECONDS):
                    await session.ping()
            except TimeoutError:
                cause = f"It connected, but gave no answer in {PING_SECONDS} seconds. Try again."
                raise HostError("query_timeout", cause) from None

    def connect_anew(self, connection: C, caller: Caller) -> AbstractAsyncContextManager[Session]:
        """Bypasses the pool: a pooled connection still works after its password has changed."""
        return self.connect(connection, caller)

    def check_fans_out(self, connection: C) -> None:
        """Raises `Invalid` unless a collection can be used with this connection."""
        raise Invalid.at(
            "collection", f"A {connection.type} connection has no hosts to fan out to."
        )

    def for_member(self, connection: C, member: Member) -> C:
        """A copy of the connection that points at `member`. Raises `HostError` if not allowed."""
        raise NotImplementedError

    def address_of(self, connection: C, member: Member) -> Hashable | None:
        """Equal for two members that hold the same rows. None if only the connection can tell."""
        return None

    def schema_not_supported(self) -> HostError:
        return HostError(
            "schema_not_supported",
            f"Headrace cannot set a schema on {self.metadata.name}. Remove this member's `schema`.",
        )

    async def close(self) -> None:
        return None


class SqlDriver(Driver[C]):
    """A driver whose queries are SQL text. It accepts one statement that only reads."""

    dialect: ClassVar[Dialect]

    def prepare(self, connection: C, query: Query, values: Values) -> Statement:
        refuse_if_writable(connection)  # here, because every query of every run is prepared
        statement = bound_read(query, values, self.dialect_for(connection))
        self.check(statement)
        return statement

    def dialect_for(self, connection: C) -> Dialect:
        return self.dialect

    def check(self, statement: SqlStatement) -> None:
        """Raises `Invalid` for a statement that this system in particular must not be sent."""
