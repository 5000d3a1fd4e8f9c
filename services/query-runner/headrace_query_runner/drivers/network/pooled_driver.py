"""What drivers that dial a server share: the pool and the connect deadline."""

import asyncio
from abc import abstractmethod
from collections.abc import Hashable
from contextlib import AbstractAsyncContextManager
from typing import Protocol, TypeVar

from headrace_query_runner.drivers.base import Driver, Session
from headrace_query_runner.drivers.network.failures import connect_timeout, network_failure
from headrace_query_runner.drivers.pool import Poolable
from headrace_shared.core.identity import Caller
from headrace_shared.models.connections.base import RemoteConnection

R = TypeVar("R", bound=RemoteConnection)

_NOT_DIALLED_WITH = {"name", "description", "groups", "secrets_set", "allowed_hosts"}


class PooledSession(Session, Poolable, Protocol):
    pass


class DiallingDriver(Driver[R]):
    @abstractmethod
    async def dial(self, connection: R) -> PooledSession:
        """Raises `HostError` or `OSError`. It is cancelled at the connect deadline."""

    def connect(self, connection: R, caller: Caller) -> AbstractAsyncContextManager[Session]:
        key = tuple(
            repr(value) if isinstance(value, dict | list) else value
            for field, value in connection
            if field not in _NOT_DIALLED_WITH
        )
        # A secret in a map has no value in its `repr`.
        return self._lease((key, *connection.secrets().items()), connection)

    def connect_anew(self, connection: R, caller: Caller) -> AbstractAsyncContextManager[Session]:
        return self._lease(None, connection)

    def _lease(self, key: Hashable, connection: R) -> AbstractAsyncContextManager[PooledSession]:
        return self.resources.pool.lease(key, lambda: self._dial_in_time(connection))

    async def _dial_in_time(self, connection: R) -> PooledSession:
        try:
            async with asyncio.timeout(connection.connect_timeout_seconds):
                return await self.dial(connection)
        except TimeoutError:
            raise connect_timeout(connection.connect_timeout_seconds) from None
        except OSError as error:
            raise network_failure(error) from None
