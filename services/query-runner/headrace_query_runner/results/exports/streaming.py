"""Keeps an export's memory flat: rows are encoded in batches, and the bytes are sent at once."""

import io
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from headrace_shared.core.settings import MB

BATCH_MB = 1
_LEAST_BYTES_A_CELL = 8  # a null or a boolean is a bit in Arrow, and more in any text


def batches(table: pa.Table, megabytes: int = BATCH_MB) -> Iterator[pa.RecordBatch]:
    """Batches of about that size. Small chunks are joined, as each kernel call has a fixed cost."""
    size = max(table.nbytes, table.num_rows * table.num_columns * _LEAST_BYTES_A_CELL, 1)
    rows_at_a_time = max(1, table.num_rows * megabytes * MB // size)
    for start in range(0, table.num_rows, rows_at_a_time):
        yield from table.slice(start, rows_at_a_time).combine_chunks().to_batches()


class DrainableFile(io.RawIOBase):
    """A file for a library to write to, which holds its bytes only until they are taken."""

    def __init__(self) -> None:
        self._written: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._written.append(bytes(data))
        return len(self._written[-1])

    def take(self) -> bytes:
        written, self._written = self._written, []
        return b"".join(written)
