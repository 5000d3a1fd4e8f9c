"""One query on one locked DuckDB database. Only a worker imports this."""

import bisect
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import pyarrow as pa

from headrace_shared.core.notices import Notice, warn_about
from headrace_shared.rows import canonical, distinct_names
from headrace_shared.sandbox.conversion import exportable, restore, with_narrow_decimals
from headrace_shared.sandbox.errors import OutOfMemory, QueryFailed, QueryRefused, SandboxError
from headrace_shared.sandbox.protocol import Extent, Query, Reply, Request
from headrace_shared.sql.scanner import quoted_name

THREADS = min(os.cpu_count() or 1, 8)

_ROWS_PER_BATCH = 32_768
_LONGEST_MESSAGE = 2000
# Anchored, because a message may quote the user's data.
_OUT_OF_MEMORY = re.compile(r"(?:[\w ]+: )*(?:out of memory|std::bad_alloc|\w*MemoryError:)", re.I)
_REFUSED = re.compile(
    r"Permission Error|Invalid Input Error: Cannot execute statement .* read-only mode"
    r"|Binder Error: Can only (delete from|update) base table"
)
_EXPLAIN = re.compile(
    r"(?:\s|--.*|/\*(?s:.*?)\*/)*+explain\b\s*(?:analy[sz]e\b)?(?P<explained>(?s:.*))", re.I
)


class LockedDatabase:
    """Opened before its query arrives, and closed after it, so that queries share no state."""

    def __init__(self, memory_mb: int) -> None:
        self._memory_mb = memory_mb
        self._connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "allow_community_extensions": False,
                "allow_persistent_secrets": False,
                "python_enable_replacements": False,
                "temp_directory": "",  # never spill rows to the disk
                "memory_limit": f"{memory_mb}MiB",
                "threads": THREADS,
            }
        )
        self._connection.execute("set enable_progress_bar = false")

    def close(self) -> None:
        self._connection.close()

    def execute(self, request: Request, blocks: list[pa.Buffer]) -> tuple[pa.Table, Reply]:
        with self._translated_errors():
            if not isinstance(request, Query):
                table, notices = request()
                return table, Reply(notices=notices)
            sql = _one_select(self._connection, request.sql)
            notices = self._prepare(request, blocks)
            relation = self._connection.sql(sql, params=request.parameters)
            names, kinds = distinct_names(relation.columns), relation.types
            with exportable(relation).to_arrow_reader(_ROWS_PER_BATCH) as reader:
                fetched, truncated = _fetch(reader, request.max_rows, request.max_bytes)
            warns = (warn_about(name, notices) for name in names)
            columns = list(map(restore, fetched.columns, kinds, warns))
            table, conversion_notices = canonical(pa.Table.from_arrays(columns, names=names))
            return table, Reply(truncated=truncated, notices=notices + conversion_notices)

    def _prepare(self, request: Query, blocks: list[pa.Buffer]) -> list[Notice]:
        connection = self._connection
        connection.execute("set TimeZone = $1", [request.time_zone])
        for name, extents in request.tables.items():
            connection.register(name, with_narrow_decimals(_table(blocks, extents)))
        notices = list(request.setup(connection)) if request.setup else []
        for name, definition in request.views.items():
            connection.execute(f"create temporary view {quoted_name(name)} as {definition}")
        # A SELECT can contain a COPY, and DuckDB may overwrite any path that it may read. So it
        # keeps the files that are already open, and cannot open others.
        connection.execute(
            "set enable_external_access = false; set disabled_filesystems = 'LocalFileSystem'; "
            "set lock_configuration = true"
        )
        return notices

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except SandboxError:
            raise
        except BaseException as error:  # a panic in a Rust library is no Exception
            # An error during streaming comes through Arrow, so only its text shows its kind.
            message = str(error)[:_LONGEST_MESSAGE]
            if isinstance(error, MemoryError) or _OUT_OF_MEMORY.match(message):
                raise OutOfMemory.at(self._memory_mb) from error
            if _REFUSED.match(message):
                raise QueryRefused(
                    "Queries only read, and only their own tables: no other file, address or "
                    "extension."
                ) from error
            # DuckDB may go on to suggest a setting, and those are locked.
            raise QueryFailed(message.partition(' Use "SET ')[0]) from error


def _one_select(connection: duckdb.DuckDBPyConnection, sql: str) -> str:
    """The statement, without the closing semicolon that would keep it from being wrapped."""
    statements = connection.extract_statements(sql)
    if len(statements) != 1:
        raise QueryRefused(f"A query is exactly one statement, and this has {len(statements)}.")
    bare = _without_semicolons(sql)
    if statements[0].type != duckdb.StatementType.SELECT:
        explain = _EXPLAIN.match(bare) if statements[0].type.name == "EXPLAIN" else None
        if not _can_be_subquery(connection, explain["explained"] if explain else bare):
            raise QueryRefused("Queries only read: this statement is not a SELECT.")
    return bare


def _can_be_subquery(connection: duckdb.DuckDBPyConnection, sql: str) -> bool:
    """A PIVOT has the same statement type as some writes. Only a read can stand in a FROM."""
    try:
        return len(connection.extract_statements(f"from (\n{sql}\n)")) == 1
    except duckdb.Error:
        return False


def _without_semicolons(sql: str) -> str:
    text = bytearray(sql.encode())  # tokens are located in bytes
    for start, kind in duckdb.tokenize(sql):
        if kind == duckdb.token_type.operator and text[start : start + 1] == b";":
            text[start : start + 1] = b" "
    return text.decode()


def _table(blocks: list[pa.Buffer], extents: list[Extent]) -> pa.Table:
    parts = [
        pa.ipc.open_stream(blocks[block].slice(offset, nbytes)).read_all()
        for block, offset, nbytes in extents
    ]
    return pa.concat_tables(parts, promote_options="default")


def _fetch(
    reader: pa.RecordBatchReader, max_rows: int | None, max_bytes: int | None
) -> tuple[pa.Table, bool]:
    """The rows that fit, and whether there were more. Reaching a cap stops the query itself."""
    batches, rows, nbytes, truncated = [], 0, 0, False
    for batch in reader:
        fitting = batch.num_rows if max_rows is None else min(batch.num_rows, max_rows - rows)
        if max_bytes is not None and nbytes + batch.nbytes > max_bytes:
            fitting = min(fitting, _rows_within(batch, max_bytes - nbytes))
        batches.append(batch.slice(0, fitting))
        rows, nbytes = rows + fitting, nbytes + batch.nbytes
        if truncated := fitting < batch.num_rows:
            break
    return pa.Table.from_batches(batches, reader.schema), truncated


def _rows_within(batch: pa.RecordBatch, nbytes: int) -> int:
    counts = range(1, batch.num_rows + 1)
    return bisect.bisect_right(counts, nbytes, key=lambda count: batch.slice(0, count).nbytes)
