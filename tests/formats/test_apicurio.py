"""From confluent-kafka's serialisers, through Kafka and a real registry, to streams and pipelines.

These are in one file so that Apicurio starts once.
"""

import json
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext

from headrace_shared.kafka.formats.decoder import MessageDecoder
from headrace_shared.models.streams.columns import StreamColumn
from headrace_shared.models.streams.encoding import Encoding
from tests.formats.decoding import connection, decode, prefix, protobuf_class, record, types
from tests.ingest_writer.pipelines import Pipeline
from tests.stream_window.streams import Stream
from tests.support.servers.kafka_topics import Message
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

AT = datetime(2024, 2, 29, 12, 0, 0, 123000, UTC)
PRICE = Decimal("12345678901234567.89")


class Registry:
    """Each format's method gives two messages: of a schema, and of its next version."""

    def __init__(self, url, topic):
        self.client, self.topic = SchemaRegistryClient({"url": url}), topic
        self._context = SerializationContext(topic, "value")

    def key(self, number):
        serialize = AvroSerializer(self.client, '"long"')
        return serialize(number, SerializationContext(self.topic, "key"))

    def avro(self):
        shop = self._reference("x.Shop", record("x.Shop", id="long"), "AVRO")
        fields = {
            "shop": "x.Shop",
            "price": {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2},
            "day": {"type": "int", "logicalType": "date"},
            "at": {"type": "long", "logicalType": "timestamp-millis"},
        }
        order = {"shop": {"id": 7}, "price": PRICE, "day": AT.date(), "at": AT}
        for more in ({}, {"note": "string"}):
            schema = Schema(json.dumps(record("x.Order", **fields, **more)), "AVRO", [shop])
            yield AvroSerializer(self.client, schema)(order | {"note": "new"}, self._context)

    def protobuf(self):
        shop = {f"{self.topic}.proto": 'syntax = "proto3"; message Shop { int64 id = 1; }'}
        for more, note in (("", {}), ("string note = 5;", {"note": "new"})):
            text = f"""
                syntax = "proto3";
                import "{self.topic}.proto";
                import "confluent/meta.proto";
                import "confluent/type/decimal.proto";
                import "google/protobuf/timestamp.proto";
                import "google/type/date.proto";
                message Unused {{}}
                message Order {{
                  Shop shop = 1;
                  confluent.type.Decimal price = 2
                    [(confluent.field_meta) = {{params: [{{key: "scale", value: "2"}}]}}];
                  google.type.Date day = 3;
                  google.protobuf.Timestamp at = 4;
                  {more}
                }}"""
            order = protobuf_class("Order", text, shop)
            message = order(
                shop={"id": 7},
                price={"value": int(PRICE * 100).to_bytes(8), "scale": 2},
                day={"year": 2024, "month": 2, "day": 29},
                at={"seconds": int(AT.timestamp()), "nanos": 123_000_000},
                **note,
            )
            yield ProtobufSerializer(order, self.client)(message, self._context)

    def json_schema(self):
        def having(**properties):
            draft = "http://json-schema.org/draft-07/schema#"
            return {"$schema": draft, "title": "T", "type": "object", "properties": properties}

        def encode(order):
            return json.dumps(order).replace('"price": 1', f'"price": {PRICE}')

        shop = self._reference("shop.json", having(id={"type": "integer"}), "JSON")
        fields = {
            "shop": {"$ref": "shop.json"},
            "price": {"type": "number", "multipleOf": 0.01},
            "day": {"type": "string", "format": "date"},
            "at": {"type": "string", "format": "date-time"},
        }
        order = {"shop": {"id": 7}, "price": 1, "day": "2024-02-29", "at": AT.isoformat()}
        for more, note in (({}, {}), ({"note": {"type": "string"}}, {"note": "new"})):
            schema = Schema(json.dumps(having(**fields, **more)), "JSON", [shop])
            serialize = JSONSerializer(schema, self.client, json_encode=encode)
            yield serialize(order | note, self._context)

    def _reference(self, name, schema, kind):
        subject = f"{self.topic}.shop/v1"
        self.client.register_schema(subject, Schema(json.dumps(schema), kind))
        return SchemaReference(name, subject, 1)


@pytest.fixture
def topic(apache_kafka):
    return apache_kafka.create_topic()


@pytest.fixture
def settings(apicurio):
    return {"schema_registry": {"url": apicurio.registry_url}}


@pytest.fixture
def stream(headrace, apache_kafka, topic, settings):
    made = Stream(headrace.admin, apache_kafka, topic=topic, connection=settings)
    yield made
    made.delete()


@pytest.fixture
def pipeline(headrace, apache_kafka, topic, settings, tidepool, name):
    columns = {"shop": "int64", "price": "decimal(20,2)", "at": "timestamptz", "note": "string"}
    mapping = [
        {"name": "shop", "type": "bigint", "field": "shop.id"},
        {"name": "price", "type": "decimal"},
        {"name": "at", "type": "timestamp"},
        {"name": "note", "type": "text"},
        {"name": "day", "type": "date"},
    ]
    tidepool.create_table("typed", columns | {"day": "date"})
    with Pipeline(headrace.admin, tidepool, name) as made:
        made.from_topic(apache_kafka, topic)
        headrace.admin.save(f"connections/{name}-in", apache_kafka.connection(**settings))
        yield made.save({"table": "typed", "columns": mapping})


@pytest.mark.parametrize("kind", ["avro", "protobuf", "json_schema"])
def test_references_versions_keys_and_damage(kind, apicurio, topic, stream, pipeline):
    registry = Registry(apicurio.registry_url, topic)
    first, newer = getattr(registry, kind)()
    damaged = [first[:-1], prefix(999_999) + first[5:]]

    stream.wake().feed([Message(first, registry.key(100_000))])
    status = stream.feed([*damaged, Message(newer, registry.key(1))])

    assert (status["kept"], status["malformed"], status["ignored_fields"]) == (2, 2, ["note"])
    assert types(map(StreamColumn.model_validate, stream.schema()["columns"])) == {
        "shop": {"id": "integer"},
        "price": "decimal(2)",
        "day": "date",
        "at": "timestamptz",
    }
    sql = 'select _key, shop.id, price, day, "at" from events order by _offset'
    assert stream.rows(sql) == [
        [key, 7, str(PRICE), "2024-02-29", "2024-02-29T12:00:00.123000Z"] for key in ("100000", "1")
    ]
    pipeline.reaches(rows_written=2, rows_dead_lettered=2)
    assert pipeline.destination.rows("typed") == [
        {"shop": 7, "price": PRICE, "at": AT, "day": AT.date(), "note": note}
        for note in (None, "new")
    ]
    assert "has no schema 999999" in json.dumps(pipeline.dead_letters()[1])


def test_a_url_without_the_path_of_the_api_is_an_outage(apicurio):
    settings = connection(schema_registry={"url": apicurio.url})

    with closing(MessageDecoder(settings, Encoding())) as decoder:
        eventually(lambda: decode(decoder, prefix(1)).outage.code == "not_a_registry")
