"""Saving a source refuses what a run would refuse, and nothing else."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace_query_runner.drivers.base import SqlDriver
from headrace_query_runner.drivers.registry import DRIVERS
from headrace_shared.core.errors import Invalid
from headrace_shared.models.sources.source import Source
from headrace_shared.sql.binding.statements import Value
from headrace_shared.sql.binding.systems import DIALECTS
from headrace_shared.sql.source_rules import bound_read, mistakes_in
from tests.support.api import refused
from tests.support.headrace import unique_name

SQL_DRIVERS = {kind: each for kind, each in DRIVERS.items() if issubclass(each, SqlDriver)}
DERIVE = {"op": "derive", "column": "a", "expression": "$1"}
FILTER = {"keep": {"column": "a", "op": "contains", "value": "{{ n }}"}}
CONNECTIONS = {
    "sqlite": {"path": "none.db"},
    "kafka": {"bootstrap_servers": "127.0.0.1:1"},
    "rest": {"url": "http://127.0.0.1:1"},
    "tidepool": {"url": "http://127.0.0.1:1"},
}


@pytest.fixture(scope="module")
def on(headrace):
    names = {kind: unique_name() for kind in CONNECTIONS}
    for kind, body in CONNECTIONS.items():
        headrace.admin.save(f"connections/{names[kind]}", {"type": kind, **body})
    return names


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("sqlite", {"query": "select {{ day }}"}),
        ("sqlite", {"query": "selct 1"}),
        ("sqlite", {"query": "select 1; drop table t"}),
        ("sqlite", {"query": "select :day"}),
        ("sqlite", {"query": {"path": "/"}}),
        ("sqlite", {"query": "select '%{{ a }}%'", "parameters": {"a": {"default": "x"}}}),
        ("sqlite", {"query": "select 1", "summarise": "select {{ n }} from data"}),
        ("sqlite", {"query": "select 1", "normalise": [DERIVE]}),
        ("sqlite", {"query": "select 1", "filters": [FILTER]}),
        ("kafka", {"query": {"stream": "a", "sql": "select {{ day }}"}}),
        ("rest", {"query": {"path": "/", "params": {"day": "{{ day }}"}}}),
    ],
)
def test_a_save_refuses_in_the_words_of_a_run(headrace, on, name, kind, fields):
    source = {"connection": on[kind], **fields}
    saving = refused(headrace.admin.put(f"/v1/library/sources/{name}", json=source), 422)
    running = refused(headrace.admin.post("/v1/runs", json={"source": source}), 422)

    def said(problem):
        (error,) = problem["errors"]
        return problem["code"], error["field"], error["message"].rstrip(".")

    assert said(saving) == said(running)


def test_a_source_is_checked_wherever_it_is_written(headrace, on, name):
    good, bad = ({"connection": on["sqlite"], "query": sql} for sql in ("select 1", "delete"))
    output = {"type": "tidepool", "connection": on["tidepool"], "table": "t"}
    definitions = {
        "library/collections": {name: {"source": bad}},
        "library/sources": {
            name: {"inputs": {"a": bad}, "query": "select {{ n }}"},
            f"{name}-2": good | {"queries": {"mysql": "select ?"}},
        },
        "checks": {name: {"sources": {"a": good, "b": bad}}},
        "pipelines": {
            name: {"input": {"type": "source", "source": bad, "mode": "snapshot"}, "output": output}
        },
    }
    reply = headrace.admin.post(
        "/v1/definitions", json={"definitions": definitions, "dry_run": True}
    )
    assert {each["field"].replace(name, "N") for each in refused(reply, 422)["errors"]} == {
        "definitions.library/collections.N.source.query",
        "definitions.library/sources.N.query",
        "definitions.library/sources.N.inputs.a.query",
        "definitions.library/sources.N-2.queries.mysql",
        "definitions.checks.N.sources.b.query",
        "definitions.pipelines.N.input.source.query",
    }


def test_what_some_run_accepts_is_saved(headrace, on, name):
    source = {
        "connection": on["sqlite"],
        "query": "select (no parser) {{ ids }}, {{ vars.later }}, '{{a},{{b}}}' -- {{ c }}",
        "parameters": {"ids": {"list": True, "default": []}},
    }
    assert headrace.admin.save(f"library/sources/{name}", source)["query"] == source["query"]


@pytest.mark.parametrize(
    ("kind", "fields", "said"),
    [
        ("postgres", {"query": "select 1,\n'it's' from t"}, "query: The quote on line 2 is"),
        ("mysql", {"query": "select `a from t"}, "query: The quote on line 1 is"),
        ("sqlite", {"query": "select (1,\nf(2) -- )"}, "query: The `(` on line 1 is"),
        ("oracle", {"query": "select '('\n\n) from t"}, "query: The `)` on line 3 closes"),
        (None, {"query": "select sum({{ vars.a }} from t"}, "query: The `(`"),
        ("sqlite", {"summarise": "select count(* from data"}, "summarise: The `(`"),
        ("sqlite", {"summarise": "selct 1"}, "summarise: A query only reads"),
        ("sqlite", {"normalise": [DERIVE | {"expression": "'a"}]}, "normalise[0].expression: The"),
        ("kafka", {"query": {"stream": "a", "sql": "selct 1"}}, "query.sql: A query only reads"),
    ],
)
def test_a_certain_syntax_error_is_a_mistake(kind, fields, said):
    (found,) = mistakes_in(Source(**{"connection": "c", "query": "select 1", **fields}), kind)
    assert f"{found.field}: {found.message}".startswith(said)


@pytest.mark.parametrize(
    ("kind", "sql"),
    [
        ("postgres", """select $a$it's ($a$, '(''', "a(" /* ( /* ' */ ) */ -- don't"""),
        ("postgres", "select a ?| array['b'], '[1,2)'::int4range, x[1:2];"),
        ("mysql", r"select 'C:\' from t"),  # with NO_BACKSLASH_ESCAPES
        ("mysql", """select `it's`, "(" /*!99999 ( */ # don't"""),
        ("sqlite", "select [it's (] from t /* never closed ("),
        ("sqlserver", "select [a]](], N'(' -- a\rfrom (t\n)"),
        ("oracle", "select q'[it's (]' from a, b where a.x = b.x(+)"),
        ("redshift", "select $$it's$$"),
        ("snowflake", "select $$($$ // don't"),
        ("bigquery", "select '''it's (''' # ("),
        ("starrocks", "select 1 # don't"),
        ("exasol", "select 1 /* a /* b */ ( */"),
    ],
)
def test_sql_that_a_server_may_accept_is_no_mistake(kind, sql):
    assert list(mistakes_in(Source(connection="c", query=sql), kind)) == []


def test_a_step_may_start_with_any_keyword_that_the_sandbox_reads():
    for sql in ("table data", "desc data", "(from data)", "pivot_wider data on a"):
        source = Source(connection="c", query="select 1", summarise=sql)
        assert list(mistakes_in(source, "sqlite")) == []


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*"'\"`[]()1,\n", "--", "/*", "*/"]), max_size=7).map("".join))
def test_sqlite_refuses_whatever_a_save_calls_a_syntax_error(text):
    source = Source(connection="c", query=f"select 1 {text}")
    if list(mistakes_in(source, "sqlite")):
        with closing(sqlite3.connect(":memory:")) as database, pytest.raises(sqlite3.Error):
            database.execute(source.query)


def test_a_stored_mistake_blocks_only_an_edit_of_its_query(headrace, on, name):
    admin, path = headrace.admin, f"library/sources/{name}"
    admin.save(path, {"connection": on["sqlite"], "query": "select 1"})
    with closing(sqlite3.connect(headrace.data_dir / "catalog.db", timeout=60)) as catalog, catalog:
        mistake = "json_set(body, '$.query', 'select {{ day }}')"
        catalog.execute(f"update catalog_document set body = {mistake} where name = ?", [name])

    stored = admin.save(path, admin.read(path) | {"description": "To be fixed"})

    edit = admin.put(f"/v1/{path}", json=stored | {"query": "select {{ day }}, 2"})
    assert refused(edit, 422)["code"] == "unknown_parameter"


def test_each_driver_reads_sql_as_a_save_does():
    def rules(dialect):
        return dialect.syntax, dialect.own_markers, dialect.interval, dialect.reads

    assert {kind: rules(each.dialect) for kind, each in SQL_DRIVERS.items()} == {
        kind: rules(each) for kind, each in DIALECTS.items()
    }


WORDS = ["{{ a }}", "{{a}}", "{{b}}", "{{vars.v}}", "{{vars.w}}", "date ", " in ("]
WORDS += [*"'\"`[]()?;$#\\\n", "--", "/*", "*/"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.sampled_from(sorted(SQL_DRIVERS)),
    st.lists(st.sampled_from(WORDS), max_size=6).map(lambda words: "select " + "".join(words)),
    st.sampled_from([None, "x", (), ("x", "y")]),
)
def test_a_save_never_refuses_what_a_run_binds(kind, sql, value):
    source = Source(connection="c", query=sql, parameters={"a": {}})
    values = {"a": Value("text", value), "vars.v": Value("text", "x")}
    if any(each.code != "syntax_error" for each in mistakes_in(source, kind)):
        with pytest.raises(Invalid):
            bound_read(sql, values, SQL_DRIVERS[kind].dialect)


def test_the_check_loads_no_heavy_library():
    program = "import sys, headrace_catalog.documents.queries; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"pyarrow", "duckdb", "sqlglot"}.isdisjoint(loaded)
