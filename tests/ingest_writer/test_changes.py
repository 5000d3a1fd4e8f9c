"""Pipelines with `envelope`, on mock events in the form of Debezium's JSON converter."""

import pytest
from pydantic import TypeAdapter

from headrace_cli.demo.tidepool_stand_in import Answer
from headrace_ingest_writer.mapping.changes import shows_operation
from headrace_shared.models.sources.steps import Step
from tests.ingest_writer.change_events import COLUMNS, KEY, PRICE, UNCHANGED, event
from tests.support.api import refused, succeeded
from tests.support.ports import free_port


@pytest.fixture
def send(pipeline, embedded_broker, tidepool):
    tidepool.create_table("log", COLUMNS | {"_op": "string"})
    tidepool.create_table("current", COLUMNS, primary_key=["id"])
    topic = embedded_broker.create_topic()
    pipeline.from_topic(embedded_broker, topic, envelope="debezium")
    return lambda *values: embedded_broker.produce(topic, values, partition=0)


def test_an_append_table_gets_every_change_and_takes_a_replay(pipeline, send, tidepool):
    send(event("c", 1, "new"), event("d", 1), None)
    tidepool.misbehave(Answer(400))
    pipeline.save({"table": "log"}, buffer={"seconds": 0.1}).reaches(rows_skipped=1, lag=0)

    pipeline.replay(all=True)

    pipeline.reaches(rows_written=2, dead_letter_rows=0)
    assert sorted(tidepool.rows("log"), key=lambda row: row["_op"]) == [
        {"id": 1, "total": None, "note": None, "_op": "delete"},
        {"id": 1, "total": PRICE, "note": "new", "_op": "insert"},
    ]


def test_a_delete_is_not_appended_as_if_it_were_a_row(pipeline, send):
    send(event("c", 1), event("d", 1))

    pipeline.save({"table": "log", "columns": [KEY]}).reaches(rows_written=1, rows_dead_lettered=1)

    assert "without `_op`" in pipeline.dead_letters()[0]["error"]["detail"]


def test_tidepool_gets_no_placeholder(pipeline, send, tidepool):
    send(event("c", 1, "long"), event("u", 1, UNCHANGED))
    note = {"name": "note", "type": "text", "on_missing": "skip_row"}

    pipeline.save({"table": "current", "columns": [KEY, note]})

    pipeline.reaches(rows_written=1, rows_dead_lettered=1, needs_attention=["dead_letters"])
    assert tidepool.rows("current") == [{"id": 1, "total": None, "note": "long"}]
    assert "leaves out the value of 'note'" in pipeline.dead_letters()[0]["error"]["detail"]


def test_a_replay_does_not_put_an_old_change_over_a_newer_one(pipeline, send, tidepool):
    send(event("c", 1, "old"))
    tidepool.misbehave(Answer(400))
    pipeline.save({"table": "current"}).reaches(rows_dead_lettered=1)
    send(event("u", 1, "new"))
    pipeline.reaches(rows_written=1)
    (letter,) = pipeline.dead_letters()

    for request in {"all": True}, {"ids": [letter["id"]]}:
        problem = refused(pipeline.ask("dead-letters/replay", request), 409)
        assert problem["code"] == "replay_out_of_order"
    assert [row["note"] for row in tidepool.rows("current")] == ["new"]

    assert pipeline.replay(all=True, allow_out_of_order=True) == {"replayed": 1, "left": 0}
    pipeline.reaches(rows_written=2)
    assert [row["note"] for row in tidepool.rows("current")] == ["old"]


def test_a_preview_takes_events_or_their_rows_and_asks_no_registry(pipeline, send, embedded_broker):
    absent = {"url": f"http://127.0.0.1:{free_port()}"}
    pipeline.connect_topic(embedded_broker, schema_registry=absent)
    pipeline.save({"table": "current"}, paused=True)
    messages = [event("c", 1), {"_op": "update", "id": 2}, event("d", 3), {"id": 4}]
    headers = {"__value_schema_id": "\0\0\0\0\1"}

    preview = succeeded(pipeline.ask("preview", {"messages": messages, "headers": headers}))

    assert preview["rows"] == [[1, "19.90", None], [2, None, None], [3, None, None]]
    assert [each["row"] for each in preview["problems"]] == [3]


@pytest.mark.parametrize(
    ("step", "path", "shows"),
    [
        ({"op": "rename", "column": "_op", "to": "kind"}, "kind", True),
        ({"op": "rename", "column": "_op", "to": "kind"}, "_op", False),
        ({"op": "derive", "column": "gone", "expression": "_op = 'delete'"}, "gone", True),
        ({"op": "drop", "columns": ["_op"]}, None, False),
        ({"op": "select", "columns": ["id"]}, "_op", False),
    ],
)
def test_a_delete_is_appended_only_if_its_operation_survives_the_steps(step, path, shows):
    assert shows_operation({path}, [TypeAdapter(Step).validate_python(step)]) == shows
