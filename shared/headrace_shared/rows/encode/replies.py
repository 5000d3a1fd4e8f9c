"""Canonical rows as the bytes of a JSON or NDJSON reply."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import pyarrow as pa

from headrace_shared.models.results import ColumnType
from headrace_shared.rows.encode.json_text import LARGEST_JSON_INTEGER, as_json, object_parts
from headrace_shared.rows.encode.text import as_text
from headrace_shared.rows.infinity import has_infinity
from headrace_shared.rows.strings import bytes_of, concatenate
from headrace_shared.rows.types import type_name

# Up to here, the fixed cost of Arrow's kernels is more than a Python object for each cell.
FEW_ROWS = 64
_ROWS_AT_A_TIME = 16_384


def encode_rows(rows: pa.Table | pa.RecordBatch) -> bytes:
    """`[1,"a"],[2,"b"]`: an array for each row, with no brackets around them all."""
    if rows.num_rows <= FEW_ROWS:
        columns = [_cells(column) for column in rows.columns]
        return msgspec.json.encode(list(zip(*columns, strict=True)))[1:-1]
    pieces = []
    for members in _json_columns(rows):
        separated = [part for member in members for part in (",", member)]
        pieces.append(bytes_of(concatenate(",[", *separated[1:], "]")))
    return b"".join([piece[1:] for piece in pieces[:1]] + pieces[1:])


def encode_ndjson(rows: pa.Table | pa.RecordBatch) -> bytes:
    """An object for each row, each followed by a line break."""
    return b"".join(
        bytes_of(concatenate(*object_parts(rows.schema.names, members), "\n"))
        for members in _json_columns(rows)
    )


def _json_columns(rows: pa.Table | pa.RecordBatch) -> Iterator[list[pa.Array]]:
    if rows.num_columns == 0:
        return
    table = pa.Table.from_batches([rows]) if isinstance(rows, pa.RecordBatch) else rows
    for start in range(0, table.num_rows, _ROWS_AT_A_TIME):
        # A fleet's result has a small chunk for each host, and each kernel call has a fixed cost.
        for batch in table.slice(start, _ROWS_AT_A_TIME).combine_chunks().to_batches():
            yield [as_json(column) for column in batch.columns]


def _cells(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    column = as_text(column) if has_infinity(column) else column  # Python has no such date
    cells: list[Any] = column.to_pylist()
    encode = _CELL_ENCODERS.get(type_name(column.type))
    return cells if encode is None else [None if cell is None else encode(cell) for cell in cells]


def _float(value: float) -> float | str:
    if math.isfinite(value):
        return value
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


# msgspec already encodes the other types as the API does.
_CELL_ENCODERS: dict[ColumnType, Callable[[Any], Any]] = {
    "integer": lambda value: value if abs(value) <= LARGEST_JSON_INTEGER else str(value),
    "float": _float,
    "decimal": lambda value: format(value, "f"),
    "json": lambda value: msgspec.Raw(value.replace("\r", " ").replace("\n", " ")),
}
