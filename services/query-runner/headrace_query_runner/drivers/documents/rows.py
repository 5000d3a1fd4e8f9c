"""Converts documents to rows. Each top-level key is a column, and nested values are json."""

import asyncio
from collections.abc import Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

from headrace_query_runner.drivers.base import COLUMNS_UNKNOWN, HostError, RowSink
from headrace_query_runner.drivers.documents.paths import ABSENT, overlap, value_at
from headrace_query_runner.drivers.values.python_values import table_of
from headrace_shared.core.notices import Code, Notice
from headrace_shared.core.settings import MB
from headrace_shared.models.results import Column, TableSchema
from headrace_shared.rows import columns_of, distinct_names

BATCH_BYTES = 4 * MB
MAX_COLUMNS = 2000


class DocumentRows:
    """Collects pages into batches, so that a column's type is inferred from many rows."""

    def __init__(self, sink: RowSink, columns: Sequence[str] | None, when_empty: str) -> None:
        """`when_empty` names the one column of a result with no rows and no `columns`."""
        self._sink = sink
        self._columns = columns
        self._when_empty = when_empty
        self._waiting: list[Any] = []
        self._waiting_bytes = 0
        self._waiting_notices: dict[Notice, None] = {}
        self._has_rows = False
        self._found: set[str] = set()
        # Each key or path so far, so that `ID` beside `id` has the same name in every batch.
        self._names = dict(zip(columns or (), distinct_names(columns or ()), strict=True))

    def notify(self, *notices: Notice) -> None:
        """Call it before adding the documents concerned. A notice's `column` is a path in them.

        The notice is repeated for each column that overlaps the path, whose name replaces
        `{column}`.
        """
        self._sink.notify(*(notice for notice in notices if notice.column is None))
        self._waiting_notices |= {notice: None for notice in notices if notice.column is not None}

    async def add(self, documents: list[Any], nbytes: int) -> None:
        self._waiting += documents
        self._waiting_bytes += nbytes
        if self._waiting_bytes >= BATCH_BYTES or len(self._waiting) >= self._sink.rows_wanted:
            await self._deliver()

    async def finish(self) -> None:
        await self._deliver()
        if not self._has_rows:
            names = self._columns or [self._when_empty]
            table = table_of(names, [()] * len(names))[0]
            self._sink.add(table if self._columns else with_unknown_columns(table))
            return
        for path, name in self._names.items():
            if self._columns and path not in self._found:
                text = f"No row has {path}. Check `columns`."
                self._sink.notify(Notice(Code.COLUMN_NOT_FOUND, text, name))

    async def _deliver(self) -> None:
        documents = self._waiting[: self._sink.rows_wanted]
        self._waiting, self._waiting_bytes = [], 0
        if documents:
            self._has_rows = True
            table, notices = await asyncio.to_thread(self._table, documents)
            self._sink.notify(*notices)
            self._sink.add(table)

    def _table(self, documents: list[Any]) -> tuple[pa.Table, list[Notice]]:
        if self._columns is None:
            table, notices = _by_keys(documents, self._names)
        else:
            table, notices = table_of(self._columns, self._by_paths(documents, self._columns))
        waiting, self._waiting_notices = self._waiting_notices, {}
        notices += dict.fromkeys(
            Notice(notice.code, notice.text.replace("{column}", name), name)
            for notice in waiting
            for path, name in self._names.items()
            if overlap(notice.column or "", path)
        )
        return table, notices

    def _by_paths(self, documents: list[Any], paths: Sequence[str]) -> list[list[Any]]:
        columns = []
        for path in paths:
            found = [value_at(document, path) for document in documents]
            if any(each is not ABSENT for each in found):
                self._found.add(path)
            columns.append([None if each is ABSENT else each for each in found])
        return columns


def with_unknown_columns(no_rows: pa.Table) -> pa.Table:
    """Marks an empty result's columns as unknown, so that a step may name any column."""
    return no_rows.replace_schema_metadata(COLUMNS_UNKNOWN)


def sampled_schema(name: str, documents: list[Any]) -> TableSchema:
    columns: list[Column] = columns_of(_by_keys(documents, {})[0].schema) if documents else []
    return TableSchema(name=name, columns=columns)


def with_key(name: str, key: object, fields: dict[str, Any]) -> dict[str, Any]:
    """Puts the store's key first. A field with the same name gets a number appended."""
    if name not in fields:
        return {name: key, **fields}
    return {name: key} | dict(zip(distinct_names(fields, [name]), fields.values(), strict=True))


def _by_keys(documents: list[Any], names: dict[str, str]) -> tuple[pa.Table, list[Notice]]:
    """`names` maps each key seen so far to its column's name, and is updated."""
    objects = [
        each if isinstance(each, dict) else {} if each is None else {"value": each}
        for each in documents
    ]
    new = [key for key in dict.fromkeys(chain.from_iterable(objects)) if key not in names]
    if len(names) + len(new) > MAX_COLUMNS:
        cause = f"The rows have over {MAX_COLUMNS:,} different keys. Choose some with `columns`."
        raise HostError("too_many_columns", cause)
    names |= zip(new, distinct_names(new, reserved=names.values()), strict=True)
    shown = names or {"value": "value"}
    columns = [[each.get(key) for each in objects] for key in shown]
    table, notices = table_of(list(shown.values()), columns)
    return table, notices + [
        Notice(Code.COLUMN_RENAMED, f"The key '{key}' is the column '{names[key]}'.", names[key])
        for key in new
        if names[key] != key
    ]
