"""What the drivers assume about their libraries' private parts. Check it before raising a cap.

The tests of each driver on a real server cover how those parts behave.
"""

import asyncio
import inspect
import re
import struct
from contextlib import asynccontextmanager, closing

import aiomysql
import asyncpg
import pytest
from asyncpg import connect_utils

from headrace_query_runner.drivers.base import HostError
from headrace_query_runner.drivers.documents.redis.client import RedisClient
from headrace_query_runner.drivers.sql.mysql import client as mysql
from headrace_query_runner.drivers.sql.postgres.client import PostgresClient
from headrace_shared.net import postgres
from tests.query_runner.clients.asking import connection_from


@asynccontextmanager
async def scripted_server(kind, greeting, *replies):
    """Sends one reply for each message that it gets. Gives a connection to itself."""

    async def talk(reader, writer):
        with closing(writer):
            writer.write(greeting)
            for reply in replies:
                await reader.read(4096)
                writer.write(reply)
            await reader.read()

    async with await asyncio.start_server(talk, "127.0.0.1", 0) as server:
        host, port = server.sockets[0].getsockname()
        yield connection_from({"type": kind, "host": host, "port": port, "tls": "disable"})


def packets(first_number, *payloads):
    numbered = enumerate(payloads, first_number)
    return b"".join(struct.pack("<I", len(each) | n << 24) + each for n, each in numbered)


MYSQL_GREETING = packets(
    0,
    b"\x0a8.4.0\0\1\0\0\0" + b"12345678\0" + struct.pack("<HBHHB10x", 0x8200, 45, 2, 0x0008, 21)
    + b"123456789012\0mysql_native_password\0",
)  # fmt: skip
OK, END = b"\0\0\0\2\0\0\0", b"\xfe\0\0\2\0"
COLUMN = b"\3def\0\0\0\1n\2id" + struct.pack("<BHIBHB2x", 12, 63, 11, 3, 1, 0)
FIELD = mysql.Field("n", "id", type_code=3, charsetnr=63, length=11, scale=0, flags=1)


async def test_aiomysql_reads_a_results_header_and_leaves_the_rows_on_the_socket():
    rows = packets(4, b"\x017", END)
    script = MYSQL_GREETING, packets(2, OK), packets(1, b"\1", COLUMN, END) + rows
    async with scripted_server("mysql", *script) as connection:
        with closing(client := await mysql.log_in(connection)):
            assert (await client.start_query("select id as n")).fields == [FIELD]
            assert await client.reader.readexactly(len(rows)) == rows
            assert client.is_open
    assert not client.is_open


async def test_aiomysql_lets_two_commands_share_a_round_trip():
    prepared = packets(1, struct.pack("<xIHHxH", 5, 1, 0, 0), COLUMN, END)
    script = MYSQL_GREETING, packets(2, OK), packets(1, OK) + prepared
    async with scripted_server("mysql", *script) as connection:
        with closing(client := await mysql.log_in(connection)):
            assert await client.prepare("select id as n", after="set @a = 1") == (5, [FIELD], 0)


def test_aiomysql_logs_in_through_the_methods_and_fields_that_we_override():
    assert "self._request_authentication()" in inspect.getsource(aiomysql.Connection._connect)
    login = inspect.getsource(aiomysql.Connection._request_authentication)
    for name in ("_read_packet", "_server_auth_plugin", "_client_auth_plugin"):
        assert f"self.{name}" in login


async def test_asyncpg_gives_up_its_socket_after_the_login():
    def message(kind, body):
        return kind + struct.pack("!i", len(body) + 4) + body

    login = message(b"R", b"\0" * 4) + message(b"S", b"server_version\x0017.0\0")
    script = b"", login + message(b"Z", b"I"), b"ours"
    async with scripted_server("postgres", *script) as connection:
        with closing(client := PostgresClient(await postgres.log_in(connection, "reader", None))):
            client.transport.write(b"anything")
            assert await client.reader.readexactly(4) == b"ours"


def test_asyncpg_builds_its_protocol_and_cancels_as_we_expect():
    assert re.findall(r"\bprotocol\.(\w+)\(", inspect.getsource(connect_utils)) == ["Protocol"]
    inspect.signature(asyncpg.Connection._cancel).bind("self", "waiter")


async def test_redis_reads_replies_through_our_limited_reader():
    def text(size):
        return b"$%d\r\n%b\r\n" % (size, b"x" * size)

    script = b"", b"%1\r\n+proto\r\n:3\r\n", b"+OK\r\n+OK\r\n", text(10), text(2**20)
    async with scripted_server("redis", *script) as connection:
        client = RedisClient(connection, max_reply_mb=1)
        await client.connect()
        await client.send_command("GET", "small")
        assert await client.read_response() == b"x" * 10
        await client.send_command("GET", "large")
        with pytest.raises(HostError) as failure:
            await client.read_response()
        await client.disconnect(nowait=True)
    assert failure.value.code == "reply_too_large"
