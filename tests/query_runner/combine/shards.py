"""The same seeded sales as shards on several engines, and as one database that holds them all."""

import random
import sqlite3
from contextlib import closing

import duckdb

from tests.support.headrace import unique_name

REGIONS = ["north", "North", "south", "south ", "East", "éast", "west-1", "Zed", "", None]
SKUS = [f"p{number}" for number in range(12)]
_COLUMNS = (
    "id integer, sku {text}, region {text}, customer integer, qty integer, big bigint, "
    "amount decimal(12, 2), weight double precision, paid boolean, day date"
)


def sales_by_shard(seed, count):
    """The first shard is empty, and the second is all null."""
    generator, ids = random.Random(seed), iter(range(1, 10_000))

    def sale(shard):
        values = [
            generator.choice(SKUS[shard % 3 :]),
            generator.choice(REGIONS),
            generator.randrange(25),
            generator.randrange(-3, 9 + shard),
            10**15 + generator.randrange(7),
            generator.randrange(-500, 9000 * shard) / 100,
            generator.randrange(-8, 400) / 4,  # their sums are exact in any order
            generator.random() < 0.8,
            f"2026-{generator.randrange(1, 4):02}-{generator.randrange(1, 5):02}",
        ]
        return [next(ids), *(value if generator.random() < 0.9 else None for value in values)]

    shards = [[], [[next(ids), *[None] * 9] for _ in range(3)]]
    return shards + [[sale(n) for _ in range(generator.randrange(10, 70))] for n in range(2, count)]


def setup_sql(rows, text, *, with_source=False):
    def literal(value):
        return "null" if value is None else repr(value)

    columns = _COLUMNS.format(text=text) + (f", _source {text}" if with_source else "")
    products = ", ".join(f"('{sku}', 'kind{n % 3}', {n}.25)" for n, sku in enumerate(SKUS[1:]))
    values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
    return (
        f"create table sales ({columns}); "
        f"create table products (sku {text}, kind {text}, price decimal(8, 2)); "
        f"insert into products values {products}; "
        + (f"insert into sales values {values}" if rows else "select 1")
    )


def save_database(headrace, engine, sql):
    """Gives its connection's name. `engine` is a server, or `sqlite` or `duckdb`."""
    name = unique_name()
    if not isinstance(engine, str):
        body = engine.create_database(sql).connection()
    elif engine == "sqlite":
        with closing(sqlite3.connect(headrace.files_dir / name)) as file:
            file.executescript(sql)
        body = {"type": engine, "path": name}
    else:
        with duckdb.connect(headrace.files_dir / name) as file:
            file.execute(sql)
        body = {"type": engine, "path": name}
    headrace.admin.save(f"connections/{name}", body)
    return name


def fleet_of(headrace, *databases):
    """A combined source without its query. Each database is an engine and its setup SQL."""
    names = [save_database(headrace, engine, sql) for engine, sql in databases]
    hosts = [{"connection": name, "label": f"s{n}"} for n, name in enumerate(names)]
    return {"connection": names[-1], "collection": {"hosts": hosts}, "combine": True}


def sharded_and_whole(headrace, engines, seed, text="varchar(20)"):
    """The last engine is that of the source's connection, and of the whole database."""
    shards = sales_by_shard(seed, len(engines))
    setups = (setup_sql(rows, text) for rows in shards)
    every_row = [[*row, f"s{n}"] for n, rows in enumerate(shards) for row in rows]
    whole = save_database(headrace, engines[-1], setup_sql(every_row, text, with_source=True))
    return fleet_of(headrace, *zip(engines, setups, strict=True)), {"connection": whole}
