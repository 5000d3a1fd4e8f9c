"""A source on an interval as a pipeline's input."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from headrace_cli.demo.tidepool_stand_in import Answer
from tests.ingest_writer.pipelines import COLUMNS, TABLE
from tests.ingest_writer.shops import AFTER, CURSOR, NEW_SALES, after_another_run
from tests.query_runner.fleets import connect
from tests.stream_window.streams import Stream
from tests.support.api import refused
from tests.support.waiting import eventually


def sold(pipeline, table=TABLE):
    return sorted((row["note"], row["n"]) for row in pipeline.destination.rows(table))


def test_a_source_needs_a_mode_and_takes_no_posted_messages(pipeline, shops):
    body = pipeline.body | {"input": {"type": "source", "source": shops.source()}}
    assert "mode" in refused(pipeline.api.put(f"/v1/{pipeline.path}", json=body), 422)["detail"]

    pipeline.from_source(shops.source(), "snapshot").save(paused=True)

    assert refused(pipeline.ask("messages", [{"n": 1}]), 409)["code"] == "not_an_http_input"


def test_a_snapshot_posts_all_rows_each_time_and_says_when_some_are_missing(pipeline, shops):
    shops.sell("oslo", 1, 2)
    shops.close("rome")
    pipeline.from_source(shops.source(), "snapshot").save()

    eventually(lambda: pipeline.numbers()[:4] == [1, 2, 1, 2])

    last_run = pipeline.status()["last_run"]
    assert (last_run["complete"], last_run["hosts_missing"]) == (False, 1)


def test_a_snapshot_that_is_cut_short_is_not_passed_off_as_all_rows(pipeline, shops):
    shops.sell("oslo", 1, 2, 3)

    pipeline.from_source(shops.source(max_rows=2), "snapshot").save()

    status = pipeline.reaches(state="failed", code="run_incomplete", rows_written=0)
    assert "`max_rows`" in status["error"]["detail"]


def test_a_databases_values_arrive_unchanged(headrace, pipeline, postgres, tidepool):
    types = {"n": "int64", "price": "decimal(18,10)", "day": "date", "at": "timestamptz"}
    tidepool.create_table("typed", types | {"ok": "bool", "share": "float64", "note": "string"})
    query = """select 9007199254740995 as n, 98765432.9876543219::numeric(18,10) as price,
        date '2026-01-31' as day, timestamptz '2026-01-31 12:00:00.5+02' as at, true as ok,
        0.1::float8 as share, E'a\\nb' as note"""
    source = {"connection": connect(headrace, postgres.create_database()), "query": query}

    pipeline.from_source(source, "snapshot", every_seconds=3600).save({"table": "typed"})

    pipeline.reaches(rows_written=1)
    assert list(tidepool.rows("typed")[0].values()) == [
        9007199254740995,
        Decimal("98765432.9876543219"),
        date(2026, 1, 31),
        datetime(2026, 1, 31, 10, 0, 0, 500_000, UTC),
        True,
        0.1,
        "a\nb",
    ]


def test_replace_puts_the_whole_table_and_only_from_a_complete_run(pipeline, shops, tidepool):
    shops.sell("oslo", 1, 2)
    shops.sell("rome", 3)
    pipeline.from_source(shops.source(), "replace").save()
    assert "upsert" in pipeline.reaches(code="mapping_misfit")["error"]["detail"]
    tidepool.create_table("stock", COLUMNS, primary_key=["n"])
    pipeline.save({"table": "stock"}, buffer={"max_messages": 2})
    whole = [("oslo", 1), ("oslo", 2), ("rome", 3)]
    eventually(lambda: sold(pipeline, "stock") == whole)

    shops.close("rome")
    pipeline.reaches(code="run_incomplete")
    shops.execute("oslo", "update sales set n = null where n = 2")
    assert sold(pipeline, "stock") == whole
    shops.reopen("rome")
    pipeline.reaches(state="failed", code="rows_not_mapped")
    assert sold(pipeline, "stock") == whole

    for shop in "rome", "oslo":
        shops.execute(shop, "delete from sales")
    eventually(lambda: sold(pipeline, "stock") == [])
    assert {write.method for write in tidepool.writes} == {"PUT"}


def test_a_shop_that_was_offline_catches_up_and_nothing_is_sent_twice(pipeline, shops):
    shops.sell("oslo", 1, 2)
    shops.sell("rome", 1)
    source = shops.source(NEW_SALES, parameters=AFTER)
    pipeline.from_source(source, "incremental", cursor=CURSOR).save().reaches(rows_written=3)

    shops.close("rome")
    shops.execute("rome", "insert into away values (2, 'rome')")
    shops.sell("oslo", 50)
    eventually(lambda: pipeline.reaches(rows_written=4)["last_run"]["hosts_missing"] == 1)
    shops.reopen("rome")
    pipeline.reaches(rows_written=5)
    pipeline.from_source(source, "incremental", cursor=CURSOR, every_seconds=0.11).save()

    assert after_another_run(pipeline)["rows_written"] == 5
    assert sold(pipeline) == [("oslo", 1), ("oslo", 2), ("oslo", 50), ("rome", 1), ("rome", 2)]


def test_a_time_as_the_cursor_keeps_its_microseconds(headrace, pipeline, postgres):
    database = postgres.create_database("create table sales (n int, at timestamptz)")
    source = {
        "connection": connect(headrace, database),
        "query": "select n, at from sales where at > {{ after }}",
        "parameters": {"after": {"type": "timestamp", "default": "2000-01-01T00:00:00Z"}},
    }
    pipeline.from_source(source, "incremental", cursor=CURSOR | {"column": "at"}).save()

    for n in 1, 2:
        database.execute(f"insert into sales values ({n}, '2026-01-31 12:00:00.00000{n}+02')")
        pipeline.reaches(rows_written=n)

    after_another_run(pipeline)
    assert pipeline.numbers() == [1, 2]


@pytest.mark.slow
def test_a_late_row_with_the_cursors_value_is_sent_once(pipeline, shops):
    shops.sell("oslo", 1, 2)
    source = shops.source(NEW_SALES.replace(">", ">="), parameters=AFTER)
    pipeline.from_source(source, "incremental", cursor=CURSOR).save().reaches(rows_written=2)

    shops.sell("oslo", 2)

    after_another_run(pipeline)
    assert pipeline.numbers() == [1, 2, 2]


@pytest.mark.parametrize("cut", [{"max_rows": 8}, {"query": f"{NEW_SALES} limit 4"}])
def test_a_run_that_is_cut_short_goes_on_at_once_and_skips_nothing(pipeline, shops, cut):
    numbers = [1, 2, 3, 3, 3, 4, 5, 6, 6, 7]
    shops.sell("oslo", *numbers)
    shops.sell("rome", *numbers)
    source = shops.source(NEW_SALES, parameters=AFTER) | cut

    pipeline.from_source(source, "incremental", cursor=CURSOR, every_seconds=3600).save()

    pipeline.reaches(rows_written=20, state="running")
    assert sold(pipeline) == [(shop, n) for shop in ("oslo", "rome") for n in numbers]


def test_a_cursor_does_not_move_over_a_result_cut_in_no_order(pipeline, shops):
    shops.sell("oslo", 5, 9, 1, 2)
    source = shops.source(NEW_SALES.removesuffix("order by n"), parameters=AFTER, max_rows=2)

    pipeline.from_source(source, "incremental", cursor=CURSOR).save()

    status = pipeline.reaches(state="failed", code="cursor_stuck", rows_written=0)
    assert "order by n" in status["error"]["detail"]


def test_a_source_waits_while_its_batch_does(pipeline, shops, tidepool):
    shops.sell("oslo", 1)
    tidepool.misbehave(Answer(503), times=1000)
    pipeline.from_source(shops.source(), "snapshot").save()
    first = pipeline.reaches(state="retrying")

    eventually(lambda: len(tidepool.writes) > 3)

    pipeline.reaches(outbox_rows=1, last_run=first["last_run"])


def test_a_query_that_fails_shows_in_the_status(pipeline, shops):
    pipeline.from_source(shops.source("select nope from sales"), "snapshot").save()
    assert "nope" in pipeline.reaches(state="failed", code="run_failed")["error"]["detail"]


@pytest.mark.slow
def test_a_pinned_stream_feeds_a_table_only_from_time_that_it_watched(pipeline, kafka, tidepool):
    def while_producing(numbers, check):
        eventually(lambda: stream.feed({"note": "a", "n": n} for n in numbers) and check())

    rollups = {"notes": {"group_by": ["note"], "measures": {"n": {"op": "max", "column": "n"}}}}
    stream = Stream(pipeline.api, kafka, pinned=True, rollups=rollups).wake()
    tidepool.create_table("most", COLUMNS, primary_key=["note"])
    pipeline.from_source(
        stream.source("select note, max(n) as n from notes group by 1", 2), "replace"
    )
    pipeline.save({"table": "most"})
    while_producing([1, 2], lambda: sold(pipeline, "most") == [("a", 2)])

    tidepool.create_table("minutes", COLUMNS | {"minute": "timestamptz"}, primary_key=["minute"])
    after = {"after": {"type": "timestamp", "default": "2020-01-01T00:00:00Z"}}
    sql = "select minute, n from notes where minute >= {{ after }}"
    cursor = {"column": "minute", "parameter": "after"}
    pipeline.from_source(stream.source(sql, 2, parameters=after), "incremental", cursor=cursor)
    pipeline.save({"table": "minutes"})
    for n in (3, 4):
        while_producing([n], lambda n=n: n in [row["n"] for row in tidepool.rows("minutes")])
    pipeline.api.delete(f"/v1/{pipeline.path}")
    stream.delete()


@pytest.mark.slow
def test_a_stream_that_has_just_woken_does_not_empty_a_table(pipeline, kafka, tidepool):
    stream = Stream(pipeline.api, kafka, pinned=True, columns=[{"name": "n", "type": "integer"}])
    tidepool.create_table("kept", COLUMNS, primary_key=["note"])
    pipeline.from_source(stream.source("select 'a' as note, 1 as n"), "replace")
    pipeline.save({"table": "kept"})
    eventually(lambda: sold(pipeline, "kept") == [("a", 1)])

    pipeline.from_source(stream.source("select _key as note, n from events"), "replace").save()

    assert "unwatched" in pipeline.reaches(code="run_incomplete")["error"]["detail"]
    assert sold(pipeline, "kept") == [("a", 1)]
    pipeline.api.delete(f"/v1/{pipeline.path}")
    stream.delete()
