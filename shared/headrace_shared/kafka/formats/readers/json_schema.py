"""Reads JSON that names a JSON Schema. The schema gives types, and messages are not validated."""

from contextlib import suppress
from decimal import Decimal
from typing import Any
from urllib.parse import unquote, urljoin

import msgspec

from headrace_shared.kafka.decoding import DECODE_ERRORS
from headrace_shared.kafka.formats.schema import (
    FieldType,
    InvalidSchema,
    SchemaSource,
    SingleSchema,
    Undecodable,
    common_type,
    decimal_type,
)
from headrace_shared.kafka.formats.values import json_number
from headrace_shared.models.results import ColumnType

_CONNECT_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_FORMATS: dict[str, ColumnType] = {"date": "date", "date-time": "timestamptz"}
_SCALARS: dict[str, ColumnType] = {"integer": "integer", "number": "float", "boolean": "boolean"}
_JSON_TYPES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    Decimal: "number",
    type(None): "null",
}

_decode_schema = msgspec.json.Decoder(float_hook=Decimal).decode
_decode = msgspec.json.Decoder(float_hook=json_number).decode
_check = msgspec.json.Decoder(msgspec.Raw).decode


class JsonSchema(SingleSchema):
    def __init__(self, root: FieldType) -> None:
        self.root = root

    def read(self, payload: bytes) -> Any:
        try:
            return _decode(payload)
        except DECODE_ERRORS as error:
            raise _not_json(error) from None

    def read_json(self, payload: bytes) -> bytes:
        try:
            is_object = memoryview(_check(payload))[0] == ord("{")
            payload.decode()  # msgspec does not check the strings that it skips
        except DECODE_ERRORS as error:
            raise _not_json(error) from None
        if is_object:
            return payload
        if self.root.fields is not None:
            raise Undecodable("the message is not a JSON object")
        return b'{"value":%b}' % payload


def _not_json(error: Exception) -> Undecodable:
    return Undecodable(f"the message is not JSON ({error})")


class _Types:
    """A `$ref` reaches only the schema and its references. Any other has the type json."""

    def __init__(self, documents: dict[str, Any]) -> None:
        self._documents = documents
        self._names = {name: name for name in documents} | {
            document["$id"].rstrip("#"): name
            for name, document in documents.items()
            if isinstance(document, dict) and isinstance(document.get("$id"), str)
        }
        self._known: dict[int, FieldType | None] = {}

    def of(self, node: Any, name: str) -> FieldType | None:
        """None for a schema that allows only null. `name` is the document that holds `node`."""
        if not isinstance(node, dict):
            return FieldType("json")
        if id(node) not in self._known:
            self._known[id(node)] = FieldType("json")  # what a recursive use gets
            self._known[id(node)] = self._type(node, name)
        return self._known[id(node)]

    def _member(self, node: Any, name: str) -> FieldType:
        return self.of(node, name) or FieldType("json")

    def _type(self, node: dict[str, Any], name: str) -> FieldType | None:
        kinds = _json_types(node)
        if kinds == {"null"}:
            return None
        parts = [self._own_type(node, kinds - {"null"}, name)]
        if "$ref" in node:
            parts.append(self._member(*self._resolve(node["$ref"], name)))
        parts += [self._member(each, name) for each in node.get("allOf", ())]
        for keyword in ("oneOf", "anyOf"):
            if branches := [
                kind for each in node.get(keyword, ()) if (kind := self.of(each, name))
            ]:
                parts.append(common_type(branches))
        # A value matches every part, so a part that says nothing takes nothing away.
        telling = [
            part
            for part in parts
            if part.type != "json" or part.fields or part.items or part.values
        ]
        if telling and all(part.type != "json" for part in telling):
            return next(
                (part for part in telling if part.type not in ("text", "float")), telling[0]
            )
        return common_type(telling or parts[:1])

    def _own_type(self, node: dict[str, Any], kinds: set[str], name: str) -> FieldType:
        kind = FieldType("json")
        if kinds <= {"object"} and node.get("properties"):
            kind.fields = {
                key: self._member(each, name) for key, each in node["properties"].items()
            }
            for key, each in node["properties"].items():
                _describe_member(kind, key, each)
        elif kinds == {"object"} and isinstance(node.get("additionalProperties"), dict):
            kind.values = self._member(node["additionalProperties"], name)
        elif kinds == {"array"}:
            kind.items = self._member(node.get("items"), name)
        elif kinds == {"string"}:
            is_bytes = (
                node.get("contentEncoding") == "base64" or node.get("connect.type") == "bytes"
            )
            kind.type = "binary" if is_bytes else _FORMATS.get(node.get("format", ""), "text")
        elif "number" in kinds and kinds <= {"number", "integer"}:
            kind = _number_type(node)
        elif len(kinds) == 1:
            kind.type = _SCALARS.get(kinds.pop(), "json")
        kind.annotate(node.get("title"), node.get("connect.parameters"))
        return kind

    def _resolve(self, reference: str, name: str) -> tuple[Any, str]:
        address, _, pointer = reference.partition("#")
        if address:
            bases = [base for base, each in self._names.items() if each == name]
            addresses = [address, *(urljoin(base, address) for base in bases)]
            found = [self._names[each] for each in addresses if each in self._names]
            if not found:
                return None, name
            name = found[0]
        if pointer[:1] not in ("", "/"):  # an anchor
            return None, name
        node = self._documents[name]
        with suppress(LookupError, TypeError, ValueError):
            for step in unquote(pointer).split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                node = node[int(key) if isinstance(node, list) else key]
            return node, name
        return None, name


def _describe_member(record: FieldType, key: str, node: Any) -> None:
    for branch in [node, *node.get("oneOf", ())] if isinstance(node, dict) else ():
        if isinstance(branch, dict):
            if "null" in _json_types(branch):
                record.nullable.add(key)
            if "default" in branch:
                record.defaults[key] = branch["default"]


def _json_types(node: dict[str, Any]) -> set[str]:
    if "type" in node:
        return set(node["type"]) if isinstance(node["type"], list) else {node["type"]}
    allowed = [node["const"]] if "const" in node else node.get("enum", ())
    return {_JSON_TYPES.get(type(value), "any") for value in allowed}


def _number_type(node: dict[str, Any]) -> FieldType:
    """A decimal, if the schema fixes its digits after the point."""
    scale = None
    if node.get("title") == _CONNECT_DECIMAL:
        scale = node.get("connect.parameters", {}).get("scale")
    elif isinstance(step := node.get("multipleOf"), Decimal):
        scale = max(-int(step.normalize().as_tuple().exponent), 0)
    return FieldType("float") if scale is None else decimal_type(None, int(scale))


def compile_source(source: SchemaSource) -> JsonSchema:
    try:
        texts = {**source.references, "": source.text}
        documents = {name: _decode_schema(text) for name, text in texts.items()}
        return JsonSchema(_Types(documents).of(documents[""], "") or FieldType("json"))
    except msgspec.DecodeError as error:
        raise InvalidSchema(f"it is not JSON ({error})") from None
    except (TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise InvalidSchema(f"it is not a JSON Schema ({str(error)[:200]})") from None
