"""The drivers that the shared suite runs on. To add one, add an entry to `SUBJECTS`.

A driver whose server should end with its tests has its entry in its own module, as Trino does.
"""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field

from tests.support.headrace import unique_name
from tests.support.ports import free_port

ITEM_TYPES = {"id": "integer", "name": "text", "price": "decimal", "day": "date"}
ITEMS = [
    [1, "d'or", "2.50", "2026-01-31"],
    [2, "a\\", "0.25", "2026-02-01"],
    [3, "x' or '1'='1", "10.75", None],
    [4, "Ærlig 😀 100%", None, "1999-12-31"],
    [5, None, "-3.00", "2026-02-01"],
]
ITEM_DOCUMENTS = [dict(zip(ITEM_TYPES, row, strict=True)) for row in ITEMS]
CREATE_ITEMS = "create table items (id integer, name varchar(40), price decimal(9, 2), day date)"


@dataclass(frozen=True)
class Place:
    """A fresh database that holds `ITEMS` as `items`."""

    connection: dict
    add_item: Callable[[int], object]
    """Commits one more, with this id, from outside Headrace."""
    faults: dict[str, dict]
    """For each error code, the change to the connection that brings it about."""
    slow_queries: Callable[[], int] | None = None
    """How many the server is running. None where it cannot be asked."""
    execute: Callable[[str], object] | None = None


@dataclass(frozen=True)
class Subject:
    """The queries are SQL by default. A driver that takes objects gives each of them."""

    open: Callable[..., Place]
    """Takes pytest's `getfixturevalue`."""
    slow: object
    """Runs for minutes."""
    everything: object = "select id, name, price, day from items order by id"
    by_name: object = "select id from items where name = {{ name }}"
    by_ids: object = "select id from items where id in ({{ ids }}) order by id"
    wrong: object = "select nonsense from items"
    writes: tuple = (
        "delete from items",
        "commit; delete from items",
        "select 1; delete from items",
        "with gone as (delete from items returning *) select * from gone",
        "with one as (select 1) delete from items",
        "/* select */ truncate items",
        "drop table items",
    )
    speaks_sql: bool = True
    is_quick: bool = False
    """It needs no real server, so `make test` runs it."""
    item_types: dict[str, str] = field(default_factory=lambda: ITEM_TYPES)
    """Where the system has fewer types than a SQL database."""
    own_columns: dict[str, str] = field(default_factory=dict)
    """What the system adds to every table."""
    gaps: dict[str, str] = field(default_factory=dict)
    """For each test that is known to fail, the reason."""


def network_faults():
    return {"connection_refused": {"port": free_port()}}


def _on_server(fixture, markers, count_slow, setup_sql=None, **changes):
    def open_place(fixtures):
        database = fixtures(fixture).create_database(CREATE_ITEMS)
        if setup_sql:
            database.execute(setup_sql.format(database=database.name))
        for row in ITEMS:
            values = [None if value is None else str(value) for value in row]
            database.execute(f"insert into items values ({markers})", *values)
        return Place(
            connection=database.connection(**changes),
            add_item=lambda id: database.execute(f"insert into items (id) values ({id})"),
            faults=network_faults() | {"authentication_failed": {"password": "not-this-one"}},
            slow_queries=lambda: database.execute(count_slow)[0][0],
            execute=database.execute,
        )

    return open_place


def _postgres(fixture, **options):
    markers = "$1::text::int, $2, $3::text::numeric, $4::text::date"
    count_slow = (
        "select count(*) from pg_stat_activity "
        "where datname = current_database() and wait_event = 'PgSleep'"
    )
    return Subject(_on_server(fixture, markers, count_slow, **options), slow="select pg_sleep(600)")


def _mysql(fixture, **options):
    count_slow = (
        "select count(*) from information_schema.processlist "
        "where db = database() and info like 'select benchmark%'"
    )
    # Unlike sleep(), this does not end by itself when the client hangs up.
    slow = "select benchmark(100000000000, sha2('x', 256))"
    return Subject(_on_server(fixture, "%s, %s, %s, %s", count_slow, **options), slow=slow)


def _sqlite_file(fixtures):
    headrace = fixtures("headrace")
    path = headrace.files_dir / f"{unique_name()}.db"

    def execute(sql, *values):
        with closing(sqlite3.connect(path, isolation_level=None)) as file:
            return file.execute(sql, values).fetchall()

    def times_open():
        return sum(file.path == str(path.resolve()) for file in runner.open_files())

    runner = headrace.child("query-runner")
    execute(CREATE_ITEMS)
    for row in ITEMS:
        execute("insert into items values (?, ?, ?, ?)", *row)
    return Place(
        connection={"type": "sqlite", "path": path.name},
        add_item=lambda id: execute("insert into items (id) values (?)", id),
        faults={"file_not_found": {"path": "absent.db"}, "path_not_allowed": {"path": "../x.db"}},
        slow_queries=times_open,
        execute=execute,
    )


SUBJECTS = {
    "postgres": _postgres("postgres"),
    "pgbouncer": _postgres("pgbouncer"),
    "redshift-on-postgres": _postgres(
        "postgres",
        type="redshift",
        setup_sql="alter database {database} set standard_conforming_strings = off",
    ),
    "mysql": _mysql("mysql"),
    "mariadb": _mysql("mariadb", type="mariadb"),
    "starrocks-on-mariadb": _mysql("mariadb", type="starrocks"),
    "sqlite": Subject(
        _sqlite_file,
        slow="with recursive n(i) as (select 1 union all select i + 1 from n) "
        "select count(*) from n",
        is_quick=True,
        gaps={
            "test_a_placeholder_inside_an_interval_is_refused_with_a_cure_that_works": (
                "SQLite has no intervals"
            )
        },
    ),
}
