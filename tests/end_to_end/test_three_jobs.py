"""Ask, watch and deliver through the gateway."""

import pytest

from tests.ingest_writer.pipelines import Pipeline, numbered
from tests.query_runner.fleets import outcomes, server_fleet, sqlite_fleet
from tests.stream_window.streams import Stream


def shop(*sales):
    return f"""
        create table sales (day date, sku varchar(9), qty integer, status varchar(9));
        insert into sales values {", ".join(map(repr, sales))}"""


@pytest.mark.parametrize(
    "server",
    ["sqlite", *(pytest.param(each, marks=pytest.mark.slow) for each in ("postgres", "mariadb"))],
)
def test_a_fleet_answers_with_one_host_down_and_one_failing(headrace, request, server, name):
    shops = {
        "oslo": shop(("2026-03-01", " a-1", 2, "paid"), ("2026-03-02", "a-1", 90, "paid")),
        "down": None,
        "bergen": shop(("2026-03-01", "A-1", 3, "paid"), ("2026-03-01", "B-2", 7, "void")),
        "failing": "create table another (n integer)",
    }
    if server == "sqlite":
        fleet = sqlite_fleet(headrace, shops)
    else:
        fleet = server_fleet(headrace, request.getfixturevalue(server), shops)
    source = {
        **fleet,
        "query": "select sku, qty, status from sales where day = {{ day }}",
        "parameters": {"day": {"type": "date"}},
        "normalise": [{"op": "trim", "column": "sku"}, {"op": "upper", "column": "sku"}],
        "filters": [{"exclude": {"column": "status", "op": "eq", "value": "void"}}],
        "summarise": "select _source, sku, qty from data order by qty",
    }
    headrace.admin.save(f"library/sources/{name}", source)

    run = headrace.admin.run(f"library/{name}", values={"day": "2026-03-01"})

    assert run["rows"] == [["oslo", "A-1", 2], ["bergen", "A-1", 3]]
    assert (run["status"], run["incomplete_reasons"]) == ("partial", ["hosts_missing"])
    assert run["rows_excluded"] == 1
    assert outcomes(run) == [
        ("oslo", "answered", 1),
        ("down", "unreachable", 0),
        ("bergen", "answered", 2),
        ("failing", "failed", 0),
    ]


def test_one_topic_is_watched_and_delivered(headrace, kafka, tidepool, name):
    stream = Stream(headrace.admin, kafka, partitions=4).watched()
    with Pipeline(headrace.admin, tidepool, name) as pipeline:
        pipeline.from_topic(kafka, stream.topic, start="earliest").save()
        stream.feed(numbered(1000))

        run = stream.run_watched("select count(*), sum(n) from events")
        assert [int(value) for value in run["rows"][0]] == [1000, 499_500]
        assert (run["complete"], run["window"]["events"]) == (True, 1000)

        pipeline.reaches(rows_written=1000, lag=0)
        assert sorted(pipeline.numbers()) == list(range(1000))
    stream.delete()
