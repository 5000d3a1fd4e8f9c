import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from headrace_shared.sandbox import UnreadableFile
from tests.query_runner.files.samples import read_csv


@pytest.fixture
def column(saved):
    def read(cells, delimiter=",", **options):
        lines = [f'"{cell}"{delimiter}x\n' for cell in ["v", *cells]]
        read = read_csv(saved("".join(lines)), header_row=1, **options)
        return read.types["v"], [row[0] for row in read.rows], " ".join(read.warnings)

    return read


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1", "", "-2", "+3", "−4"], "integer", [1, None, -2, 3, -4]),
        (["9007199254740995"], "integer", ["9007199254740995"]),
        (["1.234", ".5", "2"], "decimal", ["1.234", "0.500", "2.000"]),
        (["1.234"], "decimal", ["1.234"]),
        (["1 200", "80"], "integer", [1200, 80]),
        (["9", "1" * 25], "decimal", ["9", "1" * 25]),
        (["3.5", "3.50", "4.05"], "decimal", ["3.50", "3.50", "4.05"]),
        (["1", "1.0"], "decimal", ["1.0", "1.0"]),
        (["1'234.50", "1 234.50"], "decimal", ["1234.50", "1234.50"]),
        (["0.12345678901234567890123"], "decimal", ["0.12345678901234567890123"]),
        (["0.30000000000000004", "1"], "float", [0.30000000000000004, 1.0]),
        (["1e-05", "NaN", "-inf"], "float", [1e-05, "NaN", "-Infinity"]),
        (["TRUE", "false"], "boolean", [True, False]),
        (["03.04.2026"], "date", ["2026-04-03"]),
        (["03/03/2026"], "date", ["2026-03-03"]),
        (["2026/3/4", "March 5, 2026"], "date", ["2026-03-04", "2026-03-05"]),
        (
            ["2026-03-04", "2026-03-04 10:00"],
            "timestamp",
            ["2026-03-04T00:00:00", "2026-03-04T10:00:00"],
        ),
        (
            ["3/13/2026 12:05 AM", "3/13/2026 1:05:09 pm"],
            "timestamp",
            ["2026-03-13T00:05:00", "2026-03-13T13:05:09"],
        ),
        (["2026-03-04T10:00:00.1230000"], "timestamp", ["2026-03-04T10:00:00.123000"]),
        (
            ["2026-03-04T10:00:00+01:00", "2026-03-04 09:00:00 UTC"],
            "timestamptz",
            ["2026-03-04T09:00:00Z"] * 2,
        ),
        (["09:05", "9:05:01", "1:00 PM"], "time", ["09:05:00", "09:05:01", "13:00:00"]),
    ],
)
def test_a_column_gets_the_type_that_all_its_values_fit(column, cells, kind, values):
    assert column(cells) == (kind, values, "")


@pytest.mark.parametrize(
    "cells",
    [
        ["00501", "10001"],
        ["1" * 50],
        ["+4790012345"],
        ["912 345 678"],
        ["12E3", "45E1"],
        ["192.168.100.200"],
        ["1.2.3"],
        ["Nan"],
        ["(1)", "(2)"],
        ["NO", "SE", "NA", "null"],
        ["20-45-77", "40-47-84"],
        ["00501", "K1A 0B1"],
        ["1:30"],
        ["25:00:00"],
        ["10:305"],
        ["10:100"],
    ],
    ids=str,
)
def test_identifiers_stay_as_they_are(column, cells):
    assert column(cells) == ("text", cells, "")


@pytest.mark.parametrize(
    ("cells", "culprit"),
    [
        (["1", "2", "late"], "late"),
        ([*map(str, range(9000)), "x"], "x"),
        (["1.5", "2,5"], "2,5"),
        (["$3.50"], "$3.50"),
        (["1e+999"], "1e+999"),
        (["2026-02-28", "2026-02-30"], "2026-02-30"),
        (["13/01/2026", "01/13/2026"], "01/13/2026"),
        (["2026-01-01 10:00:00Z", "2026-01-01 10:00:00"], "2026-01-01 10:00:00"),
        (["2026-01-01 10:00:00.123456789"], "2026-01-01 10:00:00.123456789"),
    ],
    ids=range(9),
)
def test_one_misfit_keeps_the_column_as_text_and_is_named(column, cells, culprit):
    kind, values, warning = column(cells)

    assert (kind, values) == ("text", cells)
    assert f"'{culprit}'" in warning


@pytest.mark.parametrize(
    ("cell", "delimiter", "option", "readings"),
    [
        ("03/04/2026", ",", "date_order", {"dmy": "2026-04-03", "mdy": "2026-03-04"}),
        ("13 Apr 55", ",", "century_start", {1950: "1955-04-13", 1956: "2055-04-13"}),
        ("13.04.55", ";", "century_start", {1900: "1955-04-13", 2000: "2055-04-13"}),
        ("1,234", ",", "decimal_mark", {".": 1234, ",": "1.234"}),
        ("1.234", ";", "decimal_mark", {".": "1.234", ",": 1234}),
    ],
)
def test_what_is_ambiguous_stays_text_until_an_option_settles_it(
    column, cell, delimiter, option, readings
):
    kind, values, warning = column([cell], delimiter)

    assert (kind, values) == ("text", [cell])
    assert f"`{option}`" in warning
    assert f"'{cell}'" in warning
    for choice, value in readings.items():
        assert column([cell], delimiter, **{option: choice})[1:] == ([value], "")


def test_one_column_settles_another(saved):
    read = read_csv(saved("a;b;c;d\n03/04/2026;13/04/2026;1.200;2,5\n"))

    assert (read.rows, read.warnings) == ([["2026-04-03", "2026-04-13", 1200, "2.5"]], [])


@pytest.mark.parametrize(
    ("content", "amounts"),
    [
        ("pos;v\n1.1;1.000\n1.2;2.500\n1.3;80\n", [1000, 2500, 80]),
        ('pos,v\n1.1,"1,000"\n1.2,80\n', [1000, 80]),
        ("price;v\n14.05;1.250\n2.00;2.125\n", ["1.250", "2.125"]),
        ("pos;v\n1.1;1.000\n1.2;2.500\n", None),
        ("price;v\n14.05;1.000\n2.00;80\n", None),
        ("pos;v\n1;1,250\n2;2\n", None),
        ("pos\tv\n1\t1.250\n2\t2\n", None),
        ("v\n1.000\n2.500\n", None),
    ],
)
def test_a_decimal_mark_is_settled_only_where_the_evidence_agrees(saved, content, amounts):
    read = read_csv(saved(content))

    if amounts:
        assert ([row[-1] for row in read.rows], read.warnings) == (amounts, [])
    else:
        assert (read.types["v"], read.reasons) == ("text", ["ambiguous"])


def test_a_year_of_two_digits_may_also_come_first(column):
    assert "`date_order`" in column(["13/04/26"], century_start=1950)[2]
    assert column(["13/04/26"], century_start=1950, date_order="ymd")[1:] == (["2013-04-26"], "")


@pytest.mark.parametrize("marker", ["n/a", "NA", "NULL", "NaN", "-", "\\N", "#N/A", "#DIV/0!"])
@pytest.mark.parametrize(
    ("cell", "value"), [("9", 9), ("2026-03-04", "2026-03-04"), ("true", True)]
)
def test_a_common_spelling_of_no_value_is_null(column, marker, cell, value):
    _, values, warning = column([marker, cell])

    assert values == [None, value]
    assert f"'{marker}'" in warning


def test_numbers_far_down_a_column_are_noticed(column):
    assert "'x'" in column([*[""] * 2000, "1", "2", "x"])[2]


@pytest.mark.parametrize("cell", ["1,2", "101,102,103"])
def test_what_could_be_a_list_is_not_silently_a_number(column, cell):
    assert f"'{cell}' was read as" in column([cell])[2]


@pytest.mark.parametrize(
    ("cell", "kind", "value"),
    [
        ("12", "text", "12"),
        ("00501", "integer", 501),
        ("12.0", "integer", 12),
        ("12", "decimal", "12"),
        ("1.5e-7", "decimal", "0.00000015"),
        ("9" * 30, "decimal", "9" * 30),
        ("0.1", "float", 0.1),
        ("NaN", "float", "NaN"),
        ("$1,200.50", "decimal", "1200.50"),
        ("Yes", "boolean", True),
        ("2026-03-04", "timestamp", "2026-03-04T00:00:00"),
        ("2026-03-04 00:00", "date", "2026-03-04"),
        ("", "date", None),
    ],
)
def test_a_type_can_be_set(column, cell, kind, value):
    assert column([cell], column_types={"v": kind}) == (kind, [value], "")


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "1.7"], "integer"),
        (["1", "late"], "float"),
        (["2026-03-04 10:00"], "date"),
        (["2026-03-04 10:00"], "timestamptz"),
        (["03/04/2026"], "date"),
        (["13/04/55"], "date"),
        (["$3", "€4"], "decimal"),
    ],
)
def test_a_value_is_never_bent_to_fit_a_set_type(column, cells, kind):
    with pytest.raises(UnreadableFile, match=f"'v'.*'{cells[-1]}'"):
        column(cells, column_types={"v": kind})


def test_markers_for_no_value_can_be_set(column):
    assert column(["1", "n/a"], null_values=["n/a"]) == ("integer", [1, None], "")


@pytest.mark.slow
@settings(
    max_examples=300,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    cells=st.lists(st.text("0129.,-+e:/() ", min_size=1, max_size=12), min_size=1, max_size=3),
    kind=st.sampled_from([None, "integer", "decimal", "float", "date", "time", "timestamp"]),
)
def test_any_cells_are_read_or_explained(column, cells, kind):
    try:
        _, values, _ = column(cells, column_types={"v": kind} if kind else {})
    except UnreadableFile:
        assert kind
    else:
        for value, cell in zip(values, cells, strict=True):
            assert (value is not None) or not cell.strip(" .-")
