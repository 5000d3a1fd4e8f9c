from datetime import UTC, date, datetime, time
from decimal import Decimal as D
from decimal import localcontext
from fractions import Fraction

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace_shared.rows import type_name
from headrace_shared.rows.casts import cast_or_null
from headrace_shared.steps.base import StepFailed

OSLO = {"time_zone": "Europe/Oslo"}
INSTANT = datetime(2026, 6, 30, 22, 30, tzinfo=UTC)


def cast(to, **options):
    return [{"op": "cast", "column": "x", "type": to, **options}]


@pytest.mark.parametrize(
    ("value", "to", "options", "expected"),
    [
        (" +007 ", "integer", {}, 7),
        ("12.000", "integer", {}, 12),
        ("-.0", "integer", {}, 0),
        ("1e3", "integer", {}, 1000),
        ("9223372036854775807", "integer", {}, 2**63 - 1),
        (1e17, "integer", {}, 10**17),
        (D("3.00"), "integer", {}, 3),
        (True, "integer", {}, 1),
        (0.1, "decimal", {}, D("0.1")),
        ("98765432.9876543219", "decimal", {}, D("98765432.9876543219")),
        ("1." + "0" * 50, "decimal", {"scale": 2}, D("1.00")),
        (2**63 - 1, "decimal", {"scale": 19}, D(2**63 - 1)),
        ("-Infinity", "float", {}, float("-inf")),
        (D("2.50"), "float", {}, 2.5),
        (D("2.50"), "text", {}, "2.50"),
        (INSTANT, "text", {}, "2026-06-30T22:30:00Z"),
        ("Yes", "boolean", {}, True),
        (0, "boolean", {}, False),
        ("2024-02-29", "date", {}, date(2024, 2, 29)),
        ("2024-02-29 23:59:00", "date", {}, date(2024, 2, 29)),
        (datetime(1969, 12, 31, 12), "date", {}, date(1969, 12, 31)),
        (INSTANT, "date", {}, date(2026, 6, 30)),
        (INSTANT, "date", OSLO, date(2026, 7, 1)),
        (INSTANT, "timestamp", OSLO, datetime(2026, 7, 1, 0, 30)),
        ("2026-07-01 00:30", "timestamptz", OSLO, INSTANT),
        ("2026-06-30T17:30:00.0000000-05:00", "timestamptz", OSLO, INSTANT),
        (date(2026, 1, 2), "timestamp", {}, datetime(2026, 1, 2)),
        ("08:30", "time", {}, time(8, 30)),
        (INSTANT, "time", {}, time(22, 30)),
    ],
)
def test_a_cast_keeps_the_value(shaped, value, to, options, expected):
    column = shaped({"x": [value, None]}, normalise=cast(to, **options)).table["x"]
    assert (type_name(column.type), column.to_pylist()) == (to, [expected, None])


@pytest.mark.parametrize(
    ("value", "to", "options"),
    [
        (1.7, "integer", {}),
        (D("1.7"), "integer", {}),
        ("1.7", "integer", {}),
        ("0x1f", "integer", {}),
        ("", "integer", {}),
        ("1,000", "integer", {}),
        ("9223372036854775808", "integer", {}),
        (date(2026, 1, 1), "integer", {}),
        ("1.005", "decimal", {"scale": 2}),
        ("1" * 38, "decimal", {"scale": 2}),
        ("1" * 39, "decimal", {}),
        ("NaN", "decimal", {}),
        ("1e400", "float", {}),
        (2, "boolean", {}),
        ("2023-02-29", "date", {}),
        ("0000-00-00", "date", {}),
        ("0000-01-01", "date", {}),
        ("01/02/2026", "date", {}),
        ("2026-01-01 25:00", "timestamp", {}),
        ("2026-01-01 10:00:00.1234567", "timestamp", {}),
        ("2026-03-29 02:30", "timestamptz", OSLO),
        ("2026-10-25 02:30", "timestamptz", OSLO),
        ("9999-12-31T23:00:00-05:00", "timestamptz", {}),
    ],
)
def test_a_value_that_does_not_fit_fails_the_run_or_is_counted(shaped, value, to, options):
    with pytest.raises(StepFailed) as failure:
        shaped({"x": [None, value]}, normalise=cast(to, **options))
    assert failure.value.code == "cast_failed"
    assert "normalise[0] (cast): Column 'x'" in failure.value.detail
    assert str(value) in failure.value.detail

    result = shaped({"x": [None, value, value]}, normalise=cast(to, on_error="null", **options))
    assert result.table["x"].to_pylist() == [None] * 3
    assert result.steps[0].values_nulled == 2
    assert "2 such values" in result.notices[0].text


def test_a_number_too_long_for_any_decimal_costs_the_others_nothing(shaped):
    numbers = ["1.25", "9" * 50, "0." + "1" * 50, "12345"]
    result = shaped({"x": numbers}, normalise=cast("decimal", on_error="null"))
    assert list(map(str, result.table["x"].to_pylist())) == ["1.25", "None", "None", "12345.00"]


NUMBER_TEXT = st.from_regex(r"[+-]?0{0,45}[0-9]{1,40}(\.[0-9]{0,40}0{0,45})?", fullmatch=True)


@pytest.mark.slow
@given(st.lists(NUMBER_TEXT, max_size=5), st.integers(0, 38))
def test_a_decimal_is_null_exactly_when_it_cannot_hold_every_digit(numbers, scale):
    column = cast_or_null(pa.chunked_array([numbers], pa.string()), "decimal", scale=scale)
    with localcontext(prec=200):
        for text, held in zip(numbers, column.to_pylist(), strict=True):
            unscaled = Fraction(D(text)) * 10**scale
            fits = unscaled.denominator == 1 and abs(unscaled) < 10**38
            assert held == (D(text) if fits else None)


@given(
    st.lists(st.text("0123456789-+.:eETZ x", max_size=22) | st.text(max_size=3), max_size=8),
    st.sampled_from(["integer", "decimal", "float", "boolean", "date", "time", "timestamptz"]),
)
def test_any_text_gives_a_column_of_the_type(texts, to):
    column = cast_or_null(pa.chunked_array([texts], pa.string()), to)
    assert (type_name(column.type), len(column.to_pylist())) == (to, len(texts))
