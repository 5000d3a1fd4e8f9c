"""A pipeline's `normalise` and `filters`, through the API."""

from datetime import date

from tests.ingest_writer.pipelines import TABLE, produce
from tests.ingest_writer.shops import AFTER, CURSOR, NEW_SALES
from tests.ingest_writer.steps.conftest import derive, keep, step
from tests.ingest_writer.test_changes import COLUMNS, event
from tests.query_runner.fleets import connect
from tests.support.api import refused, succeeded

TO_NUMBER = step("cast", "n", type="integer")


def written(pipeline):
    return [(row["n"], row["note"]) for row in pipeline.destination.rows(TABLE)]


def test_posted_messages_are_changed_filtered_or_set_aside(pipeline):
    steps = [TO_NUMBER, step("rename", "text", to="note"), step("upper", "note")]
    pipeline.save({"on_extra_fields": "error"}, normalise=steps, filters=[keep("n", "gt", 1)])
    messages = [{"n": "1"}, {"n": "2", "text": "a"}, {"n": "three", "text": "b"}, {"n": 4}]
    assert succeeded(pipeline.ask("preview", {"messages": messages}))["rows"] == [
        [2, "A"],
        [4, None],
    ]

    pipeline.post(messages)

    pipeline.reaches(rows_written=2, rows_filtered=1, rows_dead_lettered=1)
    assert written(pipeline) == [(2, "A"), (4, None)]
    [letter] = pipeline.dead_letters()
    assert "normalise[0] (cast)" in letter["error"]["detail"]

    pipeline.save(normalise=[step("replace", "n", find="three", **{"with": "3"}), *steps])
    pipeline.replay(all=True)

    pipeline.reaches(rows_written=3)
    assert written(pipeline)[2] == (3, "B")


def test_a_topics_messages_are_filtered_by_header_and_get_their_key(pipeline, embedded_broker):
    pipeline.from_topic(embedded_broker, topic := embedded_broker.create_topic())
    produce(embedded_broker, topic, b'{"n": 1}', b"a", kind=b"test")
    produce(embedded_broker, topic, b'{"n": 2}', b"b", kind=b"sale")

    pipeline.save(
        normalise=[derive("note", "_key || _offset")], filters=[keep("_headers.kind", "eq", "sale")]
    )

    pipeline.reaches(rows_written=1, rows_filtered=1)
    assert written(pipeline) == [(2, "b1")]


def test_a_mirror_holds_the_rows_that_pass_its_filter(pipeline, embedded_broker, tidepool):
    tidepool.create_table("current", COLUMNS, primary_key=["id"])
    topic = embedded_broker.create_topic()
    inserts = [event("c", number, "open") for number in (1, 2, 3)] + [event("c", 4, "done")]
    changes = [event("u", 1, "done"), event("d", 2), None, event("u", 4, "open")]
    embedded_broker.produce(topic, inserts + changes, partition=0)
    pipeline.from_topic(embedded_broker, topic, envelope="debezium")

    pipeline.save(
        {"table": "current"},
        normalise=[step("upper", "note")],
        filters=[keep("note", "eq", "OPEN")],
    )

    pipeline.reaches(rows_filtered=1, rows_skipped=1, lag=0, outbox_rows=0, rows_dead_lettered=0)
    rows = sorted((row["id"], row["note"]) for row in tidepool.rows("current"))
    assert rows == [(3, "OPEN"), (4, "OPEN")]


def test_a_sources_rows_keep_their_types_and_zone_in_a_replay(headrace, pipeline, postgres):
    pipeline.destination.create_table("days", {"day": "date"})
    query = """select '1' as n, timestamptz '2026-01-31 23:30Z' as sold
        union all select 'x', '2026-02-28 23:30Z'"""
    source = {"connection": connect(headrace, postgres.create_database()), "query": query}
    next_day = derive("day", "date_trunc('day', sold)::date + 1")
    pipeline.from_source(source, "snapshot", every_seconds=3600, time_zone="Europe/Oslo")
    pipeline.save({"table": "days"}, normalise=[TO_NUMBER, next_day])
    pipeline.reaches(rows_written=1, rows_dead_lettered=1)

    pipeline.save(normalise=[next_day]).replay(all=True)

    pipeline.reaches(rows_written=2)
    days = [row["day"] for row in pipeline.destination.rows("days")]
    assert days == [date(2026, 2, 2), date(2026, 3, 2)]


def test_a_cursor_moves_past_filtered_rows(pipeline, shops):
    shops.sell("oslo", 1, 2, 3)
    pipeline.from_source(shops.source(NEW_SALES, parameters=AFTER), "incremental", cursor=CURSOR)
    pipeline.save(normalise=[step("upper", "note")], filters=[keep("n", "ne", 3)])
    pipeline.reaches(rows_written=2, rows_filtered=1)

    shops.sell("oslo", 4)

    pipeline.reaches(rows_written=3, rows_filtered=1)
    assert written(pipeline) == [(1, "OSLO"), (2, "OSLO"), (4, "OSLO")]


def test_an_invalid_expression_holds_messages_until_it_is_fixed(pipeline):
    pipeline.save(normalise=[derive("note", "no_such_function(n)")]).post([{"n": 1}])
    pipeline.reaches(code="step_invalid", rows_dead_lettered=0)

    pipeline.save(normalise=[derive("note", "n::text")]).reaches(rows_written=1)


EXPRESSION = "normalise[0].expression"
REFUSED = [
    ([{"op": "sort", "columns": ["n"]}], [], "normalise[0]", "needs all rows"),
    ([TO_NUMBER, {"op": "dedupe"}], [], "normalise[1]", "needs all rows"),
    ([derive("a", "row_number() over ()")], [], EXPRESSION, "window"),
    ([derive("a", "n / sum(n)")], [], EXPRESSION, "aggregate"),
    ([derive("a", "n in (from data)")], [], EXPRESSION, "subquery"),
    ([derive("a", "unnest(n)")], [], EXPRESSION, "several rows"),
    ([derive("a", "concat(*columns(*))")], [], EXPRESSION, "name each"),
    ([derive("a", "data.n")], [], EXPRESSION, "double quotes"),
    ([derive("a", "n +")], [], EXPRESSION, "one SQL expression"),
    ([derive("a", "1), (2")], [], EXPRESSION, "one SQL expression"),
    ([derive("a", "n + {{ more }}")], [], EXPRESSION, "no parameters"),
    ([step("fill_nulls", "n", value="{{ vars.n }}")], [], "normalise[0]", "no parameters"),
    ([], [keep("n", "in", [1, "{{ n }}"])], "filters[0]", "no parameters"),
    ([], [keep("n", "matches", "(")], "filters[0].keep.value", "RE2"),
    ([step("rename", "n", to="m"), TO_NUMBER], [], "normalise[1]", "is gone"),
    (
        [{"op": "select", "columns": ["a"]}],
        [keep("n", "is_null")],
        "filters[0].keep.column",
        "gone",
    ),
]


def test_steps_that_no_message_can_pass_are_refused_when_saved_or_previewed(pipeline):
    for normalise, filters, field, words in REFUSED:
        body = pipeline.body | {"normalise": normalise, "filters": filters}
        [error] = refused(pipeline.api.put(f"/v1/{pipeline.path}", json=body), 422)["errors"]
        assert (error["field"], words in error["message"]) == (field, True), error
        previewed = pipeline.api.post("/v1/previews", json=body | {"messages": [{}]})
        assert refused(previewed, 422)["errors"] == [error]
