"""Reads Avro with fastavro."""

from io import BytesIO
from typing import Any

import fastavro
import msgspec
from fastavro.schema import SchemaParseException, UnknownType

from headrace_shared.kafka.formats.readers.avro_types import AvroTypes
from headrace_shared.kafka.formats.schema import (
    CUT_SHORT,
    TOO_DEEP,
    InvalidSchema,
    SchemaSource,
    SingleSchema,
    Undecodable,
)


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
        self._wire = fastavro.parse_schema(wire)

    def read(self, payload: bytes) -> Any:
        stream = BytesIO(payload)
        self._empty_values.count = 0
        try:
            value: Any = fastavro.schemaless_reader(stream, self._wire, None)
            if self._is_wrapped:
                value = value["value"]
            if self._convert and value is not None:
                value = self._convert(value)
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
        if left := len(payload) - stream.tell():
            raise Undecodable(f"the message has bytes left over after its last field ({left:,})")
        return value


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
