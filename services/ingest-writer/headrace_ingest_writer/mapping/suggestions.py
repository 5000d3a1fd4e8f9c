"""Suggests a table's mapping from sample messages. Where two are as likely, it picks neither."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import get_args

from msgspec import Raw
from pydantic import ValidationError

from headrace_ingest_writer.mapping.decoded import DecodedMessages
from headrace_ingest_writer.mapping.fields import Cells, Fields
from headrace_ingest_writer.mapping.metadata import metadata_cell, metadata_field
from headrace_ingest_writer.mapping.table import Table, TableColumn
from headrace_shared.kafka.decoding import DECODE_ERRORS, NULL, json_texts, members_of
from headrace_shared.models.pipelines import (
    MAX_COLUMNS,
    ColumnMapping,
    MappingType,
    TimeUnit,
)

MAX_MESSAGES = 1000
MAX_DEPTH = 5

# A bare `key` or `timestamp` is as likely to be a field that these messages lack.
_METADATA_BY_COLUMN = {
    prefix + field: field
    for field in ("_key", "_headers", "_timestamp", "_partition", "_offset")
    for prefix in ("", "kafka", "message")
}
# Each covers the years 1973 to 5138. A smaller number may not be a time at all, such as 20260131.
_UNIT_BY_DIGITS: dict[int, TimeUnit] = {
    digits + more: unit
    for digits, unit in zip((9, 12, 15, 18), get_args(TimeUnit), strict=True)
    for more in range(3)
}
_WHOLE_PART = re.compile(rb"(\d+)(?:\.\d+)?")
_SEPARATORS = re.compile(r"[_.\- ]")


class SeenFields:
    """Those of the first messages that the mapping could read."""

    def __init__(self, messages: DecodedMessages, *, is_from_kafka: bool) -> None:
        messages = messages.with_details()
        self.is_from_kafka = is_from_kafka
        kept = [
            (text, details)
            for text, details in zip(json_texts(messages.texts), messages.details, strict=True)
            if not details.problem
        ][:MAX_MESSAGES]
        self._texts = [text for text, _ in kept]
        self._details = [details for _, details in kept]
        found = dict.fromkeys(path for text in self._texts for path in _paths(text, MAX_DEPTH))
        self.paths = [path for path in found if _can_be_mapped("column", path)]

    def find(self, paths: Collection[str]) -> dict[str, Cells]:
        return Fields(paths).find(self._texts)[0]

    def values(self, path: str, found: Cells, wanted: MappingType) -> Cells:
        """Those that are not null. Kafka's own fields are read by the type that is wanted."""
        if self.is_from_kafka and metadata_field(path) and path not in self.paths:
            found = [metadata_cell(path, each, wanted) for each in self._details]
        return [cell for cell in found if cell != NULL]


def suggest_mapping(table: Table, seen: SeenFields) -> list[ColumnMapping]:
    """A column that must be mapped and has no match reads the field of its own name."""
    columns = [
        column
        for column in table.columns
        if column.type.mapping_types and not column.is_filled and _can_be_mapped(column.name)
    ]
    fields = _matches([column.name for column in columns], seen)
    mappings, cells = [], seen.find(set(fields.values()))
    for column in columns:
        is_required = column.name in table.key or not (column.nullable or column.has_default)
        if column.name in fields or is_required or not seen.paths:
            path = fields.get(column.name, column.name)
            values = partial(seen.values, path, cells.get(path, []))
            mappings.append(_mapping(column, path, values, nullable=not is_required))
    return mappings[:MAX_COLUMNS]


def _matches(names: Sequence[str], seen: SeenFields) -> dict[str, str]:
    """By column. A field with a column's exact name is for that column only."""
    exact, alike = set(names).intersection(seen.paths), defaultdict(list)
    for path in seen.paths:
        if path not in exact:
            alike[_plain(path)].append(path)
    matches = {name: name for name in exact}
    for name in set(names) - exact:
        candidates = alike.get(_plain(name), [])
        best = [path for path in candidates if "." not in path] or candidates
        if len(best) == 1:
            matches[name] = best[0]
        elif not best and seen.is_from_kafka and name.lower() in _METADATA_BY_COLUMN:
            matches[name] = _METADATA_BY_COLUMN[name.lower()]
    return matches


def _mapping(
    column: TableColumn, path: str, values: Callable[[MappingType], Cells], *, nullable: bool
) -> ColumnMapping:
    refused: dict[tuple[MappingType, TimeUnit | None], int] = {}
    for kind in column.type.mapping_types:
        cells = values(kind)
        unit = _unit_of(cells) if kind == "timestamp" else None
        # `json` takes anything, but would write a string into a text column with its quotes.
        if not (refused and kind == "json" and any(bytes(cell)[:1] == b'"' for cell in cells)):
            refused[kind, unit] = len(column.type.converter(kind, unit).convert_column(cells)[1])
            if not refused[kind, unit]:
                break
    kind, unit = min(refused, key=refused.__getitem__)  # of equals, the most usual
    field = None if path == column.name else path
    return ColumnMapping(name=column.name, type=kind, field=field, unit=unit, nullable=nullable)


def _unit_of(cells: Cells) -> TimeUnit | None:
    numbers = filter(None, (_WHOLE_PART.fullmatch(bytes(cell)) for cell in cells))
    units = {unit for number in numbers if (unit := _UNIT_BY_DIGITS.get(len(number[1])))}
    return units.pop() if len(units) == 1 else None


def _paths(value: bytes | Raw, depth: int) -> Iterator[str]:
    with suppress(*DECODE_ERRORS):
        for key, member in members_of(value).items():
            yield key
            # No path can go on through a key that has a dot.
            if depth > 1 and "." not in key and bytes(member)[:1] == b"{":
                yield from (f"{key}.{rest}" for rest in _paths(member, depth - 1))


def _plain(name: str) -> str:
    return _SEPARATORS.sub("", name).casefold()


def _can_be_mapped(column: str, path: str | None = None) -> bool:
    try:
        ColumnMapping(name=column, type="text", field=path)
    except ValidationError:
        return False
    return True
