"""Decodes a table's rows, and finds each value that may not be the table's own."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from headrace_shared.kafka.formats.debezium import placeholders
from headrace_shared.kafka.formats.debezium.logical_types import CONVERSION_ERRORS, Plan, Planner
from headrace_shared.kafka.formats.debezium.placeholders import is_unavailable, is_zero
from headrace_shared.kafka.formats.schema import FieldType, Undecodable
from headrace_shared.kafka.formats.values import to_json
from headrace_shared.rows import distinct_names

OPERATION = "_op"
UNKNOWN_ROW = (
    "the event deletes a row, but its key may be made up, as under REPLICA IDENTITY USING INDEX. "
    "Give the source table a primary key and REPLICA IDENTITY DEFAULT"
)
_UNREADABLE = object()


@dataclass
class Row:
    """`unchanged` and `doubtful` are as in `Decoded`."""

    values: dict[str, Any]
    unchanged: list[str] = field(default_factory=list)
    doubtful: list[str] = field(default_factory=list)


class Table:
    """Its methods raise `Undecodable`. `added` are the fields that a transformation added."""

    def __init__(self, record: FieldType, added: Collection[str] = ()) -> None:
        """Raises one of `CONVERSION_ERRORS` for an invalid schema."""
        planner, fields = Planner(), record.fields or {}
        self._added = added
        self._plans = {name: planner.plan(kind) for name, kind in fields.items()}
        self._nullable = record.nullable.difference(added)
        self._defaults = {
            name: default
            for name, plan in self._plans.items()
            if (default := _decoded_default(plan, record.defaults.get(name))) is not None
        }
        nullable = [name for name in fields if name in self._nullable]
        self._nullable_with_default = [name for name in nullable if name in self._defaults]
        self._null_if_unchanged = [
            name for name in nullable if placeholders.is_null_if_unchanged(fields[name])
        ]
        names = dict(zip(fields, distinct_names(fields, [OPERATION]), strict=True))
        self._renamed = {OPERATION: names[OPERATION]} if OPERATION in names else {}
        types = {self._renamed.get(name, name): plan.type for name, plan in self._plans.items()}
        self.root = FieldType("json", fields={OPERATION: FieldType("text"), **types})

    def whole(self, given: Any) -> Row:
        if not isinstance(given, dict):
            raise Undecodable("the change event has no row")
        row = Row({})
        for name, value in given.items():
            try:
                convert = self._plans[name].convert
                if is_unavailable(value):
                    row.unchanged.append(name)
                else:
                    row.values[name] = convert(value) if convert and value is not None else value
            except CONVERSION_ERRORS:
                raise Undecodable(
                    f"the field '{name[:200]}' does not match the event's schema"
                ) from None
        return row

    def updated(self, after: Any) -> Row:
        """For a database that leaves out large values that did not change."""
        row = self.whole(after)
        for name in self._null_if_unchanged:
            if name in row.values and row.values[name] is None:
                del row.values[name]
                row.unchanged.append(name)
        return row

    def deleted(self, before: Any, key_names: Collection[str]) -> Row:
        """For a database that may send only some columns. No event says which those were."""
        row = self.whole(before)
        own = row.values.keys() - self._added
        real = {name for name in own if self._is_real(name, row.values[name])}
        if real & self._nullable:  # no key or index of a replica identity has such a column
            return row
        key = own.intersection(key_names)
        has_zero_key = any(is_zero(row.values[name]) for name in key)
        if (has_zero_key and real - key) or not (key or real):
            raise Undecodable(UNKNOWN_ROW)
        row.doubtful = sorted(own - key - real)
        for name in row.doubtful:
            del row.values[name]
        return row

    def doubt_defaults(self, row: Row) -> None:
        """For a converter that may have written a column's default in place of null."""
        for name in self._nullable_with_default:
            if self._may_be_default(name, row.values.get(name)):
                row.doubtful.append(name)
                if placeholders.stands_for_function(self._defaults[name]):
                    row.values[name] = None

    def to_json(self, operation: str, row: Row) -> tuple[bytes, list[str], list[str]]:
        """Also gives `unchanged` and `doubtful`, by the names in that JSON."""
        if renamed := self._renamed:
            row = Row(
                {renamed.get(name, name): each for name, each in row.values.items()},
                [renamed.get(name, name) for name in row.unchanged],
                [renamed.get(name, name) for name in row.doubtful],
            )
        return to_json({OPERATION: operation, **row.values}), row.unchanged, row.doubtful

    def _is_real(self, name: str, value: Any) -> bool:
        """Debezium fills in null, the column's default, or its type's zero."""
        if self._plans[name].type.fields:  # each kind of geometry has its own zero
            return False
        return not is_zero(value) and not self._may_be_default(name, value)

    def _may_be_default(self, name: str, value: Any) -> bool:
        return value is not None and self._defaults.get(name) in (value, _UNREADABLE)


def _decoded_default(plan: Plan, default: Any) -> Any:
    try:
        return plan.convert(default) if plan.convert and default is not None else default
    except CONVERSION_ERRORS:
        return _UNREADABLE
