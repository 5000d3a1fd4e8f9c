"""The formats that keep every type as it is: an Arrow IPC stream, and Parquet."""

from collections.abc import Iterator

import pyarrow as pa

from headrace_query_runner.exports.pieces import Outflow, batches

_ROW_GROUP_MB = 16


def arrow_chunks(table: pa.Table) -> Iterator[bytes]:
    file = Outflow()
    with pa.ipc.new_stream(file, table.schema) as writer:
        for batch in batches(table):
            writer.write_batch(batch)
            yield file.take()
    yield file.take()


def parquet_chunks(table: pa.Table) -> Iterator[bytes]:
    from pyarrow.parquet import ParquetWriter  # most services never need its memory

    file = Outflow()
    with ParquetWriter(file, table.schema) as writer:
        for batch in batches(table, _ROW_GROUP_MB):
            writer.write_batch(batch)
            yield file.take()
    yield file.take()
