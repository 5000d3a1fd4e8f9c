"""One SSH connection, from its login until it is lost or no socket has used it for a while."""

import asyncio
import contextvars
import importlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from headrace_shared.models.connections.ssh import OfferedHostKey, SshTunnel
from headrace_shared.net.ssh import failures
from headrace_shared.net.ssh.failures import LoginError, TunnelError
from headrace_shared.net.ssh.sockets import TunnelSocket

IDLE_SECONDS = 5


class BastionLost(Exception):
    """The SSH connection has ended or gone silent. A new one may work."""


async def load_client() -> None:
    """Importing asyncssh takes long enough to hold up other requests."""
    try:
        await asyncio.to_thread(importlib.import_module, "headrace_shared.net.ssh.client")
    except ImportError:
        raise failures.not_installed() from None


class Bastion:
    """Create it after `load_client`. It calls `on_retired` once it takes no more sockets."""

    def __init__(self, tunnel: SshTunnel, on_retired: Callable[[], object]) -> None:
        from headrace_shared.net.ssh.client import SshClient

        self._client = SshClient(tunnel, self.retire)
        self._on_retired = on_retired
        self._is_retired = False
        self._users = 0
        self._idle_timer: asyncio.TimerHandle | None = None
        self._opening: set[asyncio.Task[TunnelSocket]] = set()
        # It outlives the request that first needs it.
        self._login = asyncio.create_task(self._log_in(), context=contextvars.Context())

    @property
    def offered(self) -> OfferedHostKey | None:
        return self._client.offered

    async def open_socket(self, host: str, port: int, deadline: float) -> TunnelSocket | None:
        """None if the host is silent until `deadline`. Raises `TunnelError` or `BastionLost`."""
        self._hold()
        try:
            may_be_stale = self._login.done()
            await self._wait_for_login(deadline)
            return await self._open(host, port, deadline, may_be_stale=may_be_stale)
        finally:
            self._release()

    def retire(self) -> None:
        """It closes once its sockets have."""
        if not self._is_retired:
            self._is_retired = True
            self._on_retired()
        if not self._users:
            self._login.cancel()
            if self._login.done() and not (self._login.cancelled() or self._login.result()):
                self._client.close()

    async def _log_in(self) -> LoginError | None:
        try:
            await self._client.log_in()
        except LoginError as error:
            return error
        return None

    async def _wait_for_login(self, deadline: float) -> None:
        await asyncio.wait([self._login], timeout=_seconds_until(deadline))
        is_silent = not self._login.done()
        if error := failures.bastion_down("gave no answer") if is_silent else self._login.result():
            self.retire()
            raise error.again()

    async def _open(
        self, host: str, port: int, deadline: float, *, may_be_stale: bool
    ) -> TunnelSocket | None:
        # Never cancelled: asyncssh would leave the channel open if the bastion then confirmed it.
        self._hold()
        opening = asyncio.create_task(self._client.open_socket(host, port, self._release))
        self._opening.add(opening)
        opening.add_done_callback(self._opening.discard)
        try:
            if may_be_stale:
                await self._require_an_answer(opening, _seconds_until(deadline) / 4)
            await asyncio.wait([opening], timeout=_seconds_until(deadline))
        except BaseException:
            opening.add_done_callback(_discard_socket)
            raise
        if not opening.done():
            opening.add_done_callback(_discard_socket)
            return None
        if isinstance(opening.exception(), TunnelError) and self._client.is_closed:
            self.retire()
            raise BastionLost
        return opening.result()

    async def _require_an_answer(self, opening: asyncio.Task[Any], seconds: float) -> None:
        """A ping tells a slow host from an SSH connection that a firewall has dropped."""
        await asyncio.wait([opening], timeout=seconds)
        if opening.done():
            return
        try:
            async with asyncio.timeout(seconds):
                await self._client.ping()
        except TimeoutError:
            if not opening.done():
                self.retire()
                raise BastionLost from None

    def _hold(self) -> None:
        self._users += 1
        if self._idle_timer:
            self._idle_timer.cancel()

    def _release(self) -> None:
        self._users -= 1
        if self._is_retired:
            self.retire()
        elif not self._users:
            self._idle_timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self.retire)


def _seconds_until(deadline: float) -> float:
    return max(deadline - asyncio.get_running_loop().time(), 0)


def _discard_socket(opening: asyncio.Task[TunnelSocket]) -> None:
    with suppress(TunnelError, OSError, asyncio.CancelledError):
        opening.result().close()
