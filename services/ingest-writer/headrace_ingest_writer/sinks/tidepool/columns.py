"""Tidepool's tables and column types, as a mapping sees them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from headrace_ingest_writer.mapping import values
from headrace_ingest_writer.mapping.table import DataType, Table, TableColumn
from headrace_shared.clients import tidepool
from headrace_shared.models.pipelines import MappingType, TimeUnit
from headrace_shared.models.results import ColumnType

_NOT_REPLACEABLE = "the mode `replace` needs an upsert table, and this is an append table"
_MAPPING_TYPES: dict[str, Sequence[MappingType]] = {
    "string": ("text", "uuid", "json"),
    "bool": ("boolean",),
    "int32": ("integer",),
    "int64": ("bigint", "integer"),
    "float64": ("float", "integer", "decimal"),
    "decimal": ("decimal",),
    "date": ("date",),
    "timestamp": ("timestamp",),
    "timestamptz": ("timestamp",),
}
_FOR_COLUMN_TYPE: dict[str, values.Converter] = {
    "string": values.TEXT,
    "bool": values.BOOLEAN,
    "int32": values.whole_number(32),
    "int64": values.whole_number(64),
    "float64": values.Typed(float, "a number"),
    "date": values.DATE,
}
# For mapping types that accept different values than their column does.
_FOR_MAPPING_TYPE: dict[MappingType | None, values.Converter] = {
    "json": values.JsonText(),
    "integer": values.whole_number(32),
    "decimal": values.DecimalForFloat(float, "a number, or a string of digits"),
}


@dataclass(frozen=True)
class TidepoolType(DataType):
    kind: str
    shown_as: ColumnType

    @property
    def api_type(self) -> ColumnType:
        return self.shown_as

    @property
    def mapping_types(self) -> Sequence[MappingType]:
        return _MAPPING_TYPES.get(self.kind, ())

    def converter(
        self, mapping_type: MappingType | None, unit: TimeUnit | None
    ) -> values.Converter:
        if self.kind == "decimal":
            return values.ExactDecimal(*map(int, re.findall(r"\d+", self.name)))
        if self.kind in ("timestamp", "timestamptz"):
            has_zone = self.kind == "timestamptz"
            return values.timestamp(has_zone, unit, is_mapped=mapping_type is not None)
        found = _FOR_MAPPING_TYPE.get(mapping_type) or _FOR_COLUMN_TYPE.get(self.kind)
        return found or values.Unchecked()


def table_of(described: tidepool.Table) -> Table:
    columns = [
        TableColumn(
            each.name,
            TidepoolType(each.type, each.kind, each.api_type),
            each.nullable,
            is_filled=bool(each.filled),
        )
        for each in described.columns
    ]
    if described.mode != "upsert":
        return Table(described.name, columns, why_not_replaceable=_NOT_REPLACEABLE)
    # A key column that Tidepool fills, such as the credential's name, is no part of a row sent.
    filled = {column.name for column in columns if column.is_filled}
    key = [name for name in described.primary_key or () if name not in filled]
    return Table(described.name, columns, key)
