"""Reads Avro with fastavro."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

import msgspec
from fastavro import parse_schema, schemaless_reader
from fastavro.schema import SchemaParseException, UnknownType

from headrace_shared.kafka.formats.readers.avro_arrow import are_flat, to_arrow
from headrace_shared.kafka.formats.readers.avro_types import AvroTypes, Convert
from headrace_shared.kafka.formats.schema import (
    CUT_SHORT,
    TOO_DEEP,
    InvalidSchema,
    SchemaSource,
    SingleSchema,
    Undecodable,
)
from headrace_shared.kafka.formats.values import to_json


class AvroSchema(SingleSchema):
    def __init__(self, document: Any, references: list[Any]) -> None:
        types = AvroTypes(references)
        plan = types.plan(document, "")
        self.root = plan.type
        self._convert = plan.convert
        self._empty_values = types.empty_values
        # fastavro parses any schema but a record again for each message.
        self._is_wrapped = plan.type.fields is None or not isinstance(plan.wire, dict)
        wire = types.wrapped("value", plan.wire) if self._is_wrapped else plan.wire
        self._wire = parse_schema(wire)
        members = {} if self._is_wrapped else plan.members or {}
        self._flat_members = members if are_flat(members.values()) else None

    def read(self, payload: bytes) -> Any:
        return self._read_all([payload], self._convert)[0]

    def read_all_json(self, payloads: Sequence[bytes]) -> list[bytes]:
        if self._is_wrapped:
            return super().read_all_json(payloads)
        return list(map(to_json, self._read_all(payloads, self._convert)))

    def read_arrow(self, payloads: Sequence[bytes]) -> list[Any] | None:
        if not self._flat_members:
            return None
        return to_arrow(self._flat_members, self._read_all(payloads, None))

    def _read_all(self, payloads: Sequence[bytes], convert: Convert | None) -> list[Any]:
        """One that is cut short runs into the next, so only a lone payload's error is exact."""
        found, stream, end = list[Any](), BytesIO(b"".join(payloads)), 0
        try:
            for payload in payloads:
                self._empty_values.count = 0
                found.append(schemaless_reader(stream, self._wire, None))
                end += len(payload)
                if left := end - stream.tell():
                    raise Undecodable(
                        f"the message has bytes left over after its last field ({left:,})"
                    )
            if self._is_wrapped:
                found = [each["value"] for each in found]
            if convert:
                return [None if each is None else convert(each) for each in found]
            return found
        except EOFError:
            raise Undecodable(f"{CUT_SHORT}, or was not written with its schema") from None
        except RecursionError:
            raise Undecodable(TOO_DEEP) from None
        except UnicodeDecodeError:
            raise Undecodable("the message has a string that is not UTF-8") from None
        except LookupError:
            raise Undecodable("the message has a union or enum index out of range") from None
        except (ValueError, OverflowError) as error:
            raise Undecodable(f"the message does not match its schema ({error})") from None


def compile_source(source: SchemaSource) -> AvroSchema:
    try:
        references = [msgspec.json.decode(text) for text in source.references.values()]
        return AvroSchema(msgspec.json.decode(source.text), references)
    except msgspec.ValidationError:
        raise InvalidSchema("an enum's symbols must be a list of strings") from None
    except msgspec.DecodeError as error:
        raise InvalidSchema(f"it is not JSON ({error})") from None
    except KeyError as error:
        raise InvalidSchema(f"a type or field has no {error}") from None
    except (SchemaParseException, UnknownType, TypeError, ValueError, AttributeError) as error:
        raise InvalidSchema(f"it is not an Avro schema ({str(error)[:200]})") from None
