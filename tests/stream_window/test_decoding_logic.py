"""What decoding does to a stream's counters and memory, with a mock registry."""

import json

import pytest

from headrace_shared.core.settings import MB
from headrace_shared.kafka.formats.decoder import MessageDecoder
from headrace_stream_window.streams.memory import MemoryPools
from tests.formats.decoding import avro, record
from tests.stream_window.simulation import Simulation

SCHEMA = record(n="long")
# Each item takes one byte in Avro, and over a hundred in JSON.
LONG_NAME = "x" * 100
GROWING = record(items={"type": "array", "items": record("Item", **{LONG_NAME: "int"})})


def unframed(schema, **options):
    return Simulation(format={"type": "avro", "schema": json.dumps(schema)}, **options).connect()


def growing(items):
    return avro(GROWING, {"items": [{LONG_NAME: 1}] * items})


def assert_counters_add_up(status, produced):
    fates = status.kept + status.sampled_away + status.malformed + status.tombstones
    assert status.received == fates == produced - status.skipped


def test_only_the_sample_is_decoded(monkeypatch):
    decoded, decode = [], MessageDecoder.decode

    def recording(self, values, *rest):
        decoded.extend(values)
        return decode(self, values, *rest)

    monkeypatch.setattr(MessageDecoder, "decode", recording)
    stream = unframed(SCHEMA, max_events_per_second=100)
    status = stream.flush([avro(SCHEMA, {"n": n}) for n in range(2000)]).status
    assert 0 < len(decoded) == status.kept < 200
    assert status.window.events == 2000


def test_damaged_messages_leave_the_others_with_their_own_keys_and_types():
    schema, count = record(n="long", v="double"), 5000  # several chunks
    messages = [avro(schema, {"n": n, "v": float("inf")}) for n in range(count)]
    messages[::1000] = [b"\x02"] * 5
    stream = unframed(schema).flush(messages, keys=[f"k{n}" for n in range(count)])

    assert (stream.status.malformed, stream.status.mistyped) == (5, 0)
    found = [(row["n"], row["_offset"], row["_key"]) for row in stream.rows()]
    assert found == [(n, n, f"k{n}") for n in range(count) if n % 1000]


def test_flat_messages_give_the_same_rows_once_the_columns_are_known():
    schema = record(n="long", at={"type": "long", "logicalType": "timestamp-millis"})
    messages = [avro(schema, {"n": n, "at": n}) for n in range(2500)]  # several chunks
    stream = unframed(schema)
    for batch in (messages, messages, [*messages, b"\2"]):
        stream.flush(batch, keys=[f"k{n}" for n in range(len(batch))])

    found = [(row["n"], row["at"].timestamp(), row["_key"]) for row in stream.rows()]
    assert found == [(n, n / 1000, f"k{n}") for n in range(2500)] * 3
    assert stream.status.malformed == 1


def test_an_outage_under_sampling_is_counted_and_is_not_taken_for_skew(mock_registry):
    stream = Simulation(max_events_per_second=1500).connect(**mock_registry.settings)
    known, unknown = mock_registry.framed(SCHEMA, {"n": 1}), mock_registry.framed(record(), {})
    stream.flush([known])
    mock_registry.is_down = True
    status = stream.flush([known] * 200 + [unknown] * 1800 + [None]).status

    assert_counters_add_up(status, produced=2002)
    assert (status.state, status.error.code) == ("error", "registry_unavailable")
    assert (status.malformed, status.window.sample_one_in) == (0, 2)
    assert status.kept > 50
    assert status.window.events == 2001 - status.skipped
    assert not stream.span.is_skewed
    totals = stream.rollup("totals")
    assert totals.table["events"].to_pylist() == [status.window.events]
    assert totals.accuracy == {"events": "lower_bound"}
    assert status.error.detail in totals.notices[0].text


def test_on_a_quiet_topic_an_outage_leaves_the_state_and_later_periods(mock_registry):
    mock_registry.is_down = True
    stream = Simulation().connect(**mock_registry.settings)
    stream.flush([mock_registry.framed(SCHEMA, {"n": 1})]).flush().flush()
    assert stream.status.state == "error"
    assert stream.reasons("select * from events", last_seconds=3) == ["skipped"]
    assert stream.reasons("select * from events", last_seconds=2) == []

    status = stream.next_minute().flush().status
    assert (status.state, status.error) == ("consuming", None)
    assert "schema registry" in status.warnings[0]


def test_a_sampled_count_that_may_include_malformed_messages_is_an_estimate():
    stream = unframed(SCHEMA, max_events_per_second=100).flush([b"\x80"] * 1000)
    assert_counters_add_up(stream.status, produced=1000)
    totals = stream.rollup("totals")
    assert totals.accuracy == {"events": "estimated"}
    assert totals.margins["events"].to_pylist() == [None]


def test_a_message_whose_json_is_over_the_limit_is_skipped_alone():
    stream = unframed(GROWING, settings={"stream_max_message_kb": 10})
    status = stream.flush([growing(1), growing(200), growing(2)]).status
    assert [row["_offset"] for row in stream.rows()] == [0, 2]
    assert (status.skipped, status.malformed) == (1, 0)
    assert "HEADRACE_STREAM_MAX_MESSAGE_KB" in status.warnings[0]


def test_messages_that_grow_when_decoded_are_sampled_to_fit_in_memory():
    memory = MemoryPools(4096 * MB)
    memory.decompressed.capacity_bytes = MB
    stream, messages = unframed(GROWING, memory=memory), [growing(50)] * 1000  # 5 MB of JSON

    first = stream.flush(messages).status
    assert_counters_add_up(first, produced=1000)
    assert 0 < first.kept * 50 * len(LONG_NAME) < MB
    assert "share of memory" in first.warnings[0]

    second = stream.flush(messages).status
    assert_counters_add_up(second, produced=2000)
    assert second.skipped == first.skipped
    assert 0 < second.kept - first.kept < 200
    assert stream.reasons("select * from events", last_seconds=1) == ["sampled"]


def test_protobuf_messages_with_no_bytes_are_events():
    form = {"type": "protobuf", "schema": 'syntax = "proto3"; message M { int64 n = 1; }'}
    stream = Simulation(format=form).connect().flush([b""] * 2).flush([b""])
    assert [row["n"] for row in stream.rows()] == [0, 0, 0]


def test_a_damaged_message_costs_no_other_when_flat_ones_fill_the_memory():
    schema = record(**{f"{LONG_NAME * 9}{n}": "int" for n in range(4)})
    memory, sound = MemoryPools(4096 * MB), b"\2" * 4
    memory.decompressed.capacity_bytes = MB
    stream = unframed(schema, memory=memory).flush([sound]).flush([sound])

    status = stream.flush([sound] * 450 + [b"\x80"] * 50).status

    assert status.malformed > 0 and status.skipped == 0


@pytest.mark.parametrize(
    ("later", "value"),
    [
        (record("O", v=["null", "string", "bytes"]), {"v": b"hi"}),
        ({"type": "map", "values": "bytes"}, {"v": b"hi"}),
        (["long", record("O", v="bytes")], {"v": b"hi"}),
    ],
)
def test_bytes_in_a_later_union_or_map_do_not_pass_as_text(mock_registry, later, value):
    stream = Simulation().connect(**mock_registry.settings)
    stream.flush([mock_registry.framed(record(o=record("O", v="string")), {"o": {"v": "hi"}})])
    stream.flush([mock_registry.framed(record(o=later), {"o": value})])

    assert [row["o"] for row in stream.rows()] == [{"v": "hi"}, {"v": None}]
    assert stream.status.mistyped == 1
