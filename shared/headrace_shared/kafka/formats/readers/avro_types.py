"""Plans how to read each type of an Avro schema.

fastavro gets a schema with the same bytes on the wire, but no logical types. Its own conversions
round decimals, fail on distant dates, and read a negative index from the end of the list.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any
from uuid import UUID

import msgspec
from fastavro.read import LOGICAL_READERS

from headrace_shared.kafka.formats import values
from headrace_shared.kafka.formats.schema import (
    FieldType,
    InvalidSchema,
    common_type,
    decimal_type,
)
from headrace_shared.models.results import ColumnType

MAX_EMPTY_VALUES = 100_000
BRANCH_FIELD = "_type"
_CONNECT_DEFAULT_PRECISION = 64  # what Connect's converter writes when it knows none
_ONE_BYTE_NEGATIVES = 64

Convert = Callable[[Any], Any]

_PRIMITIVES: dict[str, tuple[ColumnType, Convert | None]] = {
    "null": ("json", None),
    "boolean": ("boolean", None),
    "int": ("integer", None),
    "long": ("integer", None),
    "float": ("float", values.single),
    "double": ("float", values.double),
    "bytes": ("binary", None),
    "string": ("text", None),
}
_LOGICAL: dict[tuple[str, str], tuple[ColumnType, Convert]] = {
    ("int", "date"): ("date", values.date_text),
    ("int", "time-millis"): ("time", partial(values.time_text, 3)),
    ("long", "time-micros"): ("time", partial(values.time_text, 6)),
    ("long", "timestamp-millis"): ("timestamptz", partial(values.timestamp_text, 3, "Z")),
    ("long", "timestamp-micros"): ("timestamptz", partial(values.timestamp_text, 6, "Z")),
    ("long", "timestamp-nanos"): ("timestamptz", partial(values.timestamp_text, 9, "Z")),
    ("long", "local-timestamp-millis"): ("timestamp", partial(values.timestamp_text, 3, "")),
    ("long", "local-timestamp-micros"): ("timestamp", partial(values.timestamp_text, 6, "")),
    ("long", "local-timestamp-nanos"): ("timestamp", partial(values.timestamp_text, 9, "")),
}
_DATED_TYPES = ("date", "timestamp", "timestamptz")
_TICKS_PER_DAY = {"date": 1, "millis": 86_400 * 10**3, "micros": 86_400 * 10**6}


@dataclass
class Plan:
    wire: Any
    """The schema for fastavro."""
    type: FieldType
    convert: Convert | None = None
    """From what fastavro reads to the decoded value, if they differ. It is never given null."""
    record_name: str | None = None
    members: "dict[str, Plan] | None" = None
    """A record's fields."""
    ticks_per_day: int | None = None
    """For a date or a timestamp that a column holds without cutting it."""


class EmptyValues:
    """Counts values that take no bytes, as a damaged array of them would never reach the end."""

    count = 0

    def marks(self) -> dict[str, Any]:
        return {"logicalType": "headrace-empty", "counter": self}


def _count_empty(value: Any, schema: Any, _reader_schema: Any) -> Any:
    schema["counter"].count += 1
    if schema["counter"].count > MAX_EMPTY_VALUES:
        raise ValueError(f"it has over {MAX_EMPTY_VALUES:,} empty values")
    return value


LOGICAL_READERS["null-headrace-empty"] = LOGICAL_READERS["record-headrace-empty"] = _count_empty


class AvroTypes:
    def __init__(self, references: list[Any]) -> None:
        self.empty_values = EmptyValues()
        self._importable = {
            name: (document, namespace)
            for reference in references
            for name, document, namespace in _definitions(reference, "")
        }
        self._named: dict[str, Plan] = {}
        self._unfinished: set[str | None] = set()
        self._empty = {"null"}
        self._wire_names = (f"T{number}" for number in count())
        self._unreadable: str | None = None

    def wrapped(self, key: str, wire: Any) -> dict[str, Any]:
        """A record with one field, which adds no bytes."""
        fields = [{"name": key, "type": wire}]
        return {"type": "record", "name": next(self._wire_names), "fields": fields}

    def plan(self, document: Any, namespace: str) -> Plan:
        """Call it in the order in which the results stand in the schema for fastavro."""
        if isinstance(document, list):
            return self._union(document, namespace)
        if isinstance(document, str):
            document = {"type": document}
        if not isinstance(document, dict):
            raise InvalidSchema("a type must be a name, an object or a list")
        match document["type"]:
            case "record" | "error":
                plan = self._record(document, namespace)
            case "enum" | "fixed":
                plan = self._enum_or_fixed(document, namespace)
            case "array":
                plan = self._array(self.plan(document["items"], namespace))
            case "map":
                plan = _map(self.plan(document["values"], namespace))
            case str(name) if name in _PRIMITIVES:
                plan = _scalar(name, name, document)
            case str(name):
                return self._reference(name, namespace)
            case nested:
                return self.plan(nested, namespace)
        connect_name = document.get("connect.name") or document.get("connect.type")
        plan.type.annotate(connect_name, document.get("connect.parameters"))
        return plan

    def _reference(self, name: str, namespace: str) -> Plan:
        for full_name in (_full_name(name, namespace), name):
            if full_name in self._named:
                return self._named[full_name]
            if full_name in self._importable:
                return self.plan(*self._importable[full_name])
        raise InvalidSchema(f"the type '{name[:200]}' is not defined")

    def _record(self, document: dict[str, Any], namespace: str) -> Plan:
        name, wire_name = _name_of(document, namespace), next(self._wire_names)
        conversions: list[tuple[str, Convert]] = []

        def convert(record: dict[str, Any]) -> dict[str, Any]:
            for key, convert_field in conversions:
                if (value := record[key]) is not None:
                    record[key] = convert_field(value)
            return record

        members: dict[str, FieldType] = {}
        named = self._named[name] = Plan(
            wire_name, FieldType("json", fields=members), convert, name
        )
        fields, named.members = [], {}
        self._unfinished.add(name)
        for field in document["fields"]:
            key, plan = field["name"], self.plan(field["type"], name.rpartition(".")[0])
            if not isinstance(key, str) or key in members:
                raise InvalidSchema(f"each field of '{name[:200]}' needs a name of its own")
            members[key], named.members[key] = plan.type, plan
            _describe_member(named.type, field, plan.wire)
            fields.append({"name": key, "type": plan.wire})
            if plan.convert:
                conversions.append((key, plan.convert))
        self._unfinished.discard(name)
        if not conversions:
            named.convert = None
        wire = {"type": "record", "name": wire_name, "fields": fields}
        if all(self._is_empty(field["type"]) for field in fields):
            self._empty.add(wire_name)
            wire |= self.empty_values.marks()
        return replace(named, wire=wire)

    def _is_empty(self, wire: Any) -> bool:
        name = wire.get("name") if isinstance(wire, dict) else wire
        return isinstance(name, str) and name in self._empty

    def _enum_or_fixed(self, document: dict[str, Any], namespace: str) -> Plan:
        name = _name_of(document, namespace)
        if document["type"] == "enum":
            symbols = dict(enumerate(msgspec.convert(document["symbols"], list[str])))
            plan = self._named[name] = Plan("int", FieldType("text"), symbols.__getitem__)
            return plan
        wire = {"type": "fixed", "name": next(self._wire_names), "size": document["size"]}
        plan = _scalar("bytes", wire, document)
        if (document.get("logicalType"), document["size"]) == ("uuid", 16):
            plan = Plan(wire, FieldType("text"), lambda value: str(UUID(bytes=value)))
        self._named[name] = replace(plan, wire=wire["name"])
        return plan

    def _array(self, item: Plan) -> Plan:
        items = {"type": "null", **self.empty_values.marks()} if item.wire == "null" else item.wire
        plan = Plan({"type": "array", "items": items}, FieldType("json", items=item.type))
        if convert := item.convert:
            plan.convert = lambda array: [None if each is None else convert(each) for each in array]
        return plan

    def _union(self, documents: list[Any], namespace: str) -> Plan:
        if any(isinstance(document, list) for document in documents):
            raise InvalidSchema("a union cannot directly contain another")
        branches = [self.plan(document, namespace) for document in documents]
        present = [branch for branch in branches if branch.wire != "null"]
        if len(present) == 1:
            wire = [branch.wire for branch in branches] + self._padding()
            return replace(present[0], wire=wire)
        is_recursive = any(branch.record_name in self._unfinished for branch in present)
        if sum(branch.record_name is not None for branch in present) > 1:
            branches = [_naming_its_type(branch) for branch in branches]
        # Each branch is wrapped in a record, whose one key says which branch it is.
        wire = [
            "null" if branch.wire == "null" else self.wrapped(str(index), branch.wire)
            for index, branch in enumerate(branches)
        ]
        conversions = {str(index): branch.convert for index, branch in enumerate(branches)}

        def convert(wrapper: dict[str, Any]) -> Any:
            key, value = wrapper.popitem()
            convert_branch = conversions[key]
            return convert_branch(value) if convert_branch else value

        types = [branch.type for branch in branches if branch.wire != "null"]
        kind = FieldType("json", branches=types) if is_recursive else common_type(types)
        return Plan(wire + self._padding(), kind, convert)

    def _padding(self) -> list[Any]:
        """Branches that no message can hold, for a negative index to land on."""
        if self._unreadable:
            return [self._unreadable] * _ONE_BYTE_NEGATIVES
        self._unreadable = next(self._wire_names)
        return [{"type": "fixed", "name": self._unreadable, "size": 2**31 - 1}, *self._padding()]


def _scalar(name: str, wire: Any, document: dict[str, Any]) -> Plan:
    """A logical type that is unknown or invalid is ignored, as Avro's specification says."""
    logical = document.get("logicalType")
    precision, scale = document.get("precision"), document.get("scale", 0)
    if (name, logical) == ("bytes", "decimal") and type(scale) is int and scale >= 0:
        is_unknown = precision == _CONNECT_DEFAULT_PRECISION and "connect.name" in document
        if is_unknown and "connect.decimal.precision" not in document.get("connect.parameters", ()):
            precision = None
        kind = decimal_type(precision, scale)
        read = values.decimal if kind.type == "decimal" else values.decimal_text
        return Plan(wire, kind, lambda unscaled: read(unscaled, scale))
    column_type, convert = _LOGICAL.get((name, str(logical))) or _PRIMITIVES[name]
    unit = str(logical).rpartition("-")[2] if column_type in _DATED_TYPES else ""
    return Plan(wire, FieldType(column_type), convert, ticks_per_day=_TICKS_PER_DAY.get(unit))


def _describe_member(record: FieldType, field: dict[str, Any], wire: Any) -> None:
    branches, default = wire if isinstance(wire, list) else [wire], field.get("default")
    if "null" in branches:
        record.nullable.add(field["name"])
    if "bytes" in branches and isinstance(default, str):
        default = default.encode("latin-1", "replace")
    if "float" in branches and isinstance(default, float):
        default = values.single(default)
    record.defaults[field["name"]] = default


def _map(value: Plan) -> Plan:
    plan = Plan({"type": "map", "values": value.wire}, FieldType("json", values=value.type))
    if convert := value.convert:
        plan.convert = lambda entries: {
            key: None if each is None else convert(each) for key, each in entries.items()
        }
    return plan


def _naming_its_type(branch: Plan) -> Plan:
    """Records with the same fields, such as `Created` and `Deleted`, must stay distinct."""
    if branch.record_name is None:
        return branch
    name, convert = {BRANCH_FIELD: branch.record_name}, branch.convert or dict
    kind = FieldType("json", fields={BRANCH_FIELD: FieldType("text"), **(branch.type.fields or {})})
    return Plan(branch.wire, kind, lambda record: name | convert(record))


def _definitions(document: Any, namespace: str) -> Iterator[tuple[str, Any, str]]:
    """Each named type in a schema: its full name, its document, and the namespace around it."""
    if isinstance(document, list):
        for branch in document:
            yield from _definitions(branch, namespace)
    elif isinstance(document, dict):
        if document["type"] in ("record", "error", "enum", "fixed"):
            name = _name_of(document, namespace)
            yield name, document, namespace
            namespace = name.rpartition(".")[0]
        inner = [field["type"] for field in document.get("fields", ())]
        yield from _definitions([*inner, document.get("items"), document.get("values")], namespace)


def _name_of(document: dict[str, Any], namespace: str) -> str:
    return _full_name(document["name"], document.get("namespace", namespace))


def _full_name(name: str, namespace: str | None) -> str:
    return f"{namespace}.{name}" if namespace and "." not in name else name
