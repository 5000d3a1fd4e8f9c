import csv
import io
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from headrace_shared.sandbox import UnreadableFile
from tests.query_runner.files.samples import EXAMPLES, read_csv

SALES = (EXAMPLES / "sales.csv").read_text("utf-8")
ROWS = list(csv.reader(io.StringIO(SALES)))
CLEAN = read_csv(EXAMPLES / "sales.csv")


def written(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def respelled(pattern, replacement):
    return [[re.sub(pattern, replacement, cell) for cell in row] for row in ROWS]


EUROPEAN = written(respelled(r"^(-?\d+)\.(\d+)$", r"\1,\2"), delimiter=";")
SAVED_ANOTHER_WAY = {
    "semicolons": written(delimiter=";"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1249,", "1.249,").replace(";1200;", ";1.200;"),
    "thousands commas": SALES.replace("1249.99", '"1,249.99"').replace(",1200,", ',"1,200",'),
    "tabs": written(delimiter="\t"),
    "bars": written(delimiter="|"),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "byte-order mark": SALES.encode("utf-8-sig"),
    "utf-16": written(delimiter="\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + SALES).encode("utf-16-be"),
    "crlf": SALES.replace("\n", "\r\n"),
    "cr": SALES.replace("\n", "\r"),
    "mixed line ends": SALES.replace("\n", "\r\n", 2),
    "empty rows": "\n" + SALES.replace("\n", "\n\n  \n,,,\n"),
    "empty last column": SALES.replace("\n", ",\n"),
    "excel's hint": "sep=;\r\n" + EUROPEAN,
    "padded": written([[f" {cell}  " for cell in row] for row in ROWS], delimiter="|"),
    "day first": written(respelled(r"^(\d{4})-(\d\d)-(\d\d)", r"\3/\2/\1")),
    "month first": written(respelled(r"^(\d{4})-0(\d)-0?(\d+)", r"\2/\3/\1")),
    "month's name": written(respelled(r"^(\d{4})-03-(\d\d)", r"\2 Mar \1")),
    "bracketed negatives": written(respelled(r"^-(.*)", r"(\1)")),
    "trailing minus": written(respelled(r"^-(.*)", r"\1-")),
}


def test_the_sample_is_read_with_nothing_lost():
    assert CLEAN.warnings == []
    assert list(zip(CLEAN.types.values(), CLEAN.rows[1], strict=True)) == [
        ("integer", 1002),
        ("date", "2026-03-04"),
        ("timestamp", "2026-03-04T10:02:30"),
        ("text", "Oslo"),
        ("text", "00501"),
        ("text", "40000012345678990002"),
        ("text", "Rye loaf, sliced"),
        ("integer", 1),
        ("decimal", "4.25"),
        ("decimal", "4.25"),
        ("boolean", True),
        ("text", 'Asked for "extra dark"'),
    ]
    assert len(CLEAN.rows) == 5


@pytest.mark.parametrize("way", SAVED_ANOTHER_WAY)
def test_a_file_saved_another_way_gives_the_same_result(saved, way):
    assert read_csv(saved(SAVED_ANOTHER_WAY[way])) == CLEAN


@pytest.mark.parametrize(
    ("content", "option", "value"),
    [
        (SALES.encode("cp1252"), "encoding", "windows-1252"),
        ("Sales, March 2026\n\n" + EUROPEAN, "header_row", 3),
        ("Report\nExported,2026-04-01\nBy,ann\n" + SALES, "header_row", 4),
        ("Order,,,Shop,,,Goods,,,,,\n" + SALES, "header_row", 2),
    ],
    ids=["windows-1252", "title", "export details", "group names"],
)
def test_a_guess_is_mentioned_until_its_option_is_set(saved, content, option, value):
    guessed = read_csv(saved(content))

    assert guessed.table == CLEAN.table
    assert f"`{option}`" in guessed.warning
    assert guessed.reasons == []
    assert read_csv(saved(content), **{option: value}) == CLEAN


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        (",name\n0,ann\n1,bo\n", ["column_1", "name"], [[0, "ann"], [1, "bo"]]),
        ("x,x_1,X\n7,8,9\n", ["x", "x_1", "X_2"], [[7, 8, 9]]),
        ("region,2025,2026\nnorth,1,2\n", ["region", "2025", "2026"], [["north", 1, 2]]),
        ("sku,2026-01-01\na,1\n", ["sku", "2026-01-01"], [["a", 1]]),
        ('"unit\nprice",b\n1,"x\r\ny"\n', ["unit price", "b"], [[1, "x\r\ny"]]),
        ('a, b\n1, "x, y"\n', ["a", "b"], [[1, "x, y"]]),
        ("name\nSmith, Jo\nAnn\nBo\n", ["name"], [["Smith, Jo"], ["Ann"], ["Bo"]]),
        ("id,tags\n1,a;b;c\n2,d;e;f\n", ["id", "tags"], [[1, "a;b;c"], [2, "d;e;f"]]),
        ("a,b,c\n1,,\n2,,\n", ["a", "b", "c"], [[1, None, None], [2, None, None]]),
        ("a,b\n#1,x\n", ["a", "b"], [["#1", "x"]]),
        ("a,b\n", ["a", "b"], []),
        ("col1,col2\nval1,val2\n", ["col1", "col2"], [["val1", "val2"]]),
        ("Q1,Q2\n5,6\n", ["Q1", "Q2"], [[5, 6]]),
        ("name\nSmith, Jo\nLee, Ann\n", ["name"], [["Smith, Jo"], ["Lee, Ann"]]),
        ("Betrag\n1,5\n2,25\n", ["Betrag"], [["1.50"], ["2.25"]]),
        ('a,b\n",",x\n",",y\n', ["a", "b"], [[",", "x"], [",", "y"]]),
    ],
)
def test_layouts(saved, content, names, rows):
    read = read_csv(saved(content))

    assert (list(read.types), read.rows, read.warnings) == (names, rows, [])


def test_a_file_with_no_header_keeps_its_first_row(saved):
    path = saved("1,ann\n2,bo\n")

    assert read_csv(path).rows == [[1, "ann"], [2, "bo"]]
    assert "`header_row`" in read_csv(path).warning
    assert read_csv(path, header_row=0).warnings == []


def test_a_short_row_is_kept_and_mentioned(saved):
    read = read_csv(saved("a,b,c\n1,2,3\n\n4,5\n6,7,8\n"))

    assert read.rows == [[1, 2, 3], [4, 5, None], [6, 7, 8]]
    assert "row 4" in read.warning
    assert read.reasons == ["malformed"]
    assert read_csv(saved("a,b,c\n1,2,3\n4,5\n"), allow_short_rows=True).warnings == []


def test_stray_quotes_between_tabs_are_text(saved):
    assert read_csv(saved('a\tb\n"Big" Jo\t1\n')).rows == [['"Big" Jo', 1]]


@pytest.mark.parametrize("delimiter", "\t;,")
@pytest.mark.parametrize(
    "rows",
    [
        [["x", "1", '"'], ["y", "2", "z"], ["w", "3", '"']],
        [['"', "1", "x"], ['"', "2", "y"]],
        [["x", "1", '"'], ['"', "2", "y"]],
        [["x", "1", '"'], ["y", "2", "z"]],
    ],
)
def test_a_lone_quote_is_a_value(saved, rows, delimiter):
    read = read_csv(saved("".join(delimiter.join(row) + "\n" for row in ["abc", *rows])))

    assert read.rows == [[first, int(second), third] for first, second, third in rows]
    assert read.reasons == []


def test_quotes_between_tabs_that_may_enclose_rows_are_ambiguous(saved):
    path = saved('n\tsize\n1\t"5\n2\t6"\n')

    assert read_csv(path).reasons == ["ambiguous"]
    assert read_csv(path, quote="").rows == [[1, '"5'], [2, '6"']]
    assert read_csv(path, quote='"').warnings == []


def test_spaces_around_text_are_kept_until_an_option_removes_them(saved):
    path = saved("name,qty\n ann , 1\nbo,2 \n")

    assert read_csv(path).rows == [[" ann ", 1], ["bo", 2]]
    assert "`trim_spaces`" in read_csv(path).warning
    assert read_csv(path, trim_spaces=True).rows == [["ann", 1], ["bo", 2]]
    assert read_csv(path, trim_spaces=False).warnings == []


def test_options_override_what_would_be_guessed(saved):
    path = saved("имя:n\n'а:б':1\n".encode("cp1251"))

    read = read_csv(path, encoding="cp1251", delimiter=":", quote="'")

    assert (list(read.types), read.rows, read.warnings) == (["имя", "n"], [["а:б", 1]], [])


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        (",,\n,,\n", {}, "no values"),
        ("a,b\n1,2\n3,x,y\n4,5\n", {}, "Row 3 has more values"),
        ("a,b\nSmith, Jo,2\n", {}, "Row 2 has more values"),
        ("a,b\n" + "x,y\n" * 5000 + "x,y,z\n", {}, "Row 5002 has more values"),
        ('a,b\n1,"open\n2,x\n', {}, "line 2 is never closed"),
        ((EXAMPLES / "sales.xlsx").read_bytes(), {}, "`excel`"),
        ("a,b\n1,2\n".encode("utf-16-le"), {}, "`encoding`"),
        ("a\n1\n", {"header_row": 9}, "`header_row` is 9"),
        ("a\n1\n", {"column_types": {"b": "text"}}, "Its columns are: a"),
    ],
    ids=range(10),
)
def test_what_cannot_be_read_is_refused_with_the_cause(saved, content, options, message):
    with pytest.raises(UnreadableFile, match=message):
        read_csv(saved(content), **options)


@pytest.mark.parametrize(
    ("written_as", "encoding"),
    [("utf-16-be", "utf-16"), ("utf-8", "cp1252"), ("utf-16-le", "utf-8")],
)
def test_a_byte_order_mark_outranks_the_encoding(saved, written_as, encoding):
    assert read_csv(saved(("\ufeff" + SALES).encode(written_as)), encoding=encoding) == CLEAN


def test_a_file_that_is_not_in_its_stated_encoding_is_ambiguous(saved):
    read = read_csv(saved(SALES.encode("cp1252")), encoding="utf-8")

    assert read.reasons == ["ambiguous"]
    assert "not utf-8" in read.warning


@pytest.mark.parametrize(
    "content",
    [
        "1001,Oslo,late\n1002,Bodø,3.5\n",
        "Oslo,2020\nBodø,2021\n",
        "A-100\nB-25\nC-300\n",
        "ann@example.com\nbo@example.com\n",
        "ann,Oslo\nbo,Bergen\ncy,Oslo\n",
        "0,1,2\n5,3,9\n",
        "size,38,40,42\nshirt,1,5,2\n",
        "name,,town\nann,x,Oslo\nbo,y,Bergen\n",
        "tags\na;b\nc;d\n",
        "sku,qty\na,1\n\nday,sku,qty\n2026-01-01,a,1\n2026-01-02,a,2\n",
    ],
)
def test_a_header_that_is_in_doubt_is_ambiguous(saved, content):
    read = read_csv(saved(content))

    assert read.reasons == ["ambiguous"]
    assert "`header_row`" in read.warning


def test_a_header_in_doubt_is_settled_by_its_option(saved):
    content = "A-100\nA-200\n"

    assert read_csv(saved(content), header_row=0).rows == [["A-100"], ["A-200"]]
    assert read_csv(saved(content), header_row=1).warnings == []


def test_decimal_commas_in_every_column_are_not_the_delimiter(saved):
    read = read_csv(saved("1,5;2,5\n3,5;4,5\n"), header_row=0)

    assert read.rows == [["1.5", "2.5"], ["3.5", "4.5"]]


WORDS = st.text('ab é,;|\t"\r\n', max_size=6).map(lambda middle: f"x{middle}x ")


@pytest.mark.slow
@settings(
    max_examples=100,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    rows=st.lists(st.tuples(st.integers(-999, 10**9), st.none() | WORDS, WORDS), max_size=6),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_what_a_csv_writer_saves_comes_back(saved, rows, delimiter, encoding):
    content = written([["n", "a", "b"], *rows], delimiter=delimiter).encode(encoding)

    assert read_csv(saved(content)).rows == list(map(list, rows))
