"""Joins an SSH channel to one end of a socket pair. A database's client gets the other end.

A socket pair has no address, so no other program can connect to it.
"""

import asyncio
import socket
from collections.abc import Callable
from typing import cast

import asyncssh

from headrace_shared.net.ssh.sockets import TunnelSocket

# The bastion sends no more than this ahead of the client, so it bounds a channel's memory.
WINDOW_BYTES = 2 * 1024 * 1024


async def relayed_socket(
    ssh: asyncssh.SSHClientConnection, host: str, port: int, on_closed: Callable[[], None]
) -> TunnelSocket:
    """Calls `on_closed` once, even if it raises. The bastion resolves `host`."""
    try:
        ours, other = socket.socketpair()
    except OSError:
        on_closed()
        raise
    theirs = TunnelSocket(fileno=other.detach())
    try:
        loop = asyncio.get_running_loop()
        _, end = await loop.create_unix_connection(lambda: _SocketEnd(on_closed), sock=ours)
        session = _ChannelEnd(end, ssh, theirs)
        try:
            await ssh.create_connection(lambda: session, host, port, window=WINDOW_BYTES)
        except BaseException:
            end.transport.abort()
            raise
    except BaseException:
        theirs.close()
        raise
    theirs.setblocking(False)
    return theirs


class _SocketEnd(asyncio.Protocol):
    def __init__(self, on_closed: Callable[[], None]) -> None:
        self.channel: asyncssh.SSHTCPChannel[bytes] | None = None
        self._on_closed = on_closed
        self._is_full = False
        self._is_draining = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self.channel and not self.channel.is_closing():
            self.channel.write(data)

    def pause_writing(self) -> None:
        self._is_full = True
        if self.channel and not self._is_draining:
            self.channel.pause_reading()

    def resume_writing(self) -> None:
        """Takes all that the channel holds before it pauses again.

        asyncssh reopens the whole window as soon as any of it is read. Taking only a part would
        let the rest grow by a window each time.
        """
        self._is_full = False
        if self.channel:
            self._is_draining = True
            self.channel.resume_reading()
            self._is_draining = False
            if self._is_full:
                self.channel.pause_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        if self.channel:
            self.channel.close()
        self._on_closed()


class _ChannelEnd(asyncssh.SSHTCPSession[bytes]):
    def __init__(
        self, end: _SocketEnd, ssh: asyncssh.SSHClientConnection, theirs: TunnelSocket
    ) -> None:
        self._end = end
        self._ssh = ssh
        self._theirs = theirs
        self._transport = end.transport

    def connection_made(self, chan: asyncssh.SSHTCPChannel[bytes]) -> None:
        self._end.channel = chan

    def data_received(self, data: bytes, datatype: asyncssh.DataType) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)

    def pause_writing(self) -> None:
        if not self._transport.is_closing():
            self._transport.pause_reading()

    def resume_writing(self) -> None:
        if not self._transport.is_closing():
            self._transport.resume_reading()

    def eof_received(self) -> bool:
        self._transport.close()  # which first sends what it holds
        return False

    def connection_lost(self, exc: Exception | None) -> None:
        self._end.channel = None
        # `exc` is None if the bastion said goodbye, and asyncssh closes its channels before itself.
        asyncio.get_running_loop().call_soon(self._close)

    def _close(self) -> None:
        self._theirs.is_cut = self._ssh.is_closed() and not self._transport.is_closing()
        self._transport.close()
