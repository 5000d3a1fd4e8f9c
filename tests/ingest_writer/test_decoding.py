"""Pipelines on Avro and Protobuf. The registry is a mock: `tests/formats` has the real one."""

import base64
import json
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import msgspec
import pytest

from headrace_cli.demo.tidepool_stand_in import Answer
from tests.formats.decoding import MockRegistry, avro, protobuf_class, record
from tests.ingest_writer.pipelines import N, produce
from tests.query_runner.drivers.local_api import Answer as RegistryAnswer
from tests.support.servers.kafka_topics import Message
from tests.support.waiting import eventually

EVENT = record(n="long")
NOON = datetime(2026, 1, 31, 12, 0, 0, 123456, UTC)


@pytest.fixture
def registry():
    with MockRegistry() as made:
        yield made


@pytest.fixture
def topic(embedded_broker):
    return embedded_broker.create_topic()


@pytest.fixture
def on_registry(pipeline, embedded_broker, topic, registry):
    pipeline.from_topic(embedded_broker, topic)
    return pipeline.connect_topic(embedded_broker, schema_registry={"url": registry.url})


def events(prefix, *numbers):
    return [prefix + avro(EVENT, {"n": n}) for n in numbers]


def unframed(schema):
    return {"type": "avro", "schema": json.dumps(schema)}


def test_a_registry_outage_is_waited_out(on_registry, embedded_broker, topic, registry):
    first, second = registry.add(EVENT), registry.add(EVENT)
    schema = registry.routes["/schemas/ids/2"]
    registry.routes["/schemas/ids/2"] = RegistryAnswer({}, 503)
    embedded_broker.produce(topic, events(first, 0))
    pipeline = on_registry.save()
    pipeline.reaches(rows_written=1)

    embedded_broker.produce(topic, [*events(second, 1), first, *events(first, 2)])
    pipeline.reaches(
        state="retrying", code="registry_unavailable", rows_written=1, rows_dead_lettered=0, lag=3
    )
    registry.routes["/schemas/ids/2"] = schema

    pipeline.reaches(state="running", error=None, rows_written=3, rows_dead_lettered=1, lag=0)
    assert pipeline.numbers() == [0, 1, 2]
    (damaged,) = pipeline.dead_letters()
    assert damaged["origin"] == "partition 0, offset 2"
    assert "cut short" in damaged["error"]["detail"]


def test_a_wrong_password_or_url_stops_the_pipeline_and_shows_no_secret(
    headrace, pipeline, apache_kafka, registry
):
    topic = apache_kafka.create_topic()
    apache_kafka.produce(topic, events(registry.add(EVENT), 1))
    login = base64.b64encode(b"me:marker-7c1").decode()
    echo = {"message": f"marker-7c1 {login}"}
    registry.routes["/locked/schemas/ids/1"] = RegistryAnswer(echo, 401)
    registry.routes["/other/schemas/ids/1"] = RegistryAnswer(echo, 404)
    pipeline.from_topic(apache_kafka, topic)

    def connect(path):
        given = {"url": registry.url + path, "user": "me", "password": "marker-7c1"}
        return pipeline.connect_topic(apache_kafka, schema_registry=given).save()

    shown = [
        connect("/locked").reaches(state="failed", code="registry_authentication_failed"),
        connect("/other").reaches(state="failed", code="not_a_registry"),
        connect("").reaches(state="running", rows_written=1, rows_dead_lettered=0),
    ]

    for secret in "marker-7c1", login:
        assert secret not in json.dumps(shown) + headrace.logs()


def test_a_dead_letter_shows_its_record_and_replays_with_its_headers(
    on_registry, embedded_broker, topic, registry
):
    (value,), key = events(registry.add(EVENT), 200), registry.add("string") + avro("string", "k")
    produce(embedded_broker, topic, value, key, trace=b"t-1", raw=b"\xff")
    pipeline = on_registry.save({"columns": [N | {"field": "number"}]})
    pipeline.reaches(rows_dead_lettered=1)

    (letter,) = pipeline.dead_letters()
    assert base64.b64decode(letter["messages"][0]) == value
    headers = {"trace": "t-1", "raw": "\\xff"}
    assert letter["records"] == [
        {"partition": 0, "offset": 0, "key": "k", "headers": headers, "decoded": '{"n":200}'}
    ]

    schema = registry.routes["/schemas/ids/1"]
    registry.routes["/schemas/ids/1"] = RegistryAnswer({}, 503)
    pipeline.save({"columns": [N, {"name": "note", "type": "text", "field": "_headers.trace"}]})
    eventually(lambda: pipeline.dead_letters()[0]["records"][0]["decoded"] is None)
    assert pipeline.replay(all=True) == {"replayed": 1, "left": 0}
    pipeline.reaches(code="registry_unavailable", outbox_rows=1, dead_letter_rows=0)
    registry.routes["/schemas/ids/1"] = schema

    pipeline.reaches(rows_written=1, outbox_rows=0, dead_letter_rows=0)
    assert pipeline.destination.rows("orders") == [{"n": 200, "note": "t-1"}]


@pytest.mark.slow
def test_a_refused_batch_replays_after_a_crash(
    headrace, on_registry, embedded_broker, topic, registry, tidepool
):
    embedded_broker.produce(topic, events(registry.add(EVENT), 1, 2))
    tidepool.misbehave(Answer(400))
    pipeline = on_registry.save(buffer={"seconds": 60, "max_messages": 2})
    pipeline.reaches(rows_dead_lettered=2)

    headrace.kill("ingest-writer")

    (letter,) = pipeline.dead_letters()
    assert [each["decoded"] for each in letter["records"]] == ['{"n":1}', '{"n":2}']
    pipeline.replay(all=True)
    pipeline.reaches(rows_written=2, dead_letter_rows=0)
    assert pipeline.numbers() == [1, 2]


def test_letters_replay_once_there_is_a_registry_even_as_an_earlier_release_stored_them(
    headrace, pipeline, embedded_broker, topic, registry
):
    old, new = events(registry.add(EVENT), 100, 200)
    embedded_broker.produce(topic, [Message(old, timestamp_ms=1), new])
    pipeline.from_topic(embedded_broker, topic).save().reaches(rows_dead_lettered=2)
    with closing(sqlite3.connect(headrace.data_dir / "ingest-writer.db", timeout=60)) as own, own:
        own.execute(
            "update ingest_writer_dead_letters set messages = ? where messages = ?",
            [msgspec.msgpack.encode([old]), msgspec.msgpack.encode([[old, None, [], 0, 0, 1]])],
        )
    first, second = pipeline.dead_letters()
    assert (base64.b64decode(first["messages"][0]), first["records"]) == (old, None)
    assert "has no `schema_registry`" in second["error"]["detail"]

    pipeline.connect_topic(embedded_broker, schema_registry={"url": registry.url})
    pipeline.replay(all=True)

    pipeline.reaches(rows_written=2, dead_letter_rows=0)
    assert pipeline.numbers() == [100, 200]


def test_unframed_protobuf_replays_once_the_format_is_right(pipeline, embedded_broker, topic):
    text = 'syntax = "proto3"; message Order { int64 n = 1; string note = 2; }'
    order = protobuf_class("Order", text)
    embedded_broker.produce(topic, [order(n=2**53 + 1, note="a").SerializeToString(), b""])
    pipeline.from_topic(embedded_broker, topic, format=unframed(EVENT)).save()
    pipeline.reaches(rows_dead_lettered=2)

    pipeline.from_topic(embedded_broker, topic, format={"type": "protobuf", "schema": text}).save()
    pipeline.replay(all=True)

    pipeline.reaches(rows_written=2, dead_letter_rows=0)
    assert pipeline.destination.rows("orders") == [
        {"n": 2**53 + 1, "note": "a"},
        {"n": 0, "note": ""},
    ]


def test_values_arrive_exactly_or_not_at_all(pipeline, embedded_broker, topic, tidepool):
    def logical(kind, name, **rest):
        return {"type": kind, "logicalType": name, **rest}

    fields = {
        "big": (logical("bytes", "decimal", precision=38, scale=9), "decimal(38,9)"),
        "cents": (logical("bytes", "decimal", precision=9, scale=4), "decimal(9,2)"),
        "day": (logical("int", "date"), "date"),
        "at": (logical("long", "timestamp-micros"), "timestamptz"),
        "local": (logical("long", "local-timestamp-micros"), "timestamp"),
        "blob": ("bytes", "string"),
        "ratio": ("double", "float64"),
    }
    schema = record(**{name: kind for name, (kind, _) in fields.items()})
    tidepool.create_table("typed", {name: column for name, (_, column) in fields.items()})
    row = {"big": Decimal("1234567890123456789.000000001"), "cents": Decimal("-0.10")}
    row |= {"day": date(1969, 12, 31), "at": NOON, "local": NOON.replace(tzinfo=None)}
    row |= {"blob": b"\xff\0", "ratio": 0.1}
    tiny = {"big": Decimal("0.000000001")}
    changes = [{}, tiny, {"ratio": float("nan")}, {"cents": Decimal("0.125")}, {"day": 3_000_000}]
    embedded_broker.produce(topic, [avro(schema, row | each) for each in changes])

    pipeline.from_topic(embedded_broker, topic, format=unframed(schema)).save({"table": "typed"})

    pipeline.reaches(rows_written=2, rows_dead_lettered=3)
    assert tidepool.rows("typed") == [row | {"blob": "/wA="}, row | {"blob": "/wA="} | tiny]
    problems = [each["problems"][0] for each in pipeline.dead_letters()]
    assert [each["column"] for each in problems] == ["ratio", "cents", "day"]
    assert '"NaN"' in problems[0]["message"]
