"""Splits rows from the wire into Arrow columns, without a Python object for any cell.

PostgreSQL and MySQL both send each cell as a length and then its bytes. Once the start of each row
is known, a whole column can be read in a few array operations.
"""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from headrace_query_runner.drivers.base import NATIVE_TYPE_KEY, FetchStopped, HostError, RowSink
from headrace_shared.core.notices import Code, Notice, Warn, warn_about
from headrace_shared.core.settings import MB
from headrace_shared.rows import distinct_names

BATCH_BYTES = 2 * MB  # converting a batch takes about ten times this
CONVERTED_IN_PLACE_BYTES = 32_000  # below this, a thread costs more than it saves
_ROW_TOO_LARGE = (
    "The next row is larger than the memory left for this run. Ask for shorter values, or raise "
    "HEADRACE_RESULT_MEMORY_MB."
)

Positions: TypeAlias = NDArray[np.int64]
RowSplitter: TypeAlias = Callable[[bytearray, Positions, int], Iterable[pa.Array]]
"""Takes a buffer, the start of each row and the number of columns. Gives each column's bytes."""


@dataclass(frozen=True)
class WireColumn:
    name: str
    native_type: str
    convert: Callable[[pa.Array, Warn], pa.Array]
    """Converts the cells' bytes to a canonical type."""


def cells(
    buffer: bytearray, starts: Positions, ends: Positions, nulls: NDArray[np.bool_]
) -> pa.Array:
    """Views the buffer as alternating gaps and cells, and takes the cells."""
    edges = np.zeros(2 * len(starts) + 1, np.int32)
    edges[1::2], edges[2::2] = starts, ends
    buffers = [None, pa.py_buffer(edges), pa.py_buffer(buffer)]
    gaps_and_cells = pa.Array.from_buffers(pa.binary(), len(edges) - 1, buffers)
    odd = np.arange(1, len(edges), 2, dtype=np.int32)
    return gaps_and_cells.take(pa.array(odd, mask=nulls if nulls.any() else None))


class WireRows:
    """A buffer of received bytes. The protocol's parser scans it and records where rows start."""

    def __init__(self, reader: asyncio.StreamReader, sink: RowSink, split: RowSplitter) -> None:
        self.buffer = bytearray()
        self.position = 0
        """The start of the first message that has not been scanned."""
        self.starts: list[int] = []
        self.columns: Sequence[WireColumn] = ()
        self._reader = reader
        self._sink = sink
        self._split = split

    async def read_more(self) -> None:
        """Raises `EOFError` when the server has hung up."""
        if self.starts and (
            self.position >= BATCH_BYTES or len(self.starts) >= self._sink.rows_wanted
        ):
            await self.deliver()
        if len(self.buffer) - self.position > max(self._sink.bytes_wanted, BATCH_BYTES):
            await self.deliver()  # the next row is too large to keep, so stop reading it
            self._sink.notify(Notice(Code.MORE_ROWS, _ROW_TOO_LARGE))
            raise FetchStopped
        if not self.starts:
            del self.buffer[: self.position]
            self.position = 0
        arrived = await self._reader.read(MB)
        if not arrived:
            raise EOFError
        self.buffer += arrived

    async def deliver(self) -> None:
        """Sends the scanned rows to the sink, even if there are none."""
        buffer, starts = self.buffer, self.starts
        self.buffer, self.starts, self.position = buffer[self.position :], [], 0
        if len(buffer) <= CONVERTED_IN_PLACE_BYTES:
            table, notices = self._table(buffer, starts)
        else:
            table, notices = await asyncio.to_thread(self._table, buffer, starts)
        self._sink.notify(*notices)
        self._sink.add(table)

    def _table(self, buffer: bytearray, starts: list[int]) -> tuple[pa.Table, list[Notice]]:
        names = distinct_names(column.name for column in self.columns)
        raw = self._split(buffer, np.array(starts, np.int64), len(names))
        arrays, fields = [], []
        notices: list[Notice] = []
        for name, column, values in zip(names, self.columns, raw, strict=True):
            try:
                arrays.append(column.convert(values, warn_about(name, notices)))
            except ValueError:
                raise HostError(
                    "unreadable_value",
                    f"Column '{name}' holds a value that is not valid as {column.native_type}. "
                    "Cast the column to text or to binary in the query.",
                ) from None
            native = {NATIVE_TYPE_KEY: column.native_type}
            fields.append(pa.field(name, arrays[-1].type, metadata=native))
        return pa.Table.from_arrays(arrays, schema=pa.schema(fields)), notices
