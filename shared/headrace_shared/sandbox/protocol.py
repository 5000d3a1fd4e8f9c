"""The messages between a service and its worker, over their socket.

    worker:   READY, once
    service:  REQUEST_HEADER, a byte for each group of block descriptors, the pickled Request
    worker:   REPLY_HEADER, the Reply as JSON, the rows as an Arrow IPC stream

Only the worker unpickles. It runs users' SQL, so the service accepts only plain data from it.
"""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from headrace_shared.core.notices import Notice

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

LEAST_DECIMAL_DIGITS = 19  # DuckDB computes a narrower decimal in 64 bits, where products overflow

READY = b"R"
REQUEST_HEADER = struct.Struct("!QQ")  # blocks, bytes of the request
REPLY_HEADER = struct.Struct("!QQ")  # bytes of the reply, bytes of the rows
DESCRIPTORS_PER_MESSAGE = 200  # Linux takes at most 253

# Trusted code that runs in the worker before the connection is locked, and returns notices.
Setup: TypeAlias = Callable[["DuckDBPyConnection"], Sequence[Notice]]
# Trusted code that runs in the worker, and returns rows and notices.
Reader: TypeAlias = Callable[[], tuple[pa.Table, list[Notice]]]
# Which of the request's blocks, at what offset, how many bytes.
Extent: TypeAlias = tuple[int, int, int]


@dataclass(frozen=True)
class Query:
    sql: str
    parameters: list[Any]
    tables: dict[str, list[Extent]]
    views: dict[str, str]
    setup: Setup | None
    max_rows: int | None
    max_bytes: int | None
    time_zone: str


Request: TypeAlias = Query | Reader


@dataclass(frozen=True)
class Reply:
    truncated: bool = False
    notices: list[Notice] = field(default_factory=list)
    error_code: str | None = None
    error_detail: str = ""
