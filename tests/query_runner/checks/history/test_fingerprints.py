from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace_query_runner.checks.history.fingerprints import Fingerprinter

# Short enough to collide if they could, and of lengths either side of a block's.
TEXTS = (
    st.none()
    | st.text("a\0\x80", max_size=2)
    | st.builds(str.__mul__, st.sampled_from("ab"), st.integers(14, 34))
)


def fingerprints(secret=b"secret", **columns):
    chunked = {name: pa.chunked_array([values]) for name, values in columns.items()}
    return Fingerprinter(secret).of(chunked, len(next(iter(chunked.values())))).tolist()


@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=30))
def test_rows_have_one_fingerprint_exactly_when_they_are_equal(rows):
    rows += [(b, a) for a, b in rows]
    a, b = (pa.array(column, pa.string()) for column in zip(*rows, strict=True))
    found = fingerprints(a=a, b=b)
    assert len(set(found)) == len(set(rows)) == len(set(zip(found, rows, strict=True)))
    assert fingerprints(b=b[-1:], a=a[-1:]) == found[-1:]
    assert not set(fingerprints(b"another", a=a, b=b)) & set(found)


def test_the_order_of_a_values_blocks_matters():
    assert len(set(fingerprints(a=["a" * 16 + "b" * 16, "b" * 16 + "a" * 16]))) == 2


@given(st.integers(-(2**53), 2**53), st.integers(0, 20))
def test_a_whole_number_is_the_same_in_every_numeric_type(number, scale):
    forms = [[number], [float(number)], pa.array([Decimal(number)], pa.decimal128(38, scale))]
    assert len({fingerprints(a=form)[0] for form in forms}) == 1
    assert fingerprints(a=forms[2]) != fingerprints(a=[number * 10 + (number == 0)])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            pa.array([Decimal("2.5")], pa.decimal128(38, 1)),
            pa.array([Decimal("2.5")], pa.decimal128(38, 9)),
        ),
        (pa.array([None], pa.string()), pa.array([None], pa.float64())),
        ([date(2026, 1, 1)], [datetime.fromisoformat("2026-01-01")]),
        ([True], [1]),
        ([-0.0], [0]),
    ],
)
def test_a_value_is_the_same_in_a_type_that_it_is_widened_to(one, other):
    assert fingerprints(a=one) == fingerprints(a=other)


def test_a_fingerprint_is_the_same_at_any_place_in_a_large_table():
    numbers = pa.arange(0, 70_000)
    assert fingerprints(a=numbers)[69_999:] == fingerprints(a=[69_999])


def test_stored_fingerprints_keep_their_meaning():
    """A change here would end every acceptance on upgrading."""
    assert fingerprints(id=[3], name=["a value that is longer than a block"]) == [
        1887076013917066825
    ]
