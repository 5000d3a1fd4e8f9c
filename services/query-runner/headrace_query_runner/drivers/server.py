"""Drivers whose connections have a host, and so can fan out."""

from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from headrace_query_runner.drivers.allowed_hosts import allowed_target
from headrace_query_runner.drivers.base import Statement, Value
from headrace_query_runner.drivers.dialling import DiallingDriver
from headrace_query_runner.drivers.failures import plaintext_refused
from headrace_query_runner.sql.dialects import Dialect
from headrace_query_runner.sql.placeholders import bind_sql
from headrace_query_runner.sql.reading import one_read
from headrace_shared.models.collections import Member
from headrace_shared.models.connections.plaintext import PlaintextRule
from headrace_shared.models.connections.sql import HostConnection

S = TypeVar("S", bound=HostConnection)


class FleetDriver(DiallingDriver[S]):
    def check_fans_out(self, connection: S) -> None:
        return None

    def locate(self, connection: S, member: Member) -> S:
        host, port = allowed_target(
            connection.host, connection.port, connection.allowed_hosts, member
        )
        if isinstance(connection, PlaintextRule) and not connection.can_log_in_to(host):
            raise plaintext_refused(connection)
        database = member.database or connection.database
        return connection.model_copy(update={"host": host, "port": port, "database": database})


class ServerDriver(FleetDriver[S]):
    """One that takes SQL."""

    dialect: ClassVar[Dialect]
    reads: ClassVar[tuple[str, ...]]
    """The words that a query may start with."""

    def prepare(
        self, connection: S, query: str | Mapping[str, Any], values: Mapping[str, Value]
    ) -> Statement:
        return one_read(bind_sql(query, values, self.dialect), self.dialect.syntax, self.reads)
