"""Plans how to read each type of a Protobuf schema.

The library's own JSON form has 64-bit integers as strings, and no decimals.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.unknown_fields import UnknownFieldSet

from headrace_shared.kafka.formats import values
from headrace_shared.kafka.formats.schema import FieldType, decimal_type

_NANOS = 10**9
_VARINT = 0

Convert = Callable[[Any], Any]


class Plan(NamedTuple):
    type: FieldType
    convert: Convert


def _same(value: Any) -> Any:
    return value


def _text(value: str | bytes) -> str:
    """proto2 gives bytes for a string that is not UTF-8."""
    if isinstance(value, bytes):
        raise ValueError("a string is not UTF-8")
    return value


def _nanos(message: Any) -> int:
    return int(message.seconds * _NANOS + message.nanos)


def _date(message: Any) -> str | None:
    parts = message.year, message.month, message.day
    return "{:04}-{:02}-{:02}".format(*parts) if any(parts) else None


def _time_of_day(message: Any) -> str:
    return values.time_text(
        9, (message.hours * 60 + message.minutes) * 60 * _NANOS + _nanos(message)
    )


def _struct(message: Any) -> dict[str, Any]:
    return {key: _struct_value(value) for key, value in sorted(message.fields.items())}


def _struct_list(message: Any) -> list[Any]:
    return [_struct_value(value) for value in message.values]


def _struct_value(message: Any) -> Any:
    match message.WhichOneof("kind"):
        case "struct_value":
            return _struct(message.struct_value)
        case "list_value":
            return _struct_list(message.list_value)
        case "number_value":
            return values.double(message.number_value)
        case "null_value" | None:
            return None
        case kind:
            return getattr(message, kind)


_SCALARS = {
    FieldDescriptor.TYPE_DOUBLE: Plan(FieldType("float"), values.double),
    FieldDescriptor.TYPE_FLOAT: Plan(FieldType("float"), values.single),
    FieldDescriptor.TYPE_UINT64: Plan(FieldType("decimal", 0), _same),
    FieldDescriptor.TYPE_FIXED64: Plan(FieldType("decimal", 0), _same),
    FieldDescriptor.TYPE_BOOL: Plan(FieldType("boolean"), _same),
    FieldDescriptor.TYPE_STRING: Plan(FieldType("text"), _text),
    FieldDescriptor.TYPE_BYTES: Plan(FieldType("binary"), _same),
}
_INTEGER = Plan(FieldType("integer"), _same)
_WELL_KNOWN = {
    "google.protobuf.Timestamp": Plan(
        FieldType("timestamptz"), lambda message: values.timestamp_text(9, "Z", _nanos(message))
    ),
    "google.protobuf.Duration": Plan(
        FieldType("decimal", 9), lambda message: values.scaled(_nanos(message), 9)
    ),
    "google.protobuf.Struct": Plan(FieldType("json"), _struct),
    "google.protobuf.ListValue": Plan(FieldType("json"), _struct_list),
    "google.protobuf.Value": Plan(FieldType("json"), _struct_value),
    "google.type.Date": Plan(FieldType("date"), _date),
    "google.type.TimeOfDay": Plan(FieldType("time"), _time_of_day),
    "google.type.Decimal": Plan(FieldType("text"), lambda message: message.value or "0"),
    "confluent.type.Decimal": Plan(
        FieldType("text"), lambda message: values.decimal_text(message.value, message.scale)
    ),
}


class ProtobufTypes:
    def __init__(self, pool: DescriptorPool) -> None:
        self._messages: dict[str, Plan] = {}
        self._field_meta: Any
        try:
            self._field_meta = pool.FindExtensionByName("confluent.field_meta")
        except KeyError:
            self._field_meta = None

    def of_message(self, message: Descriptor) -> Plan:
        if known := self._messages.get(message.full_name) or _WELL_KNOWN.get(message.full_name):
            return known
        if message.file.name == "google/protobuf/wrappers.proto":
            kind, convert_value = self._of_value(message.fields_by_name["value"], {})
            return Plan(kind, lambda wrapper: convert_value(wrapper.value))
        members: dict[str, FieldType] = {}
        readers: list[tuple[str, bool, Convert]] = []

        def convert(message: Any) -> dict[str, Any]:
            if unknown := UnknownFieldSet(message):
                _check_unknown_fields(message.DESCRIPTOR, unknown)
            return {
                name: None
                if is_optional and not message.HasField(name)
                else read(getattr(message, name))
                for name, is_optional, read in readers
            }

        plan = self._messages[message.full_name] = Plan(FieldType("json", fields=members), convert)
        for field in message.fields:
            members[field.name], read = self._of_field(field)
            has_default = field.has_default_value and not field.containing_oneof
            readers.append((field.name, field.has_presence and not has_default, read))
        return plan

    def _of_field(self, field: FieldDescriptor) -> Plan:
        parameters = self._parameters(field)
        if field.message_type and field.message_type.GetOptions().map_entry:
            kind, convert = self._of_value(field.message_type.fields_by_name["value"], parameters)
            return Plan(
                FieldType("json", values=kind),
                lambda entries: {_map_key(key): convert(entries[key]) for key in sorted(entries)},
            )
        kind, convert = self._of_value(field, parameters)
        if parameters:
            kind = replace(
                kind, connect_name=parameters.get("connect.name"), connect_parameters=parameters
            )
        if field.is_repeated:
            return Plan(FieldType("json", items=kind), lambda items: list(map(convert, items)))
        return Plan(kind, convert)

    def _of_value(self, field: FieldDescriptor, parameters: Mapping[str, str]) -> Plan:
        if field.enum_type:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return Plan(FieldType("text"), lambda number: names.get(number) or str(number))
        if not field.message_type:
            return _SCALARS.get(field.type, _INTEGER)
        if field.message_type.full_name == "confluent.type.Decimal" and "scale" in parameters:
            kind = decimal_type(int(parameters.get("precision", 0)), int(parameters["scale"]))
            if kind.type == "decimal":
                return Plan(kind, lambda message: values.decimal(message.value, message.scale))
        return self.of_message(field.message_type)

    def _parameters(self, field: FieldDescriptor) -> dict[str, str]:
        """The `params` of the option `confluent.field_meta`, which only this pool can read."""
        if not (self._field_meta and field.has_options):
            return {}
        options_class = GetMessageClass(self._field_meta.containing_type)
        options = options_class.FromString(field.GetOptions().SerializeToString())
        return dict(options.Extensions[self._field_meta].params)


def _map_key(key: str | bytes | int) -> str:
    return str(key).lower() if isinstance(key, int) else _text(key)


def _check_unknown_fields(message: Descriptor, unknown: Any) -> None:
    """The library sets aside a value that a known field cannot hold, and gives its default."""
    for each in unknown:
        if field := message.fields_by_number.get(each.field_number):
            if field.enum_type and each.wire_type == _VARINT:
                raise ValueError(f"'{field.name}' has the value {each.data}, which its enum lacks")
            raise ValueError(f"the field '{field.name}' has another type")
