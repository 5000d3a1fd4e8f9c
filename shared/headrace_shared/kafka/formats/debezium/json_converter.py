"""Reads what Kafka Connect's JSON converter writes: a schema beside each payload."""

from decimal import Decimal
from typing import Any

import msgspec

from headrace_shared.core.byte_cache import ByteCache
from headrace_shared.kafka.decoding import DECODE_ERRORS, NULL, explain
from headrace_shared.kafka.formats.schema import FieldType, Undecodable
from headrace_shared.models.results import ColumnType

CACHED_SCHEMA_BYTES = 2 * 2**20

_TYPES: dict[str, ColumnType] = {
    **dict.fromkeys(("int8", "int16", "int32", "int64"), "integer"),
    **dict.fromkeys(("float", "double"), "float"),
    **dict.fromkeys(("struct", "array", "map"), "json"),
    "boolean": "boolean",
    "string": "text",
    "bytes": "binary",
}


class _Wrapper(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    schema: msgspec.Raw
    payload: Any


class _Schema(msgspec.Struct):
    type: str
    optional: bool = False
    default: Any = None
    name: str | None = None
    parameters: dict[str, Any] = {}
    field: str = ""
    fields: "list[_Schema] | None" = None
    items: "_Schema | None" = None
    values: "_Schema | None" = None


_decode_wrapper = msgspec.json.Decoder(_Wrapper, float_hook=Decimal).decode
_decode_schema = msgspec.json.Decoder(_Schema, float_hook=Decimal).decode
_decode = msgspec.json.Decoder(float_hook=Decimal).decode


class JsonConverter:
    def __init__(self) -> None:
        self._types = ByteCache[FieldType](CACHED_SCHEMA_BYTES)

    def read(self, message: bytes) -> tuple[FieldType | None, Any]:
        """The payload's type, or None if it has no schema, and the payload."""
        try:
            try:
                wrapper = _decode_wrapper(message)
            except msgspec.ValidationError:
                return None, _decode(message)
        except DECODE_ERRORS as error:
            raise Undecodable(explain(message, error)) from None
        if wrapper.schema == NULL:
            return None, wrapper.payload
        text = bytes(wrapper.schema)
        if (kind := self._types.get(text)) is None:
            try:
                kind = _field_type(_decode_schema(text))
            except (*DECODE_ERRORS, KeyError):
                raise Undecodable("the message's `schema` is not one of Kafka Connect's") from None
            self._types.put(text, kind, len(text))
        return kind, wrapper.payload


def _field_type(schema: _Schema) -> FieldType:
    kind = FieldType(_TYPES[schema.type])
    kind.annotate(schema.name or ("int16" if schema.type == "int16" else None), schema.parameters)
    kind.items = _field_type(schema.items) if schema.items else None
    kind.values = _field_type(schema.values) if schema.values else None
    if schema.fields is not None:
        kind.fields = {each.field: _field_type(each) for each in schema.fields}
        kind.nullable = {each.field for each in schema.fields if each.optional}
        kind.defaults = {each.field: each.default for each in schema.fields}
    return kind
