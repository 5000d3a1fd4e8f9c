"""Takes over asyncpg's socket, which needs its private parts.

The session reads rows from the socket itself, which `python -m benchmarks postgres-rows` shows to
be several times cheaper than asyncpg's records.
"""

import asyncio
from typing import Any

from headrace_query_runner.drivers.values.wire_rows import BATCH_BYTES


class _Incoming(asyncio.StreamReaderProtocol):
    def eof_received(self) -> bool:
        super().eof_received()
        return False  # closes the transport, which shows that the connection has died


class PostgresClient:
    """A socket on which asyncpg has logged in, and which we then take over."""

    def __init__(self, connected: Any) -> None:
        self._connected = connected
        self.transport: asyncio.Transport = connected._transport
        self.reader = asyncio.StreamReader(limit=BATCH_BYTES // 2)
        incoming = _Incoming(self.reader)
        incoming.connection_made(self.transport)
        self.transport.set_protocol(incoming)

    async def cancel(self) -> None:
        """Sends a cancel request over a second connection."""
        await self._connected._cancel(asyncio.get_running_loop().create_future())

    def close(self) -> None:
        self._connected.terminate()
        self.transport.abort()
