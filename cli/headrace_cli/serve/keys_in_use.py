"""Finds the keys that stored data depends on, so that `headrace serve` does not replace them.

It uses the databases' own clients, which keeps the supervisor small.
"""

import asyncio
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from headrace_shared.core.services import Service
from headrace_shared.state.data_folder import sqlite_file

CONNECT_SECONDS = 5
LOST_WITHOUT = {
    "secret-key": "the stored passwords and other secrets",
    "service-key": "checks' history and acceptances",
}
# For each key: a service, its table, and the rows there that depend on the key.
_DEPENDENT_ROWS: dict[str, tuple[Service, str, str]] = {
    "secret-key": ("catalog", "catalog_document", "cast(secrets as text) <> '{}'"),
    "service-key": ("query-runner", "query_runner_tracks", "true"),
}


def keys_in_use(names: Sequence[str], data_dir: Path, database_url: str | None) -> list[str]:
    def is_in_use(service: Service, table: str, condition: str) -> bool:
        query = f"select 1 from {table} where {condition} limit 1"
        if database_url:
            return asyncio.run(_postgres_finds(database_url, table, query))
        file = sqlite_file(data_dir, service)
        return file.exists() and _sqlite_finds(file, table, query)

    return [name for name in names if name in _DEPENDENT_ROWS and is_in_use(*_DEPENDENT_ROWS[name])]


def _sqlite_finds(file: Path, table: str, query: str) -> bool:
    import sqlite3

    try:
        with closing(sqlite3.connect(file)) as database:
            exists = database.execute("select 1 from sqlite_master where name = ?", [table])
            return bool(exists.fetchone() and database.execute(query).fetchone())
    except sqlite3.Error as error:
        sys.exit(f"Headrace did not start, because it cannot read {file}: {error}.")


async def _postgres_finds(url: str, table: str, query: str) -> bool:
    import asyncpg

    try:
        database = await asyncpg.connect(url.replace("+asyncpg", "", 1), timeout=CONNECT_SECONDS)
        try:
            exists = await database.fetchval("select to_regclass($1) is not null", table)
            return bool(exists and await database.fetchval(query))
        finally:
            await database.close()
    except (OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        cause = type(error).__name__  # its text may quote a part of the URL
        sys.exit(f"Headrace did not start, because it cannot use HEADRACE_DATABASE_URL ({cause}).")
