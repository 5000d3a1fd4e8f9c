"""Streams on messages that need decoding, and on headers. Outages come from a mock registry."""

import json
from decimal import Decimal

from tests.formats.decoding import avro, record
from tests.support.waiting import eventually

PRICE = {"type": "bytes", "logicalType": "decimal", "precision": 10, "scale": 2}
ORDER = record(price=PRICE)


def test_a_stream_says_why_it_has_no_rows_and_recovers(new_stream, apache_kafka, mock_registry):
    stream = new_stream().wake()
    order = mock_registry.framed(ORDER, {"price": Decimal("19.90")})
    status = stream.feed([order])
    assert (status["malformed"], status["window"]["caption"][-11:]) == (1, "1 malformed")
    run = stream.run("select count(*) from events")
    error = stream.run("select price from events")["error"]
    assert (run["incomplete_reasons"][0], error["code"]) == ("malformed", "events_malformed")
    rollup = stream.rollup("totals")
    for text in (status["warnings"], run["warnings"], rollup["warnings"], error["detail"]):
        assert "has no `schema_registry`" in str(text)
        assert "waiting" not in str(text)

    mock_registry.is_down = True
    stream.api.save(f"connections/{stream.name}", apache_kafka.connection(**mock_registry.settings))
    eventually(lambda: not stream.status()["warnings"])
    apache_kafka.produce(stream.topic, [order])
    status = stream.once(skipped=1, malformed=1, state="error")
    assert status["error"]["code"] == "registry_unavailable"
    run = stream.run("select count(*) from events")
    assert run["incomplete_reasons"][0] == "skipped"
    assert status["error"]["detail"] in run["warnings"][0]

    mock_registry.is_down = False

    def is_read_again():
        apache_kafka.produce(stream.topic, [order])
        return stream.status()["kept"]

    eventually(is_read_again)
    stream.once(state="consuming", error=None)
    assert stream.rows("select distinct price from events") == [["19.90"]]


def test_editing_the_format_infers_the_columns_anew_and_keeps_the_history(new_stream, apache_kafka):
    stream = new_stream().wake()
    stream.feed([{"old": 1}])
    schema = record(price=PRICE, ratio="double")
    stream.edit(format={"type": "avro", "schema": json.dumps(schema)})
    assert stream.schema()["columns"] == []

    stream.wake().feed([avro(schema, {"price": Decimal("0.10"), "ratio": float("nan")})])
    assert stream.rows("select price, ratio from events") == [["0.10", "NaN"]]
    assert [column["name"] for column in stream.schema()["columns"]] == ["price", "ratio"]
    assert stream.total() == 2


def test_headers_are_a_json_column_unless_the_streams_own_has_that_name(new_stream):
    own = [{"name": "_headers", "type": "integer"}, {"name": "_WHOLE", "type": "text"}]
    by_headers = {"r": {"group_by": ["_headers"], "measures": {"n": {"op": "count"}}}}
    stream = new_stream(rollups=by_headers).wake()
    hiding = new_stream(topic=stream.topic, columns=own, rollups=by_headers).wake()
    producer = stream.kafka.producer()
    headers = [("id", b"1"), ("raw", b"\xff"), ("none", None), ("id", b"2")]
    producer.produce(stream.topic, b'{"_headers": 5, "_WHOLE": "x"}', headers=headers, partition=0)
    assert producer.flush(60) == 0
    stream.kafka.produce(stream.topic, [{}], partition=0)
    stream.once(kept=2)
    hiding.once(kept=2)

    assert stream.rows("select _headers, _headers->>'id' from events order by _offset") == [
        [{"id": "2", "raw": "\\xff", "none": None}, "2"],
        [{}, None],
    ]
    assert len(stream.rollup("r")["rows"]) == 2
    assert hiding.rows("select _headers, _whole from events where _offset = 0") == [[5, "x"]]
    assert {row[1] for row in hiding.rollup("r")["rows"]} == {5, None}
