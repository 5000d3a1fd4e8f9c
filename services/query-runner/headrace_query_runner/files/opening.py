"""What a sandbox worker runs to open each kind of file. The service never calls these itself."""

from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import pyarrow as pa

from headrace_shared.core.notices import Notice
from headrace_shared.sandbox import QueryFailed, UnknownSchema, UnreadableFile
from headrace_shared.sql.scanner import quoted_name

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SCHEMA = """
    select schema_name from duckdb_schemas()
    where database_name = 'file' and lower(schema_name) = lower(?)
"""
_ONLY_IN_MAIN = """
    select lower(table_name) from information_schema.tables where table_catalog = 'file' group by 1
    having bool_or(table_schema = 'main') and not bool_or(lower(table_schema) = lower(?))
"""


def parse(module: str, *arguments: object) -> tuple[pa.Table, list[Notice]]:
    """Calls `read` in a module of `formats`, given by name so that the service never imports it."""
    notices: list[Notice] = []
    try:
        return resolve_name(f"{__package__}.formats.{module}:read")(*arguments, notices), notices
    except PermissionError:
        raise UnreadableFile("The user that Headrace runs as may not read the file.") from None
    except RecursionError:
        raise UnreadableFile("The file's values are nested too deeply to be read.") from None


def register_parquet(path: Path, sql: str, database: "DuckDBPyConnection") -> list[Notice]:
    """Returns the notices on the file that apply to the result of `sql`."""
    from headrace_query_runner.files.formats import parquet

    rows, notices = parquet.open_rows(path)
    database.register("data", rows)
    if not notices:
        return []
    # sqlglot is slow to import, and most files have no notices.
    from headrace_shared.sql.analysis.column_uses import notices_after_sql
    from headrace_shared.sql.analysis.parsed import ParsedSql

    return notices_after_sql(notices, ParsedSql(sql))


def attach_database(
    path: Path, schema: str | None, sql: str, database: "DuckDBPyConnection"
) -> list[Notice]:
    import duckdb

    # Given a CSV file, say, `attach` would make a database of it.
    with path.open("rb") as file:
        if file.read(12)[8:] != b"DUCK":
            raise UnreadableFile("The file is not a DuckDB database. Check the connection's type.")
    literal = str(path).replace("'", "''")
    try:
        database.execute(f"attach '{literal}' as file (read_only, type duckdb); use file")
    except duckdb.Error as error:
        if "lock" in str(error).partition('"')[0]:
            raise UnreadableFile(
                "Another program has the file open for writing, and DuckDB admits no reader "
                "beside a writer. Close it there, or query a copy."
            ) from None
        raise UnreadableFile(f"The database cannot be opened. DuckDB said: {error}") from None
    if schema:
        _use_schema(schema, sql, database)
    return []


def _use_schema(schema: str, sql: str, database: "DuckDBPyConnection") -> None:
    if not (found := database.execute(_SCHEMA, [schema]).fetchall()):
        raise UnknownSchema("The file has no schema of that name. Check `schema`.")
    database.execute(f"use file.{quoted_name(found[0][0])}")
    # DuckDB would take a table that the schema lacks from `main`.
    lacking = [name for (name,) in database.execute(_ONLY_IN_MAIN, [schema]).fetchall()]
    text = sql.lower()
    if named := [name for name in lacking if name.replace('"', '""') in text]:
        from headrace_shared.sql.analysis.columns import read_unqualified
        from headrace_shared.sql.analysis.parsed import ParsedSql

        if read := read_unqualified(ParsedSql(sql), named):
            raise QueryFailed(
                f"The member's schema has no table '{min(read)}'. To read the one in `main`, put "
                "`main.` before its name."
            )
