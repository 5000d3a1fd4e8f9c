import pytest

from tests.query_runner.drivers.asking import Asker, types
from tests.support.headrace import unique_name
from tests.support.waiting import eventually

SETUP = """
    create type mood as enum ('sad', 'ok');
    create table t (id uuid, mood mood, n int, doc jsonb);
    insert into t values ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'ok', 7, '{"k": 1}');
    create sequence counter;
    create function sneak() returns int language sql as 'delete from t returning 1';
"""


@pytest.fixture(scope="module")
def database(postgres):
    return postgres.create_database(SETUP)


@pytest.fixture(scope="module")
def pg(headrace, database):
    return Asker(headrace, database.connection())


@pytest.mark.parametrize(
    ("expression", "kind", "value"),
    [
        ("'NaN'::float8", "float", "NaN"),
        ("0.1::real", "float", 0.1),
        ("0.1::float8 + 0.2::float8", "float", 0.30000000000000004),
        ("array['Infinity'::float8, '-Infinity', null]", "json", ["Infinity", "-Infinity", None]),
        ("array[9007199254740995, 1]", "json", ["9007199254740995", 1]),
        (
            r"""array[['a"b', 'NULL'], [null, '\ {,}']]""",
            "json",
            [['a"b', "NULL"], [None, r"\ {,}"]],
        ),
        ("'[0:1]={t,f}'::bool[]", "json", [True, False]),
        ("'{}'::int[]", "json", []),
        ("array['2026-01-01 01:00+01'::timestamptz]", "json", ["2026-01-01T00:00:00Z"]),
        ("98765432.9876543219::numeric(18,10)", "decimal", "98765432.9876543219"),
        ("(select avg(x) from (values (1.0), (1), (2)) v(x))", "decimal", "1.3333333333333333"),
        (f"-0.{'1' * 38}", "decimal", f"-0.{'1' * 38}"),
        ("decode('ff00', 'hex')", "binary", "/wA="),
        ("''::bytea", "binary", ""),
        ("''", "text", ""),
        ("null::bytea", "binary", None),
        ("1200::money", "decimal", "1200.00"),
        ("'-92233720368547758.08'::money", "decimal", "-92233720368547758.08"),
        ("array['-0.05'::money, null]", "json", ["-0.05", None]),
        ("' AB'::char(6)", "text", " AB"),
        ("array['AB'::char(6), '']", "json", ["AB", ""]),
        ("'AB '::varchar(6)", "text", "AB "),
        ("'infinity'::date", "date", "infinity"),
        ("'-infinity'::timestamp", "timestamp", "-infinity"),
        ("'infinity'::timestamptz", "timestamptz", "infinity"),
        ("'{infinity,2026-01-31}'::date[]", "json", ["infinity", "2026-01-31"]),
        ("'{-infinity,null}'::timestamptz[]", "json", ["-infinity", None]),
        ("int4range(1, 5)", "text", "[1,5)"),
        ("'ok'::mood", "text", "ok"),
        ("row(1, 'a b')", "text", '(1,"a b")'),
        ("'10.0.0.1'::inet", "text", "10.0.0.1"),
        ("'12:30:01'::time", "time", "12:30:01"),
        ("'2026-01-31 08:00'::timestamp", "timestamp", "2026-01-31T08:00:00"),
        ("'{\"a\": [1, null]}'::jsonb", "json", {"a": [1, None]}),
    ],
)
def test_values(pg, expression, kind, value):
    run = pg.answer(f"select {expression}")
    assert (types(run), run["rows"], run["warnings"]) == ([kind], [[value]], [])


@pytest.mark.parametrize("odd", ["0044-03-15 BC", "12026-01-01"])
@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_a_date_outside_the_calendar_is_null_with_a_warning(pg, kind, odd):
    run = pg.answer(f"select d::{kind} as odd from (values ('{odd}'), ('2026-01-31')) v(d)")
    (none,), (real,) = run["rows"]
    assert (types(run), none, real[:10]) == ([kind], None, "2026-01-31")
    assert "'odd'" in run["warnings"][0]
    assert run["incomplete_reasons"] == ["values_lost"]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/New_York"])
def test_the_calendars_ends_are_kept_in_any_zone(headrace, database, zone):
    ends = ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"]
    db = Asker(headrace, database.connection(time_zone=zone))
    assert db.column(f"select unnest(array{ends}::timestamptz[])") == ends


def test_money_is_ordered_as_a_number(pg):
    amounts = "select unnest('{9.50,1200,-30}'::money[]) as amount"
    assert pg.rows(amounts, summarise="select max(amount) from data") == [["1200.00"]]


@pytest.mark.parametrize(
    ("locale", "amounts"),
    [
        ("de_DE", ["1234567.50", "-0.05", "0.00"]),
        ("en_HK", ["1234567.50", "-30.00"]),  # in brackets
        ("is_IS", ["1234567", "-30", "0"]),
        ("ar_KW", ["1234567.125", "-0.005"]),
    ],
)
def test_money_is_the_same_amount_in_any_locale(headrace, postgres, locale, amounts):
    local = postgres.create_database()
    setting = postgres.add_locale(locale, "LC_MONETARY")
    local.execute(f"alter database {local.name} set lc_monetary = '{setting}'")
    query = f"select m, array[m] from unnest(array{amounts}::numeric[]::money[]) m"
    rows = Asker(headrace, local.connection()).rows(query)
    assert rows == [[amount, [amount]] for amount in amounts]


def test_padding_does_not_count_in_a_filter(pg):
    keep = [{"keep": {"column": "code", "op": "eq", "value": "AB"}}]
    assert pg.rows("select 'AB'::char(6) as code", filters=keep) == [["AB"]]


def test_an_interval_is_text_that_is_not_ordered_in_silence(pg):
    query = "select unnest('{1 month,30 days,2 days}'::interval[]) as took"
    run = pg.answer(query)
    assert (run["rows"], run["complete"]) == ([["P1M"], ["P30D"], ["P2D"]], True)
    longest = pg.run(query, summarise="select max(took) from data")
    assert longest["incomplete_reasons"] == ["ambiguous"]


@pytest.mark.parametrize(
    ("raised", "reasons", "count"),
    [
        ("notice 'row %', n", [], 0),
        ("warning 'row %', n", [], 10),
        ("warning 'cut' using errcode = '01004'", ["values_lost"], 1),
        ("notice 'found 2 data formatting errors (2 or more input rows)'", ["malformed"], 1),
    ],
)
def test_only_a_warning_of_a_loss_marks_the_run(pg, database, raised, reasons, count):
    name = unique_name().replace("-", "_")
    database.execute(
        f"create function {name}(n int) returns int language plpgsql "
        f"as $$ begin raise {raised}; return n; end $$"
    )
    run = pg.answer(f"select {name}(generate_series(1, 50))")
    assert (run["incomplete_reasons"], len(run["warnings"])) == (reasons, count)


@pytest.mark.parametrize("numbers", [["NaN", "1.5"], ["1" * 39], ["1" * 38, "0.25"]])
def test_numerics_that_no_decimal_holds_keep_every_digit_as_text(pg, numbers):
    run = pg.answer(f"select unnest('{{{','.join(numbers)}}}'::numeric[])")
    assert (types(run), run["rows"]) == (["text"], [[number] for number in numbers])
    assert run["warnings"]


def test_a_servers_own_formats_and_zone_change_no_value(headrace, postgres):
    odd = postgres.create_database()
    for setting in [
        "timezone = 'Asia/Kolkata'",
        "datestyle = 'German'",
        "bytea_output = 'escape'",
        "extra_float_digits = -5",
        "standard_conforming_strings = off",
    ]:
        odd.execute(f"alter database {odd.name} set {setting}")
    assert Asker(headrace, odd.connection()).rows(
        "select '2026-01-31 08:00Z'::timestamptz, '1800-01-01 00:00Z'::timestamptz, "
        r"'2026-01-31 08:00'::timestamp, 'a'::bytea, pi(), 'a\'"
    ) == [
        [
            *("2026-01-31T08:00:00Z", "1800-01-01T00:00:00Z", "2026-01-31T08:00:00"),
            *("YQ==", 3.141592653589793, "a\\"),
        ]
    ]


@pytest.mark.parametrize(
    ("condition", "parameter"),
    [
        ("id = {{ v }}", {"default": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}),
        ("{{ v }} is null or mood = {{ v }}", {"default": "ok"}),
        ("mood in ({{ v }})", {"list": True, "default": ["sad", "ok"]}),
        ("mood not in ({{ v }})", {"list": True, "default": []}),
        ("n >= {{ v }}", {"default": "7"}),
        ("n = {{ v }}::int", {"default": "7"}),
        ("doc ? {{ v }} and doc->>{{ v }} = '1'", {"default": "k"}),
        ("concat({{ v }}, n) = $x$'; -- 7$x$", {"default": "'; -- "}),
        ("current_date - {{ v }} < current_date", {"type": "integer", "default": 7}),
        ("n = any(array[{{ v }}])", {"type": "integer", "list": True, "default": [7, 2**40]}),
        ("n = any({{ v }})", {"type": "integer", "list": True, "default": [7, 8]}),
        ("n = ('{{7,2},{3,4}}'::int[])[1][{{ v }}]", {"type": "integer", "default": 1}),
        ("{{ v }} = E'\\'' /* a /* {{ b }} */ {{ c }} */", {"default": "'"}),
    ],
)
def test_a_value_behaves_as_its_literal_would(pg, condition, parameter):
    assert pg.column(f"select n from t where {condition}", parameters={"v": parameter}) == [7]


def test_show_table_and_values_run(pg):
    assert pg.rows("show transaction_read_only") == [["on"]]
    assert len(pg.rows("table t")) == 1
    assert pg.rows("(values (1))") == [[1]]


@pytest.mark.parametrize(
    "write",
    [
        "select sneak()",
        "select nextval('counter')",
        "explain analyze delete from t",
        "select * into other from t",
    ],
)
def test_the_server_refuses_a_write_that_looks_like_a_read(pg, database, write):
    assert pg.error(write)["code"] == "not_read_only"
    assert database.execute("select count(*) from t") == [(1,)]


def test_a_query_cannot_make_its_transaction_writable(pg):
    assert pg.error("select set_config('transaction_read_only', 'off', false)")


def test_a_connection_is_reused_and_keeps_nothing(pg, database):
    leave_traces = "select pg_backend_pid(), set_config('search_path', 'x', false), "
    ((first, *_),) = pg.rows(leave_traces + "pg_advisory_lock(1)")
    assert pg.rows("select pg_backend_pid(), current_schema()") == [[first, "public"]]
    pg.error(leave_traces + "pg_advisory_lock(1), 1 / (n - 7) from t")
    eventually(lambda: database.execute("select pg_try_advisory_lock(1)") == [(True,)])


def test_a_pooled_connection_that_the_server_ended_is_replaced(pg, database):
    (pid,) = pg.column("select pg_backend_pid()")
    database.execute("select pg_terminate_backend($1, 60000)", pid)
    assert pg.column("select pg_backend_pid()") != [pid]


def test_a_connection_lost_in_a_query_says_so(pg):
    assert pg.error("select pg_terminate_backend(pg_backend_pid())")["code"] == "connection_lost"


def test_the_row_cap_stops_a_query_with_no_end(pg, database):
    run = pg.run("select generate_series(1, 1e15::int8) as endless", max_rows=10)
    assert (run["row_count"], run["incomplete_reasons"]) == (10, ["truncated"])
    running = "select 1 from pg_stat_activity where query like 'select generate%as endless'"
    eventually(lambda: not database.execute(running))


def test_the_owners_lower_timeout_stays_in_force(headrace, postgres):
    strict = postgres.create_database()
    strict.execute(f"alter database {strict.name} set statement_timeout = '20s'")
    db = Asker(headrace, strict.connection())
    assert db.column("show statement_timeout", timeout_seconds=60) == ["20s"]
    assert db.column("show statement_timeout", timeout_seconds=9) == ["10s"]


def test_the_schema_lists_each_readable_table_once(headrace, postgres):
    user = unique_name()
    database = postgres.create_database(f"""
        create role {user} login password 'reader-password';
        create domain amount as numeric;
        create table open (a amount, tags text[]); create table closed (a int);
        create table partly (a int, secret int);
        create materialized view summed as select 1 as a;
        create schema hidden; create table hidden.t (a int);
        create schema other; create table other.open (a date);
        grant usage on schema other to {user};
        grant select on open, summed, hidden.t, other.open to {user};
        grant select (a) on partly to {user}""")
    db = Asker(headrace, database.connection(user=user, password="reader-password"))
    tables = db.api.read(f"schemas/{db.name}")["tables"]
    assert [(table["name"], types(table)) for table in tables] == [
        ("open", ["decimal", "json"]),
        ("other.open", ["date"]),
        ("partly", ["integer"]),
        ("summed", ["integer"]),
    ]
    assert db.error("select * from closed")["code"] == "permission_denied"


@pytest.mark.parametrize(
    ("query", "row"),
    [
        ("select n from t where mood = {{ ok }} and id::text <> {{ ok }}", [7]),
        ("select n from t where {{ ok }} = '' or mood = {{ ok }}", [7]),
        ("select t.n from t, (select '7' n) u where t.n = {{ n }} and u.n = {{ n }}", [7]),
        ("select mood = {{ ok }}, count(*) from t group by t.mood = {{ ok }}", [True, 1]),
        ('select {{ ok }} = t.mood from t group by {{ ok }} = "mood"', [True]),
        (
            "select mood = {{ ok }} from t where id::text <> {{ ok }} group by mood = {{ ok }}",
            [True],
        ),
        ("select mood in ({{ all }}) from t group by mood in ({{ all }})", [True]),
        ("select n in ({{ ns }}) from t group by n in ({{ ns }})", [True]),
        ("select distinct n = any({{ ns }}) from t order by n = any({{ ns }})", [True]),
        ("select n from t where mood in ({{ all }}) and id::text not in ({{ all }})", [7]),
        ("select n from t where mood in ('sad', {{ ok }}, {{ ok }}, {{ all }})", [7]),
        ("select n from t where n between {{ n }} and {{ n }} and {{ n }} is not null", [7]),
        ("select n from t where mood is not distinct from {{ ok }}", [7]),
    ],
)
def test_a_parameter_works_wherever_its_literal_would(headrace, pg, query, row):
    parameters = {
        "ok": {"default": "ok"},
        "n": {"default": "7"},
        "all": {"list": True, "default": ["sad", "ok"]},
        "ns": {"type": "integer", "list": True, "default": [7, 8]},
    }
    run = headrace.admin.run({"connection": pg.name, "query": query, "parameters": parameters})
    assert run["rows"] == [row], run["error"]
