"""Comparisons by checksums: fleets, outages, snapshots, and the choice of the method."""

from functools import partial

import pytest

from tests.query_runner.checks.checksums.both_methods import by_both_methods, compared, counts
from tests.query_runner.combine.shards import fleet_of, save_database
from tests.query_runner.fleets import ASYNC, Gate, connect, ended, events, server_fleet
from tests.support.api import refused, succeeded
from tests.support.servers.database import Database
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def sales(*rows):
    values = ", ".join(map(str, rows))
    return f"create table sales (id int, qty int); insert into sales values {values}"


@pytest.fixture(scope="module")
def on_postgres(headrace, postgres):
    connection = connect(headrace, postgres.create_database())
    return lambda query, **fields: {"connection": connection, "query": query, **fields}


@pytest.fixture(scope="module")
def on_duckdb(headrace):
    connection = save_database(headrace, "duckdb", "select 1")
    return lambda query, **fields: {"connection": connection, "query": query, **fields}


@pytest.fixture(scope="module")
def tills(headrace, mariadb):
    """Both shops that are up have the id 2."""
    shops = {"it's": sales((1, 5), (2, 6)), "é": sales((2, 6), (3, 7), (4, 8)), "down": None}
    query = "select id, qty from sales where qty > {{ least }}"
    parameters = {"least": {"type": "integer", "default": 0}}
    return server_fleet(headrace, mariadb, shops) | {"query": query, "parameters": parameters}


def without_outage(fleet):
    return fleet | {"collection": {"hosts": fleet["collection"]["hosts"][:2]}}


def test_the_keys_of_a_host_that_is_down_are_unknown(headrace, tills, on_postgres):
    ledger = on_postgres("""select * from (values ('it''s', 1, 5), ('it''s', 2, 6), ('é', 2, 6),
        ('é', 3, 70), ('down', 1, 1)) as t (_source, id, qty)""")
    sources = {"tills": tills, "ledger": ledger}
    run = by_both_methods(headrace.admin, sources, keys=["_source", "id"])
    assert counts(run) == {"different": 1, "missing": 1, "unknown": 1}
    assert (run["comparison"]["matched"], run["comparison"]["rows_fetched"]) == (3, 4)

    run = by_both_methods(headrace.admin, sources, {"only_hosts": ["it's"]}, keys=["_source", "id"])
    assert (run["comparison"]["verdict"], counts(run)) == ("inconclusive", {"unknown": 3})


def test_a_source_that_is_down_leaves_every_key_unknown(headrace, tills, on_postgres):
    down = tills | {"collection": {"hosts": tills["collection"]["hosts"][2:]}}
    sources = {"tills": down, "ledger": on_postgres("select 1 as id, 5 as qty")}
    run = by_both_methods(headrace.admin, sources, keys=["id"])
    assert (run["comparison"]["verdict"], counts(run)) == ("inconclusive", {"unknown": 1})


def test_a_key_that_two_hosts_share_is_a_duplicate_though_the_fleets_are_equal(headrace, tills):
    sources = {"a": without_outage(tills), "b": without_outage(tills)}
    assert counts(by_both_methods(headrace.admin, sources, keys=["id"])) == {"duplicate_keys": 1}
    summed = [{"column": "qty", "aggregate": "sum"}]
    comparison = by_both_methods(headrace.admin, sources, keys=["id"], values=summed)["comparison"]
    assert (comparison["matched"], comparison["rows_fetched"]) == (4, 0)


def test_a_fleet_of_more_schemas_than_a_pooler_has_connections(headrace, pgbouncer):
    tenants = [f"t{n}" for n in range(22)]
    setup = (f"create schema {t}; set search_path = {t}; {sales((n, 1), (-n - 1, 1))}"
             for n, t in enumerate(tenants))  # fmt: skip
    connection = connect(headrace, pgbouncer.create_database("; ".join(setup)))
    fleet = {"hosts": [{"schema": each, "label": each} for each in tenants]}
    sources = {
        "tenants": {"connection": connection, "collection": fleet, "query": "table sales"},
        "all": {"connection": connection, "query": "select generate_series(-22, 20) id, 1 qty"},
    }
    run = compared(headrace.admin, sources, keys=["id"], method="checksums")
    assert (counts(run), run["comparison"]["matched"]) == ({"missing": 1}, 43)
    assert (run["complete"], run["warning_codes"]) == (True, [])


def test_a_column_that_a_host_lacks_is_not_passed_over(headrace, postgres, on_postgres):
    shops = {"a": sales((1, 5), (3, 5)), "b": "create table sales as select 2 as id"}
    sources = {
        "tills": server_fleet(headrace, postgres, shops) | {"query": "select * from sales"},
        "ledger": on_postgres("select * from (values (1, 5), (2, null), (3, 5)) as t (id, qty)"),
    }
    assert by_both_methods(headrace.admin, sources, keys=["id"])["incomplete_reasons"] == [
        "values_lost"
    ]


def test_a_column_that_a_fleet_has_as_booleans_and_integers_is_refused(headrace, on_duckdb):
    shops = [("duckdb", f"create table t as select {row}") for row in ("1 id, true v", "2 id, 1 v")]
    sources = {
        "tills": fleet_of(headrace, *shops) | {"combine": False, "query": "from t"},
        "ledger": on_duckdb("select unnest([1, 2]) as id, true as v"),
    }
    for method in ("rows", "checksums"):
        run = compared(headrace.admin, sources, keys=["id"], method=method)
        assert run["error"]["code"] == "type_mismatch"


@pytest.mark.parametrize(
    ("value", "how"),
    [
        ("text '1'", {"aggregate": "sum"}),
        ("date '2026-01-01'", {"tolerance": 1}),
        ("jsonb '1'", {"aggregate": "max"}),
    ],
)
def test_a_value_that_cannot_be_compared_so_is_refused_though_the_rows_are_equal(
    headrace, on_postgres, value, how
):
    sources = {name: on_postgres(f"select 1 as id, {value} as v") for name in "ab"}
    for method in ("rows", "checksums"):
        values = [{"column": "v", **how}]
        run = compared(headrace.admin, sources, keys=["id"], values=values, method=method)
        assert run["error"]["code"] == "type_mismatch"


def test_the_same_bytes_in_another_encoding_are_another_text(headrace, postgres, on_postgres, name):
    postgres.execute(f"create database {name} encoding 'LATIN1' locale 'C' template template0")
    latin = connect(headrace, Database(postgres, name))
    sources = {
        "latin": {"connection": latin, "query": "select 'é' as id, 'Ã©' as name"},
        "utf8": on_postgres("select 'é' as id, 'é' as name"),
    }
    assert counts(by_both_methods(headrace.admin, sources, keys=["id"])) == {"different": 1}


def test_a_record_of_nulls_is_not_null(headrace, on_postgres):
    sources = {
        "a": on_postgres("select 1 as id, row(null, null) as pair"),
        "b": on_postgres("select 1 as id, null::text as pair"),
        "c": on_postgres("select 1 as id, '(,)' as pair"),
    }
    assert counts(by_both_methods(headrace.admin, sources, keys=["id"])) == {"different": 1}
    del sources["b"]
    assert by_both_methods(headrace.admin, sources, keys=["id"])["comparison"]["rows_fetched"] == 0


def test_a_wide_table_with_odd_names(headrace, on_postgres, on_duckdb):
    def query(last):
        columns = ", ".join(f'{n} as "c{n}""; --"' for n in range(150))
        return f'select 1 as "Id", {columns}, {last} as "group"'

    sources = {"a": on_postgres(query(1)), "b": on_duckdb(query(2))}
    run = by_both_methods(headrace.admin, sources, keys=["Id"])
    assert run["rows"][0][:3] == [1, "different", "differs in group"]


def while_written(headrace, postgres, database, write, **fields):
    """Compares `sales` with (1, 5) and (2, 0), and writes to it between its two scans."""
    with Gate(headrace, postgres) as gate:
        waiting = "select * from (values (1, 5), (2, 0)) as t (id, qty) where held() = 1"
        sources = {
            "ledger": {"connection": gate.connection, "query": waiting},
            "tills": {"connection": database, "query": "select * from sales", **fields},
        }
        check = {"sources": sources, "compare": {"keys": ["id"], "values": "all"}}
        check["compare"]["method"] = "checksums"
        run_id = headrace.admin.post("/v1/runs", json={"check": check}, headers=ASYNC).json()["id"]
        with headrace.admin.stream("GET", f"/v1/runs/{run_id}/events") as reply:
            seen = events(reply)
            hosts = (data for kind, data in seen if kind == "host")
            for _ in fields.get("collection", {"hosts": [None]})["hosts"]:
                assert next(hosts)["source"] == "tills"
            assert next(seen)[1]["stage"] == "checksumming"
        write()
    return ended(headrace.admin, run_id)


@pytest.mark.parametrize("engine", ["postgres", "mariadb", "mysql"])
def test_both_scans_see_one_snapshot(headrace, postgres, mariadb, mysql, engine):
    server = {"postgres": postgres, "mariadb": mariadb, "mysql": mysql}[engine]
    database = server.create_database(sales((1, 5), (2, 6)))
    connection = connect(headrace, database)
    swap = "update sales set qty = 0"  # without a snapshot, each bucket would match when read
    run = while_written(headrace, postgres, connection, lambda: database.execute(swap))
    rows = headrace.admin.read(f"runs/{run['id']}/rows")["rows"]
    assert (run["complete"], [row[:5] for row in rows]) == (
        True,
        [[2, "different", "differs in qty", 0, 6]],
    )
    # The connection goes back to the pool without its snapshot or its clock.
    later = {"connection": connection, "query": "select sum(qty), current_timestamp(6) from sales"}
    first, second = (headrace.admin.run(later)["rows"][0] for _ in range(2))
    assert int(first[0]) == 0
    assert first[1] != second[1]


def test_schemas_that_hold_no_transaction_share_a_snapshot(headrace, postgres):
    empty = "; ".join(f"create schema t{n} create table sales (id int, qty int)" for n in range(9))
    database = postgres.create_database(f"{empty}; {sales((1, 5), (2, 6))}")
    schemas = [*(f"t{n}" for n in range(9)), "public"]
    fleet = {"hosts": [{"schema": each, "label": each} for each in schemas]}
    write = partial(database.execute, "update sales set qty = 0")
    run = while_written(headrace, postgres, connect(headrace, database), write, collection=fleet)
    assert (run["warnings"], counts(run)) == ([], {"different": 1})


def test_hosts_past_those_that_can_hold_a_snapshot_are_named(headrace, mariadb, on_postgres):
    fleet = server_fleet(headrace, mariadb, {str(n): "select 1" for n in range(65)})
    sources = {
        "tills": fleet | {"query": "select 1 as qty"},
        "ledger": on_postgres(
            "select n::text as _source, n / 64 + 1 as qty from generate_series(0, 64) n"
        ),
    }
    run = compared(headrace.admin, sources, keys=["_source"], method="checksums")
    assert (run["complete"], counts(run)) == (True, {"different": 1})
    assert run["warning_codes"] == ["snapshot_not_held"]
    assert "On 64, " in run["warnings"][0]


def test_a_table_without_snapshots_that_changes_is_inconclusive(headrace, postgres, mariadb):
    database = mariadb.create_database(sales((1, 5), (2, 6)))
    database.execute("alter table sales engine = MyISAM")
    write = partial(database.execute, "update sales set qty = 0")
    run = while_written(headrace, postgres, connect(headrace, database), write)
    assert (run["comparison"]["verdict"], run["warning_codes"]) == (
        "inconclusive",
        ["changed_while_read"],
    )


def test_a_duckdb_file_that_changes_is_inconclusive(headrace, postgres):
    name = save_database(headrace, "duckdb", sales((1, 5), (2, 6)))
    changed = save_database(headrace, "duckdb", sales((1, 0), (2, 0)))
    write = partial((headrace.files_dir / changed).replace, headrace.files_dir / name)
    run = while_written(headrace, postgres, name, write)
    assert run["warning_codes"] == ["changed_while_read"]
    assert run["comparison"]["verdict"] == "inconclusive"


def test_a_host_that_fails_between_the_scans_gives_no_verdict(headrace, postgres):
    database = postgres.create_database(sales((1, 5), (2, 6)))
    end = (
        f"select pg_terminate_backend(pid) from pg_stat_activity where datname = '{database.name}'"
    )
    write = partial(postgres.execute, end)
    run = while_written(headrace, postgres, connect(headrace, database), write)
    assert run["comparison"]["verdict"] == "inconclusive"


def test_cancelling_stops_the_scan_and_ends_the_transactions(headrace, postgres):
    with Gate(headrace, postgres) as gate:
        sources = {"a": gate.source, "b": gate.source | {"query": "select 1 as one"}}
        check = {"sources": sources, "compare": {"keys": ["one"], "method": "checksums"}}
        run_id = headrace.admin.post("/v1/runs", json={"check": check}, headers=ASYNC).json()["id"]
        gate.await_queries(1)
        succeeded(headrace.admin.post(f"/v1/runs/{run_id}/cancel"))
        busy = f"select 1 from pg_stat_activity where datname = '{gate.database.name}' "
        eventually(lambda: not postgres.execute(busy + "and state <> 'idle'"))
    assert ended(headrace.admin, run_id)["status"] == "cancelled"


def numbers(count, changed="false"):
    qty = f"case when {changed} then -1 else n end"
    return f"select n as id, {qty} as qty from generate_series(1, {count}) as t (n)"


def test_large_sources_are_compared_by_checksums_with_default_settings(headrace, on_postgres, name):
    sources = {
        "a": on_postgres(numbers(1_000_001)),
        "b": on_postgres(numbers(1_000_000, "n % 100000 = 0")),
    }
    check = {"sources": sources, "compare": {"keys": ["id"], "values": "all"}}
    headrace.admin.save(f"checks/{name}", check)
    run = succeeded(headrace.admin.post("/v1/runs", json={"check": name}))
    assert (run["complete"], run["warnings"]) == (True, [])
    assert counts(run) == {"different": 10, "missing": 1}
    assert (run["comparison"]["method"], run["comparison"]["matched"]) == ("checksums", 999_990)
    assert run["comparison"]["rows_fetched"] < 0.02 * 2_000_000

    [own] = headrace.admin.read("runs", source=f"checks/{name}/a")["items"]
    assert own["id"] == run["source_runs"]["a"]
    assert (own["complete"], own["warning_codes"]) == (False, ["rows_not_fetched"])


@pytest.mark.parametrize(
    ("count", "fields", "method"),
    [(100, {}, "rows"), (12_000, {}, "rows"), (12_000, {"max_rows": 11_000}, "checksums")],
)
def test_the_method_follows_the_size(headrace, on_postgres, count, fields, method):
    sources = {name: on_postgres(numbers(count), **fields) for name in "ab"}
    run = compared(headrace.admin, sources, keys=["id"])
    comparison = run["comparison"]
    assert (comparison["method"], comparison["matched"], run["complete"]) == (method, count, True)


def test_a_source_that_takes_too_long_to_count_is_large(headrace, postgres):
    """A count is the only statement with `as one`, and this function stops it as a timeout does."""
    database = postgres.create_database("""
        create function slow() returns boolean language plpgsql stable as $$ begin
            if current_query() like '% as one %' then
                raise 'canceling statement due to statement timeout' using errcode = '57014';
            end if;
            return true;
        end $$""")
    source = {"connection": connect(headrace, database), "query": f"{numbers(10_001)} where slow()"}
    comparison = compared(headrace.admin, {"a": source, "b": source}, keys=["id"])["comparison"]
    assert (comparison["method"], comparison["matched"]) == ("checksums", 10_001)


def test_rows_that_mostly_differ_are_fetched_in_rounds(headrace, on_postgres):
    """They hold 180 MB. Only the last has two decimal places, and that sets the column's scale."""

    def source(changed):
        amount = f"case when n = 3000 then 0.25 when {changed} then -n else n end"
        columns = f"n::text as id, {amount} as amount, repeat('x', 30000) as padding"
        return on_postgres(f"select {columns} from generate_series(1, 3000) as t (n)")

    values = [{"column": "amount"}, {"column": "padding", "aggregate": "count"}]
    sources = {"a": source("false"), "b": source("n % 10 > 0")}
    run = by_both_methods(headrace.admin, sources, keys=["id"], values=values)
    assert (counts(run), run["comparison"]["matched"]) == ({"different": 2700}, 300)


def test_a_query_that_cannot_be_a_subquery_is_fetched(headrace, on_postgres):
    twice = "select n as id, n as qty, n as qty from generate_series(1, 10002) as t (n)"
    sources = {name: on_postgres(twice, max_rows=10_001) for name in "ab"}
    assert compared(headrace.admin, sources, keys=["id"])["comparison"]["method"] == "rows"


def test_sources_with_steps_are_fetched_past_the_default_max_rows(headrace, on_duckdb):
    renamed = [{"op": "rename", "column": "qty", "to": "units"}]
    sources = {
        "a": on_duckdb(numbers(1_000_001), normalise=renamed),
        "b": on_duckdb(numbers(1_000_001, "n = 1000001"), normalise=renamed),
    }
    run = compared(headrace.admin, sources, keys=["id"])
    assert (run["complete"], counts(run)) == (True, {"different": 1})
    assert (run["comparison"]["method"], run["comparison"]["rows_fetched"]) == ("rows", 2_000_002)

    check = {"sources": sources, "compare": {"keys": ["id"], "method": "checksums"}}
    problem = refused(headrace.admin.post("/v1/runs", json={"check": check}), 422)
    assert problem["code"] == "cannot_checksum"
    assert "'a' has `normalise`" in problem["detail"]


def test_all_values_needs_the_same_columns_in_every_source(headrace, on_postgres):
    sources = {"a": on_postgres("select 1 as id"), "b": on_postgres("select 1 as id, 2 as qty")}
    run = by_both_methods(headrace.admin, sources, keys=["id"])
    assert run["error"]["detail"].startswith("sources.a: There is no column 'qty'")


def test_a_mistake_in_a_query_fails_the_run(headrace, on_postgres):
    sources = {"a": on_postgres("select 1 as id"), "b": on_postgres("select id from nowhere")}
    assert by_both_methods(headrace.admin, sources, keys=["id"])["error"]["code"] == "query_failed"
