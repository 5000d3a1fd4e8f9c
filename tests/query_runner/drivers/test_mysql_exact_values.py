"""What MySQL's text protocol rounds or leaves open."""

from contextlib import contextmanager

import pytest

from tests.query_runner.drivers.asking import Asker, types
from tests.support.api import succeeded
from tests.support.headrace import unique_name

pytestmark = pytest.mark.slow

SETUP = """
    set sql_mode = '';
    create table t (id int, weight float, flags bit(8), wide bit(64), one bit(1), code char(6));
    insert into t values (1, 12345.67, 53, 12594, 1, 'AB'), (2, 12345.71, 5, 1, 0, 'AB');
    create table kinds (
        a tinyint, b tinyint unsigned, c smallint, d mediumint, e int unsigned, f bigint,
        g bigint unsigned, h year, i double, j double(9, 2), k decimal(30, 10), l date,
        m datetime(6), n timestamp(3) null, o time(3), p time, q text, r blob, s json,
        t enum('a'), u bit(3));
    insert into kinds values
        (-128, 255, -32768, -8388608, 4294967295, -9223372036854775808, 18446744073709551615, 2155,
         0.1e0 + 0.2e0, 1.1, -1.5, '9999-12-31', '0001-01-01 00:00:00.000001',
         '2026-01-31 23:59:59.5', '-838:59:58.25', '12:30:01', repeat('é', 40000), 0xff00, '[1]',
         'a', 7),
        (0, 0, 0, 0, 0, 0, 0, 0, 1e300, 0, 0, '0000-00-00', '2026-01-31', 0, 0, 0,
         '', '', '1', 'a', 0);
    insert into kinds () values ()
"""


@pytest.fixture(scope="module", params=["mariadb", "mysql"])
def database(request):
    return request.getfixturevalue(request.param).create_database(SETUP)


@pytest.fixture(scope="module")
def my(headrace, database):
    return Asker(headrace, database.connection())


@contextmanager
def no_prepared_statements(database):
    database.execute("set global max_prepared_stmt_count = 0")
    try:
        yield
    finally:
        database.execute("set global max_prepared_stmt_count = default")


def verdict(sources, column):
    name, api = unique_name(), sources[0][0].api
    check = {
        "sources": {f"s{n}": db.source(query) for n, (db, query) in enumerate(sources)},
        "compare": {"keys": [], "values": [{"column": column}]},
    }
    api.save(f"checks/{name}", check)
    run = succeeded(api.post("/v1/runs", json={"check": name}))
    assert run["comparison"], run["error"]
    return run["comparison"]["verdict"]


def test_a_float_is_the_stored_value(my):
    run = my.answer("select weight from t union all select max(weight) from t")
    assert (run["rows"], run["complete"]) == ([[12345.67], [12345.71], [12345.71]], True)
    each = [(my, f"select weight from t where id = {id}") for id in (1, 2)]
    assert verdict(each, "weight") == "mismatch"


def test_floats_and_padded_text_match_postgresqls(headrace, my, postgres):
    pg = Asker(headrace, postgres.create_database().connection())
    both = [
        (my, "select weight, code from t where id = 1"),
        (pg, "select 12345.67::real as weight, 'AB'::char(6) as code"),
    ]
    assert (verdict(both, "weight"), verdict(both, "code")) == ("match", "match")


@pytest.mark.parametrize(
    ("query", "numbers"),
    [
        ("select flags from t union all select flags from t", [53, 5, 53, 5]),
        ("select wide from t union all select null", [12594, 1, None]),
        ("select one from t union all select one from t", [1, 0, 1, 0]),
        ("select coalesce(flags) from t", [53, 5]),
        ("select coalesce(one) from t", [1, 0]),
        ("select min(flags) from t", [5]),
        ("select max(flags) from t group by id order by id", [53, 5]),
        ("select first_value(flags) over (order by id) from t", [53, 53]),
    ],
)
def test_bits_are_their_number_however_they_were_selected(my, query, numbers):
    run = my.answer(query)
    assert ([row[0] for row in run["rows"]], run["complete"]) == (numbers, True)


@pytest.mark.parametrize("column", ["flags", "wide"])
def test_bits_beside_a_grand_total_are_right_or_marked(my, column):
    query = "select (select {} from t where id = 1), count(*) from t"
    run, as_number = my.answer(query.format(column)), my.answer(query.format(f"{column} + 0"))

    assert as_number["complete"]
    assert run["rows"] == as_number["rows"] or run["incomplete_reasons"] == ["ambiguous"]


@pytest.mark.parametrize("exact", ["weight", "flags"])
def test_the_other_columns_beside_one_are_unchanged(my, exact):
    query = "select kinds.*, j * 3, null as nothing, {} as beside from kinds, t where id = 1"
    as_text, prepared = my.answer(query.format("id")), my.answer(query.format(exact))
    assert [row[:-1] for row in prepared["rows"]] == [row[:-1] for row in as_text["rows"]]
    assert types(prepared)[:-1] == types(as_text)[:-1]
    assert prepared["incomplete_reasons"] == as_text["incomplete_reasons"]
    assert types(my.answer(query.format(exact) + " and false"))[-1] == types(prepared)[-1]


def test_a_server_that_prepares_nothing_marks_what_it_leaves_open(my, database):
    with no_prepared_statements(database):
        assert my.answer("select id, flags, coalesce(one) from t")["complete"]
        assert my.answer("select weight from t")["incomplete_reasons"] == ["values_lost"]
        assert my.answer("select coalesce(flags) from t")["incomplete_reasons"] == ["ambiguous"]


def test_a_warning_from_preparing_is_not_lost(my):
    run = my.run("select weight from t where id <> 'one'")
    assert run["incomplete_reasons"] == ["values_lost"]
