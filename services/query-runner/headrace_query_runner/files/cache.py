"""Files already parsed, in shared memory, so that only the first query on each pays for that."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from weakref import WeakValueDictionary

import pyarrow as pa

from headrace_shared.core.notices import Notice
from headrace_shared.sandbox import QueryResult, Segment, SharedStore

_MOST_FILES = 64  # each holds two file descriptors


@dataclass(frozen=True)
class ParsedFile:
    version: Hashable
    rows: Segment
    notices: list[Notice]
    row_count: int
    empty_columns: list[str]
    """Those that are text only for want of a value to go by."""


class FileCache:
    """The file that was used longest ago leaves first."""

    def __init__(self, limit_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self._files: dict[Hashable, ParsedFile] = {}
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    async def get(
        self, key: Hashable, version: Hashable, parse: Callable[[], Awaitable[QueryResult]]
    ) -> ParsedFile:
        """Calls `parse` unless this version is held. Callers with one key wait for one parse."""
        async with self._locks.setdefault(key, asyncio.Lock()):
            parsed = self._files.pop(key, None)
            if parsed is None or parsed.version != version:
                result = await parse()
                # A block of its own, which is freed as soon as the file leaves.
                rows = await asyncio.to_thread(SharedStore(block_bytes=0).append, result.table)
                table = result.table
                parsed = ParsedFile(version, rows, result.notices, len(table), _empty_text(table))
            if parsed.rows.nbytes <= self._limit_bytes:
                self._files[key] = parsed
            while len(self._files) > _MOST_FILES or self._held_bytes() > self._limit_bytes:
                del self._files[next(iter(self._files))]
            return parsed

    def _held_bytes(self) -> int:
        return sum(parsed.rows.nbytes for parsed in self._files.values())


def _empty_text(table: pa.Table) -> list[str]:
    return [
        name
        for name, column in zip(table.column_names, table.columns, strict=True)
        if column.type == pa.string() and column.null_count == len(column)
    ]
