"""Opens sockets through bastions. A process has one SSH connection for each `ssh` setting."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field

from headrace_shared.models.connections.ssh import OfferedHostKey, SshTunnel
from headrace_shared.net.ssh import failures
from headrace_shared.net.ssh.bastion import Bastion, BastionLost, load_client
from headrace_shared.net.ssh.failures import LoginError
from headrace_shared.net.ssh.sockets import TunnelSocket

_shared_bastions: dict[SshTunnel, Bastion] = {}


@dataclass
class Logins:
    """How the logins of one run or probe went."""

    bastions: dict[SshTunnel, Bastion] = field(default_factory=lambda: _shared_bastions)
    errors: dict[SshTunnel, LoginError] = field(default_factory=dict)
    offered: dict[SshTunnel, OfferedHostKey] = field(default_factory=dict)


_logins: ContextVar[Logins | None] = ContextVar("ssh_logins", default=None)


@contextmanager
def failing_once(logins: Logins | None = None) -> Iterator[None]:
    """Within it, a login that failed is not tried again.

    So a bastion that is down costs a fleet one timeout, and the next run still tries at once.
    """
    token = _logins.set(logins or Logins())
    try:
        yield
    finally:
        _logins.reset(token)


@contextmanager
def logging_in_anew() -> Iterator[Logins]:
    """For a probe, since a shared SSH connection still works after its key is revoked."""
    logins = Logins(bastions={})
    try:
        with failing_once(logins):
            yield logins
    finally:
        for bastion in list(logins.bastions.values()):
            bastion.retire()


async def open_socket(
    tunnel: SshTunnel, host: str, port: int, timeout_seconds: float
) -> TunnelSocket:
    """A Unix socket that leads to `host`. The caller closes it. Raises `TunnelError`."""
    logins = _logins.get() or Logins()
    if tunnel not in logins.bastions and tunnel not in logins.errors:
        await load_client()
    deadline = asyncio.get_running_loop().time() + timeout_seconds
    for _ in range(2):  # the first may find that the bastion has restarted
        with suppress(BastionLost):
            if opened := await _open_once(logins, tunnel, host, port, deadline):
                return opened
            raise failures.host_silent(timeout_seconds)
    raise failures.bastion_down("keeps closing the connection")


async def _open_once(
    logins: Logins, tunnel: SshTunnel, host: str, port: int, deadline: float
) -> TunnelSocket | None:
    if earlier := logins.errors.get(tunnel):
        raise earlier.again()
    bastions = logins.bastions
    if tunnel not in bastions:
        bastions[tunnel] = Bastion(tunnel, lambda: bastions.pop(tunnel))
    bastion = bastions[tunnel]
    try:
        return await bastion.open_socket(host, port, deadline)
    except LoginError as error:
        logins.errors[tunnel] = error.again()
        raise
    finally:
        if bastion.offered:
            logins.offered[tunnel] = bastion.offered
