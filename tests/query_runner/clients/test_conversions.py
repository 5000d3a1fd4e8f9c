"""Properties of the conversions that the clients share."""

from datetime import UTC, datetime
from decimal import Context, Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from headrace_query_runner.drivers.sql.adapter.quotients import QuotientRounder
from headrace_query_runner.drivers.values.text_values import times_of
from headrace_query_runner.drivers.values.time_zones import to_local, to_offset
from headrace_shared.rows import as_text
from headrace_shared.rows.convert.intervals import interval_text, iso_interval

ZONES = st.sampled_from(["Asia/Tokyo", "Europe/Oslo", "America/St_Johns"]).map(ZoneInfo)
SMALL = st.integers(-(2**31) + 1, 2**31 - 1)


def ignore(*_):
    pass


@given(SMALL, SMALL, st.integers(-(2**63) + 1, 2**63 - 1))
def test_one_interval_is_spelled_as_a_column_of_them(months, days, nanoseconds):
    column = pa.array([(months, days, nanoseconds)], pa.month_day_nano_interval())
    assert [iso_interval(months, days, nanoseconds)] == interval_text(column).to_pylist()


@given(st.lists(st.tuples(st.integers(-(10**9), 10**9), st.integers(1, 10**6)), min_size=1))
def test_quotients_stay_decimals_with_twenty_right_digits(fractions):
    quotients = [Context(prec=40).divide(*pair) for pair in [(1, 3), *fractions]]
    column = QuotientRounder(39)(quotients, ignore)
    assert pa.types.is_decimal(column.type)
    for exact, kept in zip(quotients, column.to_pylist(), strict=True):
        assert abs(kept - exact) <= abs(exact) * Decimal("1e-19")


@given(st.datetimes(), st.integers(0, 999_999))
def test_no_digit_of_a_timestamp_is_lost(moment, picoseconds):
    text = f"{moment.isoformat(' ', 'microseconds')}{picoseconds:06}"
    (kept,) = as_text(times_of([text], "timestamp", ignore)).to_pylist()
    assert kept == (text.replace(" ", "T") if picoseconds else moment.isoformat())


@given(st.datetimes(timezones=st.just(UTC)), ZONES)
def test_an_instant_stays_the_same_in_any_zone(moment, zone):
    moved = to_offset(moment, zone)
    assert moved == moment
    assert moved.utcoffset().seconds % 60 == 0


def test_the_last_instant_is_still_last_on_a_clock_that_is_ahead():
    last = datetime.max.replace(tzinfo=UTC)
    assert to_local(last, ZoneInfo("Asia/Tokyo")) == last.replace(tzinfo=None)
