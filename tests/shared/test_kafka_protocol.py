"""What `protocol.py` assumes of aiokafka. These must pass before its version cap is raised."""

import re
import struct
from contextlib import closing

import pytest
from aiokafka import AIOKafkaConsumer, errors
from aiokafka.conn import AIOKafkaConnection
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from headrace_shared.kafka import protocol
from headrace_shared.kafka.batches import NO_EPOCH
from headrace_shared.kafka.brokers import Brokers, consumer_options
from headrace_shared.kafka.fetch import Fetcher
from headrace_shared.kafka.protocol import EARLIEST, LATEST, FetchLimits, FetchOffset
from headrace_shared.models.connections.kafka import KafkaConnection

FETCH, METADATA = 1, 3
TOPIC_ID = f"{1:016x}{2**64 - 1:016x}"
START, LIMITS = {0: FetchOffset(0, NO_EPOCH)}, FetchLimits(0, 1000, 1000)
BROKER = ("broker", 9092)

# The value of each field of a reply, by its name in the schema. Any other is null.
FIELDS = {
    "error_code": 6, "node_id": 1, "node": 1, "leader": 1, "host": "broker", "port": 9092,
    "topic": "t", "high": 1, "low": -1, "partition": 2, "offset": 30, "metadata": "m",
    "last_stable_offset": 40, "producer_id": 7, "first_offset": 8, "message_set": b"x",
    "records": b"x", "member_id": "member", "client_id": "client",
}  # fmt: skip
FETCHED = [(2, 6, 40, [(7, 8)], b"x", None)]


def filled(kind, name=None):
    if hasattr(kind, "array_of"):
        return [filled(kind.array_of)]
    if hasattr(kind, "names"):
        return tuple(map(filled, kind.fields, kind.names))
    return FIELDS.get(name)


def parsed(request, version):
    message = request.message.prepare(dict.fromkeys(range(100), (version, version)))
    return request.parse(message.RESPONSE_TYPE(*filled(message.RESPONSE_TYPE.SCHEMA)))


def test_no_other_module_imports_undocumented_parts(pytestconfig):
    importing = [
        path.name
        for folder in ("cli", "services", "shared")
        for path in (pytestconfig.rootpath / folder).rglob("*.py")
        if re.search(r"(from|import) aiokafka\.(?!errors\b)", path.read_text(encoding="utf-8"))
    ]
    assert importing == ["protocol.py"]


@pytest.mark.parametrize(
    ("sent", "versions", "expected"),
    [
        (protocol.broker_addresses(), range(6), [BROKER]),
        (protocol.topic_names(), range(1, 6), ["t"]),
        (protocol.topic_metadata("t"), [4], (6, None, {BROKER: [2]})),
        (protocol.topic_metadata("t"), [10], (6, TOPIC_ID, {BROKER: [2]})),
        (protocol.list_offsets("t", [2], LATEST), [2, 3], [(2, 6, 30)]),
        (protocol.fetch("t", TOPIC_ID, START, LIMITS), range(4, 7), (0, False, FETCHED)),
        (protocol.fetch("t", TOPIC_ID, START, LIMITS), range(7, 12), (6, False, FETCHED)),
        (protocol.find_coordinator("g"), [0, 1], (6, BROKER)),
        (protocol.committed_offsets("g", "t", [2]), range(1, 4), (6, {2: (30, "m")})),
        (protocol.group_members("g"), range(4), {"member": "client"}),
        (protocol.leave_group("g", "member"), [0, 1], None),
    ],
)
def test_every_version_of_a_reply_has_its_fields_where_they_are_read(sent, versions, expected):
    assert [parsed(sent, version) for version in versions] == [expected] * len(versions)


@pytest.mark.parametrize(("sent", "expected"), [(None, None), ((-1, -1), None), ((3, 20), (3, 20))])
def test_the_diverging_epoch_is_read_from_a_tagged_field(sent, expected):
    request = protocol.fetch("t", TOPIC_ID, START, LIMITS)
    reply_type = request.message.prepare({FETCH: (4, 13)}).RESPONSE_TYPE
    partition = (2, 0, 50, 40, 0, None, -1, None, sent)
    encoded = reply_type(0, 0, 0, [((1, -1), [partition])]).encode()

    assert request.parse(reply_type.decode(encoded)) == (0, True, [(2, 0, 40, [], b"", expected)])


def test_a_broker_that_would_create_the_topic_is_not_asked_about_it():
    with pytest.raises(errors.IncompatibleBrokerVersion):
        protocol.topic_metadata("t").message.prepare({METADATA: (0, 3)})


@pytest.fixture
def sent_messages(monkeypatch):
    messages, send = [], AIOKafkaConnection.send

    def recording(connection, request, *arguments, **options):
        messages.append(request.prepare(connection._versions))
        return send(connection, request, *arguments, **options)

    monkeypatch.setattr(AIOKafkaConnection, "send", recording)
    return messages


async def test_a_connection_sends_the_versions_that_aiokafka_lacks(embedded_broker, sent_messages):
    topic = embedded_broker.create_topic()
    embedded_broker.produce(topic, [b"a", b"b"])
    with closing(Brokers(KafkaConnection(**embedded_broker.connection()))) as brokers:
        fetcher = Fetcher(brokers, topic)
        _, topic_id, (leader,) = await fetcher.metadata()
        assert await fetcher.offsets(leader, [0], EARLIEST) == ({0: 0}, {})
        for known_id in topic_id, None:
            (fetch,) = (await fetcher.fetch(leader, known_id, START, LIMITS)).values()
            assert next(fetch.chunks(10, 1000))[0].value == b"a"

    versions = {(each.API_KEY, each.API_VERSION) for each in sent_messages}
    assert versions >= {(METADATA, 10), (FETCH, 13), (FETCH, 11)}


async def test_a_consumer_does_not_ask_for_topics_to_be_created(embedded_broker, sent_messages):
    options = consumer_options(KafkaConnection(**embedded_broker.connection()))
    async with AIOKafkaConsumer(embedded_broker.create_topic(), **options) as consumer:
        await consumer.topics()

    asked = [each for each in sent_messages if each.API_KEY == METADATA]
    assert {each.allow_auto_topic_creation for each in asked} == {False}


async def test_a_consumer_asks_for_the_password_of_each_host(embedded_broker):
    hosts = []

    def refuse(host):
        hosts.append(host)
        raise errors.KafkaError

    consumer = AIOKafkaConsumer(
        bootstrap_servers=embedded_broker.bootstrap_servers,
        security_protocol="SASL_PLAINTEXT",
        sasl_plain_username="reader",
        sasl_plain_password=refuse,
    )
    with pytest.raises(errors.KafkaError):
        await consumer.start()
    await consumer.stop()
    assert hosts == [embedded_broker.bootstrap_servers.partition(":")[0]]


def test_servers_are_parsed_without_a_connection():
    assert protocol.parse_addresses("[::1]:9093") == [("::1", 9093)]
    assert sorted(protocol.parse_addresses("a:1,b:2")) == [("a", 1), ("b", 2)]


def test_a_record_batch_gives_its_header_and_its_records():
    builder = DefaultRecordBatchBuilder(2, 0, 1, 7, 0, 0, 1000)
    builder.append(0, 1234, b"key", b"value", [])
    batch = protocol.RecordBatch(memoryview(bytes(builder.build())))

    assert (batch.base_offset, batch.next_offset, batch.max_timestamp) == (0, 1, 1234)
    assert (batch.is_transactional, batch.producer_id, batch.is_control_batch) == (True, 7, False)
    assert batch.validate_crc()
    assert not batch.compression_type
    assert [(r.offset, r.timestamp, r.key, r.value) for r in batch] == [(0, 1234, b"key", b"value")]


def test_an_abort_marker_differs_from_a_commit_marker():
    assert protocol.is_abort_marker(struct.pack(">hh", 0, 0))
    assert not protocol.is_abort_marker(struct.pack(">hh", 0, 1))


def test_a_varint_that_is_cut_short_raises_index_error():
    assert protocol.decode_varint(bytearray(b"\0\xd8\x04"), 1) == (300, 3)
    with pytest.raises(IndexError):
        protocol.decode_varint(bytearray(b"\xd8"), 0)
