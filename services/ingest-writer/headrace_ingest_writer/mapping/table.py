"""Whether a mapping fits a Tidepool table."""

from collections.abc import Iterator, Sequence

from headrace_shared.clients.tidepool import Table, TableColumn
from headrace_shared.models.pipelines import ColumnMapping, MappingType

WRITES_INTO: dict[MappingType, tuple[str, ...]] = {
    "text": ("string",),
    "uuid": ("string",),
    "json": ("string",),
    "integer": ("int32", "int64", "float64"),
    "bigint": ("int64",),
    "float": ("float64",),
    "decimal": ("decimal", "float64"),
    "boolean": ("bool",),
    "timestamp": ("timestamptz", "timestamp"),
    "date": ("date",),
}


def misfits(table: Table, mappings: Sequence[ColumnMapping], *, replaces: bool) -> list[str]:
    """Every reason why Tidepool would refuse the rows that this mapping makes."""
    reasons = []
    if replaces and table.mode != "upsert":
        reasons.append("the mode `replace` needs an upsert table, and this is an append table")
    if not mappings:
        return reasons
    columns = {column.name: column for column in table.columns}
    if unknown := [mapping.name for mapping in mappings if mapping.name not in columns]:
        listed = ", ".join(f"'{name}'" for name in unknown)
        reasons.append(f"it has no column {listed} (its columns are {', '.join(columns)})")
    by_name = {mapping.name: mapping for mapping in mappings}
    for column in table.columns:
        reasons += _misfits_of(column, by_name.get(column.name))
    return reasons


def _misfits_of(column: TableColumn, mapping: ColumnMapping | None) -> Iterator[str]:
    name = f"the column '{column.name}'"
    if mapping is None:
        if not column.nullable and not column.filled:
            yield f"{name} is not nullable, and is not mapped"
    elif column.filled:
        yield f"{name} is filled by the server, and must not be mapped"
    else:
        if column.kind not in WRITES_INTO[mapping.type]:
            fitting = [each for each, kinds in WRITES_INTO.items() if column.kind in kinds]
            advice = f"map it as {' or '.join(fitting)}" if fitting else "no mapping type can"
            yield f"{name} is {column.type}, which {mapping.type} cannot write ({advice})"
        if not column.nullable and mapping.when_missing == "null" and not mapping.message:
            yield f"{name} is not nullable, and its mapping can be null (set `nullable` to false)"
