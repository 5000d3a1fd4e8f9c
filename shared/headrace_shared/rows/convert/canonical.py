"""Converts any Arrow data to the canonical types, with a notice for whatever is lost."""

import pyarrow as pa
import pyarrow.compute as pc

from headrace_shared.core.notices import Code, Notice, Warn, warn_about
from headrace_shared.rows.convert.intervals import duration_text, interval_text
from headrace_shared.rows.convert.nested import nested_as_json
from headrace_shared.rows.convert.temporal import (
    canonical_dates,
    canonical_times,
    canonical_timestamps,
)
from headrace_shared.rows.encode.text import decimal_text
from headrace_shared.rows.names import distinct_names
from headrace_shared.rows.types import DECIMAL_DIGITS, arrow_type

_ALWAYS_CANONICAL = (pa.string(), pa.int64(), pa.float64(), pa.bool_(), pa.binary(), pa.json_())


def canonical(rows: pa.Table | pa.RecordBatch) -> tuple[pa.Table, list[Notice]]:
    """The rows in canonical types under distinct names, and notices for the run.

    The values decide the type of a uint64, a decimal past 38 digits, a time and a timestamp in
    nanoseconds. So convert a whole result at once, or be ready for batches that differ.
    """
    names = distinct_names(rows.schema.names)
    notices: list[Notice] = []
    columns = [
        _column(column, warn_about(name, notices))
        for name, column in zip(names, rows.columns, strict=True)
    ]
    return pa.Table.from_arrays(columns, names=names), notices


def _column(column: pa.Array | pa.ChunkedArray, warn: Warn) -> pa.Array | pa.ChunkedArray:
    if column.type in _ALWAYS_CANONICAL:
        return column
    if isinstance(column, pa.Array):
        return _convert(column, warn)
    if column.num_chunks == 0:
        return _convert(pa.nulls(0, column.type), warn)
    if column.num_chunks == 1:
        return _convert(column.chunk(0), warn)
    # Chunk by chunk, most conversions copy nothing. One that gives a notice, or whose
    # chunks disagree on the type, must see the whole column.
    notices: list[Notice] = []
    chunks = [_convert(chunk, warn_about("", notices)) for chunk in column.chunks]
    if notices or any(chunk.type != chunks[0].type for chunk in chunks):
        return _convert(pa.concat_arrays(column.chunks), warn)
    return pa.chunked_array(chunks)


def _convert(values: pa.Array, warn: Warn) -> pa.Array:
    kind = values.type
    if kind in _ALWAYS_CANONICAL:
        return values
    if isinstance(kind, pa.BaseExtensionType):
        return _extension(values, warn)
    if pa.types.is_dictionary(kind):
        return _convert(values.dictionary, warn).take(values.indices)
    if pa.types.is_run_end_encoded(kind):
        return _convert(pc.run_end_decode(values), warn)
    if pa.types.is_nested(kind):
        return nested_as_json(values, lambda child: _convert(child, warn))
    if pa.types.is_temporal(kind):
        return _temporal(values, warn)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return _numbers(values, warn)
    is_text = kind in (pa.null(), pa.large_string(), pa.string_view())
    return values.cast(pa.string() if is_text else pa.binary())


def _extension(values: pa.Array, warn: Warn) -> pa.Array:
    match values.type.extension_name:
        case "arrow.json":
            return values.storage.cast(pa.string()).cast(pa.json_())
        case "arrow.bool8":
            return values.storage.cast(pa.bool_())
        case "arrow.uuid":
            return _uuids(values.storage)
        case _:
            return _convert(values.storage, warn)


def _uuids(packed: pa.Array) -> pa.Array:
    data = packed.buffers()[1][packed.offset * 16 : (packed.offset + len(packed)) * 16]
    digits = pa.py_buffer(data.to_pybytes().hex().encode())
    text = pa.Array.from_buffers(pa.binary(32), len(packed), [None, digits]).cast(pa.string())
    for position in (20, 16, 12, 8):
        text = pc.binary_replace_slice(text, position, position, "-")
    return pc.if_else(packed.is_valid(), text, None)


def _temporal(values: pa.Array, warn: Warn) -> pa.Array:
    if pa.types.is_date(values.type):
        return canonical_dates(values, warn)
    if pa.types.is_timestamp(values.type):
        return canonical_timestamps(values, warn)
    if pa.types.is_time(values.type):
        return canonical_times(values, warn)
    return duration_text(values) if pa.types.is_duration(values.type) else interval_text(values)


def _numbers(values: pa.Array, warn: Warn) -> pa.Array:
    if pa.types.is_decimal(values.type):
        return _decimals(values, warn)
    if values.type == pa.float32():
        # By way of its shortest text, 0.1 stays 0.1 and does not become 0.10000000149011612.
        return values.cast(pa.string()).cast(pa.float64())
    if values.type == pa.float16():
        return values.cast(pa.float64())
    try:
        return values.cast(pa.int64())
    except pa.ArrowInvalid:
        return values.cast(arrow_type("decimal"))


def _decimals(values: pa.Array, warn: Warn) -> pa.Array:
    # BigQuery's BIGNUMERIC always has 38 places, mostly zeros: try fewer before giving up.
    widest_scale = min(max(values.type.scale, 0), DECIMAL_DIGITS)
    for scale in range(widest_scale, -1, -1):
        try:
            return values.cast(arrow_type("decimal", scale))
        except pa.ArrowInvalid:
            continue
    warn(
        Code.NUMBERS_AS_TEXT, f"is text, because its numbers need more than {DECIMAL_DIGITS} digits"
    )
    return decimal_text(values)
