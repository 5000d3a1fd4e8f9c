"""Decodes a table's rows, and leaves out each value that is not the table's own."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from headrace_shared.kafka.formats.debezium.logical_types import CONVERSION_ERRORS, Planner
from headrace_shared.kafka.formats.debezium.placeholders import is_unavailable, is_zero
from headrace_shared.kafka.formats.schema import FieldType, Undecodable
from headrace_shared.kafka.formats.values import to_json
from headrace_shared.rows import distinct_names

OPERATION = "_op"
UNKNOWN_ROW = (
    "the event deletes a row, but its key may be made up, as under REPLICA IDENTITY USING INDEX. "
    "Give the source table a primary key and REPLICA IDENTITY DEFAULT"
)


@dataclass
class Row:
    values: dict[str, Any]
    """By the source's names for its columns."""
    unchanged: list[str] = field(default_factory=list)


class Table:
    """Its methods raise `Undecodable`. `added` are the fields that a transformation added."""

    def __init__(self, record: FieldType, added: Collection[str] = ()) -> None:
        planner, self._record, self._added = Planner(), record, added
        self._plans = {name: planner.plan(kind) for name, kind in (record.fields or {}).items()}
        self._conversions = {name: each.convert for name, each in self._plans.items()}
        names = dict(zip(self._plans, distinct_names(self._plans, [OPERATION]), strict=True))
        self._renamed = {OPERATION: names[OPERATION]} if OPERATION in names else {}
        types = {self._renamed.get(name, name): plan.type for name, plan in self._plans.items()}
        self.root = FieldType("json", fields={OPERATION: FieldType("text"), **types})

    def written(self, after: Any, before: Any) -> Row:
        row = self._decoded(after)
        if row.unchanged and isinstance(before, dict):
            earlier = self._decoded({name: before.get(name) for name in row.unchanged}).values
            found = {name: each for name, each in earlier.items() if self._is_real(name, each)}
            return Row(row.values | found, [name for name in row.unchanged if name not in found])
        return row

    def deleted(self, before: Any, key_names: Collection[str]) -> Row:
        """For a database that may send only some columns. No event says which those were."""
        row = self._decoded(before)
        own = row.values.keys() - self._added
        real = {name for name in own if self._is_real(name, row.values[name])}
        if real & self._record.nullable:  # no key or index of a replica identity has such a column
            return row
        key = own.intersection(key_names)
        has_zero_key = any(is_zero(row.values[name]) for name in key)
        if (has_zero_key and real - key) or not (key or real):
            raise Undecodable(UNKNOWN_ROW)
        made_up = own - key - real
        return Row({name: each for name, each in row.values.items() if name not in made_up})

    def to_json(self, operation: str, row: Row) -> tuple[bytes, list[str]]:
        """Also gives `unchanged`, by the names in that JSON."""
        values, unchanged = row.values, row.unchanged
        if self._renamed:
            values = {self._renamed.get(name, name): each for name, each in values.items()}
            unchanged = [self._renamed.get(name, name) for name in unchanged]
        return to_json({OPERATION: operation, **values}), unchanged

    def _decoded(self, given: Any) -> Row:
        if not isinstance(given, dict):
            raise Undecodable("the change event has no row")
        row = Row({})
        for name, value in given.items():
            if is_unavailable(value):
                row.unchanged.append(name)
                continue
            try:
                convert = self._conversions[name]
                row.values[name] = convert(value) if convert and value is not None else value
            except CONVERSION_ERRORS:
                raise Undecodable(
                    f"the field '{name[:200]}' does not match the event's schema"
                ) from None
        return row

    def _is_real(self, name: str, value: Any) -> bool:
        """Debezium fills in null, the column's default, or its type's zero."""
        plan = self._plans[name]
        if is_zero(value) or plan.type.fields:  # each kind of geometry has its own zero
            return False
        if (default := self._record.defaults.get(name)) is None:
            return True
        try:
            return bool(value != (plan.convert(default) if plan.convert else default))
        except CONVERSION_ERRORS:
            return False
