"""The scanner, with SQLite and DuckDB themselves as the judges of where a string ends."""

import sqlite3
from contextlib import closing

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace_shared.core.errors import Invalid
from headrace_shared.sql.binding.dialects import DUCKDB, MYSQL, POSTGRES, SQLITE
from headrace_shared.sql.binding.placeholders import bind_sql
from headrace_shared.sql.binding.statements import Value
from headrace_shared.sql.read_only_guard import one_read

DIALECTS = st.sampled_from([POSTGRES, DUCKDB, MYSQL, SQLITE])
SIGNS = [*"'\"`\\;?#$[]{}\n é*/-", "--", "/*", "*/", "$$", "$1", "E'", "{{1}}", " in ("]
AWKWARD = st.lists(st.sampled_from(SIGNS), max_size=8).map("".join)
ANY_TEXT = st.lists(st.sampled_from([*SIGNS, "{{ v }}", "select"]), max_size=20).map("".join)


def text(value):
    return {"v": Value("text", value)}


def plain(content):
    return "'" + content.replace("'", "''") + "'"


def escaped(content):
    return "E'" + content.replace("\\", "\\\\").replace("'", "\\'") + "'"


def dollar_quoted(content):
    return f"$tag${content}$tag$"


@st.composite
def selects(draw, quotings):
    """A select of literals and placeholders among comments, and the row that it must give."""
    value, items, row = draw(AWKWARD), [], []
    for _ in range(draw(st.integers(1, 5))):
        content, note = draw(AWKWARD), draw(AWKWARD).replace("*", "").replace("\n", "")
        literals = [(quoting(content), content) for quoting in quotings]
        item, cell = draw(st.sampled_from([("{{ v }}", value), ("'{{v}}'", value), *literals]))
        comment = draw(st.sampled_from(["", "-- %s {{ w }}\n", "/* %s {{ w }} */"]))
        name = '"' + f"c{draw(AWKWARD)}".replace('"', '""') + '"'
        items.append(f"{item} {comment.replace('%s', note)} as {name}")
        row.append(cell)
    return f"select {', '.join(items)}; -- done", value, tuple(row)


@given(selects([plain]))
def test_sqlite_sees_the_same_strings_and_values(case):
    sql, value, row = case
    statement = one_read(bind_sql(sql, text(value), SQLITE), SQLITE.syntax, ["select"])
    with closing(sqlite3.connect(":memory:")) as database:
        assert database.execute(statement.query, statement.arguments).fetchall() == [row]


@pytest.mark.slow
@given(selects([plain, escaped, dollar_quoted]))
def test_duckdb_sees_the_same_strings_and_values(case):
    sql, value, row = case
    statement = one_read(bind_sql(sql, text(value), DUCKDB), DUCKDB.syntax, ["select"])
    assert duckdb.execute(statement.query, statement.arguments).fetchall() == [row]


@given(DIALECTS, ANY_TEXT)
def test_scanning_loses_no_character(dialect, sql):
    assert "".join(piece.text for piece in dialect.syntax.scan(sql)) == sql
    assert len(dialect.syntax.outline(sql)) == len(sql)


@given(DIALECTS, ANY_TEXT, AWKWARD)
def test_any_text_is_bound_or_refused_and_the_value_never_shapes_it(dialect, sql, value):
    def query(given):
        try:
            return bind_sql(sql, text(given), dialect).query
        except Invalid as refusal:
            return refusal.detail

    assert query(value) == query("harmless")


@pytest.mark.parametrize("opening", ["'", "/*", "{{", "$a$ $b", "{{ v }}", "e'\\", "(", " "])
@pytest.mark.parametrize("dialect", [POSTGRES, MYSQL], ids=["postgres", "mysql"])
def test_long_repetition_does_not_blow_up(dialect, opening):
    sql = "select " + opening * 50_000
    assert bind_sql(sql, text("x"), dialect).query.startswith("select")


@pytest.mark.parametrize(
    ("dialect", "sql", "words"),
    [
        (POSTGRES, "select $1", "Nothing gives '$1' a value"),
        (SQLITE, "select :day", "Nothing gives ':day' a value"),
        (MYSQL, "select ?", "Nothing gives '?' a value"),
        (POSTGRES, "select {{ w }}", "'w' is not among the source's `parameters`"),
        (POSTGRES, "select {{ vars.vat-rate }}", "no variable 'vat-rate'"),
        (POSTGRES, 'select * from "{{ v }}"', "cannot name a table"),
        (POSTGRES, {"sql": "select 1"}, "takes SQL text"),
    ],
)
def test_refusals_say_why(dialect, sql, words):
    with pytest.raises(Invalid) as refusal:
        bind_sql(sql, text("x"), dialect)
    assert words in refusal.value.detail
