"""The types that messages' schemas declare, and what happens when versions of one disagree."""

import functools
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Self

from headrace_shared.kafka.formats.decoder import MessageSchema
from headrace_shared.models.results import ColumnType
from headrace_shared.models.streams.columns import KeyPath, StreamColumn, leaves

DeclaredTypes = Mapping[KeyPath, ColumnType]


class FieldType(NamedTuple):
    kind: ColumnType | Literal["object"]
    scale: int | None = None

    @classmethod
    def of(cls, column: StreamColumn) -> Self:
        if column.fields:
            return cls("object")
        return cls(column.type, column.decimal_scale if column.type == "decimal" else None)


def widened(one: FieldType, other: FieldType) -> FieldType:
    """A type that holds the values of both."""
    kinds = {one.kind, other.kind}
    if one == other:
        return one
    if kinds <= {"integer", "decimal"}:
        return FieldType("decimal", max(one.scale or 0, other.scale or 0))
    if kinds == {"integer", "float"}:
        return FieldType("float")
    return FieldType("json" if kinds & {"json", "object"} else "text")


def declared_types(schema: MessageSchema, columns: Sequence[StreamColumn]) -> DeclaredTypes:
    """Where one of `columns` would read as text what may be bytes, the type is `binary`."""
    if not schema.hiding_bytes:
        return _own_types(schema)
    texts = (path for path, column in leaves(columns) if column.type == "text")
    hidden = [path for path in texts if any(path[: len(at)] == at for at in schema.hiding_bytes)]
    return {**_own_types(schema), **dict.fromkeys(hidden, "binary")}


@functools.lru_cache(maxsize=64)
def _own_types(schema: MessageSchema) -> DeclaredTypes:
    return {path: column.type for path, column in leaves(schema.columns)}


def may_be_misread(declared: ColumnType | None, kind: ColumnType) -> bool:
    """Whether a value's JSON may suit a column of type `kind`, but mean something else there.

    Bytes are base64, which looks like any other string, and a float rounds a long decimal.
    """
    if declared is None or kind == "json":
        return False
    return (declared == "binary") != (kind == "binary") or (declared, kind) == ("decimal", "float")
