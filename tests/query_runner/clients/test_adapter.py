"""The adapter, on a real MariaDB."""

import asyncio
import socket
import threading
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from headrace_query_runner.drivers.base import HostError, Unreachable
from headrace_query_runner.drivers.sql.adapter.columns import (
    ClientColumn,
    single_precision,
    table_from,
)
from headrace_shared.core.errors import Invalid
from headrace_shared.core.notices import Code
from tests.query_runner.clients import example
from tests.query_runner.clients.asking import ask, connection_from, tables
from tests.query_runner.drivers.subjects import CREATE_ITEMS, ITEM_TYPES, ITEMS
from tests.support.ports import free_port
from tests.support.waiting import eventually

SLOW = "select benchmark(100000000000, md5('x'))"
ENDLESS = "select seq from seq_1_to_100000000000"


@pytest.fixture
def database(mariadb):
    database = mariadb.create_database(CREATE_ITEMS)
    for row in ITEMS:
        database.execute("insert into items values (%s, %s, %s, %s)", *row)
    return database


@pytest.fixture
def body(database):
    return database.connection() | {"type": "mysql"}


@pytest.fixture
def driver(resources):
    return example.ExampleDriver(resources)


async def until_running(database, query, count):
    sql = "select count(*) from information_schema.processlist where db = database() and info = %s"
    await asyncio.to_thread(eventually, lambda: database.execute(sql, query)[0][0] == count)


async def test_rows_keep_their_types_and_digits(driver, body):
    found = await ask(driver, body, "select *, 9007199254740995 as id from items order by 1")
    assert found.types == [*ITEM_TYPES.values(), "integer"]
    assert found.rows == [
        (id, name, price and Decimal(price), day and date.fromisoformat(day), 9007199254740995)
        for id, name, price, day in ITEMS
    ]


async def test_no_rows_still_have_their_columns(driver, body):
    found = await ask(driver, body, "select * from items where id < 0")
    assert (found.rows, found.types) == ([], list(ITEM_TYPES.values()))


async def test_values_match_literally(driver, body):
    for id, name, *_ in ITEMS[:4]:
        query = "select id from items where name = {{ n }} and id in ({{ ids }})"
        found = await ask(driver, body, query, n=("text", name), ids=("integer", (id, 5)))
        assert found.rows == [(id,)]


async def test_wide_rows_come_whole_and_a_few_megabytes_at_a_time(driver, body):
    found = await ask(driver, body, "select seq, repeat('x', 5000) from seq_1_to_3000")
    assert [row[0] for row in found.rows] == list(range(1, 3001))
    assert max(found.batch_bytes) < 5 * 2**20


async def test_the_row_cap_stops_the_server(driver, body, database):
    assert len((await ask(driver, body, ENDLESS, cap=250)).rows) == 250
    await until_running(database, ENDLESS, 0)


async def test_a_cancel_stops_the_server_and_the_next_query_runs(driver, body, database):
    asking = asyncio.create_task(ask(driver, body, SLOW))
    await until_running(database, SLOW, 1)
    asking.cancel()
    await until_running(database, SLOW, 0)
    assert (await ask(driver, body, "select 42")).rows == [(42,)]


async def test_a_cancel_that_came_too_early_is_repeated(driver, body, database, monkeypatch):
    cancelled, send, cancel = threading.Event(), driver.client.send, driver.client.cancel
    monkeypatch.setattr(driver.client, "send", lambda *a: (cancelled.wait(), send(*a)))
    monkeypatch.setattr(driver.client, "cancel", lambda own: (cancel(own), cancelled.set()))
    with pytest.raises(TimeoutError):
        await ask(driver, body, SLOW, seconds=0.2)
    others = "select count(*) from information_schema.processlist where db = database()"
    await asyncio.to_thread(eventually, lambda: database.execute(others)[0][0] == 1)


async def test_a_pooled_connection_sees_a_change_made_elsewhere(driver, body, database):
    query = "select connection_id(), count(*) from items"
    ((first, before),) = (await ask(driver, body, query)).rows
    database.execute("insert into items (id) values (6)")
    assert (await ask(driver, body, query)).rows == [(first, before + 1)]


async def test_only_reads(driver, body):
    for write in "delete from items", "with a as (select 1) delete from items", "select 1; drop x":
        with pytest.raises(Invalid) as refusal:
            await ask(driver, body, write)
        assert refusal.value.code == "not_read_only"


async def test_probe_and_schema(driver, body):
    await driver.probe(connection_from(body), None)
    assert await tables(driver, body) == {"items": ITEM_TYPES}


async def test_error_classes(driver, body):
    for change, query, code in [
        ({}, "select nonsense from items", "query_failed"),
        ({"password": "not-this-one"}, "select 1", "authentication_failed"),
        ({"port": free_port()}, "select 1", "connection_refused"),
    ]:
        with pytest.raises(HostError) as failure:
            await ask(driver, body | change, query)
        assert failure.value.code == code


async def test_a_failed_login_names_no_field_of_the_connection(driver, body, monkeypatch):
    monkeypatch.setattr(driver.client, "failures", {})
    with pytest.raises(HostError) as failure:
        await ask(driver, body | {"password": "not-this-one"}, "select 1")
    assert failure.value.code == "connection_failed"
    assert "Access denied for user '<user>'" in failure.value.detail


async def test_a_failed_query_does_not_name_the_host(driver, body):
    with pytest.raises(HostError, match="Unknown column '<host>'"):
        await ask(driver, body, f"select `{body['host']}`")


async def test_a_silent_host_ends_at_the_connect_deadline(driver, body):
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Unreachable) as failure:
        change = {"port": silent.getsockname()[1], "connect_timeout_seconds": 0.2}
        await ask(driver, body | change, "select 1")
    assert failure.value.code == "connect_timeout"


def test_a_zone_that_the_client_drops_is_warned_of():
    _, (notice,) = table_from([ClientColumn("at", "timestamptz")], [[datetime(2026, 1, 31)]])
    assert (notice.code, notice.column) == (Code.VALUES_LOST, "at")


def test_a_four_byte_float_gains_no_digits():
    table, _ = table_from([single_precision("x")], [[0.10000000149011612], [None]])
    assert table["x"].to_pylist() == [0.1, None]


def test_the_manual_shows_this_entry():
    page = Path(__file__).parents[3] / "docs" / "contributing" / "adding-a-driver.md"
    source = Path(example.__file__).read_text()
    assert source[source.index("TYPE_CODES") :] in page.read_text()
