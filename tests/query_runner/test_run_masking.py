from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace_query_runner.runs.records.masking import (
    FIELDS_FOR_VIEWERS,
    for_viewers,
    without_connection_fields,
    without_row_values,
)
from headrace_shared.core.notices import Code
from headrace_shared.models.runs import HostOutcome, RunRecord, SentRequest
from headrace_shared.models.viewers import DETAILS_WITHHELD


def stored(detail, code="query_failed"):
    record = RunRecord(
        id="1",
        author="ada",
        status="failed",
        complete=False,
        started_at=datetime.now(UTC),
        error={"code": code, "detail": detail},
        request={"query": "select * frm sales where id = 7"},
    )
    return without_row_values(record).error.detail


@pytest.mark.parametrize(
    ("detail", "kept"),
    [
        ('syntax error at or near "frm"', 'syntax error at or near "frm"'),
        (
            'invalid input syntax for type integer: "a" b"',
            "invalid input syntax for type integer: …",
        ),
        (
            "[2]: Column 'qty' has the value 'n/a'. Fix it.",
            "[2]: Column 'qty' has the value …. Fix it.",
        ),
        ("INT64 with value 300.5 can't be cast at 7.", "INT64 with value … can't be cast at 7."),
        ("Incorrect value: 'cut sho", "Incorrect value: …"),
    ],
)
def test_a_stored_error_keeps_all_but_the_value(detail, kept):
    assert stored(detail) == kept


@given(st.lists(st.sampled_from(["'", '"', " ", "\n", "SECRET", "column ", "sales", "\\"])))
def test_no_part_of_a_quoted_value_is_stored(parts):
    for quote in "'\"":
        assert "SECRET" not in stored(f"Bad value {quote}{''.join(parts)}{quote} in a row.")


def test_every_field_of_a_record_has_been_judged_for_viewers():
    """Add a new field to `FIELDS_FOR_VIEWERS` if no row or variable can reach it, or else here."""
    rewritten, withheld = {"error", "warnings", "hosts", "request"}, {"fetched_columns"}
    assert set(RunRecord.model_fields) == {*FIELDS_FOR_VIEWERS, *rewritten, *withheld}
    assert set(HostOutcome.model_fields) == {
        *("host", "source", "outcome", "row_count", "truncated", "duration_ms", "time_zone"),
        *("connection_type", "kept_from", "error"),
    }
    assert set(SentRequest.model_fields) == {
        *("time_zone", "only_hosts"),
        *("connection", "member_connections", "query", "queries", "merge", "bound", "values"),
    }


@pytest.mark.parametrize(("values", "is_shown"), [({"day": 1}, True), ({"vars.key": 1}, False)])
def test_a_viewer_sees_no_sql_that_may_hold_a_variable(values, is_shown):
    sent = SentRequest(query="a", queries={"mariadb": "b"}, merge="c", values=values)
    record = RunRecord(
        id="1",
        author="ada",
        status="succeeded",
        complete=True,
        started_at=datetime.now(UTC),
        request=sent,
    )

    seen = for_viewers(record).request

    expected = ("a", {"mariadb": "b"}, "c") if is_shown else (None, {}, None)
    assert (seen.query, seen.queries, seen.merge) == expected


@pytest.mark.parametrize("codes", [[], ["not_yet_written"], [code.value for code in Code]])
def test_a_viewer_is_told_of_any_warning_and_error_but_not_its_text(codes):
    record = RunRecord(
        id="1",
        author="ada",
        status="failed",
        complete=False,
        incomplete_reasons=["values_lost"],
        started_at=datetime.now(UTC),
        error={"code": "not_yet_written", "detail": "SECRET"},
        warnings=["SECRET"],
        warning_codes=codes,
    )

    seen = for_viewers(record)

    assert "SECRET" not in seen.model_dump_json()
    assert seen.error.code in seen.error.detail
    assert seen.warnings[-1] == DETAILS_WITHHELD


@pytest.mark.parametrize(
    ("detail", "shown"),
    [
        ('No user "shop-1@eu" on db.example.', 'No user "[user]" on [host].'),
        ("shop-1, shop-12 and workshop-1: shop-1", "[user], shop-12 and workshop-1: [user]"),
    ],
)
def test_only_whole_names_of_a_connection_are_hidden(detail, shown):
    logins = {"a": {"user": "shop-1"}, "b": {"user": "shop-1@eu"}}
    connection = {"name": "shops", "type": "postgres", "host": "db.example", "logins": logins}
    record = RunRecord(
        id="1",
        author="ada",
        status="failed",
        complete=False,
        started_at=datetime.now(UTC),
        error={"code": "authentication_failed", "detail": detail},
        request={"connection": connection},
    )

    assert without_connection_fields(record).error.detail == shown
