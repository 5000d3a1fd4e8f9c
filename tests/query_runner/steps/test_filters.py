import operator
from datetime import UTC, date, datetime, time
from decimal import Decimal as D

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace_shared.core.errors import Invalid
from headrace_shared.steps.base import StepFailed

LONG = D("98765432.9876543219")
PARAMETERS = {
    "day": {"type": "date", "default": "yesterday"},
    "ids": {"type": "integer", "list": True, "default": [1, 3]},
    "none": {"type": "integer", "list": True, "default": []},
    "unset": {"type": "integer", "default": None},
    "braces": {"type": "text", "default": "{{ day }}"},
}


def keep(op, value):
    return {"filters": [{"keep": {"column": "x", "op": op, "value": value}}]}


@pytest.mark.parametrize(
    ("column", "op", "value", "kept"),
    [
        (["d'or", "x"], "eq", "d'or", [0]),
        (["a", "b", None], "ne", "a", [1]),
        (["50%", "500", "a_b"], "contains", "0%", [0]),
        (["a.c", "abc", "xa.c"], "starts_with", "a.", [0]),
        (["A-12", "xA-1", "b"], "matches", r"(?i)^a-\d+$", [0]),
        ([1501, 2150], "starts_with", 15, [0]),
        (["", None], "is_null", None, [1]),
        ([1, 2], "gt", 1.5, [1]),
        ([1, 2], "eq", 1.5, []),
        ([1, 2], "lt", 10**30, [0, 1]),
        ([2**53, 2**53 + 1], "eq", "9007199254740993", [1]),
        ([1, 0], "eq", True, [0]),
        ([True, False], "eq", False, [1]),
        ([LONG, LONG + D("1e-10")], "eq", str(LONG), [0]),
        ([D("2.50"), D("2.51")], "in", [2.5, 2.505], [0]),
        ([D("2.50"), D("2.51")], "le", "2.50999999999999999999", [0]),
        ([0.1, -0.0, float("nan")], "in", [0.1, 0], [0, 1]),
        ([1, 2, 3, 4], "between", [2, 3], [1, 2]),
        ([date(2026, 3, 1), date(2026, 3, 2)], "eq", "{{ day }}", [0]),
        (["2026-03-01", "2026-02-28"], "ge", "{{day}}", [0]),
        ([date(2026, 3, 1), date(2026, 3, 2)], "gt", "2026-03-01T12:00", [1]),
        ([date(2026, 3, 1)], "ge", "2026-03-01T12:00", []),
        ([datetime(2026, 3, 1, 11, tzinfo=UTC)], "eq", "2026-03-01T12:00+01:00", [0]),
        ([time(8), time(12)], "lt", "09:00", [0]),
        ([1, 2, 3, 4], "in", ["{{ ids }}", 4], [0, 2, 3]),
        ([1, 2], "in", "{{ none }}", []),
        (["a"], "in", [], []),
        ([1, None], "ne", "{{ unset }}", []),
        (["{{ day }}", "x"], "eq", "{{ braces }}", [0]),
        ([None, None], "gt", 5, []),
    ],
)
def test_keep_leaves_the_rows_that_exclude_removes(shaped, column, op, value, kept):
    columns, condition = {"x": column, "row": range(len(column))}, {"column": "x", "op": op}
    others = [row for row in columns["row"] if row not in kept]
    for kind, left in [("keep", kept), ("exclude", others)]:
        filters = [{kind: {**condition, "value": value}}]
        result = shaped(columns, filters=filters, parameters=PARAMETERS)
        assert result.table["row"].to_pylist() == left
        assert result.rows_excluded == len(column) - len(left)


@pytest.mark.parametrize(
    ("column", "value"),
    [
        (["10"], 9),
        ([1], "one"),
        ([date(2026, 1, 1)], "01/02/2026"),
        ([datetime(2026, 1, 1)], "2026-01-01T00:00Z"),
    ],
)
def test_a_value_of_another_kind_is_not_compared_by_a_guess(shaped, column, value):
    with pytest.raises(StepFailed, match=r"filters\[0\]: .*olumn 'x'.*cast") as failure:
        shaped({"x": column}, **keep("gt", value))
    assert failure.value.code == "type_mismatch"


@pytest.mark.parametrize(
    ("fields", "place", "words"),
    [
        (keep("eq", "{{ nope }}"), "filters[0].keep.value", "'nope'"),
        (keep("eq", "{{ vars.nope }}"), "filters[0].keep.value", "'nope'"),
        (keep("eq", "{{ ids }}"), "filters[0].keep.value", "is a list"),
        (keep("eq", "%{{ day }}%"), "filters[0].keep.value", "`contains`"),
        (keep("matches", "("), "filters[0].keep.value", "RE2"),
        ({"summarise": "select {{ nope }}"}, "summarise", "'nope'"),
        (
            {"normalise": [{"op": "derive", "column": "y", "expression": "{{ nope }}"}]},
            "normalise[0].expression",
            "'nope'",
        ),
        (
            {"normalise": [{"op": "fill_nulls", "column": "x", "value": "{{ nope }}"}]},
            "normalise[0].value",
            "'nope'",
        ),
    ],
)
def test_what_no_rows_could_mend_is_refused_beforehand(shaped, fields, place, words):
    with pytest.raises(Invalid) as refusal:
        shaped({"x": [1]}, parameters=PARAMETERS, **fields)
    assert refusal.value.errors[0].field == place
    assert words in refusal.value.detail


COMPARISONS = {name: getattr(operator, name) for name in ["eq", "ne", "lt", "le", "gt", "ge"]}
NUMBER = st.integers(-6, 6).map(lambda halves: halves / 2)
ROWS = st.lists(st.tuples(st.none() | st.integers(-3, 3), st.none() | NUMBER), max_size=30)
RULES = st.tuples(
    st.sampled_from(["keep", "exclude"]),
    st.sampled_from([0, 1]),
    st.sampled_from(sorted(COMPARISONS)),
    NUMBER,
)


@given(ROWS, st.booleans(), st.lists(RULES, max_size=3))
def test_every_row_is_either_left_or_counted(shaped, rows, dedupe, rules):
    result = shaped(
        {"0": [row[0] for row in rows], "1": [row[1] for row in rows]},
        normalise=[{"op": "dedupe"}] * dedupe,
        filters=[
            {kind: {"column": str(column), "op": op, "value": value}}
            for kind, column, op, value in rules
        ],
    )
    left = distinct = list(dict.fromkeys(rows)) if dedupe else rows
    for kind, column, op, value in rules:
        truths = [row[column] is not None and COMPARISONS[op](row[column], value) for row in left]
        left = [row for row, true in zip(left, truths, strict=True) if true == (kind == "keep")]

    assert [tuple(row.values()) for row in result.table.to_pylist()] == left
    assert len(distinct) == len(left) + result.rows_excluded
    going_in = [count.rows_in for count in result.steps]
    coming_out = [count.rows_out for count in result.steps]
    assert [*going_in, len(left)] == [len(rows), *coming_out]
