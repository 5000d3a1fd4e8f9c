"""Parsed files, kept in shared memory so that only the first query on a file parses it."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from weakref import WeakValueDictionary

from headrace_shared.core.notices import Notice
from headrace_shared.sandbox import QueryResult, Segment, SharedStore
from headrace_shared.steps.untyped_columns import untyped_columns

_MAX_FILES = 64  # each holds two file descriptors


@dataclass(frozen=True)
class ParsedFile:
    version: Hashable
    rows: Segment
    notices: list[Notice]
    row_count: int
    untyped_columns: list[str]


class FileCache:
    """Evicts the least recently used file first."""

    def __init__(self, limit_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self._files: dict[Hashable, ParsedFile] = {}
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    async def get(
        self, key: Hashable, version: Hashable, parse: Callable[[], Awaitable[QueryResult]]
    ) -> ParsedFile:
        """Calls `parse` unless this version is cached. Callers with one key wait for one parse."""
        async with self._locks.setdefault(key, asyncio.Lock()):
            parsed = self._files.pop(key, None)
            if parsed is None or parsed.version != version:
                result = await parse()
                table, notices = result.table, result.notices
                # Each file has its own block, so that evicting the file frees the memory.
                rows = await asyncio.to_thread(SharedStore(block_bytes=0).append, table)
                parsed = ParsedFile(version, rows, notices, len(table), untyped_columns(table))
            if parsed.rows.nbytes <= self._limit_bytes:
                self._files[key] = parsed
            while len(self._files) > _MAX_FILES or self._total_bytes() > self._limit_bytes:
                del self._files[next(iter(self._files))]
            return parsed

    def _total_bytes(self) -> int:
        return sum(parsed.rows.nbytes for parsed in self._files.values())
