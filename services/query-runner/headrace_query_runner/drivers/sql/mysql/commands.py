"""The commands that aiomysql lacks, and a result's header, which it reads only for plain queries.

https://dev.mysql.com/doc/dev/mysql-server/latest/page_protocol_command_phase_ps.html
"""

import struct
from typing import Any, NamedTuple

from pymysql.constants import COMMAND
from pymysql.err import MySQLError
from pymysql.protocol import FieldDescriptorPacket

_COM_RESET_CONNECTION = 0x1F
_CURSOR_EXISTS = 0x40
_ALL_ROWS = 2**32 - 1


class Prepared(NamedTuple):
    id: int
    fields: list[Any]
    warning_count: int


class Header(NamedTuple):
    fields: list[Any]
    """None at all where the statement gives no result."""
    warning_count: int = 0
    has_cursor: bool = False
    """The server holds the rows, until they are fetched."""


async def query(login: Any, sql: str) -> Header:
    await login.query(sql, unbuffered=True)
    result, login._result = login._result, None
    return Header(result.fields if result.field_count else [])


async def prepare(login: Any, sql: str, *, after: str) -> Prepared | None:
    """Runs the statement `after` first, in the same round trip. None if `sql` is refused."""
    await login._execute_command(COMMAND.COM_QUERY, after)
    first_reply = login._next_seq_id
    await login._execute_command(COMMAND.COM_STMT_PREPARE, sql)
    second_reply, login._next_seq_id = login._next_seq_id, first_reply
    try:
        await login._read_ok_packet()
    except BaseException:
        login.close()  # the second reply is still to come
        raise
    login._next_seq_id = second_reply
    try:
        reply = (await login._read_packet()).get_all_data()
    except MySQLError:
        if login.closed:
            raise
        return None
    statement_id, columns, markers, warning_count = struct.unpack_from("<xIHHxH", reply)
    await _header(login, markers)
    return Prepared(statement_id, (await _header(login, columns)).fields, warning_count)


async def execute(login: Any, statement: Prepared, *, with_cursor: bool) -> Header:
    once = struct.pack("<IBI", statement.id, with_cursor, 1)
    await login._execute_command(COMMAND.COM_STMT_EXECUTE, once)
    return await _header(login, (await login._read_packet()).read_length_encoded_integer())


async def fetch_all(login: Any, statement: Prepared) -> None:
    everything = struct.pack("<II", statement.id, _ALL_ROWS)
    await login._execute_command(COMMAND.COM_STMT_FETCH, everything)


async def reset(login: Any) -> None:
    """Rolls back, and drops prepared statements, user variables and named locks."""
    await login._execute_command(_COM_RESET_CONNECTION, b"")
    await login._read_ok_packet()


async def _header(login: Any, field_count: int) -> Header:
    if not field_count:
        return Header([])
    fields = [await login._read_packet(FieldDescriptorPacket) for _ in range(field_count)]
    warning_count, status = struct.unpack_from("<xHH", (await login._read_packet()).get_all_data())
    return Header(fields, warning_count, bool(status & _CURSOR_EXISTS))
