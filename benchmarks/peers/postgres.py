"""Bare asyncpg, on the event loop that Headrace uses, with connections that stay open."""

import asyncio
import json
from collections import Counter
from functools import cache
from itertools import chain

import asyncpg
import uvloop

from benchmarks import sales
from benchmarks.watch import Watch

run = asyncio.Runner(loop_factory=uvloop.new_event_loop).run


@cache
def _connection(url: str) -> asyncpg.Connection:
    return run(asyncpg.connect(url))


def bare_copy(watch: Watch, url: str, sql: str) -> str:
    """The floor: the server's text, thrown away."""

    async def discard(_: bytes) -> None:
        pass

    connection = _connection(url)
    with watch:
        return run(connection.copy_from_query(sql, output=discard, format="csv"))


def dicts(watch: Watch, url: str, sql: str) -> str:
    async def fetch() -> None:
        rows.extend(dict(record) for record in await connection.fetch(sql))

    connection, rows = _connection(url), []
    with watch:
        run(fetch())
        body = json.dumps(rows, default=str).encode()
    return _digest(json.loads(body))


def gather(watch: Watch, urls: list[str], sql: str, at_once: int) -> str:
    connections, slots, records = [_connection(url) for url in urls], asyncio.Semaphore(at_once), []

    async def ask(connection: asyncpg.Connection) -> None:
        async with slots:
            records.extend(await connection.fetch(sql))

    async def ask_all() -> None:
        await asyncio.gather(*map(ask, connections))

    with watch:
        run(ask_all())
    return _digest(records)


def top_ten(watch: Watch, urls: list[str], sql: str) -> list[str]:
    """Merges each product's sum and count by hand."""
    connections, sums, counts = [_connection(url) for url in urls], Counter(), Counter()

    async def ask_all() -> list[list[asyncpg.Record]]:
        return await asyncio.gather(*(each.fetch(sql) for each in connections))

    with watch:
        for sku, total, count in chain.from_iterable(run(ask_all())):
            sums[sku] += total
            counts[sku] += count
        ranked = sorted((-sums[sku] / counts[sku], sku) for sku in sums)
    return [f"{sku} {-float(mean):.9f}" for mean, sku in ranked[:10]]


def averages(watch: Watch, url: str, sql: str) -> list[str]:
    connection = _connection(url)
    with watch:
        means = run(connection.fetch(sql))
    return [f"{sku} {float(mean):.9f}" for sku, mean in means]


def _digest(rows: list) -> str:
    return sales.digest({name: [row[name] for row in rows] for name in sales.SCHEMA.names})
