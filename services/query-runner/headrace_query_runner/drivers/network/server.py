"""Drivers whose connections have a host, and so can fan out."""

from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from headrace_query_runner.drivers.network.allowed_hosts import allowed_target
from headrace_query_runner.drivers.network.failures import plaintext_refused
from headrace_query_runner.drivers.network.pooled_driver import DiallingDriver
from headrace_query_runner.query.dialects import Dialect
from headrace_query_runner.query.placeholders import bind_sql
from headrace_query_runner.query.read_only_guard import one_read
from headrace_query_runner.query.statements import Statement, Value
from headrace_shared.models.connections.plaintext import PlaintextRule
from headrace_shared.models.connections.sql import HostConnection
from headrace_shared.models.sources.collections import Member

S = TypeVar("S", bound=HostConnection)


class FleetDriver(DiallingDriver[S]):
    def check_fans_out(self, connection: S) -> None:
        return None

    def for_member(self, connection: S, member: Member) -> S:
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
