"""A driver alone, and the same rows through its library's public interface, as Arrow tables."""

from types import SimpleNamespace

import aiomysql
import asyncpg
import pyarrow as pa
from pydantic import TypeAdapter

from benchmarks import sales
from benchmarks.peers.postgres import run
from benchmarks.watch import Watch
from headrace_query_runner.drivers.base import Resources
from headrace_query_runner.drivers.pool import Pool
from headrace_query_runner.drivers.registry import DRIVERS
from headrace_query_runner.drivers.values.row_collector import RowCollector
from headrace_shared.models.connections import Connection

BATCH_ROWS = 10_000
TIMEOUT_SECONDS = 600
# The types that all three systems have.
_SCHEMA = sales.SCHEMA.set(4, pa.field("sold_at", pa.timestamp("us"))).set(
    5, pa.field("paid", pa.int64())
)


class _Tables(RowCollector):
    def __init__(self) -> None:
        super().__init__()
        self.tables: list[pa.Table] = []

    def add(self, rows: pa.Table) -> None:
        self.tables.append(rows)


def headrace(watch: Watch, connection: dict, sql: str) -> str:
    async def fetch() -> None:
        pool = Pool(max_connections=2, idle_seconds=TIMEOUT_SECONDS)
        settings = SimpleNamespace(max_reply_mb=64)
        driver = DRIVERS[model.type](Resources(settings, None, None, pool, None))
        statement = driver.prepare(model, sql, {})
        async with driver.connect(model, None) as session:
            with watch:
                await session.fetch(statement, sink, TIMEOUT_SECONDS)
        await pool.close()

    model, sink = TypeAdapter(Connection).validate_python(connection), _Tables()
    run(fetch())
    return _digest(sink.tables)


def aiomysql_cursor(watch: Watch, connection: dict, sql: str, converts: bool) -> str:
    """Unless it `converts`, aiomysql gives text and Arrow parses it, which is its fastest way."""

    async def fetch() -> None:
        options = _login(connection) | ({} if converts else {"conv": {}})
        async with aiomysql.connect(db=connection["database"], **options) as client:
            cursor = await client.cursor(aiomysql.SSCursor)
            with watch:
                await cursor.execute(sql)
                while rows := await cursor.fetchmany(BATCH_ROWS):
                    tables.append(_table(rows))

    tables: list[pa.Table] = []
    run(fetch())
    return _digest(tables)


def asyncpg_cursor(watch: Watch, connection: dict, sql: str) -> str:
    async def fetch() -> None:
        client = await asyncpg.connect(database=connection["database"], **_login(connection))
        async with client.transaction(readonly=True):
            with watch:
                cursor = await client.cursor(sql)
                while rows := await cursor.fetch(BATCH_ROWS):
                    tables.append(_table(rows))
        await client.close()

    tables: list[pa.Table] = []
    run(fetch())
    return _digest(tables)


def trino_cursor(watch: Watch, connection: dict, sql: str, converts: bool) -> str:
    """Unless it `converts`, the package gives text. Only then does it keep nanoseconds."""
    import trino

    address = connection["host"], connection["port"]
    options = {"timezone": "UTC", "legacy_primitive_types": not converts}
    tables = []
    with trino.dbapi.connect(*address, user="bench", **options) as client, watch:
        cursor = client.cursor().execute(sql)
        while rows := cursor.fetchmany(BATCH_ROWS):
            tables.append(_table(rows))
    return _digest(tables)


def _login(connection: dict) -> dict:
    return {field: connection[field] for field in ("host", "port", "user", "password")}


def _table(rows: list) -> pa.Table:
    """Text is parsed by Arrow. Other values are given their type, so that none is inferred."""
    columns = []
    for values, field in zip(zip(*rows, strict=True), _SCHEMA, strict=True):
        is_text = isinstance(values[0], str)
        columns.append(pa.array(values, pa.string() if is_text else field.type).cast(field.type))
    return pa.table(columns, schema=_SCHEMA)


def _digest(tables: list[pa.Table]) -> str:
    return sales.digest(pa.concat_tables(tables))
