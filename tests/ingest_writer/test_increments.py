"""An incremental source sends each row once: under a limit, late, or changed."""

import asyncio

import asyncpg
import pytest

from tests.ingest_writer.pipelines import COLUMNS, NOTE
from tests.ingest_writer.shops import AFTER, CURSOR, NEW_SALES, after_another_run
from tests.query_runner.fleets import connect
from tests.support.api import refused
from tests.support.waiting import eventually

NEW = "select n, note from sales where n > {{ after }}"
SALES = "create table sales (n int, note text)"
SHARE = "(sum(n) over ())::text"
ABOVE_FIFTY = {"keep": {"column": "n", "op": "gt", "value": 50}}
THOUSAND = sorted((1 + row // 10, str(row)) for row in range(1000))


def written(pipeline, table="orders"):
    return sorted((row["n"], row["note"]) for row in pipeline.destination.rows(table))


@pytest.fixture(scope="module")
def thousand(headrace, postgres):
    """Ten rows to each cursor value, stored in no order."""
    database = postgres.create_database(f"""{SALES};
        insert into sales select 1 + i / 10, i from generate_series(0, 999) i order by md5(i::text);
        create function in_order(after bigint) returns setof sales language sql
            as 'select * from sales where n > after order by n limit 95';
        create function in_no_order(after bigint) returns setof sales language sql
            as 'select * from sales where n > after limit 95'""")
    headrace.admin.save("library/variables/page", {"type": "integer", "value": 95})
    parameters = AFTER | {"size": {"type": "integer", "default": 95}}
    return {"connection": connect(headrace, database), "parameters": parameters}


@pytest.mark.parametrize(
    "limited",
    [
        {"query": f"with page as ({NEW_SALES} limit 95) select * from page"},
        {"query": f"select * from ({NEW_SALES.replace('>', '>=')} limit 95) page order by n"},
        {"query": NEW, "summarise": "select * from data order by n limit 95"},
        {"query": f"{NEW_SALES} limit 5*19"},
        {"query": NEW_SALES + " limit {{ size }}::int"},
        {"query": NEW_SALES + " limit {{ vars.page }}"},
        {"query": "select * from in_order({{ after }})"},
    ],
)
def test_a_backlog_under_a_limit_is_paged_at_once(pipeline, thousand, limited):
    pipeline.from_source(thousand | limited, "incremental", cursor=CURSOR, every_seconds=3600)

    pipeline.save().reaches(rows_written=1000, state="running")

    assert written(pipeline) == THOUSAND


@pytest.mark.parametrize(
    ("limited", "cause"),
    [
        ({"query": f"select * from ({NEW} limit 95) page order by n"}, "order by n"),
        ({"query": f"{NEW_SALES} desc limit 5*19"}, "order by n"),
        ({"query": NEW, "summarise": "select * from data limit 95"}, "summarise"),
        ({"query": f"select * from ({NEW_SALES} limit 95) page where n > 50"}, "outermost"),
        ({"query": "select * from in_no_order({{ after }}) order by n"}, "lowest"),
        ({"query": "select * from in_order({{ after }}) limit least(7, 8)"}, "order by n"),
        ({"query": f"{NEW_SALES} limit least(7, 8)"}, "share one value"),
        ({"query": f"{NEW_SALES} limit (select 95)", "filters": [ABOVE_FIFTY]}, "filtered out"),
    ],
)
def test_a_limit_that_could_pass_over_rows_is_refused_until_it_is_corrected(
    pipeline, thousand, limited, cause
):
    pipeline.from_source(thousand | limited, "incremental", cursor=CURSOR).save()

    status = pipeline.reaches(state="failed", code="cursor_stuck")

    assert cause in status["error"]["detail"]
    pipeline.from_source(thousand | {"query": NEW}, "incremental", cursor=CURSOR).save()
    pipeline.reaches(rows_written=1000, state="running")
    assert written(pipeline) == THOUSAND


def test_totals_are_not_taken_from_the_part_of_a_group_that_a_limit_left(pipeline, thousand):
    summarise = "select n, count(*)::text as note from data group by n"
    source = thousand | {"query": f"{NEW_SALES} limit 5*19", "summarise": summarise}

    pipeline.from_source(source, "incremental", cursor=CURSOR).save()

    pipeline.reaches(rows_written=100)
    assert written(pipeline) == [(n, "10") for n in range(1, 101)]


async def test_a_row_that_is_committed_late_is_sent_once(headrace, pipeline, postgres):
    database = await asyncio.to_thread(postgres.create_database, SALES)
    source = {"connection": connect(headrace, database), "query": NEW, "parameters": AFTER}
    slow, quick = await asyncpg.connect(database.url), await asyncpg.connect(database.url)

    async with slow.transaction():
        await slow.execute("insert into sales values (1, 'slow')")
        await quick.execute("insert into sales values (2, 'quick'), (3, 'quick')")
        pipeline.from_source(source, "incremental", cursor=CURSOR).save().reaches(rows_written=2)
        after_another_run(pipeline)
    await asyncio.gather(slow.close(), quick.close())

    pipeline.reaches(rows_written=3)
    after_another_run(pipeline)
    assert pipeline.numbers() == [2, 3, 1]


@pytest.mark.parametrize(("table", "notes"), [("orders", ["oslo"] * 2), ("keyed", ["new"] * 2)])
def test_a_changed_row_is_upserted_but_not_appended(pipeline, shops, tidepool, table, notes):
    tidepool.create_table("keyed", COLUMNS, primary_key=["n"])
    shops.sell("oslo", 1, 2)
    source = shops.source(NEW_SALES.replace(">", ">="), parameters=AFTER)
    pipeline.from_source(source, "incremental", cursor=CURSOR).save({"table": table})
    pipeline.reaches(rows_written=2)

    shops.execute("oslo", "update sales set note = 'new'")

    after_another_run(pipeline)
    assert written(pipeline, table) == list(zip([1, 2], notes, strict=True))


@pytest.mark.slow
def test_rows_that_cannot_be_told_apart_are_held_until_a_key_is_named(pipeline, shops):
    def sell(note):
        shops.execute("oslo", f"insert into sales values (1, '{note}')")

    sell("a")
    query = NEW.replace("note", "note, random() as luck")
    source = shops.source(query, parameters=AFTER)
    mapped = {"columns": [{"name": "n", "type": "bigint", "nullable": False}, NOTE]}
    pipeline.from_source(source, "incremental", cursor=CURSOR).save(mapped).reaches(rows_written=1)

    sell("b")
    status = pipeline.reaches(state="failed", code="cursor_ambiguous")
    assert "`cursor.key`" in status["error"]["detail"]

    pipeline.from_source(source, "incremental", cursor=CURSOR | {"key": ["note"]}).save()
    pipeline.reaches(state="running", rows_written=1, dead_letter_rows=2)
    letters = pipeline.dead_letters()
    assert [letter["in_doubt"] for letter in letters] == [True, True]
    pipeline.replay(ids=[each["id"] for each in letters if '"b"' in each["messages"][0]])
    sell("c")
    pipeline.reaches(rows_written=3)
    after_another_run(pipeline)
    assert written(pipeline) == [(1, "a"), (1, "b"), (1, "c")]


@pytest.mark.parametrize(
    ("mode", "steps"),
    [
        ("snapshot", {"summarise": "select sum(n)::bigint as n, 'all' as note from data"}),
        (
            "incremental",
            {"normalise": [{"op": "derive", "column": "note", "expression": SHARE}]},
        ),
    ],
)
def test_rows_that_mix_hosts_wait_for_every_host(pipeline, shops, mode, steps):
    shops.sell("oslo", 1)
    shops.sell("rome", 2)
    shops.close("rome")
    source = shops.source(NEW_SALES, parameters=AFTER, **steps)

    pipeline.from_source(source, mode, cursor=CURSOR if mode == "incremental" else None).save()

    status = pipeline.reaches(code="run_incomplete", rows_written=0)
    assert "mix hosts" in status["error"]["detail"]
    shops.reopen("rome")
    whole = {(3, "all")} if mode == "snapshot" else {(1, "3"), (2, "3")}
    eventually(lambda: set(written(pipeline)) == whole)


def test_each_hosts_own_total_is_delivered_while_another_is_away(pipeline, shops):
    shops.sell("oslo", 1, 2)
    shops.close("rome")
    source = shops.source(summarise="select _source, sum(n)::bigint as n from data group by 1")

    pipeline.from_source(source, "snapshot", every_seconds=3600)
    pipeline.save({"columns": [{"name": "n", "type": "bigint", "nullable": False}]})

    eventually(lambda: pipeline.numbers() == [3])


@pytest.mark.parametrize(
    ("sql", "last_seconds", "cause"),
    [
        ("select minute from totals where minute > {{ after }} limit 5", 600, "order by minute"),
        ("select minute, events from totals where minute > {{ after }}", 2, "`last_seconds`"),
        (
            "select date_trunc('minute', _received_at) as minute, count(*) from events "
            "where _received_at > {{ after }} group by 1",
            600,
            "rollup",
        ),
    ],
)
def test_a_query_on_a_stream_that_would_go_wrong_is_refused_when_it_is_saved(
    pipeline, kafka, name, sql, last_seconds, cause
):
    after = {"after": {"type": "timestamp", "default": "2020-01-01T00:00:00Z"}}
    pipeline.api.save(f"connections/{name}", kafka.connection())
    query = {"stream": "clicks", "sql": sql, "last_seconds": last_seconds}
    source = {"connection": name, "query": query, "parameters": after}
    pipeline.from_source(source, "incremental", cursor=CURSOR | {"column": "minute"})

    refusal = refused(pipeline.api.put(f"/v1/{pipeline.path}", json=pipeline.body), 422)

    assert cause in refusal["detail"]
