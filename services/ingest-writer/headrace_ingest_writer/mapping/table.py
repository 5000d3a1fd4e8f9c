"""A table as its sink describes it, and whether a mapping fits it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from headrace_ingest_writer.mapping.values import Converter
from headrace_shared.models.pipelines import ColumnMapping, MappingType, TimeUnit
from headrace_shared.models.results import ColumnType


@dataclass(frozen=True)
class DataType(ABC):
    name: str
    """As the destination spells it."""

    @property
    @abstractmethod
    def api_type(self) -> ColumnType:
        """The type of its converted values in a preview."""

    @property
    @abstractmethod
    def mapping_types(self) -> Sequence[MappingType]:
        """Those that can write it, the most usual first."""

    @abstractmethod
    def converter(self, mapping_type: MappingType | None, unit: TimeUnit | None) -> Converter:
        """With no mapping type, a value passes if the column takes it unchanged."""


@dataclass(frozen=True)
class TableColumn:
    name: str
    type: DataType
    nullable: bool
    is_filled: bool = False
    """The server fills it, and no row may send it."""
    has_default: bool = False


@dataclass(frozen=True)
class Table:
    name: str
    columns: Sequence[TableColumn]
    key: Sequence[str] = ()
    """The columns that identify a row of an upsert table. Empty for an append table."""
    keeps_omitted_values: bool = False
    """Whether an upsert can leave some of a row's columns as they are."""
    why_not_replaceable: str | None = None
    why_no_deletes: str | None = None
    schema: str | None = None


def misfits(
    table: Table, mappings: Sequence[ColumnMapping], *, replaces: bool, reads_changes: bool = False
) -> list[str]:
    """Every reason why the table would refuse the rows that this mapping makes."""
    reasons = [table.why_not_replaceable] if replaces and table.why_not_replaceable else []
    if reads_changes and table.key and table.why_no_deletes:
        reasons.append(table.why_no_deletes)
    columns = {column.name: column for column in table.columns}
    reasons += [
        f"the key column '{name}' is always generated, so no row could name it"
        for name in table.key
        if columns[name].is_filled
    ]
    if not mappings:
        return reasons
    if unknown := [mapping.name for mapping in mappings if mapping.name not in columns]:
        listed = ", ".join(f"'{name}'" for name in unknown)
        reasons.append(f"it has no column {listed} (its columns are {', '.join(columns)})")
    by_name = {mapping.name: mapping for mapping in mappings}
    for column in table.columns:
        reasons += _misfits_of(column, by_name.get(column.name), column.name in table.key)
    return reasons


def _misfits_of(column: TableColumn, mapping: ColumnMapping | None, is_key: bool) -> Iterator[str]:
    name = f"the column '{column.name}'"
    if column.is_filled:
        if mapping:
            yield f"{name} is filled by the server, and must not be mapped"
    elif mapping is None:
        if not (column.nullable or column.has_default):
            yield f"{name} is not nullable, and is not mapped"
        elif is_key:
            yield f"{name} is part of the key, and is not mapped"
    else:
        if mapping.type not in (fitting := column.type.mapping_types):
            advice = f"map it as {' or '.join(fitting)}" if fitting else "no mapping type can"
            yield f"{name} is {column.type.name}, which {mapping.type} cannot write ({advice})"
        can_be_null = mapping.when_missing == "null" and not mapping.message
        if can_be_null and not column.nullable and not takes_default(column, mapping):
            yield f"{name} is not nullable, and its mapping can be null (set `nullable` to false)"


def takes_default(column: TableColumn, mapping: ColumnMapping | None) -> bool:
    """Whether a message that lacks the field gets the column's default."""
    return column.has_default and (mapping is None or (mapping.nullable and not mapping.on_missing))
