"""From a schema's types to a stream's columns."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

from headrace_shared.kafka.formats.schema import FieldType
from headrace_shared.models.streams.columns import (
    MAX_NESTING,
    RESERVED_NAMES,
    KeyPath,
    StreamColumn,
    is_readable_key,
    leaves,
)
from headrace_shared.models.streams.stream import MAX_COLUMNS
from headrace_shared.rows import distinct_names


def columns_of(root: FieldType) -> list[StreamColumn]:
    """Empty if the schema does not name the fields, as for a map."""
    fields = {"value": root} if root.type != "json" else root.fields or {}
    readable = [(key, each) for key, each in fields.items() if is_readable_key(key)]
    top = dict(readable[:MAX_COLUMNS])
    return _Columns(MAX_COLUMNS - len(top)).of(top, (root,), RESERVED_NAMES)


def paths_hiding_bytes(root: FieldType, columns: Sequence[StreamColumn]) -> frozenset[KeyPath]:
    return frozenset(
        path
        for path, column in leaves(columns)
        if column.type == "json" and _holds_bytes(reduce(_member, path, root))
    )


def _member(record: FieldType, key: str) -> FieldType:
    return (record.fields or {})[key]


def _holds_bytes(kind: FieldType) -> bool:
    """Leaves out arrays, as no column can read from inside one."""
    waiting, seen = [kind], set[FieldType]()
    while waiting:
        if (each := waiting.pop()) not in seen:
            seen.add(each)
            waiting += filter(None, (*each.branches, *(each.fields or {}).values(), each.values))
    return any(each.type == "binary" for each in seen)


class _Columns:
    """A record that is recursive, too deep or too wide for typed members is plain json."""

    def __init__(self, members_left: int) -> None:
        self._members_left = members_left

    def of(
        self,
        fields: Mapping[str, FieldType],
        parents: tuple[FieldType, ...],
        reserved: Iterable[str] = (),
    ) -> list[StreamColumn]:
        names = distinct_names((key[:1000] for key in fields), reserved)
        return [
            StreamColumn(
                name=name,
                type=kind.type,
                field=None if name == key else [key] if "." in key else key,
                scale=kind.scale,
                fields=self._members(kind, parents),
            )
            for name, (key, kind) in zip(names, fields.items(), strict=True)
        ]

    def _members(
        self, kind: FieldType, parents: tuple[FieldType, ...]
    ) -> list[StreamColumn] | None:
        if not kind.fields or kind in parents or len(parents) == MAX_NESTING:
            return None
        if len(kind.fields) > self._members_left or not all(map(is_readable_key, kind.fields)):
            return None
        self._members_left -= len(kind.fields)
        return self.of(kind.fields, (*parents, kind))
