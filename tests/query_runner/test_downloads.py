"""What a run's rows say about themselves once they are a file."""

import io
import json
from datetime import date, datetime

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from headrace_query_runner.results.exports import MEDIA_TYPES
from tests.query_runner.fleets import connect, sqlite_fleet

ENDLESS = """select day::date, day::timestamp as at, day::timestamptz as instant, 1 as n
    from unnest(array['2026-03-01', 'infinity', '-infinity']) as day"""
READERS = {
    "arrow": lambda content: pa.ipc.open_stream(content).read_all(),
    "parquet": lambda content: pq.read_table(pa.BufferReader(content)),
}


@pytest.fixture(scope="module")
def ask(headrace, postgres):
    connection = connect(headrace, postgres.create_database())
    return lambda query: headrace.admin.run({"connection": connection, "query": query})


@pytest.fixture(scope="module")
def download(headrace):
    def get(run, format, **page):
        reply = headrace.admin.get(f"/v1/runs/{run['id']}/rows", params={"format": format, **page})
        return reply.raise_for_status()

    return get


@pytest.fixture
def partial(headrace):
    fleet = sqlite_fleet(headrace, {"oslo": "", "=rome": None})
    run = headrace.admin.run(fleet | {"query": "values (1), (2), (3)", "max_rows": 2})
    assert sorted(run["incomplete_reasons"]) == ["hosts_missing", "truncated"]
    return run


def metadata_of(table):
    return {key.decode(): json.loads(value) for key, value in table.schema.metadata.items()}


def sheets_of(reply):
    workbook = openpyxl.load_workbook(io.BytesIO(reply.content))
    return {sheet.title: list(sheet.values) for sheet in workbook}


def verdict_of(reply):
    return reply.headers["headrace-complete"], reply.headers.get("headrace-incomplete-reasons")


@pytest.mark.parametrize("format", MEDIA_TYPES)
def test_every_format_says_in_its_headers_whether_it_is_complete(ask, download, partial, format):
    reply = download(partial, format)

    assert verdict_of(reply) == ("false", ", ".join(partial["incomplete_reasons"]))
    if format == "json":
        assert reply.json()["complete"] is False
        assert reply.json()["incomplete_reasons"] == partial["incomplete_reasons"]
    else:
        assert 'filename="run-incomplete.' in reply.headers["content-disposition"]
    assert verdict_of(download(ask("select 1"), format)) == ("true", None)


@pytest.mark.parametrize("format", READERS)
def test_a_schema_says_whether_its_rows_are_complete(ask, download, partial, format):
    incomplete = READERS[format](download(partial, format).content)
    page = READERS[format](download(ask("values (1), (2), (3)"), format, limit=1).content)

    assert incomplete.schema.metadata[b"headrace.complete"] == b"false"
    assert metadata_of(incomplete)["headrace.incomplete_reasons"] == partial["incomplete_reasons"]
    assert "Host '=rome' did not answer." in metadata_of(incomplete)["headrace.warnings"]
    assert metadata_of(page) == {
        "headrace.complete": True,
        "headrace.incomplete_reasons": [],
        "headrace.warnings": [],
        "headrace.rows_omitted": 2,
    }


def test_a_parquet_reader_other_than_arrow_finds_the_metadata(download, partial, tmp_path):
    (file := tmp_path / "rows.parquet").write_bytes(download(partial, "parquet").content)

    found = duckdb.execute("select key, value from parquet_kv_metadata(?)", [str(file)]).fetchall()

    assert (b"headrace.complete", b"false") in found


def test_a_workbook_has_a_second_sheet_only_when_it_is_not_the_whole_answer(ask, download, partial):
    whole = ask("select generate_series(1, 3) as n")

    sheets = sheets_of(download(partial, "xlsx"))

    assert list(sheets) == ["rows", "incomplete"]
    assert sheets["rows"][1:] == [("oslo", 1), ("oslo", 2)]
    assert sheets["incomplete"] == [
        ("complete", "false"),
        *(("reason", reason) for reason in partial["incomplete_reasons"]),
        *(("warning", warning) for warning in partial["warnings"]),
        ("warning", "Host '=rome' did not answer."),
    ]
    assert list(sheets_of(download(whole, "xlsx"))) == ["rows"]
    assert ("rows omitted", "2") in sheets_of(download(whole, "xlsx", limit=1))["notes"]


def test_a_result_with_no_columns_omits_no_rows(ask, download):
    page = download(ask("select where false"), "json", limit=5).json()

    assert (page["columns"], page["rows"], page["rows_omitted"]) == ([], [], 0)


def test_text_formats_hold_infinite_dates(ask, download):
    run = ask(ENDLESS)
    ends = [[end] * 3 + [1] for end in ("infinity", "-infinity")]

    as_json, ndjson, csv = (download(run, format) for format in ("json", "ndjson", "csv"))

    assert (run["complete"], run["rows"][1:], as_json.json()["rows"][1:]) == (True, ends, ends)
    assert [list(json.loads(line).values()) for line in ndjson.text.splitlines()][1:] == ends
    assert csv.text.splitlines()[2:] == [",".join(map(str, row)) for row in ends]
    assert {verdict_of(reply) for reply in (as_json, ndjson, csv)} == {("true", None)}


@pytest.mark.parametrize("format", READERS)
def test_a_typed_format_has_null_for_an_infinite_date_and_says_so(ask, download, format):
    run = ask(ENDLESS)

    reply = download(run, format)

    table = READERS[format](reply.content)
    assert table["day"].to_pylist() == [date(2026, 3, 1), None, None]
    assert [column.null_count for column in table.columns] == [2, 2, 2, 0]
    assert verdict_of(reply) == ("false", "values_lost")
    assert "infinite dates" in reply.headers["headrace-export-warning"]
    assert "-incomplete." in reply.headers["content-disposition"]
    said = metadata_of(table)
    assert (said["headrace.complete"], said["headrace.incomplete_reasons"]) == (
        False,
        ["values_lost"],
    )
    assert "'day', 'at', 'instant'" in said["headrace.warnings"][0]
    assert verdict_of(download(run, format, limit=1)) == ("true", None)


def test_a_workbook_has_text_for_an_infinite_date_and_says_so(ask, download):
    reply = download(ask(ENDLESS), "xlsx")

    sheets = sheets_of(reply)
    assert [row[0] for row in sheets["rows"][1:]] == [datetime(2026, 3, 1), "infinity", "-infinity"]
    assert sheets["rows"][2] == ("infinity", "infinity", "infinity", 1)
    assert ("reason", "values_lost") in sheets["incomplete"]
    assert verdict_of(reply) == ("false", "values_lost")


@pytest.mark.parametrize(
    ("query", "verdict"),
    [
        ("values (''), (null)", ("false", "values_lost")),
        ("values ('a'), (null)", ("true", None)),
        ("values ('a'), ('')", ("true", None)),
        ("values ('', 1), (null, 2)", ("true", None)),
    ],
)
def test_csv_says_when_it_cannot_tell_null_from_empty_text(ask, download, query, verdict):
    assert verdict_of(download(ask(query), "csv")) == verdict
