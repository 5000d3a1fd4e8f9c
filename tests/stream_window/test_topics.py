"""Looking at a topic that has no stream."""

import base64
import json
import random
import time
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import SerializationContext

from tests.formats.decoding import avro, record
from tests.support.api import refused, succeeded
from tests.support.headrace import unique_name
from tests.support.large_messages import MB, TOPIC_SETTINGS, padded, produce_in_one_batch
from tests.support.ports import free_port
from tests.support.servers.kafka_topics import Message, unique_topic_name
from tests.support.waiting import eventually

SMALL_BATCHES = {"batch.num.messages": 7}
PRICE = {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2}
ORDER = record("Order", price=PRICE)
LARGE_PRICE = Decimal("12345678901234567890.10")


class Topic:
    def __init__(self, api, kafka, partitions=1, settings=None, **connection):
        self.api, self.kafka, self.connection = api, kafka, unique_name()
        self.name = kafka.create_topic(partitions, settings=settings)
        self.path = f"topics/{self.connection}/{self.name}"
        api.save(f"connections/{self.connection}", kafka.connection(**connection))

    def produce(self, messages, **options):
        self.kafka.produce(self.name, messages, **options)

    def read(self, **query):
        return self.api.read(f"{self.path}/messages", **query)

    def preview(self, **body):
        return succeeded(self.api.post(f"/v1/{self.path}/preview", json=body))


def numbers(reply):
    return [item["value"]["n"] for item in reply["items"]]


def numbered(start, stop):
    return [{"n": n} for n in range(start, stop)]


def ms_ago(seconds):
    return int((time.time() - seconds) * 1000)


def test_each_part_of_a_message_is_shown_as_it_was_sent(headrace, kafka):
    topic, producer = Topic(headrace.admin, kafka), kafka.producer()
    exact = b'\xef\xbb\xbf{"price": 0.10000000000000000001,\n "shop": {"id": 9007199254740993}}'
    headers = [("trace", b"a\xff"), ("empty", None)]
    producer.produce(topic.name, exact, b"k\xfe", 0, timestamp=1_700_000_000_123, headers=headers)
    assert producer.flush(60) == 0
    topic.produce([Message(None, "gone"), b"null"])

    reply = topic.api.get(f"/v1/{topic.path}/messages").json(parse_float=Decimal)

    first, tombstone, null = reply["items"]
    assert first == {
        "partition": 0,
        "offset": 0,
        "timestamp": "2023-11-14T22:13:20.123000Z",
        "key": "k\\xfe",
        "headers": {"trace": "a\\xff", "empty": None},
        "value": {"price": Decimal("0.10000000000000000001"), "shop": {"id": 2**53 + 1}},
        "value_encoding": "json",
        "reason": None,
        "unchanged": [],
    }
    assert [tombstone[each] for each in ("key", "value", "value_encoding")] == ["gone", None, None]
    assert (null["value"], null["value_encoding"]) == (None, "json")
    assert null["reason"] == "the message is not a JSON object"


def test_what_cannot_be_decoded_is_base64_with_the_reason(headrace, kafka):
    reasons = {
        b"plain words": "not JSON",
        b'{"a": "\xff"}': "not UTF-8",
        b"": "empty",
        b'{"a": 1}, {"b": 2}': "not JSON",
        b"[" * 900 + b"]" * 900: "nested too deeply",
    }
    topic = Topic(headrace.admin, kafka)
    topic.produce([*reasons, {"n": 1}])

    reply = topic.read()

    for item, (sent, reason) in zip(reply["items"][:-1], reasons.items(), strict=True):
        assert (item["value_encoding"], base64.b64decode(item["value"])) == ("base64", sent)
        assert reason in item["reason"]
    assert [column["name"] for column in reply["columns"]] == ["n"]


def test_a_format_can_be_tried_on_unframed_messages(headrace, kafka):
    topic, encoded = Topic(headrace.admin, kafka), avro(ORDER, {"price": LARGE_PRICE})
    topic.produce([encoded, encoded[:-1]])

    def preview(schema):
        body = {"format": {"type": "avro", "schema": schema}}
        return topic.api.post(f"/v1/{topic.path}/preview", json=body)

    reply = preview(json.dumps(ORDER)).json(parse_float=Decimal)
    sound, cut_short = reply["items"]
    assert (sound["value"], cut_short["value_encoding"]) == ({"price": LARGE_PRICE}, "base64")
    assert [(each["type"], each["scale"]) for each in reply["columns"]] == [("decimal", 2)]
    assert "format.schema" in refused(preview("{"), 422)["detail"]


def test_framed_values_and_keys_are_decoded_through_the_registry(headrace, apache_kafka, apicurio):
    registry = {"url": apicurio.registry_url}
    topic = Topic(headrace.admin, apache_kafka, schema_registry=registry)
    with SchemaRegistryClient(registry) as client:
        key, value = (
            AvroSerializer(client, json.dumps(schema))(sent, SerializationContext(topic.name, part))
            for part, schema, sent in [
                ("key", "string", "o-1"),
                ("value", ORDER, {"price": LARGE_PRICE}),
            ]
        )
    topic.produce([Message(value, key), Message(None, key)])

    reply = topic.api.get(f"/v1/{topic.path}/messages").json(parse_float=Decimal)

    shown = [(item["key"], item["value"]) for item in reply["items"]]
    assert shown == [("o-1", {"price": LARGE_PRICE}), ("o-1", None)]
    assert reply["columns"][0]["type"] == "decimal"


def test_a_registry_that_is_down_leaves_only_framed_messages_undecoded(headrace, kafka):
    topic = Topic(headrace.admin, kafka, schema_registry={"url": f"http://127.0.0.1:{free_port()}"})
    topic.produce([b"\0\0\0\0\1\2a", {"n": 1}])

    reply = topic.read()

    framed, plain = reply["items"]
    assert (framed["value"], plain["value"]) == ("AAAAAAECYQ==", {"n": 1})
    assert reply["warnings"] == [framed["reason"]]
    assert "registry" in framed["reason"]


def test_the_columns_are_those_that_a_stream_infers(headrace, kafka, new_stream):
    topic = Topic(headrace.admin, kafka)
    stream = new_stream(topic=topic.name).wake()
    stream.feed([{"id": 1, "ID": 1.5, "shop": {"city": "Oslo"}, "tags": [], "_key": True}])

    assert topic.read()["columns"] == stream.schema()["columns"]


def test_the_last_messages_come_from_whichever_partitions_have_them(headrace, kafka):
    topic, chance, start = Topic(headrace.admin, kafka, 4), random.Random(1), ms_ago(3600)
    partitions = [*chance.choices(range(3), k=300), *[1] * 60, 2, 1, 0]
    sent = [Message({"n": n}, None, each, start + n) for n, each in enumerate(partitions)]
    topic.produce(sent, settings=SMALL_BATCHES)

    assert numbers(topic.read()) == list(range(343, 363))
    for last in (1, 100, 1000):
        reply = topic.read(last=last)
        assert (numbers(reply), reply["complete"]) == (list(range(363))[-last:], True)
    assert reply["events_per_second"] == 0


def test_a_partition_keeps_its_order_whatever_its_timestamps(headrace, kafka):
    topic = Topic(headrace.admin, kafka)
    topic.produce(Message({"n": n}, timestamp_ms=ms_ago(n * 7 % 10)) for n in range(30))
    assert numbers(topic.read(last=5)) == [25, 26, 27, 28, 29]


def test_an_empty_topic_has_no_columns_and_no_rate(headrace, kafka):
    reply = Topic(headrace.admin, kafka, 4).read()
    assert (reply["items"], reply["columns"], reply["events_per_second"]) == ([], [], 0)
    assert reply["window"] == {"seconds": 1800, "rows": 0, "sample_one_in": 1}
    assert (reply["complete"], reply["warnings"]) == (True, [])


def test_a_new_topics_rate_is_measured_from_its_first_message(headrace, kafka):
    topic, start = Topic(headrace.admin, kafka), ms_ago(100)
    topic.produce(Message({"n": n}, timestamp_ms=start) for n in range(1000))

    before, reply, after = time.time(), topic.read(), time.time()

    slowest, fastest = (1000 / (at - start / 1000) for at in (after, before))
    assert slowest - 0.001 <= reply["events_per_second"] <= fastest + 0.001
    assert reply["window"]["rows"] == pytest.approx(1800 * reply["events_per_second"], abs=2)


def test_many_partitions_are_merged_and_old_messages_do_not_count_in_the_rate(
    headrace, apache_kafka
):
    topic, old, new = Topic(headrace.admin, apache_kafka, 40), ms_ago(900), ms_ago(5)
    topic.produce(
        Message({"n": n}, None, n % 40, (old if n < 900 else new) + n) for n in range(1500)
    )

    reply = topic.read(last=10)

    assert (numbers(reply), reply["events_per_second"]) == (list(range(1490, 1500)), 2)
    assert reply["window"] == {"seconds": 1800, "rows": 3600, "sample_one_in": 1}


def test_only_committed_messages_are_shown_or_followed(headrace, apache_kafka, name):
    topic = Topic(headrace.admin, apache_kafka)
    topic.produce([Message({"n": 0}, timestamp_ms=ms_ago(900))])
    producer = apache_kafka.producer({"transactional.id": name})
    producer.init_transactions(60)
    commit, abort = producer.commit_transaction, producer.abort_transaction
    for sent, end in [([1, 2], commit), ([3], commit), (range(100, 600), abort), ([4], None)]:
        producer.begin_transaction()
        for n in sent:
            producer.produce(topic.name, json.dumps({"n": n}))
        assert producer.flush(60) == 0
        if end:
            end(60)

    reply = topic.read(last=3)
    assert (numbers(reply), reply["complete"]) == ([1, 2, 3], True)
    assert reply["events_per_second"] == pytest.approx(3 / 300, abs=0.005)

    commit(60)
    eventually(lambda: numbers(topic.preview(after=reply["cursor"])) == [4])


def test_the_search_goes_back_over_what_compaction_removed(headrace, apache_kafka):
    settings = {"cleanup.policy": "compact", "segment.ms": "1000", "min.cleanable.dirty.ratio": "0"}
    topic, old = Topic(headrace.admin, apache_kafka, settings=settings), ms_ago(900)
    topic.produce(Message({"n": n}, str(min(n, 3)), timestamp_ms=old) for n in range(5000))
    topic.produce([Message({"n": 5000}, "last")])  # starts a segment, so the first can be cleaned

    eventually(lambda: numbers(topic.read(last=4)) == [1, 2, 4999, 5000])
    assert numbers(topic.read()) == [0, 1, 2, 4999, 5000]


def test_large_messages_are_left_out_with_a_warning(headrace, apache_kafka):
    topic = Topic(headrace.admin, apache_kafka, settings=TOPIC_SETTINGS)
    sent = [
        padded(0, 10),
        *(padded(n, 3 * MB) for n in (1, 2, 3)),
        padded(4, 20 * MB),
        padded(5, 1),
    ]
    produce_in_one_batch(apache_kafka, topic.name, sent, "zstd")

    reply = topic.read()

    assert (numbers(reply), reply["complete"]) == ([2, 3, 5], False)
    too_large, too_many = reply["warnings"]
    assert "offset 4" in too_large
    assert "a reply holds 8 MB" in too_many


def test_a_damaged_batch_is_named_and_the_rest_are_shown(headrace, apache_kafka):
    topic = Topic(headrace.admin, apache_kafka)
    start = topic.read()["cursor"]
    for n, text in enumerate(["before", "sound", "after"]):
        topic.produce([{"n": n, "text": text}])
    apache_kafka.damage(topic.name, b"sound", b"wound")

    for reply in topic.read(), topic.preview(after=start):
        assert (numbers(reply), reply["complete"]) == ([0, 2], False)
        (warning,) = reply["warnings"]
        assert "from offset 1 to before 2" in warning


def test_a_partition_that_cannot_be_read_is_named_and_gives_no_rate(headrace, apache_kafka):
    topic = Topic(headrace.admin, apache_kafka, 2)
    topic.produce([Message({"n": n}, partition=n) for n in (0, 1)])
    apache_kafka.damage_first_length(topic.name)

    reply = topic.read()

    assert (numbers(reply), reply["complete"], reply["window"]) == ([1], False, None)
    assert "Partition 0 cannot be read" in reply["warnings"][0]


def test_following_gives_each_message_once(headrace, kafka):
    topic = Topic(headrace.admin, kafka, 4)
    topic.produce(numbered(0, 5))
    reply, seen = topic.read(last=2), []
    topic.produce(numbered(5, 100), partition=0, settings=SMALL_BATCHES)
    topic.produce(numbered(100, 103), partition=3)

    while not seen or reply["has_more"]:
        reply = topic.preview(after=reply["cursor"], last=10)
        assert reply["complete"]
        seen.append(numbers(reply))

    assert {100, 101, 102} < set(seen[0])
    assert sorted(n for page in seen for n in page) == list(range(5, 103))
    assert topic.preview(after=reply["cursor"])["items"] == []


def test_following_reports_what_kafka_removed_and_reads_new_partitions(headrace, apache_kafka):
    topic = Topic(headrace.admin, apache_kafka)
    cursor = topic.read()["cursor"]
    topic.produce(numbered(0, 5))
    apache_kafka.delete_records(topic.name, before_offset=3)
    apache_kafka.add_partitions(topic.name, total=2)
    topic.produce(numbered(5, 6), partition=1)

    reply = topic.preview(after=cursor)
    assert (numbers(reply), reply["complete"]) == ([3, 4, 5], False)
    assert "removed offsets 0 to 2 of partition 0" in reply["warnings"][0]

    apache_kafka.delete_topic(topic.name)
    apache_kafka.create_topic(name=topic.name)
    topic.produce(numbered(10, 17))
    reply = topic.preview(after=reply["cursor"])
    assert (numbers(reply), reply["complete"]) == (list(range(10, 17)), False)
    assert "created again" in reply["warnings"][0]


def test_a_missing_topic_is_not_created(headrace, apache_kafka):
    topic, missing = Topic(headrace.admin, apache_kafka), unique_topic_name()
    reply = topic.api.get(f"/v1/topics/{topic.connection}/{missing}/messages")
    assert refused(reply, 404)["code"] == "topic_not_found"
    assert missing not in apache_kafka.topics()


def test_bad_requests_and_connections_are_explained(headrace, name):
    api, path = headrace.admin, f"/v1/topics/{name}/orders/messages"
    api.save(
        f"connections/{name}", {"type": "kafka", "bootstrap_servers": f"127.0.0.1:{free_port()}"}
    )
    assert refused(api.get(path), 424)["code"] == "unreachable"
    for query in ({"last": 0}, {"last": 1001}, {"envelope": "other"}):
        assert next(iter(query)) in refused(api.get(path, params=query), 422)["detail"]

    api.save(f"connections/{name}-file", {"type": "sqlite", "path": "shop.db"})
    reply = api.get(f"/v1/topics/{name}-file/orders/messages")
    assert "not a Kafka connection" in refused(reply, 422)["detail"]
