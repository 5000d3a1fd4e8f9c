"""Kafka's metadata request in version 10, the first to give a topic's id. aiokafka stops at 5.

The id is the only thing that tells a topic from an earlier one of the same name.
"""

import struct
from typing import Any

from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest_v4
from aiokafka.protocol.types import (
    Boolean,
    CompactArray,
    CompactString,
    Int16,
    Int32,
    Int64,
    Schema,
)

_TEXT = CompactString("utf-8")
TOPIC_ID = Schema(("high", Int64), ("low", Int64))
_NO_ID = (0, 0)
_BROKERS = CompactArray(
    ("node", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), tagged_fields=()
)
_PARTITIONS = CompactArray(
    ("error_code", Int16),
    *((name, Int32) for name in ("number", "leader", "leader_epoch")),
    *((name, CompactArray(Int32)) for name in ("replicas", "in_sync", "offline")),
    tagged_fields=(),
)
_TOPICS = CompactArray(
    ("error_code", Int16),
    ("name", _TEXT),
    ("id", TOPIC_ID),
    ("is_internal", Boolean),
    ("partitions", _PARTITIONS),
    ("operations", Int32),
    tagged_fields=(),
)


class _Response10(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 10
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", _BROKERS),
        ("cluster_id", _TEXT),
        ("controller", Int32),
        ("topics", _TOPICS),
        ("operations", Int32),
        tagged_fields=(),
    )


class _Request10(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 10
    RESPONSE_TYPE = _Response10
    SCHEMA = Schema(
        ("topics", CompactArray(("id", TOPIC_ID), ("name", _TEXT), tagged_fields=())),
        ("allow_auto_topic_creation", Boolean),
        ("include_cluster_operations", Boolean),
        ("include_topic_operations", Boolean),
        tagged_fields=(),
    )


class TopicIdRequest(Request[MetadataRequest_v4 | _Request10]):  # type: ignore[misc]
    API_KEY = 3

    def __init__(self, topic: str) -> None:
        self._topic = topic

    def build(self, version: Any) -> Any:
        if version is _Request10:
            return version([(_NO_ID, self._topic)], False, False, False)
        return version([self._topic], False)


def topic_id_in(reply: Any) -> str | None:
    """None from a broker older than Kafka 2.8."""
    halves = reply.topics[0][2] if isinstance(reply, _Response10) else _NO_ID
    return None if halves == _NO_ID else "".join(f"{half % 2**64:016x}" for half in halves)


def halves_of(topic_id: str) -> tuple[int, ...]:
    """As a request carries it."""
    return struct.unpack(">qq", bytes.fromhex(topic_id))


def partitions_in(reply: Any) -> list[Any]:
    """Each starts with its error code, its number and its leader, in either version."""
    return list(reply.topics[0][4 if isinstance(reply, _Response10) else 3])
