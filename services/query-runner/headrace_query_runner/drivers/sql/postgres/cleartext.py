"""Refusing a server that asks for the password itself, for which asyncpg has no option."""

import asyncio
import struct
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from asyncpg import connect_utils, protocol

_HEADER = struct.Struct("!cI")
_AUTHENTICATION = b"R"
_ACCEPTED, _CLEARTEXT_PASSWORD = struct.pack("!I", 0), struct.pack("!I", 3)


class CleartextAsked(Exception):
    pass


@dataclass(frozen=True)
class ProofOnly:
    """Give it to `asyncpg.connect` as the password. It is no text, so asyncpg cannot send it."""

    password: str = field(repr=False)


class _ProofOnlyProtocol(protocol.Protocol):
    """Until the login is accepted, asyncpg gets only whole messages, each looked at first."""

    def __init__(self, address: Any, connected: asyncio.Future[None], *rest: Any) -> None:
        super().__init__(address, connected, *rest)
        self._connected = connected
        self._pending = b""
        self._is_accepted = False

    def data_received(self, data: Any) -> None:
        self._pending += data
        while not self._is_accepted:
            if len(self._pending) < _HEADER.size:
                return
            kind, length = _HEADER.unpack_from(self._pending)
            end = max(1 + length, _HEADER.size)
            if len(self._pending) < end or self._connected.done():
                return
            message, self._pending = self._pending[:end], self._pending[end:]
            request = message[_HEADER.size :][:4] if kind == _AUTHENTICATION else None
            if request == _CLEARTEXT_PASSWORD:
                self._connected.set_exception(CleartextAsked())
                return
            self._is_accepted = request == _ACCEPTED
            super().data_received(message)
        if self._pending:
            rest, self._pending = self._pending, b""
            super().data_received(rest)


def _protocol_for(address: Any, connected: Any, params: Any, *rest: Any) -> protocol.Protocol:
    if not isinstance(params.password, ProofOnly):
        return protocol.Protocol(address, connected, params, *rest)
    params = params._replace(password=params.password.password)
    return _ProofOnlyProtocol(address, connected, params, *rest)


connect_utils.protocol = SimpleNamespace(Protocol=_protocol_for)  # type: ignore[attr-defined]
