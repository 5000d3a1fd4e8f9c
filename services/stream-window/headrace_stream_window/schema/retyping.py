"""Converts stored rows when a field that was always null gets a type."""

from collections.abc import Sequence

import pyarrow as pa

from headrace_shared.models.streams.columns import KeyPath, StreamColumn, leaves
from headrace_stream_window.schema.inference import InferredSchema


def only_untyped_fields_changed(before: InferredSchema, after: InferredSchema) -> bool:
    """Whether only always-null fields changed, in which case stored rows can be converted."""

    def typed(columns: Sequence[StreamColumn]) -> list[tuple[KeyPath, StreamColumn]]:
        return [
            (path, column)
            for path, column in leaves(columns)
            if not any(path[:depth] in before.untyped for depth in range(1, len(path) + 1))
        ]

    return typed(before.columns) == typed(after.columns)


def retyped(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    columns = [
        pa.chunked_array(
            [_converted_to(chunk, field.type) for chunk in rows[field.name].chunks], field.type
        )
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def _converted_to(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if values.type == kind:
        return values
    if not pa.types.is_struct(values.type):
        return pa.nulls(len(values), kind)
    members = [_converted_to(values.field(member.name), member.type) for member in kind]
    return pa.StructArray.from_arrays(members, fields=list(kind), mask=values.is_null())
