"""Base classes for drivers that connect to a server: pooling, the connect timeout, fan-out."""

import asyncio
from abc import abstractmethod
from collections.abc import Hashable
from contextlib import AbstractAsyncContextManager, suppress
from typing import ClassVar, Literal, Protocol, TypeVar

from headrace_query_runner.drivers.base import Driver, HostError, Resources, Session
from headrace_query_runner.drivers.network.failures import (
    connect_timeout,
    network_failure,
    plaintext_refused,
    tunnel_failure,
)
from headrace_query_runner.drivers.pool import Poolable
from headrace_shared.core.identity import Caller
from headrace_shared.models.connections.allow_list import AllowList
from headrace_shared.models.connections.base import RemoteConnection
from headrace_shared.models.connections.hosts import plain_host
from headrace_shared.models.connections.plaintext import PlaintextRule
from headrace_shared.models.connections.sql import HostConnection
from headrace_shared.models.sources.members import Member
from headrace_shared.net.ssh.failures import TunnelError

R = TypeVar("R", bound=RemoteConnection)

_NOT_IN_POOL_KEY = {"name", "description", "groups", "secrets_set", "allowed_hosts"}

S = TypeVar("S", bound=HostConnection)


class PooledSession(Session, Poolable, Protocol):
    pass


class PooledDriver(Driver[R]):
    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        self._tunnel_by_connection: dict[str | None, int] = {}

    @abstractmethod
    async def dial(self, connection: R) -> PooledSession:
        """Raises `HostError`, `OSError` or `TunnelError`. The connect timeout cancels it."""

    def connect(self, connection: R, caller: Caller) -> AbstractAsyncContextManager[Session]:
        self._let_go_of_edited_tunnel(connection)
        key = tuple(
            repr(value) if isinstance(value, dict | list) else value
            for field, value in connection
            if field not in _NOT_IN_POOL_KEY
        )
        # `repr` masks the secrets inside a dict, so they are added separately.
        return self._lease((key, *connection.secrets().items()), connection)

    def connect_anew(self, connection: R, caller: Caller) -> AbstractAsyncContextManager[Session]:
        return self._lease(None, connection)

    def _lease(self, key: Hashable, connection: R) -> AbstractAsyncContextManager[PooledSession]:
        pool, group = self.resources.pool, hash(connection.tunnel)
        return pool.lease(key, lambda: self._dial_in_time(connection), group)

    def _let_go_of_edited_tunnel(self, connection: R) -> None:
        """Idle connections would keep the login to the earlier bastion open."""
        earlier = self._tunnel_by_connection.pop(connection.name, None)
        if earlier not in (None, hash(connection.tunnel)):
            self.resources.pool.close_idle_of(earlier)
        if connection.tunnel:
            self._tunnel_by_connection[connection.name] = hash(connection.tunnel)

    async def _dial_in_time(self, connection: R) -> PooledSession:
        try:
            async with asyncio.timeout(connection.dial_seconds):
                return await self.dial(connection)
        except TimeoutError:
            raise connect_timeout(connection.dial_seconds) from None
        except OSError as error:
            raise network_failure(error) from None
        except TunnelError as error:
            raise tunnel_failure(error) from None


class HostDriver(PooledDriver[S]):
    """A driver whose connections have a host and a port, and so can fan out."""

    schema_is: ClassVar[Literal["database", "default_schema", "search_path"] | None] = None
    """What a member's `schema` sets. None if it cannot be set, and such a member fails."""

    def _lease(self, key: Hashable, connection: S) -> AbstractAsyncContextManager[PooledSession]:
        if key and self.schema_is == "default_schema":  # a member's is checked more strictly
            key = key, connection.member_schema
        return super()._lease(key, connection)

    def check_fans_out(self, connection: S) -> None:
        return None

    def for_member(self, connection: S, member: Member) -> S:
        host, port = allowed_target(
            connection.host, connection.port, connection.allowed_hosts, member
        )
        if isinstance(connection, PlaintextRule) and not connection.can_log_in_to(host):
            raise plaintext_refused(connection)
        fields = {"host": host, "port": port, "database": self._database(connection, member)}
        if schema := member.schema_name:
            if self.schema_is is None:
                raise self.schema_not_supported()
            if self.schema_is == "database" and member.database not in (None, schema):
                raise HostError(
                    "invalid_member",
                    f"On {self.metadata.name} a schema is a database, and this member names two. "
                    "Give either `database` or `schema`.",
                )
            if self.schema_is == "default_schema":
                if not fields["database"]:
                    raise HostError("invalid_member", "A `schema` needs its `database`. Give both.")
                fields["default_schema"] = schema
            connection = connection.in_schema(schema)
        return connection.model_copy(update=fields)

    def address_of(self, connection: S, member: Member) -> Hashable | None:
        if not (host := member.host or connection.host):
            return None
        with suppress(ValueError):  # such a host is refused later, by `for_member`
            host = plain_host(host).removesuffix(".")
        own_database, own_schema = self.defaults_of(connection)
        schema = None if self.schema_is == "database" else member.schema_name or own_schema
        database = self._database(connection, member) or own_database
        return connection.bastion_address, host, member.port or connection.port, database, schema

    def defaults_of(self, connection: S) -> tuple[str | None, str | None]:
        """The database and the schema that a session starts in if its member names neither."""
        return None, getattr(connection, "default_schema", None)

    def _database(self, connection: S, member: Member) -> str | None:
        schema = member.schema_name if self.schema_is == "database" else None
        return member.database or schema or connection.database


def allowed_target(
    own_host: str, own_port: int, allowed_hosts: AllowList, member: Member
) -> tuple[str, int]:
    """A member's host and port, checked because it gets the password. Raises `HostError`."""
    try:
        host = plain_host(member.host) if member.host else own_host
    except ValueError as error:
        raise HostError("host_not_allowed", f"Headrace did not connect. {error}.") from None
    port = member.port or own_port
    if (host, port) != (own_host, own_port) and not allowed_hosts.allows_host(host, port, own_port):
        raise HostError(
            "host_not_allowed",
            "This host and port match none of the connection's `allowed_hosts`, so Headrace "
            "did not connect. An admin can add it there.",
        )
    return host, port
