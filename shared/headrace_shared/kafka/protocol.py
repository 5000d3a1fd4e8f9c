"""Kafka's requests and replies. No other module imports aiokafka's undocumented parts.

aiokafka's consumer prefetches, retries in silence, and builds an object for each message, which
costs more than parsing it. So Headrace sends its own requests over aiokafka's connections.
"""

import functools
import math
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

import aiokafka.abc
import aiokafka.client
import aiokafka.conn
from aiokafka import errors
from aiokafka.protocol import admin, api, commit, coordination, group, metadata
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest
from aiokafka.protocol.types import (
    Boolean,
    CompactArray,
    CompactBytes,
    CompactString,
    Int8,
    Int16,
    Int32,
    Int64,
    Schema,
)
from aiokafka.record import control_record, default_records, util

T = TypeVar("T")
Address = tuple[str, int]

EARLIEST, LATEST = -2, -1
RECONNECT_AFTER = 0.5  # of a login's lifetime
_FETCH, _METADATA = 1, 3
_CONSUMER, _READ_COMMITTED, _GROUP_COORDINATOR = -1, 1, 0
_UNKNOWN, _NO_SESSION, _NO_TOPIC_ID = -1, (0, -1), (0, 0)

TokenProvider = aiokafka.abc.AbstractTokenProvider
RecordBatch = default_records.DefaultRecordBatch
decode_varint = util.decode_varint_py


def is_abort_marker(key: bytes) -> bool:
    return bool(control_record.ControlRecord.parse(key) == control_record.ABORT_MARKER)


def parse_addresses(servers: str) -> list[Address]:
    return [(host, port) for host, port, _ in aiokafka.conn.collect_hosts(servers)]


class _Connection(aiokafka.conn.AIOKafkaConnection):  # type: ignore[misc]
    """Reads the two parts of the reply to a login that aiokafka ignores.

    A broker refuses a token with a challenge, which aiokafka takes for success. And once a login's
    lifetime is over, it drops the connection at the next request. aiokafka cannot log in again, so
    this closes first, and its user reconnects as after any idle connection.
    """

    _reconnect_at = math.inf

    def send(self, request: Any, expect_response: bool = True) -> Any:
        reply = super().send(request, expect_response)
        is_login = isinstance(request, admin.SaslAuthenticateRequest)
        return self._read_login(reply) if is_login else reply

    def connected(self) -> bool:
        if time.monotonic() >= self._reconnect_at and not self._requests:
            self.close(aiokafka.conn.CloseReason.IDLE_DROP)
        return bool(super().connected())

    async def _read_login(self, pending: Awaitable[Any]) -> Any:
        sent_at, reply = time.monotonic(), await pending
        if self._sasl_mechanism == "OAUTHBEARER" and (reply.error_code or reply.sasl_auth_bytes):
            self._sasl_oauth_token_provider.note_refused()
            raise errors.SaslAuthenticationFailed  # without the broker's text, which gets logged
        if lifetime_ms := getattr(reply, "session_lifetime_ms", 0):
            self._reconnect_at = sent_at + RECONNECT_AFTER * lifetime_ms / 1000
        return reply


async def connect(host: str, port: int, **options: Any) -> Any:
    """A password or a token provider is given as a function of the host, which may refuse it."""
    for name in ("sasl_plain_password", "sasl_oauth_token_provider"):
        if callable(credential_for := options.get(name)):
            options[name] = credential_for(host)
    connection = _Connection(host, port, **options)
    await connection.connect()
    return connection


# aiokafka's clients connect to any broker that a cluster announces, and on many brokers they
# create any topic that they ask about. Neither has an option.
aiokafka.client.create_conn = connect
_metadata_request = functools.partial(metadata.MetadataRequest, allow_auto_topic_creation=False)
aiokafka.client.MetadataRequest = _metadata_request


class Request(NamedTuple, Generic[T]):
    """A message for an aiokafka connection to send, and how to parse the reply."""

    message: Any
    parse: Callable[[Any], T]


class TopicMetadata(NamedTuple):
    error_code: int
    topic_id: str | None
    """Tells a topic from an earlier one of the same name. None before Kafka 2.8."""
    partitions_by_leader: dict[Address | None, list[int]]
    """The partitions that have no leader are under None."""


class FetchOffset(NamedTuple):
    offset: int
    epoch: int
    """The leader epoch of the record before `offset`. The broker says if its log has lost it."""


class FetchLimits(NamedTuple):
    wait_ms: int
    reply_bytes: int
    partition_bytes: int


class PartitionReply(NamedTuple):
    partition: int
    error_code: int
    last_stable_offset: int
    aborted: list[tuple[int, int]]
    """The producer id and first offset of each aborted transaction."""
    batches: bytes
    diverging: tuple[int, int] | None
    """If the log has lost the record last read: the last epoch in common, and its end offset."""


class FetchReply(NamedTuple):
    error_code: int
    is_by_id: bool
    partitions: list[PartitionReply]


def broker_addresses() -> Request[list[Address]]:
    return Request(_metadata_request([]), lambda reply: [each[1:3] for each in reply.brokers])


def topic_names() -> Request[list[str]]:
    """Without Kafka's internal topics."""
    return Request(
        _metadata_request(None),
        lambda reply: sorted(name for _, name, is_internal, _ in reply.topics if not is_internal),
    )


def topic_metadata(topic: str) -> Request[TopicMetadata]:
    def parse(reply: Any) -> TopicMetadata:
        if reply.API_VERSION == _MetadataV10.API_VERSION:
            error_code, _, halves, _, partitions, *_ = reply.topics[0]
        else:
            (error_code, _, _, partitions), halves = reply.topics[0], _NO_TOPIC_ID
        addresses = {node: (host, port) for node, host, port, *_ in reply.brokers}
        by_leader = defaultdict(list)
        for _, partition, leader, *_ in partitions:
            by_leader[addresses.get(leader)].append(partition)
        topic_id = "".join(f"{half % 2**64:016x}" for half in halves)
        return TopicMetadata(error_code, topic_id if any(halves) else None, dict(by_leader))

    newest = _MetadataV10([(_NO_TOPIC_ID, topic)], False, False, False)
    oldest = metadata.MetadataRequest_v4([topic], False)  # earlier versions create the topic
    return Request(_FirstSupported([newest, oldest]), parse)


def list_offsets(topic: str, partitions: list[int], at: int) -> Request[list[tuple[int, int, int]]]:
    """Each partition with its error code and its offset at `EARLIEST`, `LATEST` or a time."""
    return Request(
        OffsetRequest(_CONSUMER, _READ_COMMITTED, [(topic, [(each, at) for each in partitions])]),
        lambda reply: [(each, code, offset) for each, code, _, offset, *_ in reply.topics[0][1]],
    )


def fetch(
    topic: str, topic_id: str | None, offsets: Mapping[int, FetchOffset], limits: FetchLimits
) -> Request[FetchReply]:
    """By the topic's id from Kafka 3.1 on, and otherwise by its name."""
    wait_ms, reply_bytes, max_bytes = limits
    common = wait_ms, 1, reply_bytes, _READ_COMMITTED
    by_name = [(each, at.offset, max_bytes) for each, at in offsets.items()]
    message = FetchRequest(*common, [(topic, by_name)])
    if topic_id:
        halves = [int.from_bytes(bytes.fromhex(topic_id)[n : n + 8], signed=True) for n in (0, 8)]
        by_id = [(each, _UNKNOWN, *at, _UNKNOWN, max_bytes) for each, at in offsets.items()]
        newest = _FetchV13(_CONSUMER, *common, *_NO_SESSION, [(halves, by_id)], [], "")
        message = _FirstSupported([newest], message)
    return Request(message, _parse_fetch)


def _parse_fetch(reply: Any) -> FetchReply:
    is_by_id, partitions = reply.API_VERSION == _FetchV13.API_VERSION, []
    for fields in (each for _, of_topic in reply.topics for each in of_topic):
        partition, error_code, _, last_stable_offset, *rest = fields
        diverging = rest.pop() if is_by_id else None
        # The list's index varies with the version, and it may be null.
        aborted = next((each for each in rest if isinstance(each, list)), [])
        body = aborted, rest[-1] or b"", diverging if diverging and diverging[1] >= 0 else None
        partitions.append(PartitionReply(partition, error_code, last_stable_offset, *body))
    return FetchReply(getattr(reply, "error_code", 0), is_by_id, partitions)


def find_coordinator(group_id: str) -> Request[tuple[int, Address]]:
    message = coordination.FindCoordinatorRequest(group_id, _GROUP_COORDINATOR)
    return Request(message, lambda reply: (reply.error_code, (reply.host, reply.port)))


def committed_offsets(
    group_id: str, topic: str, partitions: list[int]
) -> Request[tuple[int, dict[int, tuple[int, str]]]]:
    """The first error code, and the offset and its metadata for each partition that has one."""

    def parse(reply: Any) -> tuple[int, dict[int, tuple[int, str]]]:
        found = [each for _, of_topic in reply.topics for each in of_topic]
        error_codes = getattr(reply, "error_code", 0), *(each[-1] for each in found)
        offsets = {each: (offset, text or "") for each, offset, text, _ in found if offset >= 0}
        return next(filter(None, error_codes), 0), offsets

    return Request(commit.OffsetFetchRequest(group_id, [(topic, partitions)]), parse)


def group_members(group_id: str) -> Request[dict[str, str]]:
    """Each member's client id, by its member id."""
    message = admin.DescribeGroupsRequest([group_id])
    return Request(message, lambda reply: dict(member[:2] for member in reply.groups[0][5]))


def leave_group(group_id: str, member_id: str) -> Request[None]:
    return Request(group.LeaveGroupRequest(group_id, member_id), lambda _: None)


class _FirstSupported(NamedTuple):
    """Messages in fixed versions, best first. aiokafka chooses the version of the fallback."""

    messages: list[Any]
    fallback: Any = None

    def prepare(self, versions: dict[int, tuple[int, int]]) -> Any:
        """aiokafka's connection calls this with the broker's range of versions for each API."""
        for message in self.messages:
            lowest, highest = versions.get(message.API_KEY, (0, 0))
            if lowest <= message.API_VERSION <= highest:
                return message
        if self.fallback is None:
            raise errors.IncompatibleBrokerVersion
        return self.fallback.prepare(versions)


def _define(api_key: int, version: int, request: Schema, response: Schema) -> Any:
    common = {"API_KEY": api_key, "API_VERSION": version}
    response_type = type("Response", (api.Response,), common | {"SCHEMA": response})
    members = common | {"SCHEMA": request, "RESPONSE_TYPE": response_type}
    return type("Request", (api.RequestStruct,), members)


def _struct(**fields: Any) -> Schema:
    return Schema(*fields.items(), tagged_fields=())


def _array(tagged_fields: Any = (), /, **fields: Any) -> CompactArray:
    return CompactArray(*fields.items(), tagged_fields=tagged_fields)


_TEXT, _NODES = CompactString("utf-8"), CompactArray(Int32)
_TOPIC_ID = Schema(("high", Int64), ("low", Int64))

# fmt: off
# Version 10 is the first to give a topic's id. aiokafka stops at 5.
_MetadataV10 = _define(
    _METADATA, 10,
    request=_struct(
        topics=_array(id=_TOPIC_ID, name=_TEXT), allow_auto_topic_creation=Boolean,
        include_cluster_operations=Boolean, include_topic_operations=Boolean,
    ),
    response=_struct(
        throttle_time_ms=Int32, brokers=_array(node=Int32, host=_TEXT, port=Int32, rack=_TEXT),
        cluster_id=_TEXT, controller=Int32,
        topics=_array(
            error_code=Int16, name=_TEXT, id=_TOPIC_ID, is_internal=Boolean,
            partitions=_array(
                error_code=Int16, partition=Int32, leader=Int32, leader_epoch=Int32,
                replicas=_NODES, in_sync=_NODES, offline=_NODES,
            ),
            operations=Int32,
        ),
        operations=Int32,
    ),
)

# Version 13 is the first to name a topic by its id. aiokafka stops at 11.
_FetchV13 = _define(
    _FETCH, 13,
    request=_struct(
        replica_id=Int32, max_wait_ms=Int32, min_bytes=Int32, max_bytes=Int32,
        isolation_level=Int8, session_id=Int32, session_epoch=Int32,
        topics=_array(
            id=_TOPIC_ID,
            partitions=_array(
                partition=Int32, current_leader_epoch=Int32, fetch_offset=Int64,
                last_fetched_epoch=Int32, log_start_offset=Int64, max_bytes=Int32,
            ),
        ),
        forgotten_topics=CompactArray(_TOPIC_ID),  # always empty
        rack_id=_TEXT,
    ),
    response=_struct(
        throttle_time_ms=Int32, error_code=Int16, session_id=Int32,
        topics=_array(
            id=_TOPIC_ID,
            partitions=_array(
                [(0, "diverging_epoch", _struct(epoch=Int32, end_offset=Int64))],
                partition=Int32, error_code=Int16, high_watermark=Int64,
                last_stable_offset=Int64, log_start_offset=Int64,
                aborted=_array(producer_id=Int64, first_offset=Int64),
                preferred_read_replica=Int32, records=CompactBytes,
            ),
        ),
    ),
)
# fmt: on
