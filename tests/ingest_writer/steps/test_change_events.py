"""Deletes, and values that an event leaves out."""

from headrace_ingest_writer.mapping.decoded import MessageDetails
from tests.ingest_writer.steps.conftest import derive, keep, outcomes, step

EVENTS = [
    {"_op": "insert", "id": 1, "state": "open"},
    {"_op": "insert", "id": 2, "state": "done"},
    {"_op": "update", "id": 1, "state": "done"},
    {"_op": "delete", "id": 1, "state": None},
]
OPEN = keep("state", "eq", "open")


def fates(through, *steps, **options):
    details = [MessageDetails(deletes=each["_op"] == "delete") for each in EVENTS]
    return [
        each.problem or ("filtered" if each.is_filtered else "delete" if each.deletes else "write")
        for each in through(EVENTS, *steps, details=details, **options).details
    ]


def test_a_row_that_leaves_the_filter_leaves_the_mirror(through):
    without_op = {"op": "select", "columns": ["id", "state"]}
    expected = ["write", "filtered", "delete", "delete"]
    assert fates(through, without_op, filters=[OPEN], mirrors=True) == expected
    assert fates(through, filters=[OPEN]) == ["write", "filtered", "filtered", "filtered"]


def test_a_filter_on_the_operation_applies_as_written(through):
    renamed, filters = step("rename", "_op", to="op"), [OPEN, keep("op", "eq", "insert")]
    assert fates(through, renamed, filters=filters, mirrors=True) == ["write", *["filtered"] * 3]


def test_a_delete_gets_no_value_from_columns_that_it_lacks(through):
    result = through(
        [EVENTS[3]],
        step("fill_nulls", "state", value="open"),
        derive("label", "concat(id, state)"),
        derive("checked", "coalesce(state, error('no state'))"),
        derive("id", "id + 100"),
        details=[MessageDetails(deletes=True)],
        mirrors=True,
    )
    assert outcomes(result) == [
        {"_op": "delete", "id": 101, "state": None, "label": None, "checked": None}
    ]


def without_body(through, *steps, **options):
    details = [MessageDetails(unchanged=["body"])]
    result = through([{"id": 1}], *steps, details=details, **options)
    return outcomes(result)[0], list(result.details[0].unchanged)


def test_an_unchanged_field_stays_unchanged_under_its_new_name(through):
    steps = step("upper", "body"), step("fill_nulls", "body", value="")
    renamed = step("rename", "body", to="text"), {"op": "select", "columns": ["id", "text"]}
    assert without_body(through, *steps, *renamed) == ({"id": 1}, ["text"])
    assert without_body(through, step("rename", "body.title", to="t"))[1] == ["body", "t"]


def test_an_unchanged_field_can_be_removed_or_replaced(through):
    assert without_body(through, {"op": "drop", "columns": ["body"]}) == ({"id": 1}, [])
    assert without_body(through, {"op": "select", "columns": ["id"]}) == ({"id": 1}, [])
    assert without_body(through, derive("body", "id")) == ({"id": 1, "body": 1}, [])


def test_an_event_is_set_aside_if_its_result_needs_an_unchanged_value(through):
    assert "leaves out" in without_body(through, derive("size", "length(BODY)"))[0]
    assert "leaves out" in without_body(through, filters=[keep("body", "is_null")])[0]
    assert "already has" in without_body(through, step("rename", "id", to="body"))[0]
