"""What every sink must do, through the same faults. Tidepool is its stand-in."""

import random
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from headrace_cli.demo.tidepool_stand_in import Column, DropReply
from tests.ingest_writer.change_events import COLUMNS, UNCHANGED, event
from tests.ingest_writer.pipelines import NOTE, TABLE, N, Pipeline, numbered
from tests.support.servers.kafka_topics import Message
from tests.support.waiting import eventually


@pytest.fixture(params=["tidepool", pytest.param("warehouse", marks=pytest.mark.slow)])
def destination(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def pipeline(headrace, destination, name):
    with Pipeline(headrace.admin, destination, name) as made:
        yield made


def drop_replies(destination, times):
    if hasattr(destination, "drop_replies"):
        destination.drop_replies(times)
    else:
        destination.misbehave(DropReply(), times=times)


def upserting(pipeline, table):
    return {"table": table} | ({"mode": "upsert"} if pipeline.output_type == "postgres" else {})


def test_a_batch_whose_replies_are_lost_is_written_once(pipeline, destination):
    drop_replies(destination, 1)

    pipeline.save().post(numbered(3))

    pipeline.reaches(rows_written=3, batches_written=1, lag=0, rows_dead_lettered=0)
    assert pipeline.numbers() == [0, 1, 2]


def test_rows_wait_through_an_outage_and_an_edit(pipeline, destination):
    pipeline.save().reaches(state="running")
    destination.stop()
    pipeline.post(numbered(3))
    pipeline.reaches(state="retrying", lag=3)

    pipeline.save({"columns": [N]}).post(numbered(3, 5))
    destination.start()

    pipeline.reaches(state="running", rows_written=5, rows_dead_lettered=0)
    assert pipeline.numbers() == list(range(5))


def test_it_waits_for_its_table_and_for_a_mapping_that_fits(pipeline, destination):
    pipeline.save({"table": "later", "columns": [NOTE]}).post(numbered(2))
    pipeline.reaches(state="failed", code="table_not_found")
    destination.create_table("later", {"n": Column("int64", nullable=False)})

    detail = pipeline.reaches(state="failed", code="mapping_misfit")["error"]["detail"]
    assert "has no column 'note'" in detail
    assert "'n' is not nullable, and is not mapped" in detail
    pipeline.save({"columns": [N]}).reaches(rows_written=2, rows_dead_lettered=0)


@pytest.mark.parametrize("key", [[], ["n"]])
def test_text_stays_text_and_a_value_that_does_not_fit_is_set_aside_alone(
    pipeline, destination, key
):
    columns = {"n": "int64", "note": "string", "price": "decimal(20,2)"}
    destination.create_table("prices", columns, primary_key=key)
    notes = ["null", "\\N", "\\.", "", 'a\tb\n"c"\r\\', "\x01\\u0041\\x00 é😀", "'); --", None]
    price = Decimal("123456789012345678.91")
    rows = [{"n": n, "note": note, "price": price} for n, note in enumerate(notes)]
    messages = [row | {"price": str(price)} for row in rows]

    pipeline.save(upserting(pipeline, "prices") if key else {"table": "prices"})
    pipeline.post([{"n": 98, "price": 0.001}, *messages, {"n": 99, "note": 1}])

    pipeline.reaches(rows_written=len(notes), rows_dead_lettered=2)
    assert destination.rows("prices") == rows


def test_the_last_row_of_a_key_wins(pipeline, destination):
    destination.create_table("latest", {"n": "int64", "note": "string"}, primary_key=["n"])
    messages = [{"n": n % 2, "note": f"#{n}"} for n in range(5)]

    pipeline.save(upserting(pipeline, "latest")).post([*messages, {"n": 1}])

    pipeline.reaches(rows_written=6)
    assert {row["n"]: row["note"] for row in destination.rows("latest")} == {0: "#4", 1: None}


def test_a_replace_leaves_the_rows_of_the_last_run(pipeline, destination, shops):
    destination.create_table("latest", {"n": "int64", "note": "string"}, primary_key=["n"])
    shops.sell("oslo", 1, 2)
    shops.sell("rome", 3)
    drop_replies(destination, 1)
    pipeline.from_source(shops.source(), "replace").save(upserting(pipeline, "latest"))

    def has(*numbers):
        return sorted(row["n"] for row in destination.rows("latest")) == list(numbers)

    eventually(lambda: has(1, 2, 3))
    shops.execute("oslo", "delete from sales")
    eventually(lambda: has(3))
    shops.execute("rome", "delete from sales")
    eventually(has)


def test_change_events_leave_the_table_equal_to_their_source(
    pipeline, destination, embedded_broker
):
    destination.create_table("current", COLUMNS, primary_key=["id"])
    chance, source, events = random.Random(21), {}, []
    for step in range(600):
        if (number := chance.randrange(1, 40)) in source and chance.random() < 0.5:
            del source[number]
            events += [event("d", number), None]
        else:
            events.append(event("u" if number in source else "c", number, f"#{step}"))
            source[number] = f"#{step}"
    embedded_broker.produce(topic := embedded_broker.create_topic(), events, partition=0)
    drop_replies(destination, 2)

    pipeline.from_topic(embedded_broker, topic, envelope="debezium")
    pipeline.save(upserting(pipeline, "current"), buffer={"seconds": 0, "max_messages": 200})

    pipeline.reaches(rows_written=600, rows_skipped=events.count(None), rows_dead_lettered=0)
    assert {row["id"]: row["note"] for row in destination.rows("current")} == source


def test_an_unchanged_value_is_kept_or_its_event_is_set_aside(
    pipeline, destination, embedded_broker
):
    destination.create_table("current", COLUMNS, primary_key=["id"])
    events = [event("c", 1, "long"), event("u", 1, UNCHANGED), event("u", 2, UNCHANGED)]
    embedded_broker.produce(topic := embedded_broker.create_topic(), events, partition=0)

    pipeline.from_topic(embedded_broker, topic, envelope="debezium")
    pipeline.save(upserting(pipeline, "current"))

    set_aside = {"postgres": 1, "tidepool": 2}[pipeline.output_type]
    pipeline.reaches(rows_written=3 - set_aside, rows_dead_lettered=set_aside)
    assert [(row["id"], row["note"]) for row in destination.rows("current")] == [(1, "long")]
    assert "REPLICA IDENTITY FULL" in pipeline.dead_letters()[-1]["error"]["detail"]


def test_a_messages_key_time_and_position_fill_columns(pipeline, destination, embedded_broker):
    types = dict.fromkeys(["part", "place", "shop", "sent_ms"], "int64")
    times = {"sent": "timestamptz", "wall": "timestamp"}
    destination.create_table("seen", {"k": "string", **times, **types})
    fields = {
        "part": "_partition",
        "place": "_offset",
        "shop": "_key.shop",
        "sent_ms": "_timestamp",
    }
    columns = [{"name": name, "type": "bigint", "field": field} for name, field in fields.items()]
    columns.append({"name": "k", "type": "text", "field": "_key"})
    columns += [{"name": name, "type": "timestamp", "field": "_timestamp"} for name in times]
    sent, sent_ms = datetime(2026, 1, 1, 0, 0, 0, 123_000, UTC), 1_767_225_600_123
    messages = [Message({}, '{"shop":7}', 1, sent_ms), Message({"_offset": 9}, None, 1, sent_ms)]
    embedded_broker.produce(topic := embedded_broker.create_topic(), messages)

    pipeline.from_topic(embedded_broker, topic).save({"table": "seen", "columns": columns})

    pipeline.reaches(rows_written=2)
    both = {"sent": sent, "wall": sent.replace(tzinfo=None), "sent_ms": sent_ms, "part": 1}
    assert destination.rows("seen") == [
        both | {"k": '{"shop":7}', "shop": 7, "place": 0},
        both | {"k": None, "shop": None, "place": 9},
    ]


def test_a_timestamp_is_read_in_its_unit(pipeline, destination):
    numbers = {"s": 1767225600.123, "ms": 1767225600123, "us": 1767225600123000}
    numbers["ns"] = 1767225600123000999
    destination.create_table("times", dict.fromkeys(numbers, "timestamptz") | {"wall": "timestamp"})
    columns = [{"name": unit, "type": "timestamp", "unit": unit} for unit in numbers]
    columns.append({"name": "wall", "field": "ms", "type": "timestamp", "unit": "ms"})

    pipeline.save({"table": "times", "columns": columns}).post([numbers, {"s": numbers["us"]}])

    pipeline.reaches(rows_written=1, rows_dead_lettered=1)
    moment = datetime(2026, 1, 1, 0, 0, 0, 123_000, UTC)
    expected = dict.fromkeys(numbers, moment) | {"wall": moment.replace(tzinfo=None)}
    assert destination.rows("times") == [expected]


def test_the_status_names_a_column_that_has_stopped_getting_values(pipeline):
    pipeline.save({"columns": [N, NOTE]}).post(numbered(2))
    pipeline.reaches(rows_written=2, null_columns=["note"])
    pipeline.post([{"n": 2, "note": "here"}, *numbered(999)])
    pipeline.reaches(rows_written=1002, null_columns=[])

    pipeline.post([{"n": 3, "remark": "renamed"}])
    pipeline.reaches(rows_written=1003, null_columns=["note"])

    pipeline.save({"columns": [N]}).post(numbered(1))
    pipeline.reaches(rows_written=1004, null_columns=[])
    assert len(pipeline.destination.rows(TABLE)) == 1004
