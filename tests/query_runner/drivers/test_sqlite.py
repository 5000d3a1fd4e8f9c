import sqlite3
from contextlib import closing

import pytest

from tests.query_runner.drivers.asking import Asker, error_codes, probe, types
from tests.support.headrace import unique_name


def sqlite_with(headrace, setup_sql, name=None, **connection):
    path = name or f"{unique_name()}.db"
    with closing(sqlite3.connect(headrace.files_dir / path)) as file:
        file.executescript(setup_sql)
    return Asker(headrace, {"type": "sqlite", "path": path, **connection})


@pytest.fixture(scope="module")
def lite(headrace):
    return sqlite_with(headrace, "create table t (a); insert into t values (1)")


@pytest.mark.parametrize(
    ("declared", "stored", "kind", "values"),
    [
        ("integer", "(1), ('n/a')", "text", ["1", "n/a"]),
        ("integer", "(1), (1.5)", "float", [1, 1.5]),
        ("", "(9007199254740995), (0.5)", "text", ["9007199254740995", "0.5"]),
        ("", "('a'), (x'ff00')", "text", ["a", "x'ff00'"]),
        ("blob", "(x'ff00')", "binary", ["/wA="]),
        ("text", "('00501')", "text", ["00501"]),
        ("real", "(9e999)", "float", ["Infinity"]),
        ("boolean", "(0), (1), (null)", "boolean", [False, True, None]),
        ("boolean", "(0), (2)", "integer", [0, 2]),
        ("decimal(9,2)", "(2.25), (3)", "decimal", ["2.25", "3.00"]),
        ("numeric", "(1e300)", "float", [1e300]),
        ("date", "('2026-01-31'), ('soon')", "text", ["2026-01-31", "soon"]),
        ("date", "('0000-01-01')", "text", ["0000-01-01"]),
        ("date", "(20260131)", "integer", [20260131]),
        ("datetime", "('2026-01-31 08:00:00')", "timestamp", ["2026-01-31T08:00:00"]),
        ("datetime", "('2026-01-31T09:00:00+01:00')", "timestamptz", ["2026-01-31T08:00:00Z"]),
        ("date", "(null)", "date", [None]),
    ],
)
def test_a_declared_type_counts_only_where_every_value_fits(
    headrace, declared, stored, kind, values
):
    db = sqlite_with(headrace, f"create table t (a {declared}); insert into t values {stored}")
    run = db.answer("select a from t")
    assert (types(run), run["rows"]) == ([kind], [[value] for value in values])


def test_a_type_that_changes_in_a_later_batch_loses_nothing(lite):
    query = (
        "with recursive n(i) as (select 1 union all select i + 1 from n where i < 120000) "
        "select iif(i = 120000, 'n/a', i) as a, iif(i = 120000, i, null) as b from n"
    )
    run = lite.answer(query)
    assert types(run) == ["text", "integer"]
    last = lite.api.read(f"runs/{run['id']}/rows", offset=119_998)["rows"]
    assert (run["rows"][0], last) == (["1", None], [["119999", None], ["n/a", 120_000]])


def test_table_functions_full_text_and_pragmas_that_read_run(headrace):
    db = sqlite_with(
        headrace, "create virtual table notes using fts5(body); insert into notes values ('a b')"
    )
    assert db.column("select body from notes where notes match 'b'") == ["a b"]
    assert db.column("select value from json_each('[4, 5]')") == [4, 5]
    assert db.column("select name from pragma_table_info('notes')") == ["body"]
    assert db.column("pragma user_version") == [0]


def test_nothing_but_its_own_file_is_touched(lite, tmp_path):
    for query in f"attach '{tmp_path}/a.db' as a", f"vacuum into '{tmp_path}/b.db'":
        assert lite.refusal(query)["code"] == "not_read_only"
    for query in "pragma user_version = 5", "pragma hard_heap_limit = 1", "pragma database_list":
        assert lite.error(query)["code"] == "not_read_only"
    assert "not authorized" in lite.error("select load_extension('absent')")["detail"]
    assert not list(tmp_path.iterdir())


def test_a_runaway_value_is_refused(lite):
    assert lite.error("select zeroblob(900000000)")["code"] == "out_of_memory"
    assert lite.rows("select a from t") == [[1]]


def test_a_path_cannot_leave_the_files_folder(headrace, tmp_path, name):
    outside = tmp_path / "outside.db"
    outside.touch()
    (headrace.files_dir / name).symlink_to(tmp_path)
    for path in str(outside), f"{name}/outside.db", "../catalog.db":
        found = probe(headrace.admin, {"type": "sqlite", "path": path})
        assert error_codes(found) == ["path_not_allowed"]


def test_a_missing_file_is_not_made_and_a_wrong_one_is_named(headrace, name):
    connection = {"type": "sqlite", "path": name}
    assert error_codes(probe(headrace.admin, connection)) == ["file_not_found"]
    assert not (headrace.files_dir / name).exists()
    (headrace.files_dir / name).write_text("id,name\n" * 100)
    assert error_codes(probe(headrace.admin, connection)) == ["unreadable_file"]


def test_a_name_with_the_signs_of_a_url(headrace, name):
    db = sqlite_with(headrace, "create table t (a)", f"{name} 100%?mode=rw#.db")
    assert db.rows("select * from t") == []


def test_a_member_must_match_the_allowed_paths(headrace, lite, name):
    db = sqlite_with(headrace, "create table t (a)", allowed_hosts=[f"{name}/*"])
    hosts = [db.body["path"], f"{name}/absent.db", f"{name}/../{lite.body['path']}"]
    run = db.run("select * from t", collection={"hosts": hosts})
    assert error_codes(run) == [None, "file_not_found", "host_not_allowed"]


def test_a_quoted_column_that_is_not_there_is_an_error_and_not_text(lite):
    run = lite.run('select sum("qty") from t')
    assert error_codes(run) == ["query_failed"]
    assert "no such column: qty" in run["error"]["detail"]

    run = lite.answer('select sum("a"), "b`""" from t, (select \'"c"\' as "b`""")')
    assert [column["name"] for column in run["columns"]] == ['sum("a")', 'b`"']
    assert run["rows"] == [[1, '"c"']]


@pytest.mark.parametrize(
    ("query", "row"),
    [
        ("select sum(a) as q, 'x' as s from t where a > 1", [None, 1, "X"]),
        ("select a * 2 as q, a || 'x' as s from t where a > 1", [None, 0, None]),
    ],
)
def test_a_computed_column_with_no_values_can_still_be_calculated_with(lite, query, row):
    doubled = {"op": "derive", "column": "d", "expression": "q * 2"}
    summary = "select sum(q) + avg(d), count(*), max(upper(s)) from data"
    assert lite.answer(query, normalise=[doubled], summarise=summary)["rows"] == [row]


def test_an_instant_is_bound_on_the_clock_of_the_runs_zone(headrace):
    db = sqlite_with(headrace, "create table t (a)", time_zone="Asia/Tokyo")
    for typed in ["2026-01-31T00:00:00", "2026-01-30T15:00:00Z"]:
        at = {"at": {"type": "timestamp", "default": typed}}
        run = db.answer("select {{ at }}, date({{ at }}), 'later'", parameters=at)
        assert (run["rows"], run["complete"]) == (
            [["2026-01-31 00:00:00", "2026-01-31", "later"]],
            True,
        )


def test_a_timestamp_that_stands_for_no_end_still_equals_the_stored_one(headrace):
    setup = "create table t (valid_to); insert into t values ('9999-12-31 23:59:59')"
    db = sqlite_with(headrace, setup, time_zone="Asia/Tokyo")
    end = {"end": {"type": "timestamp", "default": "9999-12-31T23:59:59Z"}}
    run = db.answer("select count(*) from t where valid_to = {{ end }}", parameters=end)
    assert run["rows"] == [[1]]


@pytest.mark.parametrize("clock", ["date('NOW')", "current_date", "date(0, 'unixepoch')", "date()"])
def test_its_own_clock_cannot_follow_a_named_zone(headrace, lite, clock):
    assert lite.answer(f"select {clock}")["complete"]
    db = Asker(headrace, lite.body | {"time_zone": "Asia/Tokyo"})
    assert db.answer(f"select {clock}")["incomplete_reasons"] == ["ambiguous"]


def test_dates_that_stay_text_are_not_ordered_in_silence(headrace):
    days = "create table t (a date); insert into t values ('2026-01-31'), ('9 May 2020')"
    run = sqlite_with(headrace, days).run("select a from t", summarise="select max(a) from data")
    assert run["incomplete_reasons"] == ["ambiguous"]
