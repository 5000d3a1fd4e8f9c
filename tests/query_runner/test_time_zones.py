"""One time zone governs a run, and a run that needs one and has none says so."""

from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

import pytest

from headrace_query_runner.steps.time_zones import involves_time
from headrace_shared.sql.binding.statements import Statement
from tests.query_runner.fleets import connect
from tests.query_runner.test_completeness import answer, compared, keep, step
from tests.support.waiting import eventually

ZONES = {"tokyo": "Asia/Tokyo", "lima": "America/Lima"}
# The first is on 1 March in both zones. The second is on 2 March in Tokyo alone.
SALES = """create table sales as select * from (values
    (1, '2026-03-01 12:00Z'::timestamptz), (2, '2026-03-01 20:00Z')) t(id, sold_at)"""
SINCE = {"parameters": {"since": {"type": "timestamp", "default": "2026-03-02T00:00:00"}}}


@pytest.fixture(scope="module")
def shops(postgres):
    databases = {label: postgres.create_database(SALES) for label in ZONES}
    for label, database in databases.items():
        postgres.execute(f"alter database {database.name} set timezone = '{ZONES[label]}'")
    return databases


@pytest.fixture
def fleet(headrace, shops):
    def source(query, zone=None, **fields):
        return {
            "connection": connect(headrace, shops["tokyo"], time_zone=zone),
            "collection": {"hosts": [each.member(label) for label, each in shops.items()]},
            "query": query,
            **fields,
        }

    return source


@pytest.mark.parametrize(
    ("query", "fields"),
    [
        ("select id from sales where sold_at >= {{ since }}", {}),
        ("select id from sales where sold_at::date = '2026-03-02'", {}),
        ("select id, sold_at from sales", keep("sold_at", "ge", "{{ since }}")),
        ("select id, sold_at from sales", keep("sold_at", "ge", "2026-03-02")),
        ("select id, sold_at::timestamp from sales", keep("sold_at", "ge", "2026-03-01T15:00Z")),
        (
            "select id, sold_at from sales",
            step("cast", column="sold_at", type="date") | keep("sold_at", "eq", "2026-03-02"),
        ),
        (
            "select id, sold_at from sales",
            step("derive", column="day", expression="day(sold_at)") | keep("day", "eq", 2),
        ),
        ("select id, sold_at from sales", {"summarise": "from data where sold_at >= {{ since }}"}),
    ],
)
def test_a_named_zone_governs_sessions_values_filters_and_steps(headrace, fleet, query, fields):
    of_connection = headrace.admin.run(fleet(query, "Asia/Tokyo", **SINCE, **fields))
    overridden = fleet(query, "America/Lima", **SINCE, **fields)
    of_request = headrace.admin.run(overridden, time_zone="Asia/Tokyo")

    for run in (of_connection, of_request):
        assert [row[:2] for row in answer(run)] == [["tokyo", 2], ["lima", 2]]
        assert [host["time_zone"] for host in run["hosts"]] == ["Asia/Tokyo"] * 2
        assert run["request"]["time_zone"] == "Asia/Tokyo"


def test_hosts_in_different_zones_are_ambiguous_only_about_dates_and_times(headrace, fleet):
    dated = headrace.admin.run(fleet("select count(*) from sales where sold_at >= '2026-03-02'"))
    undated = headrace.admin.run(fleet("select count(*) from sales"))

    assert dated["incomplete_reasons"] == ["ambiguous"]
    assert "Asia/Tokyo on tokyo; America/Lima on lima" in dated["warnings"][0]
    assert {host["host"]: host["time_zone"] for host in dated["hosts"]} == ZONES
    assert answer(undated) == [["tokyo", 2], ["lima", 2]]


def test_local_gives_each_host_its_own_clock(headrace, fleet):
    source = fleet("select id from sales where sold_at >= {{ since }}", "local", **SINCE)

    assert answer(headrace.admin.run(source)) == [["tokyo", 2]]


def test_local_gives_each_host_its_own_today(headrace, fleet):
    today = {"parameters": {"midnight": {"type": "timestamp", "default": "today"}}}

    run = headrace.admin.run(fleet("select {{ midnight }} as midnight", "local", **today))

    for label, midnight in answer(run):
        assert datetime.fromisoformat(midnight).astimezone(ZoneInfo(ZONES[label])).time() == time()
        age = datetime.now(UTC) - datetime.fromisoformat(midnight)
        assert 0 <= age.total_seconds() < 25 * 3600


def test_steps_follow_local_only_where_the_hosts_share_a_zone(headrace, fleet):
    by_day = fleet("select id, sold_at from sales", "local", **keep("sold_at", "ge", "2026-03-02"))
    by_id = fleet("select id, sold_at from sales", "local", **keep("id", "eq", 2))

    assert headrace.admin.run(by_day)["incomplete_reasons"] == ["ambiguous"]
    assert [row[1] for row in answer(headrace.admin.run(by_day, only_hosts=["tokyo"]))] == [2]
    assert len(answer(headrace.admin.run(by_id))) == 2


@pytest.mark.parametrize(
    ("fields", "reasons"),
    [
        ({"summarise": "select count(*) from data where sold_at >= due"}, ["ambiguous"]),
        ({"summarise": "select max(sold_at)::text from data"}, ["ambiguous"]),
        (step("derive", column="day", expression="isodow(sold_at)"), ["ambiguous"]),
        (step("fill_nulls", column="sold_at", value="2026-03-02T00:00:00"), ["ambiguous"]),
        ({"summarise": "select year(due), max(sold_at) as last from data group by 1"}, []),
        (keep("sold_at", "ge", "2026-03-02T00:00Z"), []),
    ],
)
def test_which_steps_need_one_zone(headrace, fleet, fields, reasons):
    source = fleet("select sold_at, date '2026-03-02' as due from sales", "local", **fields)

    run = headrace.admin.run(source)

    assert (run["error"], run["incomplete_reasons"]) == (None, reasons)


def test_a_day_whose_midnight_was_skipped_starts_at_its_first_instant(headrace, fleet):
    query = "select unnest('{2026-04-23 21:59:59Z, 2026-04-23 22:00Z}'::timestamptz[]) as sold_at"
    source = fleet(query, "Africa/Cairo", **keep("sold_at", "ge", "2026-04-24"))

    assert {row[1] for row in answer(headrace.admin.run(source))} == {"2026-04-23T22:00:00Z"}


def test_a_check_does_not_blame_the_data_for_its_hosts_zones(headrace, shops):
    def verdict(zone):
        sides = [
            {
                "connection": connect(headrace, shop, time_zone=zone),
                "query": "select id, sold_at::date as day from sales",
            }
            for shop in shops.values()
        ]
        run = compared(headrace, *sides, keys=["id"], values=[{"column": "day"}])
        return run["comparison"]["verdict"], run["incomplete_reasons"]

    assert verdict(None) == ("inconclusive", ["ambiguous"])
    assert verdict("Europe/Oslo") == ("match", [])


def test_a_schedule_with_no_zone_leaves_the_connections_in_force(headrace, fleet, name):
    check = {"sources": {"a": fleet("select 1", "Asia/Tokyo")}, "schedule": {"cron": "* * * * * *"}}
    headrace.admin.save(f"checks/{name}", check)

    run_id = eventually(lambda: headrace.admin.read(f"checks/{name}/status")["last_run_id"])

    hosts = headrace.admin.read(f"runs/{run_id}")["hosts"]
    headrace.admin.delete(f"/v1/checks/{name}")
    assert [host["time_zone"] for host in hosts] == ["Asia/Tokyo"] * 2


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select count(*) from t where sold_at > now() - '1 day'", True),
        ("select count(*) from t where day = current_date", True),
        ("select extract(hour from at) from t", True),
        ("select to_char(sold_at, 'HH24') from t", True),
        ("select count(distinct cast(sold_at as date)) from t", True),
        ("select year(sold_at), dayofweek(sold_at) from t", True),
        ("select count(*) from t where day = '20260301'", True),
        *(
            (f"select count(*) from t where day >= '{day}'", True)
            for day in ("2026/03/02", "03/02/2026", "2.3.2026", "March 2, 2026", "02-Mar-2026")
        ),
        ("select count(*) from t where name = 'Martha' and version = '1.2.3'", False),
        ("select update_count, time_spent, days from updates -- since now()", False),
        ("select sum(qty) as day_total from t where sku = '2026-A'", False),
    ],
)
def test_which_queries_involve_dates_or_times(sql, expected):
    assert involves_time(Statement(sql)) == expected
