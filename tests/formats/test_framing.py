"""Which schema a key or a value is read with."""

import json
from contextlib import closing

import pytest
from confluent_kafka.schema_registry import (
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import SerializationContext

from headrace_shared.kafka.formats.decoder import MessageDecoder
from headrace_shared.models.streams.encoding import Encoding
from tests.formats.decoding import avro, connection, decode, objects, prefix, record, unframed
from tests.query_runner.drivers.local_api import Answer

EVENT = record(n="int")
HEADER = [("__value_schema_id", prefix(1))]


def test_plain_json_is_passed_on_as_it_is():
    values = [b'{"n":1}', b"{bad"]

    decoded = MessageDecoder(connection(), Encoding()).decode(values, [None, None], [(), HEADER])

    assert decoded.values is values and not decoded.problems


def test_a_framed_message_with_no_registry_names_the_setting():
    decoder = MessageDecoder(connection(), Encoding())

    decoded = decode(decoder, prefix(1) + b"\2", b"\2", b"{}", headers=[(), HEADER, ()])

    assert decoded.values == [b"", b"", b"{}"]
    assert all("`schema_registry`" in decoded.problems[position] for position in (0, 1))
    assert "`schema_registry`" in decode(unframed("avro", EVENT), prefix(1) + b"\2").problems[0]


def test_versions_formats_and_plain_json_can_share_a_topic(mock_registry):
    first, second = mock_registry.add(EVENT), mock_registry.add(record(n="int", more="int"))
    text = mock_registry.add({"properties": {"n": {"type": "integer"}}}, "JSON")
    decoder = mock_registry.decoder()

    decoded = decode(
        decoder, first + b"\2", second + b"\4\6", b'{"n":3}', text + b"{}", first + b"\0"
    )

    assert objects(decoded) == [{"n": 1}, {"n": 2, "more": 3}, {"n": 3}, {}, {"n": 0}]
    assert list(decoded.schemas.values()) == [[0, 4], [1], [3]]
    assert decode(decoder, first + b"\2").schemas.keys() < decoded.schemas.keys()
    assert len(mock_registry.asked) == 3


def test_headers_may_name_the_schemas_by_guid(mock_registry):
    """On the mock, as Apicurio has no GUIDs."""
    client, headers = SchemaRegistryClient.new_client({"url": "mock://"}), []

    def written(field, schema, value):
        text, options = json.dumps(schema), {"schema.id.serializer": header_schema_id_serializer}
        serialize = AvroSerializer(client, text, conf=options)
        payload = serialize(value, SerializationContext("orders", field, headers))
        guid = client.get_latest_version(f"orders-{field}").guid
        mock_registry.routes[f"/schemas/guids/{guid}"] = {"schema": text}
        return payload

    key, value = written("key", "string", "a"), written("value", EVENT, {"n": 0})
    damaged = [("__value_schema_id", b"\1short")]

    decoded = decode(
        mock_registry.decoder(), value, value, keys=[key] * 2, headers=[headers, damaged]
    )

    assert (decoded.values, decoded.keys[0]) == ([b'{"n":0}', b""], b"a")
    assert "header" in decoded.problems[1]


def test_a_header_holds_protobufs_indexes_too(mock_registry):
    framed = mock_registry.add("message A {} message B { optional int32 b = 1; }", "PROTOBUF")
    headers = [("__value_schema_id", framed + b"\2\2")]

    assert objects(decode(mock_registry.decoder(), b"\x08\1", headers=[headers])) == [{"b": 1}]


def test_a_format_comes_before_the_framing(mock_registry):
    framed = mock_registry.add(EVENT)
    own = record(a="int", b="int", c="int", d="int", e="int")
    decoder = mock_registry.decoder(format={"type": "avro", "schema": json.dumps(own)})

    decoded = decode(decoder, framed, framed + b"\2", b'{"n":1}')

    assert decoded.values == [b'{"a":0,"b":0,"c":0,"d":0,"e":-1}', b'{"n":1}', b""]


def test_a_message_that_reads_both_as_framed_and_by_the_format_is_refused(mock_registry):
    schema = record(a="int", b="int", c="int", d="int", note="string")
    framed, *_, colliding = (mock_registry.add(schema) for _ in range(14))  # 14 is the length 7
    row = {"a": 1, "b": 2, "c": 3, "d": 4, "note": "hi"}
    decoder = mock_registry.decoder(format={"type": "avro", "schema": json.dumps(schema)})

    assert "both" in decode(decoder, colliding + avro(schema, row)).problems[0]
    assert objects(decode(decoder, framed + avro(schema, row), avro(schema, row))) == [row, row]


def test_unframed_messages_that_start_with_zeros_do_not_need_the_registry(mock_registry):
    schema = record(a="int", b="int", c="int", d="int", e="int", f="int")
    decoder = mock_registry.decoder(format={"type": "avro", "schema": json.dumps(schema)})

    assert len(objects(decode(decoder, *(prefix(n) + b"\2" for n in range(100))))) == 100
    assert not mock_registry.asked


@pytest.mark.parametrize(
    ("schema", "key", "text"),
    [
        ("string", "é", "é".encode()),
        ("long", 100_000, b"100000"),  # eight bytes with its framing, like a raw long
        (
            record(id="int", at={"type": "int", "logicalType": "date"}),
            {"id": 1, "at": 0},
            b'{"id":1,"at":"1970-01-01"}',
        ),
    ],
)
def test_a_framed_key_becomes_text(mock_registry, schema, key, text):
    framed = mock_registry.add(schema, subject="orders-key") + avro(schema, key)

    assert decode(mock_registry.decoder(), b"{}", keys=[framed]).keys == [text]


@pytest.mark.parametrize(("topic", "is_decoded"), [("dc1.orders", True), ("copy", False)])
def test_a_key_of_eight_bytes_does_not_depend_on_earlier_keys(mock_registry, topic, is_decoded):
    framed = mock_registry.add("long", subject="orders-key")
    keys = [framed + avro("long", n) for n in (100_000, 5, 100_000)]
    settings = connection(schema_registry={"url": mock_registry.url})

    with closing(MessageDecoder(settings, Encoding(), topic)) as decoder:
        found = decode(decoder, *[b"{}"] * 3, keys=keys).keys

    assert found[0] == found[2] == (b"100000" if is_decoded else keys[0])


def test_a_binary_key_that_starts_with_a_zero_is_unchanged(mock_registry):
    lookalike = mock_registry.add("long", subject="another-topic-key") + avro("long", 100_000)
    keys = [lookalike, *(n.to_bytes(8) for n in (0, 7, 2**24, 2**40)), b"\0", b"", None]

    decoded = decode(mock_registry.decoder(), *[b"{}"] * len(keys), keys=keys)

    assert (decoded.keys, decoded.problems, decoded.waiting) == (keys, {}, [])


def test_in_an_outage_a_framed_key_waits_and_a_long_does_not(mock_registry):
    value, decoder = mock_registry.add(EVENT) + b"\2", mock_registry.decoder()
    decode(decoder, value, keys=[(7).to_bytes(8)])
    mock_registry.routes["/schemas/ids/2"] = Answer(status=503)
    keys = [prefix(2) + b"abc", prefix(2) + b"\x06abc"]

    assert decode(decoder, value, value, keys=keys).waiting == [1]
    assert decode(mock_registry.decoder(), b"{}", b"{}", keys=keys).waiting == [1]
