"""The only file that uses private parts of aiomysql and PyMySQL. It needs them for four things.

- A safe login: by default aiomysql gives up TLS, or reveals the password, if the server asks.
- A login over a socket from an SSH tunnel, as aiomysql can only dial by itself.
- Prepared statements, which aiomysql lacks. Only they return a FLOAT or a BIT exactly.
- Reading rows from the socket, which `python -m benchmarks mysql-rows` shows to be several times
  cheaper than a cursor.

https://dev.mysql.com/doc/dev/mysql-server/latest/page_protocol_command_phase_ps.html
"""

import asyncio
import ssl
import struct
from typing import Any, NamedTuple, cast

import aiomysql
from pymysql.constants import CLIENT, COMMAND
from pymysql.err import MySQLError, raise_mysql_exception
from pymysql.protocol import FieldDescriptorPacket

from headrace_query_runner.drivers.base import HostError, Unreachable
from headrace_query_runner.drivers.network import failures
from headrace_query_runner.drivers.network.tls import tls_context
from headrace_shared.models.connections.sql import TlsServerConnection
from headrace_shared.net.ssh.tunnels import open_socket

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

_COM_RESET_CONNECTION = 0x1F
_CURSOR_EXISTS = 0x40
_ALL_ROWS = 2**32 - 1


class Field(NamedTuple):
    """A column's definition, under the names that PyMySQL uses."""

    name: str
    org_name: str
    type_code: int
    charsetnr: int
    length: int
    scale: int
    flags: int


class Prepared(NamedTuple):
    id: int
    fields: list[Field]
    warning_count: int


class Header(NamedTuple):
    fields: list[Field]
    """Empty if the statement returns no result."""
    warning_count: int = 0
    has_cursor: bool = False
    """The server holds the rows until `fetch_all`."""


class MysqlClient(aiomysql.Connection):  # type: ignore[misc]
    _result: Any
    _next_seq_id: int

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
        self._refuses_cleartext = False

    async def _connect(self) -> None:
        given, seconds = self._settings, self._settings.connect_timeout_seconds
        if given.tunnel is None:
            await super()._connect()
            return
        opened = await open_socket(given.tunnel, given.host, given.port, seconds)
        self._reader, self._writer = await aiomysql.connection._open_connection(sock=opened)
        self._next_seq_id = 0
        try:
            await self._get_server_information()
            await self._request_authentication()
        except BaseException:
            self.close()
            raise

    async def _request_authentication(self) -> None:
        # By default aiomysql sends the password unencrypted to a server that offers no TLS.
        if not self.server_capabilities & CLIENT.SSL:
            if self._needs_tls:
                raise failures.tls_not_offered()
            self.client_flag &= ~CLIENT.SSL
        self._refuses_cleartext = self._settings.withholds_credential_from(self._settings.host)
        if self._refuses_cleartext and self._server_auth_plugin in _REVEALING_PLUGINS:
            # That is only the server's default plugin. It asks again if this user needs it.
            self._client_auth_plugin = "mysql_native_password"
        await super()._request_authentication()
        self._refuses_cleartext = False  # a row may start with the same bytes

    async def _read_packet(self, *kind: Any) -> Any:
        packet = await super()._read_packet(*kind)
        if self._refuses_cleartext and packet.get_all_data().startswith(_REQUESTS_FOR_THE_PASSWORD):
            raise failures.plaintext_refused(self._settings)
        return packet

    @property
    def reader(self) -> asyncio.StreamReader:
        """After a result's header, its rows are read from here."""
        return cast(asyncio.StreamReader, self._reader)

    @property
    def is_open(self) -> bool:
        return not (self.closed or self._reader.eof_received or self._reader.exception())

    async def start_query(self, sql: str) -> Header:
        await self.query(sql, unbuffered=True)
        result, self._result = self._result, None
        return Header([_field(each) for each in result.fields] if result.field_count else [])

    async def prepare(self, sql: str, *, after: str) -> Prepared | None:
        """Runs `after`, then prepares `sql`, in one round trip. None if the server refuses to."""
        await self._execute_command(COMMAND.COM_QUERY, after)
        first_reply = self._next_seq_id
        await self._execute_command(COMMAND.COM_STMT_PREPARE, sql)
        second_reply, self._next_seq_id = self._next_seq_id, first_reply
        try:
            await self._read_ok_packet()
        except BaseException:
            self.close()  # the second reply is still to come
            raise
        self._next_seq_id = second_reply
        try:
            reply = (await self._read_packet()).get_all_data()
        except MySQLError:
            if self.closed:
                raise
            return None
        statement_id, columns, markers, warning_count = struct.unpack_from("<xIHHxH", reply)
        await self._header(markers)
        return Prepared(statement_id, (await self._header(columns)).fields, warning_count)

    async def execute(self, statement: Prepared, *, with_cursor: bool) -> Header:
        once = struct.pack("<IBI", statement.id, with_cursor, 1)
        await self._execute_command(COMMAND.COM_STMT_EXECUTE, once)
        return await self._header((await self._read_packet()).read_length_encoded_integer())

    async def fetch_all(self, statement: Prepared) -> None:
        everything = struct.pack("<II", statement.id, _ALL_ROWS)
        await self._execute_command(COMMAND.COM_STMT_FETCH, everything)

    async def reset(self) -> None:
        """Rolls back, and drops prepared statements, user variables and named locks."""
        await self._execute_command(_COM_RESET_CONNECTION, b"")
        await self._read_ok_packet()

    async def _header(self, field_count: int) -> Header:
        if not field_count:
            return Header([])
        fields = [
            _field(await self._read_packet(FieldDescriptorPacket)) for _ in range(field_count)
        ]
        warning_count, status = struct.unpack_from(
            "<xHH", (await self._read_packet()).get_all_data()
        )
        return Header(fields, warning_count, bool(status & _CURSOR_EXISTS))


async def log_in(connection: TlsServerConnection) -> MysqlClient:
    """Raises `HostError`, `OSError` or `TunnelError`."""
    client = MysqlClient(connection)
    try:
        await client._connect()
    except aiomysql.MySQLError as error:
        raise _refusal(error, connection) from None
    except ssl.SSLError:  # a failed check of the certificate is a `ValueError` too
        raise
    except (struct.error, IndexError, ValueError):
        raise failures.wrong_protocol("MySQL") from None
    except BaseException:
        client.close()
        raise
    return client


def raise_error(packet: bytes) -> None:
    raise_mysql_exception(packet)


def _field(packet: Any) -> Field:
    return Field(*(getattr(packet, name) for name in Field._fields))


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
        return failures.tls_failed("The server requires TLS. Set `tls` to require or verify-full")
    if not isinstance(number, int) or number == _SERVER_LOST:
        return failures.wrong_protocol("MySQL")
    reason = connection.redact(str(error.args[-1]))
    return Unreachable("not_ready", f"The database refused to connect: {reason}")
