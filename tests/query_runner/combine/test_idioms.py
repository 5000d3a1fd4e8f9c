"""SQL as people write it for each engine, with `combine` and on one database."""

import pytest

from tests.query_runner.combine.shards import fleet_of, save_database
from tests.query_runner.combine.test_differential import is_the_same
from tests.support.api import refused

pytestmark = pytest.mark.slow

UUID = "f0000000-0000-0000-0000-00000000000"
SHARDS = [
    [
        f"1, 'a', 'no', 2.675, 4.3, '2026-01-01', '2026-01-01 00:00:00', '{UUID}1'",
        f"10, 'B', 'se', 1.005, 1.5, '2026-01-02', '2026-01-02 00:00:00', '{UUID}2'",
    ],
    [
        f"2, 'a', 'no', 0.285, 0.1, '2026-01-01', '2026-01-01 10:30:00', '{UUID}1'",
        "3, 'c', null, 28.065, null, '2999-03-01', '2999-03-01 08:00:00', null",
    ],
]
PARAMETERS = {
    "day": {"type": "date", "default": "2026-01-02"},
    "counts": {"type": "integer", "list": True, "default": [2, 7]},
    "none": {"type": "integer", "default": None},
}
EVERYWHERE = [
    "select id, s from t order by (1) desc limit 3",
    "select s from t group by s having max(d) >= {{ day }} order by count(*), min(id)",
    "select s from t group by s having min(d) < '2026-01-02'",
    "select s from t group by s having count(*) in ({{ counts }})",
    "select cc, count(*) from t group by (cc) order by 1",
    "select s, p.s, count(*) from t left join (select s from t where id = 10) p using (s) "
    "group by s, p.s order by min(id)",
]
ROUNDING = "select id, round(max(f), 2), round(max(f)) from t group by id order by id"
IN_THE_PAST = "select s from t group by s having max(d) < {} order by min(id)"
IDIOMS = {
    "postgres": [
        *EVERYWHERE,
        "select id::text from t order by id",
        "select s, count(*) from t group by s order by count desc, s",
        "select ts::date, count(*) from t group by 1 order by ts",
        "select id, round(max(f)::numeric, 2), max(f)::numeric(9, 2) from t group by 1 order by 1",
        "select s from t group by s having max(r) > 4.3",
        "select sum(id)::real / count(*), power(count(*), 2), max(d) - min(d) from t",
        "select u, count(*) from t group by u order by u limit {{ none }}",
        "select s from t group by s having s > 'a' order by s limit all",
        "select current_date, count(*) from t",
        IN_THE_PAST.format("current_date - 30"),
        IN_THE_PAST.format("now() - interval '3 days'"),
    ],
    "mariadb": [
        *EVERYWHERE[:-1],
        ROUNDING,
        "select id, cast(max(f) as decimal(9, 2)) from t group by id order by id",
        "select cc, count(*) from t group by cc limit 1, 2",
        "select max(d) - interval 2 * 7 day from t",
        "select datediff(max(d), min(d)), date_add(max(d), interval 1 month) from t",
        IN_THE_PAST.format("curdate() - interval 30 day"),
        IN_THE_PAST.format("date_sub(now(), interval 2 week)"),
    ],
    "sqlite": [*EVERYWHERE, ROUNDING, "select d from t group by d having d >= {{ day }}"],
    "duckdb": [
        *EVERYWHERE,
        ROUNDING,
        "select u from t order by u",
        "select 'x', count(*) from t where false group by all",
    ],
}
REFUSED = {
    "postgres": [f"select u from t group by u having u = '{UUID.upper()}1'"],
    "mariadb": [
        "select s from t group by s having min(d) < '2026-01-01 10:00'",
        "select s, sum(id) as id from t group by s order by sum(id) + id",
    ],
    "sqlite": [],
    "duckdb": [
        "select count(*) from t positional join t p",
        "select try_cast(sum(id) * 100 as tinyint) from t",
    ],
}


def setup_sql(engine, rows):
    timestamp = "datetime" if engine == "mariadb" else "timestamp"
    uuid = "uuid" if engine in ("postgres", "duckdb") else "char(36)"
    return (
        "create table t (id integer, s varchar(9), cc char(3), f double precision, r float4, "
        f"d date, ts {timestamp}, u {uuid}); insert into t values ({'), ('.join(rows)})"
    )


def fleet_and_whole(headrace, request, first, last):
    def database(engine, rows):
        server = engine if engine in ("sqlite", "duckdb") else request.getfixturevalue(engine)
        return server, setup_sql(engine, rows)

    fleet = fleet_of(headrace, database(first, SHARDS[0]), database(last, SHARDS[1]))
    whole = save_database(headrace, *database(last, SHARDS[0] + SHARDS[1]))
    return fleet | {"parameters": PARAMETERS}, {"connection": whole, "parameters": PARAMETERS}


def check(headrace, fleet, whole, dialect, answered, not_answered):
    for query in answered:
        combined, expected = (
            headrace.admin.run(each | {"query": query}) for each in (fleet, whole)
        )
        assert combined["complete"], (query, combined["error"], combined["hosts"])
        assert expected["complete"], (query, expected["error"])
        assert is_the_same(combined, expected, dialect), (query, combined["rows"], expected["rows"])
    for query in not_answered:
        reply = headrace.admin.post("/v1/runs", json={"source": fleet | {"query": query}})
        assert refused(reply, 422)["code"] == "cannot_combine", query


@pytest.mark.parametrize("engine", IDIOMS)
def test_on_one_engine(headrace, request, engine):
    fleet, whole = fleet_and_whole(headrace, request, engine, engine)

    check(headrace, fleet, whole, engine, IDIOMS[engine], REFUSED[engine])


@pytest.mark.parametrize(
    ("other", "same", "different"),
    [
        (
            "sqlite",
            ["ts >= '2026-01-02'", "ts < {{ day }}", "d <= {{ day }}", "id + 1 > f", "s = 'b'"],
            [
                "ts <= '2026-01-02'",
                "ts = {{ day }}",
                "d >= '2026-01-01 00:00:00'",
                "d = '2026-1-1'",
            ],
        ),
        (
            "mariadb",
            ["ts <= '2026-01-02'", "lower(s) = 'b'", "id in (1, 2)", "d = date '2026-01-01'"],
            [
                *("d < '2026-01-01 10:00'", "upper(s) = s", "s > cc", "d - d > 0"),
                *("d < {{ day }} + 1", "s = case when id > 0 then 'A' end"),
            ],
        ),
    ],
)
def test_conditions_on_another_engine(headrace, request, other, same, different):
    fleet, whole = fleet_and_whole(headrace, request, other, "postgres")
    forms = [
        "select count(*) from t where {}",
        "with kept as (select id from t where {}) select count(*) from kept",
    ]
    answered, not_answered = (
        [f.format(c) for c in each for f in forms] for each in (same, different)
    )

    check(headrace, fleet, whole, "postgres", answered, not_answered)
