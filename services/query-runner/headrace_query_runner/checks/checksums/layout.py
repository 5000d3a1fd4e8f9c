"""Works out from the hosts' columns how all of them will write and hash a row."""

from collections.abc import Collection, Mapping, Sequence

import pyarrow as pa

from headrace_query_runner.checks.checksums.engines.base import CommonType, Engine, HostColumn
from headrace_query_runner.checks.checksums.statements import LABEL
from headrace_query_runner.checks.rows.alignment import takes_numbers, type_holding
from headrace_query_runner.fetch.union import SOURCE_COLUMN
from headrace_shared.models.checks.compare import Compare, ComparedValue
from headrace_shared.models.results import NUMBERS, ColumnType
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
            f"q.{engine.quoted(field.name)}",  # so that it never means an output's alias
            type_name(field.type),
            native_type,
            getattr(field.type, "scale", 0),
        )
    return columns


def common_types(
    compare: Compare, sides: Collection[Collection[HostColumns]]
) -> dict[str, CommonType | None]:
    """None where comparing the rows may refuse a column. Its values are then fetched for that."""
    types: dict[str, CommonType | None] = {}
    for name in map(str.lower, compare.column_names):
        by_side = [[host[name] for host in hosts if name in host] for hosts in sides]
        values = [value for value in compare.listed_values if value.column.lower() == name]
        kind = _common_kind([{column.kind for column in own} for own in by_side], values)
        types[name] = kind and CommonType(kind, max(c.scale for own in by_side for c in own))
    return types


def _common_kind(
    by_side: Sequence[set[ColumnType]], values: Sequence[ComparedValue]
) -> ColumnType | None:
    kinds = set[ColumnType]().union(*by_side)
    if any("boolean" in own and len(own) > 1 for own in by_side):
        return None  # a fleet's rows then have it as text
    if any(map(takes_numbers, values)) and not kinds <= set(NUMBERS):
        return None
    if kinds == {"json"} and not any(value.aggregate in ("min", "max") for value in values):
        return "json"
    return type_holding(kinds)
