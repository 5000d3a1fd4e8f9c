import csv
import io
import json
import re
from datetime import UTC, date, datetime, time
from decimal import Decimal as D

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from headrace_query_runner.results.exports import MEDIA_TYPES, export
from headrace_query_runner.results.exports.caveats import Caveats
from headrace_shared.core.errors import Invalid
from headrace_shared.rows import arrow_type, as_text
from headrace_shared.rows.infinity import parsing_infinity

TEXT = st.text(max_size=8) | st.text("=+-@'\",;\t\r\n 1_x0A<&\x00\uffff", max_size=8)
CELLS = {
    "text": TEXT,
    "integer": st.integers(-(2**63), 2**63 - 1),
    "float": st.floats(allow_nan=False),
    "decimal": st.decimals(-(10**15), 10**15, places=10),
    "boolean": st.booleans(),
    "date": st.dates(),
    "time": st.times(),
    "timestamp": st.datetimes(),
    "timestamptz": st.datetimes(timezones=st.just(UTC)),
    "binary": st.binary(max_size=4),
    "json": st.sampled_from(['{"a":[1,null]}', '"=1"', "-1"]),
}


@st.composite
def tables(draw):
    size = draw(st.integers(0, 4))
    kinds = draw(st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=4, unique=True))
    cells = {kind: [draw(st.none() | CELLS[kind]) for _ in range(size)] for kind in kinds}
    return pa.table({kind: pa.array(cells[kind], arrow_type(kind, 10)) for kind in kinds})


def exported(table, format):
    return b"".join(export(pa.table(table), format, Caveats()).chunks)


def csv_rows(table):
    return list(csv.reader(io.StringIO(exported(table, "csv").decode(), newline="")))


def sheet_of(table):
    return openpyxl.load_workbook(io.BytesIO(exported(table, "xlsx"))).active


@pytest.mark.slow
@given(tables())
def test_exports_read_back_equal(table):
    assert pa.ipc.open_stream(exported(table, "arrow")).read_all() == table
    assert pq.read_table(pa.BufferReader(exported(table, "parquet"))) == table

    document = json.loads(exported(table, "json"))
    assert document["columns"] == [{"name": kind, "type": kind} for kind in table.column_names]
    lines = map(json.loads, exported(table, "ndjson").splitlines())
    assert [list(line.values()) for line in lines] == document["rows"]
    assert len(document["rows"]) == table.num_rows

    header, *rows = csv_rows(table)
    unguarded = [[re.sub(r"^'(?='*(\s*[=+\-@]|[\t\r]))", "", f) for f in row] for row in rows]
    spelled = zip(*(as_text(column).to_pylist() for column in table.columns), strict=True)
    assert (header, unguarded) == (table.column_names, [[c or "" for c in row] for row in spelled])


@settings(max_examples=50)
@given(st.lists(TEXT, min_size=1, max_size=8))
def test_any_text_reads_back_equal_from_a_workbook(texts):
    file = io.BytesIO(exported({"text": texts, "row": range(len(texts))}, "xlsx"))
    rows = CalamineWorkbook.from_filelike(file).get_sheet_by_index(0).to_python()
    # This reader leaves the escapes past U+00FF as they are.
    assert [row[0].replace("_xFFFF_", "\uffff") for row in rows] == ["text", *texts]


@settings(max_examples=50)
@given(
    st.lists(st.sampled_from([None, "2026-03-01", "9999-12-31", "infinity", "-infinity"])),
    st.sampled_from(["date", "timestamp"]),
    st.sampled_from(sorted(MEDIA_TYPES)),
)
def test_an_export_is_complete_exactly_when_it_holds_every_date(days, kind, format):
    column = parsing_infinity(pa.array(days, pa.string()), lambda text: text.cast(arrow_type(kind)))
    finite = [day if day and day[0].isdigit() else None for day in days]

    file = export(pa.table({"day": column}), format, Caveats())

    assert file.caveats.complete == (format in ("json", "ndjson", "csv") or finite == days)
    if format in ("arrow", "parquet"):
        content = pa.BufferReader(b"".join(file.chunks))
        read = (
            pq.read_table(content)
            if format == "parquet"
            else pa.ipc.open_stream(content).read_all()
        )
        assert read["day"].cast(pa.date32()).cast(pa.string()).to_pylist() == finite


def test_a_warning_of_any_length_and_content_fits_its_cell():
    caveats = Caveats(False, ("malformed",), ("=1<\x00" + "😀" * 40_000,))

    content = b"".join(export(pa.table({"n": [1]}), "xlsx", caveats).chunks)

    sheet = CalamineWorkbook.from_filelike(io.BytesIO(content)).get_sheet_by_name("incomplete")
    warning = sheet.to_python()[-1][1]
    assert warning.startswith("=1<\x00😀")
    assert len(warning.encode("utf-16-le")) // 2 <= 32_767


def test_text_like_a_formula_stays_text_and_negative_numbers_stay_numbers():
    formulas = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t1"]
    table = {"=name": [*formulas, "-5"], "number": [-1.5] * 7, "amount": [D("-2.50")] * 7}

    header, *rows = csv_rows(table)
    assert header[0] == "'=name"
    assert rows == [[text, "-1.5", "-2.50"] for text in [*(f"'{f}" for f in formulas), "-5"]]

    text, number, amount = sheet_of(table).columns
    assert [(c.data_type, c.value) for c in text] == [("s", t) for t in ["=name", *formulas, "-5"]]
    assert (number[1].value, amount[1].value) == (-1.5, -2.5)


def test_csv_tells_null_from_empty_text():
    assert exported({"a": ["", None], "b": [None, 1]}, "csv") == b'a,b\r\n"",\r\n,1\r\n'


@pytest.mark.parametrize(
    ("kind", "value", "cell"),
    [
        ("integer", -999_999_999_999_999, -999_999_999_999_999),
        ("integer", 9007199254740995, "9007199254740995"),
        ("decimal", D("12345678.5"), 12345678.5),
        ("decimal", D("98765432.9876543219"), "98765432.9876543219"),
        ("float", float("nan"), "NaN"),
        ("float", 5e-324, "5e-324"),
        ("float", 0.0, 0),
        ("boolean", False, False),
        ("text", "00501", "00501"),
        ("binary", b"\xff\x00", "/wA="),
        ("date", date(2026, 3, 1), datetime(2026, 3, 1)),
        ("date", date(1899, 1, 1), "1899-01-01"),
        ("time", time(8, 30), time(8, 30)),
        ("timestamp", datetime(2026, 3, 1, 8, 0, 1, 250000), datetime(2026, 3, 1, 8, 0, 1, 250000)),
        ("timestamp", datetime(2026, 3, 1, 8, 0, 1, 7), "2026-03-01T08:00:01.000007"),
        ("timestamptz", datetime(2026, 3, 1, 8, tzinfo=UTC), datetime(2026, 3, 1, 8)),
    ],
)
def test_a_cell_is_text_where_a_sheet_would_change_the_value(kind, value, cell):
    sheet = sheet_of({"x": pa.array([None, value], arrow_type(kind, 10)), "row": [1, 2]})
    assert list(sheet.values) == [("x", "row"), (None, 1), (cell, 2)]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        (lambda: {"x": pa.arange(0, 1_048_576)}, "1,048,575 rows"),
        (lambda: dict.fromkeys(map(str, range(16_385)), pa.array([1])), "16,384 columns"),
        (lambda: {"note": ["😀" * 16_384]}, "column 'note'"),
    ],
)
def test_what_a_sheet_cannot_hold_is_refused_before_the_first_byte(columns, words):
    with pytest.raises(Invalid, match=words):
        export(pa.table(columns()), "xlsx", Caveats())


def test_a_cell_of_the_greatest_length_is_kept():
    assert sheet_of({"note": ["é" * 32_767]})["A2"].value == "é" * 32_767


@pytest.mark.parametrize("format", sorted(MEDIA_TYPES.keys() - {"xlsx"}))
def test_a_large_result_leaves_in_pieces(format):
    text = pa.repeat("x" * 500, 80_000)
    table = pa.table({"row": pa.arange(0, 80_000), "text": text})
    chunks = list(export(table, format, Caveats()).chunks)
    whole = b"".join(chunks)
    assert max(map(len, chunks)) < len(whole) / 2
    count_rows = {
        "json": lambda: len(json.loads(whole)["rows"]),
        "ndjson": lambda: whole.count(b"\n"),
        "csv": lambda: whole.count(b"\r\n") - 1,
        "arrow": lambda: pa.ipc.open_stream(whole).read_all().num_rows,
        "parquet": lambda: pq.read_table(pa.BufferReader(whole)).num_rows,
    }
    assert count_rows[format]() == 80_000
