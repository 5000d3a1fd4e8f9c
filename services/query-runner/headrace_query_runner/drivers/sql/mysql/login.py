"""Logging in to MySQL, without the defaults of aiomysql that are unsafe here."""

import struct
from typing import Any

import aiomysql
from pymysql.constants import CLIENT

from headrace_query_runner.drivers.base import HostError, Unreachable
from headrace_query_runner.drivers.network import failures
from headrace_query_runner.drivers.network.tls import tls_context
from headrace_shared.models.connections.sql import TlsServerConnection

DEFAULT_USER = "root"

_REFUSALS = {
    **dict.fromkeys((1045, 1698), failures.authentication_failed),
    **dict.fromkeys((1044, 1049), failures.unknown_database),
    **dict.fromkeys((1040, 1203, 1226), failures.too_many_connections),
}
_HOST_NOT_PRIVILEGED, _TLS_REQUIRED = 1130, 3159
_SERVER_LOST = 2013

# These send the password as it is, or encrypted to a key that the server sends unsigned.
_REVEALING_PLUGINS = ("mysql_clear_password", "sha256_password")
_REQUESTS_FOR_THE_PASSWORD = (
    *(b"\xfe%b\0" % plugin.encode() for plugin in _REVEALING_PLUGINS),  # a switch to one of those
    b"\x01\x04",  # caching_sha2_password's full authentication
)


class Login(aiomysql.Connection):  # type: ignore[misc]
    def __init__(self, connection: TlsServerConnection) -> None:
        password = connection.password.get_secret_value() if connection.password else ""
        super().__init__(
            host=connection.host,
            port=connection.port,
            user=connection.user or DEFAULT_USER,
            password=password.encode().decode("latin1"),  # aiomysql encodes it as Latin-1
            db=connection.database,
            charset="utf8mb4",
            autocommit=None,
            local_infile=False,
            ssl=tls_context(connection),
            program_name="headrace",
        )
        self.client_flag &= ~CLIENT.MULTI_STATEMENTS
        self._needs_tls = connection.tls not in ("disable", "prefer")
        self._settings = connection
        self._gives_only_proofs = False

    async def _request_authentication(self) -> None:
        # Left alone, aiomysql sends the password unencrypted to a server that offers no TLS.
        if not self.server_capabilities & CLIENT.SSL:
            if self._needs_tls:
                raise failures.tls_not_offered()
            self.client_flag &= ~CLIENT.SSL
        self._gives_only_proofs = self._settings.withholds_credential_from(self._settings.host)
        if self._gives_only_proofs and self._server_auth_plugin in _REVEALING_PLUGINS:
            # That is only the server's default. It will ask again if this user needs it.
            self._client_auth_plugin = "mysql_native_password"
        await super()._request_authentication()
        self._gives_only_proofs = False  # a row may start with the same bytes

    async def _read_packet(self, *kind: Any) -> Any:
        packet = await super()._read_packet(*kind)
        if self._gives_only_proofs and packet.get_all_data().startswith(_REQUESTS_FOR_THE_PASSWORD):
            raise failures.plaintext_refused(self._settings)
        return packet


async def log_in(connection: TlsServerConnection) -> Any:
    """Raises `HostError` or `OSError`."""
    login = Login(connection)
    try:
        await login._connect()
    except aiomysql.MySQLError as error:
        raise _refusal(error, connection) from None
    except (struct.error, IndexError, ValueError):
        raise failures.wrong_protocol("MySQL") from None
    except BaseException:
        login.close()
        raise
    return login


def _refusal(error: Any, connection: TlsServerConnection) -> Exception:
    number = error.args[0]
    if isinstance(error.__cause__, OSError):
        return error.__cause__
    if number in _REFUSALS:
        return _REFUSALS[number]()
    if number == _HOST_NOT_PRIVILEGED:
        cause = "The database has no user that may connect from the Headrace server. Grant one."
        return HostError("authentication_failed", cause)
    if number == _TLS_REQUIRED:
        return failures.tls_failed("The server takes only TLS. Set `tls` to require or verify-full")
    if not isinstance(number, int) or number == _SERVER_LOST:
        return failures.wrong_protocol("MySQL")
    said = connection.redact(str(error.args[-1]))
    return Unreachable("not_ready", f"The database refused to connect: {said}")
