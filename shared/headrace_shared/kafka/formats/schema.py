"""What the formats share: a schema's text, its types, and the interface that reads with it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from headrace_shared.kafka.formats.values import to_json
from headrace_shared.models.results import ColumnType

MAX_DECIMAL_DIGITS = 38
CUT_SHORT = "the message is cut short"
TOO_DEEP = "the message is nested too deeply"


class Undecodable(Exception):
    """A message cannot be decoded, and waiting will not help. The text is a clause."""


class InvalidSchema(Exception):
    """The text says what is wrong with the schema."""


@dataclass(frozen=True)
class SchemaSource:
    type: str
    """As the registry names it: `AVRO`, `PROTOBUF` or `JSON`."""
    text: str
    references: Mapping[str, str] = field(default_factory=dict)
    """The text of each schema that it needs, by name. Each comes after those that it needs."""


@dataclass(eq=False)
class FieldType:
    """The type of a decoded value, which may also be null. A recursive type contains itself."""

    type: ColumnType
    scale: int | None = None
    fields: dict[str, "FieldType"] | None = None
    """A record's members."""
    nullable: set[str] = field(default_factory=set)
    """The members that the schema allows to be null."""
    defaults: dict[str, Any] = field(default_factory=dict)
    """The members' defaults as the schema has them, which is before any logical type is read."""
    items: "FieldType | None" = None
    """An array's elements."""
    values: "FieldType | None" = None
    """A map's values."""
    branches: Sequence["FieldType"] = ()
    """The types of a union, unless they are merged into `fields`."""
    connect_name: str | None = None
    """Kafka Connect's name for the type, such as `io.debezium.time.Date`."""
    connect_parameters: Mapping[str, str] = field(default_factory=dict)

    def annotate(self, name: object, parameters: object) -> None:
        """Takes them from a schema's document, where they could be anything."""
        self.connect_name = name if isinstance(name, str) else None
        given = parameters if isinstance(parameters, dict) else {}
        self.connect_parameters = {key: str(value) for key, value in given.items()}


class Schema(ABC):
    """Reads the payloads that were written with one schema."""

    root: FieldType

    @abstractmethod
    def read(self, payload: bytes) -> Any:
        """A value of the type `root`, in the forms that `values` gives. Raises `Undecodable`."""

    def read_json(self, payload: bytes) -> bytes:
        """As a JSON object. A value that is no record becomes the field `value`."""
        value = self.read(payload)
        if type(value) is dict:
            return to_json(value)
        if value is None and self.root.fields is not None:
            raise Undecodable("the message holds null instead of a record")
        return to_json({"value": value})

    def read_all_json(self, payloads: Sequence[bytes]) -> list[bytes]:
        """Raises `Undecodable` if any of them is."""
        return list(map(self.read_json, payloads))

    def read_arrow(self, payloads: Sequence[bytes]) -> list[Any] | None:
        """An Arrow array for each field, or None if only JSON will do. Raises as above."""
        return None


class SchemaFile(ABC):
    """A compiled `SchemaSource`. Only a Protobuf one defines more than one type of message."""

    @abstractmethod
    def select(self, data: bytes, start: int) -> tuple[Schema, int]:
        """The schema that the framing at `start` names, and where that framing ends."""

    @abstractmethod
    def named(self, message: str | None) -> Schema:
        """The schema that a `format` names. Raises `InvalidSchema`."""


class SingleSchema(Schema, SchemaFile):
    def select(self, data: bytes, start: int) -> tuple[Schema, int]:
        return self, start

    def named(self, message: str | None) -> Schema:
        return self


def decimal_type(precision: int | None, scale: int) -> FieldType:
    """Text, if a decimal column could not hold every value."""
    if 0 <= scale <= MAX_DECIMAL_DIGITS and (precision or 0) <= MAX_DECIMAL_DIGITS:
        return FieldType("decimal", scale)
    return FieldType("text")


def common_type(types: Iterable[FieldType], depth: int = 0) -> FieldType:
    """The type that holds the values of all of these. Records give all their members."""
    distinct = list(dict.fromkeys(types))
    if len(distinct) == 1:
        return distinct[0]
    kinds = {(each.type, each.scale) for each in distinct}
    if len(kinds) != 1:
        return FieldType("json", branches=distinct)
    if depth > 2 or any(each.fields is None for each in distinct):  # the types may be recursive
        return FieldType(*kinds.pop(), branches=distinct)
    members: dict[str, list[FieldType]] = {}
    for record in distinct:
        for name, member in (record.fields or {}).items():
            members.setdefault(name, []).append(member)
    fields = {name: common_type(each, depth + 1) for name, each in members.items()}
    return FieldType("json", fields=fields)
