"""The formats that keep every type as it is: an Arrow IPC stream, and Parquet."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict

import pyarrow as pa
from pydantic_core import to_json

from headrace_query_runner.results.exports.caveats import Caveats
from headrace_query_runner.results.exports.streaming import DrainableFile, batches
from headrace_shared.rows.infinity import without_infinity

ROW_GROUP_MB = 16


def arrow_chunks(table: pa.Table, caveats: Caveats) -> Iterator[bytes]:
    return ipc_chunks(_schema(table, caveats), map(_finite, batches(table)))


def ipc_chunks(schema: pa.Schema, rows: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    file = DrainableFile()
    with pa.ipc.new_stream(file, schema) as writer:
        for batch in rows:
            writer.write_batch(batch)
            yield file.take()
    yield file.take()


def parquet_chunks(table: pa.Table, caveats: Caveats) -> Iterator[bytes]:
    from pyarrow.parquet import ParquetWriter  # most services never need its memory

    file = DrainableFile()
    with ParquetWriter(file, _schema(table, caveats)) as writer:
        for batch in batches(table, ROW_GROUP_MB):
            writer.write_batch(_finite(batch))
            yield file.take()
    yield file.take()


def _schema(table: pa.Table, caveats: Caveats) -> pa.Schema:
    metadata = {f"headrace.{name}": to_json(value) for name, value in asdict(caveats).items()}
    return table.schema.with_metadata(metadata)


def _finite(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Other programs would take the tick count that stands for infinity for a date."""
    return pa.record_batch(list(map(without_infinity, batch.columns)), schema=batch.schema)
