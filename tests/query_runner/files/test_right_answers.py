"""Through the API, a file gives the right answer or a run that is not complete."""

import csv
import io
from datetime import UTC, datetime

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.query_runner.files.samples import outcome, workbook

pytestmark = pytest.mark.slow


def parquet(columns, **options):
    content = io.BytesIO()
    pq.write_table(pa.table(columns), content, **options)
    return content.getvalue()


@pytest.fixture(params=["csv", "excel"])
def table(request, uploaded):
    def upload(rows, **options):
        if request.param == "excel":
            return uploaded(workbook(rows), "excel", **options)
        text = io.StringIO()
        csv.writer(text).writerows(rows)
        return uploaded(text.getvalue(), **options)

    return upload


STOCK = [["sku", "qty"], ["a", 9], ["b", 10]]


@pytest.mark.parametrize("ending", [[["Total", 19]], [["Total", 19], [], ["Counted by Ann"]]])
def test_a_totals_row_is_left_out_with_a_note(table, ending):
    run = table(STOCK + ending).answer("select count(*), sum(qty) from data")

    assert (run["rows"], run["complete"]) == ([[2, 19]], True)
    assert "Row 4 ('Total') was left out" in run["warnings"][0]


def test_a_total_that_does_not_add_up_is_ambiguous_until_an_option_is_set(table):
    file, query = table([*STOCK, ["Total", 25]]), "select sum(qty) from data"

    assert outcome(file, query) == ([[44]], ["ambiguous"])
    file.save(keep_totals=False)
    assert outcome(file, query) == ([[19]], [])


@pytest.mark.parametrize("row", [["c", "n/a"], ["c", "#DIV/0!"], ["", "kg"]], ids=str)
def test_no_value_or_a_unit_leaves_a_column_of_numbers(table, row):
    file = table([STOCK[0], row, *STOCK[1:]])

    assert outcome(file, "select max(qty) from data") == ([[10]], [])


def test_any_other_text_among_numbers_marks_only_queries_that_read_the_column(table):
    file = table([*STOCK, ["c", "about 5"]])

    assert outcome(file, "select max(qty) from data")[1] == ["ambiguous"]
    assert outcome(file, "select sku from data order by qty")[1] == ["ambiguous"]
    assert file.answer("select sku from data")["warnings"] == []
    assert "because of 'about 5'" in file.error("select sum(qty) from data")["detail"]


def test_amounts_with_a_sign_are_text_until_they_are_compared(table):
    file = table([["price"], ["$9.50"], ["$10.00"]])

    assert outcome(file, "from data") == ([["$9.50"], ["$10.00"]], [])
    assert outcome(file, "select max(price) from data")[1] == ["ambiguous"]
    file.save(column_types={"price": "decimal"})
    assert outcome(file, "select max(price) from data") == ([["10.00"]], [])


def test_codes_that_are_one_number_stay_two_values(table):
    assert outcome(table([["code"], ["1.1"], ["1.10"]]), "from data") == ([["1.1"], ["1.10"]], [])


def test_codes_are_in_doubt_only_where_their_order_could_be_another(table):
    alike = table([["code"], ["1.1"], ["1.10"], ["2.1"]])
    mixed = table([["code"], ["9.1"], ["9.10"], ["10.2"]])

    assert outcome(alike, "select max(code) from data") == ([["2.1"]], [])
    assert outcome(mixed, "select count(distinct code) from data") == ([[3]], [])
    assert outcome(mixed, "select max(code) from data")[1] == ["ambiguous"]


def test_versions_that_count_past_nine_stay_as_written(table):
    versions = [["3.9"], ["3.10"], ["3.11"]]
    file = table([["v"], *versions])

    assert outcome(file, "from data") == (versions, [])
    assert outcome(file, "select max(v) from data")[1] == ["ambiguous"]


@pytest.mark.parametrize("cells", ["1.5 1.50 10.25 9", "1.5 1.50"])
def test_the_sum_of_what_may_be_codes_fails_with_the_cause_and_the_cure(table, cells):
    file = table([["price"], *zip(cells.split())])

    detail = file.error("select sum(price) from data")["detail"]
    assert "would lose a difference" in detail
    assert "`column_types`" in detail


@pytest.mark.parametrize(
    ("cells", "reasons"),
    [
        ("9 10 pending pending pending", ["ambiguous"]),
        ("9 10 open late paid", ["ambiguous"]),
        ("8 9 10 07", ["ambiguous"]),
        ("900.5kg 1000.5kg", ["ambiguous"]),
        ("US$900 US$1000", ["ambiguous"]),
        ("1.9.0 1.10.0", ["ambiguous"]),
        ("00501 10001 99950", []),
        ("+4790012345 +14155550100", []),
        ("x9 x10 pear", []),
    ],
)
def test_numbers_in_text_are_ambiguous_only_if_ordered_as_text(table, cells, reasons):
    file = table([["v"], *zip(cells.split())], header_row=1)

    assert outcome(file, "select max(v) from data")[1] == reasons
    assert outcome(file, "select v, count(*) from data group by v")[1] == []


def test_a_header_by_itself_gives_no_rows(table):
    file = table([["name", "qty", "day"]])

    assert outcome(file, "select sum(qty) from data") == ([[None]], [])
    assert outcome(file, "from data where qty > 5 and name like 'a%'") == ([], [])
    assert outcome(file, "select year(day), sum(qty) from data group by 1") == ([], [])
    least = {"values": {"least": 5}, "parameters": {"least": {"type": "integer"}}}
    query = "select year(day) from data where qty > {{ least }}"
    assert outcome(file, query, **least) == ([], [])
    assert "nope" in file.error("select sum(nope) from data")["detail"]


def test_the_sum_of_an_empty_column_is_null(table):
    file = table([["n", "qty", 'size "'], [1, None, None], [5, None, None]])

    assert outcome(file, "select sum(n), sum(qty) from data") == ([[6, None]], [])


def test_the_sum_of_an_uncalculated_column_is_null_and_lost(uploaded):
    file = uploaded(workbook([["n", "twice"], [1, "=A2*2"], [5, "=A3*2"]]), "excel")

    assert outcome(file, "select sum(twice) from data") == ([[None]], ["values_lost"])


def test_positions_do_not_settle_the_decimal_mark_of_amounts(uploaded):
    file = uploaded("Pos;Betrag\n1.1;1.000\n1.2;2.500\n1.3;80\n")

    assert outcome(file, "select sum(Betrag) from data") == ([[3580]], [])


def test_a_lone_quote_swallows_no_rows(uploaded):
    file = uploaded('sku\tmark\na\t"\nb\tx\nc\t"\n')

    assert outcome(file, "from data") == ([["a", '"'], ["b", "x"], ["c", '"']], [])


@pytest.mark.parametrize("options", [{}, {"date_order": "dmy"}], ids=str)
def test_a_year_of_two_digits_is_ambiguous_until_its_century_is_set(table, options):
    file = table([["born"], ["13/04/55"]], **options)

    assert outcome(file, "from data") == ([["13/04/55"]], ["ambiguous"])
    file.save(century_start=1930)
    assert outcome(file, "from data") == ([["1955-04-13"]], [])


def test_a_semicolon_in_prose_is_no_delimiter(uploaded):
    file = uploaded("note\nfine\nlate; damaged\n")

    assert outcome(file, "select note from data") == ([["fine"], ["late; damaged"]], [])


def test_a_first_row_like_the_others_is_ambiguous(table):
    file, query = table([["A-100"], ["A-200"], ["A-300"]]), "select count(*) from data"

    assert outcome(file, query)[1] == ["ambiguous"]
    file.save(header_row=0)
    assert outcome(file, query) == ([[3]], [])


def test_cell_text_is_never_rewritten(table, request):
    rows = [["cafe\u0301"], ["café"], ["two\nlines"], [" spaced "]]
    if "csv" in request.node.name:  # XML itself makes one line break of the two characters
        rows.append(["two\r\nlines"])

    assert outcome(table([["name"], *rows]), "from data") == (rows, [])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize(("kind", "text"), [("csv", "v\nCafé €\n"), ("json", '[{"v": "Café €"}]')])
def test_other_encodings_are_read(uploaded, kind, text, encoding):
    assert outcome(uploaded(text.encode(encoding), kind), "from data") == ([["Café €"]], [])


@pytest.mark.parametrize("text", ['[{"v": 1},]', '[{"v": NaN}]'])
def test_invalid_json_is_refused(uploaded, text):
    assert "not valid JSON" in uploaded(text, "json").error("from data")["detail"]


def test_numbers_in_json_strings_are_not_silently_ordered_as_text(uploaded):
    file = uploaded('[{"id": "9", "price": "9.50"}, {"id": "10", "price": "10.00"}]', "json")

    assert outcome(file, "select price from data where id = '9'") == ([["9.50"]], [])
    assert outcome(file, "select max(price) from data")[1] == ["ambiguous"]


def test_a_doubt_inside_json_is_about_the_column_that_holds_it(uploaded):
    file = uploaded('[{"id": 1, "order": {"lines": [{"due": "03/04/2026"}]}}]', "json")

    assert outcome(file, 'select "order".lines[1].due from data')[1] == ["ambiguous"]
    assert outcome(file, "select id from data") == ([[1]], [])


INT96 = {"use_deprecated_int96_timestamps": True, "store_schema": False}
CLOSE = pa.array([1_700_000_000_000_000_001, 1_700_000_000_000_000_002], pa.timestamp("ns"))
SPELLED = [["2023-11-14T22:13:20.000000001"], ["2023-11-14T22:13:20.000000002"]]


@pytest.mark.parametrize("options", [{}, INT96], ids=["int64", "int96"])
def test_nanoseconds_are_kept(uploaded, options):
    nested = pa.StructArray.from_arrays([CLOSE], ["at"])
    file = uploaded(parquet({"t": CLOSE, "nested": nested}, **options), "parquet")

    counts = 'select count(distinct t), count(distinct nested."at") from data'
    assert outcome(file, counts) == ([[2, 2]], [])
    assert outcome(file, "select t from data") == (SPELLED, [])


def test_nanoseconds_are_kept_beside_a_far_year(uploaded):
    far = pa.array([datetime(9999, 12, 31)] * 2)
    file = uploaded(parquet({"t": CLOSE, "until": far}, **INT96), "parquet")

    query = "select count(distinct t), max(until) from data"
    assert outcome(file, query) == ([[2, "9999-12-31T00:00:00"]], [])


def test_one_column_with_nanoseconds_and_a_far_year_is_exact_text(uploaded):
    plain = {"compression": "none", "use_dictionary": False}
    content = parquet({"t": CLOSE}, **INT96, **plain)
    day, last_day = ((2_440_588 + days).to_bytes(4, "little") for days in (19_675, 2_932_896))
    file = uploaded(content.replace(day, last_day, 1), "parquet")

    assert outcome(file, "from data") == ([["9999-12-31T22:13:20.000000001"], SPELLED[1]], [])
    assert outcome(file, "select max(t) from data")[1] == ["ambiguous"]


def test_durations_that_lose_nanoseconds_mark_queries_that_read_them(uploaded):
    kind = pa.duration("ns")
    columns = {"fine": pa.array([1, 2], kind), "whole": pa.array([1000, 2000], kind)}
    file = uploaded(parquet(columns), "parquet")

    assert outcome(file, "select count(distinct fine) from data")[1] == ["values_lost"]
    assert outcome(file, "select count(distinct whole) from data") == ([[2]], [])


def test_an_unknown_logical_type_is_read_as_its_physical_type(uploaded):
    extension = {"ARROW:extension:name": "geoarrow.wkb", "ARROW:extension:metadata": "{}"}
    schema = pa.schema([pa.field("v", pa.string(), metadata=extension)])
    content = parquet(pa.table([["abc"]], schema=schema))
    # In the footer, the logical type STRING becomes the ninth, which the format leaves unused.
    assert content.count(b"L\x1c\x00\x00") == 1
    file = uploaded(content.replace(b"L\x1c\x00\x00", b"L\x9c\x00\x00"), "parquet")

    assert outcome(file, "select typeof(v), decode(v) from data") == ([["BLOB", "abc"]], [])


@pytest.mark.parametrize("kind", ["csv", "excel", "json", "parquet", "duckdb"])
def test_a_time_zone_governs_the_query(uploaded, tmp_path, kind):
    text, rows = "2026-03-13T20:00:00Z", pa.table({"t": [datetime(2026, 3, 13, 20, tzinfo=UTC)]})
    with duckdb.connect(tmp_path / "a.db") as database:
        database.from_arrow(rows).create("data")
    content = {
        "csv": f"t\n{text}\n",
        "excel": workbook([["t"], [text]]),
        "json": f'[{{"t": "{text}"}}]',
        "parquet": parquet(rows),
        "duckdb": (tmp_path / "a.db").read_bytes(),
    }
    file = uploaded(content[kind], kind)
    query = "select t::date, t >= {{ since }} from data"
    since = {
        "values": {"since": "2026-03-14T00:00:00"},
        "parameters": {"since": {"type": "timestamp"}},
    }

    assert outcome(file, query, **since) == ([["2026-03-13", False]], [])
    file.save(time_zone="Asia/Tokyo")
    assert outcome(file, query, **since) == ([["2026-03-14", True]], [])
