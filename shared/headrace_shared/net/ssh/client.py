"""Logs in to a bastion with asyncssh, and translates its errors.

It uses one private part, `_make_keepalive_request`, as asyncssh has no public way to ping.
"""

from collections.abc import Callable

import asyncssh
from cryptography.hazmat.primitives import serialization

from headrace_shared.models.connections.ssh import OfferedHostKey, SshTunnel
from headrace_shared.models.connections.ssh_keys import load_private_key
from headrace_shared.net.ssh import failures
from headrace_shared.net.ssh.relay import relayed_socket
from headrace_shared.net.ssh.sockets import TunnelSocket

KEEPALIVE_SECONDS = 15
KEEPALIVES_MISSED = 3

# By the type of key, in OpenSSH's order of preference. RSA with SHA-1 is left out.
_HOST_KEY_ALGORITHMS = {
    "ssh-ed25519": ["ssh-ed25519"],
    **{name: [name] for name in (f"ecdsa-sha2-nistp{bits}" for bits in (256, 384, 521))},
    "ssh-rsa": ["rsa-sha2-512", "rsa-sha2-256"],
}
# asyncssh's first choice, ChaCha20, takes it several times as much CPU for each packet.
_PREFER_AES = "^aes128-gcm@openssh.com,aes256-gcm@openssh.com"


class SshClient(asyncssh.SSHClient):
    def __init__(self, tunnel: SshTunnel, on_lost: Callable[[], None]) -> None:
        self._tunnel = tunnel
        self._on_lost = on_lost
        self._trusted = list(map(asyncssh.import_public_key, (tunnel.host_key or "").splitlines()))
        self._ssh: asyncssh.SSHClientConnection
        self.offered: OfferedHostKey | None = None

    @property
    def is_closed(self) -> bool:
        return self._ssh.is_closed()

    async def log_in(self) -> None:
        """Raises `LoginError`. The host key is checked before the user's name or key is sent."""
        tunnel = self._tunnel
        known_types = {key.get_algorithm() for key in self._trusted}
        types = sorted(_HOST_KEY_ALGORITHMS, key=lambda each: each not in known_types)
        try:
            # Each option that is off here would read the home folder or the environment.
            self._ssh = await asyncssh.connect(
                tunnel.host,
                tunnel.port,
                config=None,
                client_factory=lambda: self,
                username=tunnel.user,
                client_keys=self._own_keys(),
                preferred_auth="publickey",
                agent_path=None,
                gss_host=None,
                x509_trusted_certs=None,
                x509_trusted_cert_paths=[],
                known_hosts=([], [], []),  # so `validate_host_public_key` decides
                server_host_key_algs=[name for t in types for name in _HOST_KEY_ALGORITHMS[t]],
                encryption_algs=_PREFER_AES,
                compression_algs=None,
                login_timeout=0,  # the caller has its own
                keepalive_interval=KEEPALIVE_SECONDS,
                keepalive_count_max=KEEPALIVES_MISSED,
            )
        except (asyncssh.Error, OSError, ValueError) as error:
            raise self._login_error(error) from None

    async def open_socket(
        self, host: str, port: int, on_closed: Callable[[], None]
    ) -> TunnelSocket:
        """Raises `TunnelError`."""
        try:
            return await relayed_socket(self._ssh, host, port, on_closed)
        except asyncssh.ChannelOpenError as error:
            if error.code == asyncssh.OPEN_CONNECT_FAILED:
                raise failures.host_not_reached(error.reason) from None
            raise failures.forwarding_refused() from None

    async def ping(self) -> None:
        await self._ssh._make_keepalive_request()

    def close(self) -> None:
        self._ssh.close()

    def validate_host_public_key(
        self, host: str, addr: str, port: int, key: asyncssh.SSHKey
    ) -> bool:
        self.offered = OfferedHostKey(
            host_key=key.export_public_key().decode().strip(),
            fingerprint=key.get_fingerprint(),
            confirmed=key in self._trusted,
        )
        return self.offered.confirmed

    def connection_lost(self, exc: Exception | None) -> None:
        self._on_lost()

    def _own_keys(self) -> list[asyncssh.SSHKey] | None:
        """None, as an empty list would load the default keys."""
        if not self._tunnel.private_key:
            return None
        text = load_private_key(self._tunnel.private_key.get_secret_value()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.OpenSSH,
            serialization.NoEncryption(),
        )
        return [asyncssh.import_private_key(text)]

    def _login_error(self, error: Exception) -> failures.LoginError:
        if self.offered and not self.offered.confirmed:
            refusal = failures.host_key_changed if self._trusted else failures.host_key_missing
            return refusal(self.offered.fingerprint)
        match error:
            case asyncssh.PermissionDenied():
                has_key = self._tunnel.private_key
                return failures.key_refused() if has_key else failures.no_private_key()
            case asyncssh.KeyExchangeFailed() | asyncssh.HostKeyNotVerifiable():
                return failures.no_common_algorithm()
            case OSError():
                return failures.bastion_not_reached(error)
            case ValueError():
                return failures.unusable_setting(str(error))
        return failures.bastion_down("closed the connection, or does not speak SSH")
