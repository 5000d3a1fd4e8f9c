"""A run's time zone is that of its sessions."""

import itertools
from contextlib import contextmanager
from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest

from headrace_query_runner.drivers.sql.mysql.zones.session_zone import changes_of
from headrace_query_runner.drivers.sql.mysql.zones.uses import parsed, zone_use
from headrace_shared.sql.binding.statements import Statement, Value
from tests.query_runner.drivers.asking import Asker
from tests.support.servers.mariadb import SYSTEM_TIME_ZONE, MariaDB

pytestmark = pytest.mark.slow

# Midnight in Tokyo falls between the first two.
STAMPS = {
    "postgres": """create table t (id int, at timestamptz, wall timestamp);
        insert into t values (1, '2026-01-30 14:30Z', '2026-01-30 23:30'),
            (2, '2026-01-30 15:30Z', '2026-01-31 00:30')""",
    "mysql": """create table t (id int, at timestamp(6) null, wall datetime);
        insert into t values (1, '2026-01-30 14:30', '2026-01-30 23:30'),
            (2, '2026-01-30 15:30', '2026-01-31 00:30')""",
}


def since(value):
    return {"parameters": {"since": {"type": "timestamp", "default": value}}}


def zone_of(run):
    (host,) = run["hosts"]
    return host["time_zone"]


@pytest.mark.parametrize("server", ["postgres", "pgbouncer", "mariadb", "mysql"])
def test_a_named_zone_governs_the_session(headrace, request, server):
    server = request.getfixturevalue(server)
    database = server.create_database(STAMPS[server.connection_type])
    db = Asker(headrace, database.connection(time_zone="Asia/Tokyo"))

    run = db.answer("select at, cast(at as date) from t order by id")
    assert run["rows"] == [
        ["2026-01-30T14:30:00Z", "2026-01-30"],
        ["2026-01-30T15:30:00Z", "2026-01-31"],
    ]
    assert (zone_of(run), run["complete"]) == ("Asia/Tokyo", True)
    for midnight in ["2026-01-31T00:00:00", "2026-01-30T15:00:00Z"]:
        query = "select at >= {{ since }} and wall >= {{ since }}, at < {{ since }} from t"
        assert db.rows(query + " order by id", **since(midnight)) == [[0, 1], [1, 0]]

    db.save(time_zone=None)
    run = db.answer("select cast(at as date) from t where id = 2")
    assert (run["rows"], zone_of(run)) == ([["2026-01-30"]], "UTC")


@pytest.mark.parametrize(
    ("setting", "reported"),
    [
        ("'Etc/UTC'", "UTC"),
        ("'GMT'", "UTC"),
        ("'+00:00'", "UTC"),
        ("'asia/kolkata'", "Asia/Kolkata"),
        ("'UTC+3'", "-03:00"),
        ("9", "+09:00"),
    ],
)
def test_postgres_reports_its_own_zone_in_one_spelling(headrace, postgres, setting, reported):
    database = postgres.create_database()
    database.execute(f"alter database {database.name} set timezone = {setting}")
    db = Asker(headrace, database.connection())
    assert zone_of(db.run("select generate_series(1, 9)", max_rows=1)) == reported


@pytest.mark.parametrize("server", ["postgres", "pgbouncer"])
def test_local_is_the_hosts_own_zone_and_day(headrace, request, server):
    database = request.getfixturevalue(server).create_database()
    database.execute(f"alter database {database.name} set timezone = 'Asia/Tokyo'")
    database.execute(f"alter database {database.name} set datestyle = 'German'")
    run = Asker(headrace, database.connection(time_zone="local")).answer(
        "select {{ since }}::time", **since("today")
    )
    assert (run["rows"], zone_of(run)) == ([["00:00:00"]], "Asia/Tokyo")


# Both zones have daylight saving. The servers have a table for the first, and none for the second.
WITH_TABLE, WITHOUT_TABLE = "America/Winnipeg", "Australia/Sydney"
ZONE_TABLE = f"""
    insert ignore into mysql.time_zone values (1, 'N');
    insert ignore into mysql.time_zone_name values ('{WITH_TABLE}', 1);
    insert ignore into mysql.time_zone_transition_type
        values (1, 0, -21600, 0, 'CST'), (1, 1, -18000, 1, 'CDT');
    insert ignore into mysql.time_zone_transition values (1, 1741507200, 1), (1, 1762066800, 0)
"""
FOLDS = {
    WITH_TABLE: ["2025-11-02T06:30:00Z", "2025-11-02T07:30:00Z"],
    SYSTEM_TIME_ZONE: ["2025-10-26T00:30:00Z", "2025-10-26T01:30:00Z"],
    WITHOUT_TABLE: ["2025-04-05T15:30:00Z", "2025-04-05T16:30:00Z"],
}
# Half an hour before and after midnight in Sydney, in each season.
SEASONS = """
    create table sales (id int, at timestamp null, wall datetime);
    insert into sales values (1, '2025-01-14 12:30', '2025-01-14 23:30'),
        (2, '2025-01-14 13:30', '2025-01-15 00:30'), (3, '2025-07-14 13:30', '2025-07-14 23:30'),
        (4, '2025-07-14 14:30', '2025-07-15 00:30');
    create view plain as select id, at from sales;
    create view daily as select id, date(at) as day from sales;
    create function day_of(n int) returns date reads sql data
        return (select date(at) from sales where id = n);
    create table folds (id int, zone varchar(30), at timestamp null)
"""


@pytest.fixture(scope="module", params=["mariadb", "mysql"])
def seasons(request):
    database = request.getfixturevalue(request.param).create_database(SEASONS)
    database.execute(ZONE_TABLE)
    for zone, instants in FOLDS.items():
        for id, at in enumerate(instants, 1):
            database.execute("insert into folds values (%s, %s, %s)", id, zone, at[:-1])
    return database


@contextmanager
def server_in(database, setting):
    database.execute("set global time_zone = %s", setting)
    try:
        yield
    finally:
        database.execute("set global time_zone = '+00:00'")


_TIMEOUTS = itertools.count(20)


def asker(headrace, database, zone, **more):
    """Each has its own timeout, so that it gets no pooled session from before a `server_in`."""
    timeout = next(_TIMEOUTS)
    return Asker(
        headrace, database.connection(time_zone=zone, connect_timeout_seconds=timeout, **more)
    )


@pytest.mark.parametrize(
    ("setting", "asked", "zone"),
    [
        ("+00:00", WITH_TABLE, WITH_TABLE),
        ("+00:00", WITHOUT_TABLE, WITHOUT_TABLE),
        ("SYSTEM", SYSTEM_TIME_ZONE, SYSTEM_TIME_ZONE),
        (WITH_TABLE, "local", WITH_TABLE),
        ("SYSTEM", "local", SYSTEM_TIME_ZONE),
    ],
)
def test_an_hour_that_the_clock_repeats_keeps_its_instants(headrace, seasons, setting, asked, zone):
    with server_in(seasons, setting):
        db = asker(headrace, seasons, asked)
        run = db.answer(f"select at from folds where zone = '{zone}' order by id")
        later = db.answer(
            f"select id from folds where zone = '{zone}' and at >= {{{{ since }}}}",
            **since(FOLDS[zone][1]),
        )
    assert (run["rows"], run["complete"]) == ([[at] for at in FOLDS[zone]], True)
    assert (later["rows"], later["complete"]) == ([[2]], True)
    # Oslo's clock has been Berlin's since 1970, and the server does not tell them apart.
    assert zone_of(run) == ("Europe/Berlin" if (setting, asked) == ("SYSTEM", "local") else zone)


def test_such_an_hour_is_right_or_marked_where_the_query_needs_the_zone(headrace, seasons):
    query = (
        f"select at, hour(at) from (select * from folds where zone = '{WITH_TABLE}' order by id) s"
    )
    run = asker(headrace, seasons, WITH_TABLE).answer(query)
    if isinstance(seasons.server, MariaDB):
        assert (run["rows"], run["complete"]) == ([[at, 1] for at in FOLDS[WITH_TABLE]], True)
    else:
        assert run["incomplete_reasons"] == ["ambiguous"]
    assert asker(headrace, seasons, WITH_TABLE).answer("select at, hour(at) from sales")["complete"]


@pytest.mark.parametrize("asked", ["local", SYSTEM_TIME_ZONE])
def test_the_servers_own_zone_needs_no_table(headrace, seasons, asked):
    query = "select hour(at), at = {{ since }} from sales where id in (2, 4) order by id"
    with server_in(seasons, "SYSTEM"):
        run = asker(headrace, seasons, asked).answer(query, **since("2025-07-14T14:30:00Z"))
    assert (run["rows"], run["complete"]) == ([[14, 0], [16, 1]], True)


def test_local_is_a_fixed_offset_where_the_server_has_one(headrace, seasons):
    with server_in(seasons, "+05:30"):
        run = asker(headrace, seasons, "local").answer("select at, hour(at) from sales limit 1")
    assert (run["rows"], zone_of(run)) == ([["2025-01-14T12:30:00Z", 18]], "+05:30")


def test_an_offset_that_the_server_refuses_fails_with_the_cause(headrace, mariadb):
    db = asker(headrace, mariadb.create_database(), "Pacific/Kiritimati")
    assert "time zone: '+14:00'" in db.error("select 1")["detail"]


@pytest.fixture(scope="module")
def sydney(headrace, seasons):
    return asker(headrace, seasons, WITHOUT_TABLE)


@pytest.mark.parametrize(
    ("kind", "midnight", "ids"),
    [
        ("timestamp", "2025-01-15T00:00:00", [2, 3, 4]),
        ("timestamp", "2025-07-14T14:00:00Z", [4]),
        ("date", "2025-01-15", [2, 3, 4]),
        ("date", "2025-07-15", [4]),
    ],
)
def test_with_no_table_a_parameter_is_right_in_either_season(sydney, kind, midnight, ids):
    parameters = {"v": {"type": kind, "default": midnight}}
    for rows in ["sales where at", "sales where wall", "plain where at"]:
        run = sydney.answer(
            f"select id from {rows} >= {{{{ v }}}} order by id", parameters=parameters
        )
        assert (run["rows"], run["complete"]) == ([[id] for id in ids], True)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("select date(at) from sales", "`at`"),
        ("select day from daily", "the view `daily`"),
        ("select day_of(1)", "the function `day_of`"),
    ],
)
def test_with_no_table_what_needs_its_rules_is_marked(sydney, query, cause):
    run = sydney.answer(query)
    assert run["incomplete_reasons"] == ["ambiguous"]
    assert cause in run["warnings"][0]
    assert "time zone tables" in run["warnings"][0]


@pytest.mark.parametrize(
    ("sql", "is_right_at_any_offset"),
    [
        ("select * from t", True),
        ("select date(wall), now(), curdate(), unix_timestamp() from t", True),
        (
            "select max(at) as last, count(distinct at), unix_timestamp(at) from t order by last",
            True,
        ),
        ("select a.at from t a join t b on a.at < b.at where a.at is not null group by a.at", True),
        ("select x from (select at as x from t) s where x between ? and ?", True),
        ("with s as (select at from t) select at from s union all select at from t", True),
        ("select row_number() over (partition by at order by at) from t where at in (?, ?)", True),
        ("select hour(x) from (select max(at) as x from t) s", False),
        ("select date((select max(at) from t))", False),
        ("select 1 from t where wall in (select at from t)", False),
        ("select 1 from t where at > '2025-01-01'", False),
        ("select 1 from t where at > wall", False),
        ("select 1 from t where at > now() - interval 90 day", False),
        ("select 1 from t where mixed > ?", False),
        ("select at from t union all select wall from t", False),
        ("with s (x) as (select * from t) select date(x) from s", False),
        ("select unix_timestamp(wall) from t", False),
        ("select from_unixtime(0)", False),
        ("select convert_tz(wall, @@session.time_zone, '+00:00') from t", False),
    ],
)
def test_which_queries_need_a_zones_rules(sql, is_right_at_any_offset):
    values = [date(2025, 1, 1)] * sql.count("?")
    query = parsed(Statement(sql, tuple(Value("date", value) for value in values)))
    columns = [("at", "timestamp"), ("wall", "datetime"), ("mixed", "timestamp"), ("mixed", "date")]
    assert (zone_use(query, values, columns).cause is None) == is_right_at_any_offset


@pytest.mark.parametrize("zone", ["Europe/Oslo", "Australia/Lord_Howe", "Africa/Casablanca"])
def test_each_change_of_offset_is_found_to_the_second(zone):
    rules = ZoneInfo(zone)
    offsets = [
        [datetime.fromtimestamp(at + step, rules).utcoffset() for step in (-1, 0)]
        for at in changes_of(rules)
    ]
    assert len(offsets) > 20
    assert all(before != after for before, after in offsets)
    assert all(one[1] == next_one[0] for one, next_one in itertools.pairwise(offsets))
