"""How each of a table's columns gets its values from the messages."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from headrace_ingest_writer.mapping.decoded import MessageDetails
from headrace_ingest_writer.mapping.fields import Cells
from headrace_ingest_writer.mapping.metadata import metadata_cell, metadata_field
from headrace_ingest_writer.mapping.table import Table, TableColumn, takes_default
from headrace_ingest_writer.mapping.values import Converter
from headrace_shared.kafka.decoding import NULL
from headrace_shared.models.pipelines import ColumnMapping, MappingType, OnMissing


@dataclass(frozen=True)
class MappedColumn:
    target: TableColumn
    path: str | None
    """None for the whole message."""
    type: MappingType | None
    when_missing: OnMissing
    converter: Converter
    takes_default: bool
    is_key: bool

    @property
    def metadata(self) -> str | None:
        return metadata_field(self.path) if self.path else None

    def cells(self, fields: dict[str, Cells], details: Sequence[MessageDetails]) -> Cells:
        """A message's own field wins over Kafka's, even when it holds null."""
        assert self.path
        if not (details and (head := self.metadata)):
            return fields[self.path]
        has_zone = self.target.type.api_type != "timestamp"
        read = partial(metadata_cell, self.path, wanted=self.type, has_zone=has_zone)
        return [
            read(each) if cell is NULL and own is NULL else cell
            for cell, own, each in zip(fields[self.path], fields[head], details, strict=True)
        ]


def plan_columns(
    mappings: Sequence[ColumnMapping], table: Table, without_defaults: Collection[str]
) -> Iterator[MappedColumn]:
    """With no mappings, each column reads the field of its own name."""
    columns = {column.name: column for column in table.columns if not column.is_filled}
    by_name = {mapping.name: mapping for mapping in mappings}
    for name in by_name or columns:
        column, mapping = columns[name], by_name.get(name)
        when_missing = mapping.when_missing if mapping else "null"
        yield MappedColumn(
            target=column,
            path=name if mapping is None else None if mapping.message else mapping.path,
            type=mapping.type if mapping else next(iter(column.type.mapping_types), None),
            when_missing="error"
            if when_missing == "null" and not column.nullable
            else when_missing,
            converter=column.type.converter(
                mapping.type if mapping else None, mapping.unit if mapping else None
            ),
            takes_default=takes_default(column, mapping) and name not in without_defaults,
            is_key=name in table.key,
        )
