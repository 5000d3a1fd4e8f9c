from datetime import UTC, date, datetime
from decimal import Decimal as D

import pyarrow as pa
import pytest

from headrace_shared.steps.base import StepFailed

NO_TEXT = pa.array([None, None], pa.string())
GERMAN = {"decimal_separator": ",", "thousands_separator": "."}


@pytest.mark.parametrize(
    ("step", "before", "after"),
    [
        ({"op": "trim"}, [" a\t", "\xa0b c ", None], ["a", "b c", None]),
        ({"op": "upper"}, ["blåbær"], ["BLÅBÆR"]),
        ({"op": "lower"}, ["ÉA"], ["éa"]),
        ({"op": "replace", "find": ".", "with": r"\1"}, ["a.b.", "ab"], [r"a\1b\1", "ab"]),
        ({"op": "pad", "length": 5}, ["501", "1234567"], ["00501", "1234567"]),
        ({"op": "pad", "length": 3, "with": "…", "side": "right"}, ["é"], ["é……"]),
        ({"op": "map", "values": {"N": "north", "": None}}, ["N", "S", ""], ["north", "S", None]),
        ({"op": "map", "values": {"1": "01"}}, [1, 2, None], ["01", "2", None]),
        ({"op": "map", "values": {"1": 0.5}}, [1, 2], [D("0.5"), D("2.0")]),
        ({"op": "map", "values": {"2.5": 3}}, [D("2.50"), D("1.25")], [D("3.00"), D("1.25")]),
        (
            {"op": "map", "values": {"1900-01-01": None}},
            [date(1900, 1, 1), date(2026, 1, 1)],
            [None, date(2026, 1, 1)],
        ),
        (
            {"op": "map", "values": {"Y": True, "N": False}, "on_unmapped": "null"},
            ["Y", "N", "?"],
            [True, False, None],
        ),
        ({"op": "fill_nulls", "value": 0}, [D("1.50"), None], [D("1.50"), D("0.00")]),
        ({"op": "fill_nulls", "value": 0.5}, [1.0, None], [1.0, 0.5]),
        ({"op": "fill_nulls", "value": "n/a"}, ["", None], ["", "n/a"]),
        ({"op": "fill_nulls", "value": 0}, NO_TEXT, [0, 0]),
        ({"op": "round", "digits": 2}, [D("2.675"), D("-0.005")], [D("2.68"), D("-0.01")]),
        ({"op": "round"}, [2.5, -2.5, -0.2, None], [3.0, -3.0, 0.0, None]),
        ({"op": "round", "digits": 2}, [1e308, float("inf"), 0.125], [1e308, float("inf"), 0.13]),
        ({"op": "round", "digits": 2}, [1.005, -0.285, 1.0049, 0.29], [1.01, -0.29, 1.0, 0.29]),
        ({"op": "round"}, [0.49999999999999994], [0.0]),
        ({"op": "round", "digits": -1}, [15.0, -14.9], [20.0, -10.0]),
        ({"op": "round", "digits": -2}, [150, 2**62], [200, 4611686018427387900]),
        ({"op": "round"}, NO_TEXT, [None, None]),
        (
            {"op": "parse_date", "format": "%d.%m.%Y"},
            [" 1.02.2026", None],
            [date(2026, 2, 1), None],
        ),
        ({"op": "parse_date", "format": "%Y%m%d"}, [20260201], [date(2026, 2, 1)]),
        (
            {"op": "parse_date", "format": "%d %b %y %I:%M %p"},
            ["01 Feb 26 01:05 PM"],
            [datetime(2026, 2, 1, 13, 5)],
        ),
        (
            {"op": "parse_date", "format": "%d/%m/%Y %H:%M %z"},
            ["01/02/2026 13:05 +0100"],
            [datetime(2026, 2, 1, 12, 5, tzinfo=UTC)],
        ),
        (
            {"op": "parse_date", "format": "%d/%m/%Y", "on_error": "null"},
            ["30/02/2026", "01/02/26", "epoch", "infinity", ""],
            [None] * 5,
        ),
        (
            {"op": "parse_number", **GERMAN},
            ["1.234.567,89", "(12,5)", "−3"],
            [D("1234567.89"), D("-12.50"), D("-3.00")],
        ),
        ({"op": "parse_number", "on_error": "null", **GERMAN}, ["1.5", "0.500", ","], [None] * 3),
        ({"op": "parse_number", **GERMAN}, [1.234], [D("1.234")]),
        (
            {"op": "parse_number", "thousands_separator": " ", "type": "integer"},
            ["1 000", "2\u202f000"],
            [1000, 2000],
        ),
        ({"op": "derive", "expression": "x * 2 -- twice"}, [D("1.25")], [D("2.50")]),
    ],
)
def test_a_step_changes_its_column(shaped, step, before, after):
    result = shaped({"x": before}, normalise=[{"column": "x", **step}])
    assert list(map(str, result.table["x"].to_pylist())) == list(map(str, after))
    assert [type(cell) for cell in result.table["x"].to_pylist()] == list(map(type, after))
    no_rows = shaped({"x": pa.array(before)[:0]}, normalise=[{"column": "x", **step}])
    assert (no_rows.table.column_names, no_rows.table.num_rows) == (["x"], 0)


def test_columns_are_renamed_selected_and_dropped(shaped):
    steps = [
        {"op": "rename", "column": "a", "to": "A"},
        {"op": "select", "columns": ["c", "A", "b"]},
        {"op": "drop", "columns": ["b"]},
    ]
    result = shaped({"a": [1], "b": [2], "c": [3], "d": [4]}, normalise=steps)
    assert list(result.table.to_pydict().items()) == [("c", [3]), ("A", [1])]
    assert [count.step for count in result.steps] == ["rename", "select", "drop"]


@pytest.mark.parametrize(
    ("step", "code", "words"),
    [
        ({"op": "trim", "column": "T"}, "unknown_column", "The columns are 'n', 't'"),
        ({"op": "sort", "columns": ["z"]}, "unknown_column", "'z'"),
        ({"op": "rename", "column": "n", "to": "T"}, "duplicate_column", "'t'"),
        ({"op": "drop", "columns": ["n", "t"]}, "no_columns", "every column"),
        ({"op": "pad", "column": "n", "length": 3}, "type_mismatch", '"op": "cast"'),
        ({"op": "round", "column": "t"}, "type_mismatch", "is text"),
        ({"op": "round", "column": "n", "digits": -1}, "cast_failed", "too large"),
        ({"op": "fill_nulls", "column": "n", "value": 0.5}, "type_mismatch", "0.5"),
        (
            {"op": "map", "column": "t", "values": {"b": "c"}, "on_unmapped": "fail"},
            "unmapped_value",
            "'aaa'",
        ),
        ({"op": "parse_date", "column": "t", "format": "%Y"}, "cast_failed", "'aaa'"),
        ({"op": "parse_date", "column": "t", "format": "%Y %Q"}, "query_failed", "%Q"),
        ({"op": "derive", "column": "d", "expression": "z + 1"}, "query_failed", '"z"'),
        ({"op": "derive", "column": "d", "expression": "unnest([1, 2])"}, "query_failed", "each"),
        ({"op": "derive", "column": "d", "expression": "1), (2"}, "query_failed", "each row"),
        ({"op": "derive", "column": "d", "expression": "repeat(t, 900)"}, "too_large", "MB"),
        ({"op": "pad", "column": "t", "length": 900}, "too_large", "MB"),
        ({"op": "replace", "column": "t", "find": "a", "with": "b" * 900}, "too_large", "MB"),
        ({"op": "map", "column": "t", "values": {"aaa": "b" * 2000}}, "too_large", "MB"),
        ({"op": "fill_nulls", "column": "t", "value": "b" * 2000}, "too_large", "MB"),
    ],
)
def test_a_step_that_cannot_be_done_says_why(shaped, step, code, words):
    with pytest.raises(StepFailed) as failure:
        shaped({"n": [2**63 - 1, None], "t": ["aaa", None]}, normalise=[step], max_bytes=1000)
    assert failure.value.code == code
    assert failure.value.detail.startswith(f"normalise[0] ({step['op']}): ")
    assert words in failure.value.detail


def test_a_derived_value_stays_with_its_row_through_a_window(shaped):
    step = {"op": "derive", "column": "rank", "expression": "{{ base }} + rank() over (order by x)"}
    result = shaped(
        {"x": [30, 10, 20], "_row": [0, 0, 0]},
        normalise=[step],
        parameters={"base": {"type": "integer", "default": 100}},
    )
    assert result.table.to_pydict() == {"x": [30, 10, 20], "_row": [0] * 3, "rank": [103, 101, 102]}


@pytest.mark.parametrize(("keep", "kept"), [("first", [0, 1, 3]), ("last", [2, 4, 5])])
def test_dedupe_keeps_one_of_each_in_the_rows_own_order(shaped, keep, kept):
    columns = {
        ".x": [0.0, None, -0.0, float("nan"), None, -float("nan")],
        "j": pa.array(["{}"] * 6, pa.json_()),
        "row": range(6),
    }
    result = shaped(columns, normalise=[{"op": "dedupe", "columns": [".x", "j"], "keep": keep}])
    assert result.table["row"].to_pylist() == kept
    assert (result.steps[0].rows_in, result.steps[0].rows_out) == (6, 3)


def test_sort_is_stable_and_puts_nulls_last(shaped):
    columns = {"a": ["x", None, "x", "w", "x"], "b": [None, 9, 2, 1, 2], "row": range(5)}
    step = {"op": "sort", "columns": ["a", {"column": "b", "descending": True}]}
    assert shaped(columns, normalise=[step]).table["row"].to_pylist() == [3, 2, 4, 0, 1]


@pytest.mark.parametrize("largest", [D("9" * 38), 2**63 - 1])
def test_rounding_past_the_largest_number_fails_in_any_row(shaped, largest):
    columns = {"n": [type(largest)(1), largest, type(largest)(1)]}
    with pytest.raises(StepFailed, match="too large for its type"):
        shaped(columns, normalise=[{"op": "round", "column": "n", "digits": -1}])
