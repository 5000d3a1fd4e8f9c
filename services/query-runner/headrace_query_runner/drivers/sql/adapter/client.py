"""The interface that a driver on the adapter implements: one blocking vendor connection."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import SecretStr

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.drivers.sql.adapter.columns import ClientColumn, kind_named
from headrace_query_runner.drivers.values.row_collector import table_schemas
from headrace_query_runner.drivers.values.time_zones import host_zone, reported_zone
from headrace_query_runner.query.zone_names import is_offset
from headrace_shared.core.notices import Notice
from headrace_shared.models.connections.base import RemoteConnection
from headrace_shared.models.results import ColumnType, TableSchema
from headrace_shared.sql.binding.placeholders import SqlStatement

R = TypeVar("R", bound=RemoteConnection)

OWN_QUERY_SECONDS = 300


@dataclass(frozen=True)
class Result:
    columns: Sequence[ClientColumn]
    fetch: Callable[[int], Sequence[Sequence[Any]]]
    """Gives roughly that many more rows, and an empty sequence at the end."""
    notices: Sequence[Notice] = ()


class Client(ABC, Generic[R]):
    """Every method but `cancel` runs on the connection's own thread, and may raise anything."""

    ping_query: ClassVar[str] = "select 1"
    columns_query: ClassVar[str]
    """Gives each column's table, name and type's name, table by table."""
    time_zone_query: ClassVar[str]
    """Gives the session's time zone in its last column, as an IANA name or an offset."""
    kinds: ClassVar[Mapping[str, ColumnType]] = {}
    """Type names that are not standard SQL, or that mean something else here."""
    failures: ClassVar[Mapping[str, Callable[[], HostError]]] = {}
    """Maps a pattern in the client's error message to a specific error."""

    def __init__(self, connection: R) -> None:
        self.connection = connection
        self.handle: Any = None
        self.time_zone = ""
        """The session's time zone, as `find_time_zone` last found it."""
        self._knows_time_zone = False

    @abstractmethod
    def open(self) -> Any:
        """Imports the client and logs in. What it returns becomes `handle`.

        Where the connection has a `named_time_zone`, it puts the session in that zone.
        """

    @abstractmethod
    def execute(self, statement: SqlStatement, timeout_seconds: int) -> Result:
        """Pass the timeout to the server if it takes one, in case a cancel never reaches it."""

    @abstractmethod
    def cancel(self) -> None:
        """Called repeatedly from another thread, until `execute` or a fetch returns."""

    def reset(self) -> None:
        """Called after each result that was read to its end."""
        return

    def close(self) -> None:
        self.handle.close()

    def message(self, error: Exception) -> str:
        return str(error)

    def ping(self) -> None:
        self.rows(self.ping_query)

    def tables(self) -> list[TableSchema]:
        found = self.rows(self.columns_query)
        return table_schemas((table, name, self.kind(native)) for table, name, native in found)

    def find_time_zone(self) -> str:
        """Called before each query. An offset is not cached: daylight saving changes it."""
        if not self._knows_time_zone:
            name = self.session_time_zone()
            self._knows_time_zone = not is_offset(name)
            self.time_zone = "UTC" if name == "+00:00" else name
        return self.time_zone

    def session_time_zone(self) -> str:
        named = self.connection.named_time_zone
        return reported_zone(named) if named else self.ask_time_zone()

    def ask_time_zone(self) -> str:
        return reported_zone(str(self.rows(self.time_zone_query)[0][-1]))

    @property
    def run_zone(self) -> tzinfo | None:
        """The run's time zone on this host, if the run has one."""
        if not self.connection.time_zone:
            return None
        return host_zone(self.connection.named_time_zone or self.time_zone)

    def kind(self, type_name: str) -> ColumnType:
        return kind_named(type_name, self.kinds)

    def rows(self, sql: str) -> list[Sequence[Any]]:
        result = self.execute(SqlStatement(sql), OWN_QUERY_SECONDS)
        rows: list[Sequence[Any]] = []
        while more := result.fetch(10_000):
            rows += more
        self.reset()
        return rows

    @property
    def login_seconds(self) -> int:
        """Slightly longer than the connect timeout, whose error message is clearer."""
        return math.ceil(self.connection.connect_timeout_seconds) + 1


class DbapiClient(Client[R]):
    """For a client that follows PEP 249."""

    cursor: Any = None

    def execute(self, statement: SqlStatement, timeout_seconds: int) -> Result:
        self.cursor = self.handle.cursor()
        self.send(statement, timeout_seconds)
        return Result([self.column(each) for each in self.cursor.description or ()], self.fetch)

    def send(self, statement: SqlStatement, timeout_seconds: int) -> None:
        self.cursor.execute(statement.query, statement.arguments or None)

    def fetch(self, count: int) -> Sequence[Sequence[Any]]:
        rows: Sequence[Sequence[Any]] = self.cursor.fetchmany(count)
        return rows

    def column(self, described: Any) -> ClientColumn:
        """Takes an item of the cursor's `description`."""
        return ClientColumn(described[0], self.kind(str(described[1])))

    def reset(self) -> None:
        cursor, self.cursor = self.cursor, None
        if cursor is not None:
            cursor.close()
        self.roll_back()

    def roll_back(self) -> None:
        self.handle.rollback()

    def close(self) -> None:
        if self.cursor is not None:
            with suppress(Exception):  # it may report the cancel
                self.cursor.close()
        super().close()


def secret_text(secret: SecretStr | None) -> str:
    return secret.get_secret_value() if secret else ""


def required(secret: SecretStr | None, field: str) -> str:
    """Without a secret, a client would look for one on this machine or open a browser."""
    if not secret:
        advice = f"The connection has no `{field}`. An admin can enter it."
        raise HostError("authentication_failed", advice)
    return secret.get_secret_value()
