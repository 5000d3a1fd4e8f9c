"""A result as a file, made batch by batch: memory stays flat, and no row touches the disk."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from headrace_query_runner.results.exports.caveats import (
    INFINITY_AS_NULL,
    INFINITY_AS_TEXT,
    NULL_AS_EMPTY,
    Caveats,
    Loss,
)
from headrace_query_runner.results.exports.columnar import (
    ROW_GROUP_MB,
    arrow_chunks,
    parquet_chunks,
)
from headrace_query_runner.results.exports.csv import csv_chunks
from headrace_query_runner.results.exports.json import json_chunks, ndjson_chunks
from headrace_query_runner.results.exports.streaming import BATCH_MB
from headrace_query_runner.results.exports.xlsx import xlsx_chunks
from headrace_shared.core.settings import MB

Format = Literal["json", "ndjson", "csv", "xlsx", "arrow", "parquet"]

MEDIA_TYPES: dict[Format, str] = {
    "json": "application/json",
    "ndjson": "application/x-ndjson",
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "arrow": "application/vnd.apache.arrow.stream",
    "parquet": "application/vnd.apache.parquet",
}
# NDJSON and CSV have no place for anything but rows.
_WRITERS: dict[Format, Callable[[pa.Table, Caveats], Iterator[bytes]]] = {
    "json": json_chunks,
    "ndjson": lambda table, _: ndjson_chunks(table),
    "csv": lambda table, _: csv_chunks(table),
    "xlsx": xlsx_chunks,
    "arrow": arrow_chunks,
    "parquet": parquet_chunks,
}
_LOSSES: dict[Format, Loss] = {
    "csv": NULL_AS_EMPTY,
    "xlsx": INFINITY_AS_TEXT,
    "arrow": INFINITY_AS_NULL,
    "parquet": INFINITY_AS_NULL,
}


@dataclass(frozen=True)
class Export:
    chunks: Iterator[bytes]
    """Each one is CPU work: take them in a thread."""
    caveats: Caveats
    """The run's, and the format's own."""
    loss: Loss | None
    """What the format lost of these rows."""


def buffer_bytes(table: pa.Table, format: Format) -> int:
    """What an export holds while its reader waits: a batch as rows, encoded, and being sent."""
    return 3 * min(int(table.nbytes), (ROW_GROUP_MB if format == "parquet" else BATCH_MB) * MB)


def export(table: pa.Table, format: Format, caveats: Caveats) -> Export:
    """Blocks. Raises `Invalid`, before any byte is made, if the rows are too large for a format."""
    loss = _LOSSES.get(format)
    if notice := loss and loss.notice_for(table):
        caveats = caveats.adding(notice)
    return Export(_WRITERS[format](table, caveats), caveats, loss if notice else None)
