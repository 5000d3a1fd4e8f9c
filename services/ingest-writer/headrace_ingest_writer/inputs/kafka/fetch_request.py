"""Kafka's fetch in version 13, the first that names a topic by its id. aiokafka stops at 11.

It also carries the leader epoch of the last record read, so the broker says if its log has lost it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from aiokafka.protocol.api import RequestStruct, Response
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.types import (
    CompactArray,
    CompactBytes,
    CompactString,
    Int8,
    Int16,
    Int32,
    Int64,
    Schema,
)

from headrace_shared.core.settings import MB
from headrace_shared.kafka.topic_ids import TOPIC_ID, halves_of

REPLY_BYTES = 4 * MB
PARTITION_BYTES = 2 * MB
BROKER_WAIT_MS = 1000
AS_CONSUMER, READ_COMMITTED = -1, 1

_UNKNOWN, _NO_SESSION = -1, (0, -1)
_WANTED = CompactArray(
    ("partition", Int32),
    ("current_leader_epoch", Int32),
    ("fetch_offset", Int64),
    ("last_fetched_epoch", Int32),
    ("log_start_offset", Int64),
    ("max_bytes", Int32),
    tagged_fields=(),
)
_DIVERGING = Schema(("epoch", Int32), ("end_offset", Int64), tagged_fields=())
_FOUND = CompactArray(
    ("partition", Int32),
    ("error_code", Int16),
    *((name, Int64) for name in ("high_watermark", "last_stable_offset", "log_start_offset")),
    ("aborted", CompactArray(("producer_id", Int64), ("first_offset", Int64), tagged_fields=())),
    ("preferred_read_replica", Int32),
    ("records", CompactBytes),
    tagged_fields=[(0, "diverging_epoch", _DIVERGING)],
)


class FetchByIdResponse(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 1, 13
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("error_code", Int16),
        ("session_id", Int32),
        ("topics", CompactArray(("id", TOPIC_ID), ("partitions", _FOUND), tagged_fields=())),
        tagged_fields=(),
    )


class _FetchById(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION = 1, 13
    RESPONSE_TYPE = FetchByIdResponse
    SCHEMA = Schema(
        *((name, Int32) for name in ("replica_id", "max_wait_ms", "min_bytes", "max_bytes")),
        ("isolation_level", Int8),
        ("session_id", Int32),
        ("session_epoch", Int32),
        ("topics", CompactArray(("id", TOPIC_ID), ("partitions", _WANTED), tagged_fields=())),
        ("forgotten_topics", CompactArray(TOPIC_ID)),  # always empty
        ("rack_id", CompactString("utf-8")),
        tagged_fields=(),
    )


class Wanted(NamedTuple):
    partition: int
    offset: int
    epoch: int


class TopicFetch(NamedTuple):
    """By id where the broker can do that, and otherwise by name."""

    topic: str
    topic_id: str | None
    wanted: Sequence[Wanted]

    def prepare(self, versions: dict[int, tuple[int, int]]) -> Any:
        """aiokafka's connection calls this, with the broker's range of versions for each API."""
        limits = (BROKER_WAIT_MS, 1, REPLY_BYTES, READ_COMMITTED)
        oldest, newest = versions.get(_FetchById.API_KEY, (0, 0))
        if self.topic_id is None or not oldest <= _FetchById.API_VERSION <= newest:
            by_name = [(each.partition, each.offset, PARTITION_BYTES) for each in self.wanted]
            return FetchRequest(*limits, [(self.topic, by_name)]).prepare(versions)
        partitions = [
            (partition, _UNKNOWN, offset, epoch, _UNKNOWN, PARTITION_BYTES)
            for partition, offset, epoch in self.wanted
        ]
        topics = [(halves_of(self.topic_id), partitions)]
        return _FetchById(AS_CONSUMER, *limits, *_NO_SESSION, topics, [], "")
