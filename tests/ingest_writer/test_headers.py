"""Mapping from a Kafka message's headers."""

import json

import pytest

from headrace_cli.demo.tidepool_stand_in import Answer
from headrace_ingest_writer.inputs.kafka.positions import PartitionPosition
from headrace_ingest_writer.inputs.kafka.prefetcher import PolledRecords
from headrace_ingest_writer.inputs.kafka.progress import Buffer
from tests.ingest_writer.pipelines import NOTE, N, produce
from tests.stream_window.simulation import Record
from tests.support.api import refused, succeeded

FROM_HEADERS = [N | {"field": "_headers.seq.no"}, NOTE | {"type": "json", "field": "_headers"}]


@pytest.fixture
def topic(pipeline, embedded_broker):
    pipeline.from_topic(embedded_broker, made := embedded_broker.create_topic())
    return made


def test_one_header_or_all_of_them_fill_a_column(pipeline, embedded_broker, topic):
    produce(embedded_broker, topic, b"{}", **{"seq.no": b"7", "empty": None})
    produce(embedded_broker, topic, b'{"_headers": {"seq.no": 8}}', **{"seq.no": b"0"})
    produce(embedded_broker, topic, b"{}", **{"seq.no": b"nine"})
    produce(embedded_broker, topic, b"{}")

    pipeline.save({"columns": FROM_HEADERS}).reaches(rows_written=2, rows_dead_lettered=2)

    rows = [(row["n"], json.loads(row["note"])) for row in pipeline.destination.rows("orders")]
    assert rows == [(7, {"seq.no": "7", "empty": None}), (8, {"seq.no": 8})]
    mistyped, missing = (each["error"]["detail"] for each in pipeline.dead_letters())
    assert 'got "nine"' in mistyped
    assert "missing or null" in missing


def test_a_replay_does_not_make_up_headers_that_were_not_kept(pipeline, embedded_broker, topic):
    produce(embedded_broker, topic, b'{"n": 1}', trace=b"t-1")
    pipeline.destination.misbehave(Answer(400))
    pipeline.save().reaches(rows_dead_lettered=1)

    pipeline.save({"columns": [N, NOTE | {"field": "_headers.trace"}]}).replay(all=True)

    pipeline.reaches(rows_dead_lettered=2, rows_written=0)
    assert "only its value was kept" in pipeline.dead_letters()[0]["error"]["detail"]


def test_a_preview_takes_headers(pipeline, topic):
    pipeline.save({"columns": FROM_HEADERS}, paused=True)
    samples = {"messages": [{}], "headers": {"seq.no": "7"}}
    assert succeeded(pipeline.ask("preview", samples))["rows"] == [[7, '{"seq.no":"7"}']]

    as_text = samples | {"columns": [FROM_HEADERS[0], NOTE | {"field": "_headers"}]}
    (problem,) = succeeded(pipeline.ask("preview", as_text))["problems"]
    assert "expected a string" in problem["message"]

    large = samples | {"headers": {"a": "x" * 100_000}}
    assert "16,384 bytes" in refused(pipeline.ask("preview", large), 422)["detail"]


def test_keys_and_headers_count_towards_the_size_of_a_batch():
    buffer = Buffer(skips_tombstones=False, starts={0: PartitionPosition(0, None)})
    record = Record(0, 0, b"k" * 1000, b"{}", [("a", b"h" * 1000), ("b", None)])
    buffer.add(PolledRecords(0, [record], 1, 0))
    assert buffer.nbytes > 2000
