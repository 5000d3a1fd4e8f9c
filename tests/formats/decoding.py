"""A mock schema registry with a decoder on it, for the faults and features that Apicurio lacks."""

import io
import json
from decimal import Decimal

import fastavro
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from headrace_shared.kafka.formats.decoder import MessageDecoder
from headrace_shared.kafka.formats.readers.protoc import compile_files
from headrace_shared.kafka.formats.schema import SchemaSource
from headrace_shared.models.connections.kafka import KafkaConnection
from headrace_shared.models.streams.encoding import Encoding
from headrace_shared.models.streams.stream import Stream
from headrace_stream_window.schema.parsing import Parser
from tests.query_runner.drivers.local_api import Answer, LocalApi

NO_SCHEMA = Answer({"error_code": 40403, "message": "Schema not found"}, 404)
NOT_READY = Answer({"error_code": 50301, "message": "Not ready"}, 503)


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


class _Routes(dict):
    def __init__(self, registry):
        self._registry = registry

    def get(self, path, _default):
        return NOT_READY if self._registry.is_down else super().get(path, NO_SCHEMA)


class MockRegistry(LocalApi):
    def __init__(self, tls=None):
        super().__init__(tls)
        self.routes = _Routes(self)
        self.is_down = False
        self.settings = {"schema_registry": {"url": self.url}}  # a Kafka connection's
        self.clock = Clock()
        self._last_id = 0
        self._prefixes = {}
        self._decoders = []

    def __exit__(self, *details):
        for decoder in self._decoders:
            decoder.close()
        super().__exit__(*details)

    def add(self, schema, kind="AVRO", *, subject="orders-value", references=None):
        """Returns the prefix of its messages. `references` maps names to subjects."""
        self._last_id += 1
        body = {
            "schema": schema if kind == "PROTOBUF" else json.dumps(schema),
            "schemaType": kind,
            "references": [
                {"name": name, "subject": each, "version": 1}
                for name, each in (references or {}).items()
            ],
        }
        self.routes[f"/schemas/ids/{self._last_id}"] = body
        self.routes[f"/schemas/ids/{self._last_id}/versions"] = [{"subject": subject, "version": 1}]
        self.routes[f"/subjects/{subject}/versions/1"] = body
        return prefix(self._last_id)

    def framed(self, schema, value):
        """An Avro message. Adds its schema the first time."""
        if (text := json.dumps(schema)) not in self._prefixes:
            self._prefixes[text] = self.add(schema)
        return self._prefixes[text] + avro(schema, value)

    def decoder(self, registry=None, **encoding):
        settings = connection(schema_registry={"url": self.url} | (registry or {}))
        self._decoders.append(MessageDecoder(settings, Encoding(**encoding), "orders", self.clock))
        return self._decoders[-1]


def connection(**fields):
    return KafkaConnection(type="kafka", bootstrap_servers="unused.invalid", **fields)


def unframed(kind, schema, **fields):
    text = schema if kind == "protobuf" else json.dumps(schema)
    return MessageDecoder(connection(), Encoding(format={"type": kind, "schema": text, **fields}))


def decode(decoder, *values, keys=None, headers=None):
    return decoder.decode(values, keys or [None] * len(values), headers or [()] * len(values))


def prefix(schema_id):
    return b"\0" + schema_id.to_bytes(4)


def record(name="Event", /, **fields):
    fields = [{"name": key, "type": kind} for key, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


def avro(schema, value):
    written = io.BytesIO()
    fastavro.schemaless_writer(written, schema, value)
    return written.getvalue()


def protobuf_class(name, text, references=None):
    pool = DescriptorPool()
    for file in compile_files(SchemaSource("PROTOBUF", text, references or {})):
        pool.Add(file)
    return GetMessageClass(pool.FindMessageTypeByName(name))


def objects(decoded):
    assert (decoded.problems, decoded.outage) == ({}, None)
    return [json.loads(text, parse_float=Decimal) for text in decoded.values]


def columns(decoded):
    (schema,) = decoded.schemas
    return Stream(connection="kafka", topic="orders", columns=schema.columns).columns


def types(found):
    """Such as `{"price": "decimal(2)", "shop": {"id": "integer"}}`."""
    return {
        column.name: types(column.fields)
        if column.fields
        else column.type + ("" if column.scale is None else f"({column.scale})")
        for column in found
    }


def rows(decoded):
    """As a stream reads them. Every value must fit its column."""
    assert (decoded.problems, decoded.outage) == ({}, None)
    parser = Parser(found := columns(decoded))
    parsed = parser.parse(decoded.values, decoded.schemas)
    assert (parsed.malformed, parsed.mistyped, parser.ignored_fields) == ([], {}, [])
    names = [column.name for column in found]
    cells = zip(*(array.to_pylist() for array in parsed.arrays), strict=True)
    return [dict(zip(names, row, strict=True)) for row in cells]
