"""One SQLite file, open only for reading. Every method but `stop` blocks."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from operator import length_hint
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from headrace_query_runner.drivers.base import DeclaredColumn
from headrace_query_runner.drivers.files.paths import existing_file
from headrace_query_runner.drivers.sql.sqlite.columns import declared_type, table_of
from headrace_shared.core.notices import Notice
from headrace_shared.core.settings import MB
from headrace_shared.models.results import ColumnType
from headrace_shared.rows import distinct_names
from headrace_shared.sql.binding.dialects import SQLITE
from headrace_shared.sql.binding.statements import Statement

BATCH_BYTES = 4 * MB
BYTES_PER_CELL = 40
STEPS_BETWEEN_CHECKS = 100_000

_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE}
_REFUSED_FUNCTIONS = {"load_extension", "fts3_tokenizer"}
_PRAGMAS_ABOUT_AN_OBJECT = {
    *("table_info", "table_xinfo", "table_list", "foreign_key_list", "foreign_key_check"),
    *("index_list", "index_info", "index_xinfo", "integrity_check", "quick_check"),
}
_PRAGMAS_READ_WITHOUT_A_VALUE = {
    *("user_version", "application_id", "schema_version", "data_version", "encoding"),
    *("page_size", "page_count", "freelist_count", "journal_mode"),
}


class Batch(NamedTuple):
    rows: pa.Table
    notices: list[Notice]
    is_last: bool


class _Variance:
    """The aggregate `var_pop`, which SQLite lacks and `combine` needs, by Welford's method."""

    def __init__(self) -> None:
        self._count, self._mean, self._squares = 0, 0.0, 0.0

    def step(self, value: float | None) -> None:
        if value is not None:
            self._count += 1
            offset = value - self._mean
            self._mean += offset / self._count
            self._squares += offset * (value - self._mean)

    def finalize(self) -> float | None:
        return self._squares / self._count if self._count else None


class SqliteFile:
    def __init__(self) -> None:
        self._database: sqlite3.Connection
        self._is_open = False
        self._is_stopped = False

    def open(self, files_dir: Path, path: str, memory_mb: int) -> None:
        address = f"{existing_file(files_dir, path).as_uri()}?mode=ro"
        self._database = sqlite3.connect(address, uri=True, isolation_level=None)
        self._is_open = True
        # SQLite has one heap for the process. A value may take only a part of it, which leaves
        # room for the other queries and for the service's own state.
        self._database.execute(f"pragma hard_heap_limit = {memory_mb * MB}")
        self._database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(memory_mb // 4, 1000) * MB)
        self._database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        self._database.set_progress_handler(lambda: self._is_stopped, STEPS_BETWEEN_CHECKS)
        self._database.create_aggregate("var_pop", 1, _Variance)  # type: ignore[arg-type]

    def stop(self) -> None:
        """The interrupt stops a running statement, and the flag stops one that has not started."""
        self._is_stopped = True
        if self._is_open:
            self._database.interrupt()

    def close(self) -> None:
        if self._is_open:
            self._database.close()

    def ping(self) -> None:
        self._database.execute("select count(*) from sqlite_master").fetchall()

    def batches(self, statement: Statement, rows_wanted: int) -> Iterator[Batch]:
        sql = str(statement.query)
        declared = self._declared_types(sql)
        self._database.set_authorizer(_authorize)
        values = [_stored(each.value) for each in statement.values]
        self._require_quoted_names(sql, values)
        cursor = self._database.execute(sql, values)
        names = distinct_names(column[0] for column in cursor.description or ())
        declared = declared if len(declared) == len(names) else [None] * len(names)
        rows, size = [], 0
        for row in cursor:
            rows.append(row)
            size += sum(map(length_hint, row), BYTES_PER_CELL * len(row))
            if size >= BATCH_BYTES or len(rows) == rows_wanted:
                yield Batch(*table_of(rows, names, declared), is_last=False)
                rows_wanted -= len(rows)
                rows, size = [], 0
        yield Batch(*table_of(rows, names, declared), is_last=True)

    def declared_columns(self) -> list[DeclaredColumn]:
        names = self._database.execute(
            "select name from sqlite_master where type in ('table', 'view') "
            "and substr(name, 1, 7) <> 'sqlite_' order by name"
        )
        columns = []
        for (table,) in names.fetchall():
            with suppress(sqlite3.OperationalError):  # a view of a table that is gone
                columns += [
                    DeclaredColumn(table, name, declared_type(kind) or "text", _spelling(kind))
                    for name, kind in self._columns(table)
                ]
        return columns

    def _require_quoted_names(self, sql: str, values: list[Any]) -> None:
        """SQLite reads an unknown "name" as a string, but an unknown `name` is an error."""
        pieces = SQLITE.syntax.scan(sql) if '"' in sql else ()
        strict = "".join(_in_backticks(text) if kind == "name" else text for kind, text in pieces)
        if not strict or strict == sql:
            return
        try:
            self._database.execute(f"explain {strict}", values).close()
        except sqlite3.OperationalError as error:
            if str(error).startswith("no such column"):  # running the query reports any other
                hint = "Double quotes name a column, and text takes single ones"
                raise sqlite3.OperationalError(f"{error}. {hint}") from None

    def _declared_types(self, sql: str) -> list[ColumnType | None]:
        """Python's cursor has no declared types, but a view has. Creating one runs nothing."""
        pieces = SQLITE.syntax.scan(sql)
        unbound = "".join(t.replace("?", "null") if kind == "code" else t for kind, t in pieces)
        try:
            self._database.execute(f"create temp view headrace_result as {unbound}")
            return [declared_type(kind) for _, kind in self._columns("headrace_result")]
        except sqlite3.Error:
            return []

    def _columns(self, table: str) -> list[tuple[str, str]]:
        listed = "select name, type from pragma_table_xinfo(?) where hidden <> 1"
        return self._database.execute(listed, [table]).fetchall()


def _spelling(declared: str) -> str:
    """SQLite keeps a type as it was typed. A column with none holds any value."""
    return re.sub(r" ?([(),]) ?", r"\1", " ".join(declared.lower().split())) or "any"


def _authorize(action: int, first: str | None, second: str | None, *_: object) -> int:
    if action == sqlite3.SQLITE_FUNCTION:
        is_allowed = second not in _REFUSED_FUNCTIONS
    elif action == sqlite3.SQLITE_PRAGMA:
        name = str(first).lower()
        is_allowed = name in _PRAGMAS_ABOUT_AN_OBJECT or (
            name in _PRAGMAS_READ_WITHOUT_A_VALUE and second is None
        )
    else:
        # The first use of a virtual table such as json_each asks for this, but writes nothing.
        declares_table = action == sqlite3.SQLITE_UPDATE and first == "sqlite_master"
        is_allowed = action in _READING or declares_table
    return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY


def _in_backticks(name: str) -> str:
    if not name.startswith('"'):
        return name
    return "`" + name[1:-1].replace('""', '"').replace("`", "``") + "`"


def _stored(value: Any) -> Any:
    """In the form that SQLite's own date functions write."""
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat(" ")
    return str(value) if isinstance(value, date | Decimal) else value
