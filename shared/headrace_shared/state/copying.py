"""Reads and writes any table's rows as values that mean the same on SQLite and on PostgreSQL.

Tables are reflected, so this works at every revision. Call it through `run_sync`.
"""

from collections import Counter
from collections.abc import Collection, Generator, Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from headrace_shared.core.settings import MB
from headrace_shared.state.database import UtcDateTime

CHUNK_BYTES = 4 * MB
CHUNK_ROWS = 2000

Chunk = list[list[Any]]
"""Some rows. An instant is in UTC, and JSON is its text, so `null` differs from a missing value."""


def reflected(connection: sa.Connection, names: Collection[str]) -> list[sa.Table]:
    """Each table comes after those that it refers to."""
    metadata = sa.MetaData()
    metadata.reflect(connection, only=list(names))
    return metadata.sorted_tables


def read_rows(connection: sa.Connection, table: sa.Table) -> Generator[Chunk, None, None]:
    """In the order of the table's columns. Close it before `run_sync` returns."""
    query = sa.select(*map(_portable, table.columns))
    size = _rows_per_chunk(connection, table)
    with connection.execute(query, execution_options={"yield_per": size}) as result:
        for rows in result.partitions(size):
            yield list(map(list, rows))


def write_rows(
    connection: sa.Connection, table: sa.Table, names: Sequence[str], chunks: Iterable[Chunk]
) -> Counter[str]:
    """Counts, by column, the texts whose NUL became U+FFFD because PostgreSQL cannot store it."""
    is_postgres, changed = connection.dialect.name == "postgresql", Counter[str]()
    values = {name: _bound(table.c[name], f"v{n}", is_postgres) for n, name in enumerate(names)}
    insert, keys = table.insert().values(values), [f"v{n}" for n in range(len(names))]
    texts = [n for n, name in enumerate(names) if isinstance(table.c[name].type, sa.String)]
    for chunk in chunks:
        for row in chunk if is_postgres else ():
            for n in texts:
                if row[n] and "\0" in row[n]:
                    row[n] = row[n].replace("\0", "\ufffd")
                    changed[f"{table.name}.{names[n]}"] += 1
        connection.execute(insert, [dict(zip(keys, row, strict=True)) for row in chunk])
    if is_postgres:
        _continue_sequences(connection, table)
    return changed


def _rows_per_chunk(connection: sa.Connection, table: sa.Table) -> int:
    """A row may take a few bytes, or many megabytes."""
    lengths = [
        sa.func.coalesce(sa.func.length(_portable(column)), 0)
        for column in table.columns
        if isinstance(column.type, sa.String | sa.JSON) or column.type.python_type is bytes
    ]
    longest = sa.select(sa.func.max(sum(lengths, sa.literal(1)))).select_from(table)
    return max(1, min(CHUNK_ROWS, CHUNK_BYTES // (connection.scalar(longest) or 1)))


def _portable(column: sa.Column[Any]) -> sa.ColumnElement[Any]:
    if isinstance(column.type, sa.JSON):
        return sa.cast(column, sa.Text)
    return sa.type_coerce(column, UtcDateTime) if isinstance(column.type, sa.DateTime) else column


def _bound(column: sa.Column[Any], key: str, is_postgres: bool) -> sa.ColumnElement[Any]:
    if isinstance(column.type, sa.JSON):
        text: sa.ColumnElement[Any] = sa.bindparam(key, type_=sa.Text)
        return sa.cast(text, column.type if is_postgres else sa.Text)
    is_instant = isinstance(column.type, sa.DateTime)
    return sa.bindparam(key, type_=UtcDateTime if is_instant else column.type)


def _continue_sequences(connection: sa.Connection, table: sa.Table) -> None:
    """SQLite goes on from the highest value by itself."""
    for column in table.columns:
        if isinstance(column.type, sa.Integer):
            name = sa.func.pg_get_serial_sequence(table.name, column.name)
            if sequence := connection.scalar(sa.select(name)):
                highest = connection.scalar(sa.select(sa.func.max(column))) or 0
                restart = sa.text(
                    "select setval(cast(cast(:name as text) as regclass), :next, false)"
                )
                connection.execute(restart, {"name": sequence, "next": max(highest, 0) + 1})
