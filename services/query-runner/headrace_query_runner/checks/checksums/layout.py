"""Works out from the hosts' columns how all of them will write and hash a row."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import pyarrow as pa

from headrace_query_runner.checks.checksums.engines.base import CommonType, Engine, HostColumn
from headrace_query_runner.checks.checksums.statements import LABEL
from headrace_query_runner.checks.rows.alignment import type_holding
from headrace_query_runner.fetch.union import SOURCE_COLUMN
from headrace_shared.models.results import ColumnType
from headrace_shared.rows import distinct_names, type_name

HostColumns = Mapping[str, HostColumn]
"""By the lower-case name that the column has in the source's rows."""


def host_columns(
    engine: Engine, schema: pa.Schema, native_types: Sequence[str], *, is_fleet: bool
) -> HostColumns:
    names = distinct_names(schema.names, reserved=[SOURCE_COLUMN] if is_fleet else [])
    columns = {SOURCE_COLUMN: HostColumn(LABEL, "text", "text")} if is_fleet else {}
    for name, field, native_type in zip(names, schema, native_types, strict=True):
        columns[name.lower()] = HostColumn(
            engine.quoted(field.name),
            type_name(field.type),
            native_type,
            getattr(field.type, "scale", 0),
        )
    return columns


def common_types(
    names: Iterable[str], hosts: Collection[HostColumns]
) -> dict[str, CommonType | None]:
    types: dict[str, CommonType | None] = {}
    for name in names:
        columns = [host[name] for host in hosts if name in host]
        kinds = {column.kind for column in columns}
        kind: ColumnType | None = "json" if kinds == {"json"} else type_holding(kinds)
        types[name] = kind and CommonType(kind, max(column.scale for column in columns))
    return types
